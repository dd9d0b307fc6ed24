"""What `publish --results` uploads, where it may, and what it may replace."""

import json
import re
from pathlib import Path

import pytest
from support.cards import WORDS, page_of
from support.layouts import write_layout
from support.tones import tone
from support.transcription_server import transcription_server

import hf_ttseval
from hf_ttseval import InputError, Run, compare, export_lists, load_run, load_validation, publish, push_lists
from hf_ttseval.audio import wav_bytes
from hf_ttseval.lists.sources import DEFAULT_SOURCES

REPO = "lab/results"
NAMES = ["zoe", "ann", "Émile", "bob", "10", "9", "yan", "cy", "di", "ed", "ann", "zoe"]


def with_columns(study, **columns):
    path = study.folder / "news.jsonl"
    cases = map(json.loads, path.read_text().splitlines())
    path.write_text(
        "".join(
            json.dumps(case | {key: each[n] for key, each in columns.items()}) + "\n" for n, case in enumerate(cases)
        )
    )


def downloaded(hub, folder):
    (summary,) = write_layout(folder, hub.repo(REPO).files).glob("runs/*/*/summary.json")
    return load_run(summary)


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_public_repository_must_be_asked_for(hub, study, ttseval, dry_run):
    hub.put(REPO, {"README.md": "Ours.\n"})
    arguments = ["publish", study.score(), "--ungated", "--results", REPO, "--model", "lab/tts"]
    refused = ttseval(*arguments, *["--dry-run"] * dry_run)
    assert refused.status == 2 and "--public" in refused.err
    assert {request.method for request in hub.requests} <= {"GET", "HEAD"}
    assert ttseval(*arguments, "--public").status == 0 and "runs/index.json" in hub.repo(REPO).files


def test_speakers_are_hashed_and_the_rows_still_give_the_runs_intervals(hub, study, tmp_path):
    with_columns(study, speaker=NAMES, age=list(range(12)))
    run = load_run(study.score("theirs"))
    publish(run, results=REPO, model="lab/tts", ungated=True)
    public = downloaded(hub, tmp_path / "clone")
    hashes = [row.speaker for row in public.rows]
    assert [hashes.index(each) for each in hashes] == [NAMES.index(each) for each in NAMES]
    assert not set(hashes) & set(NAMES) and not {"age", "audio", "prompt_audio"} & public.rows[0].keys()
    assert public["bootstrap"]["unit"] == "speaker" and public.rows[0]["hypothesis"] == " ".join(WORDS[:8])
    assert hf_ttseval.rescore(Run(public.summary, public.rows)).intervals == run.intervals
    assert compare(run, public)["wer"].difference == 0
    assert publish(public, results=REPO, name=run.name, ungated=True, dry_run=True).ungated


def test_no_guess_at_a_speakers_name_can_be_checked(hub, study, tmp_path):
    uploaded = []
    for suffix in ("", " smith"):
        with_columns(study, speaker=[name + suffix for name in NAMES])
        publish(study.score(overwrite=True), results=REPO, ungated=True)
        uploaded.append([row.speaker for row in downloaded(hub, tmp_path / f"clone{suffix}").rows])
    assert uploaded[0] == uploaded[1]


def test_a_speakers_name_in_the_ids_is_pointed_out(study):
    with_columns(study, speaker=["news"] * 12)
    assert "ids hold a speaker's name" in publish(study.score(), results=REPO, ungated=True).warnings[0]


@pytest.mark.parametrize("from_its_publisher", [True, False])
def test_only_a_published_list_keeps_its_speakers(hub, study, tmp_path, monkeypatch, from_its_publisher):
    monkeypatch.setattr("hf_ttseval.hub.audit.find_named", lambda name: None)  # it has other cases
    with_columns(study, speaker=NAMES, email=NAMES)
    run = load_run(study.score())
    run.summary.list["name"] = "seedtts_en"
    if from_its_publisher:
        run.summary.list["source"] = f"{DEFAULT_SOURCES['seedtts']}/en/meta.lst"
    publish(run, results=REPO, ungated=True)
    first = downloaded(hub, tmp_path / "clone").rows[0]
    assert (first.speaker == "zoe") == from_its_publisher and "email" not in first


def test_reveal_publishes_what_it_names_and_no_more(hub, study, ttseval, tmp_path):
    with_columns(study, speaker=NAMES, topic=["sport"] * 12, email=["a@example.org"] * 12)
    run = study.score(meta={"voice": "alloy", "note": "secret plan", "api_key": "k-123"})
    arguments = ["publish", run, "--ungated", "--results", REPO, "--model", "lab/tts"]
    for name, message in (("topics", "Unknown setting or column"), ("api_key", "is a credential")):
        refused = ttseval(*arguments, "--reveal", name)
        assert (refused.status, hub.requests) == (2, []) and message in refused.err
    assert ttseval(*arguments, "--reveal", "topic,speaker", "--reveal", "voice").status == 0
    public = downloaded(hub, tmp_path / "clone")
    assert (public.rows[0]["topic"], public.rows[0].speaker, public.rows[0].get("email")) == ("sport", "zoe", None)
    assert public["meta"] == {"voice": "alloy", "note": "<private>", "api_key": "<private>"}
    assert "- voice: alloy" in page_of(hub).source


