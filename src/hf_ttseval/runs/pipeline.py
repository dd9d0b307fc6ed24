"""From cases and clips to result rows. Every command and every `evaluate` module comes through here."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

from hf_ttseval.audio import Clip
from hf_ttseval.cache import Store
from hf_ttseval.errors import InputError, UnusableCases
from hf_ttseval.lists.case import Case
from hf_ttseval.progress import Progress, no_progress
from hf_ttseval.runs.jobs import Measurer, clip_fault, measure_here
from hf_ttseval.runs.measurements import Measurements
from hf_ttseval.runs.preflight import CheckedCase, Fault, check_cases, describe_failures, refuse_failures
from hf_ttseval.runs.prompts import prompt_namer
from hf_ttseval.runs.records import CaseResult, Summary, field_names
from hf_ttseval.scorers.base import Measured, Row
from hf_ttseval.scorers.instance import Instance, prefixed

logger = logging.getLogger(__name__)


def score_cases(
    cases: Sequence[Case],
    clips: Sequence[Clip | None],
    scorers: Sequence[Instance],
    store: Store,
    *,
    allow_failed: bool = False,
    allow_flag: str = "--allow-failed",
    measure: Measurer = measure_here,
    progress: Progress = no_progress,
    before_measuring: Callable[[], Any] = lambda: None,
    name_prompt: Callable[[Clip], str] | None = None,
) -> list[CaseResult]:
    """A row for each case, in order. No model is loaded unless `store` lacks a measurement."""
    columns = _metric_columns(scorers)
    instruments = {each.name: each.scorer for each in scorers}
    checked = check_cases(cases, clips, instruments, store, progress)
    if not allow_failed:
        refuse_failures(checked, allow_flag, lambda failed: _floors(failed, scorers))
    before_measuring()
    measurements = Measurements(instruments, store)
    measurements.complete(checked, measure, progress, "Scoring")
    scored = [{each.name: _score(each, case, columns[each.name], measurements) for each in scorers} for case in checked]
    # A stored measurement that cannot be scored may be damaged, so it is made again before its case fails.
    doubted = [
        (case, values, each)
        for case, values in zip(checked, scored, strict=True)
        for each in scorers
        if isinstance(values[each.name], Fault) and measurements.distrust(case, each.name)
    ]
    measurements.complete([case for case, _, _ in doubted], measure, progress, "Scoring again")
    for case, values, each in doubted:
        values[each.name] = _score(each, case, columns[each.name], measurements)
    name_prompt = name_prompt or prompt_namer(cases)
    rows = [_row(*case, scorers, columns, name_prompt) for case in zip(checked, clips, scored, strict=True)]
    if not allow_failed:
        report_scorer_failures(checked, allow_flag)
    return rows


def report_scorer_failures(checked: Sequence[CheckedCase], allow_flag: str) -> None:
    """A run goes on past the odd clip that a scorer fails on. If it fails on most, the fault is not the clips'."""
    if failed := sum(bool(each.faults) for each in checked):
        causes = describe_failures(checked, "failed while they were scored")
        if 2 * failed > len(checked):
            raise UnusableCases(causes, f"Mend the scorer, or pass {allow_flag} to count them with the worst score.")
        logger.warning("%s\nThey count as failed, and are tried again on the next run.", causes)


def _floors(failed: CheckedCase, scorers: Sequence[Instance]) -> str:
    """What such a case would count as, in words."""
    shown = []
    for each in scorers:
        if each.name in failed.faults and (own := [metric for metric in each.scorer.metrics() if not metric.corpus]):
            shown.append(f"{own[0].label} {own[0].show(_floor(each, failed.case).get(own[0].name))}")
    return f"score them as {', '.join(dict.fromkeys(shown))}" if shown else "count them as failed"


def _metric_columns(scorers: Sequence[Instance]) -> dict[str, list[str]]:
    """The columns that each instance's metrics need, once it is clear that no two metrics have one name."""
    taken = dict.fromkeys([*field_names(Summary), *field_names(CaseResult)], "the run itself")
    for metric in (metric for each in scorers for metric in each.metrics()):
        if metric.name in taken:
            raise InputError(
                f"{metric.scorer} and {taken[metric.name]} both report '{metric.name}'. "
                f"Give one a label, as in --metrics other={metric.scorer}."
            )
        taken[metric.name] = metric.scorer
    return {each.name: [column for metric in each.scorer.metrics() for column in metric.columns] for each in scorers}


