"""`Clip`, which is a path or the bytes of an audio file, and converting every other form of audio to one."""

import contextlib
import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from hf_ttseval.audio.blocks import BLOCK
from hf_ttseval.audio.limits import MAX_BYTES, MAX_CHANNELS, MAX_RATE, MIN_RATE
from hf_ttseval.core.errors import AudioError, InputError
from hf_ttseval.core.files import expand_home

AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aac"),
    *(".aiff", ".aif", ".au", ".caf", ".w64", ".rf64"),
)
_SUFFIX_BY_MAGIC = {
    rb"RIFF": ".wav",
    rb"fLaC": ".flac",
    rb"OggS": ".ogg",
    rb"....ftyp": ".m4a",
    rb"\xff[\xf0\xf1\xf8\xf9]": ".aac",
    rb"ID3|\xff[\xe2-\xfd]": ".mp3",
    rb"FORM": ".aiff",
    rb"\.snd": ".au",
    rb"caff": ".caf",
    rb"riff": ".w64",
    rb"RF64": ".rf64",
}


@dataclass(frozen=True)
class Clip:
    """Encoded audio that is read only when needed. `data` is used if both fields are set."""

    path: Path | None = None
    data: bytes | None = field(default=None, repr=False)

    @property
    def file(self) -> Path | None:
        """The clip's file. For a `SegmentClip`, this is the longer file that holds the segment."""
        return self.path

    def open(self) -> BinaryIO:
        if self.data is not None:
            return io.BytesIO(self.data)
        try:
            if self.path is None:
                raise AudioError("no audio")
            return self.path.open("rb")
        except FileNotFoundError:
            raise AudioError("no audio file") from None
        except OSError as error:
            raise AudioError(f"the file cannot be read: {error.strerror}") from None

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()


def file_blocks(file: BinaryIO) -> Iterator[bytes]:
    try:
        yield from iter(lambda: file.read(BLOCK), b"")
    except OSError as error:
        raise AudioError(f"the file cannot be read: {error.strerror}") from None


def wav_bytes(samples: np.ndarray, rate: int, subtype: str = "FLOAT") -> bytes:
    """A WAV file of `samples`, shaped (frames,) or (frames, channels). Equal samples give equal bytes."""
    buffer = io.BytesIO()
    if subtype == "FLOAT":
        # libsndfile stamps float files with the time of writing, which would defeat caching by content.
        from scipy.io import wavfile

        wavfile.write(buffer, rate, np.ascontiguousarray(samples, dtype=np.float32))
    else:
        soundfile.write(buffer, samples, rate, format="WAV", subtype=subtype)
    return buffer.getvalue()


def as_clip(value: Any, sampling_rate: int | None = None) -> Clip:
    """Accept a path, bytes, `(array, rate)`, an array or tensor with `sampling_rate`, or a `datasets` audio value."""
    if isinstance(value, Clip):
        return value
    if isinstance(value, str | os.PathLike):
        return Clip(path=expand_home(value))
    if isinstance(value, bytes | bytearray | memoryview):
        return Clip(data=bytes(value))
    if hasattr(value, "get_all_samples"):  # a torchcodec decoder
        decoded = value.get_all_samples()
        return _from_array(decoded.data, decoded.sample_rate)
    if isinstance(value, Mapping):
        return _from_mapping(value, sampling_rate)
    if _is_array_with_rate(value):
        return _from_array(*value)
    if isinstance(value, tuple) and _is_array_with_rate(value[::-1]):  # Gradio's order
        return _from_array(*value[::-1])
    if isinstance(value, list) or hasattr(value, "shape"):
        return _from_array(value, sampling_rate)
    raise InputError(
        f"Expected a clip (a path, bytes, (array, rate) or a datasets audio value), found {type(value).__name__}."
    )


def with_content(clip: Clip) -> Clip:
    """The clip with the bytes that its file has now. A file that is missing or too large to hold stays a path."""
    if clip.path and clip.data is None:
        with contextlib.suppress(OSError):
            if clip.path.is_file() and clip.path.stat().st_size <= MAX_BYTES:
                return Clip(clip.path, clip.path.read_bytes())
    return clip


