"""From cases and clips to result rows. The command and the `evaluate` modules both come through here."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hf_ttseval.audio import Clip
from hf_ttseval.cache import Store
from hf_ttseval.errors import UnavailableError
from hf_ttseval.lists.case import Case
from hf_ttseval.progress import Progress, no_progress
from hf_ttseval.runs.jobs import Job, measure_here, measurement_key, plan_jobs
from hf_ttseval.runs.preflight import CheckedCase, check_cases, refuse_failures
from hf_ttseval.scorers.base import ClipFacts, Measured, Row, Scorer

Measurer = Callable[[Sequence[Job], Sequence[Scorer], Store], Iterator[int]]


def score_cases(
    cases: Sequence[Case],
    clips: Sequence[Clip | None],
    scorers: Sequence[Scorer],
    store: Store,
    *,
    allow_failed: bool = False,
    allow_flag: str = "--allow-failed",
    measure: Measurer = measure_here,
    progress: Progress = no_progress,
    before_measuring: Callable[[], Any] = lambda: None,
) -> list[Row]:
    """A row for each case, in order. No model is loaded unless `store` lacks a measurement."""
    checked = check_cases(cases, clips, scorers, store, progress)
    if not allow_failed:
        refuse_failures(checked, allow_flag)
    before_measuring()
    if jobs := plan_jobs(checked, scorers, store):
        needed = [scorer for scorer in scorers if any(scorer.name in job.keys for job in jobs)]
        done = 0
        progress("Scoring", done, len(jobs))
        for count in measure(jobs, needed, store):
            done += count
            progress("Scoring", done, len(jobs))
    return [_row(each, scorers, store) for each in checked]


def _row(checked: CheckedCase, scorers: Sequence[Scorer], store: Store) -> Row:
    case, facts = checked.case, checked.facts
    row: Row = {"id": case.id, "text": case.text}
    flags = ["silent"] if facts and facts.silent else []
    for scorer in scorers:
        if scorer.name in checked.faults:
            values = scorer.floor(case)
        else:
            clip = _measured(scorer, facts, store) if scorer.needs_audio else None
            prompt = _measured(scorer, checked.prompt_facts, store) if scorer.needs_prompt else None
            values = scorer.score(case, clip, prompt)
            longest = max((heard.facts.seconds for heard in (clip, prompt) if heard), default=0)
            if scorer.hears_seconds and longest > scorer.hears_seconds:
                flags.append(f"{scorer.name}_truncated")
        flags += values.pop("flags", [])
        row |= values
    row |= {
        "audio_seconds": facts.seconds if facts else None,
        "error": checked.error,
        "flags": flags,
        "lang": case.lang,
        "speaker": case.speaker,
        "prompt_id": _prompt_id(case.prompt_audio),
        "prompt_text": case.prompt_text,
        "prompt_audio": _path(case.prompt_audio),
        "prompt_sha256": checked.prompt_facts.sha256 if checked.prompt_facts else None,
        "audio": _path(checked.clip),
        "audio_sha256": facts.sha256 if facts else None,
    }
    return row | {f"list_{name}" if name in row else name: value for name, value in case.extra.items()}


def _measured(scorer: Scorer, facts: ClipFacts | None, store: Store) -> Measured:
    assert facts is not None
    if (value := store.get(measurement_key(scorer, facts))) is None:
        raise UnavailableError("The cache was cleared during the run. Run again.")
    return Measured(facts, value)


def _path(clip: Clip | None) -> str | None:
    return str(clip.path) if clip and clip.path else None


def _prompt_id(prompt: Clip | None) -> str | None:
    """Equal for the cases that share a prompt, on any machine."""
    if prompt is None:
        return None
    if prompt.path:
        return f"{prompt.path.parent.name}/{prompt.path.name}"
    return hashlib.sha256(prompt.data or b"").hexdigest()[:16]
