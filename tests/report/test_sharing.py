"""A marker is planted in every private input. No report or table holds one, unless it was asked for."""

import base64
import io
import json
import shutil
from urllib.parse import unquote

import pytest
import soundfile
from support.flagging import RATE, clip
from support.made_runs import make_run
from support.report_data import cases, data, ids, said
from support.tones import tone

from hf_ttseval import Run, load_run, score, table, write_report
from hf_ttseval.core.files import sha256_file
from hf_ttseval.core.redaction import PRIVATE, public_message
from hf_ttseval.gates.results import GateResult, Validation
from hf_ttseval.lists.sources import DEFAULT_SOURCES

MARKER = "zqxmarker"
#: Each kind of audio has its own length, by which it is known in a page.
PROMPT, RECORDING, GENERATED = 0.5, 1.0, 2.0
TEXTS = {"a": "one for the road", "b": "two for the show", "c": "three to get ready"}
META = {"api_key": f"{MARKER}-key", "voice": f"{MARKER}-voice", "checkpoint": f"/home/{MARKER}/last.pt", "cfg": 2.5}


@pytest.fixture
def own_list(tmp_path, flagging):
    """The arguments of `score` for a user's list. The clip of `c` is a copy of its real recording."""
    for folder in ("voices", "real", "made"):
        (tmp_path / folder).mkdir()
    soundfile.write(tmp_path / "voices/prompt.wav", tone(PROMPT), 16000)
    lines = []
    for number, (case, text) in enumerate(TEXTS.items()):
        soundfile.write(tmp_path / f"real/{case}.wav", tone(RECORDING, level=0.2 + number / 10), 16000)
        soundfile.write(tmp_path / f"made/{case}.wav", clip("gap", 0.2 + number / 10), RATE)
        private = {"prompt_text": f"{MARKER} prompt", "speaker": f"{MARKER} {number % 2}", "email": f"{MARKER}@a.org"}
        audio = {"prompt_audio": "voices/prompt.wav", "target_audio": f"real/{case}.wav"}
        lines.append(json.dumps({"id": case, "text": text, **audio, **private}))
    shutil.copy(tmp_path / "real/c.wav", tmp_path / "made/c.wav")
    (tmp_path / "list.jsonl").write_text("\n".join(lines))
    (tmp_path / "transcripts.json").write_text(json.dumps(TEXTS))
    meta = [part for key, value in META.items() for part in ("--meta", f"{key}={value}")]
    return (
        "--list",
        tmp_path / "list.jsonl",
        "--transcripts",
        tmp_path / "transcripts.json",
        "--metrics",
        "wer,faults",
        *meta,
    )


def embedded_lengths(page):
    clips = (io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in data(page, "audio"))
    return {round(2 * soundfile.info(each).duration) / 2 for each in clips}


def written_by_every_command(ttseval, own_list, folder, *flags):
    def run(*arguments):
        outcome = ttseval(*arguments, *flags)
        assert outcome.status == 0, outcome.err

    run("score", folder / "made", *own_list, "--out", folder / "scored")
    for part in (1, 2):
        run("score", folder / "made", *own_list, "--shard", f"{part}/2", "--out", folder / f"part{part}")
    run("merge", folder / "part1", folder / "part2", "--out", folder / "merged")
    run("rescore", folder / "scored", "--text-rules", "en-v2", "--out", folder / "rescored")
    run("report", folder / "scored", folder / "merged", "--out", folder / "both/report.html")
    run("select", folder / "scored", folder / "merged", "--out", folder / "chosen")
    return [folder / name / "report.html" for name in ("scored", "merged", "rescored", "both", "chosen/winner")]


def test_no_command_puts_a_lists_private_parts_into_a_report(ttseval, own_list, tmp_path):
    for page in written_by_every_command(ttseval, own_list, tmp_path):
        text = page.read_text("utf-8")
        assert MARKER not in text and str(tmp_path) not in text
        assert embedded_lengths(page) == {GENERATED}
        assert "cfg=2.5" in text and "recordings, prompt texts and speaker names may be private" in text
        assert [case["speaker"] for case in cases(page).values()] == ["#1", "#2", "#1"]
        for audio, file in (
            (cases(page)["a"]["prompt"], "voices/prompt.wav"),
            (cases(page)["c"]["takes"][0]["audio"], "made/c.wav"),
        ):
            assert (page.parent / unquote(data(page, "folders")[audio["folder"]]) / audio["name"]).samefile(
                tmp_path / file
            )


