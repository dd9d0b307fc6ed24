"""Spelling out digits in English. Words are never turned into digits, which would merge distinct mistakes."""

import re

from num2words import num2words

_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
_CURRENCIES = {"$": ("dollar", "cent", "cents"), "£": ("pound", "penny", "pence"), "€": ("euro", "cent", "cents")}
_LONGEST_CARDINAL = 15


def spell_numbers(text: str) -> str:
    """Spell out money, clock times, ordinals, decades, decimals, years, cardinals and percent in lower-case text."""
    for pattern, spell in _FORMS:
        text = pattern.sub(spell, text)
    return text.replace("%", " percent ")


def _digits(digits: str) -> str:
    return " ".join(num2words(int(digit)) for digit in digits)


def _cardinal(written: str, form: str = "cardinal") -> str:
    digits = written.replace(",", "")
    if len(digits) > _LONGEST_CARDINAL or (len(digits) > 1 and digits.startswith("0")):
        return _digits(digits)
    return num2words(int(digits), to=form)


def _year_or_cardinal(written: str) -> str:
    is_year = len(written) == 4 and 1100 <= int(written) <= 2099
    return _cardinal(written, "year" if is_year else "cardinal")


def _amount(whole: str, fraction: str | None) -> str:
    return f"{_cardinal(whole)} point {_digits(fraction)}" if fraction else _cardinal(whole)


def _money(match: re.Match[str]) -> str:
    symbol, whole, fraction, scale = match.groups()
    unit, coin, coins = _CURRENCIES[symbol]
    if scale or (fraction and len(fraction) != 2):
        return f" {_amount(whole, fraction)} {scale or ''} {unit}s "
    cents = int(fraction or 0)
    main = f"{_cardinal(whole)} {unit}{'' if whole == '1' else 's'}"
    change = f"{num2words(cents)} {coin if cents == 1 else coins}" if cents else ""
    return f" {change} " if whole == "0" and cents else f" {main} {change} "


def _clock(match: re.Match[str]) -> str:
    hour, minute, suffix = num2words(int(match[1])), int(match[2]), match[3] or ""
    if minute == 0:
        return f" {hour} {suffix or 'oclock'} "
    return f" {hour} {'oh ' if minute < 10 else ''}{num2words(minute)} {suffix} "


def _decade(match: re.Match[str]) -> str:
    return " " + re.sub("y$", "ie", _year_or_cardinal(match[1])) + "s "


_FORMS = [
    (re.compile(pattern), spell)
    for pattern, spell in [
        (rf"([$£€]) ?({_NUMBER})(?:\.(\d+))?( (?:thousand|million|billion|trillion)\b)?", _money),
        (r"(?<![\d:])([01]?\d|2[0-4]):([0-5]\d)(?![\d:])( ?(?:[ap]\.?m|o'?clock)\b)?", _clock),
        (rf"(?<!\d)({_NUMBER})(?:st|nd|rd|th)\b", lambda match: f" {_cardinal(match[1], 'ordinal')} "),
        (r"(?<![\d,.])(\d{1,3}0)'?s\b", _decade),
        (rf"(?<!\d)({_NUMBER})(?:\.(\d+)|(?= ?%))", lambda match: f" {_amount(match[1], match[2])} "),
        (_NUMBER, lambda match: f" {_year_or_cardinal(match[0])} "),
    ]
]
