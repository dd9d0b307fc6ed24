import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.checkpoints import logged, synthesise, synthesised, write_checkpoints
from support.loudness import measured

import hf_ttseval
from hf_ttseval import InputError, load_run
from hf_ttseval.selection.race_setup import open_checkpoints


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch, loudness):
    monkeypatch.setenv("PYTHONPATH", str(Path(hf_ttseval.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def models(tmp_path):
    return tmp_path / "models"


def cases(count=12):
    return [{"id": f"c{at}", "text": f"Text {at}.", "speaker": f"s{at // 2}"} for at in range(count)]


def write_list(folder, count):
    (folder / "mine.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases(count)))
    return folder / "mine.jsonl"


def written(folder):
    return {clip: clip.stat().st_mtime_ns for clip in Path(folder).rglob("*.wav")}


def race(checkpoints, listed=None, **more):
    more = {"metric": "loudness", "out": "race", **more}
    return hf_ttseval.select(engine=synthesise, checkpoints=checkpoints, list=listed or cases(), **more)


def test_16_checkpoints_synthesise_a_third_and_a_second_call_only_verifies_a_sample(models, tmp_path):
    paths = write_checkpoints(models, [0.8 - 0.05 * abs(at - 6) for at in range(16)])
    found = race(paths, cases(32), log=tmp_path / "measured")
    assert found.best == "step-7" and found.optimistic and [len(each.names) for each in found.rounds] == [16, 8, 4, 2]
    assert len(synthesised(models)) == len(set(synthesised(models))) == found.clips <= 16 * 32 / 3
    assert len(measured(tmp_path / "measured")) <= found.clips
    for each in found.standings:
        numbers = {int(text[5:-1]) for name, text in synthesised(models) if name == each.name}
        assert len(numbers) == each.count and all(number ^ 1 in numbers for number in numbers)  # whole speakers
        assert load_run(tmp_path / "race/runs" / each.name)["loudness"] == pytest.approx(each.score)
    # Two speakers show nothing, so those that were dropped first are still tied. The runner-up is not.
    assert found.standings[1].status == "worse" and found.standings[-1].status == "tied"
    assert found.table().rows[-1][-1] == "dropped" and "Dropped too early to be shown worse" in repr(found)
    before = written("race"), measured(tmp_path / "measured")
    assert race(paths, cases(32), log=tmp_path / "measured").to_dict() == found.to_dict()
    assert (written("race"), measured(tmp_path / "measured")) == before
    assert Counter(name for name, _ in synthesised(models)[found.clips :]) == {each.name: 2 for each in paths}
    assert hf_ttseval.select("race", metric="loudness").best == "step-7"


def test_only_the_winner_synthesises_the_test_half_and_only_for_a_milestone(models, tmp_path):
    paths, split = write_checkpoints(models, [0.1, 0.5, 0.2]), hf_ttseval.split_list(write_list(tmp_path, 16), tmp_path)
    held = {case.text for case in hf_ttseval.load_list(split.test)}
    first = race(paths, split.dev)
    assert first.optimistic and "add milestone=" in first.warnings[-1]
    assert held.isdisjoint(text for _, text in synthesised(models))
    with pytest.raises(InputError, match="milestone="):
        race(paths, split.dev, test_list=split.test)
    with pytest.raises(InputError, match="Race on the dev half"):
        race(paths, split.test, milestone="v1")
    found, winner = race(paths, split.dev, milestone="v1", meta={"system": "mine"}), load_run("race/winner")
    sample = 2 * len(paths)
    assert synthesised(models)[first.clips + sample :] == [("step-2", row.text) for row in winner.rows]
    assert {row.text for row in winner.rows} == held and not found.optimistic
    assert (found.test.score, found.test.interval) == (winner["loudness"], winner["intervals"]["loudness"])
    chosen = {"candidates": 3, "chosen_by": "loudness", "chosen_on": "mine_dev"}
    assert winner["milestone"] == "v1" and winner["meta"] == {"system": "mine", "checkpoint": "step-2", **chosen}
    more = write_checkpoints(tmp_path / "later", [0.1, 0.1, 0.1, 0.8])[-1:]
    assert "also scored for step-2" in race(paths + more, split.dev, milestone="v2").warnings[-1]


@pytest.mark.parametrize("marked", [True, False])
def test_a_list_with_both_halves_is_split(models, tmp_path, marked):
    split = hf_ttseval.split_list(whole := write_list(tmp_path, 16), tmp_path)
    if marked:
        (whole := tmp_path / "joined.jsonl").write_text(split.dev.read_text() + split.test.read_text())
    found = race(write_checkpoints(models, [0.1, 0.5]), whole)
    assert (found.count, found.test.count) == (split.counts["dev"], split.counts["test"])
    dev = {case.text for case in hf_ttseval.load_list(split.dev)}
    assert {text for name, text in synthesised(models) if name == "step-1"} == dev


def test_failed_cases_exclude_and_the_dropped_come_back_if_the_finalists_fall(models, tmp_path):
    race(write_checkpoints(tmp_path / "trial", [0.1, 0.2, 0.3]), out="trial/out")
    late = [row.text for row in load_run("trial/out/winner").rows[-2:]]
    failing = {"step_3": {"fails_on": late[:1]}, "step_4": {"fails_on": late[1:]}}
    paths = write_checkpoints(models, [0.1, 0.2, 0.5, 0.8], **failing)
    found = race(paths)
    assert found.best == "step-2" and found.rounds[-1].names == ["step-4", "step-3", "step-2"]
    assert all("1 of 12 cases failed" in each.reason for each in found.standings[2:])
    assert race(paths, max_failed=1).best == "step-4"


def test_a_limit_brings_its_scorer_and_excludes_early_only_when_it_is_plainly_broken(models):
    paths = write_checkpoints(models, [0.1, 0.3, 0.7, 0.8])
    peak = hf_ttseval.score([synthesise("Hi.", 0, str(each)) for each in paths[1:3]], ["a", "b"], metrics="headroom")
    (name,) = [name for name, metric in peak.metrics.items() if not metric.corpus][:1]
    found = race(paths, min={name: peak[name]})
    assert found.best == "step-2" and found.rounds[-1].names == ["step-2", "step-1"]
    assert race(paths, min={name: 100}).best is None


def test_clips_of_another_checkpoint_list_or_seed_are_never_reused(models):
    paths = write_checkpoints(models, [0.1, 0.5])
    race(paths)
    for other in ({"seed": 1}, {"listed": [{**case, "text": "Other."} for case in cases()]}):
        with pytest.raises(InputError, match="holds another race"):
            race(paths, **other)
    paths[0].write_text('{"level": 0.875}')
    with pytest.raises(InputError, match=r"option checkpoint.*overwrite=True"):
        race(paths)
    assert load_run("race/winner")["meta"]["checkpoint"] == "step-2"
    assert race(paths, overwrite=True).best == "step-1"


def test_a_clip_of_the_users_is_not_replaced(models, tmp_path):
    (mine := tmp_path / "race/audio/step-2/c3.wav").parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(InputError, match="will not replace"):
        race(write_checkpoints(models, [0.1, 0.5]))
    assert mine.read_text() == "mine"


def test_an_engine_that_ignores_its_checkpoint_is_noticed(models):
    assert "very same audio" in " ".join(race(write_checkpoints(models, [0.3, 0.3, 0.3])).warnings)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"metric": "loudnes"}, "No scorer is known"),
        ({"metrics": "headroom"}, "Unknown metric"),
        ({"max": "loudness=1"}, "Use `min`"),
        ({"milestone": "v1"}, "No test half"),
        ({"test_list": cases()}, "none is left"),
        ({"engine_options": {"checkpoint": "x"}}, "set by `checkpoints`"),
    ],
)
def test_bad_input_is_refused_before_anything_is_synthesised(models, tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        race(write_checkpoints(models, [0.1, 0.5]), **given)
    assert not logged(models) and not (tmp_path / "race").exists()


@pytest.mark.parametrize(
    ("engine", "options", "expected"),
    [
        ("piper", {}, ("piper:0.5", {})),
        ("transformers:lab/tts-{checkpoint}", {}, ("transformers:lab/tts-0.5", {})),
        ("piper:v", {"noise_scale": "{checkpoint}"}, ("piper:v", {"noise_scale": 0.5})),
        ("my.py:load", {"path": "{checkpoint}/ema.pt"}, ("my.py:load", {"path": "0.5/ema.pt"})),
        ("my.py:load", {}, ("my.py:load", {"checkpoint": "0.5"})),
        ("command:say {checkpoint}", {}, ("command:say {checkpoint}", {"checkpoint": "0.5"})),
    ],
)
def test_how_a_checkpoint_reaches_the_engine(engine, options, expected):
    found = open_checkpoints(engine, options, ["0.5", "1"])["0.5"]
    assert (found.engine, found.options) == expected


def test_names_tell_checkpoints_apart_and_stay_inside_the_folder():
    assert list(open_checkpoints("piper", {}, ["/x/a/model.pt", "/x/b/model.pt"])) == ["a-model.pt", "b-model.pt"]
    assert list(open_checkpoints("piper", {}, {"../up": "a", "..": "b"})) == ["-up", "checkpoint"]
    for given in (["a"], ["a", "a"], ["a", "A"], ["a", ""]):
        with pytest.raises(InputError):
            open_checkpoints("piper", {}, given)


@pytest.mark.slow
def test_the_command_resumes_after_a_kill_and_goes_on_past_a_broken_checkpoint(models, tmp_path, ttseval):
    paths = write_checkpoints(models, [0.1, 0.8, 0.5])
    paths[1].write_text("{cut short")
    arguments = ["select", "--engine", "support.checkpoints:Checkpointed", "--checkpoints", *map(str, paths)]
    arguments += ["--list", str(write_list(tmp_path, 8)), "--metric", "loudness"]
    fatal = (
        f"hf_ttseval.select(engine=synthesise, checkpoints={[str(each) for each in paths[::2]]}, list='mine.jsonl', "
    )
    fatal = f"import hf_ttseval; from support.checkpoints import synthesise; {fatal} metric='loudness', out='killed')"
    (models / "kill-at").write_text("11")
    assert subprocess.run([sys.executable, "-c", fatal], check=False).returncode == -9
    assert json.loads((tmp_path / "killed/selection.json").read_text())["unfinished"]
    kept = written("killed")
    assert race(paths[::2], "mine.jsonl", out="killed").best == "step-3"
    assert len(kept) == 11 and kept.items() < written("killed").items() and len(set(synthesised(models))) == 16

    done = ttseval(*arguments)
    assert (
        done.status == 0 and "step-2 is excluded. The checkpoint did not load" in done.out and "Best of 3" in done.out
    )
    paths[1].write_text('{"level": 0.8}')
    before = written("ttseval-race")
    assert ttseval(*arguments[:4], models / "step-*", *arguments[7:], "--json").json["best"] == "step-2"
    assert {clip.parent.name for clip, _ in written("ttseval-race").items() - before.items()} == {"step-2"}
    done = ttseval(*arguments[:4], "gone,lost", *arguments[7:], "--out", "none")
    assert done.status == 2 and "None of the 2 checkpoints gave any audio" in done.err


def test_a_later_race_hides_no_candidate_and_loses_no_test_run(models, tmp_path):
    paths, split = write_checkpoints(models, [0.1, 0.5, 0.2]), hf_ttseval.split_list(write_list(tmp_path, 16), tmp_path)
    first = race(paths, split.dev, milestone="v1")
    assert race(paths[1:], split.dev).candidates == load_run("race/winner")["meta"]["candidates"] == 3
    assert load_run("race/test-runs/step-2")["loudness"] == first.test.score


def test_the_language_that_is_scored_is_also_the_one_that_is_synthesised(models):
    told = set()

    def engine(text, seed, checkpoint, language=None):
        told.add(language)
        return synthesise(text, seed, checkpoint)

    transcripts = {case["id"]: case["text"] for case in cases(4)}
    options = {"metric": "loudness", "metrics": "loudness,wer", "transcripts": transcripts, "lang": "de", "out": "race"}
    hf_ttseval.select(engine=engine, checkpoints=write_checkpoints(models, [0.1, 0.5]), list=cases(4), **options)
    assert told == {"de"}


def test_a_checkpoint_that_gets_a_longer_name_in_a_later_race_counts_once(tmp_path):
    first, second = write_checkpoints(tmp_path / "a", [0.2, 0.4]), write_checkpoints(tmp_path / "b", [0.3])
    assert race(first).candidates == 2
    extended = race([*first, *second])
    assert (extended.best, extended.candidates) == ("a-step-2", 3)
