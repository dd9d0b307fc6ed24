"""A run, and its folder: `results.jsonl` and `summary.json`."""

import logging
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_ttseval.core.errors import InputError
from hf_ttseval.core.files import PathLike, expand_home, read_jsonl, to_json, to_jsonl
from hf_ttseval.core.signature import Signature
from hf_ttseval.core.storage import STAGING, edited_files, read_document
from hf_ttseval.runs.failed_takes import is_outdated, upgrade_acting_summary
from hf_ttseval.runs.intervals import PSEUDO_CASE, summary_intervals
from hf_ttseval.runs.layout import EVALUATION, RESULTS, RUN_FILE, SUMMARY, UNFINISHED, write_run
from hf_ttseval.runs.long_clips import sign_earlier_long_clips
from hf_ttseval.runs.records import CaseResult, Summary, are_marks
from hf_ttseval.runs.step_failures import read_failure
from hf_ttseval.runs.summary import RUN_FORMAT, has_failed
from hf_ttseval.scorers.metric import Metric
from hf_ttseval.scorers.registry import MISTAKES

if TYPE_CHECKING:
    import pandas

_NUMBER = (int, float)
_REQUIRED_KEYS = ("count", "failed", "metrics", "signature_fields", "list")

logger = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False, init=False)
class Run:
    """A scored list: its `summary`, and one of `rows` for each case. `run["wer"]` reads the summary."""

    summary: Summary
    rows: list[CaseResult] = field(compare=False)
    folder: Path | None = None

    def __init__(
        self, summary: Mapping[str, Any], rows: Iterable[Mapping[str, Any]], folder: Path | None = None
    ) -> None:
        vars(self).update(
            summary=summary if isinstance(summary, Summary) else Summary(summary),
            rows=[row if isinstance(row, CaseResult) else CaseResult(row) for row in rows],
            folder=folder,
        )

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __repr__(self) -> str:
        scores = ", ".join(
            f"{metric.label} {metric.show(self[name])}" for name, metric in self.metrics.items() if metric.shown
        )
        return f"Run({self.name}: {scores}; {self['count']} cases, {self['failed']} failed)"

    @property
    def name(self) -> str:
        return self.folder.resolve().name if self.folder else "run"

    @property
    def metrics(self) -> dict[str, Metric]:
        metrics = {name: Metric.from_dict(described) for name, described in self.summary.metrics.items()}
        unused = [name for name, metric in metrics.items() if metric.optional and self[name] is None]
        return metrics | {name: replace(metrics[name], shown=False) for name in unused}

    @property
    def has_defect_detector(self) -> bool:
        """Whether a scorer flags broken clips. `mistakes` does not count, because it checks only the words."""
        return any(each.flag and self.signatures[each.scorer].name != MISTAKES for each in self.metrics.values())

    @property
    def signatures(self) -> dict[str, Signature]:
        """The signatures by scorer or label. `Metric.scorer` says which scorer made a metric."""
        return {name: Signature(self._scorer_of(name), fields) for name, fields in self._signature_fields().items()}

    @cached_property
    def intervals(self) -> dict[str, list[float] | None]:
        """Each metric's 95% confidence interval. Intervals stored by an earlier method are recomputed from the rows."""
        if (self.summary.bootstrap or {}).get(PSEUDO_CASE) and self.summary.intervals is not None:
            return self.summary.intervals
        return summary_intervals(self.rows, list(self.metrics.values()))["intervals"]

    @property
    def partial(self) -> bool:
        """Whether the run covers only a part of its list, because of `limit` or `shard`."""
        return self.summary.count < self.summary.list["count"]

    @property
    def has_own_texts(self) -> bool:
        """Whether the texts came from the folder of clips, in which case the list is merely named after that folder."""
        source, clips = Path(self.summary.list.get("source") or ""), Path(self.summary.audio_dir or "")
        return clips in (source, source.parent) and self.summary.list["name"] == clips.name

    @property
    def failed(self) -> int:
        """The number of failed cases, counted from the rows."""
        return sum(map(has_failed, self.rows))

    @property
    def how_failures_count(self) -> str:
        """A phrase that says how failed cases count. They are left out where a scorer's penalty score is None."""
        first = [metric for metric in self.metrics.values() if not metric.corpus][:1]
        counted = all(metric.applies(row) for metric in first for row in self.rows if has_failed(row))
        return "count with the worst score" if counted else "are left out where they have no value"

    def value(self, metric: str) -> float | None:
        """A metric's value, recomputed from the rows unless it is a corpus metric."""
        described = self.metrics[metric]
        return self[metric] if described.corpus else described.aggregate(self.rows)

    def nulls(self, metric: str) -> int:
        """The number of cases to which a metric does not apply."""
        described = self.metrics[metric]
        return 0 if described.corpus else sum(not described.applies(row) for row in self.rows)

    def to_log(self, prefix: str = "") -> dict[str, float]:
        """A flat dict of numbers for a training logger, with `prefix`, such as `eval/`, before each name.

        It holds each metric, the `_low` and `_high` ends of its interval and any `_nulls`, then `count`, `failed` and
        `audio_seconds`. A value that the run does not have is left out.
        """
        numbers: dict[str, Any] = {}
        for name in self.metrics:
            low, high = self.intervals.get(name) or (None, None)
            numbers |= {name: self[name], f"{name}_low": low, f"{name}_high": high}
            numbers[f"{name}_nulls"] = self.nulls(name) or None
        numbers |= {name: self[name] for name in ("count", "failed", "audio_seconds")}
        return {prefix + name: number for name, number in numbers.items() if number is not None}

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows as a `DataFrame`."""
        import pandas

        return pandas.DataFrame(self.rows)

    def save(self, folder: PathLike) -> "Run":
        """Write the run to `folder`. Only the unedited files of an earlier run are replaced."""
        write_run(folder := expand_home(folder), {RESULTS: to_jsonl(self.rows)}, to_json(self.summary))
        return Run(self.summary, self.rows, folder)

    def _scorer_of(self, label: str) -> str:
        return (self.summary.signatures or {}).get(label, label).partition("|")[0]

    def _signature_fields(self) -> Mapping[str, Mapping[str, str]]:
        # An acting run has one signature, whose fields are not nested under a scorer.
        fields: Any = self.summary.signature_fields
        is_flat = any(isinstance(value, str) for value in fields.values())
        return dict.fromkeys(self.summary.signatures or (), fields) if is_flat else fields


def load_run(source: PathLike | Run) -> Run:
    """Open a run folder.

    Examples:
        >>> run = hf_ttseval.load_run("runs/new")
        >>> worst = max(run.rows, key=lambda row: row["wer"])
        >>> run["count"], run.failed
        (8, 0)
    """
    if isinstance(source, Run):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Expected a run or its folder, not {type(source).__name__}.", "An evaluation has its runs in `.runs`."
        )
    folder = expand_home(source)
    folder = folder.parent if folder.name in (SUMMARY, RESULTS) else folder
    if failure := read_failure(folder):
        raise InputError(
            f"{folder} holds no run, since the evaluation of step {failure.step} failed. {failure.cause}",
            resource=folder,
        )
    if not (folder / SUMMARY).is_file():
        raise _no_run_error(folder)
    run = Run(_read_summary(folder), [], folder)
    if not run.metrics or any(
        name != metric.name or metric.scorer not in run.signatures for name, metric in run.metrics.items()
    ):
        raise _damaged_run(f"{folder / SUMMARY}: its metrics and signatures do not match.", folder)
    columns = {column for metric in run.metrics.values() for column in metric.columns}
    for number, record in read_jsonl(folder / RESULTS, max_bytes=math.inf):
        row = CaseResult(record)
        if "marks" in row and not are_marks(row["marks"]):  # version 0.1.0 kept a list's field under this name
            row["list_marks"] = row.pop("marks")
        if damaged := row.first_invalid_field(("id", "text")) or _first_non_number(row, columns):
            raise _damaged_run(f"{folder / RESULTS}, line {number}: '{damaged}' is missing or damaged.", folder)
        run.rows.append(row)
    if len({row.id for row in run.rows}) < len(run.rows):
        raise _damaged_run(f"{folder / RESULTS} holds a case twice.", folder)
    if len(run.rows) != run["count"] or not run.rows:
        raise _damaged_run(f"{folder / RESULTS} has {len(run.rows)} cases, not {run['count']}.", folder)
    for file in edited_files(folder / SUMMARY, RUN_FILE):
        logger.warning("%s has been edited since ttseval wrote it, so its scores may not be the measured ones.", file)
    sign_earlier_long_clips(run.summary, run.rows, run.signatures)
    if is_outdated(run.summary):
        try:
            return Run(upgrade_acting_summary(run.summary, run.rows), run.rows, folder)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{folder} holds damaged acting scores ({error!r}).", "Score the takes again.", resource=folder
            ) from None
    return run


def _no_run_error(folder: Path) -> InputError:
    if (folder / EVALUATION).is_file():
        cause, remedy = "holds a run for each list of a suite", f"Name one, as in {folder / 'runs' / 'LIST'}."
    elif inner := sorted(file.parent.name for file in folder.glob(f"*/{SUMMARY}")):
        series = {name.rstrip("0123456789") for name in inner}
        example = f"{series.pop()}*" if len(series) == 1 < len(inner) else inner[0]
        cause, remedy = "is not a run, but holds some", f"Name those, as in {folder / example}."
    elif any(folder.glob(f"*/{EVALUATION}")):
        cause, remedy = "is not a run, but holds evaluations", f"Name those, as in {folder / '*'}."
    elif (folder / UNFINISHED).exists() or (folder / STAGING).exists():
        cause = "is not a finished run: its scoring has not ended"
        remedy = "If that was stopped, run the same command again."
    elif folder.is_dir():
        cause = f"is not a finished run: it has no {SUMMARY}"
        remedy = "A run is what `ttseval score CLIPS --out RUN` writes."
    else:
        cause, remedy = "is not a finished run: there is no such folder", ""
    return InputError(f"{folder} {cause}.", remedy, resource=folder)


def _damaged_run(cause: str, folder: Path) -> InputError:
    return InputError(cause, "Score it again.", resource=folder)


def _read_summary(folder: Path) -> Summary:
    summary = Summary(read_document(folder / SUMMARY, RUN_FORMAT))
    if "reward_version" in summary and "metrics" not in summary:
        raise InputError(
            f"{folder} holds acting scores without intervals.",
            f"Add them, with no model, by `ttseval acting score {folder / 'measurements.jsonl'} --out DIR` "
            "and the same options.",
            resource=folder,
        )
    if missing := [key for key in _REQUIRED_KEYS if key not in summary]:
        raise InputError(
            f"{folder / SUMMARY} is not the summary of a scored list: it has no '{missing[0]}'.", resource=folder
        )
    if damaged := summary.first_invalid_field(_REQUIRED_KEYS) or _first_non_number(summary, summary.metrics):
        raise _damaged_run(f"{folder / SUMMARY}: '{damaged}' is missing or damaged.", folder)
    intervals: list[Any] = [ends for ends in (summary.intervals or {}).values() if ends is not None]
    if any(len(ends) != 2 for ends in [*intervals, summary.shard or [1, 1]]):
        raise _damaged_run(f"{folder / SUMMARY}: its intervals or shard are damaged.", folder)
    return summary


def _first_non_number(record: Mapping[str, Any], names: Iterable[str]) -> str | None:
    for name in names:
        value = record.get(name, math.nan)
        if value is not None and not (isinstance(value, _NUMBER) and math.isfinite(value)):
            return name
    return None
