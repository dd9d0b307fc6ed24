"""What a comparison found."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from hf_ttseval.comparison import markup, tables
from hf_ttseval.scorers.base import Metric
from hf_ttseval.version import __version__

if TYPE_CHECKING:
    import pandas

COMPARISON_FORMAT = 1
BETTER, WORSE, NO_DIFFERENCE = "better", "worse", "no difference shown"


@dataclass(frozen=True)
class Contrast:
    """One metric of `system` against `baseline`, over all cases or over those whose field `by` is `group`.

    Attributes:
        difference: The system's score minus the baseline's; `low` and `high` bound it at 95%, uncorrected.
        p_holm: `p` corrected for the other systems, and groups, compared on this metric. The verdict follows it.
        verdict: better, worse or no difference shown.
        detectable: The smallest true difference that would get a verdict 4 times in 5. None if no case differs, or
            if the cases are too few for any verdict.
        unit: What was resampled: speaker, prompt or case.
    """

    metric: str
    baseline: str
    system: str
    baseline_score: float
    score: float
    difference: float
    low: float | None
    high: float | None
    p: float
    p_holm: float
    verdict: str
    detectable: float | None
    count: int
    unit: str
    by: str | None = None
    group: str | None = None


@dataclass(frozen=True)
class SystemScores:
    """A system's `scores` and 95% `intervals` by metric. `failed` counts failed cases over all its `runs`."""

    name: str
    runs: list[str]
    failed: int
    scores: dict[str, float]
    intervals: dict[str, list[float] | None]


@dataclass(frozen=True)
class Check:
    """Whether `system` escaped being shown worse on `metric` by more than `margin`."""

    metric: str
    system: str
    margin: float
    passed: bool


@dataclass(frozen=True, repr=False)
class Comparison:
    """Systems against the first. It prints as tables, in a notebook too; `comparison["wer"]` is one contrast."""

    list_name: str
    count: int
    metrics: dict[str, Metric]
    systems: list[SystemScores]
    comparisons: list[Contrast]
    breakdown: list[Contrast]
    checks: list[Check]
    bootstrap: dict[str, Any]
    signatures: dict[str, str]
    notes: list[str]
    warnings: list[str]

    @property
    def passed(self) -> bool:
        """Whether every `fail_if_worse` check passed."""
        return all(check.passed for check in self.checks)

    def __getitem__(self, key: str | tuple[str, str]) -> Contrast:
        """By metric, for the last system; or by `(metric, system)`."""
        wanted = key if isinstance(key, tuple) else (key, self.systems[-1].name)
        return {(each.metric, each.system): each for each in self.comparisons}[wanted]

    def to_dict(self) -> dict[str, Any]:
        """What `ttseval compare --json` prints."""
        return {"format": COMPARISON_FORMAT, **asdict(self), "passed": self.passed, "ttseval_version": __version__}

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each contrast. Those of a breakdown follow, with `by` and `group` set."""
        import pandas

        return pandas.DataFrame([asdict(each) for each in (*self.comparisons, *self.breakdown)])

    def to_markdown(self) -> str:
        return markup.markdown(tables.lay_out(self))

    def to_latex(self) -> str:
        """Tables for the booktabs package."""
        return markup.latex(tables.lay_out(self))

    def __repr__(self) -> str:
        return markup.plain_text(tables.lay_out(self))

    def _repr_html_(self) -> str:
        return markup.html(tables.lay_out(self))
