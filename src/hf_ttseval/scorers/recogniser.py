"""The speech recogniser behind WER: which Whisper, and how it hears a clip."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hf_ttseval.audio import MODEL_RATE, Audio, resample_fft
from hf_ttseval.errors import InputError
from hf_ttseval.files import read_json
from hf_ttseval.models.loaded import keep_loaded
from hf_ttseval.models.pretrained import Pretrained
from hf_ttseval.scorers.base import ClipFacts
from hf_ttseval.scorers.options import ScorerOptions
from hf_ttseval.scorers.protocols import DECODINGS

_WINDOW_SECONDS = 30


class Recogniser:
    """Transcribes with `options.asr` in `options.lang`. The model is loaded on first use and stays loaded."""

    def __init__(self, options: ScorerOptions, decoding: str = "greedy") -> None:
        self._options = options
        self._lang = options.lang or "en"
        self.decoding = DECODINGS[decoding]
        self._greedy = self.decoding.search == "greedy"

    @cached_property
    def source(self) -> Pretrained:
        source = Pretrained.resolve(self._options.asr or self.decoding.default_asr, "--asr")
        if self._greedy and read_json(source.folder / "config.json").get("model_type") != "whisper":
            raise InputError(
                f"--asr: {self._options.asr} is not a transformers Whisper. "
                "To score another recogniser's output, pass it with --transcripts FILE."
            )
        return source

    def signature_fields(self) -> dict[str, str]:
        window = self.decoding.window_seconds
        return {
            "asr": self.source.label,
            "decoding": self.decoding.search,
            "window": f"{window}s" if window else "whole",
            "resampler": self.decoding.resampler,
            "precision": self._options.precision,
        }

    def identity(self, facts: ClipFacts) -> str:
        """Only the settings that bear on this clip, so that protocols share a transcript where they must agree."""
        fields = {**self.signature_fields(), "lang": self._lang}
        if facts.rate == MODEL_RATE:
            del fields["resampler"]
        if facts.seconds <= _WINDOW_SECONDS:
            del fields["window"]
        return str(fields)

    def fetch(self) -> None:
        if not self._greedy:
            from hf_ttseval.recognisers.whisper.beam import import_faster_whisper

            import_faster_whisper()
        self.source.fetch()

    def load(self) -> Any:
        runtime = self._options.runtime()
        identity = (self.source.label, self._greedy, runtime)
        if self._greedy:
            from hf_ttseval.recognisers.whisper.greedy import Whisper

            return keep_loaded("whisper", identity, lambda: Whisper(self.source.fetch(), runtime))
        from hf_ttseval.recognisers.whisper.beam import BeamWhisper

        return keep_loaded("whisper", identity, lambda: BeamWhisper(self.source, runtime))

    def transcribe(self, clips: Sequence[Audio], drafts: Sequence[str] | None = None) -> list[str]:
        """Raw transcripts. `drafts`, what the clips should say, change the time taken and nothing else."""
        model = self.load()
        if not self._greedy:
            return [model.transcribe(clip.encoded, self._lang) for clip in clips]
        waves = [self._wave(clip) for clip in clips]
        return model.transcribe(waves, drafts or [""] * len(clips), self._lang, self._options.plain)

    def _wave(self, clip: Audio) -> np.ndarray:
        wave = resample_fft(clip.mono, clip.rate, MODEL_RATE) if self.decoding.resampler == "fft" else clip.mono_16k
        return wave[: self.decoding.window_seconds * MODEL_RATE] if self.decoding.window_seconds else wave
