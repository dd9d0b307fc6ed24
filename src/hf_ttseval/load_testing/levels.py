"""The arithmetic of a load test: each request's times, each level's figures, and the capacity."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, takewhile
from statistics import median
from typing import Any

from hf_ttseval.audio import Audio
from hf_ttseval.bench.check.audio import is_too_short, shortest_reading, silence_problem
from hf_ttseval.bench.figures import ranked_percentiles, request_figures
from hf_ttseval.bench.limits import (
    DEFAULT_STALL_RATE,
    FAILURE_RATE,
    STALL_RATE,
    TIMING_METRICS,
    UpperLimit,
    figure,
    parse_upper_limits,
)
from hf_ttseval.bench.measurements import arrived_at_once, first_audible_ms, simulate_playback
from hf_ttseval.comparison.thresholds import Thresholds
from hf_ttseval.core.errors import InputError
from hf_ttseval.engines.speech import Speech
from hf_ttseval.load_testing.client import Exchange
from hf_ttseval.load_testing.plan import CONCURRENCY, RATE, PlannedLevel, PlannedRequest
from hf_ttseval.scorers.metric import Metric

# Repeated texts are taken to come from a cache if they are answered this many times, and this much, faster.
_CACHE_SPEED_UP, _CACHE_GAIN_MS = 4, 200
# A queue is growing if the wait rises by this share of the elapsed time, by this much in all, and with this p-value.
_QUEUE_SLOPE, _QUEUE_RISE_SECONDS, _QUEUE_ALPHA = 0.05, 0.5, 0.001
_FEWEST_FOR_TREND = 5

#: What `time_request` returns.
RequestTimes = Mapping[str, Any]


def time_request(request: PlannedRequest, exchange: Exchange, stream: bool, longest_usual: float = 0) -> dict[str, Any]:
    """A request's outcome and times. Latency counts from the planned send time, so that no queue can hide.

    `longest_usual` is the duration in seconds of the longest clip that the server gave without load. A stub that
    always sends one short clip can then still be load-tested.
    """
    speech, late_ms = exchange.speech, 1000 * (exchange.sent - exchange.planned)
    cause, error = _failure(speech, min(shortest_reading(request.case.text), longest_usual / 2))
    times: dict[str, Any] = {
        "id": request.id,
        "repeated": request.repeated,
        "cause": cause,
        "error": error,
        "planned_at": exchange.planned,
        "sent_at": exchange.sent,
        "ended_at": exchange.ended,
    }
    if error:
        return times
    wall_ms, audible = late_ms + 1000 * speech.wall_seconds, first_audible_ms(speech, stream)
    playback = simulate_playback(speech.events, speech.rate)
    return times | {
        "wall_ms": wall_ms,
        "audio_seconds": speech.seconds,
        "rtf": wall_ms / 1000 / speech.seconds,
        "first_audio_ms": late_ms + playback["first_audio_ms"] if stream else wall_ms,
        "first_audible_ms": None if audible is None else late_ms + audible,
        "underrun_ms": playback["underrun_ms"] if stream else None,
        "too_short": is_too_short(speech.seconds, request.case.text),
    }


def _failure(speech: Speech, fewest_seconds: float) -> tuple[str | None, str | None]:
    """The cause and the message of a request's failure. A reply that is silent or was cut off has failed too."""
    if speech.error:
        kinds = {"busy": speech.busy, "timeout": speech.timed_out, "connection": speech.disconnected}
        return next((kind for kind, applies in kinds.items() if applies), "error"), speech.error
    if speech.ending.truncated:
        return "token budget", "the speech was cut off by its token budget"
    if problem := silence_problem(Audio(speech.samples, speech.rate)):
        return "silent", f"the audio {problem}"
    if speech.seconds < fewest_seconds:
        return "too short", f"{speech.seconds:.2f} s of audio cannot hold the text"
    return None, None


def level_figures(level: PlannedLevel, times: Sequence[RequestTimes], client_delays: Sequence[float]) -> dict[str, Any]:
    """A level as `load.json` stores it, before it is judged."""
    failed, succeeded = ([each for each in times if bool(each["error"]) is failing] for failing in (True, False))
    seconds = max(each["ended_at"] for each in times)
    changes = sorted(change for each in times for change in ((each["sent_at"], 1), (each["ended_at"], -1)))
    return {
        "name": level.name,
        **{kind: level.load if kind == level.kind else None for kind in (CONCURRENCY, RATE)},
        **request_figures(times),
        "throughput": sum(each["audio_seconds"] for each in succeeded) / seconds,
        "seconds": seconds,
        "peak_in_flight": max(accumulate(step for _, step in changes)),
        "failures": dict(Counter(each["cause"] for each in failed).most_common()),
        "first_errors": {each["cause"]: {"id": each["id"], "error": each["error"]} for each in reversed(failed)},
        "client_delay_ms": ranked_percentiles([1000 * delay for delay in client_delays]),
        "send_delay_ms": ranked_percentiles([1000 * (each["sent_at"] - each["planned_at"]) for each in times]),
        "queue_growth": _queue_growth(succeeded) if level.kind == RATE else None,
        "repeated": sum(each["repeated"] for each in times),
        "at_once": sum(each["underrun_ms"] is not None and arrived_at_once(each) for each in succeeded),
        "too_short": sum(each["too_short"] for each in succeeded),
    }


