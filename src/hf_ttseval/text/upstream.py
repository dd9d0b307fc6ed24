"""The text rules of seed-tts-eval, F5-TTS and ZipVoice, quirks included."""

import re
import string
from functools import cache
from importlib.metadata import version
from typing import Any

from zhon.hanzi import punctuation as cjk_punctuation

from hf_ttseval.files import sha256_json

_USUAL_PUNCTUATION = "57a9e376"
_ALL_PUNCTUATION = str.maketrans("", "", cjk_punctuation + string.punctuation)
_ALL_BUT_APOSTROPHE = {code: None for code in _ALL_PUNCTUATION if code != ord("'")}


def seed_tts_words(text: str) -> list[str]:
    return _split(text.translate(_ALL_BUT_APOSTROPHE).lower())


def f5_words(text: str) -> list[str]:
    return _split(text.translate(_ALL_PUNCTUATION).lower())


def seed_tts_characters(text: str) -> list[str]:
    return _split(" ".join(text.translate(_ALL_BUT_APOSTROPHE)))


def f5_characters(text: str) -> list[str]:
    return _split(" ".join(text.translate(_ALL_PUNCTUATION)))


def zipvoice_hubert_words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9']+", re.sub("[‘’]", "'", text).lower())


def versions(simplifies: bool) -> str:
    """What can move a count under the rules that use zhon's punctuation. Its usual table goes unnamed."""
    digest = sha256_json(sorted(set(cjk_punctuation)))[:8]
    names = [f"opencc-{version('opencc')}"] if simplifies else []
    return ",".join(names if digest == _USUAL_PUNCTUATION else [*names, f"zhon-{digest}"])


def to_simplified(text: str) -> str:
    return _simplifier().convert(text)


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


def _split(text: str) -> list[str]:
    # As jiwer's default does: a lone tab or newline does not separate words.
    return [word for word in re.sub(r"\s\s+", " ", text).strip().split(" ") if word]
