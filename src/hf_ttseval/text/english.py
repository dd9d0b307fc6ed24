"""The en-v2 rules: our reconstruction, driven by a data file that users can replace."""

import re
from dataclasses import dataclass
from pathlib import Path

from hf_ttseval.errors import InputError, unknown_name
from hf_ttseval.files import check_format, read_json
from hf_ttseval.text.numbers import spell_numbers
from hf_ttseval.text.spellings import british_spellings, released_spellings
from hf_ttseval.text.unicode import fold, split_words, unicode_words

__all__ = ["RULES_FILE", "EnglishRules", "british_spellings"]

RULES_FILE = Path(__file__).with_name("en_v2.json")

_KEYS = {"spell_numbers": bool, "british_spellings": bool, "fillers": list, "symbols": dict, "variants": dict}
# "one hundred and five" and "one hundred five" are both readings of 105.
_AND_INSIDE_NUMBER = re.compile(
    r"\b(hundred|thousand|[mb]illion) and "
    r"(?=(?:one|two|three|(?:four|six|seven|eight|nine|ten|eleven)(?:th)?|five|twelve|first|second|third"
    r"|(?:fif|eigh|nin|twelf)th|\w+teen(?:th)?|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ieth))\b)"
)


@dataclass(frozen=True)
class EnglishRules:
    """Call it with a text to get the words that are compared."""

    spells_numbers: bool
    fillers: frozenset[str]
    symbols: dict[str, str]
    variants: dict[tuple[str, ...], list[str]]
    longest_variant: int

    @classmethod
    def read(cls, path: Path) -> "EnglishRules":
        rules = read_json(path)
        if not isinstance(rules, dict):
            raise InputError(f"{path}: a rules file is a JSON object. Start from a copy of {RULES_FILE}.")
        check_format({"format": 1, **rules}, 1, path)
        rules.pop("format", None)
        for key, value in rules.items():
            if key not in _KEYS:
                raise InputError(f"{path}: {unknown_name('key', key, _KEYS)}")
            texts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
            if not isinstance(value, _KEYS[key]) or not all(isinstance(text, str) for text in texts):
                raise InputError(f"{path}: '{key}' has the wrong shape. See {RULES_FILE} for an example.")
        spellings = {**(released_spellings() if rules.get("british_spellings") else {}), **rules.get("variants", {})}
        variants = {tuple(unicode_words(variant)): unicode_words(form) for variant, form in spellings.items()}
        return cls(
            spells_numbers=rules.get("spell_numbers", False),
            fillers=frozenset(map(fold, rules.get("fillers", []))),
            symbols=rules.get("symbols", {}),
            variants=variants,
            longest_variant=max(map(len, variants), default=1),
        )

    def __call__(self, text: str) -> list[str]:
        text = fold(text)
        for symbol, word in self.symbols.items():
            text = text.replace(symbol, f" {word} ")
        words = split_words(spell_numbers(text) if self.spells_numbers else text)
        words = self._fold_variants([word for word in words if word not in self.fillers])
        return _AND_INSIDE_NUMBER.sub(r"\1 ", " ".join(words)).split() if self.spells_numbers else words

    def _fold_variants(self, words: list[str]) -> list[str]:
        folded: list[str] = []
        position = 0
        while position < len(words):
            phrases = (tuple(words[position : position + size]) for size in range(self.longest_variant, 0, -1))
            phrase = next((phrase for phrase in phrases if phrase in self.variants), (words[position],))
            folded += self.variants.get(phrase, phrase)
            position += len(phrase)
        return folded
