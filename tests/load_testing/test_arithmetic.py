"""The figures of a load test, on timelines that are written down."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tones import tone

from hf_ttseval import InputError
from hf_ttseval.bench.figures import ranked_percentiles
from hf_ttseval.bench.limits import parse_upper_limits
from hf_ttseval.bench.measurements import simulate_playback
from hf_ttseval.engines.base import Ending
from hf_ttseval.engines.speech import Speech
from hf_ttseval.lists.case import Case
from hf_ttseval.load_testing import client
from hf_ttseval.load_testing.client import Exchange
from hf_ttseval.load_testing.levels import (
    came_from_cache,
    find_capacity,
    is_overloaded,
    judge_level,
    level_figures,
    load_limits,
    time_request,
)
from hf_ttseval.load_testing.plan import PlannedLevel, PlannedRequest, parse_loads, plan_test, request_counts

RATE = 16000
SECOND = tone(1.0).astype(np.float32)


def timed(arrivals=(0.1, 0.2), planned=0.0, sent=None, samples=SECOND, repeated=False, stream=True, **outcome):
    """A request whose audio arrives in equal chunks at these times after it was sent."""
    chunks = [(arrival, len(samples) // len(arrivals)) for arrival in arrivals]
    speech = Speech(samples[:, None], RATE, arrivals[-1], chunks, **outcome)
    exchange = Exchange(speech, planned, planned if sent is None else sent)
    return time_request(PlannedRequest("a", Case("a", "Hello."), repeated), exchange, stream)


def level_of(times, delays=(0.001,)):
    return level_figures(PlannedLevel("concurrency-2", "concurrency", 2, []), times, delays) | {"cached": False}


def breaches(times, *limits):
    return judge_level(level_of(times), load_limits(limits, True, ()), scored=False)["breaches"]


def open_loop_breaches(rate, waits):
    times = [timed((wait,), planned=number / rate) for number, wait in enumerate(waits)]
    level = level_figures(PlannedLevel("rate", "rate", rate, []), times, [0.001]) | {"cached": False}
    return level["queue_growth"], judge_level(level, load_limits((), True, ()), scored=False)["breaches"]


def queue_waits(rate, service_seconds):
    """The waits at a server that answers one request at a time, by Lindley's recursion."""
    waits = [service_seconds[0]]
    for seconds in service_seconds[1:]:
        waits.append(max(0, waits[-1] - 1 / rate) + seconds)
    return waits


def test_a_rate_that_the_server_cannot_serve_fails_without_a_limit():
    growth, breached = open_loop_breaches(8, queue_waits(8, [0.2] * 24))
    assert 8 / (1 + growth) == pytest.approx(5) and len(breached) == 1


@pytest.mark.parametrize("seed", range(10))
def test_a_server_that_keeps_up_has_no_growing_queue(seed):
    random = np.random.default_rng(seed)
    busy = queue_waits(4, random.uniform(0.05, 0.35, 80))
    filling_up = np.minimum(np.arange(1, 81) / 10, 2) + random.uniform(0, 0.3, 80)
    for waits in (busy, filling_up, random.uniform(0.5, 6, 80)):
        assert open_loop_breaches(4, waits) == (None, [])


@pytest.mark.parametrize(
    ("text", "longest_usual", "cause"),
    [
        ("word " * 30, 5, "too short"),
        ("word " * 30, 1, None),  # a stub that always sends one second
        ("word " * 15, 5, None),
        (f"[{'softly ' * 30}] Yes.", 5, None),
    ],
)
def test_a_second_of_audio_fails_only_if_it_cannot_hold_its_text(text, longest_usual, cause):
    exchange = Exchange(Speech(SECOND[:, None], RATE, 0.1, [(0.1, RATE)]), 0, 0)
    assert time_request(PlannedRequest("a", Case("a", text)), exchange, True, longest_usual)["cause"] == cause


def test_latency_counts_from_the_planned_time():
    times = timed((0.1, 0.5), planned=2.0, sent=2.3)
    assert (times["first_audio_ms"], times["rtf"], times["ended_at"]) == pytest.approx((400, 0.8, 2.8))


