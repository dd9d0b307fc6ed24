"""Checking a run against its baseline: on average, as `compare` does, and case by case."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hf_ttseval.checks.case_regressions import (
    MetricChanges,
    check_case_margin,
    count_collapses,
    count_new_flags,
    significant_counts,
)
from hf_ttseval.checks.clip_changes import duration_warnings
from hf_ttseval.checks.limits import MAX_NAMED_CASES
from hf_ttseval.checks.worsened_cases import WorseCase, check_deterministic, find_worse_cases, is_deterministic
from hf_ttseval.comparison.breakdown import split_cases
from hf_ttseval.comparison.completeness import (
    RowPair,
    check_empty_clips,
    check_lost_values,
    check_ruined_clips,
    newly_garbled,
    restrict_to_cases,
    transcript_prefixes,
    valid_pairs,
)
from hf_ttseval.comparison.display import show_p
from hf_ttseval.comparison.outcome import RuleOutcome, count_cases
from hf_ttseval.comparison.paired import compare_systems
from hf_ttseval.comparison.pairing import paired_rows, shared_metrics
from hf_ttseval.comparison.result import Contrast
from hf_ttseval.comparison.scorecard import CATEGORY, READ_CORRECTLY, all_have_scorecards
from hf_ttseval.comparison.systems import System, open_systems
from hf_ttseval.comparison.thresholds import DECIMALS, is_regression
from hf_ttseval.comparison.verdicts import WORSE, verdicts
from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import InputError
from hf_ttseval.runs.folder import Run
from hf_ttseval.runs.summary import has_failed
from hf_ttseval.scorers.base import Metric
from hf_ttseval.stats import ALPHA, DRAWS, choose_units, too_few

#: A p-value is at least 1 / draws, so each test needs this many draws to stay significant after correction.
_DRAWS_PER_TEST = 50


@dataclass(frozen=True)
class BaselineOptions:
    """The options of a check against a baseline.

    Attributes:
        metrics: The metrics to check, or None for all.
        lists: The number of lists that share the 5% significance level.
    """

    metrics: Sequence[str] | None
    margins: Mapping[str, float]
    case_margins: Mapping[str, float]
    allow_partial: bool
    resample: str
    lists: int

    def is_named(self, metric: Metric) -> bool:
        """Whether the user named the metric in any of the options."""
        return metric.name in (*(self.metrics or ()), *self.margins, *self.case_margins)


class BaselineCheck:
    """The `outcomes`, `worse_cases` and `warnings` of one run against one baseline.

    Failed cases are left out. The run's have their own rule, and the baseline's penalty scores would flatter the run.

    Attributes:
        inconclusive: Why the check could not have failed, and so must not be reported as passed. Otherwise None.
    """

    def __init__(self, baseline: Run, run: Run, options: BaselineOptions) -> None:
        self.outcomes: list[RuleOutcome] = []
        self.warnings: list[str] = []
        self.worse_cases: list[WorseCase] = []
        self.inconclusive: str | None = None
        self._options = options
        self._detectors = {metric.scorer for metric in run.metrics.values() if metric.flag}
        systems = open_systems([baseline, run] if baseline.folder else {"the baseline": baseline, "the run": run})
        (baseline,), (run,) = (system.runs for system in systems)
        self._require_same_cases(systems)
        metrics = self._select_metrics(systems)
        self._pairs = pairs = valid_pairs(baseline, run)
        if baseline.failed:
            self.warnings.append(f"{count_cases(baseline.failed)} failed in the baseline, and cannot be compared.")
        if not pairs:
            self.inconclusive = "every case failed in one of the two runs"
            return
        self.warnings += duration_warnings(pairs)

        prefixes = transcript_prefixes(run, [metric.scorer for metric in metrics])
        scores = [metric for metric in metrics if (metric.shown and not metric.flag) or options.is_named(metric)]
        flags = [f"{prefix}runaway" for prefix in prefixes]
        if baseline.summary.generation and options.metrics is None:
            flags.append("token_budget")
        watched = {"failed", "silent", *flags, *(metric.flag for metric in metrics if metric.flag)}
        before = {row.id: row for row in baseline.rows if not has_failed(row)}
        with_failed = [(before[row.id], row) for row in run.rows if row.id in before]
        self.worse_cases = find_worse_cases(with_failed, [each for each in scores if not each.flag], watched, prefixes)
        self._is_deterministic = is_deterministic(pairs, self.worse_cases)

        empty = check_empty_clips(pairs, prefixes)
        if empty.passed and empty.ids:
            self._warn_of_possible_noise(empty.message, empty.ids[0], "empty clips", argument("no_flags", "empty"))
        self.outcomes.append(empty)
        valid = restrict_to_cases(systems, {new["id"] for _, new in pairs})
        self.outcomes += self._check_averages(valid, scores)
        if all_have_scorecards(valid) and any(metric.name == READ_CORRECTLY for metric in metrics):
            self.outcomes += self._check_categories(valid)
        self.outcomes += self._check_ruined_clips(prefixes, empty)
        self.outcomes += check_lost_values(pairs, metrics)
        self.outcomes += self._check_cases(metrics, scores, flags, named=set(() if empty.passed else empty.ids))
        if self._is_deterministic:
            self.outcomes.append(check_deterministic(pairs, self._cases_beyond_margins(metrics)))
            if any(map(self._pairs_with_value, metrics)):
                self.inconclusive = None  # this rule can fail on a single case

    def _warn_of_possible_noise(self, finding: str, first_id: str, what: str, option: str) -> None:
        """A deterministic engine has no sampling noise, and its own rule reports these cases."""
        if not self._is_deterministic:
            self.warnings.append(
                f"{finding} That may be sampling noise (first: {first_id}). To forbid {what}, pass {option}."
            )

    def _check_ruined_clips(self, prefixes: Sequence[str], empty: RuleOutcome) -> list[RuleOutcome]:
        """The failures of the rule `ruined`. If the garbled clips are too few to fail it, a warning names them."""
        failures = list(check_ruined_clips(self._pairs, prefixes, empty))
        for prefix in () if failures else prefixes:
            if ids := newly_garbled(self._pairs, prefix):
                finding = f"{count_cases(len(ids))} became garbled, with as many word errors as words."
                self._warn_of_possible_noise(finding, ids[0], "such clips", argument("max_case", f"{prefix}wer=90%"))
        return failures

    def _cases_beyond_margins(self, metrics: Sequence[Metric]) -> list[WorseCase]:
        """The worse cases that no margin allows. A margin covers all its scorer's metrics, as WER's covers CER."""
        options, scorers_within_margin = self._options, set()
        for metric in metrics:
            before, after = (
                metric.aggregate([pair[side] for pair in self._pairs_with_value(metric)]) or 0 for side in (0, 1)
            )
            worsening = round(before - after if metric.higher_is_better else after - before, DECIMALS)
            margin = options.margins.get(metric.name)
            if metric.name in options.case_margins or (margin and worsening <= margin):
                scorers_within_margin.add(metric.scorer)
        allowed = {name for each in metrics if each.scorer in scorers_within_margin for name in (each.name, each.flag)}
        return [
            case for case in self.worse_cases if "failed" not in case.flags and {*case.scores, *case.flags} - allowed
        ]

    def _require_same_cases(self, systems: Sequence[System]) -> None:
        """Refuse cases that the baseline lacks, since they could not regress."""
        before, after = ({row.id for row in system.runs[0].rows} for system in systems)
        if before & after and after - before and self._options.allow_partial:
            self.warnings.append(f"The baseline lacks {count_cases(len(after - before))}, where nothing can regress.")
        elif added := [row.id for row in systems[1].runs[0].rows if row.id not in before]:
            raise InputError(
                f"{systems[0].name} and {systems[1].name} have different cases: the baseline lacks {len(added)} of "
                f"{len(after)} (first: {added[0]}).",
                "Score the baseline on the same list"
                + (f", or pass {argument('allow_partial', True)}." if before & after else "."),
                resource=systems[0].name,
            )
        paired_rows(restrict_to_cases(systems, before & after))

    def _select_metrics(self, systems: Sequence[System]) -> list[Metric]:
        """The metrics that can regress. Raises `InputError` unless both runs have them with the same signatures."""
        baseline, run = (system.runs[0] for system in systems)
        before, after, wanted = baseline.metrics, run.metrics, self._options.metrics
        names = [name for name in {**before, **after} if wanted is None or name in wanted]
        if lacking := [name for name in names if name not in after]:
            raise InputError(
                f"{systems[1].name} lacks {', '.join(lacking)}, which the baseline has, so a regression there would "
                "pass.",
                f"Score both runs with the same metrics, or name the metrics to check with {argument('metrics')}.",
                resource=systems[1].name,
            )
        if new := [name for name in names if name not in before and not self._options.is_named(after[name])]:
            self.warnings.append(f"The baseline lacks {', '.join(new)}, where nothing can regress.")
        shared = [name for name in names if name not in new]
        if shared:
            shared_metrics(systems, shared)
        return [after[name] for name in shared if not after[name].corpus and after[name].higher_is_better is not None]

    def _check_averages(self, systems: Sequence[System], metrics: Sequence[Metric]) -> Iterator[RuleOutcome]:
        """Test each overall score as `compare` does, but share the 5% level among the metrics and the lists."""
        options = self._options
        rows_by_metric = {
            metric.name: rows for metric in metrics if (rows := [new for _, new in self._pairs_with_value(metric)])
        }
        contrasts: list[Contrast] = []
        if rows_by_metric:
            draws = max(DRAWS, _DRAWS_PER_TEST * len(rows_by_metric) * options.lists)
            found = compare_systems(systems, metrics=list(rows_by_metric), resample=options.resample, draws=draws)
            self.warnings += found.warnings
            contrasts = found.comparisons
        units = {
            each.metric: choose_units(rows_by_metric[each.metric], each.unit, strict=False).count for each in contrasts
        }
        testable = [each for each in contrasts if not too_few(units[each.metric], len(contrasts) * options.lists)]
        self._note_untestable(
            [metric for metric in metrics if metric.name not in {each.metric for each in testable}], bool(testable)
        )

        by_name = {metric.name: metric for metric in metrics}
        signed = [
            (each.difference * (1 if by_name[each.metric].higher_is_better else -1), (each.p or 1) * options.lists)
            for each in testable
        ]
        # An improvement on one metric must not lower the bar for a regression on another, as Holm's steps would.
        one_sided = verdicts([(change, p if change < 0 else 1) for change, p in signed], higher_is_better=True)
        for contrast, (change, _), as_regression, two_sided in zip(
            testable, signed, one_sided, verdicts(signed, True), strict=True
        ):
            p, verdict = as_regression if change < 0 else two_sided
            yield self._average_outcome(by_name[contrast.metric], replace(contrast, p_holm=p, verdict=verdict))

    def _average_outcome(self, metric: Metric, contrast: Contrast) -> RuleOutcome:
        margin = self._options.margins.get(metric.name, 0)
        details = [f"corrected p {show_p(contrast.p_holm)}"]
        if contrast.low != contrast.high:
            details.insert(0, f"95% interval {metric.show_interval((contrast.low, contrast.high), signed=True)}")
        if margin:
            details.append(f"margin {metric.show(margin)}")
        message = (
            f"{metric.label} {metric.show(contrast.baseline_score)} → {metric.show(contrast.score)}: "
            f"{contrast.verdict} ({'; '.join(details)})."
        )
        if not is_regression(contrast, margin):
            return RuleOutcome(f"average {metric.name}", True, message)
        changes = MetricChanges(metric, self._pairs)
        added = changes.worsening * [metric.terms(new)[1] for _, new in changes.pairs]
        worst = np.argsort(-added, kind="stable")[:MAX_NAMED_CASES]
        if (added > 0).sum() > MAX_NAMED_CASES:
            message += f" The {MAX_NAMED_CASES} cases that contribute most are named."
        return changes.failed_outcome("average", message, worst[added[worst] > 0])

    def _check_categories(self, systems: Sequence[System]) -> list[RuleOutcome]:
        """Test each category of a scorecard, since gains in one category can hide another's losses in the average."""
        options, rule = self._options, f"category {READ_CORRECTLY}"
        found = compare_systems(systems, metrics=READ_CORRECTLY, resample=options.resample)
        metric, baseline_rows = found.metrics[READ_CORRECTLY], systems[0].runs[0].rows
        # The scorer's other margins are shares of words, or cover one kind of mistake.
        margin = max(options.margins.get(name, 0) for name in (READ_CORRECTLY, "mistake_clips"))
        groups, failures = split_cases(baseline_rows, CATEGORY, ()), []
        for each in found.breakdown:
            if is_regression(each, margin) and (p := (each.p_holm or 1) * options.lists) < ALPHA:
                ids = {baseline_rows[case].id for case in groups[str(each.group)]}
                changes = MetricChanges(metric, [pair for pair in self._pairs if pair[0]["id"] in ids])
                message = (
                    f"{metric.label} in {each.group} {metric.show(each.baseline_score)} → {metric.show(each.score)}: "
                    f"{WORSE} (corrected p {show_p(p)})."
                )
                failures.append(changes.failed_outcome("category", message, changes.worsening > 0))
        return failures or [RuleOutcome(rule, True, f"None of the {len(groups)} categories is shown to be worse.")]

    def _note_untestable(self, untestable: Sequence[Metric], others_can_fail: bool) -> None:
        """Warn about metrics with too few cases to test, or mark the check inconclusive if it depends on them."""
        options = self._options
        requested = [each for each in untestable if options.is_named(each) and each.name not in options.case_margins]
        # A metric that neither run has on any case does not apply to this list.
        applicable = [each for each in untestable if any(each.applies(row) for pair in self._pairs for row in pair)]
        if requested or (applicable and not others_can_fail and not options.case_margins):
            names = ", ".join(each.name for each in requested or applicable)
            self.inconclusive = f"the runs share too few scored cases or prompts to show any difference in {names}"
        elif applicable:
            self.warnings.append(
                f"Too few cases have {', '.join(each.name for each in applicable)} to test the average."
            )

    def _check_cases(
        self, metrics: Sequence[Metric], scores: Sequence[Metric], flags: Sequence[str], named: set[str]
    ) -> Iterator[RuleOutcome]:
        """Test the changes in single cases. `named` are the cases that an earlier failure already reports."""
        options = self._options
        counts = [count_new_flags(flag, self._pairs) for flag in flags]
        checked, unnamed = list(flags), [(old, new) for old, new in self._pairs if new["id"] not in named]
        for metric in metrics:
            changes = MetricChanges(metric, self._pairs if metric.name in options.case_margins else unnamed)
            if not changes.pairs:
                if options.is_named(metric):
                    self.inconclusive = f"no case has a value of {metric.name} in both runs"
            elif metric.name in options.case_margins:
                yield check_case_margin(changes, options.case_margins[metric.name])
            elif metric.flag:
                counts.append(count_new_flags(metric.flag, changes.pairs, options.margins.get(metric.name, 0)))
                checked.append(metric.flag)
            elif metric in scores:
                # A change between 0 and 1 in "has any flag" has no size, so only the sign test applies.
                is_binary = metric.scorer in self._detectors and set(changes.values.flat) <= {0, 1}
                collapses = count_collapses(changes)
                counts.append(replace(collapses, outsized=None) if is_binary else collapses)
                checked.append(metric.name)
        if not any(self._pairs_with_value(metric) for metric in metrics):
            self.inconclusive = "the runs share no value of a metric that can get worse"

        significant = list(significant_counts(counts, len(self._pairs), options.lists))
        for each in significant:
            if each.flag or not set(each.outcome.ids) <= named:
                named |= set(each.outcome.ids)
                yield each.outcome
        for each in counts:
            if each.flag and each.worse > each.better and each not in significant:
                finding, first_id, option = each.outcome.message, each.outcome.ids[0], argument("no_flags", each.flag)
                if each.outcome.passed:
                    self.warnings.append(
                        f"{finding} That is within the margin (first: {first_id}). To forbid the flag, pass {option}."
                    )
                else:
                    self._warn_of_possible_noise(finding, first_id, "the flag", option)
        if checked and not significant:
            margin = " or a margin allows" if any(each.outcome.passed and each.worse for each in counts) else ""
            message = f"No more cases regressed than sampling noise explains{margin}, on: {', '.join(checked)}."
            yield RuleOutcome("cases", True, message)

    def _pairs_with_value(self, metric: Metric) -> list[RowPair]:
        return [(old, new) for old, new in self._pairs if metric.applies(old) and metric.applies(new)]
