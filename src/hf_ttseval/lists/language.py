"""The languages that a run is scored in."""

import re
import unicodedata
from collections.abc import Sequence

from hf_ttseval.errors import InputError
from hf_ttseval.lists.case import Case

_SYNONYMS = {"english": "en", "eng": "en", "chinese": "zh", "mandarin": "zh", "cmn": "zh", "zho": "zh"}
_TEXTS_INSPECTED = 200


def language_code(written: str) -> str:
    """Whisper's code for a tag such as `en-US`, `zh_CN` or `English`."""
    code = re.split("[-_]", written.strip().lower())[0]
    code = _SYNONYMS.get(code, code)
    if not re.fullmatch("[a-z]{2,3}", code):
        raise InputError(f"Unknown language {written!r}. Give a code such as en, zh or de, in the list or with --lang.")
    return code


def list_language(cases: Sequence[Case], chosen: str | None = None) -> str:
    """`chosen` if given, else the language that the cases state, else English unless the texts plainly are not.

    Several languages are joined by `+`, and each case is then scored in its own.
    """
    if chosen:
        return language_code(chosen)
    stated = sorted({language_code(lang) for lang in {case.lang for case in cases} if lang})
    if len(stated) > 1 and (unstated := [case.id for case in cases if not case.lang]):
        raise InputError(
            f"The list mixes languages ({', '.join(stated)}), and {len(unstated)} cases state none "
            f"(first: {unstated[0]}). Give every case its lang."
        )
    if stated:
        return "+".join(stated)
    letters = [letter for case in cases[:_TEXTS_INSPECTED] for letter in case.text[:200] if letter.isalpha()]
    if 2 * sum("LATIN" not in unicodedata.name(letter, "") for letter in letters) > len(letters):
        raise InputError("The texts are not English and state no language. Name it with --lang, as in --lang zh.")
    return "en"
