"""Taking local paths and secrets out of whatever is uploaded."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import get_token

from hf_ttseval.resources import API_KEY_VARIABLE

HIDDEN = "[hidden]"
_SHORTEST_SECRET = 8
#: What was said and heard. A slash in these is speech, so only tokens are removed.
_SPOKEN = re.compile(r"id|(?:prompt_|asr_)?text|(?:\w+_)?(?:hypothesis|text_normalized|hypothesis_normalized)")
_SECRET_NAME = (
    r"(?:(?:hf|hub|auth|access|api|bearer)[-_]?)?token|api[-_]?key|(?:access|secret|private)[-_]?key|secret|passw(?:or)?d"
    r"|authorization|credentials?"
)
_SECRET_KEY = re.compile(rf"(?:.*[-_. ])?(?<!eos_)(?<!bos_)(?<!pad_)(?:{_SECRET_NAME})", re.IGNORECASE)
_TOKENS = re.compile(r"\b(?:hf_[A-Za-z0-9]{16,}|hf_oauth_[\w.-]+|api_org_\w{16,}|sk-[\w-]{32,})")
_SECRETS_IN_TEXT = [
    re.compile(r"(://)[^/\s@]+(?=@)"),
    re.compile(r"(\bBearer\s+)\S+"),
    re.compile(
        rf"((?:--(?:{_SECRET_NAME})\s+|(?:{_SECRET_NAME}|[?&](?:key|sig|signature))=))[^\s&\"']+", re.IGNORECASE
    ),
]
_WORD = r"[^\s/\\\"|<>]+"
_FOLDER = rf"{_WORD}(?: (?!-|~|\w+:){_WORD}){{0,7}}[/\\]+"
# A bare slash starts a path only if two parts follow, since phonemes are written /like this/.
_ROOT = rf"(?:file://+|~/|/(?={_FOLDER}{_WORD})|[A-Za-z]:[\\/](?!/)|\\\\(?=\w))"
# Not within an address, `org/name` or `and/or`, but straight after a flag such as `-o`.
_PATH = re.compile(rf"(?:(?<![\w/\\.…~+%-])|(?<=\s-\w)){_ROOT}(?:{_FOLDER})*(?:{_WORD})?")


class Scrubber:
    """Call it on any JSON value. An absolute path keeps only its last part, as in `…/prompt.wav`."""

    def __init__(self) -> None:
        known = (get_token(), os.environ.get(API_KEY_VARIABLE))
        self._secrets = [secret for secret in known if secret and len(secret) >= _SHORTEST_SECRET]

    def __call__(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self(key): self._entry(key, each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            flags = [isinstance(each, str) and each.startswith("--") and _SECRET_KEY.fullmatch(each) for each in value]
            return [HIDDEN if flag else self(each) for flag, each in zip([False, *flags], value, strict=False)]
        if not isinstance(value, str):
            return value
        for secret in _SECRETS_IN_TEXT:
            value = secret.sub(rf"\1{HIDDEN}", value)
        return _PATH.sub(_shortened, self._without_tokens(value))

    def row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """A case's result, whose texts stay as they were scored."""
        return {
            self(key): self._without_tokens(each)
            if _SPOKEN.fullmatch(key) and isinstance(each, str)
            else self._entry(key, each)
            for key, each in row.items()
        }

    def _entry(self, key: object, value: Any) -> Any:
        is_secret = _SECRET_KEY.fullmatch(str(key)) and value and not isinstance(value, bool)
        return HIDDEN if is_secret else self(value)

    def _without_tokens(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return _TOKENS.sub(HIDDEN, text)


def _shortened(path: re.Match[str]) -> str:
    last = re.split(r"[/\\]", path[0])[-1]
    return "…/" if last == Path.home().name else f"…/{last}"
