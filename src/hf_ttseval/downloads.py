"""Fetching files from the Hub or a URL, and knowing a large file's digest without reading it twice."""

import contextlib
import os
import tempfile
from pathlib import Path

from hf_ttseval.errors import InputError, UnavailableError, brief, why_not_fetched
from hf_ttseval.files import sha256_file, sha256_json, write_file
from hf_ttseval.resources import cache_dir

_REMEMBERED_FROM_BYTES = 2**24


def hub_file(repo: str, filename: str, repo_type: str = "model", revision: str | None = None) -> Path:
    """One file of a Hub repository, through the Hub's own cache."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repo, filename, repo_type=repo_type, revision=revision))
    except Exception as error:  # the transport's errors differ between releases and share no base
        raise UnavailableError(f"{repo}/{filename} on the Hub ({why_not_fetched(error)})") from error


def url_file(url: str, sha256: str) -> Path:
    """A file from outside the Hub, kept in our cache once its digest has matched."""
    target = cache_dir() / "downloads" / sha256 / url.rsplit("/", 1)[-1]
    if target.is_file():
        return target
    import requests
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE or os.environ.get("TTSEVAL_HUB_ONLY", "0") != "0":
        raise UnavailableError(f"{url} (not tried: HF_HUB_OFFLINE or TTSEVAL_HUB_ONLY is set)")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=target.parent) as folder,
            requests.get(url, stream=True, timeout=60) as reply,
        ):
            reply.raise_for_status()
            partial = Path(folder) / target.name
            with partial.open("wb") as file:
                file.writelines(reply.iter_content(2**20))
            if (found := sha256_file(partial)) != sha256:
                raise UnavailableError(f"{url} (its SHA-256 is {found}, not {sha256})")
            return partial.replace(target)
    except OSError as error:
        raise UnavailableError(f"{url} ({brief(error)})") from error


def file_digest(path: Path) -> str:
    """A file's SHA-256. For a large file it is remembered until the file is touched in any way."""
    status = path.stat()
    if status.st_size < _REMEMBERED_FROM_BYTES:
        return sha256_file(path)
    state = [str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    note = cache_dir() / "digests" / sha256_json(state)
    with contextlib.suppress(OSError):
        if len(digest := note.read_text()) == 64:
            return digest
    digest = sha256_file(path)
    with contextlib.suppress(InputError):  # a read-only cache only costs time
        write_file(note, digest)
    return digest
