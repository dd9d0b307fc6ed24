"""The notes and warnings under a score table: its marks, its method, its gates, and what may mislead."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from hf_ttseval.comparison.warnings import clip_warnings, given_transcript_warnings
from hf_ttseval.core.redaction import public_message
from hf_ttseval.core.signature import GIVEN
from hf_ttseval.core.tables import MISSING
from hf_ttseval.core.wording import abbreviated_list
from hf_ttseval.gates.coverage import Coverage, gate_coverage
from hf_ttseval.gates.results import GateResult, Validation
from hf_ttseval.runs.folder import Run
from hf_ttseval.runs.method import Method
from hf_ttseval.runs.public_signature import public_signature
from hf_ttseval.runs.reward_overlap import reward_overlap_warnings
from hf_ttseval.stats import too_few
from hf_ttseval.tables.averages import MacroAverage, is_per_language_metric
from hf_ttseval.tables.columns import ColumnScores, ColumnSpec, Resampling
from hf_ttseval.tables.result import COPIED, FAILED, TIED, UNEVEN, UNGATED, Column, SystemRow


def legend_notes(rows: Sequence[SystemRow], columns: Sequence[Column]) -> Iterator[str]:
    groups = {group for column in columns for group in column.groups}
    cells = [cell for each in columns for group in (each.cells, *each.groups.values()) for cell in group.values()]
    if any(cell.best for cell in cells):
        aside = " Real recordings are not ranked." if any(row.real for row in rows) else ""
        yield f"Bold: the best of its column, as printed.{aside}"
    if any(cell.tied for cell in cells):
        yield f"{TIED} Not shown to be worse than the best (paired, at 5%, Holm-corrected within the column)."
    if any(cell.real_recordings for cell in cells):
        yield f"{COPIED} Not ranked, since some or all of its clips are the list's real recordings."
    if groups and any(cell.best for cell in cells):
        yield "Each group of cases is ranked by itself, with no correction for the number of groups."
    if described := list(dict.fromkeys(each.label for each in columns if each.metric.higher_is_better is None)):
        yield f"Not ranked, since neither more nor less is better: {', '.join(described)}."
    if len(cells) < len(rows) * len(columns) * (1 + len(groups)):
        averaged = ", or lacking a part of the average" if any(column.is_average for column in columns) else ""
        yield f"{MISSING} Not scored{averaged}."


def method_notes(scores: Sequence[ColumnScores], resampling: Resampling) -> Iterator[str]:
    if kinds := sorted({f"{kind}s" for each in scores for kind in each.kinds}):
        yield (
            f"95% intervals from a bootstrap of {' or '.join(kinds)} "
            f"({resampling.draws} draws, seed {resampling.seed})."
        )
    few: dict[str, list[str]] = {}
    for each in scores:
        if each.units.note:
            few.setdefault(each.units.note, []).append(each.spec.scored_list.title)
    yield from (f"On {abbreviated_list(titles)}: {note}" for note, titles in few.items())
    # The metrics of one scorer often lack the same cases, and then share a note.
    lacking: dict[tuple[str, str, str], list[str]] = {}
    for each in scores:
        spec, total = each.spec, each.spec.scored_list.first["count"]
        for system, group in spec.entries.items():
            if len(group) > 1:
                yield f"On {spec.scored_list.title}, {len(group)} runs of {system} are pooled case by case."
        if each.metric.corpus:
            yield f"{each.metric.label} exists only for a whole list, so it has no interval and is not tested."
        elif uneven := [f"{each.count(name)} for {name}" for name in spec.entries if each.is_uneven(name)]:
            text = (
                f"a value on fewer of the {total} cases than in other rows ({abbreviated_list(uneven)}), "
                "which may flatter it. "
                "Systems are tested where all have one."
            )
            lacking.setdefault((f"{UNEVEN} ", spec.scored_list.title, text), []).append(spec.label)
        elif (count := max(map(each.count, spec.entries))) < total and not is_per_language_metric(spec):
            text = f"no value on {total - count} of {total} cases, which are left out of it."
            lacking.setdefault(("", spec.scored_list.title, text), []).append(spec.label)
    for (mark, title, text), labels in lacking.items():
        yield f"{mark}{'Each of ' if len(labels) > 1 else ''}{', '.join(labels)} on {title} has {text}"


def failure_notes(scores: Sequence[ColumnScores]) -> Iterator[str]:
    runs = {entry.name: (entry, each.spec.scored_list) for each in scores for entry in each.spec.all_entries}
    by_fate: dict[str, list[str]] = {}
    for entry, scored_list in runs.values():
        if failed := entry.run.failed:
            counted = f"{failed} of {entry.run['count']} for {entry.row.name} on {scored_list.title}"
            by_fate.setdefault(entry.run.how_failures_count, []).append(counted)
    yield from (f"{FAILED} Failed cases, which {fate}: {'; '.join(group)}." for fate, group in by_fate.items())


def protocol_notes(scores: Sequence[ColumnScores]) -> Iterator[str]:
    """Notes on columns that are not comparable with published figures, which few readers would see in a signature."""
    columns: dict[str | None, list[str]] = {}
    for each in scores:
        if (method := Method(each.spec.signature)).is_unlike_published:
            columns.setdefault(method.remark, []).append(each.spec.description)
    yield from (f"{abbreviated_list(group)}: {remark}" for remark, group in columns.items())


def average_note(average: MacroAverage) -> str:
    specs = [part.spec for part in average.parts]
    lists = list(dict.fromkeys(each.scored_list.title for each in specs))
    fields = {key for each in specs for key in each.signature.fields} - {"lang", GIVEN}
    signatures_differ = any(len({each.signature.fields.get(key) for each in specs}) > 1 for key in fields)
    return (
        f"The average of {average.metric.label} weighs {', '.join(average.languages)} equally"
        + (", and the lists of one language equally" if len(average.parts) > len(average.languages) else "")
        + f", over {abbreviated_list(lists, 30)}"
        + (", each under its own signature" if signatures_differ else "")
        + "."
    )


def table_warnings(scores: Sequence[ColumnScores]) -> Iterator[str]:
    specs = [each.spec for each in scores]
    for scored_list in dict.fromkeys(each.scored_list for each in specs):
        yield from scored_list.warnings
        group = [each for each in specs if each.scored_list is scored_list]
        for one, other in combinations(group, 2):
            if one.metric.name == other.metric.name:
                ours, theirs = (public_signature(each.signature.without([GIVEN])) for each in (one, other))
                differences = ours.differences(theirs)
                yield (
                    f"On {scored_list.title}, the columns [{one.number}] and [{other.number}] of {one.metric.scorer} "
                    f"cannot be compared ({'; '.join(differences) or 'the metric is defined otherwise'})."
                )
        for entry in {entry.name: entry for each in group for entry in each.all_entries}.values():
            yield from clip_warnings(entry.label, entry.run)
    entries = {entry.name: entry for each in specs for entry in each.all_entries}.values()
    yield from reward_overlap_warnings(
        [(entry.row.name, entry.run) for entry in entries], [each.metric for each in scores]
    )
    for each in scores:
        spec = each.spec
        yield from given_transcript_warnings(
            [(entry.label, entry.run) for entry in spec.all_entries], each.metric.scorer
        )
        candidates = sum(not group[0].row.real for group in spec.entries.values())
        if candidates > 1 and each.metric.higher_is_better is not None and too_few(each.units.count, candidates - 1):
            yield f"The cases of {spec.scored_list.title} are too few for any system to be shown worse."


class GateStatus:
    """Which columns are covered by passed validation gates."""

    def __init__(self, validation: Validation | None) -> None:
        self._gates = validation.gates if validation else None

    def status(self, specs: Sequence[ColumnSpec]) -> str | None:
        """The columns' weakest status: None if any is ungated, `own` if any has only user gates, else `published`."""
        found = [coverage for spec in specs for coverage in self._coverage(spec)]
        if any(each.problem for each in found):
            return None
        return "published" if all(any(gate.official for gate in each.passed) for each in found) else "own"

    def notes(self, specs: Sequence[ColumnSpec]) -> Iterator[str]:
        if self._gates is None and specs:
            yield f"{UNGATED} Ungated: no results of validation gates were given."
            return
        remarks: dict[tuple[str, str], list[str]] = {}
        for spec in specs:
            for each in self._coverage(spec):
                if each.problem:
                    remarks.setdefault((f"{UNGATED} Ungated", each.problem), []).append(spec.description)
                elif not any(gate.official for gate in each.passed):
                    group = "; ".join(f"{gate.name}, {gate.shown_target}" for gate in each.passed)
                    remarks.setdefault(("Gated only by the authors' own gate", group), []).append(spec.description)
        yield from (f"{what} ({abbreviated_list(columns)}): {why}." for (what, why), columns in remarks.items())

    def _coverage(self, spec: ColumnSpec) -> list[Coverage]:
        # The signatures within a column can differ only in their given transcripts.
        runs = {str(entry.run.signatures[spec.metric.scorer]): entry.run for entry in spec.all_entries}
        return [self._run_coverage(run, spec.metric.name) for run in runs.values()]

    def _run_coverage(self, run: Run, metric: str) -> Coverage:
        """A run's gate coverage. Its `problem` quotes signatures and errors, so it is built from their public forms."""
        found = gate_coverage(run, self._gates or ())[metric]
        if not found.problem:
            return found
        fields = {name: public_signature(signature).fields for name, signature in run.signatures.items()}
        public = Run({**run.summary, "signature_fields": fields}, run.rows)
        problem = gate_coverage(public, list(map(_public_gate, self._gates or ())))[metric].problem
        return replace(found, problem=problem or "it differs from its gate in a private setting")


def _public_gate(gate: GateResult) -> GateResult:
    reason = gate.reason and public_message(gate.reason)
    return replace(gate, signature_fields=public_signature(gate.signature).fields, reason=reason)
