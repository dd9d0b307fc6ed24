"""The folder that a run is written to, while it is being made."""

import contextlib
import math
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hf_ttseval.cache import DiskStore, Store
from hf_ttseval.errors import InputError
from hf_ttseval.files import check_format, read_json, write_file
from hf_ttseval.runs.folder import SUMMARY
from hf_ttseval.runs.summary import RUN_FORMAT

#: The summary entries that tell one run from another.
IDENTITY = ("list", "ground_truth", "audio_dir", "audio_digest", "limit", "shard", "milestone", "meta", "signatures")
_UNFINISHED = ".unfinished"


@contextlib.contextmanager
def measurements_for(folder: Path | None, cache: bool) -> Iterator[Store]:
    """Where a run keeps its measurements. Without the cache they wait in its folder, so that a killed run resumes."""
    if folder is None:
        yield DiskStore() if cache else {}
        return
    unfinished = folder / _UNFINISHED
    try:
        yield DiskStore() if cache else DiskStore(unfinished)
        shutil.rmtree(unfinished, ignore_errors=True)
    finally:
        # A run that was refused before it had measured anything leaves nothing behind.
        if unfinished.is_dir() and {entry.name for entry in unfinished.iterdir()} <= {"README", "audio"}:
            shutil.rmtree(unfinished, ignore_errors=True)
            with contextlib.suppress(OSError):
                folder.rmdir()


def mark_unfinished(folder: Path) -> None:
    """Also stops a run on a read-only folder now, not after an hour."""
    write_file(folder / _UNFINISHED / "README", "Run the same command again to finish this run.\n")


def refuse_other_run(folder: Path, identity: Mapping[str, Any]) -> None:
    """Stop if `folder` holds results that a run with these summary entries would not simply bring up to date."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out: {folder} is a file, not a folder.")
    if not (folder / SUMMARY).exists():
        return
    try:
        earlier = read_json(folder / SUMMARY)
        check_format(earlier, RUN_FORMAT, folder / SUMMARY)
    except InputError:
        earlier = {}
    differing = [key for key, value in identity.items() if earlier.get(key) != value]
    if earlier.get("limit") and (identity.get("limit") or math.inf) > earlier["limit"]:
        differing = [key for key in differing if key != "limit"]  # a trial on a few cases may grow
    if differing:
        raise InputError(
            f"{folder} holds another run (it differs in: {', '.join(differing)}). "
            "Choose another --out, or pass --overwrite to replace it."
        )
