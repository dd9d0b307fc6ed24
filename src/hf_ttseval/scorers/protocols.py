"""The WER protocols: presets of a decoding, text rules and an aggregate."""

from dataclasses import dataclass, replace

from hf_ttseval.errors import unknown_name
from hf_ttseval.files import PathLike
from hf_ttseval.text.rules import rules_family


@dataclass(frozen=True)
class Protocol:
    name: str
    decoding: str
    text_rules: PathLike
    aggregate: str


PROTOCOLS = {
    protocol.name: protocol
    for protocol in [
        Protocol("en-v2", "greedy", "en-v2", "pooled"),
        Protocol("seed-tts-eval", "greedy-30s", "seed-tts-eval", "mean"),
        Protocol("f5-tts", "beam-5", "f5-tts", "mean"),
        Protocol("spoken", "greedy", "spoken", "pooled"),
        Protocol("unicode", "greedy", "unicode", "pooled"),
    ]
}
_DEFAULT_BY_LANGUAGE = {"en": "en-v2", "zh": "seed-tts-eval"}


def choose_protocol(
    name: str | None, lang: str, decoding: str | None, text_rules: PathLike | None, aggregate: str | None
) -> Protocol:
    """The named preset or the language's default, with any part replaced. A changed preset is called `custom`."""
    name = name or _DEFAULT_BY_LANGUAGE.get(lang, "unicode")
    if name not in PROTOCOLS:
        raise unknown_name("protocol", name, PROTOCOLS)
    preset = PROTOCOLS[name]
    chosen = Protocol(name, decoding or preset.decoding, text_rules or preset.text_rules, aggregate or preset.aggregate)
    # The signature's `text` tells revisions apart.
    unrevised = replace(chosen, text_rules=rules_family(str(chosen.text_rules)) or chosen.text_rules)
    return chosen if unrevised == preset else replace(chosen, name="custom")
