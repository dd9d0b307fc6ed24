"""`select` on checkpoints, which race by successive halving.

A race that is run again is replayed: its clips come from the folder, and its scores from the cache.
"""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hf_ttseval.audio.clip import clip_digest
from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import InputError, message_of
from hf_ttseval.core.files import as_json, expand_home, sha256_json
from hf_ttseval.core.progress import Progress
from hf_ttseval.core.servers import keys_kept_apart
from hf_ttseval.core.storage import output_folder
from hf_ttseval.engines.session import Session
from hf_ttseval.generation.folder import GenerationFolder
from hf_ttseval.generation.generate import generate_with_session
from hf_ttseval.generation.options import GenerationOptions
from hf_ttseval.generation.record import was_interrupted
from hf_ttseval.generation.verification import Verifier
from hf_ttseval.lists.case import CaseList
from hf_ttseval.models.model_cache import as_one_job
from hf_ttseval.runs.folder import Run
from hf_ttseval.runs.rows import prompt_namer
from hf_ttseval.scorers.choice import build_for_list, check_options, choose_scorers, split_names
from hf_ttseval.scorers.options import ScorerOptions
from hf_ttseval.scoring.score import score
from hf_ttseval.selection.build import add_test_score, build_selection
from hf_ttseval.selection.folder import SelectionFolder
from hf_ttseval.selection.halving import RaceSchedule, SuccessiveHalving, SynthesisFailed, plan_race
from hf_ttseval.selection.held_out import find_test_half, load_halves
from hf_ttseval.selection.race_setup import Checkpoint, RaceOptions, open_checkpoints, required_scorers
from hf_ttseval.selection.result import Selection
from hf_ttseval.selection.rules import SelectionOptions, SelectionRules

_DEFAULT_FOLDER = "ttseval-race"
#: The milestone that is recorded when the test half comes from a whole list, for which the user need name none.
_MILESTONE = "selection"
_FEW_CASES = 20

logger = logging.getLogger(__name__)


def race_checkpoints(race: RaceOptions, options: SelectionOptions, progress: Progress) -> Selection:
    """Check the input, run the race, and save its record and the winner's run."""
    assert race.checkpoints is not None and race.case_list is not None
    checkpoints = open_checkpoints(race.engine, race.generation.engine_options, race.checkpoints)
    scorer_options = ScorerOptions.from_keywords(race.scorer_keywords)
    names = split_names(required_scorers(options) if race.metrics is None else race.metrics)
    check_options(names, scorer_options)
    recordings = any(kind.needs_recording for kind in choose_scorers(names).values())
    dev, test = load_halves(
        race.case_list, options.test_list, race.milestone, race.audio_root, race.sources, recordings
    )
    scorers = build_for_list(names, scorer_options, dev)
    rules = options.resolve([metric for scorer in scorers for metric in scorer.metrics()])
    addresses = [value for each in checkpoints.values() for value in (each.engine, *each.options.values())]
    with (
        keys_kept_apart([*addresses, *scorer_options.values()]),
        output_folder(path := expand_home(_DEFAULT_FOLDER if options.out is None else options.out)),
    ):
        folder = SelectionFolder(path, checkpoints, options.embed_private)
        score_keywords = {"metrics": names, "meta": race.meta or {}, **race.scorer_keywords}
        runner = _Race(checkpoints, folder, rules, race.generation, score_keywords, progress)
        with as_one_job():
            selection = runner.run(dev, test, race.milestone, options.resample)
        folder.finish(selection)
    return selection


