"""`ttseval bench load` and `ttseval bench compare`."""

import io
import json

import pytest
from support.load_server import spoken, with_slots, write_list
from support.speech_server import Reply, scripted_server, wav_file
from support.tones import tone

from hf_ttseval import InputError
from hf_ttseval.load_testing import run
from hf_ttseval.load_testing.comparison import bench_compare


@pytest.fixture
def command(ttseval, texts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def typed(server, flags, out="load"):
        return ttseval(*f"bench load --engine {server.url} --list list.jsonl --warmup 1 --out {out} {flags}".split())

    return typed


def test_the_exit_status_says_whether_the_limits_held(command, ttseval, tmp_path):
    for out, slots, status in (("before", 4, 0), ("after", 2, 1)):
        with with_slots(slots, [2, 4], 4) as server:
            outcome = command(server, "--concurrency 2,4 --requests 4 --max first_audio_p50=600s --json", out)
        assert (outcome.status, outcome.json["capacity"]) == (status, slots)
    fallen = ttseval(*["bench", "compare", "before", "after", "--out", "both.html", "--json"])
    assert (fallen.status, fallen.json["capacity"]) == (1, {"before": 4, "after": 2})
    assert "before, p50" in (tmp_path / "both.html").read_text()
    assert ttseval("bench", "compare", "after", "before").status == 0
    assert ttseval("bench", "compare", "before", "after", "--max", "failure_rate=50%").status == 0
    assert "bench compare" in ttseval("bench", "diff", "before", "after").err


def test_a_failure_at_a_level_that_only_the_second_test_has_is_a_fall(load, tmp_path):
    with with_slots(4, [2, 4], 4) as server:
        load(server, "before", concurrency="2,4", max="first_audio_p50=600s")
    with with_slots(2, [2, 3], 6) as server:
        load(server, "after", concurrency="2,3", requests=6, max="first_audio_p50=600s")
    comparison = bench_compare(tmp_path / "before", tmp_path / "after", out=tmp_path / "both.html")
    assert (comparison.passed, comparison.capacity) == (False, {"before": 4, "after": 2})
    assert [level["load"] for level in comparison.levels] == [2, 3, 4] and "concurrency 3" in comparison.to_markdown()


def test_tests_that_measured_different_things_are_not_compared(load, tmp_path):
    with scripted_server(lambda _: spoken()) as server:
        load(server, "first")
        differences = {"lists": {"limit": 9}, "levels": {"concurrency": 2}, "max": {"max": "rtf_p50=1"}}
        for resource, keywords in {**differences, "kind of load": {"rate": 100}}.items():
            load(server, resource, **keywords)
            with pytest.raises(InputError) as refusal:
                bench_compare(tmp_path / "first", tmp_path / resource)
            assert refusal.value.resource == resource


def test_the_requests_are_made_as_asked(command, tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips/ann.wav").write_bytes(wav_file(tone(1.0), 16000))
    write_list(tmp_path / "list.jsonl", 9, mood="calm", prompt_audio="ann.wav", prompt_text="Hello.")
    flags = "--rate 100 --requests 2 --no-stream --option dialect=audio.cpp --option field.mood=mood --pass-field mood"
    flags += " --audio-root clips --limit 3 --timeout 0 --overwrite"
    with scripted_server(lambda _: Reply(wav_file(tone(0.3), 16000))) as server:
        assert [command(server, f"{flags} --seed {seed}").status for seed in (1, 2)] == [0, 0]
        assert "nowhere" in command(server, f"{flags} --list seedtts_en --source nowhere=clips").err
    assert {body["input"] for body in server.bodies} == {"Text 0.", "Text 1.", "Text 2."}
    assert len({body["seed"] for body in server.bodies}) == 6
    assert {(body["mood"], body["response_format"], body["voice_ref"][-7:]) for body in server.bodies} == {
        ("calm", "wav", "ann.wav")
    }


def test_the_speech_is_scored_as_asked(command, tmp_path, loudness):
    (tmp_path / "asr.py").write_text("def transcribe(samples, language):\n    return 'text'\n")
    flags = "--metrics wer,loudness --asr asr.py:transcribe --asr-version 2 --lang en --device cpu --precision float32"
    with scripted_server(lambda _: spoken()) as server:
        outcome = command(
            server, f"--concurrency 1 --requests 2 {flags} --scorer-option loudness.version=7 --max wer=5%"
        )
    assert outcome.status == 1, outcome.err
    summary = json.loads((tmp_path / "load/runs/concurrency-1/summary.json").read_text())
    assert summary["wer"] >= 0.5 and summary["signature_fields"]["loudness"]["v"] == "7"


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--metrics mistakes --aligner nobody/ctc --lang en", "nobody/ctc"),
        ("--metrics mistakes --lexicon absent.csv --lang en", "absent.csv"),
        ("--metrics utmos --utmos-weights absent.pt", "absent.pt"),
        ("--metrics sim_o --sim-weights absent.pt", "absent.pt"),
        ("--preset fast", "--metrics"),
    ],
)
def test_a_missing_model_is_noticed_before_any_load(command, flags, named):
    with scripted_server(lambda _: spoken()) as server:
        outcome = command(server, flags)
    assert outcome.status == 2 and named in outcome.err and not server.bodies


@pytest.mark.parametrize(
    ("typed", "flag", "status"), [("y\n", "", 0), ("\n", "", 2), (None, "", 2), (None, "--allow-paid", 0)]
)
def test_a_paid_service_is_loaded_only_after_a_yes(command, monkeypatch, typed, flag, status):
    keyboard = io.StringIO(typed or "y\n")
    keyboard.isatty = lambda: typed is not None
    monkeypatch.setattr("sys.stdin", keyboard)
    flags = "--option dialect=elevenlabs --option model=m --option voice=v --concurrency 1 --requests 1 --json"
    with scripted_server(lambda _: Reply((tone(0.3) * 32767).astype("<i2").tobytes(), "audio/pcm")) as server:
        outcome = command(server, f"{flags} --max failure_rate=0 {flag}")
    assert (outcome.status, len(server.bodies)) == (status, 0 if status else 2)


def test_ctrl_c_prints_the_finished_levels(command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(run, "is_overloaded", interrupt)
    with scripted_server(lambda _: spoken()) as server:
        outcome = command(server, "--concurrency 1,2 --requests 2 --json")
    assert (outcome.status, len(outcome.json["levels"]), outcome.json["passed"]) == (130, 1, False)
