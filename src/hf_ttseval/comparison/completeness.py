"""Failures that an average would hide: cases that failed, are missing, became empty, were ruined or lost their value.

`check` and `compare --fail-if-worse` share these rules.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

from hf_ttseval.comparison.outcome import RuleOutcome, count_cases, failed_outcome
from hf_ttseval.comparison.systems import System, named_runs
from hf_ttseval.comparison.thresholds import parse_number
from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import InputError
from hf_ttseval.runs.folder import Run
from hf_ttseval.runs.summary import has_failed, row_flags
from hf_ttseval.scorers.base import Metric, Row
from hf_ttseval.scorers.instance import column_prefix
from hf_ttseval.stats.significance import sign_test_p

#: One or two bad cases may be sampling noise.
MIN_FAILING_CASES = 3

#: If the baseline has no empty clip, two fail the check when they are this share of the list.
_MIN_EMPTY_SHARE = 0.01
#: Two ruined clips fail the check if they about double the baseline's word errors, or are this share of the list.
_MIN_ADDED_ERROR_RATIO, _MIN_RUINED_SHARE = 0.8, 0.04
#: A healthy system can get every word of a shorter text wrong.
_MIN_GARBLED_WORDS = 5
_SHORT_TEXT_WORDS = 2
_MIN_LOST_SHARE = 0.1
_SIGN_TEST_ALPHA = 0.002

#: One case's row in the baseline, and its row in the run.
RowPair = tuple[Row, Row]


@dataclass(frozen=True)
class Allowance:
    """How incomplete a run may be. `failed` is a number of cases or a share such as `1%`."""

    failed: int | str = 0
    partial: bool = False

    def __post_init__(self) -> None:
        written = str(self.failed).strip()
        if not (0 <= parse_number(written) < 1 if written.endswith("%") else written.isdecimal()):
            raise InputError(
                f"{argument('max_failed')} takes a number of cases or a share under 100%, as in 1%, not {written!r}.",
                resource="max_failed",
            )

    def max_failures(self, count: int) -> int:
        """How many of `count` cases may fail."""
        written = str(self.failed).strip()
        return math.floor(round(parse_number(written) * count, 6)) if written.endswith("%") else int(written)


def check_completeness(run: Run, allowed: Allowance, absent: Sequence[Row] = ()) -> Iterator[RuleOutcome]:
    """The outcomes of the `failed` and `missing` rules. `absent` are the baseline's cases that the run lacks."""
    failed, count = [row for row in run.rows if has_failed(row)], len(run.rows)
    max_failed = min(allowed.max_failures(count), count - 1)
    message = f"{len(failed)} of {count_cases(count)} failed" + (f" (allowed: {max_failed})." if max_failed else ".")
    if len(failed) > max_failed:
        yield failed_outcome("failed", message, failed, lambda row: row.get("error") or "failed")
    else:
        yield RuleOutcome("failed", True, message)

    if run.partial:
        shard = run.summary.shard
        cause = "The run is shard {} of {}".format(*shard) if shard else f"The run was scored with {argument('limit')}"
        message = f"Only {count} of the list's {run['list']['count']} cases were scored. {cause}."
    elif absent:
        message = f"The run lacks {count_cases(len(absent))} that the baseline has."
    else:
        return
    if allowed.partial:
        yield RuleOutcome("missing", True, f"{message} That is allowed.")
    else:
        message += f" Score every case, or pass {argument('allow_partial', True)}."
        yield failed_outcome("missing", message, absent, lambda _: "not scored")


def transcript_prefixes(run: Run, scorers: Iterable[str]) -> list[str]:
    """The column prefix of each of these scorers that stores transcripts."""
    signatures = run.signatures
    return [column_prefix(name, "wer") for name in dict.fromkeys(scorers) if signatures[name].name == "wer"]


def empty_reason(row: Row, prefixes: Sequence[str]) -> str | None:
    """Why a clip counts as empty, or None if it does not."""
    if "silent" in row_flags(row):
        return "silent"
    is_empty = any(_word_count(row, f"{each}text") and not _word_count(row, f"{each}hypothesis") for each in prefixes)
    return "empty transcript" if is_empty and not has_failed(row) else None


