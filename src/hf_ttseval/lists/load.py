"""Opening a list by name, or from a file, a `datasets.Dataset` or records in memory."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_ttseval.errors import InputError, brief
from hf_ttseval.files import PathLike
from hf_ttseval.lists.case import CaseList
from hf_ttseval.lists.catalog import NAMED_LISTS, find_named, recognise
from hf_ttseval.lists.formats import Records, read_records, table_rows
from hf_ttseval.lists.named import RemoteList
from hf_ttseval.lists.records import to_cases
from hf_ttseval.lists.sources import choose_sources
from hf_ttseval.lists.split import HALF_FIELD, mark_halves, was_split

ListSource = PathLike | CaseList | Iterable[Mapping[str, Any]] | Iterable[str] | Mapping[str, str]
#: What `lists export` calls the file in each list's folder.
EXPORTED_FILE = "test.parquet"


def load_list(
    source: ListSource,
    audio_root: PathLike | None = None,
    *,
    sources: Mapping[str, str] | None = None,
    prompts: bool = True,
    recordings: bool = True,
    limit: int | None = None,
) -> CaseList:
    """Read and check a list.

    Args:
        source: A list's name, a list file, a `datasets.Dataset`, dicts with `id` and `text`, or just the texts,
            by id or in order.
        audio_root: Where the audio paths in the list start; by default the list's own folder.
        sources: For a named list, other repositories or folders to take its parts from.
        prompts: Whether a named list fetches its prompt audio.
        recordings: Whether a named list fetches its real recordings.
        limit: A named list fetches audio for only so many of its first cases. All cases are returned.
    """
    opened = open_list(source, audio_root, sources)
    if isinstance(opened, CaseList):
        return opened
    fetched = opened.fetch(opened.cases.cases[:limit], prompts, recordings)
    return replace(opened.cases, cases=(*fetched, *opened.cases.cases[len(fetched) :]))


def open_list(
    source: ListSource, audio_root: PathLike | None = None, sources: Mapping[str, str] | None = None
) -> CaseList | RemoteList:
    """Like `load_list`, but a named list has fetched no audio yet."""
    if isinstance(source, CaseList):
        return source
    root = None if audio_root is None else Path(audio_root).expanduser().absolute()
    if root and not root.is_dir():
        raise InputError(f"--audio-root: there is no folder {audio_root}.")
    if named := find_named(source):
        return RemoteList(named, sources, root)
    choose_sources(sources)  # a misspelt part is refused, though a file needs none
    if not isinstance(source, str | os.PathLike):
        name = _dataset_name(source)
        return _identified(name, name, _memory_records(source), root or Path.cwd())
    path = Path(source).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"There is no list file {source}, nor a list of that name: {', '.join(NAMED_LISTS)}.")
    is_parquet = path.suffix.lower() == ".parquet"
    name = path.parent.name if is_parquet and path.name == EXPORTED_FILE else path.stem
    cases = _identified(
        name, str(path), _parquet_records(path) if is_parquet else read_records(path), root or path.parent
    )
    return replace(cases, holds_test_half=True) if was_split(path, cases) else cases


def _identified(name: str, origin: str, records: Records, root: Path) -> CaseList:
    """A copy of a published list takes that list's name, and a copy of a frozen half is known as one."""
    cases = CaseList(name, origin, to_cases(records, root))
    if not cases.cases:
        raise InputError(f"The list {origin} has no cases.")
    if published := recognise(cases):
        return replace(cases, name=published.name, holds_test_half=published.holds_test_half)
    if (namesake := find_named(name)) and namesake.half:
        marked = (replace(case, extra={**case.extra, HALF_FIELD: namesake.half}) for case in cases)
        cases = replace(cases, cases=tuple(marked))
    if namesake and (namesake.digest or namesake.count not in (None, len(cases))):
        cases = replace(cases, name=f"{name}_altered")  # or its scores would pass for the published list's
    return mark_halves(cases)


def _dataset_name(rows: Any) -> str:
    info = getattr(rows, "info", None)
    names = (getattr(info, attribute, None) for attribute in ("config_name", "dataset_name"))
    return next((name for name in names if name and name != "default"), "dataset")


def _parquet_records(path: Path) -> Records:
    import pyarrow.parquet

    try:
        rows = (row for batch in pyarrow.parquet.ParquetFile(path).iter_batches(256) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"{path}, row {number}", row
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a Parquet file ({brief(error)}).") from None


def _memory_records(rows: Any) -> Records:
    if isinstance(rows, Mapping) and all(isinstance(text, str) for text in rows.values()) and "text" not in rows:
        rows = [{"id": case_id, "text": text} for case_id, text in rows.items()]
    if isinstance(rows, Mapping):
        raise InputError(
            f"Expected one split, found several: {', '.join(map(str, rows))}. Choose one, as in split='test'."
        )
    for number, row in enumerate(table_rows(rows), 1):
        if isinstance(row, str):
            row = {"id": str(number - 1), "text": row}
        if not isinstance(row, Mapping):
            raise InputError(
                f"The list, row {number}: expected a dict with 'id' and 'text', found {type(row).__name__}."
            )
        yield f"The list, row {number}", dict(row)
