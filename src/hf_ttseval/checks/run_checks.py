"""`check`: parses the rules and applies them to each run."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hf_ttseval.checks.baseline import BaselineCheck, BaselineOptions
from hf_ttseval.checks.clip_changes import stale_clip_warnings
from hf_ttseval.checks.flags import check_flags, flag_warnings, parse_flags
from hf_ttseval.checks.limits import Limit, check_limit, check_limit_by_group, parse_limits
from hf_ttseval.checks.result import CheckResult
from hf_ttseval.checks.worsened_cases import WorseCase
from hf_ttseval.comparison.breakdown import has_field
from hf_ttseval.comparison.completeness import Allowance, check_completeness
from hf_ttseval.comparison.outcome import RuleOutcome, count_cases
from hf_ttseval.comparison.systems import folder_names
from hf_ttseval.comparison.thresholds import Thresholds, parse_margins, require_testable, split_entries
from hf_ttseval.core.arguments import argument, one_or_many
from hf_ttseval.core.errors import InputError, unknown_name
from hf_ttseval.core.files import PathLike
from hf_ttseval.runs.copies import copy_warnings
from hf_ttseval.runs.evaluation import Evaluation, is_evaluation, load_evaluation
from hf_ttseval.runs.folder import Run, load_run
from hf_ttseval.scorers.choice import plain_name
from hf_ttseval.scorers.metric import Metric

Source = PathLike | Run | Evaluation
#: An evaluation's runs by list name. A single run has the key None.
Runs = Mapping[str | None, Run]


@dataclass(frozen=True)
class _Rules:
    limits: Sequence[Limit]
    by: Sequence[str]
    flags: Sequence[str]
    allowed: Allowance
    baseline_options: BaselineOptions


def check(
    run: Source,
    against: Source | None = None,
    *,
    max: Thresholds = (),
    min: Thresholds = (),
    max_case: Thresholds = (),
    min_case: Thresholds = (),
    by: str | Iterable[str] = (),
    no_flags: str | Iterable[str] = (),
    metrics: str | Iterable[str] | None = None,
    margin: Thresholds = (),
    case_margin: Thresholds = (),
    max_failed: int | str = 0,
    allow_partial: bool = False,
    resample: str = "auto",
) -> CheckResult:
    """Check a run against limits and a baseline. A failed or missing case fails any check.

    Limits and margins are written `"wer=5%"`, `["wer=5%", "cer=0.02"]` or `{"wer": 0.05}`. The result is truthy if the
    check passed, so `assert check(...)` is a test.

    Args:
        run: A run or an evaluation, or its folder. An evaluation is checked list by list.
        against: A baseline of the same kind. The run must be no worse on average, nor in single cases. The
            cases that got worse are in the result's `worse_cases`, even if the check passes.
        max, min: Limits on the run's scores.
        max_case, min_case: Limits on the scores of each case.
        by: Fields of the list, such as `category`. Each group of cases must also meet `max` and `min` on its own.
        no_flags: Flags that no case may have, or `"all"`.
        metrics: The metrics to compare with the baseline; by default all.
        margin: By how much a score may be worse than the baseline's.
        case_margin: By how much any one case may be worse. This replaces the statistical test of single cases.
        max_failed: How many cases may fail, as a number or a share such as `"1%"`.
        allow_partial: Accept a run, or a baseline, that lacks cases.
        resample: The bootstrap's resampling unit, as in `compare`.

    Raises:
        InputError: There is no rule, a rule could never fail, or the runs cannot be compared.

    Examples:
        >>> assert hf_ttseval.check("runs/new", against="runs/old")
        >>> hf_ttseval.check("runs/new", max={"wer": 0.1}, max_case="wer=50%").failures
        []
    """
    subject, baseline = _open(run), None if against is None else _open(against)
    runs, baseline_runs = _runs_by_list(subject), {} if baseline is None else _runs_by_list(baseline)
    if baseline is None:
        options = {"metrics": metrics, "margin": margin, "case_margin": case_margin, "resample": resample != "auto"}
        if unused := [option for option, given in options.items() if given]:
            raise InputError(
                f"{argument(unused[0])} applies only to a baseline.",
                f"Name one with {argument('against')}.",
                resource=unused[0],
            )
    else:
        _require_same_lists(subject, baseline, allow_partial)
    if not runs:
        return _build_result(
            subject, baseline, list(_check_unfinished_lists(subject, baseline_runs, allow_partial=False)), []
        )

    known = _all_metrics(runs.values())
    limits = [*parse_limits(max, min, known, False), *parse_limits(max_case, min_case, known, True)]
    flags = parse_flags(no_flags, list(runs.values()))
    if not (limits or flags or baseline_runs):
        choices = ", ".join(map(argument, ("against", "max", "min", "max_case", "min_case", "no_flags")))
        raise InputError("There is nothing to check.", f"Pass at least one of: {choices}.")
    for limit in limits:
        if not any(_has_value(each, limit) for each in runs.values()):
            metric = limit.threshold.metric.name
            raise InputError(
                f"{limit.as_argument()} could never fail: no case has a value of {metric}.", resource=metric
            )
    wanted = None if metrics is None else _parse_metrics(metrics, known)
    compared = [metric for metric in known if wanted is None or metric.name in wanted]
    margins, warnings = parse_margins(margin, compared, "margin")
    lists = len(runs.keys() & baseline_runs.keys())
    case_margins, _ = parse_margins(case_margin, compared, "case_margin")  # no warnings: 0.5 is plausible for one case
    baseline_options = BaselineOptions(wanted, margins, case_margins, allow_partial, resample, lists)
    rules = _Rules(
        limits, _parse_fields(by, limits, runs), flags, Allowance(max_failed, allow_partial), baseline_options
    )

    warnings += [warning for limit in limits for warning in limit.warnings()]
    if isinstance(subject, Evaluation) and "--only" in subject.record.command:
        warnings.append(f"The evaluation covers only a part of the suite {subject.record.suite.name}.")
    outcomes, inconclusive = list(_check_unfinished_lists(subject, baseline_runs, allow_partial)), []
    worse: list[WorseCase] = []
    for name, each in runs.items():
        found, list_warnings, baseline_check = _check_run(each, baseline_runs.get(name), rules)
        outcomes += [replace(outcome, list_name=name) for outcome in found]
        if baseline_runs and name not in baseline_runs:
            list_warnings.append("The baseline lacks this list, so nothing can regress.")
        warnings += [f"{name}: {warning}" if name else warning for warning in list_warnings]
        if baseline_check:
            worse += [replace(case, list_name=name) for case in baseline_check.worse_cases]
            if reason := baseline_check.inconclusive:
                inconclusive.append(f"on {name}, {reason}" if name else reason)
    if inconclusive and all(outcome.passed for outcome in outcomes):
        raise InputError(
            f"The check against the baseline could never fail: {inconclusive[0]}.",
            "Score more cases, or set limits instead. One metric needs at least 6 cases, and several need more.",
            resource="against",
        )
    return replace(_build_result(subject, baseline, outcomes, warnings), worse_cases=worse)


def _check_run(
    run: Run, baseline: Run | None, rules: _Rules
) -> tuple[list[RuleOutcome], list[str], BaselineCheck | None]:
    """One run's outcomes and warnings, and its check against the baseline if there is one."""
    ids = {row.id for row in run.rows}
    absent = [row for row in (baseline.rows if baseline else ()) if row.id not in ids]
    outcomes, warnings = list(check_completeness(run, rules.allowed, absent)), list(stale_clip_warnings(run))
    for limit in rules.limits:
        name = limit.threshold.metric.name
        if not _has_value(run, limit):
            warnings.append(f"{limit.as_argument()} does not apply, since no case has {name}.")
            continue
        outcomes += check_limit(limit, run)
        if not limit.each_case:
            outcomes += check_limit_by_group(limit, run, [field for field in rules.by if has_field(run.rows, field)])
        if nulls := run.nulls(name):
            warnings.append(
                f"{limit.as_argument()} leaves out {nulls} of {count_cases(len(ids))}, which have no value."
            )
    if rules.flags:
        outcomes += check_flags(rules.flags, run)
        warnings += flag_warnings(rules.flags, run)
    if baseline is None:
        return outcomes, [*warnings, *copy_warnings(run.name, run)], None
    if run is baseline or (run.folder and baseline.folder and run.folder.samefile(baseline.folder)):
        warnings.append("The run is its own baseline, so nothing can regress.")
    found = BaselineCheck(baseline, run, rules.baseline_options)
    return outcomes + found.outcomes, warnings + found.warnings, found


