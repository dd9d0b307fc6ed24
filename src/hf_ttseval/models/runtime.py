"""Where and in what precision a network runs."""

import contextlib
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch

from hf_ttseval.errors import InputError, UnavailableError, brief

Item = TypeVar("Item")
Result = TypeVar("Result")
Network = TypeVar("Network", bound=torch.nn.Module)

_HALF_TYPES = {"bfloat16": torch.bfloat16, "float16": torch.float16}


def pick_device(name: str | None = None) -> torch.device:
    """The named device, checked; by default the GPU if there is one."""
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(str(name))
    except RuntimeError:
        raise InputError(f"Unknown device {name!r}. Use cpu, cuda, cuda:N or mps.") from None
    try:
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise UnavailableError(f"The device {name} is not available ({brief(error)}). Use --device cpu.") from None
    return device


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str = "float32"

    def place(self, network: Network) -> Network:
        """Move a network here for inference."""
        network.requires_grad_(False).eval().to(self.device, torch.float32)
        if self.precision in _HALF_TYPES:
            for layer in network.modules():
                if isinstance(layer, torch.nn.Linear):  # autocast would otherwise convert these at every call
                    layer.to(_HALF_TYPES[self.precision])
        return network

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Inference in exactly this precision, whatever a training loop around us has switched on."""
        half_type = _HALF_TYPES.get(self.precision)
        with (
            torch.inference_mode(),
            torch.autocast(self.device.type, dtype=half_type, enabled=half_type is not None),
            _tf32(self.precision == "tf32") if self.device.type == "cuda" else contextlib.nullcontext(),
        ):
            yield


@contextlib.contextmanager
def own_random_state(seed: int | None = None) -> Iterator[None]:
    """Leaves the global generators as they were, for a training loop around us. `seed` seeds torch's CPU one inside."""
    python, numpy = random.getstate(), np.random.get_state()
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices=gpus):
            if seed is not None:
                torch.default_generator.manual_seed(seed)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


@contextlib.contextmanager
def _tf32(allowed: bool) -> Iterator[None]:
    # cuDNN uses TF32 by default. torch 2.9 replaced the switches, and refuses reads that mix the two kinds.
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    switches: list[tuple[object, str, object]]
    if hasattr(cudnn, "conv"):
        switches = [(part, "fp32_precision", "tf32" if allowed else "ieee") for part in (matmul, cudnn.conv, cudnn.rnn)]  # type: ignore[attr-defined]
    else:
        switches = [(part, "allow_tf32", allowed) for part in (matmul, cudnn)]
    before = [(part, name, getattr(part, name)) for part, name, _ in switches]
    try:
        for switch in switches:
            setattr(*switch)
        yield
    finally:
        for switch in before:
            setattr(*switch)


class ShrinkingBatches(Generic[Item, Result]):
    """Runs a function over batches, and keeps to smaller ones once the device has run out of memory."""

    def __init__(self, function: Callable[[Sequence[Item]], list[Result]], size: int = 2**16) -> None:
        self._function = function
        self.size = size

    def __call__(self, items: Sequence[Item]) -> list[Result]:
        results: list[Result] = []
        while batch := items[len(results) : len(results) + self.size]:
            try:
                results += self._function(batch)
                continue
            except torch.cuda.OutOfMemoryError:
                if len(batch) == 1:
                    raise UnavailableError(
                        "The GPU ran out of memory on a single clip. Free some, score one metric at a time, "
                        "or use --device cpu."
                    ) from None
            # Outside the handler, where the failed batch's tensors are no longer held by the traceback.
            self.size = len(batch) // 2
            torch.cuda.empty_cache()
        return results
