"""`export_lists` and `push_lists`: lists as Parquet files with a dataset card, which plain `load_dataset` opens."""

import io
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import InputError, UnavailableError
from hf_ttseval.core.files import PathLike, expand_home, write_file
from hf_ttseval.core.redaction import Scrubber
from hf_ttseval.core.storage import output_folder, require_recorded
from hf_ttseval.downloads import status_of
from hf_ttseval.hub.benchmark import EVAL_YAML, LEADERBOARD_NOTE
from hf_ttseval.hub.card import README, Card
from hf_ttseval.hub.commit import CommitOutcome, Files, Head, Repo, commit, dry_run_commit
from hf_ttseval.hub.dataset_card import ListEntries, parquet_path, was_exported
from hf_ttseval.lists.catalog import config_name, find_named
from hf_ttseval.lists.load import ListSource, open_list

if TYPE_CHECKING:
    from hf_ttseval.lists.tables import ListTables


def export_lists(
    *lists: ListSource,
    out: PathLike,
    audio: bool = True,
    name: str | None = None,
    license: str | None = None,
    attribution: str | None = None,
    audio_root: PathLike | None = None,
    sources: Mapping[str, str] | None = None,
) -> dict[str, int]:
    """Write lists for `load_dataset(out, name, split="test")`, and return each config's number of rows.

    A list gives the config `<name>`, and a list with audio also gives `<name>_text`, without the audio. Other lists
    in `out` are kept, and a list of the same name with other cases is replaced only if `name` is given. `eval.yaml`
    names the lists' tasks for the Hub's leaderboards.

    Args:
        lists: Names of lists, list files, datasets, or dicts with `id` and `text`.
        out: The folder to write.
        audio: False writes only the text, and downloads no audio.
        name: The config's name for a single list; by default the list's.
        license: The Hub's id of the licence of your own lists, such as cc-by-4.0.
        attribution: Whom to credit for your own lists.
        audio_root: The folder that the lists' audio paths are relative to.
        sources: For named lists, other repositories or folders to take their parts from.

    Examples:
        >>> hf_ttseval.export_lists("list.jsonl", out="lists", name="mine", license="cc-by-4.0")
        {'mine': 8}
    """
    folder = expand_home(out)
    entries, configs = _open_lists(lists, audio, name, license, attribution, audio_root, sources)
    # The card may hold its owner's text, so the transaction must never remove it, even briefly.
    with output_folder(folder) as locked, locked.transaction(withdraw_last=False) as transaction:
        card = Card.of_file(folder / README)
        entries.refuse_to_replace(card, str(folder), is_named=bool(name))
        for config in configs:
            if not was_exported(card, config):
                require_recorded(folder / parquet_path(config), (), "a list")
        files = entries.card_files(card, "FOLDER_OR_REPO", partial(_read_file, folder))
        for copy in files.keys() - {README}:
            if _read_file(folder, copy) != files[copy]:
                require_recorded(folder / copy, (), "a copy of a run's rows")
        files = {**entries.benchmark_file(str(folder), partial(_read_file, folder)), **files}
        for config, rows in configs.items():
            transaction.add(parquet_path(config), _parquet_chunks(rows))
        for path in sorted(files, key=lambda path: path == README):  # the card goes last
            transaction.add(path, files[path])
    return {config: len(rows.list) for config, rows in configs.items()}