def _queue_growth(times: Sequence[RequestTimes]) -> float | None:
    """By how many seconds the wait for first audio grows each second, or None if it is not shown to grow.

    The first quarter of the requests is left out, because the wait also rises while a healthy server fills up.
    """
    from scipy.stats import linregress

    settled = times[len(times) // 4 :]
    if len(settled) < _FEWEST_FOR_TREND:
        return None
    planned, waits = [each["planned_at"] for each in settled], [each["first_audio_ms"] / 1000 for each in settled]
    trend = linregress(planned, waits, alternative="greater")
    is_large = trend.slope > _QUEUE_SLOPE and trend.slope * (planned[-1] - planned[0]) > _QUEUE_RISE_SECONDS
    return float(trend.slope) if is_large and trend.pvalue < _QUEUE_ALPHA else None


def came_from_cache(times: Sequence[RequestTimes], lowest: Sequence[RequestTimes]) -> bool:
    """Whether the repeated texts in `times` were answered far faster than new texts were at the lowest load."""
    repeats = [each for each in times if each["repeated"] and not each["error"]]
    fresh = [each for each in lowest if not each["repeated"] and not each["error"]]
    if not repeats or not fresh:
        return False

    def is_far_faster(relative: str, absolute: str) -> bool:
        (new_ratio, ratio), (new_ms, ms) = (
            [median(each[key] for each in group) for group in (fresh, repeats)] for key in (relative, absolute)
        )
        return bool(_CACHE_SPEED_UP * ratio < new_ratio and ms + _CACHE_GAIN_MS < new_ms)

    # A cached stream may be played back at the usual pace, so that only its start is early.
    is_streamed = all(each["underrun_ms"] is not None for each in fresh)
    return is_far_faster("rtf", "wall_ms") or (is_streamed and is_far_faster("first_audio_ms", "first_audio_ms"))


def load_limits(given: Thresholds, stream: bool, scores: Iterable[Metric]) -> list[UpperLimit]:
    """The given limits, or else the default one on stalls. No request may fail unless a limit allows it."""
    limits = {limit.metric.name: limit for limit in parse_upper_limits(given, scores)}
    if STALL_RATE in limits and not stream:
        raise InputError(
            f"The replies are not streamed, so {STALL_RATE} cannot be measured.",
            "Limit the wait for the whole reply instead, as in first_audio_p95=1s.",
            resource="max",
        )
    defaults = {FAILURE_RATE: 0.0} | ({STALL_RATE: DEFAULT_STALL_RATE} if stream and not limits else {})
    return list(({name: UpperLimit(TIMING_METRICS[name], value) for name, value in defaults.items()} | limits).values())


def judge_level(level: Mapping[str, Any], limits: Sequence[UpperLimit], scored: bool) -> dict[str, Any]:
    """The level with its `breaches`, and whether it `passed`. `scored` says that its speech must pass too."""
    breaches = list(_breaches(level, limits, scored))
    return {**level, "breaches": breaches, "passed": not breaches}


def _breaches(level: Mapping[str, Any], limits: Sequence[UpperLimit], scored: bool) -> Iterator[str]:
    yield from filter(None, (limit.breach(level) for limit in limits))
    if growth := level.get("queue_growth"):
        served = level[RATE] / (1 + growth)
        yield f"its queue keeps growing, because the server answers only about {served:.3g} requests a second"
    if level["cached"]:
        yield "its repeated texts seem to have come from the server's cache, so it needs a longer list"
    if scored:
        yield from level["speech"]["problems"] if level["speech"] else ["its speech was not scored"]


def is_overloaded(level: Mapping[str, Any], limits: Sequence[UpperLimit]) -> bool:
    """Whether a limit is broken, and half of the requests failed, stalled or took twice as long as a limit allows."""
    broken = [limit for limit in limits if limit.breach(level)]
    medians = [(figure(level, f"{limit.metric.name.rpartition('_')[0]}_p50"), limit.value) for limit in broken]
    is_slow = any(value is not None and value > 2 * allowed for value, allowed in medians)
    return bool(broken) and (is_slow or 2 * (level["failed"] + level["stalled"]) >= level["requests"])


def level_load(level: Mapping[str, Any]) -> float:
    return level[CONCURRENCY] or level[RATE]


def find_capacity(levels: Sequence[Mapping[str, Any]]) -> float | None:
    """The highest load up to which every level passed, or None if the lowest did not."""
    return max(map(level_load, takewhile(lambda level: level["passed"], levels)), default=None)
