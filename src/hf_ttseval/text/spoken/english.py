"""Reading an English text from left to right. At each place, the first kind that fits and has a reading is taken."""

import re
import unicodedata
from collections.abc import Callable

from hf_ttseval.text.lattice import Loose, Reading, either, optional
from hf_ttseval.text.spoken import calendar, numbers, quantities, words
from hf_ttseval.text.spoken.context import (
    AMOUNT,
    NUMBER,
    Match,
    counts_things,
    follows,
    may_be_bare,
    text_after,
    text_before,
)
from hf_ttseval.text.tables import table

Kind = tuple[re.Pattern[str], Callable[[Match], Reading | None]]

_KEPT_AS_WRITTEN = re.compile("([¼-¾⅐-⅞²³¹⁰-⁻″µ№]+)")
_ONE_FORM = str.maketrans(
    {**dict.fromkeys("‘’ʼ´`", "'"), **dict.fromkeys("‐‑‒", "-"), "º": "°", "\u00ad": None, "\u200d": None}
)


def read_english(text: str) -> Reading:
    pieces = _KEPT_AS_WRITTEN.split(text.translate(_ONE_FORM))
    text = "".join(piece if index % 2 else unicodedata.normalize("NFKC", piece) for index, piece in enumerate(pieces))
    text, place, parts = " ".join(text.split()), 0, []
    while place < len(text):
        first = text[place]
        for pattern, read in _AT_A_LETTER if first.isalpha() else _AT_A_DIGIT if first.isdecimal() else _AT_A_SIGN:
            if (match := pattern.match(text, place)) and (reading := read(match)) is not None:
                parts.append(reading)
                place = match.end()
                break
        else:
            place += 1
    return tuple(parts)


def _number(match: Match) -> Reading:
    written = match[0]
    bare = may_be_bare(match)
    if not written.isdecimal():
        return numbers.amount(written, bare)
    if written == "0":
        return either(numbers.ZERO, "nil", "love", "nothing")
    if written[0] == "0" or len(written) > 15:
        return numbers.digit_group(written)
    among_digits = re.search(r"[\d+(][ )]*$", text_before(match)) or re.match(r"[ )]+\d", text_after(match))
    ways = [numbers.whole(written, bare)]
    if (
        len(written) == 4
        and 1000 < int(written) < 2100
        and not (int(written) % 100 and counts_things(match) and int(written) < 1500)
    ):
        ways.insert(0, numbers.in_pairs(written))
    if not counts_things(match) and (len(written) > 2 or among_digits or follows(match, "before_a_label")):
        ways.append(Loose(numbers.digit_group(written)))
    return either(*ways)


def _chain(match: Match) -> Reading | None:
    """A telephone number, a code or a version. Two parts are a range, unless they are shaped like a local number."""
    groups, mark = re.split("[.-]", match[0]), match[1]
    if len(groups) == 2 and (
        mark == "." or not (groups[0][0] == "0" or [*map(len, groups)] in ([3, 4], [5, 4], [4, 6]))
    ):
        return None
    said = either("point", "dot", "" if len(groups[-1]) == 4 else None) if mark == "." else optional(Loose("dash"))
    parts = [either(numbers.digit_group(group), numbers.whole(group)) for group in groups]
    joined = tuple(piece for part in parts for piece in (said, part))[1:]
    return either(joined, (parts[0], "to", parts[1]) if len(groups) == 2 else None)


def _ordinal(match: Match) -> Reading | None:
    number = match[1].replace(",", "")
    return numbers.ordinal(int(number), may_be_bare(match)) if len(number) <= 15 else None


def _symbol(kind: str) -> Callable[[Match], Reading | None]:
    def read(match: Match) -> Reading | None:
        names = table("symbols")[kind].get(match[0].strip())
        return None if names is None else either(*names)

    return read


def _other_sign(match: Match) -> Reading | None:
    """A currency or a mathematical sign without a name still differs from another one."""
    if currency := table("currencies")["names"].get(match[0]):
        return either(
            *(form for name in currency["main"] for form in (name.split("/") if "/" in name else [name, f"{name}s"]))
        )
    return match[0] if unicodedata.category(match[0]) in ("Sc", "Sm", "No", "Nl") and match[0] not in "~|" else None


def _kinds(*kinds: tuple[str, Callable[[Match], Reading | None]]) -> list[Kind]:
    return [(re.compile(pattern), read) for pattern, read in kinds]


_BETWEEN_NUMBERS = (r"(?<=\d)( ?)[x*^:]\1(?=\d)", _symbol("between_numbers"))
_AT_A_LETTER = _kinds(
    (rf"(?=[\w+-]+[.@:]\S){words.ADDRESS}", words.address),
    _BETWEEN_NUMBERS,
    (quantities.MONEY_AFTER_SIGN, quantities.money),
    (calendar.MONTH_FIRST, calendar.named_date),
    (words.INITIALS, words.initials),
    (words.ROMAN, words.roman),
    (words.WORD, words.word),
)
_AT_A_DIGIT = _kinds(
    (rf"(?=[\w-]*[A-Za-z][\w-]*[.@]\S){words.ADDRESS}", words.address),
    (calendar.NUMERIC_DATE, calendar.numeric_date),
    (calendar.DAY_FIRST, calendar.named_date),
    (calendar.CLOCK, calendar.clock),
    (r"\d+(?:([.-])\d+)(?:\1\d+)*(?![\d/:%]|[.,]\d)", _chain),
    (rf"({NUMBER})(?i:st|nd|rd|th)\b", _ordinal),
    (calendar.DECADE, calendar.decade),
    (quantities.MONEY_BEFORE_SIGN, quantities.money),
    (quantities.HEIGHT, quantities.height),
    (quantities.MEASURE, quantities.measure),
    (quantities.INCHES, quantities.inches),
    (quantities.FRACTION, quantities.fraction),
    (calendar.CLOCK, calendar.dotted_clock),
    (AMOUNT, _number),
)
_AT_A_SIGN = _kinds(
    (r" (?![-–—x*^:])", lambda _: ""),
    (quantities.RANGE, quantities.range_dash),
    (calendar.SPAN, calendar.span),
    (quantities.POWER, quantities.power),
    (quantities.PER, quantities.per),
    (r"(?<=\b[A-G])[#♯]", lambda _: "sharp"),
    _BETWEEN_NUMBERS,
    (quantities.MONEY_AFTER_SIGN, quantities.money),
    (rf"(?<![\w.])(?=[.¼-¾⅐-⅞]){quantities.MEASURE}", quantities.measure),
    (r"(?<![\w.])\.\d+", _number),
    (quantities.FRACTION, quantities.fraction),
    (r"(?<![\w)%-])[-–−+#~](?=[$£€¥]?\.?\d)", _symbol("before_a_number")),
    (r"\S", _symbol("anywhere")),
    (r"\S", _other_sign),
)
