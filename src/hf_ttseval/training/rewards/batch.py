"""Reading a batch of rollouts and their cases. Unlike an evaluation list, a batch may repeat a case."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hf_ttseval.audio import Clip, as_clips
from hf_ttseval.audio.batch import is_batch, split_rate
from hf_ttseval.core.errors import InputError
from hf_ttseval.lists.case import Case, CaseList
from hf_ttseval.lists.catalog import find_named
from hf_ttseval.lists.fields import first_field, match_fields
from hf_ttseval.lists.formats.table import memory_records
from hf_ttseval.lists.records import check_id
from hf_ttseval.runs.sources import CaseSubset, find_audio

CaseRow = dict[str, Any]


def read_batch(audio: Any, cases: Any, rate: int | None, lengths: Any) -> tuple[list[Clip], list[CaseRow]]:
    """A clip and a case row for each rollout. Every row has an `id`, which need not be unique."""
    if isinstance(audio, str | bytes | os.PathLike) or not isinstance(audio, Iterable):
        raise InputError("A reward takes a list, a dict or a batch of clips.", "Put a single clip in brackets.")
    audio, rate = split_rate(audio, rate)
    if is_batch(audio):
        if audio.ndim < 2:
            raise InputError("A reward takes a batch shaped (clips, samples).", "Put a single clip in brackets.")
        audio = _trim_padding(audio, lengths)
    elif not hasattr(audio, "__len__"):
        audio = as_clips(audio, rate, "audio", gaps=True) if lengths is None else list(audio)
    rows = _read_rows(cases, list(audio.keys() if hasattr(audio, "keys") else range(len(audio))))
    placeholders = [Case(row["id"], "") for row in rows]
    if hasattr(audio, "keys") and len({case.id for case in placeholders}) < len(placeholders):
        raise InputError("Clips in a dict need cases with different ids.", "Give the rollouts of one case as a list.")
    batch = CaseList("batch", "batch", tuple(placeholders))
    if not rows and not len(audio):
        return [], []
    clips = find_audio(audio, batch, CaseSubset(), sampling_rate=rate, lengths=lengths).clips
    return [clip or Clip() for clip in clips], rows


def _trim_padding(batch: Any, lengths: Any) -> Any:
    """Cut off the zeros after the longest clip.

    `find_audio` refuses lengths far below a batch's width as counts of frames, but rollouts may all stop early.
    """
    counts = np.asarray(lengths.tolist() if hasattr(lengths, "tolist") else lengths)
    if counts.dtype.kind not in "iu" or not counts.size:
        return batch
    longest = max(0, int(counts.max()))
    return batch if longest and batch[..., longest:].any() else batch[..., :longest]


def _read_rows(cases: Any, clip_names: Sequence[Any]) -> list[CaseRow]:
    if isinstance(cases, os.PathLike) or (isinstance(cases, str) and _is_list_name(cases)):
        raise InputError(
            f"A reward takes texts, but {cases} is a list.",
            "Load the list once with hf_ttseval.load_list.",
            resource=cases,
        )
    if isinstance(cases, str | Case) or (isinstance(cases, Mapping) and _is_single_row(cases)):
        row = _to_row(cases)
        row.pop(match_fields(map(str, row)).get("id", ""), None)
        return [{**row, "id": check_id(name)} for name in clip_names]
    if not isinstance(cases, Iterable):
        raise InputError(f"A reward needs each clip's text or case, or one for all, not {type(cases).__name__}.")
    if isinstance(cases, CaseList | list | tuple):
        cases = [_to_row(each) if isinstance(each, Case) else each for each in cases]
    rows = []
    for number, (_, row) in enumerate(memory_records(cases)):
        given = row.pop(match_fields(map(str, row)).get("id", ""), None)
        # Clips in a list are matched by position, so an id that could not name a file is replaced, not refused.
        rows.append({**row, "id": str(number) if given is None else _id_or_position(given, number)})
    return rows


def _id_or_position(given: Any, number: int) -> str:
    try:
        return check_id(given)
    except InputError:
        return str(number)


def _is_list_name(text: str) -> bool:
    return bool(find_named(text)) or (bool(Path(text).suffix) and os.path.isfile(text))  # noqa: PTH113 (long texts)


def _is_single_row(value: Mapping[Any, Any]) -> bool:
    """Whether a mapping is one case's row, and not a dict of texts by id."""
    names = list(map(str, value))
    return "text" in match_fields(names) or bool(first_field(names, ("script", "prompt")))


def _to_row(case: str | Case | Mapping[str, Any]) -> CaseRow:
    if isinstance(case, Case):
        fields = vars(replace(case, extra={}, own_audio=None, own_segment=None))
        return {**case.extra, **{name: value for name, value in fields.items() if value or name == "text"}}
    return {"text": case} if isinstance(case, str) else dict(case)
