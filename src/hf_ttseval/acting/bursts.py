"""Matching detected vocal bursts with requested ones."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from hf_ttseval.acting.burst_labels import NO_BURST, plain_label

_SLACK = 1e-9


class Burst(NamedTuple):
    """`onset` is in seconds; None for a requested burst whose script does not say when."""

    label: str
    onset: float | None


def match_bursts(
    requested: Iterable[Burst], detected: Iterable[Burst], classes: Mapping[str, str], tolerance: float
) -> dict[str, float]:
    """`tp`, `fp`, `fn` and `f1` of the largest one-to-one matching of bursts that agree in class and onset."""
    wanted, found = _onsets_by_class(requested, classes), _onsets_by_class(detected, classes)
    hits = sum(_most_pairs(onsets, found.get(name, []), tolerance) for name, onsets in wanted.items())
    misses, extras = (sum(map(len, side.values())) - hits for side in (wanted, found))
    return {"tp": hits, "fp": extras, "fn": misses, "f1": f1_score(hits, extras, misses)}


def f1_score(tp: float, fp: float, fn: float) -> float:
    return 2 * tp / (2 * tp + fp + fn) if tp else 0.0


def _onsets_by_class(bursts: Iterable[Burst], classes: Mapping[str, str]) -> dict[str, list[float | None]]:
    onsets = defaultdict(list)
    for burst in bursts:
        label = plain_label(burst.label)
        if label != NO_BURST and (name := classes.get(label, label)) != NO_BURST:
            onsets[name].append(burst.onset)
    return onsets


def _most_pairs(wanted: Sequence[float | None], found: Sequence[float | None], tolerance: float) -> int:
    # All windows are equally wide, so giving each request the earliest free detection within reach is optimal.
    free = sorted((onset for onset in found if onset is not None), reverse=True)
    pairs = 0
    for onset in sorted(onset for onset in wanted if onset is not None):
        while free and onset - free[-1] > tolerance + _SLACK:
            free.pop()
        if free and free[-1] - onset <= tolerance + _SLACK:
            free.pop()
            pairs += 1
    return min(len(found), pairs + wanted.count(None))
