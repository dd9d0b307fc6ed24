"""The WER protocols: presets of a decoding, text rules and an aggregate."""

from dataclasses import dataclass, replace

from hf_ttseval.errors import InputError, unknown_name
from hf_ttseval.files import PathLike
from hf_ttseval.recognisers.whisper.family import DECODINGS
from hf_ttseval.scorers.options import ScorerOptions


@dataclass(frozen=True)
class Protocol:
    name: str
    decoding: str
    text_rules: PathLike
    aggregate: str


AGGREGATES = ("pooled", "mean")
PROTOCOLS = {
    protocol.name: protocol
    for protocol in [
        Protocol("en-v2", "greedy", "en-v2", "pooled"),
        Protocol("seed-tts-eval", "greedy-30s", "seed-tts-eval", "mean"),
        Protocol("f5-tts", "beam-5", "f5-tts", "mean"),
        Protocol("unicode", "greedy", "unicode", "pooled"),
    ]
}
_DEFAULT_BY_LANGUAGE = {"en": "en-v2", "zh": "seed-tts-eval"}


def choose_protocol(options: ScorerOptions) -> Protocol:
    """The named preset or the language's default, with any part replaced. A changed preset is called `custom`."""
    name = options.protocol or _DEFAULT_BY_LANGUAGE.get(options.lang or "en", "unicode")
    if name not in PROTOCOLS:
        raise unknown_name("protocol", name, PROTOCOLS)
    preset = PROTOCOLS[name]
    chosen = Protocol(
        name,
        options.decoding or preset.decoding,
        options.text_rules or preset.text_rules,
        options.aggregate or preset.aggregate,
    )
    if chosen.decoding not in DECODINGS:
        raise unknown_name("decoding", chosen.decoding, DECODINGS)
    if chosen.aggregate not in AGGREGATES:
        raise unknown_name("aggregate", chosen.aggregate, AGGREGATES)
    if chosen.decoding == "beam-5" and options.precision == "tf32":
        raise InputError("faster-whisper has no tf32 precision. Use float32 or float16.")
    return chosen if chosen == preset else replace(chosen, name="custom")
