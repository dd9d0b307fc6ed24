"""The result of a load test, its tables, and reading a stored one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from hf_ttseval.bench.display import failure_line, show_number, status_cell, verdict_line
from hf_ttseval.bench.figures import STALL_MS
from hf_ttseval.bench.limits import DEFAULT_STALL_RATE, STALL_RATE, TIMING_METRICS, UpperLimit, figure
from hf_ttseval.bench.summary import LOAD_FILE
from hf_ttseval.comparison.display import show_p, verdict_cell
from hf_ttseval.core.errors import InputError
from hf_ttseval.core.files import PathLike, expand_home
from hf_ttseval.core.record import field_types
from hf_ttseval.core.result import RecordResult
from hf_ttseval.core.storage import FileKind, read_document
from hf_ttseval.core.tables import MISSING, AnnotatedTables, StyledText, Table, TableCell
from hf_ttseval.core.wording import join_words
from hf_ttseval.load_testing.faults import DROPPED, EXTRA, LEAK, TRUNCATED, describe_fault
from hf_ttseval.load_testing.folder import FOLDERS
from hf_ttseval.load_testing.levels import find_capacity, judge_level, level_load
from hf_ttseval.load_testing.plan import CONCURRENCY, RATE
from hf_ttseval.scorers.metric import Metric

FORMAT = 1
FINISHED, OVERLOADED, UNFINISHED = "finished", "overloaded", "unfinished"
#: Over this p95, the client's own delay is a noticeable part of the latencies.
CLIENT_DELAY_MS = 10

_MOST_FAULTS_SHOWN = 5
_QUEUEING_MS = 1000
_TREND_SECONDS = 10


class LoadTest(RecordResult):
    """What `bench_load` returns: the dict that is stored as `load.json`, with its entries as attributes too."""

    _file_kind = FileKind("load-result", "a saved load test", suffixes=(".json", ".md"))

    format: int
    ttseval_version: str
    created: str
    #: The server's address or model, without credentials.
    engine: str
    #: The engine's options, without credentials.
    options: dict[str, Any]
    #: The list's `name` and `digest`, and its number of distinct `texts`.
    list_info: dict[str, Any]
    seed: int
    stream: bool
    #: `concurrency` or `rate`.
    kind: str
    #: The planned levels. `levels` lacks those that were not reached.
    loads: list[float]
    #: The number of warm-up `requests`, and how many `failed`.
    warmup: dict[str, int]
    #: The highest value of each figure that passes. Times are in milliseconds, and rates are fractions.
    limits: dict[str, float]
    #: The description of each metric that the speech was scored with.
    metrics: dict[str, dict[str, Any]]
    #: Whether the baseline's texts seemed to come from the server's cache, and so were not used.
    baseline_cached: bool
    #: `finished`, `overloaded` if the test stopped rising for that reason, or `unfinished` if it was interrupted.
    status: str
    #: Each level's `concurrency` or `rate`, `requests`, `failed`, `first_audio_ms`, `stall_rate` and more.
    levels: list[dict[str, Any]]
    #: The highest load up to which all limits hold, or None if they do not hold at the lowest.
    capacity: float | None
    #: Whether all limits hold at every planned level.
    passed: bool

    def to_records(self) -> list[dict[str, Any]]:
        """A flat record for each level, with each figure under the name that its limit has."""
        plain = (self.kind, "requests", "failed", "throughput", "passed")
        return [
            {key: level[key] for key in plain}
            | {name: figure(level, name) for name in (*TIMING_METRICS, *self.metrics)}
            for level in self.levels
        ]

    def to_tables(self) -> AnnotatedTables:
        """Each level's latency, stalls and speech, and the capacity."""
        return load_tables(self)


def score_metrics(test: LoadTest) -> dict[str, Metric]:
    return {name: Metric.from_dict(described) for name, described in test.metrics.items()}


def stored_limits(test: LoadTest) -> list[UpperLimit]:
    metrics = score_metrics(test) | TIMING_METRICS
    return [UpperLimit(metrics[name], value) for name, value in test.limits.items()]


def judged(test: Mapping[str, Any], limits: Sequence[UpperLimit]) -> LoadTest:
    """The test with each level judged by these limits, and with its capacity."""
    levels = [judge_level(level, limits, scored=bool(test["metrics"])) for level in test["levels"]]
    capacity = find_capacity(levels)
    verdict = {"levels": levels, "capacity": capacity, "passed": capacity == test["loads"][-1]}
    return LoadTest({**test, "limits": {limit.metric.name: limit.value for limit in limits}, **verdict})


