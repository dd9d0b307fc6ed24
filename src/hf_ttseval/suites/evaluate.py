"""`evaluate_suite`, the function behind `ttseval evaluate`. The name `evaluate` belongs to Hugging Face's library."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from typing_extensions import Unpack

from hf_ttseval.comparison.scorecard import Scorecard, has_scorecard, system_scorecard
from hf_ttseval.comparison.systems import REAL, open_systems
from hf_ttseval.core.arguments import argument, one_or_many
from hf_ttseval.core.errors import InputError
from hf_ttseval.core.files import PathLike, expand_home, timestamp
from hf_ttseval.core.progress import Progress, no_progress
from hf_ttseval.core.result import Result
from hf_ttseval.core.servers import keys_kept_apart
from hf_ttseval.core.storage import FileKind, output_folder, require_replaceable
from hf_ttseval.core.tables import AnnotatedTables
from hf_ttseval.core.version import __version__
from hf_ttseval.core.wording import join_words
from hf_ttseval.engines.session import DEFAULT_TIMEOUT
from hf_ttseval.gates.results import Validation, load_validation
from hf_ttseval.generation.options import GenerationOptions
from hf_ttseval.hub.reproduce import evaluate_command
from hf_ttseval.lists.sources import choose_sources
from hf_ttseval.runs.evaluation import Evaluation, EvaluationRecord
from hf_ttseval.runs.ray_cluster import choose_measurer
from hf_ttseval.scorers.choice import Metrics, split_names
from hf_ttseval.scorers.options import ScorerKeywords, ScorerOptions
from hf_ttseval.suites.definition import Suite, load_suite
from hf_ttseval.suites.earlier import add_earlier_lists, default_system_name
from hf_ttseval.suites.folder import TABLE, EvaluationFolder, earlier_record
from hf_ttseval.suites.overrides import SuiteEntry, apply_overrides, override_options
from hf_ttseval.suites.plan import EvaluationPlan, make_plan
from hf_ttseval.suites.stages import EvaluationStages, refuse_stale_audio
from hf_ttseval.suites.steps import EvaluationSettings, make_steps
from hf_ttseval.tables import ScoreTable, table
from hf_ttseval.tables.result import TABLE_FILE


@dataclass(frozen=True, repr=False)
class SuiteResult(Evaluation, Result):
    """An evaluation with its `plan` and its `table`. The table is None after a dry run, or if every list failed."""

    _file_kind = FileKind("evaluation-result", "a saved evaluation result", suffixes=(".json", ".md"))

    plan: EvaluationPlan
    table: ScoreTable | None

    @cached_property
    def scorecards(self) -> dict[str, Scorecard]:
        """The scorecard of each list that has the field `category` and was scored with `mistakes`."""
        runs = {name: run for name, run in self.runs.items() if has_scorecard(run)} if self.table else {}
        return {name: system_scorecard(open_systems({self.name: run})[0]) for name, run in runs.items()}

    def to_dict(self) -> dict[str, Any]:
        """What `ttseval evaluate --json` prints: the evaluation's record, its table and any scorecards."""
        cards = {name: card.to_dict() for name, card in self.scorecards.items()}
        return {**self.record.model_dump(), "table": self.table.to_dict() if self.table else None, "scorecards": cards}

    def to_records(self) -> list[dict[str, Any]]:
        """A record for each cell of the table."""
        return self.table.to_records() if self.table else []

    def to_tables(self) -> AnnotatedTables:
        """The score table and any scorecards, or a note that there is no table."""
        if not self.table:
            return AnnotatedTables([], notes=["No list was scored."])
        scores, cards = self.table.to_tables(), [card.to_tables() for card in self.scorecards.values()]
        return replace(
            scores,
            tables=[table for each in (scores, *cards) for table in each.tables],
            notes=[*scores.notes, *dict.fromkeys(note for card in cards for note in card.notes)],
        )


