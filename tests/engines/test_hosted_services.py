"""The dialects of ElevenLabs, Cartesia and Gemini, against a loopback mock and without their SDKs."""

import json
import random
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from support.hosted_services import (
    CARTESIA_DONE,
    CHUNKS,
    EVENTS,
    JSON,
    KEY,
    OPTIONS,
    SAMPLES,
    cartesia_chunk,
    cartesia_error,
    gemini_error,
    gemini_reply,
    hosted_services,
)
from support.speech_server import Reply, sse, wav_file

from hf_ttseval import InputError, generate
from hf_ttseval.core.redaction import hide_credentials
from hf_ttseval.core.servers import key_variable
from hf_ttseval.engines.base import Request
from hf_ttseval.engines.dialects.registry import DIALECTS, default_dialect, paid_service
from hf_ttseval.engines.identity import engine_identity
from hf_ttseval.engines.server import ServerEngine
from hf_ttseval.engines.session import Session

CASE = {"id": "a", "text": "Hello there."}
each_service = pytest.mark.parametrize("dialect", OPTIONS)
both_modes = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def server(monkeypatch):
    with hosted_services() as running:
        monkeypatch.setenv(key_variable(running.url), KEY)
        yield running


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr("hf_ttseval.generation.synthesis.sleep", (slept := []).append)
    return slept


def engine(server, dialect, **options):
    return ServerEngine(server.url, OPTIONS[dialect] | options)


def synthesise(server, dialect, stream=True, **options):
    with Session(engine(server, dialect, **options)) as session:
        return session.synthesise(Request("Hello."), stream)


