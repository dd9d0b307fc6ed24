"""`ttseval bench`: run, check, load, compare, parity and diff.

A flag's second name is the one in audio.cpp's MiraTTS guide.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from hf_ttseval.cli import options
from hf_ttseval.cli.output import print_annotated_tables, print_json, print_note, show_progress
from hf_ttseval.cli.scorer_flags import add_scoring_command
from hf_ttseval.core.errors import CheckFailed, InputError

if TYPE_CHECKING:
    from hf_ttseval.core.result import Result
    from hf_ttseval.load_testing.result import LoadTest

_INTERRUPTED_STATUS = 130

Summaries = Annotated[
    list[Path] | None,
    Argument(
        metavar="DIR|SUMMARY...", help="Folders or summary files that `ttseval bench run` wrote.", show_default=False
    ),
]
Limits = Annotated[
    list[str] | None,
    Option("--max", metavar="NAME=VALUE", help="A limit, as in first_audio_p95=500ms or stall_rate=1%. Repeatable."),
]


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        no_args_is_help=True, help="Time an engine, check its streaming and parity, and load-test a server."
    )
    for command in (run, check, parity, diff):
        group.command()(command)
    add_scoring_command(group, load, "model", "--device", "--lang", "--precision", "--preset")
    group.command()(compare)
    app.add_typer(group, name="bench")


def run(
    engine: options.EngineName,
    out: Annotated[
        Path, Option("--out", "--audio-out-dir", metavar="DIR", help="The folder for the WAVs and summary.")
    ],
    requests: Annotated[
        str | None,
        Option(
            "--requests",
            "--request-file",
            metavar="SET|FILE",
            help="The requests to send: the built-in set offline or streaming, or a JSON file.",
        ),
    ] = None,
    stream: Annotated[bool, Option("--stream", help="Request streamed audio. Short for --mode streaming.")] = False,
    mode: Annotated[
        str | None,
        Option("--mode", "--run-mode", metavar="MODE", help="How to request the audio: offline or streaming."),
    ] = None,
    option: options.EngineOptions = None,
    request_option: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="A default for a request field, such as temperature=0.7. Repeatable."),
    ] = None,
    voice_ref: Annotated[Path | None, Option(metavar="FILE", help="A recording of the voice to clone.")] = None,
    iterations: Annotated[int, Option(metavar="N", help="Repeat each request N times, for percentiles.")] = 1,
    hold_seconds: Annotated[
        float, Option(metavar="SECONDS", help="Keep the engine loaded for this long after the last request.")
    ] = 0,
    timeout: options.Timeout = 300,
    server_pid: Annotated[
        int | None, Option(metavar="PID", help="The process id of a local server, to measure its memory.")
    ] = None,
    summary_file: Annotated[
        Path | None, Option(metavar="FILE", help="Write the summary to this file instead of into --out.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the benchmark in --out.")] = False,
    as_json: options.Json = False,
) -> None:
    """Load an engine once, and time it on a set of requests."""
    from hf_ttseval.bench.run import bench_run

    if stream and mode not in (None, "streaming"):
        raise InputError(f"--stream contradicts --mode {mode}.")
    with show_progress() as progress:
        summary = bench_run(
            engine,
            out,
            requests=requests,
            mode="streaming" if stream else mode,
            options=options.json_values(option, "--option"),
            request_options=options.parse_pairs(request_option, "--request-option"),
            voice_ref=voice_ref,
            iterations=iterations,
            hold_seconds=hold_seconds,
            timeout=timeout,
            server_pid=server_pid,
            summary_file=summary_file,
            overwrite=overwrite,
            progress=progress,
        )
    _print_result(summary, as_json)
    _fail_on([f"{result['name']}: {result['error']}" for result in summary.results if result["error"]])


def check(
    benchmarks: Summaries = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="CHECKS", help="Fail if these checks were not measured, as in streaming,cuda or all."),
    ] = None,
    limits: Limits = None,
    parity: Annotated[
        Path | None, Option(metavar="FILE", help="A report that `ttseval bench parity --output` wrote.")
    ] = None,
    asr: Annotated[
        str | None, Option(metavar="MODEL", help="A speech recogniser, to check the audio against the text.")
    ] = None,
    max_wer: Annotated[
        float, Option(metavar="RATE", help="With --asr, the highest WER that a request may have, as a fraction.")
    ] = 0.3,
    device: options.Device = None,
    requests: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A request file, for summaries that record no texts. Repeatable."),
    ] = None,
    tokens_per_second: Annotated[
        float | None, Option(metavar="N", help="Speech tokens per second, to detect audio cut off by max_tokens.")
    ] = None,
    offline_summary: Annotated[
        Path | None, Option(metavar="FILE", help="An offline summary to check. Implies --require determinism.")
    ] = None,
    streaming_summary: Annotated[
        Path | None, Option(metavar="FILE", help="A streaming summary to check. Implies --require streaming.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Check benchmarks for determinism, streaming, truncation and silence."""
    from hf_ttseval.bench.check import bench_check

    required = [name.strip() for names in require or () for name in names.split(",") if name.strip()]
    required += [
        row for row, summary in (("determinism", offline_summary), ("streaming", streaming_summary)) if summary
    ]
    report = bench_check(
        *(benchmarks or ()),
        *filter(None, (offline_summary, streaming_summary)),
        require=required,
        max=limits or (),
        parity=parity,
        asr=asr,
        device=device,
        max_wer=max_wer,
        requests=requests or (),
        tokens_per_second=tokens_per_second,
    )
    _print_result(report, as_json)
    _fail_on(report.failures)


