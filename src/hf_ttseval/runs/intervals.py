"""The 95% intervals of a summary."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hf_ttseval.scorers.base import Metric, Row
from hf_ttseval.stats import CONFIDENCE, DRAWS, SEED, Bootstrap, Units, choose_units


def summary_intervals(rows: Sequence[Row], metrics: Sequence[Metric]) -> dict[str, Any]:
    """The summary's `intervals`, `[low, high]` for each metric or None for a single case, and how they were made."""
    units = choose_units(rows)
    bootstrap = Bootstrap(metric_terms(rows, metrics), units.of_case)
    return {
        "intervals": {metric.name: bootstrap.interval(index) for index, metric in enumerate(metrics)},
        "bootstrap": describe_bootstrap(units),
    }


def metric_terms(rows: Sequence[Row], metrics: Sequence[Metric]) -> np.ndarray:
    """What each case adds to each metric's numerator and denominator, shaped (cases, metrics, 2)."""
    terms = (term for row in rows for metric in metrics for term in metric.terms(row))
    return np.fromiter(terms, dtype=float).reshape(len(rows), len(metrics), 2)


def describe_bootstrap(units: Units, draws: int = DRAWS, seed: int = SEED) -> dict[str, Any]:
    return {
        "method": "expanded-percentile",
        "confidence": CONFIDENCE,
        "unit": units.kind,
        "units": units.count,
        "draws": draws,
        "seed": seed,
        "note": units.note,
    }