@each_service
@both_modes
def test_a_list_is_generated_and_no_file_holds_the_key(server, dialect, stream, tmp_path):
    record = generate(engine(server, dialect), [CASE | {"lang": "de", "voice": "Other"}], tmp_path, stream=stream)
    samples, rate = soundfile.read(tmp_path / "a.wav", dtype="int16")
    assert rate == 24000 and np.array_equal(samples, SAMPLES)
    assert record["engine"] == f"{dialect}:{OPTIONS[dialect]['model']}"
    assert record["unused_fields"] == (["seed"] if dialect == "cartesia" else [])
    assert "Other" in str(server.requests) and OPTIONS[dialect]["voice"] not in str(server.requests)
    assert not [file for file in tmp_path.rglob("*.*") if KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize("dialect", ["cartesia", "gemini"])
def test_each_event_is_a_chunk_wherever_the_reads_fall(server, dialect):
    events = {
        "cartesia": [*map(cartesia_chunk, CHUNKS), CARTESIA_DONE],
        "gemini": [*(sse(gemini_reply(pcm)) for pcm in CHUNKS[:2]), sse(gemini_reply(CHUNKS[2], "STOP"))],
    }
    body, generator = b"".join(events[dialect]), random.Random(0)
    for _ in range(5):
        cuts = [0, 3, *sorted(generator.sample(range(4, len(body)), 8)), len(body)]
        server.replies.append(Reply([body[start:end] for start, end in pairwise(cuts)], EVENTS))
        speech = synthesise(server, dialect)
        assert [frames for _, frames in speech.events] == [2400] * 3
        assert np.array_equal(speech.samples[:, 0] * 32768, SAMPLES)
        server.replies.append(Reply(body[: generator.randrange(len(body) - 20)], EVENTS))
        assert synthesise(server, dialect).error


@pytest.mark.parametrize(
    ("media_type", "rate"), [("audio/L16;codec=pcm;rate=24000", 24000), ("audio/l16; rate=16000; channels=1", 16000)]
)
def test_geminis_samples_are_little_endian_at_the_stated_rate(server, media_type, rate):
    server.replies.append(Reply(gemini_reply(SAMPLES, "STOP", media_type), JSON))
    speech = synthesise(server, "gemini", stream=False)
    assert speech.rate == rate and np.array_equal(speech.samples[:, 0] * 32768, SAMPLES)
    assert (speech.ending.tokens, speech.ending.truncated) == (8, False)


GEMINI_CHUNK, CARTESIA_CHUNK = sse(gemini_reply(SAMPLES)), cartesia_chunk(SAMPLES)
INTERNAL = gemini_error(500, "INTERNAL", "it broke")


def cartesia_error_event(status, code):
    return sse({"type": "error", "done": True, "status_code": status, **cartesia_error(code, "it broke")})


@pytest.mark.parametrize(
    ("dialect", "body", "cause"),
    [
        *(("gemini", gemini_reply(SAMPLES, why), why) for why in ("MAX_TOKENS", "SAFETY", "CONTINUATION", "NEW")),
        ("gemini", [GEMINI_CHUNK, sse(gemini_reply(finish="OTHER"))], "OTHER"),
        ("gemini", [GEMINI_CHUNK], "without a finish reason"),
        ("gemini", gemini_reply(SAMPLES), "without a finish reason"),
        ("gemini", {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}, "PROHIBITED_CONTENT"),
        ("gemini", [GEMINI_CHUNK, sse(INTERNAL)], "it broke"),
        ("gemini", [GEMINI_CHUNK, json.dumps(INTERNAL, indent=2).encode()], "it broke"),
        ("gemini", {"candidates": [{"content": {"parts": [{"text": "Hi!"}]}, "finishReason": "STOP"}]}, "no audio"),
        ("gemini", gemini_reply(SAMPLES, "STOP", "image/png"), "image/png"),
        ("gemini", gemini_reply(wav_file(SAMPLES, 24000)[:-500], "STOP", "audio/wav"), "short of its WAV header"),
        ("cartesia", [CARTESIA_CHUNK], "without its done event"),
        ("cartesia", [CARTESIA_CHUNK, cartesia_error_event(500, None), CARTESIA_DONE], "it broke"),
        ("cartesia", [CARTESIA_CHUNK, sse({"type": "done", "done": True, "status_code": 500})], "500"),
        ("cartesia", [CARTESIA_DONE], "no audio"),
        ("elevenlabs", [SAMPLES.tobytes(), b'{"detail": {"message": "it broke"}}'], "it broke"),
        ("elevenlabs", SAMPLES.tobytes()[:-1], "middle of a sample"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_truncated_or_blocked_reply_leaves_no_clip(server, dialect, body, cause, tmp_path):
    server.replies.append(Reply(body, "application/octet-stream"))
    record = generate(engine(server, dialect), [CASE], tmp_path, stream=not isinstance(body, dict))
    assert cause in record["cases"]["a"]["error"] and not list(tmp_path.glob("*.wav"))


def test_raw_audio_of_no_stated_rate_stops_the_job_at_its_first_case(server, tmp_path):
    server.replies.append(Reply(gemini_reply(SAMPLES, "STOP", "audio/l16"), "application/octet-stream"))
    with pytest.raises(InputError, match="no stated sampling rate"):
        generate(engine(server, "gemini"), [CASE], tmp_path)
    assert not list(tmp_path.glob("*.wav"))


def gemini_limit(quota):
    details = {"violations": [{"quotaId": quota}]}, {"retryDelay": "27.5s"}
    return Reply(gemini_error(429, "RESOURCE_EXHAUSTED", "Quota exceeded", *details), JSON, 429)


@pytest.mark.parametrize(
    ("dialect", "refusal", "seconds"),
    [
        ("elevenlabs", Reply({"detail": {"status": "too_many_concurrent_requests"}}, JSON, 429), 0.5),
        ("cartesia", Reply(cartesia_error("concurrency_limited", "Later"), JSON, 429, {"Retry-After": "3"}), 3),
        ("cartesia", Reply([cartesia_error_event(429, "concurrency_limited")], EVENTS), 0.5),
        ("gemini", gemini_limit("GenerateRequestsPerMinutePerProjectPerModel"), 27.5),
        ("gemini", Reply([GEMINI_CHUNK, sse(gemini_error(503, "UNAVAILABLE", "Overloaded"))], EVENTS), 0.5),
    ],
)
def test_a_rate_limit_is_waited_out(server, dialect, refusal, seconds, waits, tmp_path):
    server.replies.append(refusal)
    record = generate(engine(server, dialect), [CASE], tmp_path, stream=True)
    assert (waits, record["failed"], record["retries"]) == ([seconds], 0, 1)
    assert np.array_equal(soundfile.read(tmp_path / "a.wav", dtype="int16")[0], SAMPLES)


@pytest.mark.parametrize(
    ("dialect", "refusal", "remedy"),
    [
        ("elevenlabs", Reply({"detail": {"status": "quota_exceeded", "message": "0 left"}}, JSON, 401), "used up"),
        ("cartesia", Reply(cartesia_error("quota_exceeded", "No credits"), JSON, 402), "used up"),
        ("gemini", gemini_limit("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "used up"),
        ("elevenlabs", Reply({"detail": {"message": "A voice with that id was not found"}}, JSON, 404), "voice=NAME"),
        ("elevenlabs", Reply({"detail": {"message": "language_code is not supported"}}, JSON, 400), "omit=language"),
        ("gemini", Reply(gemini_error(404, "NOT_FOUND", "models/x is not found"), JSON, 404), "model=NAME"),
    ],
)
def test_an_error_that_waiting_cannot_fix_names_its_remedy(server, dialect, refusal, remedy, waits, tmp_path):
    server.replies.append(refusal)
    assert remedy in generate(engine(server, dialect), [CASE | {"lang": "de"}], tmp_path)["cases"]["a"]["error"]
    assert len(server.requests) == 1


@each_service
def test_a_wrong_key_stops_the_run_and_is_not_shown(server, dialect, tmp_path, monkeypatch):
    monkeypatch.setenv(key_variable(server.url), "marker-wrong")
    with pytest.raises(InputError, match=key_variable(server.url)) as refusal:
        generate(engine(server, dialect), [CASE, CASE | {"id": "b"}], tmp_path)
    assert "marker" not in str(refusal.value) and len(server.requests) == 1


@each_service
def test_a_services_own_variable_reaches_no_other_address(server, dialect, monkeypatch):
    before = engine_identity(server.url, OPTIONS[dialect])
    monkeypatch.delenv(key_variable(server.url))
    for each in OPTIONS:
        monkeypatch.setenv(DIALECTS[each].service_variable, f"marker-{each}")
    assert synthesise(server, dialect).misconfigured and "marker" not in str(server.requests)
    assert "marker" not in hide_credentials(f"bad key marker-{dialect}")
    assert engine_identity(server.url, OPTIONS[dialect] | {"api_key": KEY}) == before


@each_service
def test_a_services_own_variable_is_the_key_of_its_hosts(dialect, monkeypatch):
    service, url = replace(DIALECTS[dialect], hosts=("speech.example",)), "https://Speech.example/v1"
    monkeypatch.setenv("TTSEVAL_API_KEY", "general")
    assert service.key(url) == "general"
    monkeypatch.setenv(service.service_variable, "own")
    assert service.key(url) == "own"
    others = ["http://speech.example", "https://speech.example.org", "https://speech.example@other.example"]
    assert {service.key(other) for other in others} == {"general"}
    monkeypatch.setenv(key_variable(url), "for the host")
    assert service.key(url) == "for the host"
    with pytest.raises(InputError, match="https"):
        service.address("http://speech.example")


@each_service
def test_a_redirect_is_not_followed(server, dialect):
    with hosted_services() as other:
        server.replies.append(Reply(b"", status=307, headers={"Location": f"{other.url}/tts/sse"}))
        assert synthesise(server, dialect).misconfigured and not other.requests


@each_service
def test_a_missing_key_is_named_before_any_request(dialect, monkeypatch):
    monkeypatch.setitem(DIALECTS, dialect, service := replace(DIALECTS[dialect], hosts=("127.0.0.1",)))
    monkeypatch.delenv(service.service_variable, raising=False)
    with pytest.raises(InputError, match=service.service_variable):
        ServerEngine("https://127.0.0.1", {"model": "m"})


def test_a_host_implies_its_dialect_and_its_paid_service(server, monkeypatch):
    for name in ("openai", *OPTIONS):
        monkeypatch.setitem(DIALECTS, name, replace(DIALECTS[name], hosts=(f"{name}.example",)))
        assert default_dialect(url := f"https://{name}.example/v1") == name
        assert paid_service(url, DIALECTS["generic"]).lower() == name
    assert default_dialect("https://gemini.example/v1beta/openai/audio/speech") == "generic"
    assert engine(server, "cartesia").paid_service == "Cartesia"
    assert ServerEngine(server.url, {"dialect": "openai"}).paid_service is None


@pytest.mark.parametrize(
    ("dialect", "options"),
    [
        *((dialect, {"model": ""}) for dialect in OPTIONS),
        *((dialect, {"sample_rate": 11025}) for dialect in OPTIONS),
        ("elevenlabs", {"stabilty": 0.5}),
        ("elevenlabs", {"temperature": 0.5}),
        ("elevenlabs", {"output_format": "mp3_44100_128"}),
        ("elevenlabs", {"language": "de", "model": "eleven_multilingual_v2"}),
        ("elevenlabs", {"pcm_encoding": "mulaw"}),
        ("cartesia", {"seed": 1}),
        ("cartesia", {"speed": 1.2, "model": "sonic-2"}),
        ("cartesia", {"channels": 2}),
        ("cartesia", {"stream_format": "audio"}),
        ("gemini", {"reference_format": "path"}),
        ("gemini", {"instructions": "Whisper.", "model": "models/gemini-2.5-flash-preview-tts"}),
    ],
)
def test_an_option_that_would_not_be_applied_is_refused(server, dialect, options):
    with pytest.raises(InputError) as refusal:
        engine(server, dialect, **options)
    assert refusal.value.resource == next(iter(options))


def test_a_field_that_the_model_ignores_is_recorded_as_unused(server, tmp_path):
    record = generate(engine(server, "elevenlabs", model="eleven_multilingual_v2"), [CASE | {"lang": "de"}], tmp_path)
    assert record["unused_fields"] == ["language"] and "language_code" not in server.requests[0].body


def test_a_setting_that_the_dialect_lacks_can_be_placed(server):
    synthesise(server, "elevenlabs", **{"field.strength": "voice_settings.clone_strength", "strength": 0.5})
    assert server.requests[0].body["voice_settings"] == {"clone_strength": 0.5}


@each_service
def test_no_request_is_sent_without_a_voice(server, dialect):
    assert synthesise(server, dialect, voice="").misconfigured and not server.requests


def test_the_base_url_keeps_its_prefix_and_a_voice_stays_one_part_of_the_path(server):
    options = OPTIONS["elevenlabs"] | {"voice": "a/b?c"}
    with Session(ServerEngine(f"{server.url}/proxy/v1/?team=x", dict(options))) as session:
        assert session.synthesise(Request("Hello.")).error is None
    assert server.requests[0].path == "/proxy/v1/text-to-speech/a%2Fb%3Fc"
    assert server.requests[0].query == {"team": "x", "output_format": "wav_24000"}
    with pytest.raises(InputError, match="base URL"):
        ServerEngine(f"{server.url}/v1/text-to-speech/Voice21", options)
