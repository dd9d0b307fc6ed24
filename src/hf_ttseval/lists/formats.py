"""Reading the list formats into plain records, each with the place that an error should name."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from hf_ttseval.audio import AUDIO_SUFFIXES
from hf_ttseval.errors import InputError, UnknownFormat
from hf_ttseval.files import numbered_lines, parse_json, read_jsonl, read_text
from hf_ttseval.lists.fields import match_fields

Records = Iterator[tuple[str, dict[str, Any]]]

_HEADER_WITHIN_LINES = 10
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_LIBRISPEECH_ID = re.compile(r"(\d+)-(\d+)-\d+")
_SEED_TTS_LAYOUT = "id|prompt text|prompt audio|target text"


def read_records(path: Path, text_field: str = "text") -> Records:
    """JSON lines or an array, a table whose header names an id and a text, or an upstream list that has no header."""
    text = read_text(path)
    number, first = next(numbered_lines(text), (0, ""))
    if not (first := first.lstrip()):
        return iter(())
    if first.startswith("[") and path.suffix.lower() in (".json", ".jsonl"):
        return _array_records(path, parse_json(text, path))
    if first.startswith("{") or path.suffix.lower() in (".json", ".jsonl"):
        return ((f"{path}, line {number}", record) for number, record in read_jsonl(path))
    if table := read_table(
        path, lambda names: "id" in (found := match_fields(names)) and ("text" in found or text_field in names)
    ):
        return table
    if re.match(r"[^|]*\t", first):
        return _headless_records(path, text, "\t")
    if "|" in first:
        return _headless_records(path, text, "|")
    raise UnknownFormat(
        f"{path}, line {number}: not a known list format. Expected JSON lines, a header with 'id' and 'text', "
        f"'{_SEED_TTS_LAYOUT}', or the same columns separated by tabs."
    )


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Records | None:
    """The rows under the first line whose lower-cased cells `is_header` accepts, if the file opens with one."""
    text = read_text(path)
    for number, line in islice(numbered_lines(text), _HEADER_WITHIN_LINES):
        for delimiter in ",;\t|":
            if is_header([cell.strip('" ').lower() for cell in line.split(delimiter)]):
                return _table_records(path, text, number, delimiter)
    return None


def table_rows(table: Any) -> Iterable[Any]:
    """The rows of a `datasets.Dataset` or a DataFrame as dicts; any other iterable as it is."""
    if hasattr(table, "features") and hasattr(table, "with_format"):
        # Arrow batches hold audio as stored, which needs no torchcodec.
        return (row for batch in table.with_format("arrow").iter(256) for row in batch.to_pylist())
    return table.to_dict("records") if hasattr(table, "columns") and hasattr(table, "to_dict") else table


def _array_records(path: Path, records: list[Any]) -> Records:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}, item {number}: expected a JSON object, found {type(record).__name__}.")
        yield f"{path}, item {number}", record


def _table_records(path: Path, text: str, header_line: int, delimiter: str) -> Records:
    body = text.split("\n", header_line - 1)[-1]
    rows = _quoted_rows(path, body, header_line, delimiter) if delimiter in ",;" else _bare_rows(body, delimiter)
    header = [name.strip() for name in next(rows)[1]]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}, line {header_line}: the column '{repeated[0]}' appears twice.")
    width = max(index for index, name in enumerate(header) if name) + 1
    for offset, cells in rows:
        where = f"{path}, line {header_line + offset}"
        cells = [cell.strip() for cell in cells]
        if any(cells[width:]):
            raise InputError(
                f"{where}: more cells than the header names. Put quotes around a text that holds {delimiter!r}."
            )
        if any(cells) and cells != header:
            yield where, {name: cell or None for name, cell in zip(header, cells, strict=False) if name}


def _quoted_rows(path: Path, body: str, first_line: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True, strict=True)
    offset = 0
    try:
        for cells in reader:
            yield offset, cells
            offset = reader.line_num
    except csv.Error as error:
        raise InputError(
            f'{path}, line {first_line + offset}: not valid CSV ({error}). Write a " inside a text as "" and quote '
            "the cell, or use JSON lines."
        ) from None


def _bare_rows(body: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Rows of a table in which `"` is ordinary text, unless a spreadsheet has clearly quoted the cell."""
    all_quoted = body.startswith('"')
    for number, line in numbered_lines(body):
        cells = line.split(delimiter)
        quoted = [_QUOTED_CELL.fullmatch(cell) if all_quoted or '""' in cell else None for cell in cells]
        yield (
            number - 1,
            [match[1].replace('""', '"') if match else cell for match, cell in zip(quoted, cells, strict=True)],
        )


def _headless_records(path: Path, text: str, delimiter: str) -> Records:
    layout: set[str] | None = None
    for number, line in numbered_lines(text):
        where = f"{path}, line {number}"
        cells = line.rstrip(f"{delimiter} \t").split(delimiter)
        if cells == [""]:
            continue
        try:
            record = _librispeech_record(cells) if _is_librispeech_row(cells) else _seed_tts_record(cells, delimiter)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        fields = record.keys() - {"target_audio"}
        layout = layout or fields
        if fields != layout:
            raise InputError(f"{where}: {len(cells)} columns, which does not fit the lines above it.")
        yield where, record


def _is_librispeech_row(cells: list[str]) -> bool:
    return len(cells) == 6 and all(_LIBRISPEECH_ID.fullmatch(cells[index].strip()) for index in (0, 3))


def _librispeech_record(cells: list[str]) -> dict[str, Any]:
    prompt_id, _, prompt_text, target_id, _, text = (cell.strip() for cell in cells)
    return {
        "id": target_id,
        "text": text,
        "prompt_text": prompt_text,
        "prompt_audio": _LIBRISPEECH_ID.sub(r"\1/\2/\g<0>.flac", prompt_id),
        "target_audio": _LIBRISPEECH_ID.sub(r"\1/\2/\g<0>.flac", target_id),
        "speaker": target_id.split("-")[0],
        "lang": "en",
    }


def _seed_tts_record(cells: list[str], delimiter: str) -> dict[str, Any]:
    """Two to five columns. The audio column is checked, so that a swap is refused and a text may hold the delimiter."""
    expected = (
        f"Expected '{_SEED_TTS_LAYOUT}'." if delimiter == "|" else "Expected id, prompt text, prompt audio, text."
    )
    if len(cells) < 2:
        raise InputError(f"only one column. {expected}")
    if _is_audio_path(cells[1]):
        raise InputError(f"column 2 is an audio file where a text belongs. {expected}")
    case_id = cells[0].strip().removesuffix(".wav")
    if len(cells) == 2:
        return {"id": case_id, "text": cells[1].strip()}
    if not _is_audio_path(cells[2]):
        raise InputError(f"column 3 is not an audio file: {cells[2][:60]!r}. {expected}")
    if len(cells) == 3:
        return {"id": case_id, "text": cells[1].strip(), "prompt_audio": cells[2].strip()}
    record = {"id": case_id, "prompt_text": cells[1].strip(), "prompt_audio": cells[2].strip()}
    if _is_audio_path(cells[-1]):
        record["target_audio"] = cells.pop().strip()
    return {**record, "text": delimiter.join(cells[3:]).strip()}


def _is_audio_path(cell: str) -> bool:
    return cell.strip().lower().endswith((*AUDIO_SUFFIXES, ".m4a"))
