"""The options that scorers are built from. Each field has a flag and an `evaluate` keyword of the same name."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from hf_ttseval.errors import InputError, unknown_name
from hf_ttseval.files import PathLike

if TYPE_CHECKING:
    from hf_ttseval.models.runtime import Runtime

PRECISIONS = ("float32", "tf32", "bfloat16", "float16")


@dataclass(frozen=True)
class ScorerOptions:
    """None means the published default.

    Attributes:
        protocol: A preset of `decoding`, `text_rules` and `aggregate`: en-v2, seed-tts-eval, f5-tts or unicode.
        asr: A Whisper, as `org/name`, `org/name@revision` or a folder.
        decoding: greedy (the whole clip), greedy-30s (as seed-tts-eval) or beam-5 (as F5-TTS).
        text_rules: The name of a set of rules, or a rules file.
        aggregate: pooled or mean.
        lang: The language; by default the list's.
        transcripts: Another recogniser's output in place of Whisper's: a file, or a mapping from id to text.
        sim_weights: A SIM-o checkpoint file.
        utmos_weights: A UTMOS checkpoint file.
        device: By default the GPU if there is one.
        precision: float32, or tf32, bfloat16 or float16, which change the signature.
        plain: Use transformers' stock code, one clip at a time, in place of the fast path.
        batch_size: Clips measured together.
        scorer_options: Settings of other scorers, such as `{"sim_ecapa.model": folder}`.
    """

    protocol: str | None = None
    asr: PathLike | None = None
    decoding: str | None = None
    text_rules: PathLike | None = None
    aggregate: str | None = None
    lang: str | None = None
    transcripts: PathLike | Mapping[str, str] | None = None
    sim_weights: PathLike | None = None
    utmos_weights: PathLike | None = None
    device: str | None = None
    precision: str = "float32"
    plain: bool = False
    batch_size: int | None = None
    scorer_options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise unknown_name("precision", self.precision, PRECISIONS)
        if self.batch_size is not None and self.batch_size < 1:
            raise InputError(f"The batch size must be at least 1, not {self.batch_size}.")
        if self.asr is not None and not isinstance(self.asr, str | os.PathLike):
            raise InputError(f"asr must be a model's name or folder, not {type(self.asr).__name__}.")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "ScorerOptions":
        """Like the constructor, but a misspelt keyword is answered with the nearest names."""
        known = [option.name for option in fields(cls)]
        for name in keywords:
            if name not in known:
                raise unknown_name("option", name, known)
        return cls(**{name: value for name, value in keywords.items() if value is not None})

    def runtime(self) -> "Runtime":
        """The device and precision. This imports torch."""
        from hf_ttseval.models.runtime import Runtime, pick_device

        return Runtime(pick_device(self.device), self.precision)