def check_empty_clips(pairs: Sequence[RowPair], prefixes: Sequence[str]) -> RuleOutcome:
    """Fail if several clips became empty, unless the baseline is as prone to that. A pass also names the clips."""
    emptied = [new for old, new in pairs if empty_reason(new, prefixes) and not empty_reason(old, prefixes)]
    recovered = [old for old, new in pairs if empty_reason(old, prefixes) and not empty_reason(new, prefixes)]

    def missed_words(row: Row) -> float:
        return math.inf if "silent" in row_flags(row) else max(_text_length(row, each) for each in prefixes)

    # A recogniser may miss a very short text. If it did so in the baseline, texts that short are not counted.
    missed = [missed_words(old) for old, _ in pairs if empty_reason(old, prefixes)]
    short = max((words for words in missed if words <= _SHORT_TEXT_WORDS), default=-1)
    counted = [missed_words(row) for row in emptied if missed_words(row) > short]
    # A missed lone word may be the recogniser's fault, so such clips do not add to the silent ones.
    worse = max(sum(words > 1 for words in counted), sum(words < math.inf for words in counted))
    better = sum(missed_words(row) > short for row in recovered)
    is_significant = worse >= MIN_FAILING_CASES * (1 if better < MIN_FAILING_CASES else better)
    is_significant |= not missed and sum(words > _SHORT_TEXT_WORDS for words in counted) >= max(
        2, _MIN_EMPTY_SHARE * len(pairs)
    )
    is_significant |= sign_test_p(len(emptied), len(recovered)) < _SIGN_TEST_ALPHA
    message = f"{len(emptied)} of {count_cases(len(pairs))} became empty, and {len(recovered)} stopped being empty."
    return replace(
        failed_outcome("empty", message, emptied, lambda row: empty_reason(row, prefixes) or ""),
        passed=not is_significant,
    )


def _ruin_kind(row: Row, prefix: str) -> str | None:
    """How a clip is ruined, if it is: `empty`, `looping`, or `garbled`, with as many word errors as words."""
    words = _text_length(row, prefix)
    if empty_reason(row, [prefix]):
        return "empty" if "silent" in row_flags(row) or words > _SHORT_TEXT_WORDS else None
    if f"{prefix}runaway" in row_flags(row):
        return "looping"
    return "garbled" if words >= _MIN_GARBLED_WORDS and _word_errors(row, prefix) >= words else None


def newly_garbled(pairs: Sequence[RowPair], prefix: str) -> list[str]:
    """The ids of the clips that are garbled, and whose baseline is not ruined in any way."""
    return [new["id"] for old, new in pairs if _ruin_kind(new, prefix) == "garbled" and not _ruin_kind(old, prefix)]


def check_ruined_clips(pairs: Sequence[RowPair], prefixes: Sequence[str], empty: RuleOutcome) -> Iterator[RuleOutcome]:
    """A failure if two or more clips are ruined in ways that no clip of the baseline is, and they weigh enough.

    The test of the average cannot detect this, because it needs six differing cases however large the differences are.
    Clips that `empty`, the outcome of `check_empty_clips`, already fails are not reported again on their own.
    """
    for prefix in prefixes:
        outcome = _ruined_outcome(pairs, prefix)
        if outcome and (empty.passed or not set(outcome.ids) <= set(empty.ids)):
            yield outcome


