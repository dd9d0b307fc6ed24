"""Putting the page together. It is written piece by piece, so that its cases are never all in memory."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from hf_ttseval.comparison import Comparison, tables
from hf_ttseval.comparison.findings import BETTER, NO_DIFFERENCE, NOT_TESTED, WORSE
from hf_ttseval.comparison.paired import compare_systems
from hf_ttseval.comparison.pairing import paired_rows
from hf_ttseval.comparison.systems import Systems, named_runs, open_systems
from hf_ttseval.errors import InputError
from hf_ttseval.files import PathLike, write_file
from hf_ttseval.ownership import refuse_foreign
from hf_ttseval.report import charts, findings
from hf_ttseval.report.cases import case_records, featured_cases, room_for_audio
from hf_ttseval.report.players import PREVIEW_SECONDS, Players
from hf_ttseval.runs.own_files import is_report
from hf_ttseval.version import __version__

_TEMPLATES = Path(__file__).parent / "templates"


def write_report(
    runs: Systems,
    out: PathLike,
    *,
    title: str | None = None,
    metrics: str | Iterable[str] | None = None,
    by: str | Iterable[str] = (),
    group_by: str | None = None,
    resample: str = "auto",
    audio: bool = True,
    cache: bool = True,
) -> Path:
    """Write one offline HTML page on a run, or on several compared with the first, and return its path.

    Args:
        runs: A run or its folder, or a list or mapping of systems as `compare` takes them.
        out: The file to write, ending in `.html`.
        title: The page's heading; by default it names the runs.
        metrics, by, group_by, resample: As in `compare`.
        audio: Embed the worst and the most changed cases' audio, and link to the rest.
        cache: Reuse and keep the compressed audio.
    """
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out: the report is a web page, so its name must end in .html, not {path.name!r}.")
    refuse_foreign(path, is_report, "a report")
    systems = open_systems(runs, group_by)
    if by and len(systems) == 1:
        raise InputError("--by breaks a comparison down, so it needs two systems or more.")
    comparison = compare_systems(systems, metrics=metrics, by=by, resample=resample).as_shown()
    chosen, named = list(comparison.metrics.values()), named_runs(systems)
    rows_by_system = paired_rows(systems)
    rows_by_run = [rows for own in rows_by_system for rows in own]
    colours = [index for index, system in enumerate(systems) for _ in system.runs]

    per_case = [
        metric
        for metric in chosen
        if any(row.get(metric.name) is not None and not metric.corpus for rows in rows_by_run for row in rows)
    ]
    heard = findings.transcript_prefix(rows_by_run[0][0], chosen)
    featured = featured_cases(rows_by_run, per_case)
    players = Players([run for _, run in named], rows_by_run, path.parent, cache) if audio else None
    embedded = players.embed(featured, room_for_audio(rows_by_run, heard)) if players else []
    page = (
        _environment()
        .get_template("page.html")
        .generate(
            title=title or _title(comparison),
            comparison=comparison,
            runs=named,
            colours=colours,
            verdicts=_verdicts(comparison),
            trends={metric.name: charts.trend(comparison.systems, metric) for metric in chosen},
            forests=charts.forests(comparison.comparisons, comparison.metrics),
            breakdowns=charts.forests(comparison.breakdown, comparison.metrics),
            histograms=[charts.histogram(rows_by_system, metric) for metric in per_case],
            per_case=per_case,
            word_errors=findings.word_errors(rows_by_system, heard),
            heard_by=heard.removesuffix("_"),
            troubles=findings.troubles(rows_by_run),
            notes=tables.method_notes(comparison),
            setup={
                "runs": [{"name": name, "colour": colour} for (name, _), colour in zip(named, colours, strict=True)],
                "metrics": [
                    {
                        "label": m.label,
                        "percent": m.percent,
                        "unit": m.unit,
                        "digits": m.digits,
                        "higher": m.higher_is_better,
                    }
                    for m in per_case
                ],
                "featured": featured,
            },
            cases=case_records(rows_by_run, per_case, players, heard),
            embedded=embedded,
            players=players,
            preview_seconds=PREVIEW_SECONDS,
            version=__version__,
        )
    )
    write_file(path, page)
    return path


def _title(comparison: Comparison) -> str:
    first, *others = (system.name for system in comparison.systems)
    if not others:
        return first
    return f"{others[0] if len(others) == 1 else f'{len(others)} systems'} against {first}"


def _verdicts(comparison: Comparison) -> dict[str, dict[str, list[str]]]:
    """For each later system, the labels of the metrics under each verdict."""
    found: dict[str, dict[str, list[str]]] = {}
    for each in comparison.comparisons:
        own = found.setdefault(each.system, {BETTER: [], WORSE: [], NO_DIFFERENCE: [], NOT_TESTED: []})
        own[each.verdict].append(comparison.metrics[each.metric].label)
    return found


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"script_json": _script_json, "p": tables.show_p, "listed": _listed}
    environment.globals |= {
        "asset": lambda name: Markup((_TEMPLATES / name).read_text(encoding="utf-8")),
    }
    return environment


def _script_json(value: Any) -> Markup:
    """JSON that cannot end the script element around it."""
    return Markup(json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"))


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
