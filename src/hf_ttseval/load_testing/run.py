"""`bench_load`, the function behind `ttseval bench load`."""

import contextlib
import logging
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from hf_ttseval.bench.limits import TIMING_METRICS, UpperLimit
from hf_ttseval.comparison.thresholds import Thresholds
from hf_ttseval.core.arguments import argument, one_or_many
from hf_ttseval.core.errors import InputError, TTSEvalError, UnavailableError
from hf_ttseval.core.files import PathLike, expand_home, timestamp
from hf_ttseval.core.progress import Progress, no_progress
from hf_ttseval.core.redaction import public_message
from hf_ttseval.core.storage import output_folder
from hf_ttseval.core.version import __version__
from hf_ttseval.engines.server_session import ServerSession
from hf_ttseval.engines.session import DEFAULT_TIMEOUT
from hf_ttseval.generation.options import GenerationOptions
from hf_ttseval.generation.record import finish_job
from hf_ttseval.generation.requests import check_pass_fields, request_digest, resolve_prompt_file
from hf_ttseval.generation.synthesis import check_engine_fits, generation_header, request_entry
from hf_ttseval.lists.case import CaseList, check_limit
from hf_ttseval.lists.load import ListSource, load_list
from hf_ttseval.load_testing.client import LevelSender, LevelTimeline
from hf_ttseval.load_testing.folder import LoadFolder
from hf_ttseval.load_testing.levels import came_from_cache, is_overloaded, level_figures, load_limits, time_request
from hf_ttseval.load_testing.page import render_page
from hf_ttseval.load_testing.plan import LoadPlan, Loads, PlannedLevel, parse_loads, plan_test, request_counts
from hf_ttseval.load_testing.result import FINISHED, FORMAT, OVERLOADED, UNFINISHED, LoadTest, judged, load_tables
from hf_ttseval.load_testing.speech import SentLevel, SpeechScorer
from hf_ttseval.scorers.choice import Metrics
from hf_ttseval.scorers.options import ScorerKeywords

logger = logging.getLogger(__name__)


class PaidLoadNotAllowed(InputError):
    """The server is a hosted, paid service, and the user has not agreed to load it. Nothing was sent."""


class LoadTestInterrupted(KeyboardInterrupt):
    """Ctrl-C ended a load test. `result` holds the finished levels, which have been saved."""

    def __init__(self, result: LoadTest) -> None:
        super().__init__()
        self.result = result