def _build_result(
    subject: Run | Evaluation, baseline: Run | Evaluation | None, outcomes: list[RuleOutcome], warnings: list[str]
) -> CheckResult:
    name, *others = folder_names([subject] if baseline is None else [subject, baseline])
    return CheckResult(
        run=name,
        baseline=None if baseline is None else others[0] if baseline.folder else "baseline",
        outcomes=[each for index, each in enumerate(outcomes) if each not in outcomes[:index]],
        warnings=list(dict.fromkeys(warnings)),
        signatures=list(
            dict.fromkeys(str(each) for run in _runs_by_list(subject).values() for each in run.signatures.values())
        ),
    )


def _open(source: Source) -> Run | Evaluation:
    if not isinstance(source, str | os.PathLike | Run | Evaluation):
        raise InputError(f"A check takes one run, one evaluation or its folder, not {type(source).__name__}.")
    return load_evaluation(source) if is_evaluation(source) else load_run(source)  # type: ignore[arg-type]


def _runs_by_list(opened: Run | Evaluation) -> Runs:
    return {None: opened} if isinstance(opened, Run) else dict[str | None, Run](opened.runs.items())


def _require_same_lists(subject: Run | Evaluation, baseline: Run | Evaluation, allow_partial: bool) -> None:
    if isinstance(subject, Run) != isinstance(baseline, Run):
        raise InputError(
            "A single run cannot be checked against an evaluation, nor the reverse.",
            "Give two evaluations, or name one run of the evaluation: DIR/runs/LIST.",
        )
    ours, theirs = _runs_by_list(subject).keys(), _runs_by_list(baseline).keys()
    if (lacking := [str(name) for name in ours if name not in theirs]) and not (allow_partial and ours & theirs):
        raise InputError(
            f"The baseline has no run of {', '.join(lacking)}.",
            "Evaluate the baseline on the same suite"
            + (f", or pass {argument('allow_partial', True)}." if ours & theirs else "."),
            resource=lacking[0],
        )


