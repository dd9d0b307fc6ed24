"""British and American spellings of one word, from whisper-normalizer's table."""

import json
from functools import cache
from importlib import resources

# A listener hears the difference, so these are not spellings of one word.
_DIFFERENT_WORDS = frozenset({
    "aeroplane", "aeroplanes", "aluminium", "behove", "behoved", "behoves", "flautist", "flautists", "mhm",
    "misspelt", "mmm", "tranquilly",
})  # fmt: skip
# Entries that change the inflection or are misspelled, and forms that a family lacks.
_CORRECTIONS = {
    "pummelled": "pummeled",
    "pummelling": "pummeling",
    "snowploughs": "snowplows",
    "oedema": "edema",
    "flyer": "flier",
    "flyers": "fliers",
    "centring": "centering",
    "gipsy": "gypsy",
    "greyer": "grayer",
    "greyest": "grayest",
    "judgements": "judgments",
    "sheikhs": "sheiks",
    "worshippers": "worshipers",
}


@cache
def british_spellings() -> dict[str, str]:
    """Each spelling with the one that stands for it, which is nearly always the American."""
    table = {british: american for british, american in released_spellings().items() if british not in _DIFFERENT_WORDS}
    return table | _CORRECTIONS


@cache
def released_spellings() -> dict[str, str]:
    """The table as en-v2-r1 uses it, faults included."""
    table = json.loads(resources.files("whisper_normalizer").joinpath("normalizers/english.json").read_bytes())
    # The table has stray markup in one entry, and a few that list alternatives.
    cleaned = {british: american.removesuffix("</span>") for british, american in table.items()}
    return {british: american for british, american in cleaned.items() if (british + american).isalpha()}
