"""Comparing systems with the first of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hf_ttseval.comparison.breakdown import split_cases
from hf_ttseval.comparison.pairing import paired_rows, shared_metrics
from hf_ttseval.comparison.regression import Margins, parse_margins, run_checks
from hf_ttseval.comparison.result import BETTER, NO_DIFFERENCE, WORSE, Comparison, Contrast, SystemScores
from hf_ttseval.comparison.systems import System, Systems, named_runs, open_systems
from hf_ttseval.errors import InputError
from hf_ttseval.runs.intervals import describe_bootstrap, metric_terms
from hf_ttseval.scorers.base import Metric
from hf_ttseval.stats import ALPHA, DRAWS, MIN_CLUSTERS, SEED, Bootstrap, Units, choose_units, holm, too_few


def compare(
    *runs: Systems,
    metrics: str | Iterable[str] | None = None,
    by: str | Iterable[str] = (),
    group_by: str | None = None,
    fail_if_worse: Margins = (),
    resample: str = "auto",
    draws: int = DRAWS,
    seed: int = SEED,
) -> Comparison:
    """Compare systems with the first, by a paired bootstrap over the same cases.

    Args:
        *runs: The systems, each a run, its folder, or a list of them for several seeds of one system. One list of
            systems will do too, or one mapping from names to systems.
        metrics: The metrics to compare; by default all that the runs share.
        by: Fields of the list, or `length`, to break the results down by.
        group_by: A `meta` key; runs with the same value are taken as one system.
        fail_if_worse: Checks, as `"wer"`, `["wer=0.2%", "utmos"]` or `{"wer": 0.002}`. See `Comparison.passed`.
        resample: speaker, prompt or case; by default the first of them that the list has.
        draws: The number of bootstrap draws.
        seed: Their seed.

    Raises:
        InputError: The runs differ in their cases, texts, prompts or signatures.
    """
    systems = open_systems(runs[0] if len(runs) == 1 else runs, group_by)  # type: ignore[arg-type]
    if len(systems) < 2:
        raise InputError(f"A comparison needs two systems or more, and {systems[0].name} is the only one.")
    return compare_systems(
        systems, metrics=metrics, by=by, fail_if_worse=fail_if_worse, resample=resample, draws=draws, seed=seed
    )


def compare_systems(
    systems: Sequence[System],
    *,
    metrics: str | Iterable[str] | None = None,
    by: str | Iterable[str] = (),
    fail_if_worse: Margins = (),
    resample: str = "auto",
    draws: int = DRAWS,
    seed: int = SEED,
) -> Comparison:
    """`compare` for opened systems. A single system gets its scores and intervals, and no contrast."""
    rows_by_system = paired_rows(systems)
    chosen, notes = shared_metrics(systems, metrics)
    margins, warnings = parse_margins(fail_if_worse, chosen)
    first = systems[0].runs[0]
    splits = {field: split_cases(first.rows, field, chosen) for field in ([by] if isinstance(by, str) else by)}
    # Seeds share their cases, so their terms are averaged case by case. The columns run through each system's metrics.
    terms = np.hstack([np.mean([metric_terms(rows, chosen) for rows in own], axis=0) for own in rows_by_system])
    names = [system.name for system in systems]

    units = choose_units(first.rows, resample)
    if margins and too_few(units.count, max(1, len(systems) - 1)):
        raise InputError(
            f"--fail-if-worse could never fail: the cases are too few ({len(first.rows)}) for any difference to be "
            "shown. Score a longer list."
        )
    bootstrap = Bootstrap(terms, units.of_case, draws, seed)
    contrasts = _judged(_contrasts(bootstrap, units, chosen, names), chosen)
    breakdown = []
    for field, groups in splits.items():
        found = []
        for group, members in groups.items():
            own = choose_units([first.rows[member] for member in members], units.kind, strict=False)
            parts = _contrasts(Bootstrap(terms[members], own.of_case, draws, seed), own, chosen, names, len(groups))
            found += [replace(each, by=field, group=group) for each in parts]
        breakdown += _judged(found, chosen)
        if (tests := len(groups) * (len(names) - 1)) / (draws + 1) >= ALPHA:
            warnings.append(f"{draws} draws are too few to correct for {tests} groups by {field}. Raise --draws.")
    if any(each.unit != units.kind for each in breakdown):
        notes.append(f"In groups with under {MIN_CLUSTERS} {units.kind}s, single cases are resampled.")

    return Comparison(
        list_name=first["list"]["name"],
        count=len(first.rows),
        metrics={metric.name: metric for metric in chosen},
        systems=[_scores(system, index * len(chosen), bootstrap, chosen) for index, system in enumerate(systems)],
        comparisons=contrasts,
        breakdown=breakdown,
        checks=run_checks(contrasts, margins),
        bootstrap=describe_bootstrap(units, draws, seed),
        signatures={metric.scorer: str(first.signatures[metric.scorer]) for metric in chosen},
        notes=([units.note] if units.note else []) + notes,
        warnings=_warnings(systems, units) + warnings,
    )


def _contrasts(
    bootstrap: Bootstrap, units: Units, metrics: Sequence[Metric], names: Sequence[str], groups: int = 1
) -> list[Contrast]:
    """Each later system against the first, as yet without verdicts."""
    contrasts = []
    for base, metric in enumerate(metrics):
        for index, name in enumerate(names[1:], 1):
            column = index * len(metrics) + base
            found = bootstrap.difference(column, base, tests=groups * (len(names) - 1))
            contrasts.append(
                Contrast(
                    metric=metric.name,
                    baseline=names[0],
                    system=name,
                    baseline_score=float(bootstrap.scores[base]),
                    score=float(bootstrap.scores[column]),
                    difference=found.value,
                    low=found.low,
                    high=found.high,
                    p=found.p,
                    p_holm=found.p,
                    verdict=NO_DIFFERENCE,
                    detectable=found.detectable,
                    count=len(units.of_case),
                    unit=units.kind,
                )
            )
    return contrasts


def _judged(contrasts: Sequence[Contrast], metrics: Sequence[Metric]) -> list[Contrast]:
    """With verdicts. The contrasts of one metric share the 5%."""
    judged = []
    for metric in metrics:
        family = [each for each in contrasts if each.metric == metric.name]
        for each, p_holm in zip(family, holm([each.p for each in family]), strict=True):
            direction = BETTER if (each.difference > 0) == metric.higher_is_better else WORSE
            judged.append(replace(each, p_holm=p_holm, verdict=direction if p_holm < ALPHA else NO_DIFFERENCE))
    return judged


def _scores(system: System, start: int, bootstrap: Bootstrap, metrics: Sequence[Metric]) -> SystemScores:
    columns = {metric.name: column for column, metric in enumerate(metrics, start)}
    return SystemScores(
        name=system.name,
        runs=list(system.run_names),
        failed=system.failed,
        scores={name: float(bootstrap.scores[column]) for name, column in columns.items()},
        intervals={name: bootstrap.interval(column) for name, column in columns.items()},
    )


def _warnings(systems: Sequence[System], units: Units) -> list[str]:
    runs = named_runs(systems)
    first = runs[0][1]
    warnings = []
    if len(systems) > 1 and any(run["list"].get(key) for _, run in runs for key in ("holds_test_half", "is_test_half")):
        warnings.append(
            f"{first['list']['name']} holds a test half, so this comparison is not for decisions. "
            "Choose between checkpoints on the dev half."
        )
    if first.partial:
        warnings.append(f"Only {first['count']} of the list's {first['list']['count']} cases were scored.")
    if len(systems) > 1 and too_few(units.count, len(systems) - 1):
        warnings.append(f"The cases are too few ({first['count']}) for any difference to be shown.")
    for name, run in runs:
        if run["failed"]:
            warnings.append(
                f"In {name}, {run['failed']} of {run['count']} cases failed, and count with the worst score."
            )
        if runaways := run.summary.get("flagged", {}).get("runaway"):
            warnings.append(
                f"In {name}, {len(runaways)} of {run['count']} clips ran away (first: {runaways[0]}). "
                "They count in full, which widens the intervals."
            )
    return warnings
