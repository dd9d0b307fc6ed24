"""Opening a list from a file, a `datasets.Dataset` or records in memory."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hf_ttseval.errors import InputError, brief
from hf_ttseval.files import PathLike
from hf_ttseval.lists.case import CaseList
from hf_ttseval.lists.formats import Records, read_records
from hf_ttseval.lists.records import to_cases

ListSource = PathLike | CaseList | Iterable[Mapping[str, Any]]


def load_list(
    source: ListSource,
    audio_root: PathLike | None = None,
    *,
    sources: Mapping[str, str] | None = None,
    prompts: bool = True,
    recordings: bool = True,
) -> CaseList:
    """Read and check a list.

    Args:
        source: A list's name, a list file, a `datasets.Dataset`, or dicts with `id` and `text`.
        audio_root: Where the audio paths in the list start; by default the list's own folder.
        sources: For a named list, other repositories or folders to take its parts from.
        prompts: Whether a named list fetches its prompt audio.
        recordings: Whether a named list fetches its real recordings.
    """
    if isinstance(source, CaseList):
        return source
    if audio_root is not None and not Path(audio_root).is_dir():
        raise InputError(f"--audio-root: there is no folder {audio_root}.")
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser().absolute()
        if not path.is_file():
            raise InputError(f"There is no list file {source}.")
        records = _parquet_records(path) if path.suffix.lower() == ".parquet" else read_records(path)
        name, origin, root = path.stem, str(path), path.parent
    else:
        name = getattr(getattr(source, "info", None), "dataset_name", None) or "dataset"
        records, origin, root = _memory_records(source), name, Path.cwd()
    cases = to_cases(records, Path(audio_root).absolute() if audio_root else root)
    if not cases:
        raise InputError(f"The list {origin} has no cases.")
    return CaseList(name, origin, cases)


def _parquet_records(path: Path) -> Records:
    import pyarrow.parquet

    try:
        rows = (row for batch in pyarrow.parquet.ParquetFile(path).iter_batches(256) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"{path}, row {number}", row
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a Parquet file ({brief(error)}).") from None


def _memory_records(rows: Any) -> Records:
    if isinstance(rows, Mapping):
        raise InputError(
            f"Expected one split, found several: {', '.join(map(str, rows))}. Choose one, as in split='test'."
        )
    if hasattr(rows, "features") and hasattr(rows, "with_format"):
        # Arrow batches hold audio as stored, which needs no torchcodec.
        rows = (row for batch in rows.with_format("arrow").iter(256) for row in batch.to_pylist())
    elif hasattr(rows, "to_dict"):
        rows = rows.to_dict("records")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise InputError(
                f"The list, row {number}: expected a dict with 'id' and 'text', found {type(row).__name__}."
            )
        yield f"The list, row {number}", dict(row)
