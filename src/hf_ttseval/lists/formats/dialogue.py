"""ZipVoice-Dialog's TSV: an id, two prompt texts, two prompt files and the text. A line may have one merged prompt."""

import logging
import re
from typing import Any

from hf_ttseval.lists.formats import seed_tts
from hf_ttseval.lists.formats.base import ListFile, Records
from hf_ttseval.lists.formats.columns import column_records, column_rows, delimiter_of
from hf_ttseval.lists.ids import is_audio_name

_TURN = re.compile(r"\s*\[S\d\]\s*")
_COLUMNS = ("id", "prompt_text_1", "prompt_text_2", "prompt_audio_1", "prompt_audio_2", "text")

logger = logging.getLogger(__name__)


def read(file: ListFile) -> Records | None:
    delimiter = delimiter_of(file)
    if delimiter is None:
        return None
    if not any(_has_two_prompts(line.split(delimiter)) for line in file.text.split("\n")):
        if "[S2]" in file.text:  # an engine can speak a list with merged prompts, and needs the marks for that
            logger.warning("The texts of %s keep their marks, such as [S2], which WER counts as words.", file.path)
        return None

    def to_record(cells: list[str]) -> dict[str, Any]:
        if len(cells) == len(_COLUMNS) and _has_two_prompts(cells):
            record = dict(zip(_COLUMNS, (cell.strip() for cell in cells), strict=True))
            record["id"] = record["id"].removesuffix(".wav")
        else:
            record = seed_tts.to_record(cells, delimiter)
        # Nobody speaks the marks of the turns, so they would count as words that were left out.
        return {**record, "text": _TURN.sub(" ", record["text"]).strip(), "dialogue": record["text"]}

    return column_records(file, column_rows(file), to_record)


def _has_two_prompts(cells: list[str]) -> bool:
    if len(cells) < len(_COLUMNS) or cells[0].startswith("#"):
        return False
    return [is_audio_name(cell.strip('"')) for cell in cells[2:5]] == [False, True, True]