@pytest.mark.parametrize(
    ("silence", "arrivals", "stream", "expected"),
    [
        (0.2, (0.1, 0.2), True, 300),
        (0.5, (0.1, 2.0), True, 2000),  # a silent first chunk buys nothing
        (0.7, (0.1, 2.0), True, 2200),
        (0.2, (0.1, 2.0), False, 2200),
    ],
)
def test_audio_is_audible_when_playback_reaches_its_onset(silence, arrivals, stream, expected):
    samples = SECOND * (np.arange(RATE) >= round(silence * RATE))
    assert timed(arrivals, samples=samples, stream=stream)["first_audible_ms"] == pytest.approx(expected)


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 100)), min_size=1, max_size=20))
def test_the_total_wait_is_the_worst_deficit_of_a_player_that_never_pauses(steps):
    arrivals, frames = np.cumsum([gap for gap, _ in steps]), np.array([count for _, count in steps])
    deficits = arrivals - arrivals[0] - (np.cumsum(frames) - frames) / 100
    waited = simulate_playback(list(zip(arrivals, frames, strict=True)), 100)["underrun_ms"]
    assert waited == pytest.approx(1000 * deficits.max(), abs=1e-6)


@given(st.lists(st.floats(0, 1e4), min_size=1, max_size=130), st.integers(0, 5))
def test_percentiles_are_numpys_nearest_ranks_with_failures_as_the_slowest(values, failures):
    found, padded = ranked_percentiles([None] * failures + values), values + [1e9] * failures
    for name, rank, needed in (("p50", 50, 2), ("p95", 95, 20), ("p99", 99, 100), ("max", 100, 1)):
        expected = np.percentile(padded, rank - 1e-9, method="inverted_cdf")
        assert found[name] == (expected if len(padded) >= needed and expected < 1e9 else None)


def test_a_levels_figures():
    times = [
        timed((0.1, 0.69)),  # waits for 90 ms
        timed((0.3, 0.91), planned=0.5),  # waits for 110 ms
        timed((0.2,), planned=1.0, error="full", busy=True),
        timed((0.2, 0.5), planned=1.5, samples=0 * SECOND),
        timed((0.2, 0.5), planned=1.5, ending=Ending(truncated=True)),
    ]
    level = level_of(times)
    assert level["failures"] == {"busy": 1, "silent": 1, "token budget": 1}
    assert (level["failed"], level["stalled"], level["stall_rate"], level["peak_in_flight"]) == (3, 1, 0.8, 2)
    assert (level["seconds"], level["throughput"], level["first_audio_ms"]["p50"]) == (2, 1, None)


def test_a_limit_that_cannot_be_measured_does_not_hold():
    good, failed, quiet = timed(), timed(error="no"), timed(samples=SECOND / 100)
    assert not breaches([good] * 19 + [failed], "first_audio_p95=100ms", "failure_rate=5%")
    assert len(breaches([good] * 18 + [failed] * 2, "first_audio_p95=100ms", "failure_rate=10%")) == 1
    assert len(breaches([good] * 19, "first_audio_p95=9s")) == 1
    assert len(breaches([quiet] * 20, "first_audible_p50=9s")) == 1
    assert parse_upper_limits("stall_rate=1%")[0].breach(level_of([good]) | {"stall_rate": np.nan})


def test_no_request_may_fail_whatever_else_is_limited():
    assert breaches([timed()] * 99 + [timed(error="no")], "rtf_p50=1") == ["failure_rate is 1.00%, over 0.00%"]


def test_the_default_allows_one_stall_in_a_hundred():
    stalled = timed((0.1, 0.8))
    assert not breaches([timed()] * 99 + [stalled]) and breaches([timed()] * 98 + [stalled] * 2)


