"""The base class of our `evaluate` modules. It validates inputs, and leaves no state behind after an error."""

import contextlib
import functools
import inspect
import logging
from collections.abc import Collection, Iterable, Mapping, Sized
from pathlib import Path
from typing import Any, ClassVar

import datasets
import evaluate

from hf_ttseval.audio import Clip, as_clips
from hf_ttseval.audio.clip import with_content
from hf_ttseval.core.errors import InputError, unknown_name
from hf_ttseval.core.version import __version__
from hf_ttseval.lists.records import check_text
from hf_ttseval.modules.install import ModuleKeywords
from hf_ttseval.runs.destination import IDENTITY
from hf_ttseval.scorers.registry import scorer_classes

# `datasets.Audio()` is not used, because it needs torchcodec and alters samples.
CLIP_FEATURE = {"path": datasets.Value("large_string"), "bytes": datasets.Value("large_binary")}
TEXT_FEATURE = datasets.Value("large_string")

#: The summary entries that describe a run's folder and list. A module has neither, so its result omits them.
RUN_FOLDER_ENTRIES = ("format", "metrics", "created", "versions", *IDENTITY)

_PLURALS = {name: f"{name}s" for name in ("prediction", "reference", "prompt", "transcript", "recording")}
_INPUT_NAMES = tuple(_PLURALS.values())
_EVALUATE_ARGUMENTS = {*inspect.signature(evaluate.EvaluationModule.__init__).parameters, "hash"}

logger = logging.getLogger(__name__)


def encode_clips(
    values: Any, sampling_rate: int | None, name: str = "predictions", gaps: bool = False
) -> list[dict[str, Any]]:
    """Convert clips of any form to values of `CLIP_FEATURE`. With `gaps`, None gives a value without path or bytes."""
    clips = as_clips(values, sampling_rate, name, gaps)
    return [{"path": clip.path and str(clip.path.absolute()), "bytes": clip.data} for clip in clips]


def decode_clip(stored: Mapping[str, Any]) -> Clip:
    return Clip(path=Path(stored["path"]) if stored["path"] else None, data=stored["bytes"])


def _with_file_content(stored: Any) -> Any:
    """A stored value, with the bytes of its file if it is a clip."""
    return {**stored, "bytes": with_content(decode_clip(stored)).data} if isinstance(stored, dict) else stored


def read_texts(inputs: Mapping[str, Any], name: str) -> list[str]:
    """The input called `name`, validated as a list of texts."""
    values = inputs[name]
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        cause = f"{name} must be a list with one entry for each case, not {type(values).__name__}."
        raise InputError(cause, resource=name)
    texts = list(values)
    for index, text in enumerate(texts):
        try:
            check_text(text)
        except InputError as error:
            raise InputError(f"{name}[{index}]: {error.cause}", error.remedy, resource=name) from None
    return texts


def check_lengths(inputs: Mapping[str, Sized]) -> None:
    if len({len(values) for values in inputs.values()}) > 1:
        counts = " and ".join(f"{len(values)} {name}" for name, values in inputs.items())
        raise InputError(f"The inputs differ in length: {counts}.")


def _is_module_option(name: str) -> bool:
    """Whether any module, or any installed scorer, has an option of this name."""
    return name in ModuleKeywords.__annotations__ or any(name in cls.Config.names() for cls in scorer_classes())


