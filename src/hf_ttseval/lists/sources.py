"""Where the parts of the named lists lie: a Hub repository, a folder or an address."""

import os
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from hf_ttseval.downloads import url_file
from hf_ttseval.errors import InputError, UnavailableError, brief, unknown_name
from hf_ttseval.files import expand_home

_DOWNLOADS_AT_ONCE = 8
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?")

DEFAULT_SOURCES = {
    "seedtts": "zhaochenyang20/seed-tts-eval@8f5e1aa2a35d42f42e940074c1983358b9491f89",
    "lspc": "https://raw.githubusercontent.com/SWivid/F5-TTS/2ae2c9bd9b64dab2cb069c4b97e5e7673c521e01",
    "librispeech": "openslr/librispeech_asr@71cacbfb7e2354c4226d01e70d77d5fca3d04ba1",
    "lists": "VoiceHub/mytts-en-eval",
    "backup": "VoiceHub/DACFlow-EN-10k-backup",
}
#: The SHA-256 of each file that may come from outside the Hub.
URL_DIGESTS = {
    "data/librispeech_pc_test_clean_cross_sentence.lst": (
        "09811d521effa4eeb1da655f7379de97343b2f5ea86d829ec7ccb8656758a10f"
    )
}


@dataclass
class Source:
    """Files by their path in the published layout. Each method fetches only what it is asked for."""

    part: str
    location: str

    def get(self, name: str) -> Path | None:
        """The file on this machine, or None if the source has none of that name."""
        raise NotImplementedError

    def matching(self, pattern: str) -> list[str]:
        """The names in one folder that fit a pattern."""
        raise self.unavailable("an address cannot be searched")

    def get_all(self, names: Iterable[str]) -> dict[str, Path | None]:
        return {name: self.get(name) for name in names}

    def require(self, name: str) -> Path:
        if (path := self.get(name)) is None:
            raise self.unavailable(f"it has no {name}")
        return path

    def unavailable(self, cause: str) -> UnavailableError:
        return UnavailableError(
            f"The source '{self.part}' ({self.location}) cannot be used: {cause}. "
            f"Name another repository or a folder with --source {self.part}=REPO|DIR."
        )


class FolderSource(Source):
    """A folder that is the top of the layout, or any folder further down on the way to a file."""

    def get(self, name: str) -> Path | None:
        # With the folder's own name in front, `en/` serves `en/meta.lst` and never `zh/meta.lst`.
        folder, parts = Path(self.location), name.split("/")
        below = [parts[index + 1 :] for index, part in enumerate(parts[:-1]) if part == folder.name]
        candidates = [parts, *below, *([parts[-1:]] if self.part in ("lists", "lspc") else [])]
        return next(filter(Path.is_file, (folder.joinpath(*each) for each in candidates)), None)

    def matching(self, pattern: str) -> list[str]:
        inside, _, files = pattern.rpartition("/")
        folders = (Path(self.location, *inside.split("/")[depth:]) for depth in range(inside.count("/") + 2))
        names = {f"{inside}/{file.name}" for folder in folders for file in folder.glob(files)}
        return sorted(name for name in names if self.get(name))


class UrlSource(Source):
    def get(self, name: str) -> Path | None:
        if name not in URL_DIGESTS:
            raise self.unavailable(f"no digest is known for {name}, so it is not taken from an address")
        try:
            return url_file(f"{self.location}/{name}", URL_DIGESTS[name])
        except UnavailableError as error:
            raise self.unavailable(str(error)) from error


@dataclass
class HubSource(Source):
    """The first file fetched pins the commit, so the rest agree with it and need no request once cached."""

    repo: str = ""
    revision: str | None = None
    repo_type: str = "dataset"

    def get(self, name: str) -> Path | None:
        from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache

        pinned = re.fullmatch("[0-9a-f]{40}", self.revision or "")
        if pinned and try_to_load_from_cache(self.repo, name, None, self.revision, self.repo_type) is _CACHED_NO_EXIST:
            return None
        if (path := self._download(hf_hub_download, filename=name)) is not None:
            self.revision = path.parents[name.count("/")].name
        return path

    def matching(self, pattern: str) -> list[str]:
        from huggingface_hub import snapshot_download

        if (snapshot := self._download(snapshot_download, allow_patterns=[pattern])) is None:
            return []
        self.revision = snapshot.name
        names = (file.relative_to(snapshot).as_posix() for file in snapshot.glob(pattern))
        return sorted(name for name in names if fnmatch(name, pattern))

    def get_all(self, names: Iterable[str]) -> dict[str, Path | None]:
        from huggingface_hub import utils

        wanted = list(names)
        bar = utils.tqdm(desc=f"Fetching from {self.repo}", total=len(wanted), unit="file", delay=2, leave=False)
        if bars_were_on := not utils.are_progress_bars_disabled():  # or every clip would draw its own bar
            utils.disable_progress_bars()
        pool = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
        try:
            paths = [self.get(name) for name in wanted[:1]]
            for path in pool.map(self.get, wanted[1:]):
                paths.append(path)
                bar.update()
            return dict(zip(wanted, paths, strict=True))
        finally:
            pool.shutdown(cancel_futures=True)
            bar.close()
            if bars_were_on:
                utils.enable_progress_bars()

    def _download(self, fetch: Any, **what: Any) -> Path | None:
        from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

        failures = []
        # Whether VoiceHub keeps its backup as a dataset or as a model is not published.
        for repo_type in dict.fromkeys([self.repo_type, "model" if self.part == "backup" else self.repo_type]):
            try:
                path = Path(fetch(self.repo, repo_type=repo_type, revision=self.revision, **what))
            except Exception as error:  # the transport's errors differ between releases and share no base
                if isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError):
                    return None
                failures.append(error)
            else:
                self.repo_type = repo_type
                return path
        raise self.unavailable(f"{brief(failures[0])}; if it is private, run `hf auth login`") from failures[0]


def choose_sources(overrides: Mapping[str, Any] | None = None) -> dict[str, str]:
    """Each part's location: from `overrides`, else `TTSEVAL_SOURCE_<PART>`, else the default."""
    overrides = overrides or {}
    for part in overrides:
        if part not in DEFAULT_SOURCES:
            raise unknown_name("source", part, DEFAULT_SOURCES)
    return {
        part: os.fspath(overrides.get(part) or os.environ.get(f"TTSEVAL_SOURCE_{part.upper()}") or default)
        for part, default in DEFAULT_SOURCES.items()
    }


def open_source(part: str, location: str) -> Source:
    if (folder := expand_home(location)).is_dir():
        return FolderSource(part, str(folder.resolve()))
    if location.startswith(("https://", "http://")):
        return UrlSource(part, location.rstrip("/"))
    if named := _HUB_NAME.fullmatch(location):
        return HubSource(part, location, *named.groups())
    raise InputError(f"--source {part}: {location} is neither a folder nor a repository such as org/name.")
