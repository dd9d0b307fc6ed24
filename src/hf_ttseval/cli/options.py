"""Options that several commands share."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hf_ttseval.errors import InputError

Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
ListName = Annotated[str, Option("--list", metavar="NAME|FILE", help="A list's name (see `lists show`) or file.")]
AudioRoot = Annotated[Path | None, Option(help="Where the list's audio paths start; by default its folder.")]
Sources = Annotated[
    list[str] | None,
    Option("--source", metavar="PART=REPO|DIR", help="Take a part of a named list from elsewhere. Repeatable."),
]
Limit = Annotated[int | None, Option(metavar="N", help="Only the first N cases.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither reuse nor keep measurements.")]
Metrics = Annotated[str, Option(metavar="NAMES", help="Scorers, separated by commas.")]


def model_option(help: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel="Models", show_default=False)


Protocol = Annotated[
    str | None, model_option("For WER: en-v2 (the default), seed-tts-eval, f5-tts or unicode.", "NAME")
]
Asr = Annotated[str | None, model_option("A Whisper's name or folder; by default whisper-large-v3.", "MODEL")]
SimWeights = Annotated[Path | None, model_option("A SIM-o checkpoint; by default the official one.", "FILE")]
UtmosWeights = Annotated[Path | None, model_option("A UTMOS checkpoint; by default the official one.", "FILE")]
Lang = Annotated[str | None, model_option("The language, such as en or zh; by default the list's.", "CODE")]
Device = Annotated[str | None, model_option("cpu, cuda, cuda:N or mps; by default a GPU if there is one.", "D")]
Precision = Annotated[str, model_option("float32, or tf32, bfloat16 or float16, which change the signature.", "P")]
Plain = Annotated[bool, model_option("Use transformers' stock code: the slow reference.", None, "--plain")]
BatchSize = Annotated[int | None, model_option("Clips measured together.", "N")]
ScorerSettings = Annotated[
    list[str] | None, model_option("A setting of another scorer. Repeatable.", "SCORER.KEY=VALUE", "--scorer-option")
]


def parse_pairs(pairs: list[str] | None, flag: str) -> dict[str, str]:
    """Repeated `KEY=VALUE` arguments."""
    parsed = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{flag} takes KEY=VALUE, not {pair!r}.")
        parsed[key.strip()] = value
    return parsed


def typed_values(pairs: Mapping[str, str]) -> dict[str, Any]:
    """Numbers and booleans as such, where nothing is lost by it: `1.10` and `007` stay text."""
    return {key: _typed(value) for key, value in pairs.items()}


def _typed(written: str) -> Any:
    try:
        value = json.loads(written)
    except (ValueError, RecursionError):
        return written
    exact = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if exact and json.dumps(value) == written else written
