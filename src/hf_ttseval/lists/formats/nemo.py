"""NeMo manifests: JSON lines with `audio_filepath` and `text`, and for cloning a context."""

import logging

from hf_ttseval.lists.fields import match_fields
from hf_ttseval.lists.formats import json_records
from hf_ttseval.lists.formats.base import ListFile, Records
from hf_ttseval.lists.ids import ids_from_paths

_RENAMED = {"context_audio_filepath": "prompt_audio", "context_text": "prompt_text"}

logger = logging.getLogger(__name__)


def read(file: ListFile) -> Records | None:
    first = json_records.first_record(file)
    if "audio_filepath" not in first or "id" in match_fields(first):
        return None
    records = [
        (where, {_RENAMED.get(name, name): value for name, value in record.items()})
        for where, record in json_records.read(file) or ()
    ]
    if any(record.get("offset") for _, record in records):
        logger.warning("%s names stretches of longer files, so its cases have no recordings.", file.path)
        names = ids_from_paths([str(record.pop("audio_filepath", "")) for _, record in records])
        for (_, record), name in zip(records, names, strict=True):
            record["id"] = name and f"{name}-{record.get('offset') or 0}"
    return iter(records)
