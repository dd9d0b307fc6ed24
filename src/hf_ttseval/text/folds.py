"""Folds of script and case: two ways to write one word become one, and different words stay different."""

import re
import unicodedata
from functools import cache
from importlib.metadata import version
from typing import Any

_CHINESE = frozenset({"zh", "yue"})
_APOSTROPHES = dict.fromkeys(map(ord, "‘’‛ʼ´׳"), "'")
# Their compatibility forms would read as something else: "Acme™" as "acmetm", "1º" as "1o".
_KEPT = frozenset("™℠ºª″‴…")
_SELECTORS = re.compile("[\u034f\u180b-\u180d\ufe00-\ufe0f\U000e0100-\U000e01ef]")

# Sequences that look the same on the page, in any language. Some hold a joiner, so they come before its removal.
_ENCODINGS = {
    "ണ്\u200d": "ൺ",
    "ന്\u200d": "ൻ",
    "ര്\u200d": "ർ",
    "ല്\u200d": "ൽ",
    "ള്\u200d": "ൾ",
    "ക്\u200d": "ൿ",
    "ൻ്റ": "ന്റ",
    "\u0d4c": "\u0d57",
    "ত্\u200d": "ৎ",
    "\u0985\u09be": "আ",
    "र्\u200d": "\u0931\u094d",
    "\u0905\u093e": "आ",
    "\u0905\u094b": "ओ",
    "\u0905\u094c": "औ",
    "\u0905\u0945": "ॲ",
    "ஶ்ரீ": "ஸ்ரீ",
    "\u0e40\u0e40": "แ",
    "\u0671": "ا",
    "٫": ".",
    "٬": ",",
    "٪": "%",
    "״": '"',
    "\u200b": " ",
}
_PERSIAN = {"\u064a": "\u06cc", "\u0649": "\u06cc", "\u0643": "\u06a9"}
_LETTERS = {
    "en": {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i"},
    "fr": {"æ": "ae", "œ": "oe"},
    "ro": {"ş": "ș", "ţ": "ț"},
    # Alef maqsura stays in Arabic, and Pashto's several yehs are different letters.
    "ar": {"\u06cc": "\u064a", "\u06a9": "\u0643"},
    "fa": {**_PERSIAN, "\u06c0": "\u0647\u0654"},
    "ur": _PERSIAN,
    "ps": {"\u0643": "\u06a9"},
    "zh": {"妳": "你"},
    "yue": {"妳": "你"},
}

_VOWELS = "аеиоуыэюяіє"
# A pattern and its replacement for decomposed text, with the languages it is only for and those it is not for.
_MARKS = [
    (re.compile(pattern), replacement, only.split(), never.split())
    for pattern, replacement, only, never in [
        ("(?<=[a-z])[\u0300-\u036f]+", "", "en", ""),
        ("(?<=i)\u0307", "", "", ""),
        # Arabic vowel marks and tatweel, but not hamza or madda. Kashmiri and Yiddish spell with their marks.
        ("[\u0610-\u061a\u0640\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed]", "", "", "ks"),
        ("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7]", "", "", "yi"),
        # Stress is marked on vowels alone, so ѓ and ќ stay. In Bulgarian and Macedonian, ѝ is a word.
        (f"([{_VOWELS}]\u0308?)\u0301", r"\1", "", ""),
        (f"([{_VOWELS}]\u0308?)\u0300", r"\1", "", "bg mk"),
        (r"(?<=\w[аеоуъ])" "\u0300", "", "bg", ""),
        # "hoà" and "hòa". After q, the u is part of the consonant.
        ("(o(?=[ae])|(?<!q)u(?=y))(.)([\u0300\u0301\u0303\u0309\u0323])(?![a-z\u0300-\u036f])", r"\1\3\2", "vi", ""),
        # Candrabindu is often typed as anusvara, but हँस (laugh) is not हंस (swan).
        ("(?<!ह)\u0901|\u0901(?!स(?![\u0900-\u0963]))", "\u0902", "", "sa"),
        # These are letters in Uzbek, whichever key typed them.
        ("(?<=[og])['`]", "ʻ", "uz", ""),
        ("(?<=[a-z])[`ʻ](?=[a-z])", "'", "en", ""),
    ]
]


def fold_script(text: str, lang: str) -> str:
    """`text` in lower case and one encoding. Punctuation, symbols, spacing, powers and fractions stay in place."""
    text = plain_forms(text)
    for sequence, letter in _ENCODINGS.items():
        text = text.replace(sequence, letter)
    if not text.isascii():
        text = "".join(each for each in _SELECTORS.sub("", text) if unicodedata.category(each) != "Cf")
    text = unicodedata.normalize("NFD", _lower(text, lang))
    for pattern, replacement, only, never in _MARKS:
        if (lang in only or not only) and lang not in never:
            text = pattern.sub(replacement, text)
    text = unicodedata.normalize("NFC", text)
    for letter, usual in _LETTERS.get(lang, {}).items():
        text = text.replace(letter, usual)
    return _simplified(text) if lang in _CHINESE else text


def fold_versions(lang: str) -> list[str]:
    """The libraries whose version can change what `fold_script` returns for `lang`."""
    return [f"opencc-{version('opencc')}"] if lang in _CHINESE else []


def plain_forms(text: str) -> str:
    """Compatibility forms, digits and apostrophes made plain, with the case kept."""
    if text.isascii():
        return text
    # A circled number is a number of its own, and must not join the digits beside it.
    text = re.sub(r"(?<=[\d①-⑳])(?=[①-⑳])|(?<=[①-⑳])(?=\d)", " ", text)
    return unicodedata.normalize("NFC", "".join(map(_plain_form, text)))


@cache
def _plain_form(character: str) -> str:
    category = unicodedata.category(character)
    if ord(character) in _APOSTROPHES:
        return "'"
    if category == "Nd":
        return str(unicodedata.decimal(character))
    tag, *codes = unicodedata.decomposition(character).split() or [""]
    if not tag.startswith("<") or character in _KEPT or tag == "<fraction>":
        return character
    if tag in ("<super>", "<sub>") and category[0] != "L":
        return character
    if category in ("Sk", "Sc") and tag not in ("<wide>", "<narrow>", "<small>"):
        return character
    # One step at a time, so that ㎡ stops at m².
    return "".join(_plain_form(chr(int(code, 16))) for code in codes)


def _lower(text: str, lang: str) -> str:
    if lang in ("tr", "az"):
        text = text.replace("I", "ı").replace("İ", "i")
    return "ß".join(part.casefold() for part in re.split("[ßẞ]", text))


def _simplified(text: str) -> str:
    text = _converter("t2s").convert(text)
    if "著" not in text:
        return text
    # Taiwan writes 著 for both 著 and 着. Its table tells them apart, but would spoil other simplified characters.
    taiwanese = _converter("tw2s").convert(_converter("s2t").convert(text))
    if len(taiwanese) != len(text):
        return text
    return "".join(other if (own, other) == ("著", "着") else own for own, other in zip(text, taiwanese, strict=True))


@cache
def _converter(name: str) -> Any:
    from opencc import OpenCC

    return OpenCC(name)