def _row(
    checked: CheckedCase,
    clip: Clip | None,
    scored: dict[str, Row | Fault],
    scorers: Sequence[Instance],
    columns: dict[str, list[str]],
    name_prompt: Callable[[Clip], str],
) -> CaseResult:
    case, facts = checked.case, checked.audio and checked.audio.facts
    row = CaseResult(id=case.id, text=case.text)
    flags = checked.flags
    for each in scorers:
        values = scored.pop(each.name)
        if isinstance(values, Fault):
            checked.faults[each.name], values = values, _floor(each, case)
        flags += [flag if flag == _truncated(each) else each.prefix + flag for flag in values.pop("flags", [])]
        values = prefixed(each.prefix, values)
        values |= {f"{each.name}_{name}": values.pop(name) for name in ("id", "text") if name in values}
        for name in values.keys() & row.keys():
            if values[name] != row[name] and any(name in own for own in columns.values()):
                raise InputError(
                    f"Two scorers write the column '{name}'. Give one a label, as in --metrics b={each.name}."
                )
        row.update(values)
    known = {
        "audio_seconds": facts.seconds if facts else None,
        "error": checked.error,
        "flags": flags,
        "lang": case.lang,
        "speaker": case.speaker,
        "prompt_id": name_prompt(case.prompt_audio) if case.prompt_audio else None,
        "prompt_text": case.prompt_text,
        "prompt_audio": _path(case.prompt_audio),
        "prompt_sha256": checked.prompt.facts.sha256 if checked.prompt else None,
        **({"target_sha256": checked.recording.facts.sha256} if checked.recording else {}),
        "audio": _path(clip),
        "audio_sha256": facts.sha256 if facts else None,
    }
    # A scorer that is given no audio, as the acting reward is, may know what the runner does not.
    row.update({name: row.get(name) if value is None else value for name, value in known.items()})
    row.update({f"list_{name}" if name in row else name: value for name, value in case.extra.items()})
    return row


def _score(instance: Instance, checked: CheckedCase, columns: list[str], measurements: Measurements) -> Row | Fault:
    scorer = instance.scorer
    if isinstance(measured := checked.faults.get(instance.name) or measurements.of(checked, instance.name), Fault):
        return measured
    heard: list[Measured | None] = [*measured, None, None]
    try:
        silent = checked.audio is not None and checked.audio.facts.silent
        values = _plain((scorer.score_silence if silent else scorer.score)(checked.case, heard[0], heard[1]))
    except Exception as error:  # another package's scorer can fail in any way
        return Fault(f"{instance.name}: {clip_fault(error).cause}")
    if problem := _not_a_number(values, columns):
        return Fault(f"{instance.name}: {problem}")
    if measured and max(each.facts.seconds for each in measured) > (scorer.window(checked.case) or math.inf):
        values["flags"] = [_truncated(instance), *values.get("flags", [])]
    return values


def _floor(instance: Instance, case: Case) -> Row:
    values = _plain(instance.scorer.floor(case))
    if problem := _not_a_number(values, [column for metric in instance.scorer.metrics() for column in metric.columns]):
        raise InputError(f"The scorer {instance.scorer.name} has no floor for a failed case: {problem}.")
    return values


def _not_a_number(values: Row, columns: Sequence[str]) -> str | None:
    for column in columns:
        value = values.get(column, "missing")
        if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
            return f"its {column} is {value!s:.40}"
    return None


def _truncated(instance: Instance) -> str:
    return f"{instance.name}_truncated"


def _plain(values: Row) -> Row:
    """With NumPy's and torch's numbers as Python's, and a single flag as a list."""
    plain = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in values.items()}
    return plain | {"flags": [flags]} if isinstance(flags := plain.get("flags"), str) else plain


def _path(clip: Clip | None) -> str | None:
    return str(clip.path) if clip and clip.path else None