@dataclass(frozen=True)
class _Race:
    """Synthesises and scores the rounds of a race in its folder."""

    checkpoints: Mapping[str, Checkpoint]
    folder: SelectionFolder
    rules: SelectionRules
    generation: GenerationOptions
    score_keywords: Mapping[str, Any]
    progress: Progress
    #: The audio folders that this race has filled or verified, which later rounds need not verify again.
    _verified: set[Path] = field(default_factory=set, init=False)

    def run(self, dev: CaseList, test: CaseList | None, milestone: str | None, resample: str) -> Selection:
        lang = self.score_keywords.get("lang")
        dev, test = dev.spoken_in(lang), test.spoken_in(lang) if test else None
        name_prompt = prompt_namer(dev)
        units = [
            {"id": case.id, "speaker": case.speaker, "prompt_id": case.prompt_audio and name_prompt(case.prompt_audio)}
            for case in dev
        ]
        schedule = plan_race(units, len(self.checkpoints), self.generation.seed, resample)
        self._prepare_folder(dev, test)
        selection, runs = self._run_rounds(dev, schedule, resample)
        if (best := selection.best) is None:
            return selection
        winner = runs[best]
        if test:
            winner = self._score_test_half(best, test, milestone or _MILESTONE, selection)
            selection = add_test_score(selection, winner, test.name, self.rules)
        elif half := find_test_half(dev.name, dev.source):
            selection.warnings.append(
                f"To score the winner on {half}, add {argument('milestone', 'NAME')}. The race's clips are reused."
            )
        return self.folder.save_winner(winner, selection)

    def _prepare_folder(self, dev: CaseList, test: CaseList | None) -> None:
        """Refuse a folder with stale clips. The earlier winner is removed only after that check."""
        settings = {
            "list": _list_digest(dev),
            "test_list": test and _list_digest(test),
            "seed": self.generation.seed,
            "stream": self.generation.stream,
            "pass_fields": self.generation.pass_fields,
        }
        engines = {name: self._session(name).identify() for name in self.checkpoints}
        self.folder.prepare_race(settings, engines, self.generation.overwrite, self.generation.reuse)
        for name in self.checkpoints:
            self._verify_sample(name, dev, self.folder.audio_folder(name))
            if test:
                self._verify_sample(name, test, self.folder.audio_folder(name, test=True))
        self.folder.begin()

    def _run_rounds(self, dev: CaseList, schedule: RaceSchedule, resample: str) -> tuple[Selection, dict[str, Run]]:
        """The selection on the dev half, and the longest run of each checkpoint. The runs are saved."""
        shuffled = replace(dev, cases=tuple(dev.cases[index] for index in schedule.order))
        halving = SuccessiveHalving(lambda name, size: self._measure(name, shuffled, size), self.rules)
        halving.race(list(self.checkpoints), sizes := schedule.sizes)
        if not halving.runs:
            name, cause = next(iter(halving.excluded.items()))
            raise InputError(f"None of the {len(self.checkpoints)} checkpoints gave any audio. {name}: {cause}")
        # Earlier checkpoints still count, or racing only the finalists again would hide how many were tried.
        earlier = dict.fromkeys(
            self.folder.earlier_names(self.checkpoints), "The checkpoint was only in an earlier race in this folder."
        )
        excluded = {**halving.excluded, **earlier}
        selection = build_selection(halving.runs, excluded, self.rules, len(sizes), resample, self.generation.seed)
        if len(sizes) > 1 and sizes[0] < _FEW_CASES:
            selection.warnings.append(
                f"The first round had only {sizes[0]} cases, so the best checkpoint may have been dropped by chance."
            )
        for name, run in halving.runs.items():
            self.folder.save_run(name, run, selection.candidates)
        return replace(selection, rounds=halving.rounds), halving.runs

    def _score_test_half(self, best: str, test: CaseList, milestone: str, selection: Selection) -> Run:
        if others := [name for name in self.folder.tested_names() if name != best]:
            selection.warnings.append(
                f"The test half was also scored for {', '.join(others)}. Do not choose a checkpoint by those scores."
            )
        try:
            run = self._measure(best, test, len(test), milestone)
        except SynthesisFailed as error:
            cause = f"{best} won, but could not synthesise the test half. {error.cause}"
            raise SynthesisFailed(cause, "Fix the engine, then run the race again.", resource=best) from None
        self.folder.save_run(best, run, selection.candidates, test=True)
        return run

    def _measure(self, name: str, cases: CaseList, size: int, milestone: str | None = None) -> Run:
        """Synthesise and score the first `size` cases. A milestone means that they are the test half."""

        def progress(stage: str, done: int, total: int) -> None:
            self.progress(f"{name}, {'test half' if milestone else f'{size} cases'}: {stage}", done, total)

        audio = self.folder.audio_folder(name, test=bool(milestone))
        self._synthesise(name, cases, size, audio, progress)
        meta = {**self.score_keywords.get("meta", {}), "checkpoint": name}
        keywords = {**self.score_keywords, "meta": meta, "milestone": milestone, "allow_failed": True}
        return score(audio, cases, limit=size, progress=progress, **keywords)

    def _session(self, name: str) -> Session:
        checkpoint = self.checkpoints[name]
        return replace(self.generation, engine_options=checkpoint.options).session(checkpoint.engine)

    def _verify_sample(self, name: str, cases: CaseList, audio: Path) -> None:
        def progress(stage: str, done: int, total: int) -> None:
            self.progress(f"{name}: {stage}", done, total)

        folder, session = GenerationFolder(audio, (), overwrite=False, reuse=self.generation.reuse), self._session(name)
        if not folder.needs_sample(session.identify()):
            return
        # A checkpoint that does not load stays unverified, and its first round excludes it.
        with contextlib.suppress(SynthesisFailed), _load_checkpoint(name, session):
            verifier = Verifier(session, folder, self.generation.stream, progress)
            if verifier.verify_sample(cases.cases, self.generation.requests(cases.cases)):
                self._verified.add(audio)

    def _synthesise(self, name: str, cases: CaseList, size: int, audio: Path, progress: Progress) -> None:
        folder = GenerationFolder(audio, cases.cases, overwrite=False, reuse=self.generation.reuse)
        session, chosen = self._session(name), cases.cases[:size]
        identity = session.identify()
        verified = audio in self._verified and folder.needs_sample(identity)
        # `prepare_race` has refused other requests than the recorded ones, so a replayed round needs no engine.
        if (
            (verified or folder.is_current(identity))
            and not identity.from_hub
            and not was_interrupted(audio)
            and all(folder.has_clip(case.id, folder.entries.get(case.id, {}).get("request") or "") for case in chosen)
        ):
            return
        resuming = replace(self.generation, overwrite=False, reuse=self.generation.reuse or verified)
        with _load_checkpoint(name, session):
            record = generate_with_session(session, cases, audio, resuming, size, progress)
        self._verified.add(audio)
        if failed := [f"{case.id}, {cause}" for case in chosen if (cause := record.cases[case.id]["error"])]:
            message = f"{len(failed)} of {size} cases could not be synthesised (first: {failed[0]})."
            logger.warning("%s: %s", name, message)
            if len(failed) == size:
                raise SynthesisFailed(message)


@contextlib.contextmanager
def _load_checkpoint(name: str, session: Session) -> Iterator[None]:
    """Keep the session open inside the block. Raises `SynthesisFailed` if its engine does not load."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(session)
        except Exception as error:  # users' code may fail in any way
            cause = message_of(error)
            logger.warning("%s did not load: %s", name, cause)
            raise SynthesisFailed(f"The checkpoint did not load: {cause}") from error
        yield


def _list_digest(cases: CaseList) -> str:
    """A digest of everything in a list that an engine may be sent."""
    prompts = {clip: clip and clip_digest(clip) for clip in {case.prompt_audio for case in cases}}
    fields: dict[str, list[Any]] = {
        case.id: [case.text, case.lang, case.prompt_text, prompts[case.prompt_audio], as_json(case.extra)]
        for case in cases
    }
    for case in cases:
        fields[case.id] += [[speaker, clip_digest(clip)] for speaker, clip in case.voices.items()]
    return sha256_json(fields)[:16]
