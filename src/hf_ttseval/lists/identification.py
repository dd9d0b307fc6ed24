"""Whether texts are plainly not in a given language. CLD2 identifies; the rules here say when to believe it."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec

from hf_ttseval.lists.language_codes import find_code, language_name

_TEXTS_INSPECTED = _CHARACTERS_INSPECTED = 200
# Below these, CLD2 is sure of names and of scraps of English.
_FEWEST_WORDS, _FEWEST_COMMON_WORDS, _FEWEST_WORDS_IN_PHRASE = 5, 3, 3
# Fewer texts than this get the benefit of the doubt.
_SEVERAL_TEXTS = 3
# What CLD2 makes of odd English and of placeholder text.
_NOT_BELIEVED = frozenset({"sco", "la", "ia", "ie", "vo", "tlh", "zzp"})
# Too alike to be told apart in a few sentences.
_KIN = ("id ms jw su", "bs hr sr", "da nn no", "cs sk", "af nl", "es gl", "gl pt", "hi mr ne", "rn rw", "xh zu")
_HAN_SCRIPTS = ("Hans", "Hant", "Jpan")


def other_language(texts: Sequence[str], expected: str) -> str | None:
    """None unless the texts are plainly not in `expected`; then the likely code, or "" if there is no telling."""
    step = -(-len(texts) // _TEXTS_INSPECTED) or 1
    texts = [_cleaned(text[:_CHARACTERS_INSPECTED]) for text in texts[::step]]
    whole, tag = " ".join(texts), _cld2_tag(expected)
    likely = _identify(whole, favoured=tag if len(texts) < _SEVERAL_TEXTS else None) or _agreed_guess(texts)
    if _alike(likely, expected) or (latin := _latin_share(whole)) is None:
        return None
    script = _script(expected)
    if script == "Latn" and latin < 0.5:
        plain = True
    elif script not in ("Latn", None) and latin > 0.9:  # mixed speech has more Latin letters than Han characters
        plain = _has_sentences(texts)
    elif not likely or (latin >= 0.5 and not _has_sentences(texts)):
        plain = False
    elif tag:
        plain = True
    else:  # CLD2 does not know the language, and names a neighbour
        plain = latin < 0.5 and script not in (_script(likely), None)
    return (likely or _identify(whole, guess=True)) if plain and not _most_are(texts, expected, likely) else None


@cache
def can_identify() -> bool:
    """Without CLD2, only another script is noticed."""
    return find_spec("pycld2") is not None


def described(likely: str, expected: str) -> str:
    """The finding of `other_language`, to follow "the texts"."""
    return f"are not {language_name(expected)}" + (f" (they look like {language_name(likely)})" if likely else "")


def _cleaned(text: str) -> str:
    """CLD2 raises on control characters, and knows only composed letters. Capitals alone do not mark names."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    return unicodedata.normalize("NFKC", text.lower() if text.isupper() else text)


def _identify(text: str, favoured: str | None = None, guess: bool = False) -> str:
    """The main language, or "" if CLD2 is not sure. With `guess`, it answers on little evidence."""
    if not can_identify():
        return ""
    import pycld2

    hint = {"hintLanguage": favoured} if favoured else {}
    sure, _, found = pycld2.detect(text, isPlainText=True, bestEffort=guess, **hint)
    tag = found[0][1]
    return (find_code(tag) or "") if sure and tag != "un" and tag not in _NOT_BELIEVED else ""


def _agreed_guess(texts: Sequence[str]) -> str:
    """A guess at the whole, if several different texts, and most of them, each lead to the same."""
    guess, different = _identify(" ".join(texts), guess=True), set(texts)
    agreeing = sum(_alike(_identify(text, guess=True), guess) for text in different)
    return guess if agreeing >= _SEVERAL_TEXTS and 2 * agreeing > len(different) else ""


def _cld2_tag(code: str) -> str | None:
    """None for a language that CLD2 cannot identify."""
    if code == "en":
        return code
    if not can_identify():
        return None
    import pycld2

    known = set(pycld2.DETECTED_LANGUAGES)
    return next((tag for name, tag in pycld2.LANGUAGES if name in known and find_code(tag) == code), None)


def _alike(one: str, other: str) -> bool:
    return one == other or any({one, other} <= set(group.split()) for group in _KIN)


def _script(code: str) -> str | None:
    """The script that a language is usually written in, if that is on record."""
    if code == "en":
        return "Latn"
    from langcodes.data_dicts import LIKELY_SUBTAGS

    script = LIKELY_SUBTAGS[code].split("-")[1] if code in LIKELY_SUBTAGS else None
    return "Hani" if script in _HAN_SCRIPTS else script


def _latin_share(text: str) -> float | None:
    letters = [letter for letter in text if letter.isalpha()]
    latin = sum(letter.isascii() or "LATIN" in unicodedata.name(letter, "") for letter in letters)
    return latin / len(letters) if letters else None


def _has_sentences(texts: Sequence[str]) -> bool:
    """Names and borrowed words are at home in any language, so they are no evidence."""
    phrases = (re.findall(r"[^\W\d_]+", text) for text in texts)
    words = [word for phrase in phrases if len(phrase) >= _FEWEST_WORDS_IN_PHRASE for word in phrase]
    common = [word for word in words if word.islower() and len(word) > 1]
    return (
        len(set(words)) >= _FEWEST_WORDS
        and len(set(common)) >= _FEWEST_COMMON_WORDS
        and 4 * len("".join(common)) >= len("".join(words))
    )


def _most_are(texts: Sequence[str], expected: str, rival: str) -> bool:
    """Each text has one vote, so that a few long foreign lines do not outweigh many short ones."""
    own = other = 0
    favoured = _cld2_tag(rival)  # unprompted, CLD2 takes many short Spanish sentences for English
    for text in texts:
        vote = _identify(text, favoured, guess=True)
        too_short_to_tell = len(text.split()) < _FEWEST_WORDS_IN_PHRASE
        may_be_english = text.isascii() and (too_short_to_tell or not (vote and _alike(vote, rival)))
        if _alike(vote, expected) or (expected == "en" and may_be_english):
            own += 1
        elif vote or not text.isascii():
            other += 1
    return own > 0 and own >= other
