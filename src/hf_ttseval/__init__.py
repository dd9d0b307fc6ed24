"""Reproducible text-to-speech evaluation, the Hugging Face way.

Names resolve on first use, so importing the package loads neither torch nor `evaluate`.
"""

from importlib import import_module
from typing import Any

from hf_ttseval.errors import CheckFailed, InputError, TTSEvalError, UnavailableError
from hf_ttseval.version import __version__

_HOMES = {
    "ActingRelease": "acting.release.reader",
    "Chunk": "engines.base",
    "Ending": "engines.base",
    "Engine": "engines.base",
    "Metric": "scorers.base",
    "Request": "engines.base",
    "Run": "runs.folder",
    "Scorer": "scorers.base",
    "ScorerOptions": "scorers.options",
    "bench_check": "bench.check",
    "bench_diff": "bench.diff",
    "bench_parity": "bench.parity",
    "bench_run": "bench.run",
    "cache_info": "cache",
    "calibrate_acting": "acting.scoring",
    "clear_cache": "cache",
    "compare": "comparison",
    "demo": "workflows.demo",
    "describe_list": "workflows.lists",
    "doctor": "workflows.setup",
    "download": "workflows.setup",
    "export_lists": "hub.list_repo",
    "generate": "generation.generate",
    "install_metrics": "modules.install",
    "list_dataset": "lists.builder",
    "load": "modules.install",
    "load_calibration": "acting.calibration",
    "load_list": "lists.load",
    "load_run": "runs.folder",
    "load_validation": "gates.results",
    "merge": "workflows.merge",
    "named_lists": "workflows.lists",
    "pack_release": "acting.release.pack",
    "publish": "workflows.publish",
    "push_lists": "hub.list_repo",
    "push_metrics": "hub.spaces",
    "release_dataset": "acting.release.builder",
    "release_models": "models.loaded",
    "score": "workflows.score",
    "score_acting": "acting.scoring",
    "split_list": "workflows.lists",
    "validate": "workflows.validate",
    "verify_release": "acting.release.verify",
    "write_report": "report",
}

__all__ = ["CheckFailed", "InputError", "TTSEvalError", "UnavailableError", "__version__"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hf_ttseval' has no attribute {name!r}")
    return getattr(import_module(f"hf_ttseval.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