def test_every_command_embeds_them_on_request_but_never_a_credential(ttseval, own_list, tmp_path):
    for page in written_by_every_command(ttseval, own_list, tmp_path, "--embed-private"):
        text = page.read_text("utf-8")
        assert embedded_lengths(page) == {PROMPT, RECORDING, GENERATED}
        assert (cases(page)["a"]["speaker"], cases(page)["a"]["promptText"]) == (f"{MARKER} 0", f"{MARKER} prompt")
        assert META["voice"] in text and "Whoever gets this page also gets" in text
        assert not any(secret in text for secret in (META["api_key"], f"/home/{MARKER}", f"{MARKER}@a.org"))


def test_an_evaluation_embeds_them_on_request_also_when_its_lists_were_scored_before(ttseval, own_list, tmp_path):
    suite = {"name": "own", "lists": [{"list": "list.jsonl", "metrics": ["faults"]}]}
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    for out, asks in (("first", False), ("first", True), ("second", True), ("second", False)):
        arguments = ("--suite", tmp_path / "suite.json", "--audio", tmp_path / "made", "--out", tmp_path / out)
        outcome = ttseval("evaluate", *arguments, *(["--embed-private"] if asks else []))
        assert outcome.status == 0, outcome.err
        (page,) = (tmp_path / out).rglob("report.html")
        assert (MARKER in page.read_text("utf-8"), PROMPT in embedded_lengths(page)) == (asks, asks)
        assert MARKER not in (tmp_path / out / "table.md").read_text("utf-8")


def test_a_run_of_the_real_recordings_only_links_to_them(ttseval, own_list, tmp_path):
    assert ttseval("score", "--ground-truth", *own_list, "--out", tmp_path / "run").status == 0
    assert embedded_lengths(tmp_path / "run/report.html") == set()
    assert cases(tmp_path / "run/report.html")["a"]["takes"][0]["audio"]["name"] == "a.wav"


def test_a_field_named_with_by_is_shown(ttseval, own_list, tmp_path):
    assert ttseval("score", tmp_path / "made", *own_list, "--by", "speaker", "--out", tmp_path / "run").status == 0
    page = tmp_path / "run/report.html"
    assert cases(page)["a"]["speaker"] == f"{MARKER} 0"
    assert page.read_text("utf-8").replace(f"{MARKER} 0", "").replace(f"{MARKER} 1", "").count(MARKER) == 0


@pytest.mark.parametrize(
    ("name", "source", "shows_voices", "embeds"),
    [
        ("seedtts_en", DEFAULT_SOURCES["seedtts"], True, True),
        ("cv3_en", DEFAULT_SOURCES["cv3"], True, False),  # it may not be redistributed
        ("minimax_en", "/data/my-own", False, False),
    ],
)
def test_only_a_published_list_shows_its_voices(tmp_path, name, source, shows_voices, embeds):
    soundfile.write(prompt := tmp_path / "prompt.wav", tone(PROMPT), 16000)

    def prompted(_, row):
        row |= {"speaker": "Ann Lee", "prompt_text": "Say it so.", "prompt_audio": str(prompt)}

    run = make_run(tmp_path / "run", 2, edit=prompted, list={"name": name, "count": 2, "source": f"{source}/meta.lst"})
    case = cases(write_report(run, tmp_path / "report.html"))["case0"]
    assert (case["speaker"], case.get("promptText")) == (("Ann Lee", "Say it so.") if shows_voices else ("#1", None))
    assert ("embedded" in case["prompt"]) == embeds


def test_a_speakers_code_stays_and_so_does_a_name_that_the_ids_show(tmp_path):
    speakers = ["4507", "p225", "spk_03", "ann", "bob", "5551234567"]

    def label(number, row):
        row |= {"speaker": speakers[number], "id": f"ann_{number}"}

    page = write_report(make_run(tmp_path / "run", len(speakers), edit=label), tmp_path / "report.html")
    assert [case["speaker"] for case in cases(page).values()] == [*speakers[:4], "#1", "#2"]