def test_a_run_and_gates_stored_with_a_servers_address_compare_and_are_published_without_it(hub, study, tmp_path):
    with transcription_server(lambda clip: (200, {"text": " ".join(WORDS[: round(len(clip.samples) / 1600)])})) as stt:
        study.asr = f"{stt.url}/v1#whisper-1"
        new, old = study.score(), study.score(out="old")
        study.validate(requires={"asr": f"{stt.url}/v1/audio/transcriptions#whisper-1"})
        for path in [old / "summary.json", *(study.folder / "gates").rglob("*.json")]:  # as b92c958 wrote them
            stored = json.dumps({key: each for key, each in json.loads(path.read_text()).items() if key != "stamp"})
            path.write_text(re.sub(r"server@\w{12}", f"{stt.url}/v1/audio/transcriptions", stored))
        assert stt.url in (old / "summary.json").read_text() and stt.url not in (new / "summary.json").read_text()
        assert compare(old, new)["wer"].difference == 0
        assert "wer" in publish(old, study.folder / "gates", results=REPO, model="lab/tts").gated
        assert study.score(out="old") == old  # the same command is not taken for another run
    assert not any(b"127.0.0.1" in content for repo in hub.repos.values() for content in repo.files.values())
    assert downloaded(hub, tmp_path / "clone").signatures == load_run(new).signatures
    assert load_validation(*(tmp_path / "clone/validation").iterdir()).passed


def test_a_dry_run_leaves_exactly_the_files_that_are_then_uploaded(hub, study):
    push_lists(study.folder / "news.jsonl", repo=REPO)  # so that the rows get a Parquet copy too
    run, gates = study.score(), study.validate()
    publish(study.score("theirs"), results=REPO, ungated=True, dry_run=True, preview=run / "preview")
    where = {"results": REPO, "model": "lab/tts", "eval_results": True}
    preview = Path(publish(run, gates, dry_run=True, **where).preview).parent
    for outcome in publish(run, gates, **where).repositories:
        folder, stored = preview / outcome.repo_type, hub.repo(outcome.repo, outcome.repo_type).files
        left = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        assert left == {path: stored[path] for path in outcome.files}
    assert {path.name for path in preview.glob("dataset/runs/*/*/*")} >= {"results.jsonl", "results.parquet"}


@pytest.mark.parametrize("model", [None, "lab/tts"])
def test_a_namesake_never_replaces_another_systems_run(hub, study, ttseval, caplog, model):
    first, second = study.score(out="sys1/run"), study.score("theirs", out="sys2/run")
    where = ["--ungated", "--results", REPO, *(["--model", model] if model else [])]
    assert ttseval("publish", first, *where).status == 0
    before = {key: dict(repo.files) for key, repo in hub.repos.items()}
    refused = ttseval("publish", second, *where)
    assert refused.status == 2 and "--name" in refused.err
    assert {key: repo.files for key, repo in hub.repos.items()} == before

    def published():
        runs = json.loads(hub.repo(REPO).files["runs/index.json"])["runs"]
        return {each["name"]: each["scores"][0]["value"] for each in runs}

    assert ttseval("publish", second, *where, "--name", "sys2").status == 0
    assert published() == {"run": 0.05, "sys2": 0.25}
    publish(second, ungated=True, results=REPO, model=model, name="run")
    assert published() == {"run": 0.25, "sys2": 0.25} and "take their place" in caplog.text


def test_equal_scores_of_other_clips_or_fewer_scores_are_other_results(study):
    publish(study.score(out="a/run"), results=REPO, ungated=True)
    more = study.score(out="b/run", metrics="wer,loudness")
    assert publish(more, results=REPO, ungated=True).repositories[0].status == "committed"
    with pytest.raises(InputError, match="holds other results called run"):
        publish(study.folder / "runs/a/run", results=REPO, ungated=True)
    clips = study.folder / "ours/news"
    (clips / "news0.wav").rename(clips / "spare")
    (clips / "news2.wav").rename(clips / "news0.wav")
    (clips / "spare").rename(clips / "news2.wav")
    with pytest.raises(InputError, match="holds other results called run"):
        publish(study.score(out="c/run", metrics="wer,loudness"), results=REPO, ungated=True)


def test_a_namesake_never_replaces_another_list(hub, study):
    (other := study.folder / "other/news.jsonl").parent.mkdir()
    other.write_text('{"id": "a", "text": "Other news."}\n')
    push_lists(study.folder / "news.jsonl", repo="lab/lists")
    before = dict(hub.repo("lab/lists").files)
    with pytest.raises(InputError, match="holds a list called news with other cases"):
        push_lists(other, repo="lab/lists")
    assert hub.repo("lab/lists").files == before
    with pytest.raises(InputError, match="news_text"):  # it would keep the earlier list's cases
        push_lists(other, repo="lab/lists", name="news")
    other.write_text("".join((study.folder / "news.jsonl").read_text().splitlines(keepends=True)[1:]))
    assert push_lists(other, repo="lab/lists", name="news", audio_root=study.folder).status == "committed"


def test_an_export_replaces_a_namesake_only_by_name_and_never_in_part(tmp_path):
    (clip := tmp_path / "a.wav").write_bytes(wav_bytes(tone(), 16000))
    first, second, with_audio = ((tmp_path / folder / "meta.jsonl") for folder in "abc")
    for file, fields in ((first, {}), (second, {"text": "Two."}), (with_audio, {"prompt_audio": str(clip)})):
        file.parent.mkdir()
        file.write_text(json.dumps({"id": "a", "text": "One.", **fields}))
    out = tmp_path / "lists"
    assert export_lists(first, out=out) == export_lists(first, out=out) == {"meta": 1}
    with pytest.raises(InputError, match="other cases"):
        export_lists(second, out=out)
    assert export_lists(with_audio, out=out, name="meta") == {"meta": 1, "meta_text": 1}
    with pytest.raises(InputError, match="meta_text"):
        export_lists(second, out=out, name="meta")
