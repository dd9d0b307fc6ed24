"""Clips that are copies of the list's real recordings, whose scores say nothing about a system."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from hf_ttseval.audio.clip import Clip
from hf_ttseval.audio.duplicates import first_copies
from hf_ttseval.runs.folder import Run
from hf_ttseval.runs.records import CaseResult


def is_copy(clip: Clip, recording: Clip) -> bool:
    """Whether `clip` is another file with the samples of `recording`. A list may name its own clips as its audio."""
    return clip != recording and first_copies([recording, clip])[clip] == recording


def audio_digests(row: Mapping[str, Any], role: Literal["audio", "prompt", "target"] = "audio") -> set[str]:
    """The digests of a clip's file and samples that the row has. Copies of a clip share at least one."""
    return {digest for column in (f"{role}_sha256", f"{role}_samples_sha256") if (digest := row.get(column))}


def is_same_clip(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether the clips of two rows have the same file or the same samples."""
    return bool(audio_digests(one) & audio_digests(other))


def copied_ids(run: Run) -> list[str]:
    """The ids of the cases whose clip is their real recording. A ground-truth run has none."""
    if run.summary.ground_truth:
        return []
    return [row.id for row in run.rows if audio_digests(row) & audio_digests(row, "target")]


def mark_copies_among(runs: Sequence[Run]) -> list[Run]:
    """Apply `with_copies_of` to each run, with the rows of any ground-truth runs among them."""
    real = [row for run in runs if run.summary.ground_truth for row in run.rows]
    return [with_copies_of(real, run) if real else run for run in runs]


def with_copies_of(real_rows: Iterable[CaseResult], run: Run) -> Run:
    """A copy of the run, with the `target_` digests set in each row whose clip is its case's clip in `real_rows`."""
    recordings = {(row.id, digest): row for row in real_rows for digest in audio_digests(row)}

    def marked(row: CaseResult) -> Mapping[str, Any]:
        for digest in sorted(audio_digests(row)):
            if real := recordings.get((row.id, digest)):
                samples = {"target_samples_sha256": real.audio_samples_sha256} if real.audio_samples_sha256 else {}
                return row | {"target_sha256": real.audio_sha256, **samples}
        return row

    return Run(run.summary, map(marked, run.rows), run.folder)


def copy_warnings(name: str, run: Run) -> Iterator[str]:
    """A warning if the run called `name` has clips that are copies of the real recordings."""
    if ids := copied_ids(run):
        yield (
            f"In {name}, the clip is the list's real recording itself in {len(ids)} of {len(run.rows)} cases "
            f"(first: {ids[0]}), so those scores do not measure the system."
        )
