"""An earlier import path of `hf_ttseval.comparison`."""

from hf_ttseval.comparison import Comparison, Contrast, compare

__all__ = ["Comparison", "Contrast", "compare"]
