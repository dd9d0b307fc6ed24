"""Taking case ids from the names of audio files."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from hf_ttseval.audio import AUDIO_SUFFIXES, Clip

_ENDINGS = (*AUDIO_SUFFIXES, ".m4a")


def is_audio_name(name: str) -> bool:
    return name.strip().lower().endswith(_ENDINGS)


def without_extension(name: str) -> str:
    """Only an audio file's extension goes, so `take.2` stays whole."""
    return name.rpartition(".")[0] if is_audio_name(name) else name


def written_path(value: Any) -> str | None:
    """The path that a field holds, be it text, a number, a clip or a `datasets` audio value."""
    path = value.get("path") if isinstance(value, Mapping) else value.path if isinstance(value, Clip) else value
    return str(path).strip() or None if isinstance(path, str | int | os.PathLike) else None


def ids_from_paths(paths: Sequence[str]) -> list[str]:
    """Each file's name without its extension. If a name recurs, all get their folders in front, as in `ann-001`."""
    parts = [posixpath.normpath(without_extension(path.replace("\\", "/"))).split("/") for path in paths]
    names = [each[-1] for each in parts]
    if len(set(names)) == len(names):
        return names
    levels = zip(*(each[:-1] for each in parts), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return ["-".join(each[shared:]) for each in parts]
