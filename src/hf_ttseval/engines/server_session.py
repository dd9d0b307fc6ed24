"""A session with a speech server that runs in this process, so that many streams can be open at once."""

import copy
import threading
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import InputError, TTSEvalError
from hf_ttseval.core.redaction import hide_credentials, query_settings
from hf_ttseval.engines.base import EngineTimeout, Request
from hf_ttseval.engines.recorded_reply import RecordedReply
from hf_ttseval.engines.registry import SERVER_KINDS, EngineFacts, load_engine, split_engine_name
from hf_ttseval.engines.server import NO_PROXY, ServerEngine
from hf_ttseval.engines.session import Session
from hf_ttseval.engines.speech import Speech, run_request

# A reply that arrives within this time is too quick to have stalled.
_AT_ONCE_SECONDS = 0.1


class ServerSession(Session):
    """One connection to a server. It ignores the environment's proxies, so it reaches only the given address.

    Attributes:
        stream: Whether `receive` asks for a stream. It is turned off if the server cannot stream.
    """

    _engine: ServerEngine

    def __init__(self, url: Any, options: Mapping[str, Any] | None, timeout: float | None, stream: bool) -> None:
        if split_engine_name(url)[0].lower() not in SERVER_KINDS:
            raise InputError(
                "A load test needs a speech server's URL as its engine, as in http://127.0.0.1:8000.",
                "To time an engine that runs on this machine, use `ttseval bench run`.",
                resource="engine",
            )
        super().__init__(url, options, timeout)
        self.stream = stream

    def __exit__(self, *_: object) -> None:
        if self._engine:
            self.close()
        super().__exit__()

    @property
    def paid_service(self) -> str | None:
        return self._engine.paid_service

    def for_another_stream(self) -> "ServerSession":
        """A session with a connection of its own, for use in another thread."""
        other = copy.copy(self)
        other._engine = self._engine.for_another_stream(self._timeout or None)
        return other

    def receive(self, request: Request, cancelled: threading.Event) -> RecordedReply:
        """Send a request that has passed `filter_request`, and record its reply."""
        return self._engine.record(request, self.stream, cancelled)

    def decode(self, request: Request, reply: RecordedReply) -> Speech:
        """What `synthesise` would have returned for a recorded reply, with the times at which its bytes arrived."""
        if self._timeout and reply.seconds >= self._timeout:
            return Speech(wall_seconds=reply.seconds, error=str(EngineTimeout(self._timeout)), timed_out=True)
        is_gradual = self.stream and reply.arrival_span > _AT_ONCE_SECONDS
        speech = run_request(self._engine.replaying(reply), request, self.stream, lambda: None, clock=reply.clock)
        if is_gradual and speech.compressed and not speech.error:
            error = (
                "the server streams compressed audio, such as MP3, whose first audio and stalls cannot be timed. "
                f"Have it send PCM or WAV, or time whole replies with {argument('stream', False)}"
            )
            return Speech(wall_seconds=reply.seconds, error=error, misconfigured=True)
        speech.wall_seconds, speech.error = reply.seconds, speech.error and self._without_credentials(speech.error)
        return self._finish(speech, request, self.stream)

    def close(self) -> None:
        self._engine.close()

    def _load(self) -> tuple[EngineFacts, float]:
        started = time.perf_counter()
        try:
            engine, facts = load_engine(self._source, {"proxy": NO_PROXY, **self._options})
        except TTSEvalError as error:
            raise self._redacted(error) from None
        assert isinstance(engine, ServerEngine)
        self._engine, self.stream = engine, self.stream and facts.streams
        return facts, time.perf_counter() - started

    def _without_credentials(self, message: str) -> str:
        """A server's error may quote the password or the key that the URL holds."""
        parts = urlsplit(self._source.strip())
        in_query = set(parse_qsl(parts.query)).difference(query_settings(parts.query))
        return hide_credentials(
            message, self._options, known=[unquote(parts.password or ""), *(value for _, value in in_query)]
        )
