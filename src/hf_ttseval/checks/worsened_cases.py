"""The cases that got worse than in the baseline, which every check lists, and the rule for deterministic engines."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from hf_ttseval.checks.case_regressions import MetricChanges
from hf_ttseval.comparison.completeness import RowPair
from hf_ttseval.comparison.outcome import RuleOutcome, count_cases, failed_outcome
from hf_ttseval.core.arguments import argument
from hf_ttseval.runs.copies import is_same_clip
from hf_ttseval.runs.records import describe_mark, mistake_marks
from hf_ttseval.runs.summary import has_failed, row_flags
from hf_ttseval.scorers.base import Metric, Row
from hf_ttseval.text.edits import align

_CONTEXT_WORDS, _CHANGED_WORDS = 2, 12


@dataclass(frozen=True)
class WorseCase:
    """A case that has a worse score or a new flag.

    Attributes:
        scores: For each metric that got worse, its value in the baseline and in the run.
        flags: The flags that the case did not have in the baseline.
        detail: The scores and flags in words.
        word_difference: The case's new confirmed mistakes or else, if it has more errors, the text against its
            transcript: `[-missing-] {+added+}`.
        list_name: The list of an evaluation that the case belongs to.
    """

    id: str
    text: str
    scores: dict[str, list[float]]
    flags: list[str]
    detail: str
    word_difference: str | None
    list_name: str | None = None


def find_worse_cases(
    pairs: Sequence[RowPair], metrics: Sequence[Metric], flags: Collection[str], prefixes: Sequence[str]
) -> list[WorseCase]:
    """The worse cases: first those with more word errors, then those with a new flag, each by size of change.

    `prefixes` are the column prefixes of the scorers that store transcripts.
    """
    worsened: dict[str, list[Metric]] = {}
    size: dict[str, float] = {}
    for metric in metrics:
        changes = MetricChanges(metric, pairs)
        spread = float(changes.worsening.std()) if changes.pairs else 0
        for (old, new), amount in zip(changes.pairs, changes.worsening.tolist(), strict=True):
            # Two devices can give one clip scores that differ in their last digits.
            if amount > 0 and (metric.is_rate or (amount >= 10.0**-metric.digits and not is_same_clip(old, new))):
                worsened.setdefault(new["id"], []).append(metric)
                size[new["id"]] = max(size.get(new["id"], 0), amount / (spread or 1))
    found = []
    for old, new in pairs:
        worse_metrics = [] if has_failed(new) else worsened.get(new["id"], [])
        gained = [flag for flag in row_flags(new) if flag in flags and flag not in row_flags(old)]
        if worse_metrics or gained:
            score_changes = [
                f"{each.label} {each.show(old[each.name])} → {each.show(new[each.name])}" for each in worse_metrics
            ]
            scores = {each.name: [old[each.name], new[each.name]] for each in worse_metrics}
            words = None if has_failed(new) else _new_mistakes(old, new) or _word_difference(old, new, prefixes)
            found.append(WorseCase(new["id"], new["text"], scores, gained, ", ".join([*gained, *score_changes]), words))
    return sorted(found, key=lambda case: (not case.word_difference, not case.flags, -size.get(case.id, 0), case.id))


def is_deterministic(pairs: Sequence[RowPair], worse: Sequence[WorseCase]) -> bool:
    """Whether most clips are identical to the baseline's, which never happens between two seeds of a sampling engine.

    Changed clips with more errors or a new flag are not counted, or a large regression would look like sampling.
    """
    damaged = {case.id for case in worse if case.word_difference or case.flags}
    same = sum(is_same_clip(old, new) and "silent" not in row_flags(new) for old, new in pairs)
    return same > sum(not is_same_clip(old, new) and new["id"] not in damaged for old, new in pairs)


def check_deterministic(pairs: Sequence[RowPair], worse: Sequence[WorseCase]) -> RuleOutcome:
    """Fail on any case in `worse`, because a deterministic engine has no sampling noise to allow for."""
    identical = f"{sum(is_same_clip(*pair) for pair in pairs)} of {len(pairs)} clips are identical to the baseline's"
    if not worse:
        return RuleOutcome("deterministic", True, f"{identical}, and no case got worse by more than any margin.")
    message = (
        f"{count_cases(len(worse))} got worse. {identical}, so that is not sampling noise. "
        f"To allow small changes, pass {argument('case_margin')}."
    )
    details = {case.id: case.detail for case in worse}
    rows = [{"id": case.id, "text": case.text} for case in worse]
    return failed_outcome("deterministic", message, rows, lambda row: details[row["id"]])


def _new_mistakes(old: Row, new: Row) -> str:
    """The confirmed mistakes that the baseline's clip lacks, each with its time and words."""
    before, after = mistake_marks(old), mistake_marks(new)
    known = {(mark["words"], mark["said"]) for mark in before}
    added = (mark for mark in after if (mark["words"], mark["said"]) not in known)
    return "; ".join(f"{mark['flag']} {describe_mark(mark)}" for mark in added)


def _word_difference(old: Row, new: Row, prefixes: Sequence[str]) -> str | None:
    for prefix in prefixes:
        text, transcript = (new.get(f"{prefix}{column}_normalized") for column in ("text", "hypothesis"))
        edits = (f"{prefix}word_edits", f"{prefix}char_edits")
        if text is not None and transcript is not None and any((new.get(e) or 0) > (old.get(e) or 0) for e in edits):
            return _word_diff(text.split(), transcript.split())
    return None


def _word_diff(text: list[str], transcript: list[str]) -> str:
    """The difference in the format of `git diff --word-diff`, with long spans shortened."""
    spans, parts = align(text, transcript), []
    for index, (kind, missing, added) in enumerate(spans):
        if kind == "equal":
            parts.append(_elide(missing, _CONTEXT_WORDS if index else 0, _CONTEXT_WORDS if spans[index + 1 :] else 0))
            continue
        parts += [f"[-{_elide(missing, _CHANGED_WORDS, 0)}-]"] if missing else []
        parts += [f"{{+{_elide(added, _CHANGED_WORDS, 0)}+}}"] if added else []
    return " ".join(parts)


def _elide(words: list[str], head: int, tail: int) -> str:
    if len(words) <= head + tail + 1:
        return " ".join(words)
    return " ".join([*words[:head], "…", *words[len(words) - tail :]])