def read_load_test(source: PathLike) -> LoadTest:
    """Read `load.json`, or that file in a folder."""
    path = expand_home(source) / LOAD_FILE if expand_home(source).is_dir() else expand_home(source)
    remedy = "Give a folder that `ttseval bench load` wrote."
    if not path.is_file():
        raise InputError(f"{source} holds no load test.", remedy, resource=source)
    test = LoadTest(read_document(path, FORMAT))
    test.pop(FOLDERS, None)
    try:
        if field_types(LoadTest).keys() - test.keys():
            raise KeyError
        load_tables(judged(test, stored_limits(test)))  # these read every entry that is ever used
        test.to_records(), test.list_info["digest"], sorted(map(float, test.loads))
    except (KeyError, TypeError, ValueError, AttributeError, IndexError):
        raise InputError(f"{path} is not the record of a load test, or is damaged.", remedy, resource=path) from None
    return test


def describe_capacity(kind: str, capacity: float | None) -> str:
    if capacity is None:
        return "none"
    noun = "request" if capacity == 1 else "requests"
    return f"{capacity:g} {noun} {'at a time' if kind == CONCURRENCY else 'a second'}"


def load_tables(test: LoadTest, redact: Callable[[str], str] = str) -> AnnotatedTables:
    """`redact` is applied to the server's error messages."""
    tables = [_load_table(test), _latency_table(test), *_speech_tables(test)]
    limits = join_words([*map(str, stored_limits(test)), *(["the checks of the speech"] if test.metrics else [])])
    notes = (
        [f"A request stalls if playback waits for over {STALL_MS} ms in all, or if it fails."] if test.stream else []
    )
    notes.append(
        f"A failed request counts as the slowest. {MISSING} marks a figure that has too few requests, "
        "or too many failed ones."
    )
    lines = [failure_line(line) for level in test.levels for line in _level_failures(level, redact)]
    if untested := ", ".join(f"{load:g}" for load in test.loads[len(test.levels) :]):
        reason = "the server was overloaded" if test.status == OVERLOADED else "the test was interrupted"
        lines.append(StyledText(f"Not tested, because {reason}: {test.kind} {untested}."))
    if not test.metrics:
        lines.append(StyledText("The words of the clips were not checked. The metric mistakes or wer checks them."))
    is_bound = test.capacity is not None and all(level["passed"] for level in test.levels)
    capacity = f"{'at least ' if is_bound else ''}{describe_capacity(test.kind, test.capacity)}"
    lines += [StyledText(f"Capacity: {capacity}, within {limits}.", terminal_style="bold"), verdict_line(test.passed)]
    return AnnotatedTables(tables, list(load_warnings(test)), lines, notes)


def _level_failures(level: Mapping[str, Any], redact: Callable[[str], str]) -> Iterator[str]:
    if level["breaches"]:
        yield f"{level['name']}: {'; '.join(level['breaches'])}."
    for cause, count in level["failures"].items():
        first = level["first_errors"][cause]
        yield f"{level['name']}: {count} failed as {cause} (first: {first['id']}, {redact(first['error'])})."


def _load_cell(level: Mapping[str, Any]) -> str:
    return f"{level_load(level):g}"


def _load_table(test: LoadTest) -> Table:
    rows: list[list[TableCell]] = [
        [
            _load_cell(level),
            *(str(level[key]) for key in ("requests", "failed")),
            show_number(level["stall_rate"], ".1%"),
            *(show_number(level["rtf"][rank], ".2f") for rank in ("p50", "p95")),
            f"{level['throughput']:.1f}",
            status_cell("pass" if level["passed"] else "fail"),
        ]
        for level in test.levels
    ]
    header = [test.kind, "requests", "failed", "stalled", "RTF p50", "RTF p95", "audio s/s", "result"]
    return Table("Stalls and throughput", header, rows)


def _latency_table(test: LoadTest) -> Table:
    def percentiles(values: Mapping[str, float | None]) -> str:
        return " / ".join(show_number(values[rank], ".0f") for rank in ("p50", "p95", "p99"))

    rows = [
        [
            _load_cell(level),
            percentiles(level["first_audio_ms"]),
            percentiles(level["first_audible_ms"]),
            f"{client_delay(level):.1f}",
        ]
        for level in test.levels
    ]
    header = [test.kind, "first audio", "first audible", "client's delay p95"]
    return Table("Latency in ms, as p50 / p95 / p99", header, rows)


def client_delay(level: Mapping[str, Any]) -> float:
    """The p95 of the client's delay in receiving or in sending, whichever is longer. Few samples give their maximum."""
    delays = (level[key] for key in ("client_delay_ms", "send_delay_ms"))
    return max(each["max"] if each["p95"] is None else each["p95"] for each in delays)


