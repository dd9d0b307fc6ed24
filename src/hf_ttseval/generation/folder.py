"""The folder that `generate` fills: `<id>.wav`, and the record that lets it resume."""

import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hf_ttseval.audio import wav_bytes
from hf_ttseval.engines.speech import Speech
from hf_ttseval.errors import InputError
from hf_ttseval.files import check_format, read_json, sha256_file, timestamp, to_json, write_file
from hf_ttseval.lists.case import Case
from hf_ttseval.runs.audio_folder import GENERATION
from hf_ttseval.version import __version__

FORMAT = 1

_IDENTITY = ("engine", "options", "seed", "stream")
_SAVE_COST_RATIO = 20  # the record is rewritten whole, so a long list saves it less often than every case


class GenerationFolder:
    """Opening it changes nothing; it refuses a folder whose audio is not ours to replace."""

    def __init__(self, path: Path, cases: Sequence[Case], overwrite: bool) -> None:
        self.path, self._overwrite = path, overwrite
        self._earlier = read_json(path / GENERATION) if (path / GENERATION).is_file() and not overwrite else None
        if self._earlier is not None:
            check_format(self._earlier, FORMAT, path / GENERATION)
        self.cases: dict[str, dict[str, Any]] = dict((self._earlier or {}).get("cases") or {})
        self._header: dict[str, Any] = {}
        self._next_save = 0.0
        self._check_names(cases)

    def wav(self, case_id: str) -> Path:
        return self.path / f"{case_id.removesuffix('.wav')}.wav"

    def claim(self, header: Mapping[str, Any], cases: Sequence[Case]) -> None:
        """Begin or resume a generation. Audio of two different ones never shares a folder."""
        self._header = dict(header)
        if self._earlier and any("sha256" in entry for entry in self.cases.values()):
            for key in _IDENTITY:
                if self._earlier.get(key) != header[key]:
                    raise InputError(
                        f"{self.path} was generated with {key} {self._earlier.get(key)}, not {header[key]}. "
                        "Choose another --out, or replace it with --overwrite."
                    )
        if self._overwrite:
            for case in cases:
                self.wav(case.id).unlink(missing_ok=True)
        self.save()

    def holds(self, case_id: str, request_digest: str) -> bool:
        """Whether this very request has been spoken, and its file is as it was written."""
        entry, wav = self.cases.get(case_id, {}), self.wav(case_id)
        return entry.get("request") == request_digest and wav.is_file() and sha256_file(wav) == entry.get("sha256")

    def add(self, case_id: str, speech: Speech, entry: dict[str, Any]) -> None:
        entry = {**entry, "wall_ms": 1000 * speech.wall_seconds, "error": speech.error}
        if speech.error:
            self.wav(case_id).unlink(missing_ok=True)  # an older take must not be scored in its place
        else:
            # Readers divide by 32768, so an engine's 16-bit samples come through unchanged.
            content = wav_bytes(speech.pcm16(32768), speech.rate, "PCM_16")
            write_file(self.wav(case_id), content)
            entry |= {"audio_seconds": speech.seconds, "rtf": speech.rtf, "sample_rate": speech.rate}
            entry |= {"truncated": speech.ending.truncated, "sha256": hashlib.sha256(content).hexdigest()}
        self.cases[case_id] = entry
        if time.monotonic() >= self._next_save:
            self.save()

    def save(self) -> dict[str, Any]:
        started = time.monotonic()
        spoken = [entry for entry in self.cases.values() if not entry["error"]]
        audio_seconds = sum(entry["audio_seconds"] for entry in spoken)
        wall_seconds = sum(entry["wall_ms"] for entry in spoken) / 1000
        record = {
            "format": FORMAT,
            **self._header,
            "count": len(self.cases),
            "failed": len(self.cases) - len(spoken),
            "truncated": sum(bool(entry["truncated"]) for entry in spoken),
            "audio_seconds": round(audio_seconds, 3),
            "wall_seconds": round(wall_seconds, 3),
            "rtf": wall_seconds / audio_seconds if spoken else None,
            "created": timestamp(),
            "ttseval_version": __version__,
            "cases": self.cases,
        }
        write_file(self.path / GENERATION, to_json(record))
        self._next_save = started + _SAVE_COST_RATIO * (time.monotonic() - started)
        return record

    def _check_names(self, cases: Sequence[Case]) -> None:
        clips = [case.prompt_audio for case in cases]
        # A Seed-TTS list takes whatever lies in wavs/ beside it for its recordings, even our own audio.
        if not (self.path / GENERATION).is_file():
            clips += [case.target_audio for case in cases]
        recordings = {os.path.realpath(clip.path) for clip in clips if clip and clip.path and clip.data is None}
        ours = self._earlier is not None or self._overwrite
        owners: dict[Path, str] = {}
        for case in cases:
            wav = self.wav(case.id)
            if owners.setdefault(wav, case.id) != case.id:
                raise InputError(f"The ids {owners[wav]!r} and {case.id!r} would share {wav.name}. Rename one.")
            if not wav.exists():
                continue
            if os.path.realpath(wav) in recordings:
                raise InputError(f"{wav} is one of the list's own recordings. Choose another --out.")
            if not ours:
                raise InputError(
                    f"{self.path} holds {wav.name}, which ttseval did not generate. "
                    "Choose another --out, or replace it with --overwrite."
                )
