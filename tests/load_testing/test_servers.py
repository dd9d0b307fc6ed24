"""Load tests of mock servers whose capacity, stalls and failures are known."""

import io
import itertools
import json
import threading
import time
from collections import deque

import pytest
import soundfile
from support.load_server import (
    BUSY,
    DONE,
    PATIENCE,
    batching_server,
    delta,
    events,
    spoken,
    with_slots,
    write_list,
)
from support.speech_server import Reply, scripted_server, wav_file
from support.tones import tone

import hf_ttseval
from hf_ttseval import InputError, UnavailableError
from hf_ttseval.core.record import field_types
from hf_ttseval.core.storage import OtherOutput
from hf_ttseval.engines import recorded_reply
from hf_ttseval.load_testing.levels import load_limits
from hf_ttseval.load_testing.result import LoadTest, judged, load_warnings, read_load_test
from hf_ttseval.load_testing.run import LoadTestInterrupted, PaidLoadNotAllowed


def after_warm_up(*replies):
    """A server that answers the warm-up, then gives these replies, and then answers properly again."""
    script = iter([spoken(), *replies])
    return scripted_server(lambda _: next(script, None) or spoken())


def files_in(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_server_with_four_slots_has_a_capacity_of_four(load, tmp_path):
    with with_slots(4, [1, 4, 8], 16) as server:
        test = load(server, concurrency=[16, 1, 4, 8], requests=16)
    assert (test.capacity, test.passed, test.status) == (4, False, "overloaded")
    assert [(level["concurrency"], level["failures"], level["peak_in_flight"]) for level in test.levels] == [
        (1, {}, 1),
        (4, {}, 4),
        (8, {"busy": 8}, 8),
    ]
    sent = [body["input"] for body in server.bodies]
    assert len(sent) == len(set(sent)) == 1 + 3 * 16  # no retry, and no text twice
    assert test == read_load_test(tmp_path / "load") and test.keys() == field_types(LoadTest).keys()
    assert list(test.to_pandas()["failure_rate"]) == [0, 0, 0.5]


def test_an_open_loop_sends_without_waiting_for_replies(load, tmp_path):
    with batching_server([1, 6], lambda *_: spoken()) as server:
        test = load(server, rate=50, requests=6)
    assert (test.capacity, test.levels[0]["rate"], test.levels[0]["peak_in_flight"]) == (50, 50, 6)
    entries = json.loads((tmp_path / "load/rate-50/generation.json").read_text())["cases"].values()
    assert [entry["load"]["planned_at"] for entry in entries] == pytest.approx([0, 0.02, 0.04, 0.06, 0.08, 0.1])


def test_a_stream_that_withholds_its_second_chunk_stalls(load, monkeypatch):
    class Reads(deque):
        def append(self, read):
            super().append(read)
            arrived.set()

    def stalling():
        arrived.clear()
        yield delta(tone(0.01))
        arrived.wait(PATIENCE)  # so that the pause begins once the client has timed the first chunk
        time.sleep(0.2)
        yield delta(tone(0.3)) + DONE

    arrived = threading.Event()
    monkeypatch.setattr(recorded_reply, "deque", Reads)
    with after_warm_up(None, events(stalling())) as server:
        test = load(server)
    assert (test.levels[0]["stall_rate"], test.levels[0]["failed"], test.capacity) == (0.25, 0, None)
    other_limit = judged(test, load_limits("first_audio_max=1000s", stream=True, scores=()))
    assert [any("stalled" in line for line in load_warnings(each)) for each in (test, other_limit)] == [False, True]


def test_a_compressed_stream_is_refused_because_it_cannot_be_timed(load, monkeypatch):
    file = io.BytesIO()
    soundfile.write(file, tone(1.0), 16000, format="FLAC")
    monkeypatch.setattr(recorded_reply.RecordedReply, "arrival_span", 0.0)
    with scripted_server(lambda _: Reply(file.getvalue(), "audio/flac")) as server:
        assert load(server, "at-once").passed
        monkeypatch.setattr(recorded_reply.RecordedReply, "arrival_span", 0.5)
        assert load(server, "whole", stream=False).passed
        with pytest.raises(InputError, match="compressed"):
            load(server)


def test_failures_are_counted_by_cause(load):
    replies = [
        BUSY,
        Reply({"error": "out of memory"}, "application/json", 500),
        Reply(delta(tone(0.3)), "text/event-stream", headers={"Content-Length": "999999"}),
        spoken(0 * tone(0.3)),
    ]
    with after_warm_up(*replies) as server:
        (level,) = load(server, requests=5).levels
    assert level["failures"] == {"busy": 1, "error": 1, "connection": 1, "silent": 1}
    assert (level["stall_rate"], level["first_audio_ms"]["p50"], level["passed"]) == (0.8, None, False)


@pytest.mark.parametrize("hang", ["before the headers", "with keep-alives"])
def test_a_request_that_hangs_times_out(load, hang):
    released = threading.Event()

    def keep_alives():
        while not released.wait(0.02):
            yield b": ping\n\n"

    def answer(_):
        if hang == "before the headers":
            released.wait(PATIENCE)
        return events(keep_alives())

    with scripted_server(answer) as server:
        with pytest.raises(UnavailableError, match="timed out"):
            load(server, timeout=0.2)
        released.set()


def test_whole_replies_have_no_stall_rate(load):
    with scripted_server(lambda _: Reply(wav_file(tone(0.3), 16000))) as server:
        test = load(server, stream=False)
        assert (test.passed, test.limits, test.levels[0]["stall_rate"]) == (True, {"failure_rate": 0}, None)
        with pytest.raises(InputError) as refusal:
            load(server, "other", stream=False, max="stall_rate=1%")
    assert refusal.value.resource == "max" and len(server.bodies) == 5


def test_a_short_list_is_repeated_and_each_level_can_be_scored(load, tmp_path, loudness):
    with after_warm_up() as server:
        test = load(server, list=write_list(tmp_path / "short.jsonl", 3), requests=5)
    assert test.levels[0]["repeated"] == 3 and any("repeated" in each for each in test.to_tables().warnings)
    folder = tmp_path / "load/concurrency-1"
    run = hf_ttseval.score(folder, folder / "list.jsonl", metrics="loudness")
    assert (run["count"], run.failed, run["generation"]["family"]) == (5, 0, "server")


def test_load_follows_no_redirect_and_no_proxy_of_the_environment(load, monkeypatch):
    with scripted_server(lambda _: spoken()) as other:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with after_warm_up(Reply(b"", "text/plain", 307, {"Location": other.url})) as server:
            assert load(server).levels[0]["failed"] == 1 and not other.bodies
            assert load(server, "proxied", options={"proxy": other.url}).passed
    assert len(server.bodies) == len(other.bodies) == 5


def test_a_paid_service_gets_nothing_unless_that_is_allowed(load, tmp_path):
    options = {"dialect": "elevenlabs", "model": "m", "voice": "v"}
    pcm = (tone(0.3) * 32767).astype("<i2").tobytes()
    with scripted_server(lambda _: Reply(pcm, "audio/pcm")) as server:
        with pytest.raises(PaidLoadNotAllowed):
            load(server, options=options)
        assert not server.bodies and not (tmp_path / "load").exists()
        assert load(server, options=options, allow_paid=True).levels[0]["failed"] == 0


def test_no_file_holds_a_credential_and_the_page_holds_no_address(load, tmp_path):
    echo = Reply({"error": "refused secret-key, secret-word, secret-query <b>"}, "application/json", 500)
    with after_warm_up(echo) as server:
        url = f"{server.url.replace('//', '//me:secret-word@')}/v1?token=secret-query"
        assert load(url, options={"api_key": "secret-key"}).levels[0]["failed"] == 1
    files = files_in(tmp_path / "load")
    assert not [name for name, content in files.items() if b"secret-" in content]
    assert b"127.0.0.1" not in files["report.html"] and b"<svg" in files["report.html"]


def test_ctrl_c_keeps_the_finished_levels(load, tmp_path):
    def interrupt(stage, done, total):
        if stage.endswith("concurrency-2") and done:
            raise KeyboardInterrupt

    with after_warm_up() as server, pytest.raises(LoadTestInterrupted) as stop:
        load(server, concurrency="1,2", progress=interrupt)
    test = read_load_test(tmp_path / "load")
    assert test == stop.value.result and (test.status, test.capacity, test.passed) == ("unfinished", 1, False)
    assert len(list((tmp_path / "load").glob("*/*.wav"))) == 4 and (tmp_path / "load/report.html").is_file()
    with after_warm_up() as server:
        load(server, "whole", concurrency="1,2")
    for pair in (("load", "whole"), ("whole", "load")):
        with pytest.raises(InputError) as refusal:
            hf_ttseval.bench_compare(*(tmp_path / each for each in pair))
        assert refusal.value.resource == str(tmp_path / "load")


def test_ctrl_c_in_the_first_level_leaves_an_earlier_test_whole(load, tmp_path):
    def interrupt(stage, *_):
        if stage.endswith("concurrency-1"):
            raise KeyboardInterrupt

    with after_warm_up() as server:
        load(server)
        before = files_in(tmp_path / "load")
        with pytest.raises(KeyboardInterrupt):
            load(server, overwrite=True, progress=interrupt)
    assert files_in(tmp_path / "load") == before


def test_only_an_earlier_tests_own_files_are_replaced(load, tmp_path, loudness):
    out = tmp_path / "load"
    with after_warm_up() as server:
        load(server, concurrency="1,2", metrics="loudness")
        (out / "concurrency-2/notes.txt").write_text("mine")
        before = files_in(out)
        with pytest.raises(OtherOutput):
            load(server)
        with scripted_server(lambda _: Reply(b"no", "text/plain", 401)) as locked, pytest.raises(InputError):
            load(locked, overwrite=True)
        assert files_in(out) == before
        for edited in (next(out.glob("baseline/*.wav")), out / "concurrency-1/list.jsonl", out / "report.html"):
            edited.write_bytes(b"edited")
            with pytest.raises(InputError) as refusal:
                load(server, overwrite=True)
            assert refusal.value.resource == str(edited)
            edited.write_bytes(before[edited.relative_to(out).as_posix()])
        load(server, overwrite=True)
        left = {name for name in files_in(out) if not name.startswith("concurrency-1/")}
        assert left == {"load.json", "report.html", "concurrency-2/notes.txt"}
        with pytest.raises(InputError) as refusal:
            load(server, concurrency=2, overwrite=True)
        assert refusal.value.resource == str(out / "concurrency-2")


@pytest.mark.parametrize(
    ("engine", "keywords", "resource"),
    [
        ("piper:voice", {}, "engine"),
        (None, {"asr": "model"}, "asr"),
        (None, {"metrics": "nonsense"}, "nonsense"),
        (None, {"max": "wer=5%"}, "wer"),
        (None, {"warmup": 0}, "warmup"),
        (None, {"options": {"proxy": "yes"}}, "proxy"),
    ],
)
def test_bad_input_sends_nothing(load, engine, keywords, resource):
    with after_warm_up() as server, pytest.raises(InputError) as refusal:
        load(engine or server, **keywords)
    assert refusal.value.resource == resource and not server.bodies


def test_a_later_or_damaged_record_is_refused(load, tmp_path):
    with after_warm_up() as server:
        test = load(server)
    damages = [{"format": 2}, {"levels": [{}]}, {"loads": []}, {"limits": {"rtf_p50": "x"}}]
    for document in itertools.chain(({**test, **damage} for damage in damages), [{"format": 1}, []]):
        (tmp_path / "damaged.json").write_text(json.dumps(document))
        with pytest.raises(InputError):
            read_load_test(tmp_path / "damaged.json")
