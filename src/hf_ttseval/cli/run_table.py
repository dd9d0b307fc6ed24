"""Printing a run's scores, flags and signatures in the terminal."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from hf_ttseval.cli.output import print_line, print_note, print_table
from hf_ttseval.core.tables import Table
from hf_ttseval.core.wording import abbreviated_list, pluralise

if TYPE_CHECKING:
    from hf_ttseval.comparison.breakdown import GroupScores
    from hf_ttseval.comparison.scorecard import Scorecard
    from hf_ttseval.runs.folder import Run
    from hf_ttseval.runs.records import CaseResult
    from hf_ttseval.scorers.metric import Metric

_IDS_SHOWN = 3
_PRECISION_OUTCOMES = {
    "audited": "audited and equal",
    "differed": "audited and different",
    "float32": "transcribed in float32 only",
    "kept": "kept from float16",
    "redone": "redone in float32",
}


def print_run(run: "Run") -> None:
    from hf_ttseval.runs.copies import copy_warnings

    cases = f"{run['count']} of {run['list']['count']} cases" if run.partial else pluralise(run["count"], "case")
    nulls = {name: run.nulls(name) for name, metric in run.metrics.items() if metric.shown and run.nulls(name)}
    header = ["Metric", "Score", "95% interval", *(["Cases without a value"] if nulls else [])]
    rows = []
    for name, metric in ((name, metric) for name, metric in run.metrics.items() if metric.shown):
        interval = "" if run[name] is None else metric.explain_interval(run.intervals.get(name))
        rows.append([metric.heading, metric.show(run[name]), interval, *([str(nulls.get(name, 0))] if nulls else [])])
    print_line(f"{run.name}: {cases} of {run['list']['name']}, {run['failed']} failed", "bold")
    print_table(Table("", header, rows))
    if note := run["bootstrap"]["note"]:
        print_line(note, "dim")
    for outcomes in (value for name, value in run.summary.items() if name.endswith("precision_checks")):
        print_line(
            "Checked precision: "
            + ", ".join(f"{count} {_PRECISION_OUTCOMES[outcome]}" for outcome, count in outcomes.items())
            + "."
        )
    _print_flags(run)
    for warning in copy_warnings(run.name, run):
        print_note(f"Warning: {warning}")
    for name, signature in run.signatures.items():
        print_line(f"{name}={signature}" if name != signature.name else str(signature), "dim")


def print_groups(groups: Sequence["GroupScores"], metrics: Sequence["Metric"]) -> None:
    """A table for each field and metric."""
    for by, of_field in groupby(groups, key=lambda group: group.by):
        field_groups = list(of_field)
        for metric in (metric for metric in metrics if metric.shown):
            rows = [
                [
                    group.group,
                    str(len(group.members)),
                    metric.show(score),
                    metric.explain_interval(group.intervals[metric.name]),
                ]
                for group in field_groups
                if (score := group.scores[metric.name]) is not None
            ]
            if rows:
                print_table(Table(f"{metric.heading} by {by}", [by, "Cases", "Score", "95% interval"], rows))


def print_scorecard(card: "Scorecard") -> None:
    content = card.to_tables()
    for table in content.tables:
        print_table(table)
    for note in content.notes:
        print_line(note, "dim")


def _print_flags(run: "Run") -> None:
    """Each flag with its first cases, and with its share of the cases if a metric counts it."""
    flag_metrics = {metric.flag: metric for metric in run.metrics.values() if metric.flag}
    rows = {row.id: row for row in run.rows}
    for flag, ids in run["flagged"].items():
        share = ""
        if metric := flag_metrics.get(flag):
            interval = f"; {metric.show_interval(ends)}" if (ends := run.intervals.get(metric.name)) else ""
            judged = run["count"] - run.nulls(metric.name)
            share = f" in {len(ids)} of {judged} ({metric.show(run[metric.name])}{interval})"
        cases = abbreviated_list((_describe_case(rows[case_id], flag) for case_id in ids), _IDS_SHOWN)
        print_line(f"{flag}{share}: {cases}", "yellow")
    for title, value in (("Looked for and not found", 0), ("Not judged", None)):
        if flags := [flag for flag, metric in flag_metrics.items() if run[metric.name] == value]:
            print_line(f"{title}: {', '.join(flags)}.", "dim")


def _describe_case(row: "CaseResult", flag: str) -> str:
    from hf_ttseval.runs.records import describe_mark

    places = [place for mark in row.marks or () if mark["flag"] == flag and (place := describe_mark(mark))]
    more = f" and {len(places) - 1} more" if len(places) > 1 else ""
    return f"{row.id} ({places[0]}{more})" if places else row.id
