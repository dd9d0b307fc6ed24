"""A folder of generated speech."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hf_ttseval.audio import Clip
from hf_ttseval.errors import InputError
from hf_ttseval.files import read_json, sha256_file
from hf_ttseval.lists.case import Case
from hf_ttseval.lists.records import comparable_id

GENERATION = "generation.json"
#: In a run's `generation`, in place of the settings: how many of its clips the folder's record does not describe.
NOT_AS_GENERATED = "clips_not_as_generated"

logger = logging.getLogger(__name__)


def read_generation(folder: Path) -> dict[str, Any] | None:
    """The folder's `generation.json`, if `ttseval generate` wrote it."""
    with contextlib.suppress(InputError):
        match record := read_json(folder / GENERATION):
            case {"format": int(), "ttseval_version": str(), "cases": dict()}:
                return record
    return None


def generation_record(folder: Path, cases: Sequence[Case], clips: Sequence[Clip]) -> dict[str, Any] | None:
    """What `ttseval generate` recorded about the folder, if it made these very clips; else how many it did not."""
    if (record := read_generation(folder)) is None:
        if (folder / GENERATION).exists():
            logger.warning("%s is not a record that ttseval wrote, or is damaged. It is left out.", folder / GENERATION)
        return None
    digests = {_name(key): entry.get("sha256") for key, entry in record["cases"].items() if isinstance(entry, dict)}
    differing = []
    for case, clip in zip(cases, clips, strict=True):
        with contextlib.suppress(OSError):  # a missing clip is a failed case, and nobody's audio
            if clip.path and sha256_file(clip.path) != digests.get(_name(case.id)):
                differing.append(clip.path)
    if not differing:
        return {key: value for key, value in record.items() if key != "cases"}
    logger.warning(
        "%d of %d clips are not the ones that %s records (first: %s), so the run does not name their engine.",
        *(len(differing), len(clips), GENERATION, differing[0]),
    )
    return {NOT_AS_GENERATED: len(differing)}


def merged_generation(records: Sequence[dict[str, Any] | None]) -> dict[str, Any] | None:
    """The `generation` of a run, from those of its shards."""
    differing = sum(record.get(NOT_AS_GENERATED, 0) for record in records if record)
    return {NOT_AS_GENERATED: differing} if differing else records[0]


def _name(case_id: str) -> str:
    return comparable_id(case_id.removesuffix(".wav"))
