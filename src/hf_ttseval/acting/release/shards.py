"""Writing audio into plain TAR shards, and the index of where each clip lies."""

import contextlib
import hashlib
import io
import sqlite3
import tarfile
from pathlib import Path
from typing import Any

from hf_ttseval.acting.release.layout import INDEX

_TABLE = """
CREATE TABLE audio (
    take_id TEXT NOT NULL, role TEXT NOT NULL, shard TEXT NOT NULL, offset INTEGER NOT NULL,
    length INTEGER NOT NULL, sha256 TEXT NOT NULL, ext TEXT NOT NULL, PRIMARY KEY (take_id, role)
)"""


def add_member(archive: tarfile.TarFile, name: str, data: bytes) -> int:
    """Append a file with no owner or time, so that packing is repeatable. Returns the offset of its data."""
    member = tarfile.TarInfo(name)
    member.size = len(data)
    archive.addfile(member, io.BytesIO(data))
    return archive.offset - len(data) - -len(data) % tarfile.BLOCKSIZE


class ShardWriter(contextlib.ExitStack):
    """A context manager. A take's clips share a shard, and a shard is closed once it has reached `shard_bytes`."""

    def __init__(self, root: Path, shard_bytes: int) -> None:
        super().__init__()
        self.names: list[str] = []
        self.rows: list[tuple[Any, ...]] = []
        self._root, self._shard_bytes = root, shard_bytes
        self._archive: tarfile.TarFile | None = None
        (root / "shards").mkdir()

    def add(self, take_id: str, clips: dict[str, tuple[bytes, str]]) -> dict[str, str]:
        """Store each role's `(bytes, extension)`, and return each role's SHA-256."""
        digests = {}
        if clips and (self._archive is None or self._archive.offset >= self._shard_bytes):
            self.close()
            self.names.append(f"shards/{len(self.names):05d}.tar")
            self._archive = self.enter_context(tarfile.open(self._root / self.names[-1], "w", encoding="utf-8"))  # noqa: SIM115
        for role, (data, extension) in clips.items():
            assert self._archive
            offset = add_member(self._archive, f"{take_id}.{role}.{extension}", data)
            digests[role] = hashlib.sha256(data).hexdigest()
            self.rows.append((take_id, role, self.names[-1], offset, len(data), digests[role], extension))
        return digests

    def write_index(self) -> None:
        with contextlib.closing(sqlite3.connect(self._root / INDEX)) as index, index:
            index.execute(_TABLE)
            index.executemany("INSERT INTO audio VALUES (?, ?, ?, ?, ?, ?, ?)", self.rows)
