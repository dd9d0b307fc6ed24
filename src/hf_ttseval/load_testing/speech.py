"""Scoring each level's speech, and comparing it with the same texts at the lowest load."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hf_ttseval.audio import load_audio
from hf_ttseval.comparison.completeness import restrict_to_cases
from hf_ttseval.comparison.paired import compare_systems
from hf_ttseval.comparison.result import Contrast
from hf_ttseval.comparison.systems import open_systems
from hf_ttseval.comparison.verdicts import WORSE, verdicts
from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import InputError
from hf_ttseval.core.progress import Progress
from hf_ttseval.generation.folder import clip_name
from hf_ttseval.lists.case import CaseList
from hf_ttseval.load_testing.faults import LeakFinder, SentText, cut_from, inserted_into, word_reader
from hf_ttseval.load_testing.folder import LoadFolder
from hf_ttseval.load_testing.levels import RequestTimes
from hf_ttseval.load_testing.plan import BASELINE, PlannedLevel, PlannedRequest
from hf_ttseval.load_testing.speech_rules import LevelFindings, unintelligible
from hf_ttseval.runs.copies import is_same_clip
from hf_ttseval.runs.folder import Run
from hf_ttseval.runs.jobs import fetch_all
from hf_ttseval.scorers.choice import Metrics, build_for_list, resolve_options, scoring_language
from hf_ttseval.scoring.score import score


@dataclass(frozen=True)
class SentLevel:
    """A level that has been sent, with the times of its requests."""

    plan: PlannedLevel
    times: Sequence[RequestTimes]

    @property
    def succeeded(self) -> list[PlannedRequest]:
        return [request for request, times in zip(self.plan.requests, self.times, strict=True) if not times["error"]]


class SpeechScorer:
    """Scores the levels of a test. Building it checks the options, so that a mistake in them costs no load test."""

    def __init__(self, cases: CaseList, metrics: Metrics, keywords: Mapping[str, Any]) -> None:
        if cases.is_test_half:
            cause = f"{cases.name} is a test half, kept for milestones and releases."
            raise InputError(cause, f"Use the dev half, or leave out {argument('metrics')}.", resource="list")
        self._names, options = resolve_options(metrics, keywords)
        self._lang = scoring_language(self._names, cases, options.lang)
        self._cases, self._keywords = cases, {**keywords, "lang": self._lang}
        self._scorers = build_for_list(self._names, options, cases)
        self.metrics = {metric.name: metric for instance in self._scorers for metric in instance.metrics()}

    def fetch(self) -> None:
        fetch_all(instance.scorer for instance in self._scorers)

    def score_levels(
        self,
        folder: LoadFolder,
        warmup: SentLevel,
        levels: Sequence[SentLevel],
        extra: SentLevel | None,
        progress: Progress,
    ) -> list[dict[str, Any]]:
        """Each level's `scores` and `speech`. `extra` holds the other levels' texts, sent at the lowest load."""
        baselines = {
            request.case.id: folder.clip_path(level.plan, request)
            for level in filter(None, (extra, levels[0]))
            for request in reversed(level.succeeded)
        }
        leaks = LeakFinder()
        results: list[dict[str, Any]] = []
        contrasts: list[tuple[dict[str, Any], Contrast]] = []
        lowest = LevelFindings(levels[0].plan.name, clips=0)
        for sent in self._sent_texts(warmup).values():
            leaks.add(sent)
        for level in levels:
            for sent in self._sent_texts(level).values():
                leaks.add(sent)
            if not level.succeeded:
                results.append({"scores": None, "speech": None})
                continue
            is_lowest, name = level is levels[0], level.plan.name
            paired = {each.id: baselines[each.case.id] for each in level.succeeded if each.case.id in baselines}
            paired = {} if is_lowest else paired
            run = self._score(level.plan.requests, folder.path / name, folder.run_path(name), progress)
            baseline = None
            if paired:  # a missing clip is a failed case, which is left out of the comparison
                clips = {
                    each.id: paired.get(each.id, folder.path / BASELINE / clip_name(each.case.id))
                    for each in level.plan.requests
                }
                baseline = self._score(level.plan.requests, clips, folder.run_path(f"{name}-{BASELINE}"), progress)
            found = self._find_faults(folder, level, run, baseline, paired, leaks)
            lowest = found if is_lowest else lowest
            compared = len(paired) if any(run[metric] is not None for metric in run.metrics) else 0
            problems = [*found.problems(lowest), *unintelligible(run)]
            if not (is_lowest or compared or found.words_checked):
                problems.append("its speech could be neither checked nor compared with the lowest load")
            speech = {
                "compared": compared,
                "words_checked": found.words_checked,
                "faults": found.faults,
                "contrasts": [],
                "problems": problems,
            }
            contrasts += [(speech, each) for each in _compare(level, run, baseline, paired)]
            results.append({"scores": {metric: run[metric] for metric in run.metrics}, "speech": speech})
        self._add_verdicts(contrasts)
        return results

    def _score(self, requests: Sequence[PlannedRequest], audio: Any, out: Path, progress: Progress) -> Run:
        # The list is renamed, so that a part of a published list does not pass for the whole.
        cases = replace(self._cases, name=f"{self._cases.name}_load", cases=tuple(each.as_case for each in requests))

        def show(stage: str, done: int, total: int) -> None:
            progress(f"{out.name}: {stage}", done, total)

        return score(audio, cases, out, metrics=self._names, allow_failed=True, progress=show, **self._keywords)

    def _language(self, request: PlannedRequest) -> str:
        return request.case.lang or "en" if "+" in self._lang else self._lang

    def _sent_texts(self, level: SentLevel) -> dict[str, SentText]:
        return {
            request.id: SentText(
                level.plan.name,
                request.id,
                word_reader(self._language(request)).tokens(request.case.text),
                word_reader(self._language(request)).tokens(request.case.prompt_text),
                times["sent_at"],
                times["ended_at"],
            )
            for request, times in zip(level.plan.requests, level.times, strict=True)
        }

    def _find_faults(
        self,
        folder: LoadFolder,
        level: SentLevel,
        run: Run,
        baseline: Run | None,
        paired: Mapping[str, Path],
        leaks: LeakFinder,
    ) -> LevelFindings:
        """Each clip has at most one fault: a leak, or else lost speech, extra speech or a new word error."""
        rows, baseline_rows = ({row.id: row for row in each.rows} if each else {} for each in (run, baseline))
        texts, found = self._sent_texts(level), LevelFindings(level.plan.name, len(level.succeeded))
        for request in level.succeeded:
            reader, is_paired = word_reader(self._language(request)), request.id in paired
            differences = reader.differences(rows[request.id])
            found.words_checked += differences is not None
            own = differences or []
            found.with_errors += bool(own)
            usual = (reader.differences(baseline_rows[request.id]) if is_paired else None) or []
            if leak := leaks.find(texts[request.id], own, usual, reader.tokens_per_word):
                found.leaks.append({"id": request.id, **leak})
                continue
            cut = inserted = None
            if is_paired:
                clips = load_audio(folder.clip_path(level.plan, request)), load_audio(paired[request.id])
                # If the baseline has more word errors, it was cut, and the longer clip is the right one.
                cut, inserted = cut_from(*clips), None if reader.new_error(usual, own) else inserted_into(*clips)
            has_fault = found.lost.add(request.id, cut, reader.lost_words(own), reader.lost_words(usual))
            if has_fault or found.extra.add(request.id, inserted, reader.extra_words(own), reader.extra_words(usual)):
                continue
            if is_paired:
                is_identical = is_same_clip(rows[request.id], baseline_rows[request.id])
                found.add_other(request.id, is_identical, reader.new_error(own, usual))
        return found

    def _add_verdicts(self, contrasts: Sequence[tuple[dict[str, Any], Contrast]]) -> None:
        """Holm's correction covers all levels and metrics, since any one worse verdict lowers the capacity."""
        signs = [1 if self.metrics[each.metric].higher_is_better else -1 for _, each in contrasts]
        gains = [(sign * each.difference, each.p or 1) for sign, (_, each) in zip(signs, contrasts, strict=True)]
        for (speech, each), (p_holm, verdict) in zip(contrasts, verdicts(gains, higher_is_better=True), strict=True):
            kept = ("metric", "baseline_score", "score", "difference", "low", "high", "count")
            speech["contrasts"].append(
                {**{key: getattr(each, key) for key in kept}, "p_holm": p_holm, "verdict": verdict}
            )
            if verdict == WORSE:
                metric = self.metrics[each.metric]
                scores = f"{metric.show(each.score)} against {metric.show(each.baseline_score)}"
                speech["problems"].append(f"{metric.name} is worse than at the lowest load, {scores}")


def _compare(level: SentLevel, run: Run, baseline: Run | None, paired: Mapping[str, Path]) -> list[Contrast]:
    """The contrasts of the main metrics. Each text counts once, because its repeats share one baseline clip."""
    ids = {each.case.id: each.id for each in reversed(level.succeeded) if each.id in paired}
    tested = [name for name, each in run.metrics.items() if each.shown and not each.corpus]
    tested = [name for name in tested if run.metrics[name].higher_is_better is not None]
    if baseline is None or not tested:
        return []
    systems = restrict_to_cases(open_systems({BASELINE: baseline, level.plan.name: run}), set(ids.values()))
    return compare_systems(systems, metrics=tested, resample="case").comparisons
