"""What every scorer is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from typing import Any, ClassVar

from hf_ttseval.audio import Audio
from hf_ttseval.lists.case import Case
from hf_ttseval.scorers.options import ScorerOptions
from hf_ttseval.signature import Signature

Row = dict[str, Any]


@dataclass(frozen=True)
class Metric:
    """A number that a scorer reports, described well enough to aggregate, compare and show it without the scorer.

    Each case has its own value in the column `name`. The list's value is the sum of the column `numerator` over the
    sum of the column `denominator` or, without those, the mean of the cases' values. `percent` metrics are fractions
    in files and percent on screen.
    """

    name: str
    label: str
    scorer: str
    higher_is_better: bool
    percent: bool = False
    numerator: str | None = None
    denominator: str | None = None

    def terms(self, row: Mapping[str, Any]) -> tuple[float, float]:
        """What one case adds to the numerator and to the denominator."""
        return row[self.numerator or self.name], row[self.denominator] if self.denominator else 1

    def aggregate(self, rows: Sequence[Mapping[str, Any]]) -> float:
        terms = [self.terms(row) for row in rows]
        return fsum(top for top, _ in terms) / max(1, fsum(bottom for _, bottom in terms))

    def show(self, value: float, signed: bool = False) -> str:
        sign = "+" if signed else ""
        return f"{100 * value:{sign}.2f}%" if self.percent else f"{value:{sign}.3f}"


@dataclass(frozen=True)
class ClipFacts:
    """What is known of a usable clip before any model hears it."""

    sha256: str
    seconds: float
    rate: int
    silent: bool


@dataclass(frozen=True)
class Measured:
    """A clip, with what `Scorer.measure` returned for it."""

    facts: ClipFacts
    value: Any


class Scorer(ABC):
    """Scores in two steps: `measure` runs a model on clips and is cached; `score` turns that into a case's values.

    Building a scorer and asking for its signature must not import torch, so that a cached run loads nothing.
    """

    name: ClassVar[str]
    #: The keys that it reads from `options.scorer_options`, each written `<name>.<key>` there.
    option_names: ClassVar[tuple[str, ...]] = ()
    needs_prompt: ClassVar[bool] = False
    needs_audio: bool = True
    #: Longer clips are cut to this length and flagged.
    hears_seconds: int | None = None

    def __init__(self, options: ScorerOptions) -> None:
        self.options = options

    @abstractmethod
    def metrics(self) -> list[Metric]:
        """The numbers that it reports, the headline one first."""

    @abstractmethod
    def signature_fields(self) -> dict[str, str]:
        """Everything that can move those numbers, without local paths."""

    @abstractmethod
    def measure(self, clips: Sequence[Audio], texts: Sequence[str]) -> list[Any]:
        """One JSON value for each clip, which must depend on that clip alone. `texts` may only serve speed."""

    @abstractmethod
    def score(self, case: Case, clip: Measured | None, prompt: Measured | None) -> Row:
        """A case's values. `clip` and `prompt` are given as `needs_audio` and `needs_prompt` ask."""

    @abstractmethod
    def floor(self, case: Case) -> Row:
        """The values of a failed case."""

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.name, self.signature_fields())

    def fetch(self) -> None:  # noqa: B027
        """Get hold of weights and extras without loading them, or raise `UnavailableError`."""

    def load(self) -> Any:  # noqa: B027
        """Load the model, so that a wrong file stops a run before anything is measured."""

    def objection(self, case: Case) -> str | None:
        """Why this case cannot be scored, whatever its audio."""
        return None

    def measurement_identity(self, facts: ClipFacts) -> str:
        """What `measure` depends on besides the clip; by default the whole signature."""
        return str(self.signature)

    def settings(self) -> dict[str, Any]:
        """Settings worth a place at the top of the summary, beside the signature."""
        return {}

    @classmethod
    def summarize(cls, rows: Sequence[Row]) -> dict[str, Any]:
        """More figures for the summary. They follow from the rows alone, so that shards can be merged."""
        return {}


def hearing_fields(scorer: Scorer, channels: str) -> dict[str, str]:
    """The signature fields of a network that hears the start of a clip at 16 kHz, and whose scores are averaged."""
    return {
        "channels": channels,
        "window": f"{scorer.hears_seconds}s",
        "resampler": "sinc",
        "precision": scorer.options.precision,
        "aggregate": "mean",
    }
