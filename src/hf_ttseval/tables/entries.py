"""Opening a table's runs and evaluations, and assigning each run to a row."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hf_ttseval.comparison.systems import REAL, RunSource, folder_names, make_unique, parse_sources
from hf_ttseval.core.errors import InputError
from hf_ttseval.runs.evaluation import Evaluation, is_evaluation, load_evaluation
from hf_ttseval.runs.folder import Run, load_run
from hf_ttseval.tables.result import SystemRow

_RowSource = RunSource | Evaluation | Sequence[RunSource | Evaluation]
#: Rows in order, or by name.
Rows = _RowSource | Iterable[_RowSource] | Mapping[str, _RowSource]
_Opened = Run | Evaluation


@dataclass(frozen=True)
class TableEntry:
    """A run and its row.

    Attributes:
        name: The run's folder, for error messages.
        grouped: Whether the caller chose the row, rather than the run's `meta`.
        label: The run's system and list, for the table's own warnings, which must not show a folder.
    """

    row: SystemRow
    name: str
    run: Run
    grouped: bool
    label: str = ""


def open_entries(sources: Rows) -> tuple[list[TableEntry], list[str]]:
    """The entries, and a note on each evaluation that lacks some of its lists."""
    groups = [(name, [_open(each) for each in group]) for name, group in parse_sources(sources)]
    placed: list[tuple[str, Run, bool]] = []
    notes: list[str] = []
    for (given, group), system in zip(groups, _row_names(groups), strict=True):
        grouped = given is not None or len(group) > 1
        for each in group:
            if isinstance(each, Run):
                placed.append((system, each, grouped))
                continue
            placed += [(system, run, grouped) for run in each.runs.values()]
            placed += [(REAL if each.runs else system, run, False) for run in each.real_runs.values()]
            notes += _unfinished_notes(each, system)
    names = folder_names([run for _, run, _ in placed])
    entries = [
        TableEntry(SystemRow(system, bool(run.summary.ground_truth)), name, run, grouped)
        for (system, run, grouped), name in zip(placed, names, strict=True)
    ]
    _refuse_mixed_rows(entries)
    return entries, notes


def _open(source: RunSource | Evaluation) -> _Opened:
    if not (isinstance(source, Evaluation) or is_evaluation(source)):
        return load_run(source)
    evaluation = load_evaluation(source)  # type: ignore[arg-type]
    if not (evaluation.runs or evaluation.real_runs):
        raise InputError(
            f"{evaluation.folder} has no finished list.", "Run `ttseval evaluate` again.", resource=evaluation.folder
        )
    return evaluation


def _unfinished_notes(evaluation: Evaluation, system: str) -> Iterator[str]:
    for state, fate in (("failed", "failed"), ("waiting", "has not finished")):
        if left := [part.title for part in evaluation.unfinished if part.state == state]:
            yield f"The evaluation of {system} {fate} on {', '.join(left)}."


def _row_names(groups: Sequence[tuple[str | None, list[_Opened]]]) -> list[str]:
    """Each row's name: the caller's, else the run's `meta["system"]`, else "Real recordings", else the folder's."""
    everything = [each for _, group in groups for each in group]
    shared = Counter(_recorded_name(each) for each in everything if isinstance(each, Evaluation))

    def common_name(group: list[_Opened]) -> str | None:
        # Unnamed evaluations are not one system just because their folders have the same name.
        is_unnamed = any(isinstance(each, Evaluation) and each.runs and not each.is_named for each in group)
        names = {_recorded_name(each) for each in group}
        name = names.pop() if len(names) == 1 else None
        return None if is_unnamed and shared[name] > len(group) else name

    names = [common_name(group) if name is None else str(name) for name, group in groups]
    names_by_folder = iter(folder_names(everything))
    joined = [" + ".join(next(names_by_folder) for _ in group) for _, group in groups]
    # A folder that happens to have another system's name gets its own, numbered row.
    taken = list(dict.fromkeys(name for name in names if name is not None))
    unnamed = [folders for name, folders in zip(names, joined, strict=True) if name is None]
    fallbacks = iter(make_unique([*taken, *unnamed])[len(taken) :])
    return [next(fallbacks) if name is None else name for name in names]


def _recorded_name(source: _Opened) -> str | None:
    if isinstance(source, Evaluation):
        return source.name if source.runs else REAL
    name = (source.summary.meta or {}).get("system")
    if name is not None and str(name).strip():
        return str(name).strip()
    return REAL if source.summary.ground_truth else None


def _refuse_mixed_rows(entries: list[TableEntry]) -> None:
    real = {entry.row.name: entry.name for entry in entries if entry.row.real}
    for entry in entries:
        if not entry.row.real and entry.row.name in real:
            raise InputError(
                f"The row {entry.row.name!r} would hold both real recordings ({real[entry.row.name]}) and generated "
                f"audio ({entry.name}).",
                "Give one of them another name, as in NAME=RUN.",
                resource=entry.row.name,
            )