def _speech_tables(test: LoadTest) -> Iterator[Table]:
    if not (levels := [level for level in test.levels if level["speech"]]):
        return
    metrics = {
        name: metric
        for name, metric in score_metrics(test).items()
        if metric.shown and any(level["scores"][name] is not None for level in levels)
    }
    kinds = {TRUNCATED: "truncated", DROPPED: "gap", EXTRA: "extra", LEAK: "leak"}
    rows = []
    for level in levels:
        faults, is_checked = [fault["kind"] for fault in level["speech"]["faults"]], level["speech"]["words_checked"]
        counts = [str(faults.count(kind)) if is_checked or kind in faults else MISSING for kind in kinds]
        rows.append([_load_cell(level), *(each.show(level["scores"][name]) for name, each in metrics.items()), *counts])
    header = [test.kind, *(metric.heading for metric in metrics.values()), *kinds.values()]
    yield Table("Scores, and clips with each fault", header, rows)
    contrasts: list[list[TableCell]] = [
        [
            _load_cell(level),
            (metric := metrics[each["metric"]]).label,
            f"{metric.show(each['baseline_score'])} → {metric.show(each['score'])}",
            show_p(each["p_holm"]),
            verdict_cell(each["verdict"]),
        ]
        for level in levels
        for each in level["speech"]["contrasts"]
    ]
    if contrasts:
        header = [test.kind, "metric", "scores", "p (Holm)", "verdict"]
        yield Table("Against the same texts at the lowest load", header, contrasts)
    described = []
    for level in levels:
        faults = sorted(level["speech"]["faults"], key=lambda fault: fault["kind"] != LEAK)
        described += [[_load_cell(level), describe_fault(level["name"], each)] for each in faults[:_MOST_FAULTS_SHOWN]]
        if hidden := len(faults[_MOST_FAULTS_SHOWN:]):
            described.append([_load_cell(level), f"and {hidden} more, which {LOAD_FILE} lists"])
    if described:
        yield Table("Faults", [test.kind, "fault"], described)


def load_warnings(test: LoadTest) -> Iterator[str]:
    """What may mislead the reader. Each warning names all the levels that it applies to."""

    def succeeded(level: Mapping[str, Any]) -> int:
        return level["requests"] - level["failed"]

    def is_queueing(level: Mapping[str, Any]) -> bool:
        waited, usual = (each["first_audio_ms"]["p50"] or 0 for each in (level, test.levels[0]))
        return level["passed"] and waited > usual + _QUEUEING_MS

    limits_latency = any(name.startswith(("first_", "rtf")) for name in test.limits)
    advice = "Set a limit such as first_audio_p95=500ms."
    conditions: dict[str, Callable[[Mapping[str, Any]], object]] = {
        f"the client's own delay was over {CLIENT_DELAY_MS} ms at p95, so the server may be faster than it seems. "
        "Run the test on an idle machine.": lambda level: client_delay(level) > CLIENT_DELAY_MS,
        "texts were repeated, and a server that caches would answer them at once. Use a longer list.": (
            lambda level: level["repeated"]
        ),
        "the replies were so quick that fewer requests were in flight than planned.": (
            lambda level: not level["failed"] and level["peak_in_flight"] < (level[CONCURRENCY] or 0)
        ),
        f"most streams arrived all at once, so they could not stall. {advice}": (
            lambda level: not limits_latency and 2 * level["at_once"] > succeeded(level)
        ),
        f"first audio took over {_QUEUEING_MS} ms longer than at the lowest load, and no limit covers that. {advice}": (
            lambda level: test.stream and not limits_latency and is_queueing(level)
        ),
        f"over {DEFAULT_STALL_RATE:.0%} of the streams stalled, and no limit covers that. Set {STALL_RATE}=1%.": (
            lambda level: STALL_RATE not in test.limits and level["stalled"] > DEFAULT_STALL_RATE * level["requests"]
        ),
        f"the requests arrived for under {_TREND_SECONDS} s, too briefly to show whether the server keeps up.": (
            lambda level: level[RATE] and level["requests"] / level[RATE] < _TREND_SECONDS
        ),
        "most clips never became audible.": (
            lambda level: (
                not level["failed"] and level["first_audio_ms"]["p50"] and not level["first_audible_ms"]["p50"]
            )
        ),
        "some clips are too short to hold their texts.": lambda level: level["too_short"] and not level["speech"],
        "the words of some clips were not checked, so a leak would be missed. That needs mistakes or wer.": (
            lambda level: level["speech"] and level["speech"]["words_checked"] < succeeded(level)
        ),
        "some clips have lost or extra speech, but the test cannot show that the load is the cause.": (
            lambda level: level["speech"] and level["speech"]["faults"] and not level["speech"]["problems"]
        ),
    }
    for message, applies in conditions.items():
        if loads := [_load_cell(level) for level in test.levels if applies(level)]:
            yield f"At {test.kind} {join_words(loads)}, {message}"
    if not test.stream and not limits_latency:
        yield f"The replies are not streamed, so they cannot stall, and no limit covers their speed. {advice}"
    if test.warmup["failed"]:
        yield f"{test.warmup['failed']} of {test.warmup['requests']} warm-up requests failed."
    if test.baseline_cached:
        yield "The server seems to cache its replies, so only the texts of the lowest level have a baseline."
