"""A transformers text-to-speech pipeline."""

from pathlib import Path
from typing import Any

from hf_ttseval.engines.base import Engine, Events, Request, take_option
from hf_ttseval.engines.python_object import to_chunk
from hf_ttseval.errors import InputError
from hf_ttseval.models.pretrained import Pretrained

_GENERATE_NAMES = {
    "max_tokens": "max_new_tokens",
    **{name: name for name in ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")},
}
_PIPELINE_ARGUMENTS = ("forward_params", "generate_kwargs", "preprocess_params")
_DTYPES = ("float32", "float16", "bfloat16")


class PipelineEngine(Engine):
    """`model` is a name, a folder or a loaded pipeline. Other options are arguments of the model's own call."""

    family = "transformers"

    def __init__(self, model: Any, options: dict[str, Any]) -> None:
        if isinstance(model, str):
            source = Pretrained.resolve(model, "--engine")
            self._pipeline, label = _load(source, options), source.label
        else:
            self._pipeline, label = model, Path(model.model.name_or_path).name or type(model.model).__name__
        network = self._pipeline.model
        # SpeechT5 has a generate() too, but it makes a spectrogram and takes no sampling settings.
        self._generates = network.can_generate() and getattr(self._pipeline, "vocoder", None) is None
        self._arguments = self._sort_options(options)
        self.model, self.backend = f"transformers:{label}", self._pipeline.device.type
        self.uses = ["seed", *(_GENERATE_NAMES if self._generates else ())]
        by_default = getattr(getattr(network, "generation_config", None), "do_sample", False)
        do_sample = self._arguments["generate_kwargs"].get("do_sample", by_default)
        self.samples = bool(do_sample or getattr(network, "noise_scale", 0))

    def speak(self, request: Request, stream: bool) -> Events:
        import torch

        arguments = {name: dict(values) for name, values in self._arguments.items()}
        arguments["generate_kwargs"] |= {
            _GENERATE_NAMES[name]: value for name, value in request.fields.items() if name in _GENERATE_NAMES
        }
        device = self._pipeline.device
        # Forked, so that a training loop that lends us its pipeline keeps its own random state.
        with torch.random.fork_rng([device] if device.type == "cuda" else [], enabled=request.seed is not None):
            if request.seed is not None:
                torch.manual_seed(request.seed)
            output = self._pipeline(request.text, **arguments)
        yield to_chunk(output)

    def _sort_options(self, options: dict[str, Any]) -> dict[str, dict[str, Any]]:
        arguments: dict[str, dict[str, Any]] = {name: {} for name in _PIPELINE_ARGUMENTS}
        for option, value in options.items():
            group, _, name = option.rpartition(".")
            if group and group not in arguments:
                raise InputError(f"--option {option}: before the dot, use one of {', '.join(_PIPELINE_ARGUMENTS)}.")
            if name in arguments:
                arguments[name] |= value
                continue
            if isinstance(value, str) and value.endswith(".npy"):  # a speaker embedding, for one
                import numpy as np
                import torch

                value = torch.from_numpy(np.atleast_2d(np.load(value)))
            group = group or ("generate_kwargs" if self._generates else "forward_params")
            arguments[group][_GENERATE_NAMES.get(name, name)] = value
        return arguments


def _load(source: Pretrained, options: dict[str, Any]) -> Any:
    import torch
    import transformers

    from hf_ttseval.models.runtime import pick_device

    if (dtype := take_option(options, "dtype", str, "float32")) not in _DTYPES:
        raise InputError(f"--option dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}.")
    if threads := take_option(options, "threads", int):
        torch.set_num_threads(threads)
    dtype_keyword = "torch_dtype" if transformers.__version__.startswith("4.") else "dtype"
    return transformers.pipeline(
        "text-to-speech",
        model=source.repo or str(source.folder),
        revision=source.folder.name if source.repo else None,
        device=pick_device(take_option(options, "device", str)),
        trust_remote_code=take_option(options, "trust_remote_code", bool, False),
        **{dtype_keyword: getattr(torch, dtype)},
    )