def push_lists(
    *lists: ListSource,
    repo: str,
    public: bool = False,
    create_pr: bool = False,
    dry_run: bool = False,
    audio: bool = True,
    name: str | None = None,
    license: str | None = None,
    attribution: str | None = None,
    audio_root: PathLike | None = None,
    sources: Mapping[str, str] | None = None,
) -> CommitOutcome:
    """Upload what `export_lists` writes, or a folder that it wrote, in one commit. Other lists in `repo` are kept.

    Without `public`, a new repository is private and a public one is refused. `create_pr` opens a pull request, and
    `dry_run` only returns what would be written. A list of the same name with other cases is replaced only if `name`
    is given. `export_lists` describes the other arguments.

    Examples:
        >>> hf_ttseval.push_lists("list.jsonl", repo="me/tts-lists", license="cc-by-4.0", dry_run=True).status
        'dry_run'
    """
    target, exported = Repo(repo, "dataset", private=not public), _exported_folder(lists)
    if exported and (name or license or attribution or not audio):
        raise InputError(
            f"{exported} is an exported folder, which is uploaded as it is.",
            "Set the name, licence, attribution and audio when you export it.",
            resource=exported,
        )
    configs: dict[str, ListTables] = {}
    if exported:
        entries = ListEntries.of_folder(exported)
    else:
        entries, configs = _open_lists(lists, audio, name, license, attribution, audio_root, sources)

    def metadata_files(head: Head, with_benchmark: bool = True) -> Files:
        head.refuse_public("Check that the lists' terms allow that.")
        entries.refuse_to_replace(head.card(), repo, is_named=bool(name))
        files = entries.card_files(head.card(), repo, head.read)
        return files | entries.benchmark_file(repo, head.read) if with_benchmark else files

    if not dry_run:
        dry_run_commit(target, metadata_files)  # fail before any audio is downloaded
    with tempfile.TemporaryDirectory() as folder:
        for config, rows in configs.items():
            write_file(Path(folder, parquet_path(config)), _parquet_chunks(rows))
        files = {path: Path(exported or folder, path) for path in map(parquet_path, entries.configs)}
        message = f"Add {', '.join(entries.configs)}"
        send = partial(commit, target, message=message, create_pr=create_pr, dry_run=dry_run)
        try:
            outcome = send(lambda head: {**files, **metadata_files(head)})
            note = f"{EVAL_YAML} names the lists' tasks. {LEADERBOARD_NOTE}" if EVAL_YAML in outcome.files else None
        except UnavailableError as error:
            # The Hub checks eval.yaml on push, against frameworks that only its staff can add to.
            if status_of(error) not in (400, 422):
                raise
            outcome = send(lambda head: {**files, **metadata_files(head, with_benchmark=False)})
            note = f"the Hub accepted the lists only without {EVAL_YAML}. {LEADERBOARD_NOTE} Then push again."
        return replace(outcome, note=" ".join(filter(None, (outcome.note, note))) or None)


def _read_file(folder: Path, name: str) -> bytes | None:
    return path.read_bytes() if (path := folder / name).is_file() else None


def _exported_folder(lists: Sequence[ListSource]) -> Path | None:
    """The folder, if the only argument is a folder and not a list."""
    if len(lists) != 1 or not isinstance(lists[0], str | os.PathLike) or find_named(lists[0]):
        return None
    return folder if (folder := expand_home(lists[0])).is_dir() else None


def _open_lists(
    lists: Sequence[ListSource],
    audio: bool,
    name: str | None,
    licence: str | None,
    credit: str | None,
    audio_root: PathLike | None,
    sources: Mapping[str, str] | None,
) -> tuple[ListEntries, dict[str, "ListTables"]]:
    """The card's entries for the lists, and the rows of each config."""
    if not lists:
        raise InputError("Give at least one list.")
    if name and len(lists) > 1:
        raise InputError(f"{argument('name')} names only one list, but {len(lists)} were given.", resource="name")
    opened_lists = [open_list(source, audio_root, sources) for source in lists]
    from hf_ttseval.lists.tables import ListTables

    scrub, entries = Scrubber(), ListEntries()
    configs: dict[str, ListTables] = {}
    for opened in opened_lists:
        rows = ListTables(opened, audio, clean=scrub)
        config = config_name(name or rows.list.name)
        # A list without audio needs no separate text config, and keeps its plain name.
        list_configs = {config if audio else f"{config}_text": rows}
        if rows.audio_columns:
            list_configs[f"{config}_text"] = ListTables(opened, audio=False, clean=scrub)
        if list_configs.keys() & configs.keys():
            raise InputError(
                f"Two lists are called {config}.", f"Export them one at a time, each with its own {argument('name')}."
            )
        configs |= list_configs
        entries.add(config, rows.list, list_configs, licence, scrub(credit))
    return entries, configs


def _parquet_chunks(rows: "ListTables") -> Iterator[bytes]:
    """The Parquet file in chunks of one small row group, so that neither writing nor streaming holds much audio."""
    import pyarrow.parquet

    sink = io.BytesIO()
    with pyarrow.parquet.ParquetWriter(sink, rows.features.arrow_schema) as writer:
        for table in rows.tables():
            writer.write_table(table)
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()
