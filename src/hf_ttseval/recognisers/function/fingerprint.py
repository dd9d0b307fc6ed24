"""A digest of a callable's code and of the values that it carries, the same in every process."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (type(None), int, float, complex, str, bytes, range, PurePath, Enum, np.generic)
_DEEPEST = 40


def fingerprint(value: Any) -> str:
    """It follows the user's own functions, classes and objects. A library's object counts by its type and weights."""
    return _digest(value, (), {})


def _digest(value: Any, path: tuple[int, ...], known: dict[int, tuple[Any, str]]) -> str:
    if isinstance(value, _PLAIN):
        return hashlib.sha256(ascii(value).encode()).hexdigest()
    if id(value) in path or len(path) > _DEEPEST:
        return "again"
    if id(value) not in known:
        digest = hashlib.sha256(type(value).__qualname__.encode())
        if isinstance(value, np.ndarray) and value.dtype != object:
            digest.update(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        else:
            parts = [_digest(part, (*path, id(value)), known) for part in _parts(value)]
            digest.update(" ".join(sorted(parts) if isinstance(value, set | frozenset) else parts).encode())
        known[id(value)] = (value, digest.hexdigest())  # holding the value keeps its id from being reused
    return known[id(value)][1]


def _parts(value: Any) -> Iterator[Any]:
    torch = sys.modules.get("torch")
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list | tuple | set | frozenset | np.ndarray):
        yield from value
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
    elif isinstance(value, FunctionType):
        yield from _function_parts(value)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, BuiltinFunctionType):
        yield from (value.__qualname__, value.__self__)
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, ModuleType):
        yield value.__name__
        if _is_users(value.__name__):
            yield {name: member for name, member in vars(value).items() if not name.startswith("__")}
    elif isinstance(value, type):
        yield value.__qualname__
        if _is_users(value.__module__):
            # pickle adds __slotnames__ to a class when it first meets one of its objects.
            yield {name: member for name, member in vars(value).items() if name not in ("__slotnames__", "__module__")}
            yield value.__bases__
    elif torch and isinstance(value, torch.Tensor):
        if not value.is_meta:
            yield hashlib.sha256(value.detach().cpu().float().contiguous().numpy().tobytes()).digest()
    else:
        yield from _object_parts(value, torch)


def _function_parts(function: FunctionType) -> Iterator[Any]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # not assigned yet
            yield None
    if _is_users(function.__globals__.get("__name__")):
        yield {name: function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__}


def _object_parts(value: Any, torch: Any) -> Iterator[Any]:
    attributes: Mapping[str, Any] = getattr(value, "__dict__", {})
    yield type(value)
    if torch and isinstance(value, torch.nn.Module):
        yield value.state_dict()
    if _is_users(type(value).__module__) or type(value).__name__ in ("SimpleNamespace", "Namespace"):
        yield dict(attributes)
        yield [getattr(value, slot, None) for slot in getattr(type(value), "__slots__", ())]
    else:
        # What a decorator wraps, and a pipeline's network.
        yield from (getattr(value, "__func__", None), attributes.get("__wrapped__"), attributes.get("model"))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_users(module_name: str | None) -> bool:
    """Whether a module is the user's own code, not Python's, an installed library's or ours."""
    package = (module_name or "").partition(".")[0]
    if package in sys.stdlib_module_names or package == "hf_ttseval":
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    if file is None or package == "__main__":  # wherever `python -m` found it
        return True
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return not installed and not Path(file).is_relative_to(sysconfig.get_path("purelib"))
