"""The card of a dataset repository: its configs, its sections about lists, and one file format for all configs."""

import contextlib
import io
import json
import logging
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import InputError
from hf_ttseval.core.files import parse_json
from hf_ttseval.core.templates import render
from hf_ttseval.hub.benchmark import EVAL_YAML, Benchmark, Task, default_tasks
from hf_ttseval.hub.card import README, Card, marked_blocks
from hf_ttseval.lists.case import CaseList
from hf_ttseval.lists.catalog import SPLIT, config_name, find_named
from hf_ttseval.lists.language import language_code
from hf_ttseval.lists.language_codes import standard_code
from hf_ttseval.lists.load import EXPORTED_FILE

#: Starts the name of each list's section on the card.
_LIST_SECTION = "list:"
_RUN_ROWS_PATH = re.compile(r"(runs/\w[\w.-]*/[\w-][\w.-]*/results)\.jsonl")

#: Returns the content of a file in the dataset, or None if there is no such file.
FileReader = Callable[[str], bytes | None]

logger = logging.getLogger(__name__)


def set_config(card: Card, name: str, path: str) -> None:
    """Add or update a config. A card's first config is its default."""
    card.metadata.setdefault("task_categories", ["text-to-speech"])
    configs = card.entries(card.metadata, "configs")
    default = {} if configs else {"default": True}
    config = {"config_name": name, "data_files": [{"split": SPLIT, "path": path}], **default}
    card.upsert(configs, config, lambda entry: entry.get("config_name") == name)


def parquet_path(config: str) -> str:
    """The path of an exported list's file."""
    return f"{config}/{EXPORTED_FILE}"


def was_exported(card: Card, config: str) -> bool:
    """Whether the card records a config as one that `export_lists` wrote."""
    sections = marked_blocks(card.body)
    has_section = any(_LIST_SECTION + name in sections for name in (config, config.removesuffix("_text")))
    return has_section and config in _config_names(card)


def _config_names(card: Card) -> list[str]:
    return [str(entry.get("config_name")) for entry in card.entries(card.metadata, "configs")]


def find_list_config(card: Card, digest: str, name: str) -> str | None:
    """The config that holds the list with this digest. A config called `name` is preferred, and then one with audio."""
    sections = marked_blocks(card.body).items()
    lists = [key.removeprefix(_LIST_SECTION) for key, text in sections if f"`{digest[:16]}`" in text]
    lists.sort(key=lambda list_name: list_name != name)
    configs = [list_name + suffix for list_name in lists for suffix in ("", "_text")]
    return next((config for config in configs if was_exported(card, config)), None)


@dataclass
class ListEntries:
    """What some exported lists add to a dataset's card and to its `eval.yaml`."""

    configs: list[str] = field(default_factory=list)
    sections: dict[str, str] = field(default_factory=dict)
    licences: list[str] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_folder(cls, folder: Path) -> "ListEntries":
        """Read the entries of a folder that `export_lists` wrote."""
        card = Card.of_file(folder / README)
        names = _config_names(card)
        configs = [name for name in names if name == config_name(name) and (folder / parquet_path(name)).is_file()]
        sections = {name: text for name, text in marked_blocks(card.body).items() if name.startswith(_LIST_SECTION)}
        if not configs or not sections:
            raise InputError(
                f"{folder} is not a folder that `lists export` wrote.", "Name a list or its file.", resource=folder
            )
        path = folder / EVAL_YAML
        benchmark = Benchmark(path.read_bytes() if path.is_file() else None, str(path))
        tasks = [task for task in benchmark.tasks if benchmark.is_editable and task.get("config") in configs]
        return cls(
            configs,
            sections,
            _metadata_values(card, "license"),
            _metadata_values(card, "language"),
            [benchmark.name],
            tasks,
        )

    def add(self, name: str, cases: CaseList, configs: Iterable[str], licence: str | None, credit: str | None) -> None:
        """Add a list. A named list keeps its own licence and attribution."""
        title, licence = name, licence or "unknown"
        if named := find_named(cases.name):
            title, licence, credit = named.title, named.licence, named.credit
        configs = list(configs)
        self.configs += configs
        self.licences.append(licence)
        self.titles.append(title)
        self.digests[name] = cases.digest
        self.tasks += default_tasks(configs[0], cases)
        for tag in sorted({case.lang for case in cases if case.lang}):
            with contextlib.suppress(InputError):  # the Hub accepts only language codes
                self.languages.append(standard_code(language_code(tag)))
        text = render("list.md", title=title, cases=cases, configs=configs, licence=licence, credit=credit)
        self.sections[_LIST_SECTION + name] = f"{text}\n{render(named.card)}" if named and named.card else text

    def refuse_to_replace(self, card: Card, location: str, is_named: bool) -> None:
        """Raise if the card has a different list under one of these names. List files often have the same name.

        If the user chose the name, that list may be replaced, but only if none of its configs would be left behind.
        """
        sections = marked_blocks(card.body)
        for name, digest in self.digests.items():
            if not (section := sections.get(_LIST_SECTION + name)) or f"`{digest[:16]}`" in section:
                continue
            cause = f"{location} holds a list called {name} with other cases"
            if left := sorted({name, f"{name}_text"}.intersection(_config_names(card)).difference(self.configs)):
                cause += f", and its config {left[0]} would not be replaced."
                raise InputError(cause, f"Choose another {argument('name')}.", resource=location)
            if not is_named:
                remedy = f"Choose another {argument('name')}, or replace that list with {argument('name', name)}."
                raise InputError(f"{cause}.", remedy, resource=location)

    def benchmark_file(self, location: str, read: FileReader) -> dict[str, bytes]:
        """`eval.yaml` with these lists' tasks, unless the existing file is not ttseval's."""
        benchmark = Benchmark(read(EVAL_YAML), f"{EVAL_YAML} of {location}")
        if not benchmark.is_editable:
            logger.warning("%s does not define tasks for ttseval, so it is left unchanged.", benchmark.where)
        name = self.titles[0] if len(self.titles) == 1 else "Text-to-speech evaluation lists"
        return {EVAL_YAML: benchmark.with_tasks(self.tasks, name)} if benchmark.is_editable and self.tasks else {}

    def card_files(self, card: Card, location: str, read: FileReader) -> dict[str, bytes]:
        """Add the lists to the card. Returns any Parquet copies that the dataset's runs need, and then the card."""
        for config in self.configs:
            set_config(card, config, parquet_path(config))
        for key, values in (("license", self.licences), ("language", self.languages)):
            merged = list(dict.fromkeys([*_metadata_values(card, key), *values]))
            if merged != _metadata_values(card, key):
                card.update(card.metadata, {key: merged[0] if key == "license" and len(merged) == 1 else merged})
        sections = {**marked_blocks(card.body), **self.sections}
        example = min(name.removeprefix(_LIST_SECTION) for name in sections if name.startswith(_LIST_SECTION))
        if example not in _config_names(card):
            example += "_text"
        card.set_section("lists", render("lists.md", location=location, config=example))
        for name, text in self.sections.items():
            card.set_section(name, text)
        return {**unify_file_format(card, read), README: str(card).encode()}