def evaluate_suite(
    suite: PathLike | Suite,
    out: PathLike,
    *,
    engine: Any = None,
    audio: PathLike | None = None,
    ground_truth: bool = False,
    system: str | None = None,
    only: str | Iterable[str] = (),
    engine_options: Mapping[str, Any] | None = None,
    seed: int = 0,
    stream: bool = False,
    pass_fields: str | Iterable[str] = (),
    timeout: float | None = DEFAULT_TIMEOUT,
    engine_version: str | None = None,
    reuse: bool = False,
    pattern: str | None = None,
    metrics: Metrics | None = None,
    limit: int | None = None,
    sources: Mapping[str, str] | None = None,
    gates: PathLike | Validation | None = None,
    allow_failed: bool = False,
    cache: bool = True,
    workers: int | None = None,
    ray: str | None = None,
    milestone: str | None = None,
    meta: Mapping[str, Any] | None = None,
    embed_private: bool = False,
    overwrite: bool = False,
    overwrite_scores: bool = False,
    dry_run: bool = False,
    show_plan: Callable[[EvaluationPlan], object] = lambda plan: None,
    progress: Progress = no_progress,
    **options: Unpack[ScorerKeywords],
) -> SuiteResult:
    """Generate, score and tabulate every list of a suite. A second call does only what is missing or has changed.

    If one list fails, no error is raised and the other lists continue. The result's `unfinished` names the failures.

    Args:
        suite: The name of a built-in suite, or a suite file.
        out: The folder for the audio, a run for each list, `evaluation.json` and `table.md`.
        engine: The TTS engine, as in `generate`. It is loaded once, and closed before any scorer loads.
        audio: Instead of an engine, a folder of clips with a subfolder for each list.
        ground_truth: Score the real recordings of the lists that have them, beside the system or alone.
        system: The name of the table's row; by default the name of `out`.
        only: The names of the suite's lists to evaluate; by default all.
        engine_options, seed, stream, pass_fields, timeout, engine_version, reuse: As in `generate`.
        pattern, sources, allow_failed, cache, workers, ray, milestone, meta, embed_private: As in `score`.
        metrics, limit: These replace the suite's values for every list.
        gates: What `validate` returned, or its folder. The table marks the scores that the gates do not cover.
        overwrite: Generate and score everything again.
        overwrite_scores: Replace runs that were scored with other settings, and keep the audio.
        dry_run: Only make the plan. Nothing is written, loaded or downloaded.
        show_plan: Called with the plan, before anything is downloaded.
        progress: Called with a stage's title, the number of clips done and their total.
        **options: As in `score`, such as `asr`, `preset` or `sim_weights`. They replace the suite's values.

    Examples:
        >>> result = hf_ttseval.evaluate_suite("suite.json", "evals/new", engine=speak, asr="openai/whisper-base")
        >>> markdown = result.table.to_markdown()
    """
    meta = dict(meta or {})
    settings = EvaluationSettings(
        out=expand_home(out),
        engine=engine,
        generation=GenerationOptions(
            engine_options=engine_options or {},
            seed=seed,
            stream=stream,
            pass_fields=one_or_many(pass_fields),
            timeout=timeout,
            engine_version=engine_version,
            reuse=reuse,
            overwrite=overwrite,
        ),
        audio=None if audio is None else expand_home(audio),
        pattern=pattern,
        ground_truth=ground_truth,
        system=_system_name(system, meta.pop("system", None)),
        meta=meta,
        sources=sources,
        milestone=milestone,
        allow_failed=allow_failed,
        cache=cache,
        workers=workers,
        ray=ray,
        embed_private=embed_private,
        overwrite_scores=overwrite_scores,
    )
    _check_settings(settings)
    job = _make_job(load_suite(suite), settings, only, metrics, limit, override_options(options))
    validation = None if gates is None else load_validation(gates)
    with keys_kept_apart(job.addresses()), contextlib.nullcontext() if dry_run else output_folder(settings.out):
        return _run_job(job, validation, dry_run, show_plan, progress)


@dataclass(frozen=True)
class _EvaluationJob:
    """A checked call of `evaluate_suite`. `entries` are the chosen lists, with the user's overrides applied."""

    suite: Suite
    entries: Sequence[SuiteEntry]
    settings: EvaluationSettings
    command: list[str]

    def addresses(self) -> list[Any]:
        """Every value that may be the URL of a server."""
        scoring = [value for entry in self.entries for value in ScorerOptions.from_keywords(entry.options).values()]
        return [self.settings.engine, *self.settings.generation.engine_options.values(), *scoring]


def _system_name(system: str | None, name_in_meta: Any) -> str | None:
    names = {str(name).strip() for name in (system, name_in_meta) if name is not None}
    if len(names) > 1 or names & {"", REAL}:
        raise InputError(
            f"The system needs one name, which is neither empty nor {REAL!r}.",
            f"Name the system once, with {argument('system')}.",
            resource="system",
        )
    return names.pop() if names else None


