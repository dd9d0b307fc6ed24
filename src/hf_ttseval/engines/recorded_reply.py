"""A server's reply as bytes with their arrival times, so that it can be decoded after the timing has ended."""

import threading
import time
from collections import deque
from collections.abc import Callable

import requests

from hf_ttseval.audio.limits import MAX_BYTES

_READ_BYTES = 2**16


class RecordedReply:
    """`receive` does nothing but read, which lets one process time hundreds of streams. `replay` repeats the reply.

    Attributes:
        started: When the request was sent, by `time.perf_counter`.
        seconds: How long the reply took to end or to fail.
        error: The exception that ended it, which the replay raises at the same point.
    """

    def __init__(self) -> None:
        self.started, self.seconds = time.perf_counter(), 0.0
        self.error: Exception | None = None
        self._response: requests.Response | None = None
        self._reads: deque[tuple[float, bytes]] = deque()
        self._replayed_seconds = 0.0

    @property
    def failed(self) -> bool:
        """Whether the request is known to have failed before its reply is decoded."""
        return self.error is not None or self._response is None or self._response.status_code != 200

    @property
    def arrival_span(self) -> float:
        """The seconds from the first bytes of the body to the last. It is known only until the replay begins."""
        return self._reads[-1][0] - self._reads[0][0] if self._reads else 0

    def receive(self, send: Callable[[], requests.Response], timeout: float, cancelled: threading.Event) -> None:
        """Send the request, and read until the reply ends, takes over `timeout` seconds or is cancelled."""
        self.started, size = time.perf_counter(), 0
        try:
            with send() as response:
                self._response, response.request.body = response, None  # the body may hold a prompt
                while data := response.raw.read1(_READ_BYTES, decode_content=True):
                    self._reads.append((arrival := time.perf_counter() - self.started, data))
                    # The replay reports a reply that is too long.
                    if arrival > timeout or (size := size + len(data)) > 2 * MAX_BYTES or cancelled.is_set():
                        break
        except Exception as error:
            self.error = error
        self.seconds = time.perf_counter() - self.started

    def replay(self) -> requests.Response:
        """A response that reads from this recording. It can be read only once."""
        if self._response is None:
            self.read1()  # raises the error
        response = requests.Response()
        vars(response).update(vars(self._response), raw=self)
        return response

    def clock(self) -> float:
        """The time at which the bytes that the replay has reached arrived."""
        return self._replayed_seconds

    def read1(self, *_: object, **__: object) -> bytes:
        self._replayed_seconds, data = self._reads.popleft() if self._reads else (self.seconds, b"")
        if not data and self.error:
            raise self.error
        return data

    def close(self) -> None:
        self._reads.clear()
