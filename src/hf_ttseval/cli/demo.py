"""`ttseval demo`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from hf_ttseval.cli import options
from hf_ttseval.cli.compare import print_comparison
from hf_ttseval.cli.output import print_json, print_line, print_note, show_progress
from hf_ttseval.cli.scorer_flags import add_scoring_command


def register(app: typer.Typer) -> None:
    add_scoring_command(app, demo, "model", "--device", panel="Score and compare")


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to fill.")] = Path("ttseval-demo"),
    metrics: Annotated[str | None, Option(metavar="NAMES", help="Scorers; by default all that can be had.")] = None,
    as_json: options.Json = False,
    **chosen: Any,
) -> None:
    """Speak a few sentences, degrade a copy, then score both, compare them and write a report.

    Here --asr is whisper-base by default.
    """
    from hf_ttseval.workflows.demo import demo as run_demo

    print_note("Speaking, degrading and scoring a few sentences takes a minute or two, after any downloads.")
    with show_progress() as progress:
        made = run_demo(out, metrics=metrics, progress=progress, **chosen)
    if as_json:
        print_json(made.to_dict())
        return
    print_comparison(made.comparison)
    for name, reason in made.left_out.items():
        # The addresses that were tried follow the first line, and are kept in demo.json.
        print_line(f"Left out {name}. {reason.splitlines()[0].removesuffix(' Tried:')}", "yellow")
    print_line(f"\nThe tables again: {shlex.join(['ttseval', 'compare', *made.to_dict()['runs'].values()])}")
    print_line(f"Open {made.report} to see and hear why.", "bold")
