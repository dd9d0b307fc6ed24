"""`ttseval evaluate`, with an engine that hums and a scorer that needs no model."""

import json
import math
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.loudness import measured
from support.suites import ENGINE, Logged, logged

import hf_ttseval
from hf_ttseval import InputError, evaluate_suite, load_evaluation

COMMAND = ("evaluate", "--engine", ENGINE, "--suite", "suite.json", "--out", "amy")
LOGGING = ("--no-cache", "--scorer-option", "loudness.log=scorer.log")
#: The clips of each list that a later call synthesises again to verify: as all are equally long, the first and last.
SAMPLE = 2


def evaluate(out="amy", **options):
    """In this process, without the cache, so that `scorer.log` shows all that is scored."""
    options = {"cache": False, "scorer_options": {"loudness.log": "scorer.log"}, **options}
    if "audio" not in options and "engine" not in options:
        options["engine"] = Logged()
    return evaluate_suite("suite.json", out, **options)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def states(folder="amy"):
    return {part.folder: part.state for part in load_evaluation(folder).record.parts}


def edit_suite(**changes):
    Path("suite.json").write_text(json.dumps(json.loads(Path("suite.json").read_text()) | changes))


def test_one_command_loads_the_engine_once_and_ends_in_the_table(here, ttseval):
    done = ttseval(*COMMAND, "--ground-truth", "--option", "level=0.4")
    assert done.status == 0
    assert logged().count("load") == 1 and len(logged()) == 1 + 15
    assert done.err.index("Plan: amy on toy") < done.err.index("one: Generating")
    assert "No real recordings: two, three." in done.err
    assert done.out == ttseval("table", "amy").out and Path("amy/table.md").read_text().startswith(done.out)
    cells = {(each["system"], each["list"]): each["value"] for each in ttseval("table", "amy", "--json").json["cells"]}
    sine = {("amy", name): 0.4 / math.sqrt(2) for name in ("one", "two", "three")}
    assert cells == pytest.approx({**sine, ("Real recordings", "one"): 0.5 / math.sqrt(2)}, abs=1e-3)


def test_its_runs_are_those_of_generate_and_score(here):
    result = evaluate(seed=3, limit=4)
    hf_ttseval.generate(Logged(), "two.jsonl", "alone", seed=3, limit=4)
    alone = hf_ttseval.score("alone", "two.jsonl", metrics="loudness", limit=4)
    ours = result.runs["two"]
    assert [(row.audio_sha256, row["loudness"]) for row in ours.rows] == [
        (row.audio_sha256, row["loudness"]) for row in alone.rows
    ]
    assert (ours.signatures, ours["intervals"], ours["generation"]["seed"]) == (alone.signatures, alone["intervals"], 3)


@pytest.mark.slow
def test_kills_while_synthesising_and_while_scoring_redo_nothing_that_was_finished(here):
    def run(*more):
        command = [sys.executable, "-m", "hf_ttseval", *COMMAND, *LOGGING, "--batch-size", "1", *more]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    Path("kill").write_text("two, case 3")
    assert run().returncode == -signal.SIGKILL
    assert len(logged()) == 1 + 5 + 3 and set(states().values()) == {"waiting"}
    Path("kill").unlink()
    assert run("--scorer-option", "loudness.die_at=8").returncode == -signal.SIGKILL
    assert states() == {"runs/one": "done", "runs/two": "waiting", "runs/three": "waiting"}
    assert "has not finished on two, three" in hf_ttseval.table("amy").to_markdown()
    finished = contents("amy/runs/one")
    assert run().returncode == 0
    synthesised = [line for line in logged() if line != "load"]
    assert len(set(synthesised)) == 15 and len(synthesised) == 15 + (2 + 3) * SAMPLE
    # Only the clip that was being measured at the kill is measured twice.
    assert sorted(measured("scorer.log")) == sorted([*set(synthesised), "This is two, case 2."])
    assert contents("amy/runs/one") == finished and set(states().values()) == {"done"}
    assert not list(Path("amy").rglob(".*"))


