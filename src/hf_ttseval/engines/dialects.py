"""How the servers of `POST /v1/audio/speech` differ in what they are sent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_SAMPLING = ("temperature", "top_k", "top_p", "repetition_penalty")


@dataclass(frozen=True)
class Dialect:
    """One server's spelling.

    Attributes:
        fields: Where each request field goes in the body; a dot reaches into an object.
        reference: How a reference voice is sent: as a `path`, a `data-url` or a `base64` object.
        streaming: What the body holds to ask for a stream.
        offline: What it holds to ask for none.
        stream_formats: The kinds of stream on offer, the default first.
        rate: The rate of raw PCM, if the server has only one and does not state it.
    """

    fields: Mapping[str, str] = field(default_factory=dict)
    reference: str = "data-url"
    streaming: Mapping[str, Any] = field(default_factory=lambda: {"stream": True})
    offline: Mapping[str, Any] = field(default_factory=dict)
    stream_formats: tuple[str, ...] = ("sse", "audio")
    rate: int | None = None


_OMNI = {"seed": "seed", "max_tokens": "max_new_tokens", "voice_ref": "ref_audio", "reference_text": "ref_text"}

DIALECTS = {
    "generic": Dialect({"seed": "seed", "voice": "voice", "instructions": "instructions"}, offline={"stream": False}),
    "openai": Dialect(
        {"voice": "voice", "instructions": "instructions"}, streaming={}, stream_formats=("audio", "sse"), rate=24_000
    ),
    "audio.cpp": Dialect(
        {
            **{name: name for name in ("seed", "max_tokens", "voice", "voice_ref", "reference_text")},
            **{name: f"options.{name}" for name in (*_SAMPLING, "min_p", "text_chunk_size", "text_chunk_mode")},
        },
        reference="path",
    ),
    "vllm-omni": Dialect({**_OMNI, "voice": "voice", **{name: f"extra_params.{name}" for name in _SAMPLING}}),
    "sglang-omni": Dialect(
        {**_OMNI, "voice": "voice", **{name: name for name in _SAMPLING}}, stream_formats=("audio",)
    ),
    "kokoro": Dialect({"voice": "voice"}, offline={"stream": False}, stream_formats=("audio",), rate=24_000),
}
