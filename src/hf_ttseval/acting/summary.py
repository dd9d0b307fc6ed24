"""Means over takes, each with its counts of null and failed takes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import fsum, sqrt
from typing import Any

from hf_ttseval.acting.bursts import f1_score
from hf_ttseval.acting.reward import WEIGHTS

Row = Mapping[str, Any]

BURST_MATCHES = ("canonical", "exact", "family")
UNNAMED = "(none)"


def summarize(rows: Sequence[Row]) -> dict[str, Any]:
    """The figures for all takes, for each stage, for each surface, and for each surface within each stage."""
    stages = _grouped(rows, "stage")
    reasons = Counter(f"{name}: {reason}" for row in rows for name, reason in row["missing"].items())
    return {
        **_figures(rows),
        "missing": dict(reasons.most_common()),
        "by_stage": {stage: _figures(group) for stage, group in stages.items()},
        "by_surface": _by_surface(rows),
        "by_stage_and_surface": {stage: _by_surface(group) for stage, group in stages.items()},
    }


def _by_surface(rows: Sequence[Row]) -> dict[str, Any]:
    return {surface: _figures(group) for surface, group in _grouped(rows, "surface").items()}


def _grouped(rows: Sequence[Row], column: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column] or UNNAMED].append(row)
    return groups


def _figures(rows: Sequence[Row]) -> dict[str, Any]:
    reward = _mean(rows, lambda row: row["acting_reward"])
    applicable = {name: [row for row in rows if row["applicable"][name]] for name in WEIGHTS}
    return {
        "acting_reward": reward.pop("mean"),
        **reward,
        "empty": sum(row["gates"]["empty"] == 0 and not row["failed"] for row in rows),
        "wer": _mean(rows, lambda row: row["wer"]),
        "components": {name: _component(group, name) for name, group in applicable.items()},
        "burst_f1": {kind: _burst_f1(applicable["B"], kind) for kind in BURST_MATCHES},
        "duration_response": {
            "sentences": _response(
                applicable["D"], lambda row: [(s["requested"], s["measured"]) for s in row["sentences"]]
            ),
            "clips": _response(
                [row for row in rows if row["requested_seconds"]],
                lambda row: [(row["requested_seconds"], row["audio_seconds"])],
            ),
        },
    }


def _average(values: Sequence[float]) -> float | None:
    return fsum(values) / len(values) if values else None


def _counts(rows: Sequence[Row], scored: int) -> dict[str, int]:
    failed = sum(row["failed"] for row in rows)
    return {"count": len(rows), "scored": scored, "null": len(rows) - scored, "failed": failed}


def _mean(rows: Sequence[Row], value_of: Callable[[Row], float | None]) -> dict[str, Any]:
    values = [value for value in map(value_of, rows) if value is not None]
    return {"mean": _average(values), **_counts(rows, len(values))}


def _component(rows: Sequence[Row], name: str) -> dict[str, Any]:
    return _mean(rows, lambda row: row["components"][name])


def _burst_f1(rows: Sequence[Row], kind: str) -> dict[str, Any]:
    matches = [row["burst_f1"][kind] for row in rows if row["burst_f1"]]
    events = {name: sum(match[name] for match in matches) for name in ("tp", "fp", "fn")}
    mean = _average([match["f1"] for match in matches])
    return {"mean": mean, **_counts(rows, len(matches)), "pooled": f1_score(**events) if matches else None, **events}


def _response(rows: Sequence[Row], pairs_of: Callable[[Row], list[tuple[float, float | None]]]) -> dict[str, Any]:
    """Measured against requested seconds. The counts are of takes; a take with any time missing is null."""
    of_takes = [pairs_of(row) for row in rows]
    pairs = [(requested, measured) for take in of_takes for requested, measured in take if measured is not None]
    return {
        **_counts(rows, sum(all(measured is not None for _, measured in take) for take in of_takes)),
        "points": len(pairs),
        "mean_error": _average([measured - requested for requested, measured in pairs]),
        "mean_absolute_error": _average([abs(measured - requested) for requested, measured in pairs]),
        "mean_ratio": _average([measured / requested for requested, measured in pairs]),
        **_line(pairs),
    }


def _line(pairs: Sequence[tuple[float, float]]) -> dict[str, float | None]:
    """The least-squares line. A slope of 1 follows the request, and 0 ignores it."""
    if len({requested for requested, _ in pairs}) < 2:
        return dict.fromkeys(("slope", "intercept", "correlation"))
    mean_x, mean_y = (fsum(side) / len(pairs) for side in zip(*pairs, strict=True))
    xx = fsum((x - mean_x) ** 2 for x, _ in pairs)
    yy = fsum((y - mean_y) ** 2 for _, y in pairs)
    xy = fsum((x - mean_x) * (y - mean_y) for x, y in pairs)
    return {
        "slope": xy / xx,
        "intercept": mean_y - mean_x * xy / xx,
        "correlation": xy / sqrt(xx * yy) if yy > 1e-18 else None,
    }
