"""Only our own files are replaced. Each writer says how it knows one of its own."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hf_ttseval.errors import InputError
from hf_ttseval.files import MAX_TEXT_FILE_BYTES


def refuse_foreign(path: Path, is_ours: Callable[[Path], bool], what: str) -> None:
    """Stop before `path` is written if it holds anything but an earlier `what`. An empty file holds nothing."""
    if os.path.lexists(path) and not (path.is_file() and (path.stat().st_size == 0 or is_ours(path))):
        raise InputError(
            f"{path} is not {what} that ttseval wrote, so it is not replaced. Move it, or choose another --out."
        )


def opening(path: Path, size: int = 2**12) -> bytes:
    """The first bytes of a file, or none if it cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


def stored_object(path: Path) -> dict[str, Any]:
    """A JSON object with a format version, as all our records are; else an empty one."""
    try:
        document = json.loads(opening(path, MAX_TEXT_FILE_BYTES))
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) and isinstance(document.get("format"), int) else {}
