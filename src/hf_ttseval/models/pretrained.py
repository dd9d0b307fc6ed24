"""A model given by Hub name or folder, pinned to the exact files that a signature names."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hf_ttseval.downloads import file_digest, hub_file
from hf_ttseval.errors import InputError, UnavailableError, why_not_fetched
from hf_ttseval.files import PathLike, sha256_json

_SETTINGS = ("*.json", "*.txt", "*.yaml")
# In order of preference, so that one set of weights is fetched from a repository that holds several.
_WEIGHTS = (
    ("model.safetensors", "model-*.safetensors"),
    ("model.bin", "pytorch_model.bin", "pytorch_model-*.bin", "*.ckpt"),
)


@dataclass(frozen=True)
class Pretrained:
    """`label` is `name@commit` for a Hub model and `local@digest` for a folder, whose path stays private."""

    label: str
    folder: Path
    repo: str | None = None
    settings: tuple[str, ...] = _SETTINGS
    weights: tuple[tuple[str, ...], ...] = _WEIGHTS

    @classmethod
    def resolve(cls, model: PathLike, flag: str, config: str = "config.json") -> "Pretrained":
        """Pin `org/name`, `org/name@revision` or a folder, fetching only `config`. Errors blame `flag`."""
        folder = Path(model).expanduser()
        if folder.is_dir():
            if not (folder / config).is_file():
                raise InputError(f"{flag}: {folder} has no {config}, so it is not a saved model.")
            return cls("", folder)._labelled_by_content()
        repo, _, revision = os.fspath(model).partition("@")
        try:
            snapshot = hub_file(repo, config, revision=revision or None).parent
        except UnavailableError as error:
            raise UnavailableError(
                f"The model {model} is not a folder, and this cannot be fetched: {error}. "
                f"Check the name and the connection, or give {flag} another model or a folder."
            ) from error
        return cls(f"{repo}@{snapshot.name[:12]}", snapshot, repo)

    def with_files(self, settings: Sequence[str] = (), weights: Sequence[str] = ()) -> "Pretrained":
        """For a model with further `settings` files, or `weights` under other names: to be fetched and signed."""
        wider = replace(self, settings=(*self.settings, *settings), weights=((*weights,),) if weights else self.weights)
        return wider if self.repo else wider._labelled_by_content()

    def file(self, name: str) -> Path | None:
        """One file of this revision, fetched alone; None if the model has no such file."""
        if (self.folder / name).is_file():
            return self.folder / name
        if self.repo is None:
            return None
        from huggingface_hub import try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

        if not isinstance(try_to_load_from_cache(self.repo, name, revision=self.folder.name), str | None):
            return None  # the cache remembers that there is none
        try:
            return hub_file(self.repo, name, revision=self.folder.name)
        except UnavailableError as error:
            cause = error.__cause__
            if isinstance(cause, EntryNotFoundError) and not isinstance(cause, LocalEntryNotFoundError):
                return None
            raise UnavailableError(f"Cannot fetch {error}. Run `ttseval download` with a connection.") from error

    def fetch(self) -> Path:
        """The folder, with the weights in it."""
        if self.repo is None:
            return self.folder
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

        for patterns in self.weights:
            # A bar for a model that is already here would be noise.
            quiet = self._has(patterns) and not are_progress_bars_disabled()
            try:
                if quiet:
                    disable_progress_bars()
                snapshot_download(self.repo, revision=self.folder.name, allow_patterns=[*self.settings, *patterns])
            except Exception as error:  # the transport's errors differ between releases and share no base
                raise UnavailableError(f"Cannot download {self.label} ({why_not_fetched(error)}).") from error
            finally:
                if quiet:
                    enable_progress_bars()
            if self._has(patterns):
                return self.folder
        raise UnavailableError(f"{self.label} has no weights in the cache. Run `ttseval download` with a connection.")

    def _labelled_by_content(self) -> "Pretrained":
        patterns = [pattern for group in (self.settings, *self.weights) for pattern in group]
        files = {file for pattern in patterns for file in self.folder.glob(pattern)}
        return replace(self, label=f"local@{sha256_json({file.name: file_digest(file) for file in files})[:12]}")

    def _has(self, patterns: Sequence[str]) -> bool:
        return any(file for pattern in patterns for file in self.folder.glob(pattern))
