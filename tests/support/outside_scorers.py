"""Two scorers as another package would write them, from the public names alone."""

from pathlib import Path
from typing import Literal

import numpy as np

from hf_ttseval import AudioError, Metric, Options, Scorer

#: The batches that `Headroom` has been given, by their sizes.
BATCHES = []


class Headroom(Scorer):
    """How far a clip's peak stays below a ceiling. It does not apply to silence, and cannot be taken of a long clip."""

    name = "headroom"

    class Config(Options):
        ceiling: float = 1.0
        longest: float = 10.0
        of: Literal["peak", "rms"] = "peak"
        table: Path | None = None
        tags: list[str] | None = None

    def metrics(self):
        return [
            Metric("headroom", "Headroom", self.name, higher_is_better=True, unit="dB"),
            Metric("headroom_spread", "Spread", self.name, higher_is_better=False, unit="dB", corpus=True),
        ]

    def measure(self, clips, texts):
        BATCHES.append(len(clips))
        if any(clip.seconds > self.config.longest for clip in clips):
            raise AudioError("too long to meter")
        level = {"peak": lambda wave: np.abs(wave).max(), "rms": np.std}[self.config.of]
        return [None if clip.silent else level(clip.mono) for clip in clips]

    def score(self, case, clip, prompt):
        return {"headroom": None if clip.value is None else 20 * np.log10(self.config.ceiling / clip.value)}

    def floor(self, case):
        return {"headroom": 0.0}

    @classmethod
    def summarize(cls, rows):
        values = [row["headroom"] for row in rows if row["headroom"] is not None]
        return {"headroom_spread": max(values) - min(values) if values else None}


class SignalToNoise(Scorer):
    """The real recording's energy against that of the clip's difference from it."""

    name = "snr"
    needs_recording = True

    def metrics(self):
        return [Metric("snr", "SNR", self.name, higher_is_better=True, unit="dB")]

    def measure_samples(self, samples):
        pairs = [(sample.recording.mono, sample.audio.mono) for sample in samples]
        return [[np.sum(real**2), np.sum((real - made) ** 2)] for real, made in pairs]

    def score(self, case, clip, prompt):
        signal, noise = clip.value
        return {"snr": 10 * np.log10(signal / noise) if noise else np.inf}

    def floor(self, case):
        return {"snr": 0.0}
