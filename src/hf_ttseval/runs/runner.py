"""Scoring a list into a run folder."""

import contextlib
import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from hf_ttseval.audio import Clip
from hf_ttseval.cache import DiskStore, Store
from hf_ttseval.errors import InputError, UnavailableError
from hf_ttseval.files import PathLike, timestamp, write_file
from hf_ttseval.lists.case import Case, CaseList, check_limit
from hf_ttseval.lists.language import list_language
from hf_ttseval.progress import Progress, no_progress
from hf_ttseval.runs.audio_folder import find_clips, generation_record
from hf_ttseval.runs.folder import Run, refuse_other_run
from hf_ttseval.runs.jobs import fetch_all, measure_here
from hf_ttseval.runs.pipeline import Measurer, score_cases
from hf_ttseval.runs.shards import parse_shard, take_shard
from hf_ttseval.runs.summary import summarize
from hf_ttseval.scorers.base import Scorer
from hf_ttseval.scorers.options import ScorerOptions
from hf_ttseval.scorers.registry import DEFAULT_SCORERS, build_scorers

_UNFINISHED = ".unfinished"


def run_list(
    cases: CaseList,
    audio_dir: PathLike | None = None,
    out: PathLike | None = None,
    *,
    ground_truth: bool = False,
    metrics: str | Iterable[str] = DEFAULT_SCORERS,
    options: ScorerOptions | None = None,
    allow_failed: bool = False,
    cache: bool = True,
    limit: int | None = None,
    shard: str | None = None,
    milestone: str | None = None,
    meta: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    measure: Measurer = measure_here,
    progress: Progress = no_progress,
) -> Run:
    """Score an opened list, and save the run if `out` is given. `hf_ttseval.score` describes the arguments."""
    if cases.is_test_half and not milestone:
        raise InputError(
            f"{cases.name} is a test half, kept for milestones and releases. Decide on the dev half, "
            "or name the occasion with --milestone NAME."
        )
    check_limit(limit)
    options = options or ScorerOptions()
    scorers = build_scorers(metrics, replace(options, lang=list_language(cases.cases, options.lang)))
    share = parse_shard(shard) if shard else None
    chosen = take_shard(cases.cases[:limit], *share) if share else cases.cases[:limit]
    audio_folder = None if audio_dir is None else Path(audio_dir).expanduser().resolve()
    clips = _clips(chosen, audio_folder, ground_truth, scorers)
    identity = {
        "list": _describe(cases),
        "ground_truth": ground_truth,
        "audio_dir": audio_folder and str(audio_folder),
        "limit": limit if limit and limit < len(cases) else None,
        "shard": share and list(share),
        "milestone": milestone,
        "meta": _as_json(meta or {}),
    }
    generation = audio_folder and generation_record(audio_folder)
    folder = None if out is None else Path(out).expanduser()

    def claim_folder() -> None:
        signatures = _signatures(scorers)
        if folder and not overwrite:
            refuse_other_run(folder, {**identity, "signatures": signatures})
        if folder:  # a read-only folder should stop the run now, not after an hour
            write_file(folder / _UNFINISHED / "README", "Run the same command again to finish this run.\n")

    # Without the cache, finished clips wait in the run folder, so that a killed run still resumes.
    store: Store = DiskStore() if cache else DiskStore(folder / _UNFINISHED) if folder else {}
    try:
        rows = score_cases(
            chosen,
            clips,
            scorers,
            store,
            allow_failed=allow_failed,
            measure=measure,
            progress=progress,
            before_measuring=claim_folder,
        )
        run = Run({**summarize(rows, scorers), **identity, "generation": generation, **_provenance()}, rows)
        if folder is None:
            return run
        claim_folder()  # another run may have finished here meanwhile
        run = run.save(folder)
        shutil.rmtree(folder / _UNFINISHED, ignore_errors=True)
        return run
    finally:
        if folder:
            _tidy(folder)


def _clips(
    cases: Sequence[Case], folder: Path | None, ground_truth: bool, scorers: Sequence[Scorer]
) -> Sequence[Clip | None]:
    if ground_truth and folder:
        raise InputError("Give either an audio folder or --ground-truth, not both.")
    if ground_truth:
        if not any(case.target_audio for case in cases):
            raise InputError(
                "The list has no real recordings. Name them in a target_audio field, keep them in wavs/<id>.wav "
                "beside the list, or pass --audio-root."
            )
        return [case.target_audio or Clip() for case in cases]
    if folder:
        return find_clips(folder, cases)
    if any(scorer.needs_audio for scorer in scorers):
        raise InputError("Give a folder of generated audio, or --ground-truth to score the list's real recordings.")
    return [None] * len(cases)


def _signatures(scorers: Sequence[Scorer]) -> dict[str, str]:
    try:
        return {scorer.name: str(scorer.signature) for scorer in scorers}
    except UnavailableError:
        fetch_all(scorers)  # names everything that is missing, not just the first
        raise


def _describe(cases: CaseList) -> dict[str, Any]:
    return {
        "name": cases.name,
        "source": cases.source,
        "count": len(cases),
        "digest": cases.digest,
        "is_test_half": cases.is_test_half,
        "holds_test_half": cases.holds_test_half,
    }


def _as_json(meta: Mapping[str, Any]) -> dict[str, Any]:
    plain = json.dumps(dict(meta), default=lambda value: value.item() if hasattr(value, "item") else str(value))
    return json.loads(plain, parse_constant=str)


def _provenance() -> dict[str, Any]:
    return {
        "created": timestamp(),
        "versions": {name: metadata.version(name) for name in ("torch", "transformers", "jiwer", "soundfile")},
    }


def _tidy(folder: Path) -> None:
    """Leave nothing behind after a run that was refused before it had measured anything."""
    unfinished = folder / _UNFINISHED
    if unfinished.is_dir() and {entry.name for entry in unfinished.iterdir()} <= {"README", "audio"}:
        shutil.rmtree(unfinished, ignore_errors=True)
        with contextlib.suppress(OSError):
            folder.rmdir()
