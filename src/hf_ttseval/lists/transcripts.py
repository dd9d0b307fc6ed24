"""Reading another recogniser's output."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hf_ttseval.errors import InputError
from hf_ttseval.files import PathLike, numbered_lines, read_json, read_text
from hf_ttseval.lists.fields import match_fields
from hf_ttseval.lists.formats import Records, read_records, read_table
from hf_ttseval.lists.records import check_id, check_text


def read_transcripts(source: PathLike | Mapping[str, str]) -> dict[str, str]:
    """Transcripts by case id; an empty one means that nothing was heard.

    A file is JSON lines or CSV with `id` and `hypothesis` or `text`, a JSON object from id to text, or lines of an
    id, then a tab, `|` or space, then the text.
    """
    transcripts: dict[str, str] = {}
    for where, case_id, text in _entries(source):
        try:
            case_id = check_id(case_id).removesuffix(".wav")
            if case_id in transcripts:
                raise InputError(f"the id {case_id!r} is repeated.")
            transcripts[case_id] = check_text(text)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    return transcripts


def _entries(source: PathLike | Mapping[str, str]) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(source, Mapping):
        yield from ((f"transcripts[{case_id}]", case_id, text) for case_id, text in source.items())
    elif Path(source).suffix.lower() == ".json" and isinstance(document := read_json(source), dict):
        yield from _entries(document)
    elif records := _named_records(Path(source)):
        for where, record in records:
            names = match_fields(record)
            heard = next((name for name in record if name.lower() == "hypothesis"), names.get("text"))
            if "id" not in names or heard is None:
                raise InputError(f"{where}: expected 'id' and 'hypothesis' or 'text', found {', '.join(record)}.")
            yield where, record[names["id"]], record[heard] or ""
    else:
        yield from _headless_entries(Path(source))


def _headless_entries(path: Path) -> Iterator[tuple[str, str, str]]:
    for number, line in numbered_lines(read_text(path)):
        where, line = f"{path}, line {number}", line.lstrip()
        if delimiter := re.search(r"[\t|]", line):
            case_id, *text = line.rstrip("\t| ").split(delimiter[0])
        elif path.suffix.lower() == ".csv":
            raise InputError(f"{where}: a CSV file needs a header that names 'id' and 'hypothesis'.")
        else:
            case_id, *text = line.split(" ", 1)
        # A confidence or a second text would be counted as words heard.
        if len(text) > 1:
            raise InputError(f"{where}: more than two columns. Add a header that names 'id' and 'hypothesis'.")
        yield where, case_id, "".join(text)


def _named_records(path: Path) -> Records | None:
    if path.suffix.lower() in (".json", ".jsonl"):
        return read_records(path)
    return read_table(
        path, lambda names: "id" in match_fields(names) and ("hypothesis" in names or "text" in match_fields(names))
    )
