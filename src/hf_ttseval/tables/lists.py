"""Grouping a table's runs by the cases that they scored. The list's name alone does not establish that."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from hf_ttseval.comparison.pairing import align_rows
from hf_ttseval.comparison.systems import make_unique, unify_text_rules
from hf_ttseval.core.errors import InputError
from hf_ttseval.core.wording import abbreviated_list
from hf_ttseval.lists.language_codes import find_code
from hf_ttseval.runs.copies import mark_copies_among
from hf_ttseval.runs.folder import Run
from hf_ttseval.scorers.base import Row
from hf_ttseval.tables.entries import TableEntry

_DIGESTS = ("prompt_sha256", "voice_sha256", "target_sha256")
_MAX_FOLDERS_NAMED = 3


@dataclass(eq=False)
class ScoredList:
    """Runs that can be paired case by case."""

    entries: list[TableEntry]
    title: str = ""
    warnings: list[str] = field(default_factory=list)

    @property
    def first(self) -> Run:
        return self.entries[0].run

    @property
    def name(self) -> str:
        """The list's name. Folders of clips with the same texts form one list, which shows all their names."""
        return abbreviated_list(sorted(entry.run.summary.list["name"] for entry in self.entries), _MAX_FOLDERS_NAMED)

    @property
    def languages(self) -> tuple[str, ...]:
        """The languages in the signatures, else those of the cases. Empty if unknown."""
        signed = {each.fields.get("lang") for entry in self.entries for each in entry.run.signatures.values()}
        if len(stated := [each for each in signed if each]) == 1:
            return tuple(sorted(stated[0].split("+")))
        from_cases = set(case_languages(self.first.rows))
        return () if "" in from_cases else tuple(sorted(from_cases))

    def cases_in(self, language: str) -> list[int]:
        return [case for case, code in enumerate(case_languages(self.first.rows)) if code == language]

    def rows_of(self, entry: TableEntry) -> Sequence[Row]:
        """The entry's rows, in the case order of the list's first run."""
        return align_rows((self.entries[0].name, self.first), (entry.name, entry.run))


def case_languages(rows: Sequence[Row]) -> list[str]:
    """Each case's language code, or an empty string if its language is missing or unknown."""
    return [(find_code(row["lang"]) or "") if row.get("lang") else "" for row in rows]


def group_by_list(entries: Sequence[TableEntry]) -> list[ScoredList]:
    _refuse_unmerged_shards(entries)
    lists: list[ScoredList] = []
    for entry in entries:
        if match := next((each for each in lists if _has_same_name(entry, each) and _has_cases_of(entry, each)), None):
            match.entries.append(entry)
        else:
            lists.append(ScoredList([entry]))
    for each, title in zip(lists, _titles(lists), strict=True):
        each.title = title
        runs, notes = unify_text_rules(mark_copies_among([entry.run for entry in each.entries]))
        systems = make_unique([entry.row.name for entry in each.entries])
        each.entries = [
            replace(entry, run=run, label=f"{system} on {title}" if len(lists) > 1 else system)
            for entry, run, system in zip(each.entries, runs, systems, strict=True)
        ]
        each.warnings += [f"{each.entries[index].label} {note}." for index, note in notes.items()]
        if each.first.partial:
            count, whole = each.first["count"], each.first["list"]["count"]
            named = abbreviated_list(systems)
            each.warnings.append(f"Only {count} of the {whole} cases of {each.name} were scored in {named}.")
        if earlier := next((other for other in lists[: lists.index(each)] if _look_identical(other, each)), None):
            each.warnings.append(
                f"{earlier.title} and {each.title} have one name but separate columns: "
                + _describe_difference(earlier, each)
            )
        if earlier := next((other for other in lists[: lists.index(each)] if _differ_only_in_name(other, each)), None):
            each.warnings.append(
                f"{earlier.title} and {each.title} have the same cases, but separate columns because their lists have "
                "different names. To rank them together, score both on the same list."
            )
    return lists


def _has_same_name(entry: TableEntry, scored_list: ScoredList) -> bool:
    if entry.run.has_own_texts and all(each.run.has_own_texts for each in scored_list.entries):
        return True
    return entry.run.summary.list["name"] == scored_list.name


def _differ_only_in_name(one: ScoredList, other: ScoredList) -> bool:
    """Whether the lists have the same cases under different names, unless a system was scored on both on purpose."""
    shared = {entry.row for entry in one.entries} & {entry.row for entry in other.entries}
    return one.name != other.name and not shared and _has_cases_of(other.entries[0], one)


def _has_cases_of(entry: TableEntry, scored_list: ScoredList) -> bool:
    if _size(entry.run) != _size(scored_list.first):
        return False
    # A run without audio digests pairs with any other, so check against a run with each combination of digests.
    representatives = {
        tuple(any(row.get(key) for row in each.run.rows) for key in _DIGESTS): each for each in scored_list.entries
    }
    return not any(_pairing_problem(representative, entry) for representative in representatives.values())


def _size(run: Run) -> tuple[int, int]:
    return run.summary.list["count"], run.summary.count


def _pairing_problem(first: TableEntry, other: TableEntry) -> str | None:
    try:
        align_rows((first.name, first.run), (other.name, other.run))
    except InputError as error:
        return error.cause
    return None


def _look_identical(one: ScoredList, other: ScoredList) -> bool:
    """Whether two separate lists have the same name and languages, so that a reader could confuse them."""
    return (one.name, one.languages) == (other.name, other.languages) and not (one.first.partial or other.first.partial)


def _describe_difference(one: ScoredList, other: ScoredList) -> str:
    found = (_pairing_problem(ours, theirs) for ours in one.entries for theirs in other.entries)
    return next(filter(None, found), "their cases differ.")


def _titles(lists: Sequence[ScoredList]) -> list[str]:
    titles = []
    for each in lists:
        namesakes = [other for other in lists if other.name == each.name]
        remarks = []
        if each.languages and len({other.languages for other in namesakes}) > 1:
            remarks.append("+".join(each.languages))
        if each.first.partial:
            remarks.append(f"{each.first['count']} of {each.first['list']['count']} cases")
        elif len({other.first["list"]["count"] for other in namesakes if other.languages == each.languages}) > 1:
            remarks.append(f"{each.first['count']} cases")
        titles.append(f"{each.name} ({', '.join(remarks)})" if remarks else each.name)
    return make_unique(titles)


def _refuse_unmerged_shards(entries: Sequence[TableEntry]) -> None:
    def whole(entry: TableEntry) -> tuple[object, ...]:
        return entry.row, entry.run.summary.list["name"], entry.run.summary.list.get("digest")

    shards = [entry for entry in entries if entry.run.summary.shard]
    counts = Counter(key for key, _ in {(whole(entry), tuple(entry.run["shard"])) for entry in shards})
    if split := next((key for key, count in counts.items() if count > 1), None):
        names = abbreviated_list(entry.name for entry in shards if whole(entry) == split)
        raise InputError(f"{names} are shards of one list.", "Join them with `ttseval merge`, and give the merged run.")
