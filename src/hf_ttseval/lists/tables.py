"""Converting a list to Arrow tables with flat columns and embedded audio, which every `datasets` release can read."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import datasets
import pyarrow

from hf_ttseval.audio import Clip
from hf_ttseval.audio.clip import clip_suffix
from hf_ttseval.audio.decode import read_validated_bytes
from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import AudioError, InputError
from hf_ttseval.core.files import sha256_json
from hf_ttseval.lists.case import Case, CaseList
from hf_ttseval.lists.dialogues import VOICE_COLUMN
from hf_ttseval.lists.named import AUDIO_FIELDS, RemoteList
from hf_ttseval.lists.sources import FolderSource
from hf_ttseval.lists.split import HALF_FIELD

_TEXT_FIELDS = ("id", "text", "prompt_text", "lang", "speaker")
_AUDIO_BATCH_ROWS, _TEXT_BATCH_ROWS = 32, 4096


class ListTables:
    """`tables()` downloads a named list's audio batch by batch. `clean` may rewrite each case's extra fields."""

    def __init__(
        self,
        opened: CaseList | RemoteList,
        audio: bool = True,
        decode: bool = False,
        clean: Callable[[dict[str, Any]], dict[str, Any]] = dict,
    ) -> None:
        self._remote = opened if isinstance(opened, RemoteList) else None
        self.list = opened.cases if isinstance(opened, RemoteList) else opened
        mark = {HALF_FIELD: "test"} if self.list.is_test_half else {}
        self._cases = [replace(case, extra=clean({**case.extra, **mark})) for case in self.list]
        self._decode = decode
        voices = dict.fromkeys(VOICE_COLUMN + speaker for case in self._cases for speaker in case.voices)
        self.audio_columns = [*filter(self._any_has, AUDIO_FIELDS), *voices] if audio else []

    def _any_has(self, field: str) -> bool:
        return any(getattr(case, field) is not None for case in self._cases)

    @cached_property
    def _extra_types(self) -> dict[str, str]:
        names = dict.fromkeys(name for case in self._cases for name in case.extra)
        return {name: _column_type([case.extra.get(name) for case in self._cases]) for name in names}

    @cached_property
    def features(self) -> datasets.Features:
        return datasets.Features(
            {field: datasets.Value("string") for field in _TEXT_FIELDS if self._any_has(field)}
            | {field: datasets.Audio(decode=self._decode) for field in self.audio_columns}
            | {name: datasets.Value(kind) for name, kind in self._extra_types.items()}
        )

    @property
    def fingerprint(self) -> str:
        """Changes when a field or an audio file does, so that no stale cache is used."""
        cases, where = self._cases, None
        if self._remote and self.audio_columns:
            if isinstance(self._remote.audio, FolderSource):
                cases = self._remote.fetch(cases)
            else:
                self._remote.fetch(cases[:1])  # pins the commit
                where = asdict(self._remote.audio)
        clips = [[_clip_state(_clip_in(case, field)) for field in self.audio_columns] for case in cases]
        return sha256_json([[self._text_row(case) for case in cases], clips, where, self._decode])

    def tables(self) -> Iterator[pyarrow.Table]:
        size = _AUDIO_BATCH_ROWS if self.audio_columns else _TEXT_BATCH_ROWS
        for start in range(0, len(self._cases), size):
            cases = self._cases[start : start + size]
            if self._remote and self.audio_columns:
                cases = self._remote.fetch(cases)
            rows = [
                self._text_row(case) | {name: _embed_audio(case, name) for name in self.audio_columns} for case in cases
            ]
            yield pyarrow.Table.from_pylist(rows, schema=self.features.arrow_schema)

    def _text_row(self, case: Case) -> dict[str, Any]:
        extra = {name: _cell(value, self._extra_types[name]) for name, value in case.extra.items()}
        return {field: getattr(case, field) for field in _TEXT_FIELDS} | extra


def _column_type(values: Sequence[Any]) -> str:
    kinds = {str if type(value) is int and abs(value) > 2**53 else type(value) for value in values if value is not None}
    if kinds == {bool}:
        return "bool"
    return "int64" if kinds == {int} else "float64" if kinds and kinds <= {int, float} else "string"


def _cell(value: Any, kind: str) -> Any:
    """Lists, objects and mixed columns are stored as JSON text."""
    is_plain = value is None or kind != "string" or isinstance(value, str)
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _clip_state(clip: Clip | None) -> Any:
    if clip is not None and clip.data is not None:
        return hashlib.sha256(clip.data).hexdigest()
    if clip is None or clip.path is None or not clip.path.is_file():
        return str(clip)
    status = clip.path.stat()
    return [str(clip.path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _clip_in(case: Case, column: str) -> Clip | None:
    return getattr(case, column) if column in AUDIO_FIELDS else case.voices.get(column.removeprefix(VOICE_COLUMN))


def _embed_audio(case: Case, field: str) -> dict[str, Any] | None:
    if (clip := _clip_in(case, field)) is None:
        return None
    try:
        return {
            "bytes": read_validated_bytes(clip),
            "path": clip.path.name if clip.path else case.id + clip_suffix(clip),
        }
    except AudioError as error:
        raise InputError(
            f"The {field} of the case {case.id} ({clip.path or 'embedded'}) is unusable: {error}.",
            f"Fix the file, give its folder with {argument('audio_root')}, or leave the audio out with "
            f"{argument('audio', False, flag='--text-only')}.",
        ) from None
