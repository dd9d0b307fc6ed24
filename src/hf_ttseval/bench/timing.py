"""What a listener would notice of a stream, and percentiles over iterations."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

PERCENTILES = (50, 90, 99)


def playback(events: Sequence[tuple[float, int]], rate: int) -> dict[str, Any]:
    """Play `(arrival seconds, frames)` events from the first audio on. An underrun is a wait for the next chunk."""
    audible = [(arrival, frames / rate) for arrival, frames in events if frames]
    waits = []
    runs_dry = audible[0][0]
    for arrival, seconds in audible:
        if arrival > runs_dry:
            waits.append(arrival - runs_dry)
        runs_dry = max(runs_dry, arrival) + seconds
    return {
        "first_event_ms": 1000 * events[0][0],
        "first_audio_ms": 1000 * audible[0][0],
        "event_count": len(events),
        "audio_event_count": len(audible),
        "underruns": len(waits),
        "underrun_ms": 1000 * sum(waits),
    }


def percentiles(results: Iterable[Mapping[str, Any]]) -> dict[str, dict[str, dict[str, float]]]:
    """For each request and each time measured, its linearly interpolated percentiles over the good iterations."""
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        for key in ("wall_ms", "rtf", "first_audio_ms"):
            if not result["error"] and result.get(key) is not None:
                times[result["name"]][key].append(result[key])
    return {
        name: {key: {f"p{rank}": float(np.percentile(each, rank)) for rank in PERCENTILES} for key, each in own.items()}
        for name, own in times.items()
    }
