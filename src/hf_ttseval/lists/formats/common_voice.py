"""Common Voice's TSV files, whose audio lies in `clips/`."""

from hf_ttseval.lists.fields import field_key, match_fields
from hf_ttseval.lists.formats.base import ListFile, Records
from hf_ttseval.lists.formats.table import under_header

_RENAMED = {"client_id": "speaker"}


def read(file: ListFile) -> Records | None:
    if (records := under_header(file, _is_header, open_quotes=True)) is None:
        return None
    return (
        (where, {_RENAMED.get(field_key(name), name): value for name, value in record.items()})
        for where, record in records
    )


def _is_header(names: list[str]) -> bool:
    return {"client_id", "path", "sentence"} <= set(map(field_key, names)) and "id" not in match_fields(names)
