"""The 95% intervals of a summary."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hf_ttseval.scorers.base import Metric, Row


def summary_intervals(rows: Sequence[Row], metrics: Sequence[Metric]) -> dict[str, Any]:
    """The summary's `intervals`, as `[low, high]` for each metric."""
    intervals = {}
    for metric in metrics:
        terms = np.array([metric.terms(row) for row in rows], dtype=float)
        random = np.random.default_rng(0)
        sums = np.array([terms[random.integers(len(rows), size=len(rows))].sum(0) for _ in range(1000)])
        intervals[metric.name] = np.quantile(sums[:, 0] / np.maximum(1, sums[:, 1]), [0.025, 0.975]).tolist()
    return {"intervals": intervals}
