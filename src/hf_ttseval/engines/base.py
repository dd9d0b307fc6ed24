"""The interface of a TTS engine, which takes a request and yields chunks of audio, and the reading of its options."""

import signal
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hf_ttseval.core.arguments import argument, is_naming_flags
from hf_ttseval.core.errors import InputError, TTSEvalError

#: The scalar settings that a request file may give, with their types.
SETTINGS: dict[str, type] = {
    "seed": int,
    "max_tokens": int,
    "temperature": float,
    "top_k": int,
    "top_p": float,
    "min_p": float,
    "repetition_penalty": float,
    "text_chunk_size": int,
    "text_chunk_mode": str,
}
#: The names that lists and engines use for a style instruction. An engine receives it under the name that it accepts.
INSTRUCTION_NAMES = ("instructions", "instruction", "instruct")


class EngineError(TTSEvalError, RuntimeError):
    """One request failed. The message is a clause that is stored as the `error` of the case."""


class EngineBusy(EngineError):
    """The server is too busy for the request. `retry_after` is the wait that it asked for, in seconds."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class EngineMisconfigured(EngineError):
    """An option or an API key is missing or wrong, so every further request would fail too."""


class EngineDisconnected(EngineError):
    """The server could not be reached, or the connection was lost before the reply ended."""


class EngineTimeout(EngineError):
    """The engine did not finish a request within the timeout."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"timed out: the engine had not finished after {seconds:g} s ({argument('timeout')})")


@dataclass(frozen=True)
class Request:
    """A text to synthesise. `fields` may hold `language`, `voice_ref`, `reference_text`, `SETTINGS` and more.

    A dialogue has `voices` and may have `voice_texts`: the path and the transcript of each speaker's prompt.
    """

    text: str
    fields: Mapping[str, Any] = field(default_factory=dict)
    #: The text with its speaker tags. An engine that accepts `voices` gets this as its `text`.
    script: str | None = None

    @property
    def seed(self) -> int | None:
        return self.fields.get("seed")

    @property
    def voice_ref(self) -> Path | None:
        """The recording of the voice to clone."""
        return Path(self.fields["voice_ref"]) if "voice_ref" in self.fields else None


@dataclass(frozen=True, eq=False)
class Chunk:
    """One event of a stream, or a whole utterance.

    `samples` are floats shaped (frames,) or (frames, channels), and may be empty.
    """

    samples: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    rate: int = 0


class CompressedFile(Chunk):
    """Audio such as MP3, which is decoded only at its end, however early its first bytes came."""


@dataclass(frozen=True)
class Ending:
    """How the synthesis of a request ended. It may follow the chunks, and is not counted as an event.

    Attributes:
        tokens: How many speech tokens were generated.
        truncated: Whether the token budget ended the speech.
        raw_reads: Whether the chunks were reads of a byte stream, whose number depends on the transport.
    """

    tokens: int | None = None
    truncated: bool | None = None
    raw_reads: bool = False


Events = Iterable[Chunk | Ending]


class Engine:
    """The base class of TTS engines. A subclass loads its model in `__init__` and implements `speak`.

    Attributes:
        family: The kind of engine.
        model: A name for the weights that can be published.
        uses: The request fields that the engine accepts, or None for all. The others are recorded as unused.
        required: The fields for which the engine has no default. A warning is logged if nothing sets one.
        needs_reference: Whether every request must have a `voice_ref`.
        streams: Whether the engine can deliver audio before it has finished the request.
        samples: Whether the engine samples randomly, so that the seed should change its output.
        tokens_per_second: Speech tokens per second of audio, used to detect that the token budget was reached.
        backend: cpu, cuda, vulkan or the like, if known.
        remote: Whether the model runs on a server, so that the memory of local processes says nothing about it.
        language: The code of the only language that the engine supports, if that is known.
    """

    family: str = "python"
    model: str = ""
    uses: Iterable[str] | None = None
    required: Iterable[str] = ()
    needs_reference: bool = False
    streams: bool = False
    samples: bool = False
    tokens_per_second: float | None = None
    backend: str | None = None
    remote: bool = False
    language: str | None = None

    def speak(self, request: Request, stream: bool) -> Events:
        """Yield the audio in order. With `stream`, yield each chunk as soon as it exists."""
        raise NotImplementedError

    def used_fields(self, stream: bool) -> Iterable[str] | None:
        """The fields that the engine accepts. Override this if streaming accepts other fields than `uses`."""
        return self.uses

    def late_ending(self) -> Ending | None:
        """How the last request ended, if finding out takes extra work. The call is not part of the timing."""
        return None

    def close(self) -> None:
        """Release the resources that `__init__` acquired."""


def engine_option(name: str, value: object = None) -> str:
    """Name an engine option in a message: `--option NAME=VALUE` on the command line, and in words in Python.

    The Python keyword is not named, because it is `options` in some functions and `engine_options` in others.
    """
    setting = name if value is None else f"{name}={value}"
    return f"--option {setting}" if is_naming_flags() else f"the engine option {setting}"


def take_option(options: dict[str, Any], name: str, kind: type, default: Any = None) -> Any:
    """Remove an option from `options` and return its value, which must be of the type `kind`."""
    value = options.pop(name, None)
    if value is None:
        return default
    if kind is str or (type(value) is int and kind is float):
        return kind(value)
    if type(value) is not kind:
        expected = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"The value of {engine_option(name)} must be {expected}, not {value!r}.", resource=name)
    return value


def describe_exit(status: int) -> str:
    """How a process ended, as the predicate of a sentence."""
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
