"""`ttseval demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hf_ttseval.cli import options
from hf_ttseval.cli.compare import print_comparison
from hf_ttseval.cli.output import print_json, print_line, print_note, show_progress


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Score and compare")(demo)


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to fill.")] = Path("ttseval-demo"),
    metrics: Annotated[str | None, Option(metavar="NAMES", help="Scorers; by default all that can be had.")] = None,
    asr: Annotated[
        str | None, Option(metavar="MODEL", help="A Whisper; by default whisper-base.", rich_help_panel="Models")
    ] = None,
    sim_weights: options.SimWeights = None,
    utmos_weights: options.UtmosWeights = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Speak a few sentences, degrade a copy, then score both, compare them and write a report."""
    from hf_ttseval.workflows.demo import demo as run_demo

    print_note("Speaking, degrading and scoring a few sentences takes a minute or two, after any downloads.")
    with show_progress() as progress:
        made = run_demo(
            out,
            metrics=metrics,
            progress=progress,
            asr=asr,
            sim_weights=sim_weights,
            utmos_weights=utmos_weights,
            device=device,
        )
    if as_json:
        print_json(made.to_dict())
        return
    print_comparison(made.comparison)
    for name, reason in made.left_out.items():
        # The addresses that were tried follow the first line, and are kept in demo.json.
        print_line(f"Left out {name}. {reason.splitlines()[0].removesuffix(' Tried:')}", "yellow")
    print_line(f"\nThe tables again: {shlex.join(['ttseval', 'compare', *made.to_dict()['runs'].values()])}")
    print_line(f"Open {made.report} to see and hear why.", "bold")
