"""Which system is better: a paired bootstrap over the same cases."""

from hf_ttseval.comparison.findings import Contrast
from hf_ttseval.comparison.paired import compare
from hf_ttseval.comparison.result import Comparison

__all__ = ["Comparison", "Contrast", "compare"]
