"""A folder of generated speech."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hf_ttseval.audio import AUDIO_SUFFIXES, Clip
from hf_ttseval.errors import InputError
from hf_ttseval.files import read_json
from hf_ttseval.lists.case import Case
from hf_ttseval.lists.records import comparable_id

GENERATION = "generation.json"


def find_clips(folder: Path, cases: Sequence[Case]) -> list[Clip]:
    """Each case's `<id>.wav`, or its one file in another format. A missing one is left for the checks to report."""
    if not folder.is_dir():
        raise InputError(f"There is no audio folder {folder}.")
    names = defaultdict(list)
    for file in sorted(folder.iterdir()):
        if file.suffix.lower() in AUDIO_SUFFIXES:
            names[comparable_id(file.stem)].append(file.name)
    clips = []
    for case in cases:
        stem = case.id.removesuffix(".wav")
        found = names.get(comparable_id(case.id)) or names.get(comparable_id(stem)) or [f"{stem}.wav"]
        preferred = [name for name in found if name.endswith(".wav")] or found
        if len(preferred) > 1:
            raise InputError(f"{folder} has several clips for the case {case.id}: {', '.join(found)}. Keep one.")
        clips.append(Clip(path=folder / preferred[0]))
    return clips


def generation_record(folder: Path) -> dict[str, Any] | None:
    """What `ttseval generate` recorded about the folder as a whole, if it made it."""
    record = read_json(folder / GENERATION) if (folder / GENERATION).is_file() else None
    return {key: value for key, value in record.items() if key != "cases"} if isinstance(record, dict) else None
