"""Decoding a clip, and the checks that decide whether it can be scored."""

import io
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import soundfile

from hf_ttseval.audio.clip import MAX_CHANNELS, MAX_RATE, MIN_RATE, Clip, as_clip
from hf_ttseval.audio.resample import resample_sinc
from hf_ttseval.errors import AudioError

MODEL_RATE = 16_000
MIN_SECONDS = 0.045  # two frames of the speaker network, the fewest it can pool
MAX_SECONDS = 600
SILENCE_PEAK = 1e-4  # -80 dBFS, three steps of 16-bit audio
MAX_PEAK = 100  # models overshoot 1 a little; only integer samples saved as floats get here
_UNKNOWN_FRAMES = 2**62


@dataclass(frozen=True, eq=False)
class Audio:
    """Decoded audio: float32 `samples` shaped (frames, channels), and the file they came from."""

    samples: np.ndarray
    rate: int
    encoded: bytes = field(default=b"", repr=False)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def silent(self) -> bool:
        """Whether no channel moves beyond -80 dBFS; a constant offset is silence too."""
        return bool(np.ptp(self.samples, axis=0).max() < 2 * SILENCE_PEAK)

    @cached_property
    def mono(self) -> np.ndarray:
        """The mean of the channels."""
        if self.samples.shape[1] == 1:
            return self.samples[:, 0]
        return self.samples.mean(axis=1, dtype=np.float64).astype(np.float32)

    @cached_property
    def mono_16k(self) -> np.ndarray:
        """The mean of the channels at 16 kHz, through the sinc filter."""
        return resample_sinc(self.mono, self.rate, MODEL_RATE)

    @cached_property
    def first_channel_16k(self) -> np.ndarray:
        if self.samples.shape[1] == 1:
            return self.mono_16k
        return resample_sinc(self.samples[:, 0], self.rate, MODEL_RATE)


def decode(clip: Clip) -> Audio:
    """Decode a clip, raising `AudioError` with the cause if no scorer could use it."""
    encoded = read_checked(clip)
    try:
        samples, rate = soundfile.read(io.BytesIO(encoded), dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise AudioError(f"the file is damaged ({error.error_string.strip('. ')})") from None
    if len(samples) < MIN_SECONDS * rate:
        raise AudioError(f"too short: {1000 * len(samples) / rate:.0f} ms, under {1000 * MIN_SECONDS:.0f} ms")
    if not np.isfinite(samples).all():
        raise AudioError("it holds NaN or infinite samples")
    if (peak := np.abs(samples).max()) > MAX_PEAK:
        raise AudioError(f"its samples reach {peak:.0f}; float audio must be scaled to [-1, 1]")
    return Audio(samples, rate, encoded)


def load_audio(value: Any, sampling_rate: int | None = None) -> Audio:
    """Decode any form of clip that `as_clip` accepts."""
    return decode(as_clip(value, sampling_rate))


def read_checked(clip: Clip) -> bytes:
    """A clip's bytes, read only once its header has passed, so that an endless clip costs nothing."""
    with clip.open() as file:
        _check_header(file)
        file.seek(0)
        return file.read()


def _check_header(file: BinaryIO) -> None:
    size = file.seek(0, io.SEEK_END)
    if size == 0:
        raise AudioError("the file is empty (0 bytes)")
    file.seek(0)
    try:
        with soundfile.SoundFile(file) as header:
            frames, rate, channels = header.frames, header.samplerate, header.channels
    except soundfile.LibsndfileError as error:
        raise AudioError(f"not audio that soundfile reads ({error.error_string.strip('. ')})") from None
    if frames >= _UNKNOWN_FRAMES or (frames == 0 and size > 512):
        raise AudioError("its header gives no length, as when a stream is saved unfinished; write the file again")
    if not MIN_RATE <= rate <= MAX_RATE or channels > MAX_CHANNELS:
        raise AudioError(
            f"{channels} channels at {rate} Hz; the limits are {MAX_CHANNELS} and {MIN_RATE}-{MAX_RATE} Hz"
        )
    if frames > MAX_SECONDS * rate:
        raise AudioError(f"too long: {frames / rate:.0f} s, over the limit of {MAX_SECONDS} s")
