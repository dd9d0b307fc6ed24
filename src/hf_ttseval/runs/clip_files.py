"""Whether the audio file that a run names is still the one that was scored."""

import math
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from hf_ttseval.core.files import sha256_file
from hf_ttseval.runs.folder import Run


def scored_at(run: Run) -> float:
    """When the run was made, as a timestamp. A run that does not say is taken to be older than any file."""
    try:
        return datetime.fromisoformat(run.summary.created or "").timestamp()
    except ValueError:
        return -math.inf


def has_changed(path: str, sha256: str | None, since: float) -> bool:
    """Whether a file no longer has its digest. Hashing is slow, so only a file modified `since` then is hashed.

    Raises:
        OSError: The file is missing or cannot be read.
    """
    times = Path(path).stat()
    return bool(sha256) and max(times.st_mtime, times.st_ctime) >= since and sha256_file(Path(path)) != sha256


def changed_ids(run: Run) -> list[str]:
    """The ids of the cases whose clip was replaced after it was scored. A run is often read without its audio."""
    since, ids = scored_at(run), []
    for row in run.rows:
        with suppress(OSError):
            if row.get("audio") and has_changed(row["audio"], row.get("audio_sha256"), since):
                ids.append(row["id"])
    return ids
