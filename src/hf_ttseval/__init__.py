"""Reproducible text-to-speech evaluation, the Hugging Face way.

Names resolve on first use, so importing the package loads neither torch nor `evaluate`.
"""

from importlib import import_module
from typing import Any

from hf_ttseval.errors import CheckFailed, InputError, TTSEvalError, UnavailableError
from hf_ttseval.version import __version__

_HOMES = {
    "Run": "runs.folder",
    "install_metrics": "modules.install",
    "load": "modules.install",
    "load_list": "lists.load",
    "load_run": "runs.folder",
    "score": "workflows.score",
    "Metric": "scorers.base",
    "Scorer": "scorers.base",
    "ScorerOptions": "scorers.options",
    "bench_check": "bench.check",
    "bench_diff": "bench.diff",
    "bench_parity": "bench.parity",
    "bench_run": "bench.run",
    "ActingRelease": "acting.release.reader",
    "calibrate_acting": "acting.scoring",
    "load_calibration": "acting.calibration",
    "pack_release": "acting.release.pack",
    "release_dataset": "acting.release.builder",
    "score_acting": "acting.scoring",
    "verify_release": "acting.release.verify",
    "cache_info": "cache",
    "clear_cache": "cache",
    "compare": "analysis.compare",
    "doctor": "workflows.setup",
    "download": "workflows.setup",
    "generate": "runs.generate",
    "merge": "workflows.merge",
    "release_models": "models.loaded",
}

__all__ = ["CheckFailed", "InputError", "TTSEvalError", "UnavailableError", "__version__"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hf_ttseval' has no attribute {name!r}")
    return getattr(import_module(f"hf_ttseval.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
