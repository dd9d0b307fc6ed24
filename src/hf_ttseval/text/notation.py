"""English notation that en-v2 reads since revision 2, rewritten so that `spell_numbers` can finish it."""

import re
import unicodedata

from num2words import num2words

from hf_ttseval.text.symbols import CURRENCY, FRACTION, LEADING_POINT, POWER

# `spell_numbers` reads dollars, pounds and euros, with their coins. A symbol that is not here stays a word of its own.
_CURRENCY_NAMES = {
    "$": ("dollar", "dollars"),
    "£": ("pound", "pounds"),
    "€": ("euro", "euros"),
    "¢": ("cent", "cents"),
    "¥": ("yen", "yen"),
    "₹": ("rupee", "rupees"),
    "₨": ("rupee", "rupees"),
    "₩": ("won", "won"),
    "₽": ("ruble", "rubles"),
    "₺": ("lira", "lira"),
    "₪": ("shekel", "shekels"),
    "₫": ("dong", "dong"),
    "₱": ("peso", "pesos"),
    "₦": ("naira", "naira"),
    "₴": ("hryvnia", "hryvnias"),
    "₸": ("tenge", "tenge"),
    "₵": ("cedi", "cedis"),
    "฿": ("baht", "baht"),
    "৳": ("taka", "taka"),
    "₿": ("bitcoin", "bitcoins"),
}
_AMOUNT = r"\d+(?:,\d{3})*(?:\.\d+)?(?: (?:thousand|million|billion|trillion)\b)?"
# One pass from the left, so that a symbol belongs to one number. In "5 $10 bills" it goes with the one it touches.
_MONEY = re.compile(
    rf"({CURRENCY}) ?({_AMOUNT})"
    rf"|(?<!\d)({_AMOUNT})(?: (?!. \d[\d.,]*(?![\d.,]| ?{CURRENCY})))?({CURRENCY})(?!\d)"
)
_POWERS = {"²": "squared", "³": "cubed"}
_PARTS = {2: ("half", "halves"), 4: ("quarter", "quarters")}

_ONES = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_TEENS = ["eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
_ONE = "|".join(_ONES)
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_TWO_DIGITS = "|".join(["ten", *_TEENS, _TENS])
_SCALES = "hundred|thousand|million|billion|trillion"
NUMBER_WORD = f"(?:zero|{_ONE}|{_TWO_DIGITS}|{_SCALES})"
_THOUSANDS = re.compile(
    rf"\b(?P<larger>(?:{_SCALES}|{_TENS}|point) )?"
    rf"(?:one thousand (?P<hundreds>{_ONE}) hundred\b(?: (?:(?P<tens>{_TWO_DIGITS})|(?P<ones>{_ONE}))\b)?"
    rf"|two thousand(?= (?:{_TWO_DIGITS})\b))"
)


def read_notation(marked: str) -> str:
    """Put words for fractions, powers and currencies, in a text that `mark_symbols` has seen."""
    text = LEADING_POINT.sub("0.", marked)
    text = re.sub(r"(?<![\d,])\d\d?(?:,\d\d)+,\d{3}(?!\d)", lambda match: match[0].replace(",", ""), text)
    text = re.sub(r"(?<!\d)(?<!\d,)([12]),(\d{3})(?!,?\d)", r"\1\2", text)
    text = re.sub(rf"(?:(?<=\d)([ -]+))?{FRACTION.pattern}(?:(?:rd|th)s?\b)?", _fraction, text)
    text = _MONEY.sub(_money, POWER.sub(_power, text))
    # What is left of these stands beside no number.
    return re.sub(rf"{CURRENCY}(?!\d)", lambda match: f" {_name(match[0], plural=True)} ", text)


def one_reading(words: str) -> str:
    """Bring the readings of one written number together, in words joined by spaces."""
    words = re.sub(rf"\bnegative (?={NUMBER_WORD}\b|point (?:zero|{_ONE})\b)", "minus ", words)
    words = re.sub(rf"\bzero (?=point (?:zero|oh|{_ONE})\b)", "", words)
    return _THOUSANDS.sub(_as_year, words)


def _as_year(match: re.Match[str]) -> str:
    # 1,990 equals 1990, and 1990 is "nineteen ninety", so the cardinal has to take that form too.
    if match["larger"]:
        return match[0]
    if not match["hundreds"]:
        return "twenty"
    rest = match["tens"] or (f"oh {match['ones']}" if match["ones"] else "hundred")
    return f"{_TEENS[_ONES.index(match['hundreds'])]} {rest}"


def _fraction(match: re.Match[str]) -> str:
    after_whole, above, below = match.groups()
    if len(below) > 2 or int(below) < 2:
        return f" {above} over {below} "
    ordinal = num2words(int(below), to="ordinal")
    one, several = _PARTS.get(int(below), (ordinal, f"{ordinal}s"))
    if above != "1":
        return f" {'and' if after_whole else ''} {above} {several} "
    return f" and {'an' if one.startswith('e') else 'a'} {one} " if after_whole else f" one {one} "


def _power(match: re.Match[str]) -> str:
    exponent = unicodedata.normalize("NFKC", match[0]).replace("−", "minus ").replace("+", "")
    return f" {_POWERS.get(match[0], f'to the power of {exponent}')} "


def _money(match: re.Match[str]) -> str:
    symbol, amount = match[1] or match[4], match[2] or match[3]
    return f" {symbol}{amount}" if symbol in "$£€" else f" {amount} {_name(symbol, plural=amount != '1')} "


def _name(symbol: str, plural: bool) -> str:
    return _CURRENCY_NAMES.get(symbol, (symbol, symbol))[plural]
