"""Keeps one model of each kind loaded between calls."""

import gc
import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_models: dict[str, tuple[Hashable, Any]] = {}


def keep_loaded(kind: str, identity: Hashable, load: Callable[[], T]) -> T:
    """The loaded model of this kind if it has this identity; otherwise it makes room for a new one."""
    if kind not in _models or _models[kind][0] != identity:
        _models.pop(kind, None)
        _models[kind] = (identity, load())
    return _models[kind][1]


def release_models() -> None:
    """Free the memory of every scoring model, for instance before training goes on."""
    _models.clear()
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
