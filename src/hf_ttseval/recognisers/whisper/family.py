"""Which Whisper, and how it hears a clip."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hf_ttseval.audio import MODEL_RATE, Audio, resample_fft
from hf_ttseval.errors import InputError
from hf_ttseval.files import read_json
from hf_ttseval.models.loaded import keep_loaded
from hf_ttseval.models.pretrained import Pretrained
from hf_ttseval.recognisers.base import Hearing, Recogniser

_WINDOW_SECONDS = 30


@dataclass(frozen=True)
class Decoding:
    search: str
    resampler: str
    window_seconds: int | None = None
    default_asr: str = "openai/whisper-large-v3"


DECODINGS = {
    "greedy": Decoding("greedy", "sinc"),
    "greedy-30s": Decoding("greedy", "fft", window_seconds=30),
    "beam-5": Decoding("faster-whisper-beam-5", "ffmpeg", default_asr="Systran/faster-whisper-large-v3"),
}


class WhisperRecogniser(Recogniser):
    def __init__(self, hearing: Hearing) -> None:
        super().__init__(hearing)
        self.decoding = DECODINGS[hearing.decoding or hearing.protocol_decoding]
        self.window_seconds = self.decoding.window_seconds
        self._greedy = self.decoding.search == "greedy"
        if not self._greedy and hearing.precision == "tf32":
            raise InputError("faster-whisper has no tf32 precision. Use float32 or float16.")

    def languages(self) -> Collection[str] | None:
        return None

    @cached_property
    def source(self) -> Pretrained:
        source = Pretrained.resolve(str(self.hearing.asr or self.decoding.default_asr), "--asr")
        if self._greedy and read_json(source.folder / "config.json").get("model_type") != "whisper":
            raise InputError(
                f"--asr: {self.hearing.asr} is not a transformers Whisper. "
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
            "precision": self.hearing.precision,
        }

    def identity(self, rate: int, seconds: float) -> str:
        """Only the settings that bear on this clip, so that protocols share a transcript where they must agree."""
        fields = {**self.signature_fields(), "lang": self.hearing.lang}
        if rate == MODEL_RATE:
            del fields["resampler"]
        if seconds <= _WINDOW_SECONDS:
            del fields["window"]
        return str(fields)

    def fetch(self) -> None:
        if not self._greedy:
            from hf_ttseval.recognisers.whisper.beam import import_faster_whisper

            import_faster_whisper()
        self.source.fetch()

    def load(self) -> Any:
        runtime = self.hearing.runtime()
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
            return [model.transcribe(clip.encoded, self.hearing.lang) for clip in clips]
        waves = [self._wave(clip) for clip in clips]
        return model.transcribe(waves, drafts or [""] * len(clips), self.hearing.lang, self.hearing.plain)

    def _wave(self, clip: Audio) -> np.ndarray:
        wave = resample_fft(clip.mono, clip.rate, MODEL_RATE) if self.decoding.resampler == "fft" else clip.mono_16k
        return wave[: self.decoding.window_seconds * MODEL_RATE] if self.decoding.window_seconds else wave
