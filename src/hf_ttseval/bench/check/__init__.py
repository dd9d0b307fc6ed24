"""`bench check`: the guide's acceptance matrix, judged from one or more summaries."""

from hf_ttseval.bench.check.matrix import bench_check

__all__ = ["bench_check"]