def _check_settings(settings: EvaluationSettings) -> None:
    """Refuse arguments that conflict, or that would be ignored."""
    engine, audio = argument("engine"), argument("audio")
    if settings.engine is not None and settings.audio is not None:
        raise InputError(f"Give either {engine} or {audio}, not both.", resource="audio")
    if not settings.has_system and not settings.ground_truth:
        raise InputError(
            "There is no audio to evaluate.",
            f"Give {engine} to synthesise the lists, {audio} for existing clips, or {argument('ground_truth', True)} "
            "for the real recordings.",
            resource="engine",
        )
    if settings.engine is None and settings.generation != GenerationOptions(overwrite=settings.generation.overwrite):
        names = [argument("engine_options", flag="--option"), argument("pass_fields", flag="--pass-field")]
        names += map(argument, ("seed", "stream", "timeout", "engine_version", "reuse"))
        raise InputError(f"{join_words(names)} apply only to {engine}.", "Leave them out.", resource="engine")
    if settings.audio is None and settings.pattern is not None:
        cause = f"{argument('pattern')} finds the clips under {audio}."
        raise InputError(cause, "Give both, or leave it out.", resource="pattern")
    if (settings.system or settings.meta) and not settings.has_system:
        cause = f"{argument('system')} and {argument('meta')} describe {engine} or {audio}."
        raise InputError(cause, "Give one of those, or leave them out.", resource="system")
    choose_sources(settings.sources)
    choose_measurer(settings.workers, settings.ray)


def _make_job(
    suite: Suite,
    settings: EvaluationSettings,
    only: str | Iterable[str],
    metrics: Metrics | None,
    limit: int | None,
    options: Mapping[str, Any],
) -> _EvaluationJob:
    metrics = None if metrics is None else split_names(metrics)
    list_names = [name.strip() for names in one_or_many(only) for name in names.split(",")]
    entries = apply_overrides(suite.only(list_names), metrics, limit, options)
    generation = settings.generation
    flags = {
        "ground-truth": settings.ground_truth,
        "system": settings.system,
        "pattern": settings.pattern,
        "option": generation.engine_options,
        "seed": generation.seed or None,
        "stream": generation.stream,
        "pass-field": generation.pass_fields,
        "metrics": ",".join(metrics) if metrics else None,
        "limit": limit,
        "allow-failed": settings.allow_failed,
        "source": settings.sources,
        "milestone": settings.milestone,
        "meta": settings.meta,
    }
    command = evaluate_command(suite.info, settings.engine, settings.audio is not None, flags, options)
    return _EvaluationJob(suite, entries, settings, command)


def _run_job(
    job: _EvaluationJob,
    validation: Validation | None,
    dry_run: bool,
    show_plan: Callable[[EvaluationPlan], object],
    progress: Progress,
) -> SuiteResult:
    settings = job.settings
    session = None if settings.engine is None else settings.generation.session(settings.engine)
    earlier = earlier_record(settings.out)
    require_replaceable(settings.out / TABLE, TABLE_FILE)
    if settings.has_system and not settings.system:
        settings = replace(settings, system=default_system_name(settings, earlier))
    steps = make_steps(job.entries, settings)
    record = EvaluationRecord(
        system=settings.system or REAL,
        suite=job.suite.info,
        command=job.command,
        parts=[step.part for step in steps],
        created=timestamp(),
        ttseval_version=__version__,
    )
    add_earlier_lists(record, earlier, job.suite, settings, session)
    folder = EvaluationFolder(settings, record, earlier)
    if dry_run and session and not settings.generation.overwrite:
        refuse_stale_audio(steps, session, settings.reuses_audio)
    plan = make_plan(steps, folder)
    show_plan(plan)
    if dry_run:
        return SuiteResult(record, settings.out, plan, None)
    EvaluationStages(steps, folder, settings, progress).run(session)
    return SuiteResult(record, settings.out, plan, _save_table(Evaluation(record, settings.out), validation))


def _save_table(evaluation: Evaluation, gates: Validation | None) -> ScoreTable | None:
    """Write `table.md` and return the table. Returns None if no list was scored."""
    if len(evaluation.unfinished) == len(evaluation.record.parts):
        return None
    scores = table(evaluation, gates=gates)
    scores.save(evaluation.folder / TABLE)
    return scores
