"""`bench compare`: two load tests, level by level and under the same limits."""

from collections.abc import Mapping, Sequence
from typing import Any

from hf_ttseval.bench.display import failure_line, show_number, verdict_line
from hf_ttseval.bench.limits import TIMING_METRICS, UpperLimit, figure
from hf_ttseval.comparison.thresholds import Thresholds
from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import InputError
from hf_ttseval.core.files import PathLike, expand_home
from hf_ttseval.core.result import RecordResult
from hf_ttseval.core.storage import FileKind, save_file
from hf_ttseval.core.tables import AnnotatedTables, StyledText, Table
from hf_ttseval.core.wording import join_words
from hf_ttseval.load_testing.folder import PAGE_FILE
from hf_ttseval.load_testing.levels import level_load, load_limits
from hf_ttseval.load_testing.page import render_page
from hf_ttseval.load_testing.result import (
    UNFINISHED,
    LoadTest,
    describe_capacity,
    judged,
    load_warnings,
    read_load_test,
    score_metrics,
    stored_limits,
)

_SIDES = ("before", "after")
_COLUMNS = {
    "first_audio_p95": ("first audio p95, ms", ".0f"),
    "stall_rate": ("stalled", ".1%"),
    "failure_rate": ("failed", ".1%"),
    "throughput": ("audio s/s", ".1f"),
}


class LoadComparison(RecordResult):
    """What `bench_compare` returns: the dict that `--json` prints, with its entries as attributes too."""

    _file_kind = FileKind("load-comparison", "a comparison of load tests", suffixes=(".json", ".md"))

    #: Whether the second test has a capacity, and fails at no load that the first carried.
    passed: bool
    #: `concurrency` or `rate`.
    kind: str
    #: The limits by which both tests were judged.
    limits: list[str]
    #: The capacity `before` and `after`, each over its own test's levels.
    capacity: dict[str, float | None]
    #: Each level's `load`, and its figures `before` and `after`. A side that did not reach the level is None.
    levels: list[dict[str, Any]]
    warnings: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        """A flat record for each level of each test."""
        return [
            {"test": side, self.kind: level["load"], **level[side]}
            for level in self.levels
            for side in _SIDES
            if level[side]
        ]

    def to_tables(self) -> AnnotatedTables:
        """Each level's figures before and after, and the two capacities."""
        return _comparison_tables(self)


def bench_compare(
    before: PathLike, after: PathLike, *, max: Thresholds = (), out: PathLike | None = None
) -> LoadComparison:
    """Compare two load tests, level by level. The comparison fails if the capacity has fallen.

    Args:
        before: The folder of `bench_load` from before a change, or its `load.json`.
        after: The load test from after the change.
        max: The limits by which both tests are judged; by default the limits that they share.
        out: An HTML file to write, with the curves of both tests.

    Raises:
        InputError: The tests differ in their lists, their kind of load, streaming, scorers or limits, or one was
            interrupted before its capacity was known.

    Examples:
        >>> hf_ttseval.bench_compare("load/before", "load/after").capacity  # doctest: +SKIP
        {'before': 8, 'after': 16}
    """
    old, new = read_load_test(before), read_load_test(after)
    _require_same_settings(old, new)
    limits = _shared_limits(old, new, max)
    tests = {side: judged(test, limits) for side, test in zip(_SIDES, (old, new), strict=True)}
    for source, test in zip((before, after), tests.values(), strict=True):
        _require_known_capacity(source, test)
    capacity = {side: test.capacity for side, test in tests.items()}
    warnings = [f"{side.capitalize()}: {warning}" for side, test in tests.items() for warning in load_warnings(test)]
    if (old.loads, old.seed) != (new.loads, new.seed):
        warnings.append("The tests differ in their levels or seeds, so a level has other texts of the list in each.")
    if old.loads != new.loads:
        warnings.append("The capacity counts as fallen only if the second test fails at a load that the first carried.")
    failed_loads = [level_load(level) for level in tests["after"].levels if not level["passed"]]
    loads = sorted({*old.loads, *new.loads})
    comparison = LoadComparison(
        passed=capacity["after"] is not None and all(load > (capacity["before"] or 0) for load in failed_loads),
        kind=old.kind,
        limits=list(map(str, limits)),
        capacity=capacity,
        levels=[{"load": load, **{side: _figures(test, load) for side, test in tests.items()}} for load in loads],
        warnings=warnings,
    )
    if out is not None:
        save_file(expand_home(out), PAGE_FILE, render_page(tests, comparison.to_tables(), comparison.passed))
    return comparison


