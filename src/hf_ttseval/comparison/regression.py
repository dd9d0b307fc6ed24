"""`--fail-if-worse`: a comparison as a check for CI."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from hf_ttseval.comparison.findings import WORSE, Check, Contrast
from hf_ttseval.comparison.systems import System, named_runs
from hf_ttseval.errors import InputError, unknown_name
from hf_ttseval.runs.summary import row_flags
from hf_ttseval.scorers.base import Metric
from hf_ttseval.scorers.choice import plain_name

#: `METRIC` or `METRIC=MARGIN`, several of them, or margins by metric.
Margins = str | Iterable[str] | Mapping[str, float]

_SUSPICIOUS_FRACTION = 0.1


def parse_margins(margins: Margins, metrics: Sequence[Metric]) -> tuple[dict[str, float], list[str]]:
    """Each metric's margin in the units of the files, and a warning on any that looks meant as percent."""
    if isinstance(margins, Mapping):
        margins = [f"{name}={margin}" for name, margin in margins.items()]
    known = {plain_name(metric.name): metric for metric in metrics}
    parsed, warnings = {}, []
    for written in (part for each in ([margins] if isinstance(margins, str) else margins) for part in each.split(",")):
        name, equals, amount = (part.strip() for part in written.partition("="))
        if (metric := known.get(plain_name(name))) is None:
            raise unknown_name("metric for --fail-if-worse", name, known)
        if metric.corpus:
            raise InputError(f"--fail-if-worse could never fail on {name}: a corpus metric gets no verdict.")
        margin = parsed[metric.name] = _margin(amount, metric) if equals else 0.0
        if metric.percent and margin >= _SUSPICIOUS_FRACTION and not amount.endswith("%"):
            warnings.append(
                f"The margin {written} is a fraction, so it allows {100 * margin:g} points. "
                f"For {amount} points, write {written}%."
            )
    return parsed, warnings


def refuse_blind_checks(metrics: Sequence[Metric], systems: Sequence[System]) -> None:
    """A system must not pass by failing on its hard cases, where those are left out."""
    for metric, (name, run) in product(metrics, named_runs(systems[1:])):
        had = {row.id for baseline in systems[0].runs for row in baseline.rows if metric.applies(row)}
        failed = [row for row in run.rows if row.id in had and "failed" in row_flags(row)]
        if lost := [row.id for row in failed if not metric.applies(row)]:
            raise InputError(
                f"--fail-if-worse cannot judge {metric.name}: {len(lost)} cases of {name} failed and have no value "
                f"(first: {lost[0]}). Mend them, or score both runs so that a failed case gets one."
            )


def run_checks(contrasts: Sequence[Contrast], margins: Mapping[str, float]) -> list[Check]:
    """A check fails if the system is shown to be worse, and the difference exceeds the margin."""
    return [
        Check(each.metric, each.system, margin, not (each.verdict == WORSE and abs(each.difference) > margin))
        for each in contrasts
        if (margin := margins.get(each.metric)) is not None
    ]


def _margin(amount: str, metric: Metric) -> float:
    in_percent = metric.percent and amount.endswith("%")
    try:
        margin = float(amount[:-1]) / 100 if in_percent else float(amount)
    except ValueError:
        margin = math.nan
    if not 0 <= margin < math.inf:
        example = f"{metric.name}=0.2% or {metric.name}=0.002" if metric.percent else f"{metric.name}=0.01"
        raise InputError(f"--fail-if-worse: a margin is a number from 0 up, as in {example}, not {amount!r}.")
    return margin
