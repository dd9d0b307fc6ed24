"""What each play button plays: compressed audio inside the page, or a link to the file."""

import base64
import contextlib
import hashlib
import io
import math
import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import soundfile

from hf_ttseval.audio import Clip, decode, resample_sinc
from hf_ttseval.audio.decode import read_checked
from hf_ttseval.audio.encoded import READING
from hf_ttseval.cache import PREVIEWS
from hf_ttseval.errors import AudioError, InputError
from hf_ttseval.files import sha256_file, write_file
from hf_ttseval.resources import cache_dir
from hf_ttseval.runs.folder import Run
from hf_ttseval.scorers.base import Row

PREVIEW_SECONDS = 60
_MP3_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000)
_MISSING, _CHANGED = "The file is not there any more.", "The file has changed since it was scored."


class _File(NamedTuple):
    """`sha256` is what was scored, and None if no scorer read the file."""

    path: str
    sha256: str | None


class Players:
    """Describes each clip to the page as `{"embedded": n}`, `{"folder": n, "name": ...}` or `{"absent": why}`.

    Audio that is not what was scored gets no player. `folders` is complete once every clip has been asked for.
    """

    def __init__(self, runs: Sequence[Run], rows_by_run: Sequence[Sequence[Row]], beside: Path, cache: bool) -> None:
        self._rows_by_run = rows_by_run
        self._scored_at = [_scored_at(run) for run in runs]
        self._beside = beside.resolve()
        self._cache = cache_dir() / PREVIEWS if cache else None
        self._known: dict[_File, dict[str, Any]] = {}
        self._folders: dict[str, int] = {}

    @property
    def folders(self) -> list[str]:
        """The linked folders, as seen from the page."""
        return [_relative_url(folder, self._beside) for folder in self._folders]

    def embed(self, cases: Iterable[int], room: int) -> list[str]:
        """Data URLs for as many of these cases, in order, as fit in `room` bytes. A case is whole or not there."""
        urls: list[str] = []
        for case in cases:
            files = [self._file(case, 0, "prompt"), *(self._file(case, run) for run in range(len(self._scored_at)))]
            fresh = {file: self._preview(file) for file in files if file and file not in self._known}
            room -= sum(len(url) for url in fresh.values() if url)
            if room < 0:
                break
            for file, url in fresh.items():
                if url:
                    self._known[file] = {"embedded": len(urls)}
                    urls.append(url)
        return urls

    def take(self, case: int, run: int) -> dict[str, Any] | None:
        return self._describe(self._file(case, run), run)

    def prompt(self, case: int) -> dict[str, Any] | None:
        row = self._rows_by_run[0][case]
        if row.get("prompt_id") and not row.get("prompt_audio"):
            return {"absent": "This prompt is not an audio file."}
        return self._describe(self._file(case, 0, "prompt"), 0)

    def _file(self, case: int, run: int, role: str = "audio") -> _File | None:
        row = self._rows_by_run[run][case]
        path, digest = row.get("prompt_audio" if role == "prompt" else role), row.get(f"{role}_sha256")
        # A clip without a digest had failed, so whatever is there now was not scored.
        return _File(path, digest) if path and (digest or role == "prompt") else None

    def _describe(self, file: _File | None, run: int) -> dict[str, Any] | None:
        if file is None or file in self._known:
            return file and self._known[file]
        path = Path(file.path)
        try:
            # Reading every linked file would take as long as scoring from the cache, so only newer ones are read.
            times = path.stat()
            touched = max(times.st_mtime, times.st_ctime) >= self._scored_at[run]
            if file.sha256 and touched and sha256_file(path) != file.sha256:
                return {"absent": _CHANGED}
        except OSError:
            return {"absent": _MISSING}
        return {"folder": self._folders.setdefault(str(path.parent), len(self._folders)), "name": path.name}

    def _preview(self, file: _File) -> str | None:
        try:
            encoded = read_checked(Clip(Path(file.path)))
            digest = hashlib.sha256(encoded).hexdigest()
            if file.sha256 not in (None, digest):
                raise AudioError(_CHANGED)
            return "data:audio/mpeg;base64," + base64.b64encode(self._compressed(encoded, digest)).decode()
        except AudioError as error:
            why = _MISSING if not Path(file.path).exists() else _CHANGED if file.sha256 else f"Unusable: {error}."
            self._known[file] = {"absent": why}
            return None

    def _compressed(self, encoded: bytes, digest: str) -> bytes:
        kept = self._cache and self._cache / f"{digest}-{READING}.mp3"
        if kept and kept.is_file():
            return kept.read_bytes()
        compressed = _mp3(encoded)
        if kept:
            with contextlib.suppress(InputError):  # a full or read-only cache only costs time
                write_file(kept, compressed)
        return compressed


def _mp3(encoded: bytes) -> bytes:
    """MP3, because every browser plays it, and it encodes several times faster than Opus."""
    audio = decode(Clip(data=encoded))
    rate = audio.rate if audio.rate in _MP3_RATES else _MP3_RATES[-1]
    samples = resample_sinc(audio.mono[: PREVIEW_SECONDS * audio.rate], audio.rate, rate)
    buffer = io.BytesIO()
    soundfile.write(buffer, np.clip(samples, -1, 1), rate, format="MP3")
    return buffer.getvalue()


def _scored_at(run: Run) -> float:
    try:
        return datetime.fromisoformat(run.summary.created or "").timestamp()
    except ValueError:
        return -math.inf


def _relative_url(folder: str, beside: Path) -> str:
    try:
        return quote(os.fsencode(Path(os.path.relpath(folder, beside)).as_posix())) + "/"
    except ValueError:  # another drive, on Windows
        return Path(folder).as_uri() + "/"
