"""Warnings about changes to a run's clips that its scores do not show."""

from collections.abc import Iterator, Sequence
from statistics import median

from hf_ttseval.comparison.completeness import RowPair
from hf_ttseval.runs.clip_files import changed_ids
from hf_ttseval.runs.folder import Run

# Two voices often differ by less than this, so a smaller error, such as 22,050 Hz for 24,000 Hz, goes unnoticed.
_DURATION_RATIO = 1.2


def stale_clip_warnings(run: Run) -> Iterator[str]:
    """A warning if clips were replaced after they were scored, as when a later `score` into the same folder failed."""
    if ids := changed_ids(run):
        yield (
            f"{len(ids)} of the run's clips have changed since it was scored (first: {ids[0]}). "
            "This check is of the earlier clips; to check the present ones, score them again."
        )


def duration_warnings(pairs: Sequence[RowPair]) -> Iterator[str]:
    """A warning if the typical clip is much longer or shorter than its baseline."""
    durations = [(old.get("audio_seconds"), new.get("audio_seconds")) for old, new in pairs]
    ratio = median([after / before for before, after in durations if before and after] or [1])
    if max(ratio, 1 / ratio) > _DURATION_RATIO:
        yield (
            f"The median clip is {abs(ratio - 1):.0%} {'longer' if ratio > 1 else 'shorter'} than its baseline. "
            "If the speaking rate should not have changed, check the sampling rate in the files' headers."
        )