def test_only_what_has_changed_is_done_again(here):
    evaluate()
    before = contents("amy/runs")
    assert all(each.done for each in evaluate().plan.runs)
    assert contents("amy/runs") == before and len(measured("scorer.log")) == 15
    Path("amy/audio/two/c1.wav").unlink()
    Path("amy/runs/three/results.jsonl").write_text("")
    assert [each.done for each in evaluate().plan.runs] == [True, False, False]
    assert logged()[-2 - 3 * SAMPLE] == "load" and logged()[-1] == "This is two, case 1."
    # The clip came out the same, so its list's run still stands.
    assert [text.split()[2] for text in measured("scorer.log")[15:]] == ["three,"] * 4


def test_a_replaced_clip_or_a_new_speaker_column_is_noticed(here):
    evaluate()
    shutil.copytree("amy/audio", "clips", ignore=shutil.ignore_patterns("generation.json"))
    first = evaluate("given", audio="clips").runs["one"]["loudness"]
    shutil.copy("one-0.wav", "clips/one/c0.wav")
    Path("two.jsonl").write_text(Path("two.jsonl").read_text().replace('"text"', '"speaker": "ann", "text"'))
    again = evaluate("given", audio="clips")
    assert again.runs["one"]["loudness"] == pytest.approx(first + (0.5 - 0.2) / math.sqrt(2) / 5, abs=1e-3)
    assert again.runs["two"].rows[0].speaker == "ann" and [each.done for each in again.plan.runs] == [0, 0, 1]


def test_failed_lists_are_reported_and_the_others_go_on(here, ttseval):
    Path("refuse").write_text("two, case 4")
    Path("one.jsonl").rename("away.jsonl")
    done = ttseval(*COMMAND)
    assert done.status == 2 and "Will fail (one): There is no list file" in done.err
    report = done.err.partition("Error: ")[2]
    assert "2 of 3 runs failed" in report and "one: There is no list file" in report
    assert "two: 1 of 6 cases were not synthesised (first: c4, RuntimeError: not today" in report
    assert states() == {"runs/one": "failed", "runs/two": "failed", "runs/three": "done"}
    assert "evaluation of amy failed on one, two" in done.out and str(here) not in done.out
    Path("refuse").unlink()
    Path("away.jsonl").rename("one.jsonl")
    assert not evaluate(engine=ENGINE).unfinished
    assert len([line for line in logged() if line != "load"]) == 15 + 2 * SAMPLE


def test_failed_cases_can_be_counted_and_are_tried_again(here):
    Path("refuse").write_text("two, case 4")
    assert evaluate(allow_failed=True).runs["two"].failed == 1
    Path("refuse").unlink()
    assert evaluate(allow_failed=True).runs["two"].failed == 0


def test_a_bug_in_one_lists_scorer_costs_only_that_list(here, monkeypatch):
    def summarize(rows):
        return {} if len(rows) != 6 else 1 / 0

    monkeypatch.setattr("support.loudness.LoudnessScorer.summarize", staticmethod(summarize))
    result = evaluate()
    assert [(part.name, "ZeroDivisionError" in part.error) for part in result.unfinished] == [("two", True)]
    assert list(result.runs) == ["one", "three"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"seed": 1}, "generated with seed 0, not 1"),
        ({"engine": lambda text: None}, "generated with engine Logged"),
        ({"engine": "support.suites:Nothing"}, "Nothing"),
        ({"stream": True}, "generated with stream False, not True"),
        ({"scorer_options": {"loudness.version": 2}}, r"differs in: signatures.*overwrite_scores=True"),
        ({"limit": 2}, "differs in: limit"),
        ({"system": "bob"}, "differs in: meta"),
        ({"audio": "."}, "needs a folder for each list"),
        ({"metrics": "wer", "asr": "nobody/nothing"}, "differs in|No list can be evaluated"),
        ({"overwrite": True, "seed": 1, "limit": 5}, "1 of its clips would stay"),
        ({"pass_fields": ["mood"]}, "no custom field"),
    ],
)
def test_a_mistake_in_the_command_leaves_a_finished_evaluation_as_it_was(here, mistake, message):
    evaluate()
    before = contents("amy")
    with pytest.raises(InputError, match=message):
        evaluate(**{"scorer_options": {}, **mistake})
    assert contents("amy") == before


