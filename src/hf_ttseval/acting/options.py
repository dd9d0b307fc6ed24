"""How takes are measured from their audio."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from hf_ttseval.acting.take import MEASUREMENTS
from hf_ttseval.acting.values import as_flag, as_number
from hf_ttseval.errors import InputError, unknown_name
from hf_ttseval.files import PathLike
from hf_ttseval.scorers.options import ScorerOptions

DEFAULT_ALIGNER = "facebook/wav2vec2-base-960h"

_CHOICES = {"burst_classifier": ("commercial", "v2"), "long_audio": ("start", "end")}


@dataclass(frozen=True)
class MeasureOptions:
    """Build it with `from_keywords`, which checks the values.

    Attributes:
        measure: The measurements that may be made, as a list or separated by commas; `none` for none.
        asr: A Whisper's name or folder; by default whisper-large-v3.
        aligner: A transformers CTC model with a vocabulary of characters.
        alignment_confidence: A sentence whose letters have a lower mean probability counts as not aligned.
        laion_models: A folder with a copy of each LAION repository under its name; by default the Hub is used.
        trust_remote_code: Let the VoiceCLAP repository run its own code.
        burst_classifier: `commercial` (17 classes) or `v2` (83).
        long_audio: Which 30 s of a longer take the emotion and voice models hear: the `start` or the `end`.
        lang: The language of requests that state none; by default English.
        chunk_size: Takes measured together. Each holds 4.6 MB while the emotion heads pass over the chunk.
    """

    measure: tuple[str, ...] = MEASUREMENTS
    asr: PathLike | None = None
    aligner: PathLike = DEFAULT_ALIGNER
    alignment_confidence: float = 0.4
    laion_models: PathLike | None = None
    trust_remote_code: bool = False
    burst_classifier: str = "commercial"
    long_audio: str = "start"
    lang: str | None = None
    device: str | None = None
    chunk_size: int = 96

    @classmethod
    def names(cls) -> list[str]:
        return [option.name for option in fields(cls)]

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "MeasureOptions":
        if unknown := [name for name in keywords if name not in cls.names()]:
            raise unknown_name("option", unknown[0], cls.names())
        return cls(**{name: _checked(name, value) for name, value in keywords.items() if value is not None})

    def scorer_options(self, lang: str | None = None) -> ScorerOptions:
        return ScorerOptions(asr=self.asr, lang=lang, device=self.device)


def _checked(name: str, value: Any) -> Any:
    if name in _CHOICES and value not in _CHOICES[name]:
        raise unknown_name(name, value, _CHOICES[name])
    if name == "chunk_size" and not (isinstance(value, int) and value > 0):
        raise InputError(f"The chunk size must be a whole number from 1, not {value!r}.")
    if name == "alignment_confidence":
        return as_number(value, name, 0, 1) or 0.0
    if name == "trust_remote_code":
        return as_flag(value, name)
    return _measurements(value) if name == "measure" else value


def _measurements(written: str | Iterable[str]) -> tuple[str, ...]:
    names = [name.strip() for name in (written.split(",") if isinstance(written, str) else written)]
    if unknown := [name for name in names if name not in (*MEASUREMENTS, "none")]:
        raise unknown_name("measurement", unknown[0], [*MEASUREMENTS, "none"])
    return tuple(name for name in MEASUREMENTS if name in names)
