"""Scored takes, in memory and as a folder."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hf_ttseval.acting.calibration import Calibration
from hf_ttseval.acting.take import Take
from hf_ttseval.errors import InputError
from hf_ttseval.files import PathLike, check_format, read_json, read_jsonl, to_json, to_jsonl, write_files

FORMAT = 1
KIND = "acting-scores"
RESULTS = "results.jsonl"
MEASUREMENTS_FILE = "measurements.jsonl"
SUMMARY = "summary.json"


@dataclass(frozen=True)
class ActingScores:
    """A row for each take in the order given, and the `summary` of them."""

    rows: list[dict[str, Any]] = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    takes: list[Take] = field(repr=False)
    calibration: Calibration | None = None

    @property
    def scores(self) -> list[float | None]:
        return [row["acting_reward"] for row in self.rows]

    def save(self, out: PathLike) -> None:
        """Write the folder, replacing earlier acting scores there. A failure leaves those whole."""
        check_destination(out)
        digests: dict[str, str] = {}
        # Each measurement carries its request, so that the file alone can be scored again.
        measurements = (
            {**take.to_record(), "request": row["request"]} for take, row in zip(self.takes, self.rows, strict=True)
        )
        files: dict[str, Any] = {
            RESULTS: _digested(to_jsonl(self.rows), RESULTS, digests),
            MEASUREMENTS_FILE: _digested(to_jsonl(measurements), MEASUREMENTS_FILE, digests),
        }
        if self.calibration:
            name = f"used-calibration{self.calibration.suffix}"
            files[name], digests[name] = self.calibration.content, self.calibration.sha256
        write_files(out, {**files, SUMMARY: self._summary_text(digests)})

    def _summary_text(self, digests: dict[str, str]) -> Iterator[str]:
        """Lazy, since the digests are known only once the other files are written."""
        yield to_json({**self.summary, "files": digests})


def check_destination(out: PathLike) -> None:
    """Refuse, before any work, a folder that cannot be written or whose other results would be replaced."""
    folder = Path(out).absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write in {out}: {existing} is not a writable folder. Choose another --out.")
    if present := [name for name in (RESULTS, MEASUREMENTS_FILE, SUMMARY) if (folder / name).exists()]:
        try:
            read_summary(folder)
        except InputError:
            raise InputError(
                f"{out} holds a {present[0]} that is not from acting scores. Choose another --out."
            ) from None


def read_summary(folder: Path) -> dict[str, Any]:
    summary = read_json(folder / SUMMARY) if (folder / SUMMARY).is_file() else None
    if not isinstance(summary, dict) or summary.get("kind") != KIND:
        raise InputError(f"{folder} is not a folder of acting scores. Make one with `ttseval acting score --out DIR`.")
    check_format(summary, FORMAT, folder / SUMMARY)
    return summary


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    return (row for _, row in read_jsonl(path, max_bytes=float("inf")))


def _digested(lines: Iterable[str], name: str, digests: dict[str, str]) -> Iterator[str]:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(line.encode())
        yield line
    digests[name] = digest.hexdigest()