@pytest.mark.parametrize(("file", "is_linked"), [("ann-lee_0.wav", False), ("AnnLee/0.wav", False), ("a/0.wav", True)])
def test_no_link_to_a_prompt_shows_a_speakers_name(tmp_path, file, is_linked):
    (prompt := tmp_path / file).parent.mkdir(exist_ok=True)
    soundfile.write(prompt, tone(PROMPT), 16000)

    def attach(_, row):
        row |= {"speaker": "Ann Lee", "prompt_audio": str(prompt), "prompt_sha256": sha256_file(prompt)}

    run = make_run(tmp_path / "run", 1, edit=attach)
    page = write_report(run, tmp_path / "report.html")
    assert ("name" in cases(page)["case0"]["prompt"]) == bool(data(page, "folders")) == is_linked


def test_no_link_leads_through_a_home_folder(tmp_path):
    (home := tmp_path / "home" / MARKER).mkdir(parents=True)
    soundfile.write(home / "a.wav", tone(RECORDING), 16000)

    def attach(_, row):
        row |= {"audio": str(home / "a.wav"), "audio_sha256": sha256_file(home / "a.wav")}

    run = make_run(tmp_path / "run", 1, edit=attach, ground_truth=True)
    outside = write_report(run, tmp_path / "scratch/report.html")
    assert MARKER not in outside.read_text("utf-8")
    assert "--embed-private" in cases(outside)["case0"]["takes"][0]["audio"]["absent"]
    assert data(write_report(run, home / "reports/report.html"), "folders") == ["../"]


def test_errors_and_signatures_give_nothing_away_in_a_report_or_a_table(tmp_path):
    def fail(number, row):
        cause = f"wer: cannot read '{MARKER} x' in ../{MARKER}/a.wav, /home/{MARKER}/b c/d.pt or http://{MARKER}.org"
        row["error"] = None if number else cause

    def signed(name, host):
        run = make_run(tmp_path / name, 12, edit=fail, meta=META, generation={"options": {"voice": MARKER}})
        run.summary["signature_fields"]["wer"]["asr"] = f"https://{host}.{MARKER}.org/v1#{MARKER}/tuned"
        return Run(run.summary, run.rows).save(run.folder)

    runs = [signed("one", "a"), signed("other", "b")]
    gate = {
        "list": "made",
        "metric": "wer",
        "label": "WER",
        "scorer": "wer",
        "percent": True,
        "target": 0.02,
        "tolerance": 0.01,
    }
    gates = (
        GateResult("passed", **gate, status="passed", signature_fields={"asr": f"http://{MARKER}.org#{MARKER}/old"}),
        GateResult("crashed", **gate, reason=f"there is no /home/{MARKER}/list.jsonl"),
    )
    made = table(runs, gates=Validation(gates=gates, runs={}))
    assert "cannot be compared (asr: private@" in " ".join(made.warnings)
    assert "differs from the gate passed in asr" in " ".join(made.notes)
    for form in ("markdown", "latex", "html", "csv", "json"):
        assert MARKER not in made.to_text(form)
    page = write_report(load_run(runs[0].folder), tmp_path / "report.html")
    assert MARKER not in page.read_text("utf-8")
    assert cases(page)["case0"]["takes"][0]["error"].startswith(f"wer: cannot read {PRIVATE} in {PRIVATE}")


@pytest.mark.parametrize(
    "message",
    ["prompt: no audio file", "too short: 40 ms, under 100 ms", "it's cut (45%); use `--precision` float32."],
)
def test_a_message_of_plain_words_stays_whole(message):
    assert public_message(message) == message


@pytest.mark.slow
def test_the_owner_can_play_a_linked_prompt_and_find_a_numbered_speaker(visit, own_list, tmp_path):
    run = score(tmp_path / "made", tmp_path / "list.jsonl", tmp_path / "run", metrics="faults")
    page = visit(run.folder / "report.html")
    page.click("[data-id=a] tr:first-child .play.linked")
    page.wait_for_function("player.duration > 0")
    assert page.evaluate("player.currentSrc").endswith("voices/prompt.wav")
    page.fill("[name=search]", "speaker #1")
    assert sorted(ids(page)) == ["a", "c"] and "--embed-private" in said(page, "#withheld")