def test_overload_needs_a_broken_limit_and_half_of_the_requests():
    level = level_of([timed(), timed((0.1, 0.8))])
    assert is_overloaded(level, load_limits((), True, ()))
    assert not is_overloaded(level, load_limits("rtf_p50=2", True, ()))
    queueing = level_of([timed((1.0,))] * 2)
    assert is_overloaded(queueing, load_limits("first_audio_max=499ms", True, ()))
    assert not is_overloaded(queueing, load_limits("first_audio_max=501ms", True, ()))
    assert not is_overloaded(level_of([timed(), timed(), timed((0.1, 0.8))]), load_limits((), True, ()))


@pytest.mark.parametrize(("passes", "capacity"), [("111", 4), ("101", 1), ("011", None), ("", None)])
def test_the_capacity_ends_at_the_first_level_that_fails(passes, capacity):
    levels = [{"concurrency": 2**number, "passed": each == "1"} for number, each in enumerate(passes)]
    assert find_capacity(levels) == capacity


def test_repeats_that_are_far_faster_than_new_texts_came_from_a_cache():
    lowest = [timed((0.4, 0.5))] * 3
    assert came_from_cache([timed((0.01, 0.02), repeated=True)], lowest)
    assert came_from_cache([timed((0.01, 0.45), repeated=True)], lowest)  # only its start is early
    assert not came_from_cache([timed((0.2, 0.3), repeated=True)], lowest)
    assert not came_from_cache([timed((0.01, 0.02))], lowest)
    assert not judge_level(level_of(lowest) | {"cached": True}, [], scored=False)["passed"]


def test_a_frozen_client_counts_for_the_whole_freeze(monkeypatch):
    clock = iter([0, 0.045])
    monkeypatch.setattr(client, "time", type("Clock", (), {"perf_counter": lambda: next(clock), "sleep": abs}))
    assert client._probe_delay() == pytest.approx([0.035, 0.025, 0.015, 0.005])


def test_limits_are_read_with_their_units():
    limits = parse_upper_limits(["first_audio_p95=0.5s,first-audible-p50=300ms", "stall_rate=0.01", "rtf_max=1"])
    assert list(map(str, limits)) == ["first_audio_p95=500ms", "first_audible_p50=300ms", "stall_rate=1%", "rtf_max=1"]


@pytest.mark.parametrize(
    "limit", ["first_audio_p95=500", "first_audio_p95=-1s", "stall_rate=1", "stall_rate=0.5", "stall_rate=100%", "x=1"]
)
def test_an_ambiguous_or_useless_limit_is_refused(limit):
    with pytest.raises(InputError):
        parse_upper_limits(limit)


@pytest.mark.parametrize(
    ("concurrency", "rate"), [("0", None), ("1.5", None), ("a", None), ([], None), (None, "nan"), (None, 0), (1, 1)]
)
def test_a_wrong_load_is_refused(concurrency, rate):
    with pytest.raises(InputError):
        parse_loads(concurrency, rate)


def test_there_are_enough_requests_for_each_level_and_limit():
    default, strict = load_limits((), True, ()), load_limits("first_audio_p99=1s", True, ())
    assert request_counts(*parse_loads("64,1,1", None), None, default) == [20, 256]
    assert request_counts(*parse_loads(None, "0.5,10"), None, strict) == [100, 200]
    for limits, requests in ((strict, 99), (default, 7), (default, 0)):
        with pytest.raises(InputError) as refusal:
            request_counts("concurrency", [8], requests, limits)
        assert refusal.value.resource == "requests"


@given(st.integers(1, 30), st.lists(st.integers(1, 20), min_size=1, max_size=3))
def test_no_text_is_repeated_until_all_have_been_sent(count, sizes):
    cases = [Case(f"c{n}" + "~2" * copy, f"Text {n + copy}.") for n in range(count) for copy in range(2)]
    plan = plan_test(cases, "concurrency", range(1, len(sizes) + 1), sizes, warmup=2, seed=0)
    sent = [request.case.text for request in plan.requests]
    assert plan.texts == count + 1 and len(set(sent[: plan.texts])) == min(plan.texts, len(sent))
    assert [request.repeated for request in plan.requests] == [text in sent[:at] for at, text in enumerate(sent)]
    assert all(len({request.id for request in level.requests}) == len(level.requests) for level in plan.levels)
