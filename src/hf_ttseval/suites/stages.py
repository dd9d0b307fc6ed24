"""Running an evaluation in stages: download, generate, score.

Each stage handles all the lists, so that each model loads once and errors show early.
"""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import CheckFailed, InputError, message_of
from hf_ttseval.core.progress import Progress
from hf_ttseval.core.storage import output_folder
from hf_ttseval.engines.session import Session
from hf_ttseval.generation.folder import GenerationFolder, GenerationMismatch
from hf_ttseval.generation.generate import generate_with_session
from hf_ttseval.generation.record import finish_job
from hf_ttseval.generation.requests import check_pass_fields, check_prompts, check_stream, custom_fields, takes_prompts
from hf_ttseval.generation.verification import Verifier
from hf_ttseval.lists.case import CaseList
from hf_ttseval.models.model_cache import as_one_job
from hf_ttseval.runs.folder import load_run
from hf_ttseval.runs.generation_record import read_generation
from hf_ttseval.scoring.score import add_report, score
from hf_ttseval.suites.folder import EvaluationFolder
from hf_ttseval.suites.steps import EvaluationSettings, EvaluationStep, PreparedStep

logger = logging.getLogger(__name__)


def refuse_stale_audio(steps: Sequence[EvaluationStep], session: Session, reuse: bool) -> None:
    """Raise if another engine made the existing clips. This check is for a dry run, and does not load the engine."""
    for step in steps:
        if step.audio and read_generation(step.audio):
            folder = GenerationFolder(step.audio, (), overwrite=False, reuse=reuse)
            folder.refuse_stale(session.identify())
            if folder.needs_sample(session.identify()):
                logger.info("%s: the clips are verified when the engine loads, not in a dry run.", step.part.title)