def parity(
    sides: Annotated[
        list[Path] | None, Argument(metavar="PORT REFERENCE", help="Two benchmarks or two audio files.")
    ] = None,
    wav_cosine_min: Annotated[
        float, Option(metavar="X", help="The lowest cosine similarity of the waveforms that passes.")
    ] = 0.95,
    log_mel_cosine_min: Annotated[
        float, Option(metavar="X", help="The lowest cosine similarity of the log-mel spectrograms that passes.")
    ] = 0.95,
    require_exact_frames: Annotated[
        bool, Option("--require-exact-frames", help="Fail clips of unequal length.")
    ] = False,
    reason: Annotated[
        str | None,
        Option(
            metavar="TEXT", help="The reason for a threshold below 0.95. Such a threshold needs clips of equal length."
        ),
    ] = None,
    case: Annotated[list[str] | None, Option(metavar="NAME", help="Compare only this request. Repeatable.")] = None,
    output: Annotated[Path | None, Option("--output", "--out", metavar="FILE", help="Save the report as JSON.")] = None,
    cpp_summary: Annotated[Path | None, Option(metavar="FILE", help="Another way to give PORT.")] = None,
    python_summary: Annotated[Path | None, Option(metavar="FILE", help="Another way to give REFERENCE.")] = None,
    as_json: options.Json = False,
) -> None:
    """Compare the audio of a port with that of the reference implementation."""
    from hf_ttseval.bench.parity import bench_parity

    port, reference = _two_paths(cpp_summary, sides, python_summary, "PORT and REFERENCE")
    if reason and not output:
        output = port / "parity.json" if port.is_dir() else port.with_suffix(".parity.json")
    report = bench_parity(
        port,
        reference,
        wav_cosine_min=wav_cosine_min,
        log_mel_cosine_min=log_mel_cosine_min,
        require_exact_frames=require_exact_frames,
        reason=reason,
        cases=case or (),
        output=output,
    )
    _print_result(report, as_json)
    if output:
        print_note(f"The report is in {output}.")
    _fail_on([f"{each['name']}: {cause}" for each in report.comparisons for cause in each["causes"]])


def diff(
    sides: Annotated[
        list[Path] | None, Argument(metavar="BEFORE AFTER", help="The benchmarks from before and after the change.")
    ] = None,
    allow_changed: Annotated[
        list[str] | None,
        Option(
            metavar="SETTING", help="A setting that may differ between the benchmarks, such as `options`. Repeatable."
        ),
    ] = None,
    before: Annotated[Path | None, Option(metavar="FILE", help="Another way to give BEFORE.")] = None,
    after: Annotated[Path | None, Option(metavar="FILE", help="Another way to give AFTER.")] = None,
    as_json: options.Json = False,
) -> None:
    """Require identical output before and after an optimisation, and show the time saved."""
    from hf_ttseval.bench.diff import bench_diff

    report = bench_diff(*_two_paths(before, sides, after, "BEFORE and AFTER"), allow_changed=allow_changed or ())
    _print_result(report, as_json)
    _fail_on(report.failures)


