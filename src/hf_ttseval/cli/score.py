"""`ttseval score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from hf_ttseval.cli import options
from hf_ttseval.cli.output import print_json, print_line, show_progress
from hf_ttseval.cli.run_table import print_run

if TYPE_CHECKING:
    from hf_ttseval.runs.folder import Run

Out = Annotated[Path, Option(metavar="RUN", help="The run folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace another run in --out.")]


def register(app: typer.Typer) -> None:
    for command in (score, merge):
        app.command(rich_help_panel="Score and compare")(command)


def _many_option(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Many devices", show_default=False)


def _wer_option(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="WER", show_default=False)


def score(
    list_name: options.ListName,
    out: Out,
    audio_dir: Annotated[Path | None, Argument(help="A folder of <id>.wav.", show_default=False)] = None,
    ground_truth: Annotated[bool, Option("--ground-truth", help="Score the list's real recordings.")] = False,
    audio_root: options.AudioRoot = None,
    source: options.Sources = None,
    metrics: options.Metrics = "wer,sim_o,utmos",
    protocol: options.Protocol = None,
    decoding: Annotated[
        str | None, _wer_option("greedy, greedy-30s or beam-5, in place of the protocol's.", "NAME")
    ] = None,
    text_rules: Annotated[str | None, _wer_option("Text rules in place of the protocol's.", "NAME|FILE")] = None,
    aggregate: Annotated[str | None, _wer_option("pooled or mean, in place of the protocol's.", "NAME")] = None,
    transcripts: Annotated[
        Path | None, _wer_option("Another recogniser's output, in place of Whisper.", "FILE")
    ] = None,
    asr: options.Asr = None,
    lang: options.Lang = None,
    sim_weights: options.SimWeights = None,
    utmos_weights: options.UtmosWeights = None,
    scorer_option: options.ScorerSettings = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
    plain: options.Plain = False,
    batch_size: options.BatchSize = None,
    allow_failed: Annotated[bool, Option("--allow-failed", help="Give unusable cases the worst score.")] = False,
    no_cache: options.NoCache = False,
    limit: options.Limit = None,
    workers: Annotated[int | None, _many_option("Spread the run over N Ray actors, one for each GPU.", "N")] = None,
    ray: Annotated[str | None, _many_option("Use the Ray cluster at this address.", "ADDRESS")] = None,
    shard: Annotated[str | None, _many_option("Score only the Kth of N parts, for `merge`.", "K/N")] = None,
    milestone: Annotated[str | None, Option(metavar="NAME", help="The occasion for scoring a test half.")] = None,
    meta: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="A setting to record. Repeatable.")] = None,
    overwrite: Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Score a folder of generated speech. Run it again to resume."""
    from hf_ttseval.workflows.score import score as score_folder

    with show_progress() as progress:
        run = score_folder(
            audio_dir,
            list_name,
            out,
            ground_truth=ground_truth,
            audio_root=audio_root,
            sources=options.parse_pairs(source, "--source"),
            metrics=metrics,
            allow_failed=allow_failed,
            cache=not no_cache,
            limit=limit,
            shard=shard,
            workers=workers,
            ray=ray,
            milestone=milestone,
            meta=options.typed_values(options.parse_pairs(meta, "--meta")),
            overwrite=overwrite,
            progress=progress,
            protocol=protocol,
            decoding=decoding,
            text_rules=text_rules,
            aggregate=aggregate,
            transcripts=transcripts,
            asr=asr,
            lang=lang,
            sim_weights=sim_weights,
            utmos_weights=utmos_weights,
            scorer_options=options.parse_pairs(scorer_option, "--scorer-option"),
            device=device,
            precision=precision,
            plain=plain,
            batch_size=batch_size,
        )
    _show(run, as_json)


def merge(
    shards: Annotated[list[Path], Argument(help="The run folders of all the shards.", show_default=False)],
    out: Out,
    overwrite: Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Join the shards of a run, refusing gaps, overlaps and unlike signatures."""
    from hf_ttseval.workflows.merge import merge as merge_shards

    _show(merge_shards(shards, out, overwrite=overwrite), as_json)


def _show(run: "Run", as_json: bool) -> None:
    if as_json:
        print_json(run.summary)
    else:
        print_run(run)
        print_line(f"Saved in {run.folder}. Open report.html there to see and hear the cases.")
