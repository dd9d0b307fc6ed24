"""A run's summary: the aggregates, and all that is needed to read them without the scorers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from hf_ttseval.runs.intervals import summary_intervals
from hf_ttseval.scorers.base import Metric, Row, Scorer
from hf_ttseval.version import __version__

RUN_FORMAT = 1


def row_flags(row: Row) -> list[str]:
    return ["failed"] * bool(row.get("error")) + row.get("flags", [])


def flagged_ids(rows: Sequence[Row]) -> dict[str, list[str]]:
    """The ids of the failed cases, and of those with each flag."""
    flagged = defaultdict(list)
    for row in rows:
        for flag in row_flags(row):
            flagged[flag].append(row["id"])
    return dict(flagged)


def aggregate(rows: Sequence[Row], metrics: Sequence[Metric]) -> dict[str, Any]:
    """The entries that follow from the rows alone."""
    return {
        "count": len(rows),
        "failed": sum(bool(row["error"]) for row in rows),
        **{metric.name: metric.aggregate(rows) for metric in metrics},
        **summary_intervals(rows, metrics),
        "audio_seconds": sum(row["audio_seconds"] or 0 for row in rows),
        "flagged": flagged_ids(rows),
    }


def summarize(rows: Sequence[Row], scorers: Sequence[Scorer]) -> dict[str, Any]:
    metrics = [metric for scorer in scorers for metric in scorer.metrics()]
    return {
        "format": RUN_FORMAT,
        **aggregate(rows, metrics),
        **{name: value for scorer in scorers for name, value in (scorer.summarize(rows) | scorer.settings()).items()},
        "signatures": {scorer.name: str(scorer.signature) for scorer in scorers},
        "signature_fields": {scorer.name: dict(scorer.signature.fields) for scorer in scorers},
        "metrics": {metric.name: asdict(metric) for metric in metrics},
        "ttseval_version": __version__,
    }
