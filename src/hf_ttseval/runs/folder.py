"""The run folder: `results.jsonl` and `summary.json`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_ttseval.errors import InputError
from hf_ttseval.files import PathLike, check_format, read_json, read_jsonl, to_json, to_jsonl, write_files
from hf_ttseval.runs.summary import RUN_FORMAT
from hf_ttseval.scorers.base import Metric, Row
from hf_ttseval.signature import Signature

if TYPE_CHECKING:
    import pandas

RESULTS, SUMMARY = "results.jsonl", "summary.json"
#: The summary entries that tell one run from another.
IDENTITY = ("list", "ground_truth", "audio_dir", "limit", "shard", "milestone", "meta", "signatures")


@dataclass(frozen=True, repr=False)
class Run:
    """A scored list: its `summary`, and one of `rows` for each case. `run["wer"]` reads the summary."""

    summary: dict[str, Any]
    rows: list[Row] = field(compare=False)
    folder: Path | None = None

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __repr__(self) -> str:
        scores = ", ".join(f"{metric.label} {metric.show(self[name])}" for name, metric in self.metrics.items())
        return f"Run({self.name}: {scores}; {self['count']} cases, {self['failed']} failed)"

    @property
    def name(self) -> str:
        return self.folder.resolve().name if self.folder else "run"

    @property
    def metrics(self) -> dict[str, Metric]:
        known = [each.name for each in fields(Metric)]
        return {
            name: Metric(**{key: described[key] for key in known if key in described})
            for name, described in self.summary["metrics"].items()
        }

    @property
    def signatures(self) -> dict[str, Signature]:
        """By scorer; `Metric.scorer` says which one made a metric."""
        return {name: Signature(name, found) for name, found in self.summary["signature_fields"].items()}

    @property
    def partial(self) -> bool:
        """Whether it covers less than its list, through `--limit` or `--shard`."""
        return self["count"] < self["list"]["count"]

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.rows)

    def save(self, folder: PathLike) -> "Run":
        write_files(folder, {RESULTS: to_jsonl(self.rows), SUMMARY: to_json(self.summary)})
        return Run(self.summary, self.rows, Path(folder))


def load_run(source: PathLike | Run) -> Run:
    """Open a run folder."""
    if isinstance(source, Run):
        return source
    folder = Path(source).parent if Path(source).name in (SUMMARY, RESULTS) else Path(source)
    if not (folder / SUMMARY).is_file():
        raise InputError(f"{folder} is not a finished run: it has no {SUMMARY}. Run `ttseval score --out {folder}`.")
    summary = read_json(folder / SUMMARY)
    check_format(summary, RUN_FORMAT, folder / SUMMARY)
    if missing := [key for key in ("count", "failed", "metrics", "signature_fields", "list") if key not in summary]:
        raise InputError(f"{folder / SUMMARY} is not the summary of a scored list: it has no '{missing[0]}'.")
    run = Run(summary, [], folder)
    columns = {
        column for each in run.metrics.values() for column in (each.name, each.numerator, each.denominator) if column
    }
    for number, row in read_jsonl(folder / RESULTS, max_bytes=math.inf):
        if broken := [key for key in ("id", "text") if key not in row] or _not_numbers(row, columns):
            raise InputError(f"{folder / RESULTS}, line {number}: '{broken[0]}' is missing or damaged. Score it again.")
        run.rows.append(row)
    if len(run.rows) != summary["count"]:
        raise InputError(f"{folder / RESULTS} has {len(run.rows)} cases, not {summary['count']}. Score it again.")
    return run


def _not_numbers(row: Row, columns: set[str]) -> list[str]:
    return [name for name in columns if not (isinstance(row.get(name), int | float) and math.isfinite(row[name]))]


def refuse_other_run(folder: Path, identity: Mapping[str, Any]) -> None:
    """Stop if `folder` holds results that a run with these summary entries would not simply bring up to date."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out: {folder} is a file, not a folder.")
    if not (folder / SUMMARY).exists():
        return
    try:
        earlier = read_json(folder / SUMMARY)
        check_format(earlier, RUN_FORMAT, folder / SUMMARY)
    except InputError:
        earlier = {}
    differing = [key for key, value in identity.items() if earlier.get(key) != value]
    if earlier.get("limit") and (identity.get("limit") or math.inf) > earlier["limit"]:
        differing = [key for key in differing if key != "limit"]  # a trial on a few cases may grow
    if differing:
        raise InputError(
            f"{folder} holds another run (it differs in: {', '.join(differing)}). "
            "Choose another --out, or pass --overwrite to replace it."
        )