def test_overwriting_scores_keeps_the_audio_and_overwriting_does_not(here):
    evaluate()
    rescored = evaluate(overwrite_scores=True, scorer_options={"loudness.version": 2})
    assert rescored.runs["one"]["signatures"] == {"loudness": "loudness|v:2"} and len(logged()) == 2 + 15 + 3 * SAMPLE
    louder = evaluate(engine=Logged(0.6), overwrite=True)
    assert louder.runs["three"]["loudness"] == pytest.approx(0.6 / math.sqrt(2), abs=1e-3)


def test_an_interrupted_overwrite_leaves_no_clip_of_the_old_checkpoint(here):
    def interrupt(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    evaluate()
    with pytest.raises(KeyboardInterrupt):
        evaluate(engine=Logged(0.6), overwrite=True, progress=interrupt)
    assert not Path("amy/table.md").exists() and not load_evaluation("amy").runs
    for run in evaluate(engine=Logged(0.6)).runs.values():
        assert [row["loudness"] for row in run.rows] == pytest.approx([0.6 / math.sqrt(2)] * run["count"], abs=2e-3)


def test_the_engine_is_gone_before_anything_is_scored(here):
    def engines():
        return [each for each in psutil.Process().children() if "engines.worker" in " ".join(each.cmdline())]

    seen = {}
    evaluate(engine=ENGINE, progress=lambda stage, *_: seen.setdefault(stage, len(engines())))
    assert (seen["three: Generating"], seen["one: Scoring"]) == (1, 0)


def test_each_asr_model_loads_once_however_the_lists_alternate(here):
    for name in "ab":
        source = f"open('loads.log', 'a').write('{name}\\n')\ndef transcribe(samples, lang):\n    return 'this is'\n"
        Path(f"{name}.py").write_text(source)
    suite = hf_ttseval.load_suite("suite.json")
    entries = [
        type(entry)(entry.name, entry.list, ("wer",), {"asr": f"{name}.py:transcribe"})
        for entry, name in zip(suite.entries, "aba", strict=True)
    ]
    result = evaluate_suite(type(suite)(suite.info, tuple(entries)), "amy", engine=Logged())
    assert logged("loads.log") == ["a", "b"] and list(result.runs) == ["one", "two", "three"]


def test_only_adds_to_the_same_command_and_says_what_another_leaves_out(here, caplog):
    Path("scorer.log").touch()  # or the recorded command would call it FILE only from the second time on
    assert evaluate(only="three").record.command[-2:] == ["--only", "three"]
    assert evaluate(only=["one"]).record.command[-2:] == ["--only", "one,three"]
    assert "--only" not in (whole := evaluate(only="two")).record.command and list(whole.runs) == [
        "one",
        "two",
        "three",
    ]
    assert list(evaluate(only="one", ground_truth=True).runs) == ["one"]
    assert "does not make runs/two, runs/three" in caplog.text and Path("amy/runs/two/summary.json").is_file()


@pytest.mark.parametrize(
    ("change", "lists"),
    [("nothing", ["one", "two"]), ("checkpoint", ["two"]), ("overwrite", ["two"])],
)
def test_only_never_mixes_two_checkpoints_in_one_evaluation(here, ttseval, change, lists):
    for name in ("old.pt", "new.pt"):
        Path(name).write_text(name)
    assert ttseval(*COMMAND, "--option", "checkpoint=old.pt", "--only", "one").status == 0
    flags = ["--option", f"checkpoint={'new' if change == 'checkpoint' else 'old'}.pt"]
    assert ttseval(*COMMAND, *flags, "--only", "two", *["--overwrite"] * (change == "overwrite")).status == 0
    assert list(load_evaluation("amy").runs) == lists and Path("amy/runs/one/summary.json").is_file()
    assert any(
        "part of the suite" in each
        for each in hf_ttseval.check("amy", max_case="loudness=9", min_case="loudness=0").warnings
    )


def test_a_lists_language_and_name_reach_the_engine_and_the_table(here):
    edit_suite(lists=[{"list": "one.jsonl", "name": "eins", "lang": "German", "limit": 1}])
    assert evaluate().runs["eins"]["list"]["name"] == "eins" and logged()[1:] == ["This is one, case 0. de"]


def test_audio_is_in_a_subfolder_for_each_list_or_flat_for_one(here):
    evaluate()
    shutil.copytree("amy/audio", "clips", ignore=shutil.ignore_patterns("two"))
    assert [part.name for part in evaluate("a", audio="clips").unfinished] == ["two"]
    assert evaluate("b", audio="clips/one", only="one").runs["one"]["count"] == 5
    shutil.copy("one-0.wav", "clips/c0.wav")
    with pytest.raises(InputError, match="could hold the clips"):
        evaluate("c", audio="clips", only="one")
    for clip in Path("clips/three").glob("*.wav"):
        clip.rename(clip.with_name(f"{clip.stem}_gen.wav"))
    for _ in range(2):
        assert not evaluate("d", audio="clips/three", only="three", pattern="{id}_gen.wav").unfinished


def test_a_moved_evaluation_resumes_also_without_its_engine(here):
    evaluate(system="amy")
    shutil.move("amy", "moved")
    assert not evaluate("moved", system="amy").unfinished and len(logged()) == 2 + 15 + 3 * SAMPLE
    assert all(each.done for each in evaluate("moved", system="amy", audio="moved/audio").plan.runs)


def test_a_test_half_is_refused_before_it_is_synthesised(here):
    hf_ttseval.split_list("two.jsonl", "halves")
    edit_suite(lists=["three.jsonl", "halves/two_test.jsonl"])
    assert "milestone=" in evaluate().unfinished[0].error and len(logged()) == 1 + 4


@pytest.mark.parametrize("name", ["evaluation.json", "table.md", "summary.json"])
def test_a_file_of_the_users_is_never_replaced(here, name):
    Path("amy").mkdir()
    Path("amy", name).write_text('{"format": 1}')
    with pytest.raises(InputError, match=name):
        evaluate(overwrite=True)
    assert contents("amy") == {Path("amy", name): b'{"format": 1}'}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Give --engine"),
        (("--engine", ENGINE, "--audio", "."), "not both"),
        (("--ground-truth", "--seed", 1), "apply only to --engine"),
        (("--ground-truth", "--system", "amy"), "describe --engine"),
        (("--ground-truth", "--only", "two"), "has real recordings"),
        (("--ground-truth", "--only", "four"), "Choose from: one, two, three"),
        (("--engine", ENGINE, "--pattern", "{id}.wav"), "under --audio"),
        (("--engine", ENGINE, "--system", "a", "--meta", "system=b"), "Name the system once"),
        (("--engine", ENGINE, "--limit", 0), "at least 1"),
        (("--engine", ENGINE, "--scorer-option", "ctc.asr=x"), "is for 'ctc'"),
        (("--engine", ENGINE, "--gates", "nowhere"), "nowhere"),
        (("--audio", "nowhere"), "no audio folder"),
    ],
)
def test_bad_arguments_get_one_error_and_leave_nothing(here, ttseval, arguments, message):
    refused = ttseval("evaluate", "--suite", "suite.json", "--out", "amy", *arguments)
    assert refused.status == 2 and message in refused.err and not Path("amy").exists() and not logged()


def test_json_is_all_that_standard_output_holds(here, ttseval):
    printed = ttseval("evaluate", "--suite", "suite.json", "--out", "real", "--ground-truth", "--json").json
    assert [(part["name"], part["real"], part["state"]) for part in printed["parts"]] == [("one", True, "done")]
    assert [cell["system"] for cell in printed["table"]["cells"]] == ["Real recordings"]


def test_no_public_name_shadows_the_evaluate_library():
    assert "evaluate" not in hf_ttseval.__all__ and "evaluate_suite" in hf_ttseval.__all__


def test_a_moved_evaluation_resumes_under_its_own_name(here):
    evaluate(only="one").folder.rename("moved")
    assert evaluate("moved", only="one").name == "amy" and len(logged()) == 2 + 5 + SAMPLE
    assert evaluate("moved", only="one", overwrite_scores=True).name == "moved"