def bench_load(
    engine: str,
    list: ListSource,
    out: PathLike,
    *,
    concurrency: Loads | None = None,
    rate: Loads | None = None,
    max: Thresholds = (),
    metrics: Metrics | None = None,
    requests: int | None = None,
    warmup: int = 3,
    stream: bool = True,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    audio_root: PathLike | None = None,
    sources: Mapping[str, str] | None = None,
    pass_fields: str | Iterable[str] = (),
    limit: int | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    allow_paid: bool = False,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **scorer_keywords: Unpack[ScorerKeywords],
) -> LoadTest:
    """Send a list's texts to a speech server at rising levels of load, and find the server's capacity.

    Args:
        engine: The server's URL.
        list: A list's name, a list file, a `datasets.Dataset`, or dicts with `id` and `text`.
        out: The folder for `load.json`, `report.html` and each level's audio.
        concurrency: The levels, as numbers of requests at a time; by default 1, 2, 4, 8 and 16.
        rate: The levels, as requests a second. Each is sent at its time, whether or not earlier ones have ended.
        max: Limits, as in `["first_audio_p95=500ms", "stall_rate=1%"]`. Without any, at most 1% of the requests may
            stall. No request may fail, unless `failure_rate` has a limit.
        metrics: Scorers for each level's audio. `mistakes` or `wer` also finds lost words and leaks between requests.
        requests: The requests at each level. By default 4 for each client, or 20 seconds of arrivals, and at least 20.
        warmup: The requests that are sent one at a time before the first level, and are not counted.
        stream: Ask for streamed audio, if the server can stream.
        options: The engine's options.
        seed: The seed of the texts' order, from which each case's seed is derived too.
        audio_root: The folder that the list's audio paths are relative to.
        sources: For a named list, other repositories or folders to take its parts from.
        pass_fields: More of the list's fields to send to the server.
        limit: Use only this many cases, from the start of the list.
        timeout: Seconds allowed for one request; 0 or None for no limit.
        allow_paid: Agree to load a hosted, paid service.
        overwrite: Replace an earlier load test in `out`. No other file is ever replaced.
        progress: Called with a stage's title, the requests done and their total.
        **scorer_keywords: With `metrics`, the options of the scorers, as in `score`.

    Returns:
        The content of `out/load.json`. A broken limit raises no error, and makes `passed` false. After Ctrl-C, the
        finished levels are in that file.

    Examples:
        >>> test = hf_ttseval.bench_load(
        ...     "http://127.0.0.1:8000", "list.jsonl", "load", concurrency=[1, 4, 16], max="first_audio_p95=500ms"
        ... )  # doctest: +SKIP
    """
    kind, loads = parse_loads(concurrency, rate)
    check_limit(limit)
    session = ServerSession(engine, options, timeout, stream)
    cases = load_list(list, audio_root, sources=sources, recordings=False, limit=limit)
    cases = replace(cases, cases=cases.cases[:limit])
    check_pass_fields(cases.cases, one_or_many(pass_fields))
    scorer = None if metrics is None else SpeechScorer(cases, metrics, scorer_keywords)
    if scorer is None and (unused := [name for name, value in scorer_keywords.items() if value not in (None, {})]):
        name = argument(unused[0], flag="--scorer-option" if unused[0] == "scorer_options" else None)
        raise InputError(
            f"{name} applies only with {argument('metrics')}.", "Give both or neither.", resource=unused[0]
        )
    session.identify()
    with session, output_folder(path := expand_home(out)), tempfile.TemporaryDirectory(prefix="ttseval-") as scratch:
        limits = load_limits(max, session.stream, scorer.metrics.values() if scorer else ())
        plan = plan_test(cases.cases, kind, loads, request_counts(kind, loads, requests, limits), warmup, seed)
        baseline = [plan.baseline(len(loads))] if scorer else []
        generation = GenerationOptions(seed=seed, stream=session.stream, pass_fields=one_or_many(pass_fields))
        folder = LoadFolder(path, [*plan.levels, *baseline], overwrite)
        if session.paid_service and not allow_paid:
            raise _paid_service_error(session.paid_service, [plan.warmup, *plan.levels, *baseline])
        check_engine_fits(session, [*{each.case.id: each.case for each in plan.requests}.values()], generation)
        if plan.texts < len(plan.requests):
            logger.warning(
                "The test sends %d requests, and the list has %d distinct texts, so texts will be repeated.",
                *(len(plan.requests), plan.texts),
            )
        if scorer:
            scorer.fetch()
        return _LoadRunner(session, cases, plan, generation, folder, limits, scorer, Path(scratch), progress).run()


def _paid_service_error(service: str, levels: Sequence[PlannedLevel]) -> PaidLoadNotAllowed:
    texts = [request.case.text for level in levels for request in level.requests]
    return PaidLoadNotAllowed(
        f"{service} is a paid service. This test would send it up to {len(texts):,} requests, "
        f"with {sum(map(len, texts)):,} characters.",
        f"If its terms allow a load test and you accept the cost, pass {argument('allow_paid', True)}.",
        resource=service,
    )


