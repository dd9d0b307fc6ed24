"""Checking records and turning them into cases."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from hf_ttseval.audio import Clip, as_clip
from hf_ttseval.errors import InputError
from hf_ttseval.lists.case import Case
from hf_ttseval.lists.fields import match_fields

MAX_CASES = 200_000
MAX_TEXT_CHARACTERS = 20_000
MAX_ID_BYTES = 240

_CARD_TREE = "eval/en/"
_PARENTS_SEARCHED = 3
_fields_of = lru_cache(maxsize=64)(match_fields)


def to_cases(records: Iterable[tuple[str, Mapping[str, Any]]], root: Path) -> tuple[Case, ...]:
    """Cases from `(place, record)` pairs. Audio paths start at `root`."""
    cases: list[Case] = []
    places: dict[str, str] = {}
    for where, record in records:
        if len(cases) == MAX_CASES:
            raise InputError(f"{where}: the list has over {MAX_CASES:,} cases, which is the limit. Split it.")
        try:
            case = _to_case(record, root)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if case.id in places:
            raise InputError(f"{where}: the id {case.id!r} is repeated; it was first used at {places[case.id]}.")
        places[case.id] = where.rpartition(", ")[2]
        cases.append(case)
    return tuple(cases)


def check_text(text: Any) -> str:
    if not isinstance(text, str):
        raise InputError(f"the text must be a string, not {type(text).__name__}.")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_CHARACTERS:,}.")
    if re.search("[\ud800-\udfff]", text):
        raise InputError("the text holds half of a surrogate pair, which is no character.")
    return text


def check_id(value: Any) -> str:
    """An id as text. It names a file, so it cannot reach outside its folder."""
    case_id = _scalar(value, "id") or ""
    if case_id in ("", ".", "..") or re.search(r"[/\\\x00-\x1f\ud800-\udfff]", case_id):
        raise InputError(f"the id {value!r} cannot name a file. Use one without slashes or control characters.")
    if len(case_id.encode()) > MAX_ID_BYTES:
        raise InputError(f"the id is over {MAX_ID_BYTES} bytes long, too long to name a file.")
    return case_id


def comparable_id(name: str | None) -> str:
    """For matching ids with file names, whose accents macOS stores decomposed."""
    return unicodedata.normalize("NFC", name or "")


def _to_case(record: Mapping[str, Any], root: Path) -> Case:
    names = _fields_of(tuple(map(str, record)))
    values = {field: record[name] for field, name in names.items() if not _is_missing(record[name])}
    for required in ("id", "text"):
        if required not in names:
            raise InputError(f"no {required}. The fields found are: {', '.join(map(str, record))}.")
        if required not in values:
            raise InputError(f"the {required} is empty.")
    case_id = check_id(values["id"])
    prompt = _audio(values.get("prompt_audio"), root)
    return Case(
        id=case_id,
        text=check_text(values["text"] if isinstance(values["text"], str) else _scalar(values["text"], "text")),
        prompt_text=check_text(_scalar(values["prompt_text"], "prompt text") or "")
        if "prompt_text" in values
        else None,
        prompt_audio=prompt,
        target_audio=_audio(values.get("target_audio"), root) or _seed_tts_recording(case_id, prompt, root),
        lang=_scalar(values.get("lang"), "language"),
        speaker=_scalar(values.get("speaker"), "speaker"),
        extra={str(name): _plain(value) for name, value in record.items() if name not in names.values()},
    )


def _is_missing(value: Any) -> bool:
    return (
        value is None or (isinstance(value, str) and not value.strip()) or (isinstance(value, float) and value != value)
    )


def _scalar(value: Any, what: str) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"the {what} must be a string or a number, not {type(value).__name__}.")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _plain(value: Any) -> Any:
    """A field as strict JSON can hold it: NaN and binary data become null, and dates text."""
    if isinstance(value, str | int):
        return value
    encoded = json.dumps(value, default=lambda other: None if isinstance(other, bytes) else str(other))
    return json.loads(encoded, parse_constant=lambda _: None)


def _audio(value: Any, root: Path) -> Clip | None:
    if value is None:
        return None
    clip = as_clip(value)
    return clip if clip.path is None else Clip(path=_locate(str(clip.path), root))


def _locate(written: str, root: Path) -> Path:
    """Where a listed file is: from the root, else from the folders just above it, as ZipVoice's lists need.

    The mytts-en-eval lists hold their author's absolute paths, of which the part from `eval/en/` on is portable.
    """
    if "\0" in written:
        raise InputError("an audio path holds a NUL character.")
    direct = root / written
    if os.path.lexists(direct):
        return direct
    portable = written.replace("\\", "/")
    tails = [portable]
    if _CARD_TREE in portable:
        below = portable.partition(_CARD_TREE)[2]
        tails += [_CARD_TREE + below, below]
    candidates = (base / tail for base in [root, *root.parents[:_PARENTS_SEARCHED]] for tail in tails)
    return next(filter(os.path.lexists, candidates), direct)


def _seed_tts_recording(case_id: str, prompt: Clip | None, root: Path) -> Clip | None:
    """Seed-TTS keeps the real recordings in `wavs/`, beside the list and `prompt-wavs/`."""
    bases = [root, prompt.path.parent.parent] if prompt and prompt.path else [root]
    found = next(filter(os.path.lexists, (base / "wavs" / f"{case_id}.wav" for base in bases)), None)
    return Clip(path=found) if found else None