def _ruined_outcome(pairs: Sequence[RowPair], prefix: str) -> RuleOutcome | None:
    in_baseline = {kind for old, _ in pairs if (kind := _ruin_kind(old, prefix))}
    kinds = {new["id"]: kind for _, new in pairs if (kind := _ruin_kind(new, prefix)) and kind not in in_baseline}
    added = {new["id"]: _word_errors(new, prefix) - _word_errors(old, prefix) for old, new in pairs}
    before, total = sum(_word_errors(old, prefix) for old, _ in pairs), sum(added[case] for case in kinds)
    are_many = not in_baseline and len(kinds) >= _MIN_RUINED_SHARE * len(pairs)
    if len(kinds) < 2 or not (are_many or total >= _MIN_ADDED_ERROR_RATIO * before):
        return None
    message = (
        f"{len(kinds)} of {len(pairs)} clips are {' or '.join(sorted(set(kinds.values())))}, and no clip of the "
        f"baseline is. They add {total:.0f} word errors to the baseline's {before:.0f}."
    )
    rows = sorted((new for _, new in pairs if new["id"] in kinds), key=lambda row: -added[row["id"]])
    return failed_outcome(f"ruined {prefix}wer", message, rows, lambda row: kinds[row["id"]])


def check_lost_values(pairs: Sequence[RowPair], metrics: Sequence[Metric]) -> Iterator[RuleOutcome]:
    """Fail if the run has no value on many cases where the baseline has one, since those may be its hard cases.

    Metrics that lost the same cases give one failure.
    """
    named: list[list[Row]] = []
    for metric in metrics:
        lost = [new for old, new in pairs if metric.applies(old) and not metric.applies(new)]
        found = sum(metric.applies(new) and not metric.applies(old) for old, new in pairs)
        had = sum(metric.applies(old) for old, _ in pairs)
        many = not found and len(lost) >= max(MIN_FAILING_CASES, _MIN_LOST_SHARE * had)
        if (many or sign_test_p(len(lost), found) < _SIGN_TEST_ALPHA) and lost not in named:
            named.append(lost)
            message = (
                f"{metric.label} has no value on {len(lost)} of the {count_cases(had)} where the baseline has one."
            )
            yield failed_outcome(f"missing {metric.name}", message, lost, lambda _: "no value")


def valid_pairs(baseline: Run, run: Run) -> list[RowPair]:
    """The rows of the cases that both runs have, and that failed in neither."""
    before = {row.id: row for row in baseline.rows if not has_failed(row)}
    return [(before[row.id], row) for row in run.rows if row.id in before and not has_failed(row)]


def valid_ids(system: System) -> set[str]:
    """The ids of the cases that failed in none of the system's runs."""
    return set.intersection(*({row.id for row in run.rows if not has_failed(row)} for run in system.runs))


def restrict_to_cases(systems: Sequence[System], ids: Collection[str]) -> list[System]:
    """The systems with only these cases in their rows. The summaries are kept for their signatures."""

    def part(run: Run) -> Run:
        return Run(run.summary, [row for row in run.rows if row.id in ids], run.folder)

    return [replace(system, runs=tuple(map(part, system.runs))) for system in systems]


def completeness_failures(
    systems: Sequence[System], compared: Mapping[str, Metric], checked: Iterable[str], allowed: Allowance
) -> Iterator[RuleOutcome]:
    """The failures of every system after the first. Each run is paired with a run of the first system, in turn."""
    prefixes = transcript_prefixes(systems[0].runs[0], [metric.scorer for metric in compared.values()])
    metrics = [compared[name] for name in checked]
    for system in systems[1:]:
        for (name, run), baseline in zip(named_runs([system]), cycle(systems[0].runs), strict=False):
            pairs = valid_pairs(baseline, run)
            empty = check_empty_clips(pairs, prefixes)
            outcomes = (empty, *check_ruined_clips(pairs, prefixes, empty), *check_lost_values(pairs, metrics))
            for each in (*check_completeness(run, allowed), *outcomes):
                if not each.passed:
                    yield replace(each, message=f"{name}: {each.message}")


def _word_errors(row: Row, prefix: str) -> float:
    return row.get(f"{prefix}word_edits") or 0


def _text_length(row: Row, prefix: str) -> int:
    """The normalised text may show a number of several words as one token of digits."""
    return max(_word_count(row, f"{prefix}text"), row.get(f"{prefix}words") or 0)


def _word_count(row: Row, column: str) -> int:
    return len(str(row.get(f"{column}_normalized") or "").split())
