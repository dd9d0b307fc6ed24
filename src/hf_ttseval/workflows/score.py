"""`ttseval score` as a function."""

from collections.abc import Iterable, Mapping
from typing import Any

from hf_ttseval.files import PathLike
from hf_ttseval.lists.load import ListSource, load_list
from hf_ttseval.progress import Progress, no_progress
from hf_ttseval.runs.folder import Run
from hf_ttseval.runs.jobs import measure_here
from hf_ttseval.runs.runner import run_list
from hf_ttseval.runs.workers import RayWorkers
from hf_ttseval.scorers.options import ScorerOptions
from hf_ttseval.scorers.registry import DEFAULT_SCORERS, scorer_class, split_names


def score(
    audio_dir: PathLike | None = None,
    list: ListSource | None = None,
    out: PathLike | None = None,
    *,
    ground_truth: bool = False,
    audio_root: PathLike | None = None,
    sources: Mapping[str, str] | None = None,
    metrics: str | Iterable[str] = DEFAULT_SCORERS,
    allow_failed: bool = False,
    cache: bool = True,
    limit: int | None = None,
    shard: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    milestone: str | None = None,
    meta: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> Run:
    """Score a folder of generated speech.

    Args:
        audio_dir: A folder of `<id>.wav`, or of another format that soundfile reads.
        list: A list's name, a list file, a `datasets.Dataset`, or dicts with `id` and `text`.
        out: The run folder to write, with its report. Without it the run is only returned.
        ground_truth: Score the list's real recordings in place of `audio_dir`.
        audio_root: Where the audio paths in the list start.
        sources: For a named list, other repositories or folders to take its parts from.
        metrics: The scorers to run.
        allow_failed: Give unusable cases the worst score instead of stopping.
        cache: Reuse and keep measurements, by audio content and scorer.
        limit: Score only the first cases.
        shard: `K/N`, to score the Kth of N parts for `merge`.
        workers: The number of Ray actors to spread the run over.
        ray: The address of a Ray cluster; by default it gets one actor for each GPU.
        milestone: The occasion for scoring a test half.
        meta: Generation settings, seed, checkpoint and the like, to record.
        overwrite: Replace another run in `out`.
        progress: Called with a stage's title, the clips done and their total.
        **options: The fields of `ScorerOptions`, such as `asr`, `protocol` and `sim_weights`.
    """
    if list is None:
        raise TypeError("score() needs a list")
    scorer_options = ScorerOptions.from_keywords(options)
    names = split_names(metrics)
    prompts = any(scorer_class(name).needs_prompt for name in names)
    run = run_list(
        load_list(list, audio_root, sources=sources, prompts=prompts, recordings=ground_truth, limit=limit),
        audio_dir,
        out,
        ground_truth=ground_truth,
        metrics=names,
        options=scorer_options,
        allow_failed=allow_failed,
        cache=cache,
        limit=limit,
        shard=shard,
        milestone=milestone,
        meta=meta,
        overwrite=overwrite,
        measure=measure_here if workers is None and ray is None else RayWorkers(workers, ray),
        progress=progress,
    )
    return add_report(run, cache)


def add_report(run: Run, cache: bool = True) -> Run:
    """Write `report.html` beside a saved run."""
    if run.folder:
        from hf_ttseval.report import write_report

        write_report([run], run.folder / "report.html", cache=cache)
    return run