def _require_same_settings(old: LoadTest, new: LoadTest) -> None:
    """Refuse tests that measured different things, or that share no level."""
    settings = [
        {
            "lists": test.list_info["digest"],
            "kind of load": test.kind,
            "streaming": test.stream,
            "metrics": set(test.metrics),
        }
        for test in (old, new)
    ]
    differing = [name for name in settings[0] if settings[0][name] != settings[1][name]]
    if not differing and set(old.loads).isdisjoint(new.loads):
        differing = ["levels"]
    if differing:
        cause = f"The two load tests differ in their {join_words(differing)}, so they cannot be compared."
        raise InputError(cause, "Run both with the same options.", resource=differing[0])


def _require_known_capacity(source: PathLike, test: LoadTest) -> None:
    """Refuse a test that was interrupted before it reached its capacity, or before its speech was scored."""
    is_open = len(test.levels) < len(test.loads) and all(level["passed"] for level in test.levels)
    if test.status == UNFINISHED and (is_open or test.metrics):
        cause = f"The load test in {source} was interrupted, so its capacity is not known."
        raise InputError(cause, "Run it again to its end.", resource=source)


def _shared_limits(old: LoadTest, new: LoadTest, given: Thresholds) -> Sequence[UpperLimit]:
    if given:
        return load_limits(given, old.stream, score_metrics(old).values())
    if old.limits != new.limits:
        first, second = (", ".join(map(str, stored_limits(test))) for test in (old, new))
        cause = f"The two load tests have different limits: {first} against {second}."
        raise InputError(cause, f"Give the limits for both with {argument('max')}.", resource="max")
    return stored_limits(old)


def _figures(test: LoadTest, load: float) -> dict[str, Any] | None:
    for level in test.levels:
        if level_load(level) == load:
            plain = {key: level[key] for key in ("requests", "failed", "throughput", "passed", "breaches")}
            return plain | {name: figure(level, name) for name in TIMING_METRICS}
    return None


def _comparison_tables(comparison: LoadComparison) -> AnnotatedTables:
    def change(level: Mapping[str, Any], name: str, spec: str) -> str:
        return " → ".join(show_number(level[side] and level[side][name], spec) for side in _SIDES)

    rows = [
        [f"{level['load']:g}", *(change(level, name, spec) for name, (_, spec) in _COLUMNS.items())]
        for level in comparison.levels
    ]
    table = Table("Before → after", [comparison.kind, *(heading for heading, _ in _COLUMNS.values())], rows)
    lines = [
        failure_line(
            f"{side.capitalize()}, at {comparison.kind} {level['load']:g}: {'; '.join(level[side]['breaches'])}."
        )
        for side in _SIDES
        for level in [each for each in comparison.levels if each[side] and each[side]["breaches"]][:1]
    ]
    before, after = (describe_capacity(comparison.kind, comparison.capacity[side]) for side in _SIDES)
    capacity = f"Capacity: {before} before, and {after} after, within {join_words(comparison.limits)}."
    lines += [StyledText(capacity, terminal_style="bold"), verdict_line(comparison.passed)]
    notes = ["Each figure comes from one test, so a small change may be noise."]
    return AnnotatedTables([table], comparison.warnings, lines, notes)