def _metadata_values(card: Card, key: str) -> list[str]:
    values: Any = card.metadata.get(key) or []
    return [str(value) for value in (values if isinstance(values, list) else [values])]


def unify_file_format(card: Card, read: FileReader) -> dict[str, bytes]:
    """If the card has a Parquet config, point each run's config at a Parquet copy. Returns the copies to write.

    `load_dataset` opens every config in the file format of the first. Lists are Parquet and runs are JSON lines, so a
    dataset that holds both needs these copies.
    """
    sources = list(_data_files(card))
    copies = {}
    if any(source["path"].endswith(".parquet") for source in sources):
        for source in sources:
            if (run := _RUN_ROWS_PATH.fullmatch(source["path"])) and (rows := read(run[0])) is not None:
                source["path"] = f"{run[1]}.parquet"
                copies[source["path"]] = _as_parquet(rows, f"{run[0]} beside {card.where}")
    formats = {posixpath.splitext(source["path"])[1].replace(".jsonl", ".json") for source in sources} - {""}
    if len(formats) > 1:
        mixed = " and ".join(sorted(formats))
        logger.warning(
            "%s has configs of %s files, and load_dataset opens only those in the format of the first.",
            card.where,
            mixed,
        )
    return copies


def _data_files(card: Card) -> Iterator[MutableMapping[str, Any]]:
    """A mapping with the `path` of each data file. Only the long form, which ttseval writes, can be edited in place."""
    for config in card.entries(card.metadata, "configs"):
        data_files = config.get("data_files")
        for entry in data_files if isinstance(data_files, list) else [data_files]:
            path = entry.get("path") if isinstance(entry, Mapping) else entry
            if isinstance(path, str):
                yield entry if isinstance(entry, MutableMapping) else {"path": path}
            elif isinstance(path, list):
                yield from ({"path": str(item)} for item in path)


def parse_rows(content: bytes, where: str) -> list[dict[str, Any]]:
    """Parse a run's `results.jsonl` from a repository."""
    rows = [parse_json(line.decode(errors="replace"), where) for line in content.splitlines() if line.strip()]
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{where} is damaged.", "Restore it from the repository's history.", resource=where)
    return rows


def _as_parquet(content: bytes, where: str) -> bytes:
    import pyarrow.parquet

    rows = parse_rows(content, where)
    names = dict.fromkeys(name for row in rows for name in row)
    sink = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.table({name: _arrow_column([row.get(name) for row in rows]) for name in names}), sink
    )
    return sink.getvalue()


def _arrow_column(values: list[Any]) -> Any:
    """A column with the type that the JSON reader would infer, or JSON text if Parquet has no type for the values."""
    import pyarrow.parquet

    try:
        column = pyarrow.array(values)
        pyarrow.parquet.write_table(pyarrow.table({"trial": column}), io.BytesIO())
    except (pyarrow.ArrowException, OverflowError, UnicodeError):
        return pyarrow.array([None if value is None else json.dumps(value) for value in values])
    return column