@dataclass
class _LoadRunner:
    """Sends the levels of a plan in order, and saves the result after each."""

    session: ServerSession
    cases: CaseList
    plan: LoadPlan
    options: GenerationOptions
    folder: LoadFolder
    limits: Sequence[UpperLimit]
    scorer: SpeechScorer | None
    scratch: Path
    progress: Progress
    #: The time of the warm-up's quickest request.
    usual_seconds: float = 0
    #: The duration of the longest clip of the warm-up and the lowest level.
    longest_clip: float = 0

    def run(self) -> LoadTest:
        warmup = self._warm_up()
        record = self._header(warmup)
        try:
            levels = self._send_levels(record, warmup)
            if self.scorer:
                self._score(self.scorer, record, warmup, levels)
        except (KeyboardInterrupt, Exception) as error:
            if not record["levels"]:  # there is nothing to save, and an earlier test is still whole
                raise
            if isinstance(error, KeyboardInterrupt):
                raise LoadTestInterrupted(self._save(record, page=True)) from None
            with contextlib.suppress(TTSEvalError):  # on a full disk, the first error is the one to show
                self._save(record, page=True)
            raise
        record["status"] = FINISHED if len(levels) == len(self.plan.levels) else OVERLOADED
        return self._save(record, page=True)

    def _warm_up(self) -> SentLevel:
        """Send the warm-up, and stop if the server cannot be used at all."""
        level, timeline = self._send(self.plan.warmup)
        replies = [exchange.speech for exchange in timeline.exchanges]
        if all(each.misconfigured or each.disconnected or each.timed_out for each in replies):
            error = InputError if replies[-1].misconfigured else UnavailableError
            raise error(f"Every warm-up request failed: {replies[-1].error}.", resource=self.session.facts.model)
        self.usual_seconds = min((each.wall_seconds for each in replies if not each.error), default=0)
        self._note_longest_clip(level)
        return level

    def _note_longest_clip(self, level: SentLevel) -> None:
        self.longest_clip = max(self.longest_clip, *(each.get("audio_seconds", 0) for each in level.times))

    def _header(self, warmup: SentLevel) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "ttseval_version": __version__,
            "created": timestamp(),
            **{key: self.session.record()[key] for key in ("engine", "options")},
            "list_info": {"name": self.cases.name, "digest": self.cases.digest, "texts": self.plan.texts},
            "seed": self.options.seed,
            "stream": self.options.stream,
            "kind": self.plan.levels[0].kind,
            "loads": [level.load for level in self.plan.levels],
            "warmup": {"requests": len(warmup.times), "failed": len(warmup.times) - len(warmup.succeeded)},
            "metrics": {name: each.to_dict() for name, each in self.scorer.metrics.items()} if self.scorer else {},
            "baseline_cached": False,
            "status": UNFINISHED,
            "levels": [],
        }

    def _send_levels(self, record: dict[str, Any], warmup: SentLevel) -> list[SentLevel]:
        levels: list[SentLevel] = []
        timing_limits = [limit for limit in self.limits if limit.metric.name in TIMING_METRICS]
        for planned in self.plan.levels:
            level, timeline = self._send(planned)
            if not levels:
                self.folder.discard_earlier()
                self._note_longest_clip(level)
            levels.append(level)
            figures = level_figures(planned, level.times, timeline.client_delays)
            # The warm-up may have had all the texts of a short list. Its first request is cold, and so is left out.
            cached = came_from_cache(level.times, [*warmup.times[1:], *levels[0].times])
            figures |= {"cached": cached, "scores": None, "speech": None}
            record["levels"].append(figures)
            self._save(record)
            self._save_audio(level, timeline)
            del timeline  # it holds the level's audio
            if is_overloaded(figures, timing_limits):
                break
        return levels

    def _score(self, scorer: SpeechScorer, record: dict[str, Any], warmup: SentLevel, levels: list[SentLevel]) -> None:
        """The baseline is sent after the timing, so that it cannot fill the server's cache for a level."""
        extra = None
        if (planned := self.plan.baseline(len(levels))).requests:
            extra, timeline = self._send(planned)
            self._save_audio(extra, timeline)
            del timeline
            record["baseline_cached"] = came_from_cache(extra.times, levels[0].times)
        results = scorer.score_levels(
            self.folder, warmup, levels, None if record["baseline_cached"] else extra, self.progress
        )
        record["levels"] = [level | result for level, result in zip(record["levels"], results, strict=True)]

    def _send(self, level: PlannedLevel) -> tuple[SentLevel, LevelTimeline]:
        stream = self.options.stream
        by_case = self.options.requests([request.case for request in level.requests])
        ready = {
            case_id: resolve_prompt_file(self.session.filter_request(request, stream), self.scratch)
            for case_id, request in by_case.items()
        }
        sender = LevelSender(self.session, level, [ready[each.case.id] for each in level.requests], self.usual_seconds)
        timeline = sender.send(self.progress)
        times = [
            time_request(request, exchange, stream, self.longest_clip)
            for request, exchange in zip(level.requests, timeline.exchanges, strict=True)
        ]
        return SentLevel(level, times), timeline

    def _save_audio(self, level: SentLevel, timeline: LevelTimeline) -> None:
        """Write a level as `generate` would. Each entry also has the request's times, under `load`."""
        planned, stream = level.plan.requests, self.options.stream
        requests = self.options.requests([each.case for each in planned])
        header = generation_header(self.session, self.cases.name, requests, self.options)
        clips = self.folder.open_level(level.plan)
        with output_folder(clips.path):
            clips.begin(header, self.session.identify(), [each.as_case for each in planned])
            for each, times, exchange in zip(planned, level.times, timeline.exchanges, strict=True):
                digest = request_digest(self.session.filter_request(request := requests[each.case.id], stream))
                entry = request_entry(self.session, each.case, request, digest, stream)
                clips.add(each.id, exchange.speech, {**entry, "load": times})
            clips.save()
        finish_job(clips.path)

    def _save(self, record: Mapping[str, Any], page: bool = False) -> LoadTest:
        self.folder.save(test := judged(record, self.limits))
        if page:
            tests = {self.folder.path.resolve().name: test}
            self.folder.save_page(render_page(tests, load_tables(test, public_message), test.passed))
        return test
