"""The audio of the report: embedded MP3 previews, links to the original files, and waveform outlines."""

import base64
import contextlib
import io
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np
import soundfile

from hf_ttseval.audio import Clip, decode, resample_sinc
from hf_ttseval.audio.blocks import excerpt
from hf_ttseval.audio.decode import Audio
from hf_ttseval.audio.encoded import DECODER_VERSION
from hf_ttseval.audio.segment import Segment, SegmentClip
from hf_ttseval.core.cache import PREVIEWS
from hf_ttseval.core.errors import AudioError, InputError
from hf_ttseval.core.files import sha256_file, write_file
from hf_ttseval.core.resources import cache_dir
from hf_ttseval.report.clips import ClipIndex
from hf_ttseval.report.columns import voice_column
from hf_ttseval.report.sharing import SharingPolicy
from hf_ttseval.runs.clip_files import has_changed, scored_at
from hf_ttseval.runs.folder import Run
from hf_ttseval.scorers.base import Row

#: A longer clip is embedded in stretches, and a longer prompt is cut.
PREVIEW_SECONDS = 60
#: `score` always writes a report, so the audio that is decoded for waveforms is capped.
_MAX_WAVEFORM_CLIPS, _MAX_WAVEFORM_SECONDS = 200, 1800
_MP3_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000)
_MISSING, _CHANGED = "The file is not there any more.", "The file has changed since it was scored."
_NOT_LINKED = "A link to this file would show a person's name. To link it, pass --embed-private to `ttseval report`."
_NOT_A_FILE = "This prompt is not an audio file."
_BARS = 128
#: A timeline can be zoomed, so its outline has more bars: four a second for an hour.
_BARS_PER_SECOND, _MAX_BARS, _BARS_PER_READ = 10, 14_400, 100
_MAX_WHOLE_SECONDS = 300
#: Stretches are compressed harder than whole clips, so that hundreds of marks fit.
_STRETCH_RATE, _STRETCH_COMPRESSION = 16_000, 0.9
_WHOLE_BYTES_PER_SECOND, _STRETCH_BYTES_PER_SECOND = 8000, 4000  # of speech, in base 64
_HEIGHTS = "0123456789abcdefghijklmnopqrstuvwxyz"


class _AudioFile(NamedTuple):
    """A clip's file. `sha256` is the digest of the scored audio, or None if no scorer read the file."""

    path: str
    sha256: str | None


class Stretch(NamedTuple):
    """A part of a clip, in seconds."""

    clip: ClipIndex
    start: float
    end: float


class _Reader:
    """Reads a file only when its samples are needed, and raises `AudioError` unless it is the file that was scored."""

    def __init__(self, file: _AudioFile, seconds: float = 0) -> None:
        self.file, self.seconds = file, seconds

    @cached_property
    def digest(self) -> str:
        return self.file.sha256 or sha256_file(Path(self.file.path))

    @cached_property
    def _path(self) -> Path:
        if self.file.sha256 and sha256_file(Path(self.file.path)) != self.file.sha256:
            raise AudioError(_CHANGED)
        return Path(self.file.path)

    @cached_property
    def whole(self) -> Audio:
        return decode(Clip(self._path))

    @cached_property
    def _can_seek(self) -> bool:
        """Seeking is inexact in a lossy format, and a header that scoring repaired hides some of the samples."""
        with contextlib.suppress(soundfile.LibsndfileError):
            header = soundfile.info(self._path)
            return header.subtype.startswith(("PCM", "FLOAT", "DOUBLE")) and abs(header.duration - self.seconds) < 0.01
        return False

    def part(self, start: float, end: float) -> Audio:
        if self._can_seek:
            return Audio(*SegmentClip(self._path, Segment(start, end - start)).samples())
        rate = self.whole.rate
        return Audio(excerpt(self.whole.samples, round(start * rate), round(end * rate)), rate)


