"""`ttseval lists show`, `export`, `push` and `split`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from hf_ttseval.cli import options
from hf_ttseval.cli.output import print_json, print_line, print_table
from hf_ttseval.cli.publish import CreatePr, DryRun, print_outcomes
from hf_ttseval.core.tables import Table
from hf_ttseval.core.wording import pluralise

if TYPE_CHECKING:
    from hf_ttseval.lists.describe import ListDescription, NamedListInfo

Lists = Annotated[list[str], Argument(metavar="NAME|FILE...", help="List names or list files.", show_default=False)]
Out = Annotated[Path, Option(metavar="DIR", help="The output folder.")]
Name = Annotated[str | None, Option("--name", metavar="NAME", help="Use this name for the list.")]
TextOnly = Annotated[bool, Option("--text-only", help="Leave the audio out, and download none.")]
Licence = Annotated[str | None, Option("--license", metavar="ID", help="Your list's licence, such as cc-by-4.0.")]
Attribution = Annotated[str | None, Option(metavar="TEXT", help="The attribution of your list.")]


def register(app: typer.Typer) -> None:
    lists = typer.Typer(help="Show, export, push and split evaluation lists.", no_args_is_help=True)
    for command in (show, export, push, split):
        lists.command()(command)
    app.add_typer(lists, name="lists")


def show(
    list_name: Annotated[str | None, Argument(metavar="[NAME|FILE]", help="The list to describe.")] = None,
    audio_root: options.AudioRoot = None,
    source: options.Sources = None,
    as_json: options.Json = False,
) -> None:
    """Show the named lists, or describe one list."""
    from hf_ttseval.lists.describe import describe_list, named_lists

    sources = options.parse_pairs(source, "--source")
    if list_name:
        description = describe_list(list_name, audio_root, sources)
        (print_json if as_json else _print_list)(description)
    elif as_json:
        print_json({"lists": named_lists(sources)})
    else:
        _print_catalog(named_lists(sources))


def _print_catalog(lists: "list[NamedListInfo]") -> None:
    rows = []
    for named in lists:
        title = f"{named.title}; needs --milestone" if named.is_test_half else named.title
        rows.append([named.name, f"{named.count:,}" if named.count else "", title, ", ".join(named.sources)])
    print_table(Table("", ["Name", "Cases", "What", "Sources"], rows))
    for part, location in {part: place for named in lists for part, place in named.sources.items()}.items():
        print_line(f"--source {part}={location}", "dim")


def _print_list(description: "ListDescription") -> None:
    print_line(f"{description.name}: {description.count:,} cases, {description.prompts:,} prompts", "bold")
    for key in ("title", "source", "recordings", "speakers", "languages", "digest", "license", "attribution"):
        if value := description.get(key):
            print_line(f"{key}: {', '.join(value) if isinstance(value, list) else value}")
    if description.is_test_half:
        print_line("A test half: it is scored only with --milestone NAME.", "yellow")
    print_table(Table("", ["Id", "Text"], [[case["id"], case["text"]] for case in description.first]))


def export(
    lists: Lists,
    out: Out,
    text_only: TextOnly = False,
    name: Name = None,
    licence: Licence = None,
    attribution: Attribution = None,
    audio_root: options.AudioRoot = None,
    source: options.Sources = None,
    as_json: options.Json = False,
) -> None:
    """Write lists as Parquet with a dataset card, for load_dataset."""
    from hf_ttseval.hub.list_repo import export_lists

    configs = export_lists(
        *lists, out=out, **_export_keywords(text_only, name, licence, attribution, audio_root, source)
    )
    if as_json:
        print_json({"folder": str(out), "configs": configs})
        return
    for config, rows in configs.items():
        print_line(f"{pluralise(rows, 'row')}: load_dataset({str(out)!r}, {config!r}, split='test')")


def push(
    lists: Annotated[list[str], Argument(metavar="NAME|FILE...|DIR", help="Lists, or a folder from `export`.")],
    repo: Annotated[str, Option("--repo", metavar="ORG/NAME", help="The dataset repository.")],
    public: Annotated[bool, Option("--public", help="Allow a public repository. Check the lists' terms.")] = False,
    text_only: TextOnly = False,
    name: Name = None,
    licence: Licence = None,
    attribution: Attribution = None,
    audio_root: options.AudioRoot = None,
    source: options.Sources = None,
    create_pr: CreatePr = False,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Upload lists to the Hub as a dataset, which is private by default."""
    from hf_ttseval.hub.list_repo import push_lists

    keywords = _export_keywords(text_only, name, licence, attribution, audio_root, source)
    outcome = push_lists(*lists, repo=repo, public=public, create_pr=create_pr, dry_run=dry_run, **keywords)
    if as_json:
        print_json(asdict(outcome))
    else:
        print_outcomes([outcome])


def _export_keywords(
    text_only: bool,
    name: str | None,
    licence: str | None,
    attribution: str | None,
    audio_root: Path | None,
    source: list[str] | None,
) -> dict[str, Any]:
    sources = options.parse_pairs(source, "--source")
    card = {"name": name, "license": licence, "attribution": attribution}
    return {"audio": not text_only, "audio_root": audio_root, "sources": sources, **card}


def split(
    list_name: Annotated[str, Argument(metavar="NAME|FILE", help="The list to split.", show_default=False)],
    out: Out,
    name: Name = None,
    test_fraction: Annotated[float, Option(metavar="SHARE", help="The share of cases in the test half.")] = 0.5,
    seed: Annotated[int, Option(metavar="N", help="Random seed of the split.")] = 0,
    by: Annotated[str, Option(metavar="prompt|speaker", help="What the halves must not share.")] = "prompt",
    audio_root: options.AudioRoot = None,
    source: options.Sources = None,
    as_json: options.Json = False,
) -> None:
    """Split a list into frozen dev and test halves that share no prompt."""
    from hf_ttseval.lists.describe import split_list

    sources = options.parse_pairs(source, "--source")
    result = split_list(
        list_name, out, name=name, test_fraction=test_fraction, seed=seed, by=by, audio_root=audio_root, sources=sources
    )
    if as_json:
        print_json(
            {"dev": str(result.dev), "test": str(result.test), "record": str(result.record), "counts": result.counts}
        )
        return
    print_line(f"{result.dev}: {result.counts['dev']:,} cases, for decisions")
    print_line(f"{result.test}: {result.counts['test']:,} cases, scored only with --milestone NAME")