def as_clips(
    values: Any, sampling_rate: int | None = None, name: str = "predictions", gaps: bool = False
) -> list[Clip]:
    """Accept a sequence of clips or a whole `datasets` column.

    `name` is the argument's name in error messages. With `gaps`, None is accepted as a missing clip.
    """
    if (
        isinstance(values, str | bytes | Mapping | os.PathLike)
        or not isinstance(values, Iterable)
        or _is_array_with_rate(values)
    ):
        raise InputError(f"{name} must be a list of clips.", "Put a single clip in brackets.", resource=name)
    clips = []
    digests: dict[Path, str | None] = {}
    for index, value in enumerate(_without_decoding(values)):
        try:
            clips.append(clip := Clip() if gaps and value is None else as_clip(value, sampling_rate))
            if isinstance(values, Iterator):
                _refuse_rewritten_file(clip, digests)
        except InputError as error:
            raise InputError(f"{name}[{index}]: {error.cause}", error.remedy, resource=name) from None
    return clips


def _refuse_rewritten_file(clip: Clip, digests: dict[Path, str | None]) -> None:
    """Files are read only when they are scored, so a generator that reuses one path would give its last clip to all."""
    if clip.path and clip.data is None and digests.setdefault(clip.path, digest := clip_digest(clip)) != digest:
        raise InputError(
            f"{clip.path} was written again, so an earlier clip is lost.",
            "Give each clip its own file, or give its samples.",
        )


def _without_decoding(values: Any) -> Iterable[Any]:
    """Turn off the decoding of a `datasets` audio column, which would need torchcodec and might resample."""
    source, column = getattr(values, "source", None), getattr(values, "column_name", None)
    feature: Any = (getattr(source, "features", None) or {}).get(column)
    if source is not None and getattr(feature, "decode", False) and hasattr(source, "cast_column"):
        return source.cast_column(column, replace(feature, decode=False))[column]
    return values


def _is_array_with_rate(value: Any) -> bool:
    return (
        isinstance(value, tuple | list)
        and len(value) == 2
        and isinstance(value[1], Real)
        and (isinstance(value[0], list) or getattr(value[0], "ndim", 0) > 0)
    )


def _from_mapping(value: Mapping[str, Any], sampling_rate: int | None) -> Clip:
    for key in ("array", "audio"):  # a datasets row; the output of a transformers pipeline
        if value.get(key) is not None:
            return _from_array(value[key], value.get("sampling_rate", sampling_rate))
    if value.get("bytes") is not None:
        return Clip(data=bytes(value["bytes"]))
    if value.get("path"):
        return Clip(path=Path(value["path"]))
    raise InputError(f"An audio value needs 'array', 'bytes' or 'path'; found {list(value)}.")


def _from_array(array: Any, rate: Any) -> Clip:
    if rate is None:
        raise InputError(
            "An array has no sampling rate.", "Pass (array, rate), or sampling_rate=.", resource="sampling_rate"
        )
    if not isinstance(rate, Real) or not MIN_RATE <= float(rate) <= MAX_RATE or float(rate) % 1:
        raise InputError(f"The sampling rate must be a whole number from {MIN_RATE} to {MAX_RATE}, not {rate!r}.")
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() else array
    try:
        samples = np.asarray(array)
    except ValueError:
        raise InputError("The samples do not form an array.") from None
    if samples.dtype in (np.int16, np.int32):
        samples = samples / -float(np.iinfo(samples.dtype).min)
    elif samples.dtype.kind != "f":
        raise InputError(f"Samples must be floats in [-1, 1], int16 or int32, not {samples.dtype}.")
    if samples.ndim > 1:
        samples = np.atleast_1d(samples.squeeze())
    if samples.ndim == 2 and 0 < samples.shape[0] < samples.shape[1]:
        samples = samples.T
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and not 0 < samples.shape[1] <= MAX_CHANNELS):
        raise InputError(f"Expected one clip of up to {MAX_CHANNELS} channels, found shape {np.shape(array)}.")
    return Clip(data=wav_bytes(samples, int(float(rate))))


def clip_digest(clip: Clip) -> str | None:
    """The SHA-256 of the clip's bytes, or None if they cannot be read."""
    digest = hashlib.sha256()
    try:
        with clip.open() as file:
            for block in file_blocks(file):
                digest.update(block)
    except AudioError:
        return None
    return digest.hexdigest()


def clip_suffix(clip: Clip) -> str:
    """The file extension for a clip's format, from its path or its first bytes."""
    if clip.path:
        return clip.path.suffix
    data = clip.data or b""
    return next((suffix for magic, suffix in _SUFFIX_BY_MAGIC.items() if re.match(magic, data, re.DOTALL)), ".audio")