class ReportAudio:
    """Gives each clip's source as `{"embedded": n}`, `{"folder": n, "name": ...}` or `{"absent": reason}`.

    `n` is a position in `embedded` or in `folders`. A file that has changed since it was scored is absent. A clip
    that is embedded in parts has `stretches`, each as `[start, end, n]`, beside its link. `folders` is complete only
    after the source of every clip has been requested.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        rows_by_run: Sequence[Sequence[Row]],
        page_folder: Path,
        sharing: SharingPolicy,
        cache: bool,
    ) -> None:
        self._rows_by_run = rows_by_run
        self._scored_at = [scored_at(run) for run in runs]
        self._page_folder, self._sharing = page_folder.resolve(), sharing
        self._cache = cache_dir() / PREVIEWS if cache else None
        self._sources: dict[_AudioFile, dict[str, Any]] = {}
        self._absences: dict[tuple[_AudioFile, int], str | None] = {}
        self._folders: dict[str, int] = {}
        self._stretches: dict[_AudioFile, list[tuple[float, float, int]]] = {}
        self.embedded: list[str] = []
        self.outlines: dict[ClipIndex, str] = {}

    @property
    def folders(self) -> list[str]:
        """The URLs of the linked folders, relative to the page."""
        return [_relative_url(folder, self._page_folder) for folder in self._folders]

    def embed(self, cases: Iterable[int], budget: int) -> None:
        """Embed the prompts and short clips of as many of the cases, in order, as fit in `budget` bytes."""
        for case in cases:
            clips = [(run, case) for run in range(len(self._scored_at))]
            files = [(self._prompt(case), 0), *((file, 0) for file in self._voices(case).values())]
            files += [(self._file(clip), clip[0]) for clip in clips if self._seconds(clip) <= PREVIEW_SECONDS]
            fresh = {
                file: self._derive(_Reader(file), run, "mp3", _preview)
                for file, run in files
                if file and file not in self._sources and self._sharing.may_embed(*file)
            }
            urls = {file: _data_url(mp3) for file, mp3 in fresh.items() if mp3}
            if (budget := budget - sum(map(len, urls.values()))) < 0:
                break
            for file, url in urls.items():
                self._sources[file] = {"embedded": len(self.embedded)}
                self.embedded.append(url)

    def add_timelines(self, clips: Sequence[ClipIndex], wanted: Sequence[Stretch], budget: int) -> None:
        """Draw the clips' outlines, and embed as many stretches, in order, as fit in what is left of `budget` bytes."""
        budget -= sum(map(len, self.embedded))
        files = {clip: file for clip in clips if (file := self._file(clip))}
        planned = self._plan(files, wanted, budget)
        drawn, urls = set(list(files)[:_MAX_WAVEFORM_CLIPS]), {}
        # One clip at a time, because a file that cannot be read in parts is then decoded only once.
        for clip, file in files.items():
            reader = _Reader(file, self._seconds(clip))
            if clip in drawn and (outline := self._derive(reader, clip[0], "timeline", _timeline_outline)):
                self.outlines[clip] = outline.decode(errors="replace")
            for stretch in (each for each in planned if each.clip == clip):
                suffix = f"{stretch.start:.2f}-{stretch.end:.2f}.mp3"
                if mp3 := self._derive(reader, clip[0], suffix, partial(_encode_stretch, stretch)):
                    urls[stretch] = _data_url(mp3)
        for stretch in planned:
            if stretch in urls and len(url := urls[stretch]) <= budget:
                budget -= len(url)
                held = self._stretches.setdefault(files[stretch.clip], [])
                held.append((stretch.start, stretch.end, len(self.embedded)))
                self.embedded.append(url)

    def _plan(self, files: dict[ClipIndex, _AudioFile], wanted: Sequence[Stretch], budget: float) -> list[Stretch]:
        """The stretches that should fit. If there is ample room, clips of a few minutes are taken whole."""
        lengths = {
            clip: self._seconds(clip)
            for clip, file in files.items()
            if file not in self._sources and self._sharing.may_embed(*file)
        }
        whole = {clip: length for clip, length in lengths.items() if length <= _MAX_WHOLE_SECONDS}
        if sum(whole.values()) * _WHOLE_BYTES_PER_SECOND > budget / 2:
            whole = {}
        stretches = [Stretch(clip, 0.0, round(length, 2)) for clip, length in whole.items()]
        stretches += [each for each in wanted if each.clip in lengths and each.clip not in whole]
        planned: dict[tuple[_AudioFile, float, float], Stretch] = {}
        for stretch in stretches:
            clip, start, end = stretch
            size = (end - start) * (_WHOLE_BYTES_PER_SECOND if clip in whole else _STRETCH_BYTES_PER_SECOND)
            key = (files[clip], start, end)  # two runs may have scored the same file
            if key not in planned and size <= budget:
                planned[key] = stretch
                budget -= size
        return list(planned.values())

    def compute_outlines(self, clips: Sequence[ClipIndex]) -> None:
        """Fill `outlines` for as many of the clips, in order, as the caps allow."""
        seconds = 0.0
        for clip in clips[:_MAX_WAVEFORM_CLIPS]:
            if seconds >= _MAX_WAVEFORM_SECONDS:
                break
            if (file := self._file(clip)) and (drawn := self._derive(_Reader(file), clip[0], "outline", _outline)):
                self.outlines[clip] = drawn.decode(errors="replace")
                seconds += self._seconds(clip)

    def clip_source(self, clip: ClipIndex) -> dict[str, Any] | None:
        if not (file := self._file(clip)):
            return None
        source = self._source(file, clip[0])
        if held := self._stretches.get(file):
            return source | {"stretches": held, "seconds": round(self._seconds(clip), 2)}
        return source

    def prompt_source(self, case: int) -> dict[str, Any] | None:
        row = self._rows_by_run[0][case]
        if row.get("prompt_id") and not row.get("prompt_audio"):
            return {"absent": _NOT_A_FILE}
        file = self._prompt(case)
        return file and self._source(file, 0)

    def voice_sources(self, case: int) -> dict[str, dict[str, Any]]:
        """The source of each speaker's prompt in a dialogue."""
        voices = self._voices(case)
        return {tag: self._source(file, 0) if file else {"absent": _NOT_A_FILE} for tag, file in voices.items()}

    def _seconds(self, clip: ClipIndex) -> float:
        return self._rows_by_run[clip[0]][clip[1]].get("audio_seconds") or 0

    def _file(self, clip: ClipIndex) -> _AudioFile | None:
        row = self._rows_by_run[clip[0]][clip[1]]
        path, digest = row.get("audio"), row.get("audio_sha256")
        # A clip without a digest had failed, so the file that is now at its path was not scored.
        return _AudioFile(path, digest) if path and digest else None

    def _prompt(self, case: int) -> _AudioFile | None:
        row = self._rows_by_run[0][case]
        return _AudioFile(path, row.get("prompt_sha256")) if (path := row.get("prompt_audio")) else None

    def _voices(self, case: int) -> dict[str, _AudioFile | None]:
        row = self._rows_by_run[0][case]
        paths, digests = voice_column(row, "voice_audio"), voice_column(row, "voice_sha256")
        return {tag: _AudioFile(path, digests.get(tag)) if path else None for tag, path in paths.items()}

    def _source(self, file: _AudioFile, run: int) -> dict[str, Any]:
        if file in self._sources:
            return self._sources[file]
        if reason := self._why_absent(file, run):
            return {"absent": reason}
        path = Path(file.path)
        if str(path.parent) not in self._folders and not self._sharing.may_link(path.parent, self._page_folder):
            return {"absent": _NOT_LINKED}
        is_private = not self._sharing.may_embed(*file)
        if is_private and self._sharing.names_a_speaker(unquote(_relative_url(file.path, self._page_folder))):
            return {"absent": _NOT_LINKED}
        link = {"folder": self._folders.setdefault(str(path.parent), len(self._folders)), "name": path.name}
        return link | {"private": True} if is_private else link

    def _why_absent(self, file: _AudioFile, run: int) -> str | None:
        if (file, run) not in self._absences:
            try:
                self._absences[file, run] = _CHANGED if has_changed(*file, self._scored_at[run]) else None
            except OSError:
                self._absences[file, run] = _MISSING
        return self._absences[file, run]

    def _derive(self, reader: _Reader, run: int, suffix: str, make: Callable[[_Reader], bytes]) -> bytes | None:
        """What `make` derives from a clip, cached by content. An unusable clip gives None and is marked absent."""
        file = reader.file
        if "absent" in self._sources.get(file, ()) or self._why_absent(file, run):
            return None
        try:
            cache_file = self._cache and self._cache / f"{reader.digest}-{DECODER_VERSION}.{suffix}"
            if cache_file and cache_file.is_file():
                return cache_file.read_bytes()
            derived = make(reader)
        except (AudioError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            self._sources[file] = {"absent": _CHANGED if file.sha256 else f"Unusable: {cause}."}
            return None
        if cache_file:
            with contextlib.suppress(InputError):  # a full or read-only cache only costs time
                write_file(cache_file, derived)
        return derived


def _data_url(mp3: bytes) -> str:
    return "data:audio/mpeg;base64," + base64.b64encode(mp3).decode()


def _preview(reader: _Reader) -> bytes:
    audio = reader.whole
    return _encode_mp3(Audio(audio.samples[: PREVIEW_SECONDS * audio.rate], audio.rate))


def _encode_mp3(audio: Audio) -> bytes:
    rate = audio.rate if audio.rate in _MP3_RATES else _MP3_RATES[-1]
    return _mp3_bytes(resample_sinc(audio.mono, audio.rate, rate), rate)


def _encode_stretch(stretch: Stretch, reader: _Reader) -> bytes:
    audio = reader.part(stretch.start, stretch.end)
    if audio.seconds > reader.seconds - 0.02:
        return _encode_mp3(audio)
    samples = resample_sinc(audio.mono, audio.rate, _STRETCH_RATE)
    return _mp3_bytes(samples, _STRETCH_RATE, bitrate_mode="VARIABLE", compression_level=_STRETCH_COMPRESSION)


def _mp3_bytes(samples: np.ndarray, rate: int, **settings: Any) -> bytes:
    """Every browser plays MP3, and it encodes several times faster than Opus."""
    buffer = io.BytesIO()
    soundfile.write(buffer, np.clip(samples, -1, 1), rate, format="MP3", **settings)
    return buffer.getvalue()


def _outline(reader: _Reader) -> bytes:
    return waveform_outline(reader.whole).encode()


def _timeline_outline(reader: _Reader) -> bytes:
    bars = min(_MAX_BARS, max(_BARS, round(reader.seconds * _BARS_PER_SECOND)))
    parts = pairwise([*range(0, bars, _BARS_PER_READ), bars])
    step = reader.seconds / bars
    return "".join(waveform_outline(reader.part(step * a, step * b), b - a) for a, b in parts).encode()


def _relative_url(folder: str, page_folder: Path) -> str:
    try:
        return quote(os.fsencode(Path(os.path.relpath(folder, page_folder)).as_posix())) + "/"
    except ValueError:  # another drive, on Windows
        return Path(folder).as_uri() + "/"


def waveform_outline(audio: Audio, bars: int = _BARS) -> str:
    """One base-36 digit per segment of the clip: the square root of the segment's peak, where `z` is full scale.

    The outline is not normalised, so a quiet clip looks quiet and a clipped one touches the edge.
    """
    starts = np.arange(bars) * len(audio.samples) // bars
    peaks = np.maximum.reduceat(np.abs(audio.samples), starts).max(axis=1).clip(max=1)
    return "".join(_HEIGHTS[height] for height in np.rint(np.sqrt(peaks) * (len(_HEIGHTS) - 1)).astype(int))
