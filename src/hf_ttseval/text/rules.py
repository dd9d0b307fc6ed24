"""The named text rules, and which of them suit a language."""

from collections.abc import Callable
from dataclasses import dataclass

from hf_ttseval.errors import InputError, unknown_name
from hf_ttseval.files import PathLike, expand_home, read_json, sha256_json
from hf_ttseval.text import upstream
from hf_ttseval.text.english import RULES_FILE, EnglishRules
from hf_ttseval.text.unicode import unicode_characters, unicode_words

RULE_NAMES = ("en-v2", "seed-tts-eval", "f5-tts", "zipvoice-hubert", "unicode")
UNSPACED_LANGUAGES = frozenset({"zh", "yue", "ja", "th", "lo", "my", "km", "bo"})


@dataclass(frozen=True)
class TextRules:
    """How a target and a transcript become tokens. `label` stands in the signature."""

    label: str
    tokens: Callable[[str], list[str]]
    simplifies: bool = False
    silence_says_nothing: bool = False
    needs_words: bool = False

    def hypothesis_tokens(self, transcript: str) -> list[str]:
        return self.tokens(upstream.to_simplified(transcript) if self.simplifies else transcript)


def text_rules(name: PathLike = "en-v2", lang: str = "en") -> TextRules:
    """The rules called `name` for the language `lang`, or those of a JSON file shaped like en-v2's."""
    if name == "unicode":
        unspaced = lang in UNSPACED_LANGUAGES
        return TextRules(
            "unicode-characters" if unspaced else "unicode",
            unicode_characters if unspaced else unicode_words,
            silence_says_nothing=True,
        )
    if name not in RULE_NAMES:
        if not expand_home(name).is_file():
            raise unknown_name("text rules", str(name), [*RULE_NAMES, "the path of a rules file"])
        digest = sha256_json(read_json(name))
        return TextRules(f"custom-{digest[:12]}", EnglishRules.read(expand_home(name)), silence_says_nothing=True)
    by_language = {
        ("en-v2", "en"): lambda: TextRules("en-v2-r1", EnglishRules.read(RULES_FILE), silence_says_nothing=True),
        ("seed-tts-eval", "en"): lambda: TextRules("seed-tts-eval", upstream.seed_tts_words, needs_words=True),
        ("seed-tts-eval", "zh"): lambda: TextRules(
            "seed-tts-eval-zh-opencc", upstream.seed_tts_characters, simplifies=True, needs_words=True
        ),
        ("f5-tts", "en"): lambda: TextRules("f5-tts", upstream.f5_words),
        ("f5-tts", "zh"): lambda: TextRules("f5-tts-zh-opencc", upstream.f5_characters, simplifies=True),
        ("zipvoice-hubert", "en"): lambda: TextRules("zipvoice-hubert", upstream.zipvoice_hubert_words),
    }
    if (name, lang) not in by_language:
        raise InputError(f"The {name} text rules do not cover the language '{lang}'. Use --protocol unicode.")
    return by_language[str(name), lang]()