def load(
    engine: Annotated[str, Option(metavar="URL", help="The speech server. Load goes to this address only.")],
    list_name: options.ListName,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the result, its page and each level's audio.")],
    concurrency: Annotated[
        str | None, Option(metavar="N,N,...", help="The levels, as requests at a time. Default: 1,2,4,8,16.")
    ] = None,
    rate: Annotated[
        str | None, Option(metavar="N,N,...", help="The levels, as requests a second, instead of --concurrency.")
    ] = None,
    limits: Limits = None,
    metrics: Annotated[
        str | None,
        Option(metavar="NAMES", help="Score each level's audio. mistakes or wer finds lost and leaked words."),
    ] = None,
    requests: Annotated[
        int | None,
        Option(metavar="N", help="Requests at each level. Default: 4 per client or 20 s of arrivals, and at least 20."),
    ] = None,
    warmup: Annotated[int, Option(metavar="N", help="Uncounted requests before the first level.")] = 3,
    no_stream: Annotated[bool, Option("--no-stream", help="Request whole clips instead of streams.")] = False,
    option: options.EngineOptions = None,
    seed: Annotated[int, Option(metavar="N", help="Random seed of the texts' order and of each request.")] = 0,
    audio_root: options.AudioRoot = None,
    source: options.Sources = None,
    pass_field: options.PassFields = None,
    limit: options.Limit = None,
    timeout: options.Timeout = 300,
    allow_paid: Annotated[bool, Option("--allow-paid", help="Load a hosted, paid service without asking.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the load test in --out.")] = False,
    as_json: options.Json = False,
    **scorer_keywords: Any,
) -> None:
    """Find how many streams a speech server can carry, and whether its speech is still right."""
    from hf_ttseval.load_testing.run import LoadTestInterrupted, PaidLoadNotAllowed, bench_load

    def run_test(allowed: bool) -> "LoadTest":
        with show_progress() as progress:
            return bench_load(
                engine,
                list_name,
                out,
                concurrency=concurrency,
                rate=rate,
                max=limits or (),
                metrics=metrics,
                requests=requests,
                warmup=warmup,
                stream=not no_stream,
                options=options.json_values(option, "--option"),
                seed=seed,
                audio_root=audio_root,
                sources=options.parse_pairs(source, "--source"),
                pass_fields=pass_field or (),
                limit=limit,
                timeout=timeout,
                allow_paid=allowed,
                overwrite=overwrite,
                progress=progress,
                **scorer_keywords,
            )

    try:
        try:
            test = run_test(allow_paid)
        except PaidLoadNotAllowed as error:
            if not (sys.stdin.isatty() and _is_confirmed(f"{error.cause} Send them?")):
                raise
            test = run_test(True)
    except LoadTestInterrupted as interrupt:
        _print_result(interrupt.result, as_json)
        print_note(f"Interrupted. The finished levels are in {out}.")
        raise typer.Exit(_INTERRUPTED_STATUS) from None
    _print_result(test, as_json)
    print_note(f"Open {out / 'report.html'} to see the curves.")
    _fail_on([f"{level['name']}: {breach}" for level in test.levels for breach in level["breaches"]])


def compare(
    before: Annotated[Path, Argument(metavar="BEFORE", help="The load test from before a change.", show_default=False)],
    after: Annotated[Path, Argument(metavar="AFTER", help="The load test from after the change.", show_default=False)],
    limits: Limits = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML page with the curves of both.")] = None,
    as_json: options.Json = False,
) -> None:
    """Compare two load tests, and fail if the capacity has fallen."""
    from hf_ttseval.load_testing.comparison import bench_compare

    _print_result(comparison := bench_compare(before, after, max=limits or (), out=out), as_json)
    if not comparison.passed:
        raise CheckFailed(
            "The capacity has fallen." if comparison.capacity["before"] else "Neither test holds its limits."
        )


def _is_confirmed(question: str) -> bool:
    print_note(f"{question} [y/N]")  # on standard error, which keeps --json clean
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _print_result(result: "Result", as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
        return
    print_annotated_tables(content := result.to_tables())
    for warning in content.warnings:
        print_note(warning)


def _two_paths(first: Path | None, between: list[Path] | None, last: Path | None, names: str) -> tuple[Path, Path]:
    given = [path for path in (first, *(between or ()), last) if path]
    if len(given) != 2:
        raise InputError(f"Give two paths, {names}; found {len(given)}.")
    return given[0], given[1]


def _fail_on(failures: list[str]) -> None:
    if failures:
        raise CheckFailed(failures[0] + (f" (and {len(failures) - 1} more)." if len(failures) > 1 else "."))