class Module(evaluate.Metric):
    """A subclass declares its stored `columns`, fills them in `_encode` and scores them in `_score`.

    `evaluate.combine` passes every input and option to every module, so a module picks out those that it needs.
    Options given to `load` apply to every `compute`.
    """

    columns: ClassVar[dict[str, Any]]
    citation_text: ClassVar[str] = ""
    # These attributes belong to evaluate's class, and `_reset` clears them.
    writer: Any
    cache_file_name: Any
    file_paths: Any
    filelock: Any
    filelocks: Any

    # The constructor takes the arguments of evaluate's class as well as the module's options.
    @functools.wraps(evaluate.EvaluationModule.__init__)  # type: ignore[misc]
    def __init__(self, config_name: str | None = None, *arguments: Any, **keywords: Any) -> None:
        if config_name not in (None, "default"):
            raise InputError(
                f"This module has no config {config_name!r}.",
                "Give options by name, as in protocol='f5-tts'.",
                resource="config_name",
            )
        own = {name: keywords.pop(name) for name in list(keywords) if name not in _EVALUATE_ARGUMENTS}
        self._sampling_rate = own.pop("sampling_rate", None)
        if unknown := [name for name in own if name not in self._option_names()]:
            raise unknown_name("option", unknown[0], self._option_names())
        self._defaults, self._warned_options = own, set[str]()
        super().__init__(config_name, *arguments, **keywords)

    def _option_names(self) -> Collection[str]:
        raise NotImplementedError

    def _encode(self, inputs: Mapping[str, Any], sampling_rate: int | None) -> dict[str, list[Any]]:
        """Check the given inputs (`predictions`, `references` and the like) and return the columns."""
        raise NotImplementedError

    def _score(self, columns: Mapping[str, list[Any]], options: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def _info(self) -> evaluate.MetricInfo:
        summary, _, usage = (self.__doc__ or "").partition("\n")
        return evaluate.MetricInfo(
            description=summary,
            citation=self.citation_text,
            inputs_description=usage,
            features=datasets.Features(self.columns),
            license="Apache-2.0",
        )

    def add(self, *, sampling_rate: int | None = None, **inputs: Any) -> None:
        """Add one case, to be scored by the next `compute`."""
        batch = {_PLURALS.get(name, name): [value] for name, value in inputs.items() if value is not None}
        self.add_batch(sampling_rate=sampling_rate, **batch)

    def add_batch(self, *, sampling_rate: int | None = None, **inputs: Any) -> None:
        """Add several cases, to be scored by the next `compute`. A rejected batch adds nothing.

        Audio files are read now, because a loop may overwrite or delete them before it calls `compute`.
        """
        self._store(inputs, sampling_rate, read_files=True)

    def _store(self, inputs: Mapping[str, Any], sampling_rate: int | None, read_files: bool) -> None:
        if unknown := [name for name in inputs if name not in _INPUT_NAMES]:
            raise InputError(f"'{unknown[0]}' is not an input.", "Pass options to compute().", resource=unknown[0])
        given = {name: value for name, value in inputs.items() if value is not None}
        columns = self._encode(given, sampling_rate or self._sampling_rate)
        check_lengths(columns)
        if read_files:
            columns = {name: list(map(_with_file_content, values)) for name, values in columns.items()}
        if any(columns.values()):
            super().add_batch(**columns)

    def compute(self, *, sampling_rate: int | None = None, **keywords: Any) -> dict[str, Any] | None:
        """Score the given cases and any that were added before. The module is empty afterwards, even after an error."""
        inputs = {name: value for name in _INPUT_NAMES if (value := keywords.pop(name, None)) is not None}
        try:
            if inputs:
                self._store(inputs, sampling_rate, read_files=False)
            if self.writer is None:
                raise InputError(
                    "There is nothing to score.", "Pass predictions, or add some first.", resource="predictions"
                )
            return super().compute(options=self._resolve_options(keywords))
        except BaseException:
            self._reset()
            raise

    def _compute(self, *, options: dict[str, Any], **columns: list[Any]) -> dict[str, Any]:  # type: ignore[override]
        return {**self._score(columns, options), "ttseval_version": __version__}

    def _resolve_options(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """This module's options among the keywords of `compute`, on top of those that were given to `load`."""
        options = {name: value for name, value in keywords.items() if value is not None}
        foreign = [name for name in options if name not in self._option_names()]
        self._warn_of_foreign_options(foreign)
        return self._defaults | {name: value for name, value in options.items() if name not in foreign}

    def _warn_of_foreign_options(self, names: Collection[str]) -> None:
        """Warn once about each option of another module, which `combine` gives to all. Refuse an unknown option."""
        for name in names:
            if not _is_module_option(name):
                raise unknown_name("option", name, self._option_names())
            if name not in self._warned_options:
                logger.warning("%s does not use the option %s, which belongs to another module.", self.name, name)
        self._warned_options.update(names)

    def _reset(self) -> None:
        """Drop the cases that were added, with their cache files and locks."""
        if self.writer is not None:
            self.writer.close()
        files = [self.cache_file_name, *(self.file_paths or [])]
        locks = [self.filelock, *(self.filelocks or [])]
        self.writer = self.buf_writer = self.data = self.selected_feature_format = None
        self.cache_file_name = self.filelock = self.file_paths = self.filelocks = None
        for file, lock in zip(files, locks, strict=True):
            if file and lock and lock.is_locked:
                with contextlib.suppress(OSError):
                    Path(file).unlink()
                lock.release(force=True)
