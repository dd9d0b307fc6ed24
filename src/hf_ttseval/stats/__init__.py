"""Intervals and tests for scores that are ratios of sums over cases. Nothing here knows what the scores mean."""

from hf_ttseval.stats.bootstrap import ALPHA, CONFIDENCE, DRAWS, SEED, Bootstrap, Difference, too_few
from hf_ttseval.stats.holm import holm
from hf_ttseval.stats.units import MIN_CLUSTERS, Units, choose_units

__all__ = [
    "ALPHA",
    "CONFIDENCE",
    "DRAWS",
    "MIN_CLUSTERS",
    "SEED",
    "Bootstrap",
    "Difference",
    "Units",
    "choose_units",
    "holm",
    "too_few",
]
