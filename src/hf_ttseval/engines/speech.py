"""Running one request on an engine, and its outcome: the checked audio with its timing, or the cause of failure."""

import math
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hf_ttseval.audio.decode import MAX_PEAK, MIN_SECONDS
from hf_ttseval.audio.limits import MAX_CHANNELS, MAX_ONE_PIECE_SECONDS, MAX_RATE, MIN_RATE, longest_reading
from hf_ttseval.core.errors import TTSEvalError, one_line_error
from hf_ttseval.core.wording import pluralise
from hf_ttseval.engines.base import (
    Chunk,
    CompressedFile,
    Ending,
    Engine,
    EngineBusy,
    EngineDisconnected,
    EngineError,
    EngineMisconfigured,
    EngineTimeout,
    Request,
)


@dataclass(eq=False)
class Speech:
    """The outcome of one request.

    Attributes:
        samples: The audio as float32, shaped (frames, channels). Empty if the request failed.
        events: For each chunk, the seconds since the request began and the number of frames. From these,
            `bench/measurements.py` computes the time to first audio.
        error: The cause of the failure, or None.
        busy: Whether the request failed because the server was busy.
        retry_after: The wait that a busy server asked for, in seconds.
        misconfigured: Whether the request failed because an option or an API key is missing or wrong.
        timed_out: Whether the request failed because it took longer than the timeout.
        disconnected: Whether the request failed because the connection to the server did.
        compressed: Whether the audio could be decoded only at its end, so that `events` does not show its arrival.
    """

    samples: np.ndarray = field(default_factory=lambda: np.zeros((0, 1), np.float32))
    rate: int = 0
    wall_seconds: float = 0.0
    events: list[tuple[float, int]] = field(default_factory=list)
    ending: Ending = field(default_factory=Ending)
    error: str | None = None
    busy: bool = False
    retry_after: float | None = None
    misconfigured: bool = False
    timed_out: bool = False
    disconnected: bool = False
    compressed: bool = False

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate if self.rate else 0.0

    @property
    def rtf(self) -> float:
        """The real-time factor: wall time divided by the duration of the audio. 0 if there is no audio."""
        return self.wall_seconds / self.seconds if self.seconds else 0.0

    def pcm16(self, full_scale: int) -> np.ndarray:
        """The samples clipped to [-1, 1], scaled, and rounded half to even."""
        return np.minimum(np.rint(np.clip(self.samples, -1, 1) * np.float32(full_scale)), 32767).astype(np.int16)


def run_request(
    engine: Engine,
    request: Request,
    stream: bool,
    on_event: Callable[[], None],
    stop_after: float = math.inf,
    clock: Callable[[], float] | None = None,
) -> Speech:
    """Run one request to its end, or until it has given more than `stop_after` seconds of audio.

    No exception is raised: a failure becomes the `error` of the result.
    """
    speech, clock = Speech(), clock or time.perf_counter
    parts: list[np.ndarray] = []
    frames, ended = 0, False
    max_seconds = max(MAX_ONE_PIECE_SECONDS, longest_reading(request.text))
    started = clock()
    try:
        for event in engine.speak(request, stream):
            arrival = clock() - started
            if isinstance(event, Ending):
                speech.ending = event
                continue
            if len(samples := _checked_samples(event)):
                if parts and (event.rate, samples.shape[1]) != (speech.rate, parts[0].shape[1]):
                    raise EngineError("the sampling rate or the number of channels changed between chunks")
                speech.rate, frames = int(event.rate), frames + len(samples)
                speech.compressed = isinstance(event, CompressedFile)
                parts.append(samples)
                if frames > stop_after * speech.rate:
                    break
                if frames > max_seconds * speech.rate:
                    raise EngineError(f"the audio ran past the limit of {max_seconds:.0f} s for its text")
            speech.events.append((arrival, len(samples)))
            on_event()
        ended = True
        if not parts:
            raise EngineError("the engine returned no audio")
        if frames < MIN_SECONDS * speech.rate:  # no scorer accepts a shorter clip
            raise EngineError(f"too short: {1000 * frames // speech.rate} ms, under {1000 * MIN_SECONDS:.0f} ms")
        speech.wall_seconds = clock() - started
        speech.ending = engine.late_ending() or speech.ending
    except (Exception, SystemExit) as error:  # the engine is the user's code
        speech.error = with_event_count(describe_failure(error), len(speech.events) if stream and not ended else 0)
        speech.wall_seconds = clock() - started
        speech.misconfigured = isinstance(error, EngineMisconfigured)
        speech.timed_out = isinstance(error, EngineTimeout)
        speech.disconnected = isinstance(error, EngineDisconnected)
        if isinstance(error, EngineBusy):
            speech.busy, speech.retry_after = True, error.retry_after
    else:
        speech.samples = np.concatenate(parts)
    return speech


def reached_token_budget(
    limit: float | None, tokens: float | None, seconds: float | None, tokens_per_second: float | None, streamed: bool
) -> bool | None:
    """Whether the speech was cut off by its token budget, for an engine that does not report this itself.

    The token count decides, or else the duration. Returns None if neither is known.
    """
    if not limit:
        return None
    if tokens:
        return tokens >= limit
    if not (tokens_per_second and seconds):
        return None
    # A stream may apply the budget to each piece of the text, so only a length equal to the budget is evidence.
    excess = seconds * tokens_per_second - limit
    return abs(excess) < 1 if streamed else excess > -1


def with_event_count(cause: str, events: int) -> str:
    """The cause of a failure, with the number of events that the stream had delivered before it."""
    return f"the stream broke off after {pluralise(events, 'event')}: {cause}" if events else cause


def describe_failure(error: BaseException) -> str:
    """The message of a `TTSEvalError`, or any other error with the file and line that raised it."""
    if isinstance(error, TTSEvalError):
        return str(error).rstrip(".")
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{one_line_error(error)} ({Path(place.filename).name}, line {place.lineno})"


def _checked_samples(chunk: Chunk) -> np.ndarray:
    """The samples of a chunk, shaped (frames, channels). Raises `EngineError` if they are not usable audio."""
    if not isinstance(chunk, Chunk):
        raise EngineError(f"speak() must yield Chunk objects, not {type(chunk).__name__}")
    samples = np.array(chunk.samples, np.float32)  # a copy, since engines reuse their buffers
    samples = samples[:, None] if samples.ndim == 1 else samples
    if samples.size == 0:
        return samples[:0]
    if samples.ndim != 2 or samples.shape[1] > MAX_CHANNELS:
        raise EngineError(f"a chunk has the shape {samples.shape}; expected (frames,) or (frames, channels)")
    if not MIN_RATE <= chunk.rate <= MAX_RATE:
        raise EngineError(f"the sampling rate is {chunk.rate}, outside {MIN_RATE}-{MAX_RATE} Hz")
    if not np.isfinite(samples).all():
        raise EngineError("the audio holds NaN or infinite samples")
    if (peak := np.abs(samples).max()) > MAX_PEAK:
        raise EngineError(f"the samples reach {peak:.0f}; scale them to [-1, 1]")
    return samples