class EvaluationStages:
    """Takes the steps through each stage. A step that fails in one stage is left out of the later stages."""

    def __init__(
        self,
        steps: Sequence[EvaluationStep],
        folder: EvaluationFolder,
        settings: EvaluationSettings,
        progress: Progress,
    ) -> None:
        self._steps, self._folder, self._settings, self._progress = steps, folder, settings, progress
        #: The steps that have been prepared and have not failed.
        self._active: list[PreparedStep] = []

    def run(self, session: Session | None) -> None:
        """Run every stage. `session` is the engine's, if there is an engine."""
        self._download()
        if session is None or not self._generated_steps():
            self._folder.begin(self._steps)
        else:
            self._generate(session)
        with as_one_job():
            self._score()
        self._finish_generation()

    def _download(self) -> None:
        """Prepare each step. If none can be prepared, raise and leave the folder unchanged."""
        titles_by_error: dict[str, list[str]] = {}
        for step in self._steps:
            try:
                if prepared := step.prepare():
                    self._active.append(prepared)
                else:
                    self._folder.remove(step)
            except Exception as error:
                titles_by_error.setdefault(self._record_failure(step, error), []).append(step.part.title)
        if not self._active and titles_by_error:
            errors = "\n".join(f"{', '.join(titles)}: {message}" for message, titles in titles_by_error.items())
            raise InputError(f"No list can be evaluated.\n{errors}")
        if not self._active:
            remedy = f"Give {argument('engine')} or {argument('audio')}."
            raise InputError("None of these lists has real recordings.", remedy, resource="ground_truth")
        for message, titles in titles_by_error.items():
            logger.warning("%s cannot be evaluated: %s", ", ".join(titles), message)
        for prepared in self._active:
            self._folder.refuse_other_run(prepared)

    def _generate(self, session: Session) -> None:
        options, reuse = self._settings.generation, self._settings.reuses_audio
        all_cases = [case for prepared in self._generated_steps() for case in prepared.cases]
        check_pass_fields(all_cases, options.pass_fields)
        identity = session.identify()
        verified: set[PreparedStep] = set()
        with session:
            check_stream(session.facts, options.stream)
            header = {**session.record(), "seed": options.seed, "stream": options.stream}
            # Every list is checked before any clip or the old table is removed.
            for prepared in self._generated_steps():
                with self._isolate_failure(prepared.step), _audio_folder(prepared, options.overwrite, reuse) as folder:
                    folder.refuse_mismatch(header, identity, prepared.selected_cases)
                    if options.overwrite and takes_prompts(session.facts, options.stream):
                        check_prompts(prepared.selected_cases, session.facts, options.stream)
                    if self._verify_sample(prepared, session):
                        verified.add(prepared)
            self._folder.begin(self._steps)
            # All old clips are removed first. Otherwise a call that resumes after an interruption would keep some.
            for prepared in self._generated_steps() if options.overwrite else ():
                with self._isolate_failure(prepared.step), _audio_folder(prepared, overwrite=True) as folder:
                    folder.begin(header, identity, prepared.selected_cases)
            for prepared in self._generated_steps():
                with self._isolate_failure(prepared.step):
                    self._synthesise(prepared, session, reuse=reuse or prepared in verified)

    def _verify_sample(self, prepared: PreparedStep, session: Session) -> bool:
        """Synthesise a few existing clips again, and return whether that shows the engine to be unchanged."""
        step, options = prepared.step, self._settings.generation
        assert step.audio
        folder = GenerationFolder(step.audio, (), options.overwrite, options.reuse)
        verifier = Verifier(session, folder, options.stream, self._step_progress(step))
        requests = options.requests(_cases_to_synthesise(prepared).cases)
        return verifier.verify_sample(prepared.selected_cases, requests, self._settings.replaces_only_runs)

    def _synthesise(self, prepared: PreparedStep, session: Session, reuse: bool) -> None:
        step, cases, options = prepared.step, _cases_to_synthesise(prepared), self._settings.generation
        assert step.audio
        pass_fields = [name for name in options.pass_fields if any(name in custom_fields(case) for case in cases)]
        options = replace(options, pass_fields=pass_fields, overwrite=False, reuse=reuse)
        record = generate_with_session(session, cases, step.audio, options, step.entry.limit, self._step_progress(step))
        selected = prepared.selected_cases
        failed = [f"{case.id}, {error}" for case in selected if (error := record["cases"][case.id]["error"])]
        if failed and not self._settings.allow_failed:
            raise CheckFailed(
                f"{len(failed)} of {len(selected)} cases were not synthesised (first: {failed[0]}).",
                f"To count them with the worst score, pass {argument('allow_failed', True)}.",
                resource=step.audio,
            )

    def _score(self) -> None:
        # Steps with the same ASR models are scored in a row, because loading one ASR model unloads another.
        order = [prepared.asr_configs for prepared in self._active]
        for prepared in sorted(self._active, key=lambda prepared: order.index(prepared.asr_configs)):
            with self._isolate_failure(prepared.step):
                self._score_step(prepared)

    def _score_step(self, prepared: PreparedStep) -> None:
        step = prepared.step
        if self._folder.is_up_to_date(prepared):
            logger.info("%s is already scored.", step.part.title)
            self._folder.mark_reused(step)
            # The earlier report may have been written with another choice of what to embed.
            add_report(load_run(step.folder), self._settings.cache, embed_private=self._settings.embed_private)
            return
        fingerprint, progress = prepared.fingerprint(), self._step_progress(step)
        # `_download` has already refused every run that may not be replaced.
        run = score(
            step.audio, prepared.cases, step.folder, overwrite=True, progress=progress, **prepared.score_keywords
        )
        self._folder.mark_scored(step, run, fingerprint)

    def _finish_generation(self) -> None:
        """Mark the generation as finished once every list is scored. Until then, a rerun keeps a server's clips."""
        if len(self._generated_steps()) == sum(step.is_generated for step in self._steps):
            for prepared in self._generated_steps():
                assert prepared.step.audio
                finish_job(prepared.step.audio)

    def _generated_steps(self) -> list[PreparedStep]:
        return [prepared for prepared in self._active if prepared.step.is_generated]

    def _step_progress(self, step: EvaluationStep) -> Progress:
        return lambda stage, done, total: self._progress(f"{step.part.title}: {stage}", done, total)

    @contextlib.contextmanager
    def _isolate_failure(self, step: EvaluationStep) -> Iterator[None]:
        """Record any error as this step's failure. A plug-in or a model may fail in a way that spares other lists."""
        try:
            yield
        except GenerationMismatch:
            raise
        except Exception as error:
            logger.warning("%s failed: %s", step.part.title, self._record_failure(step, error))

    def _record_failure(self, step: EvaluationStep, error: Exception) -> str:
        """Mark the step as failed, and return the error's message."""
        logger.debug("%s failed.", step.part.title, exc_info=error)
        message = message_of(error)
        self._folder.mark_failed(step, message)
        self._active = [prepared for prepared in self._active if prepared.step is not step]
        return message


def _cases_to_synthesise(prepared: PreparedStep) -> CaseList:
    return prepared.cases.spoken_in(prepared.step.entry.options.get("lang"))


@contextlib.contextmanager
def _audio_folder(prepared: PreparedStep, overwrite: bool, reuse: bool = False) -> Iterator[GenerationFolder]:
    """Lock the step's audio folder, and open it."""
    assert prepared.step.audio
    with output_folder(prepared.step.audio):
        yield GenerationFolder(prepared.step.audio, prepared.cases.cases, overwrite, reuse)