def _check_unfinished_lists(
    subject: Run | Evaluation, baseline_runs: Runs, allow_partial: bool
) -> Iterator[RuleOutcome]:
    """An outcome for each list that failed or was not evaluated. `allow_partial` never allows a failed list."""
    if isinstance(subject, Evaluation):
        states = {part.name: part.state for part in subject.record.parts if not part.real}
        for name in dict.fromkeys([*states, *map(str, baseline_runs)]):
            if states.get(name) == "failed":
                yield RuleOutcome("failed", False, "The list failed. `ttseval evaluate` says why.", list_name=name)
            elif states.get(name) != "done":
                yield RuleOutcome("missing", allow_partial, "The list was not evaluated.", list_name=name)


def _all_metrics(runs: Iterable[Run]) -> list[Metric]:
    return list({name: metric for run in runs for name, metric in run.metrics.items()}.values())


def _has_value(run: Run, limit: Limit) -> bool:
    name = limit.threshold.metric.name
    return name in run.metrics and run.value(name) is not None


def _parse_fields(by: str | Iterable[str], limits: Sequence[Limit], runs: Runs) -> list[str]:
    fields, metrics = one_or_many(by), [limit.threshold.metric for limit in limits if not limit.each_case]
    if fields and (not metrics or any(metric.corpus for metric in metrics)):
        raise InputError(
            f"{argument('by')} applies {argument('max')} and {argument('min')} to each group of cases.",
            "Give such a limit, only on metrics that single cases have.",
            resource="by",
        )
    for field in fields:
        if not any(has_field(run.rows, field) for run in runs.values()):
            raise unknown_name("field", field, {name for run in runs.values() for name in run.rows[0]})
    return fields


def _parse_metrics(names: str | Iterable[str], metrics: Sequence[Metric]) -> list[str]:
    known, wanted = {plain_name(metric.name): metric for metric in metrics}, []
    for name in list(split_entries(names, "metrics")) or [""]:
        if (metric := known.get(plain_name(name))) is None:
            raise unknown_name("metric", name, known)
        require_testable(metric, "against")
        wanted.append(metric.name)
    return wanted
