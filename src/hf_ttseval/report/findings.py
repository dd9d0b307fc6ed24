"""What went wrong: word alignments, the commonest word errors, and the flagged clips."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hf_ttseval.runs.summary import row_flags
from hf_ttseval.scorers.base import Metric, Row
from hf_ttseval.text.edits import align

_COMMONEST = 8
_ALWAYS_SHOWN = ("failed", "silent", "runaway")

#: Its kind (equal, substitute, delete or insert), the target's words and the words heard.
Stretch = tuple[str, list[str], list[str]]


@dataclass(frozen=True)
class WordError:
    """`counts` holds, for each system, the number of clips with this error."""

    target: str
    heard: str
    counts: list[int]


def transcript_prefix(row: Row, metrics: Sequence[Metric]) -> str:
    """What leads the transcript's columns: the label of the first of these metrics' scorers that has any."""
    for metric in metrics:
        prefix = f"{metric.scorer}_" if metric.name.startswith(f"{metric.scorer}_") else ""
        if f"{prefix}hypothesis_normalized" in row:
            return prefix
    return ""


def alignment(row: Row, prefix: str) -> list[Stretch] | None:
    """Empty for a transcript without error, and None if there is no transcript."""
    target, heard = row.get(f"{prefix}text_normalized"), row.get(f"{prefix}hypothesis_normalized")
    if not isinstance(target, str) or not isinstance(heard, str) or f"{prefix}hypothesis" not in row:
        return None
    return [] if target == heard else align(_tokens(target), _tokens(heard))


def word_errors(rows_by_system: Sequence[Sequence[Sequence[Row]]], prefix: str) -> dict[str, list[WordError]]:
    """The commonest errors of each kind, or nothing if there are no transcripts.

    An error counts once a clip, so that one clip stuck in a loop does not lead. Failed and silent clips are left out.
    """
    if all(alignment(own[0][0], prefix) is None for own in rows_by_system):
        return {}
    counts = [
        Counter(
            error
            for rows in own
            for row in rows
            if not {"failed", "silent"} & set(row_flags(row))
            for error in dict.fromkeys(_errors(row, prefix))
        )
        for own in rows_by_system
    ]
    ranked = sum(counts, Counter()).most_common()
    return {
        kind: [
            WordError(*error[1:], [each[error] for each in counts])
            for error in [error for error, _ in ranked if error[0] == kind][:_COMMONEST]
        ]
        for kind in ("substitute", "delete", "insert")
    }


def troubles(rows_by_run: Sequence[Sequence[Row]]) -> dict[str, list[tuple[int, Row]]]:
    """For each flag, the rows that carry it, each with its run's position."""
    found: dict[str, list[tuple[int, Row]]] = defaultdict(list, {flag: [] for flag in _ALWAYS_SHOWN})
    for run, rows in enumerate(rows_by_run):
        for row in rows:
            for flag in row_flags(row):
                found[flag].append((run, row))
    return dict(found)


def _tokens(text: str) -> list[str]:
    return text.split(" ") if text else []


def _errors(row: Row, prefix: str) -> Iterator[tuple[str, str, str]]:
    for kind, target, heard in alignment(row, prefix) or ():
        for position in range(max(len(target), len(heard)) if kind != "equal" else 0):
            yield kind, target[position] if target else "", heard[position] if heard else ""
