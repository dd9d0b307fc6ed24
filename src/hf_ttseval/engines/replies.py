"""Reading a speech server's reply. Its `Content-Type` chooses the parser, whatever was asked for."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import requests

from hf_ttseval.audio.limits import MAX_BYTES
from hf_ttseval.engines.base import Chunk, Ending, EngineError, Events
from hf_ttseval.engines.byte_stream import ByteStream

_READ_BYTES = 2**20
_QUOTED_CHARACTERS = 300
_COMPRESSED = re.compile("mpeg|mp3|flac|ogg|opus|aac|mp4|m4a")


def read_reply(reply: requests.Response, asked_for_pcm: bool, rate: int | None, channels: int) -> Events:
    """The reply's audio as it arrives. `rate` and `channels` apply to raw PCM where the server states none."""
    headers, reads = reply.headers, _reads(reply)
    media_type = headers.get("content-type", "").lower()
    if reply.status_code != 200:
        raise EngineError(f"the server answered {reply.status_code} {reply.reason}: {_quote(reply.text)}")
    stated_rate = headers.get("x-audio-sample-rate") or headers.get("x-sample-rate") or rate
    stated_channels = headers.get("x-audio-channels") or headers.get("x-channels") or channels
    raw = (asked_for_pcm or "pcm" in media_type) and not _COMPRESSED.search(media_type)
    audio = ByteStream(raw, int(stated_rate) if stated_rate else None, int(stated_channels))
    if "event-stream" in media_type:
        yield from _read_events(reads, audio)
        return
    if "json" in media_type:
        reads = iter([_wrapped_audio(b"".join(reads))])
    elif media_type.startswith("text/"):
        raise EngineError(f"the server sent {media_type} in place of audio: {_quote(reply.text)}")
    for data in reads:
        yield from audio.feed(data)
    yield from audio.finish()
    flag = headers.get("x-audio-truncated")
    yield Ending(truncated=None if flag is None else flag.lower() in ("true", "1"), raw_reads=True)


def _reads(reply: requests.Response) -> Iterator[bytes]:
    # Unlike iter_content, read1 never waits to fill a buffer, which would delay the first audio.
    received = 0
    while data := reply.raw.read1(_READ_BYTES, decode_content=True):
        if (received := received + len(data)) > 2 * MAX_BYTES:
            raise EngineError(f"the reply ran past the limit of {2 * MAX_BYTES // 2**20} MB")
        yield data


def _read_events(reads: Iterable[bytes], audio: ByteStream) -> Events:
    ending = None
    for data in _event_data(reads):
        if data.strip() == b"[DONE]":
            ending = ending or Ending()
            continue
        event = _json_object(data)
        kind = str(event.get("type", ""))
        if kind.endswith("error") or event.get("error"):
            raise EngineError(f"the server reported an error: {_quote(event.get('error') or event)}")
        if kind == "speech.audio.done":
            ending = Ending((event.get("usage") or {}).get("output_tokens"), event.get("truncated"))
        elif isinstance(event.get("audio"), Mapping):  # older sglang-omni: each chunk is a file of its own
            part = event["audio"]
            alone = ByteStream(part.get("format") == "pcm", part.get("sample_rate") or audio.rate, audio.channels)
            yield from [*alone.feed(_decode(part.get("data"))), *alone.finish()] or [Chunk()]
        elif kind == "speech.audio.delta":
            audio.rate, audio.channels = event.get("sample_rate") or audio.rate, event.get("channels") or audio.channels
            audio.raw = audio.raw or "sample_rate" in event
            yield from audio.feed(_decode(event.get("audio"))) or [Chunk()]
        elif event.get("finish_reason"):
            ending = Ending(truncated=event["finish_reason"] == "length")
    if ending is None:
        raise EngineError("the server closed the stream without speech.audio.done or [DONE]")
    yield from audio.finish()
    yield ending


def _event_data(reads: Iterable[bytes]) -> Iterator[bytes]:
    """The data of each server-sent event."""
    data: list[bytes] = []
    unfinished = b""
    for read in reads:
        *lines, unfinished = (unfinished + read).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:])
            elif not line.strip() and data:
                yield b"\n".join(data)
                data = []
    if data:
        yield b"\n".join(data)


def _wrapped_audio(body: bytes) -> bytes:
    document = _json_object(body)
    encoded = [document[key] for key in ("audio", "b64_json", "data") if isinstance(document.get(key), str)]
    if not encoded:
        raise EngineError(f"the server sent JSON without audio: {_quote(document)}")
    return _decode(encoded[0])


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        if isinstance(document := json.loads(data), dict):
            return document
    except ValueError:
        pass
    raise EngineError(f"the server sent something other than a JSON object: {_quote(data[:_QUOTED_CHARACTERS])}")


def _decode(encoded: str | None) -> bytes:
    try:
        return base64.b64decode(encoded or "")
    except (TypeError, ValueError):
        raise EngineError("the server sent audio that is not base64") from None


def _quote(value: object) -> str:
    return " ".join(str(value).split())[:_QUOTED_CHARACTERS]
