"""Sending a level's requests, each stream in a thread of its own, and measuring the client's own delay meanwhile."""

import contextlib
import gc
import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from hf_ttseval.core.errors import UnavailableError
from hf_ttseval.core.progress import Progress, no_progress
from hf_ttseval.engines.base import Request
from hf_ttseval.engines.recorded_reply import RecordedReply
from hf_ttseval.engines.server_session import ServerSession
from hf_ttseval.engines.speech import Speech
from hf_ttseval.load_testing.plan import CONCURRENCY, PlannedLevel

# The clients start over half of a usual request's time, so that they do not wait for each other in this process.
_MAX_STAGGER_SECONDS = 0.02
_PROBE_SECONDS = 0.01
_PROGRESS_SECONDS = 0.25
_SPARE_FILES = 64


@dataclass(frozen=True)
class Exchange:
    """A request's outcome, with when it was `planned` and `sent`, in seconds since its level began."""

    speech: Speech
    planned: float
    sent: float

    @property
    def ended(self) -> float:
        return self.sent + self.speech.wall_seconds


@dataclass(frozen=True)
class LevelTimeline:
    """A level's exchanges, in the order of its requests, and samples of the client's own delay, in seconds."""

    exchanges: Sequence[Exchange]
    client_delays: Sequence[float]


class LevelSender:
    """Sends one level. No request is retried.

    In a closed loop, each client sends its next request when its reply has ended. In an open loop, each request is
    sent at its planned time, whatever has become of the earlier ones.

    Args:
        usual_seconds: How long a request takes without load. In a closed loop, a refused request takes its client as
            long, because that client would otherwise use up the level's requests.
    """

    def __init__(
        self, session: ServerSession, level: PlannedLevel, requests: Sequence[Request], usual_seconds: float
    ) -> None:
        self._session, self._name, self._requests, self._usual_seconds = session, level.name, requests, usual_seconds
        self._closed_loop = level.kind == CONCURRENCY
        self._threads = min(int(level.load), len(requests)) if self._closed_loop else len(requests)
        stagger = min(_MAX_STAGGER_SECONDS, usual_seconds / 2 / self._threads)
        self._spacing = stagger if self._closed_loop else 1 / level.load
        self._unclaimed = itertools.count(self._threads)
        self._idle: list[ServerSession] = []
        self._connections: list[ServerSession] = []
        self._replies: dict[int, RecordedReply] = {}
        self._errors: list[BaseException] = []
        self._stopped = threading.Event()
        self._start = 0.0

    def send(self, progress: Progress) -> LevelTimeline:
        """Send the requests, wait for all the replies, and only then decode them."""
        _allow_open_files(self._threads + _SPARE_FILES, required=self._closed_loop)
        delays, exchanges = self._receive(partial(progress, f"Sending {self._name}")), []
        if all(reply.failed for reply in self._replies.values()):
            progress = no_progress  # there is no audio to decode
        for index, request in enumerate(self._requests):
            progress(f"Decoding {self._name}", index, len(self._requests))
            reply = self._replies.pop(index)
            sent = reply.started - self._start
            planned = sent if self._closed_loop else index * self._spacing
            exchanges.append(Exchange(self._session.decode(request, reply), planned, sent))
        progress(f"Decoding {self._name}", len(exchanges), len(exchanges))
        return LevelTimeline(exchanges, delays)

    def _receive(self, progress: Callable[[int, int], None]) -> list[float]:
        """Record every reply, and return the samples of the client's delay."""
        progress(0, total := len(self._requests))
        self._idle = [self._connect() for _ in range(self._threads if self._closed_loop else 1)]
        delays: list[float] = []
        with _without_garbage_collection():
            try:
                self._start, shown, shown_at = time.perf_counter(), 0, 0.0
                self._in_thread(self._dispatch)
                while not self._errors and (len(self._replies) < total or not delays):
                    delays += _probe_delay()
                    if len(self._replies) > shown and time.perf_counter() > shown_at + _PROGRESS_SECONDS:
                        progress(shown := len(self._replies), total)
                        shown_at = time.perf_counter()
            finally:
                self._stopped.set()
                for connection in self._connections:
                    connection.close()
        if self._errors:
            raise self._errors[0]
        progress(total, total)
        return delays

    def _connect(self) -> ServerSession:
        self._connections.append(connection := self._session.for_another_stream())
        return connection

    def _in_thread(self, work: Callable[..., None], *arguments: int) -> None:
        def run() -> None:
            try:
                work(*arguments)
            except BaseException as error:
                self._errors.append(error)

        try:
            threading.Thread(target=run, daemon=True).start()  # a daemon, so that Ctrl-C waits for no reply
        except RuntimeError:
            raise UnavailableError("This machine allows no more threads.", "Test a lower load.") from None

    def _dispatch(self) -> None:
        for index in range(self._threads):
            if self._stopped.wait(self._start + index * self._spacing - time.perf_counter()):
                return
            self._in_thread(self._run_client, index)

    def _run_client(self, index: int) -> None:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        while index < len(self._requests) and not self._stopped.is_set():
            reply = self._replies[index] = connection.receive(self._requests[index], self._stopped)
            if reply.failed and self._closed_loop:
                self._stopped.wait(self._usual_seconds - reply.seconds)
            index = next(self._unclaimed)
        self._idle.append(connection)


def _probe_delay() -> list[float]:
    """How late this thread wakes up, while it competes with the streams for the CPU and the interpreter.

    A long delay also yields the samples that were due during it, which would otherwise be missing from a percentile.
    """
    due = time.perf_counter() + _PROBE_SECONDS
    time.sleep(_PROBE_SECONDS)
    time.sleep(0)  # a read also waits for the interpreter twice: after polling its socket, and after reading it
    delay = max(0.0, time.perf_counter() - due)
    return [delay - missed * _PROBE_SECONDS for missed in range(int(delay / _PROBE_SECONDS) + 1)]


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A collection would pause every stream, which would look like a stall of the server."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _allow_open_files(count: int, required: bool) -> None:
    """Raise the limit on open files, so that running out of sockets is not blamed on the server."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = count if hard == resource.RLIM_INFINITY else min(count, hard)
    if required and allowed < count:
        cause = f"This process may open {hard} files, and the load needs {count}."
        raise UnavailableError(cause, "Raise the limit with `ulimit -n`, or test a lower load.")
    if soft != resource.RLIM_INFINITY and soft < allowed:
        with contextlib.suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
