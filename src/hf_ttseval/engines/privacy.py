"""Keeping credentials out of records, which end up on public cards."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hf_ttseval.files import sha256_json
from hf_ttseval.resources import API_KEY_VARIABLE

HIDDEN = "<hidden>"
_SECRET_NAME = re.compile(
    r"(^|[_.-])(key|token|auth|bearer|cookie|pass|pwd)$|(api|access|auth)_?(key|token)"
    r"|secret|passw|credential|authorization|^headers?($|\.)",
    re.IGNORECASE,
)
_URL = re.compile(r"""(\w+://)(?:[^/\s]*@)?([^\s?#]*)(?:[?#][^\s'")]*)?""")
_LONGEST_VALUE = 200
_SHORTEST_SECRET = 4


def without_credentials(text: str) -> str:
    """`text`, with each URL in it less its user, password and query."""
    return _URL.sub(r"\1\2", text)


def public_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options as JSON that can be published. A long value is cut, and ends in a digest so that a change still shows."""
    return {str(name): HIDDEN if _SECRET_NAME.search(str(name)) else _public(value) for name, value in options.items()}


def scrub(message: str, options: Mapping[str, Any]) -> str:
    """An error message without the secrets that it may quote."""
    for secret in [*_secrets(options), os.environ.get(API_KEY_VARIABLE, "")]:
        if len(secret) >= _SHORTEST_SECRET:
            message = message.replace(secret, HIDDEN)
    return without_credentials(message).encode(errors="replace").decode()


def _public(value: Any) -> Any:
    if isinstance(value, Mapping):
        return public_options(value)
    if isinstance(value, list | tuple):
        return [_public(item) for item in value]
    if value is None or isinstance(value, int) or (isinstance(value, float) and value - value == 0):
        return value
    text = without_credentials(re.sub(r" at 0x\w+", "", str(value)))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}...{sha256_json(text)[:12]}"


def _secrets(options: Mapping[str, Any], all_secret: bool = False) -> Iterator[str]:
    for name, value in options.items():
        secret = all_secret or bool(_SECRET_NAME.search(str(name)))
        if isinstance(value, Mapping):
            yield from _secrets(value, secret)
        elif secret:
            yield str(value)
