"""A plain rule for any script."""

import unicodedata

_APOSTROPHES = "'‘’ʼ"


def fold(text: str) -> str:
    """NFKC and case folding, with one kind of apostrophe."""
    # NFKC would turn an acute accent typed as an apostrophe into a space and a combining mark.
    folded = unicodedata.normalize("NFKC", text.replace("´", "'")).casefold()
    return folded.translate({ord(mark): "'" for mark in _APOSTROPHES})


def split_words(folded: str) -> list[str]:
    """Runs of letters, digits and combining marks. Apostrophes and invisible format characters are deleted."""
    return "".join(map(_keep, folded)).split()


def unicode_words(text: str) -> list[str]:
    return split_words(fold(text))


def unicode_characters(text: str) -> list[str]:
    """For scripts written without spaces."""
    return list("".join(unicode_words(text)))


def _keep(character: str) -> str:
    category = unicodedata.category(character)
    if character == "'" or (category == "Cf" and character != "\u200b"):
        return ""
    return character if category[0] in "LMN" else " "
