"""The case table's data, and which cases are worth a listen."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from hf_ttseval.report.findings import alignment
from hf_ttseval.report.players import Players
from hf_ttseval.runs.summary import row_flags
from hf_ttseval.scorers.base import Metric, Row

_FEATURED = 20
_PAGE_BYTES, _AUDIO_BYTES, _LEAST_AUDIO_BYTES = 14_000_000, 7_000_000, 1_000_000


def featured_cases(rows_by_run: Sequence[Sequence[Row]], metrics: Sequence[Metric]) -> list[int]:
    """The positions of the worst and the most changed cases, taking each metric's next in turn."""
    worsened: list[Any] = []
    improved: list[Any] = []
    worst = []
    for metric in metrics:
        values = np.array([[row[metric.name] for row in rows] for rows in rows_by_run], dtype=float)
        badness = -values if metric.higher_is_better else values
        worst.append(_highest(np.fmax.reduce(badness)))  # unlike max, it passes over the NaN of a null
        for ranking, change in ((worsened, badness - badness[0]), (improved, badness[0] - badness)):
            most = np.fmax.reduce(change)
            ranking.append([case for case in _highest(most) if most[case] > 0])
    first_of_each_flag: dict[str, int] = {}
    for rows in rows_by_run:
        for case, row in enumerate(rows):
            for flag in row_flags(row):
                first_of_each_flag.setdefault(flag, case)
    rankings = [_in_turn(worsened)[:_FEATURED], _in_turn(worst)[:_FEATURED], _in_turn(improved)[: _FEATURED // 2]]
    return _in_turn([*rankings, list(first_of_each_flag.values())])


def room_for_audio(rows_by_run: Sequence[Sequence[Row]], heard: str) -> int:
    """Bytes of embedded audio that keep the page small enough to mail, going by a generous guess at its text."""
    text = sum(
        200 + len((row["text"] + 2 * str(row.get(f"{heard}hypothesis"))).encode())
        for rows in rows_by_run
        for row in rows
    )
    return min(_AUDIO_BYTES, max(_LEAST_AUDIO_BYTES, _PAGE_BYTES - text))


def case_records(
    rows_by_run: Sequence[Sequence[Row]], metrics: Sequence[Metric], players: Players | None, heard: str
) -> Iterator[dict[str, Any]]:
    """What the page's script shows of each case. `heard` leads the transcript's columns. Empty entries are left out."""
    for case, rows in enumerate(zip(*rows_by_run, strict=True)):
        first = rows[0]
        yield _without_empty(
            id=first["id"],
            text=first["text"],
            speaker=first.get("speaker"),
            promptText=first.get("prompt_text"),
            prompt=players and players.prompt(case),
            takes=[_take(row, metrics, players and players.take(case, run), heard) for run, row in enumerate(rows)],
        )


def _take(row: Row, metrics: Sequence[Metric], audio: Any, prefix: str) -> dict[str, Any]:
    stretches = alignment(row, prefix)
    words = [
        [kind[0], " ".join(target), *([" ".join(heard)] if kind != "equal" else [])]
        for kind, target, heard in stretches or ()
    ]
    # Without an error, the reading is worth showing where the two texts were written differently.
    differ = stretches == [] and _letters(row["text"]) != _letters(row[f"{prefix}hypothesis"])
    read_as = row[f"{prefix}text_normalized"] if differ else None
    return _without_empty(
        values=[row[metric.name] and round(row[metric.name], 6) for metric in metrics],
        words=words,
        heard=row[f"{prefix}hypothesis"] if words or read_as else None,
        reading=read_as,
        seconds=row.get("audio_seconds") and round(row["audio_seconds"], 1),
        flags=row_flags(row) or None,
        error=row.get("error"),
        audio=audio,
    )


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _without_empty(**entries: Any) -> dict[str, Any]:
    return {name: value for name, value in entries.items() if value is not None}


def _highest(values: np.ndarray) -> list[int]:
    return np.argsort(-values, kind="stable")[: min(_FEATURED, np.isfinite(values).sum())].tolist()


def _in_turn(rankings: Sequence[Sequence[int]]) -> list[int]:
    return list(dict.fromkeys(case for turn in zip_longest(*rankings) for case in turn if case is not None))
