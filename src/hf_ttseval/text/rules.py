"""The named text rules, and which of them suit a language."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hf_ttseval.errors import InputError, unknown_name
from hf_ttseval.files import PathLike, expand_home, read_json, sha256_json
from hf_ttseval.text import cautions, tables, upstream
from hf_ttseval.text.edits import Compared, compare_tokens
from hf_ttseval.text.english import R1_RULES_FILE, RULES_FILE, EnglishRules
from hf_ttseval.text.folds import fold_versions
from hf_ttseval.text.tags import without_tags
from hf_ttseval.text.unicode import folded_characters, folded_words, unicode_characters, unicode_words

RULE_NAMES = (
    "en-v2",
    "seed-tts-eval",
    "f5-tts",
    "zipvoice-hubert",
    "unicode",
    "spoken",
    "en-v2-r1",
    "en-v2-r2",
    "unicode-r1",
    "unicode-r2",
)
UNSPACED_LANGUAGES = frozenset({"zh", "yue", "ja", "th", "lo", "my", "km", "bo"})


@dataclass(frozen=True)
class TextRules:
    """How a target and a transcript become tokens.

    `label` stands in the signature, and so does `versions`: the libraries and tables that can move a count.
    `caution` gives a fixed sentence for a target on which a known fault of the rules bites.
    """

    label: str
    tokens: Callable[[str], list[str]]
    simplifies: bool = False
    silence_says_nothing: bool = False
    needs_words: bool = False
    versions: str = ""
    caution: Callable[[str], str | None] = lambda target: None
    #: For rules under which a text has several readings, in place of comparing `tokens`.
    compare_readings: Callable[[str, str], Compared] | None = None
    drops_tags: bool = False

    def hypothesis_tokens(self, transcript: str) -> list[str]:
        return self.tokens(upstream.to_simplified(transcript) if self.simplifies else transcript)

    def compare(self, text: str, transcript: str) -> Compared:
        if self.compare_readings:
            return self.compare_readings(text, transcript)
        if self.drops_tags:
            transcript = without_tags(transcript)
        return compare_tokens(self.tokens(text), self.hypothesis_tokens(transcript))

    def dropping_tags(self) -> "TextRules":
        if self.compare_readings:  # which drop them already
            return self
        return replace(
            self,
            tokens=lambda text: self.tokens(without_tags(text)),
            caution=lambda text: self.caution(without_tags(text)),
            versions=",".join(filter(None, [self.versions, f"tags-{tables.digest('tags')}"])),
            drops_tags=True,
        )


def rules_family(label: str) -> str | None:
    """The name under which today's revision of some rules is found, from their label in a signature."""
    family = re.sub(r"(-characters|-zh-opencc)?(-r\d+)?$", "", label)
    return family if family in RULE_NAMES else None


def text_rules(name: PathLike = "en-v2", lang: str = "en") -> TextRules:
    """The rules called `name` for the language `lang`, or those of a JSON file shaped like en-v2's."""
    unspaced = lang in UNSPACED_LANGUAGES
    label = "unicode-characters" if unspaced else "unicode"
    if name == "spoken":
        from hf_ttseval.text.spoken.rules import SpokenRules  # its patterns take a moment to compile

        spoken = SpokenRules(lang)
        return TextRules(
            "spoken-r1",
            spoken.tokens,
            silence_says_nothing=True,
            versions=spoken.versions,
            compare_readings=spoken.compare,
        )
    if name == "unicode-r1":
        return TextRules(label, unicode_characters if unspaced else unicode_words, silence_says_nothing=True)
    if name in ("unicode", "unicode-r2"):
        tokens = partial(folded_characters if unspaced else folded_words, lang=lang)
        return TextRules(f"{label}-r2", tokens, silence_says_nothing=True, versions=",".join(fold_versions(lang)))
    if name not in RULE_NAMES:
        if not expand_home(name).is_file():
            raise unknown_name("text rules", str(name), [*RULE_NAMES, "the path of a rules file"])
        digest = sha256_json(read_json(name))
        return _english(f"custom-{digest[:12]}", expand_home(name))
    by_language = {
        ("en-v2", "en"): lambda: _english("en-v2-r2", RULES_FILE),
        ("en-v2-r2", "en"): lambda: _english("en-v2-r2", RULES_FILE),
        ("en-v2-r1", "en"): lambda: _english("en-v2-r1", R1_RULES_FILE),
        ("seed-tts-eval", "en"): lambda: _upstream("seed-tts-eval", upstream.seed_tts_words, needs_words=True),
        ("seed-tts-eval", "zh"): lambda: _upstream(
            "seed-tts-eval-zh-opencc", upstream.seed_tts_characters, simplifies=True, needs_words=True
        ),
        ("f5-tts", "en"): lambda: _upstream("f5-tts", upstream.f5_words),
        ("f5-tts", "zh"): lambda: _upstream("f5-tts-zh-opencc", upstream.f5_characters, simplifies=True),
        ("zipvoice-hubert", "en"): lambda: TextRules(
            "zipvoice-hubert", upstream.zipvoice_hubert_words, caution=cautions.tags
        ),
    }
    if (name, lang) not in by_language:
        raise InputError(f"The {name} text rules do not cover the language '{lang}'. Use --protocol spoken or unicode.")
    return by_language[str(name), lang]()


def _english(label: str, path: Path) -> TextRules:
    rules = EnglishRules.read(path)
    return TextRules(label, rules, silence_says_nothing=True, versions=rules.versions)


def _upstream(
    label: str, tokens: Callable[[str], list[str]], simplifies: bool = False, needs_words: bool = False
) -> TextRules:
    caution = cautions.traditional_or_tags if simplifies else cautions.tags
    return TextRules(
        label, tokens, simplifies, needs_words=needs_words, versions=upstream.versions(simplifies), caution=caution
    )
