"""Planting a change of voice, loudness or speaking rate in a long recording at 16 kHz."""

import random
import subprocess
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from hf_ttseval.audio import MODEL_RATE
from hf_ttseval.audio.levels import frame_levels, loud_level

LEVEL_DB, RATE_CHANGE, SEMITONES = 10, 0.25, 4
_RAMP_STEPS = 10


class Planted(NamedTuple):
    """A changed recording. `start` and `end` are the change's times in `wave`."""

    flag: str
    kind: str
    wave: np.ndarray
    start: float
    end: float


def other_voice(wave: np.ndarray, other: np.ndarray, label: str, rng: random.Random) -> Iterator[Planted]:
    """Another speaker replaces a stretch, at the same loudness."""
    other = other * np.float32(loud_level(frame_levels(wave, 320)) / loud_level(frame_levels(other, 320)))
    seconds = len(wave) / MODEL_RATE
    for kind, length in (("10 s", 10), ("30 s", 30), ("to the end", rng.uniform(20, 90))):
        start = seconds - length if kind == "to the end" else rng.uniform(15, seconds - length)
        first, count = int(start * MODEL_RATE), int(length * MODEL_RATE)
        changed, offset = wave.copy(), rng.randrange(len(other) - count)
        changed[first : first + count] = other[offset : offset + count]
        yield Planted("voice_change", f"{label}, {kind}", changed, start, start + length)


def gliding_voice(wave: np.ndarray, rng: random.Random) -> Iterator[Planted]:
    """Pitch and formants move steadily from the start, by resampling."""
    steps = 2 ** (np.linspace(0, rng.choice([-1, 1]) * SEMITONES / 12, len(wave)))
    places = np.cumsum(steps)
    changed = np.interp(places[places < len(wave)], np.arange(len(wave)), wave).astype(np.float32)
    yield Planted("voice_change", f"gradual, {SEMITONES} semitones", changed, 0, len(changed) / MODEL_RATE)


def _shapes(seconds: float, rng: random.Random) -> Iterator[tuple[str, list[float], list[float]]]:
    """Each shape's name, the edges of its steps in seconds, and the share of the full change in each step."""
    start = rng.uniform(0.25, 0.75) * seconds
    yield "sudden, to the end", [start, seconds], [1]
    start = rng.uniform(30, seconds - 40)
    yield "sudden, for 30 s", [start, start + 30], [1]
    ramp = np.linspace(0, 1, _RAMP_STEPS + 1)[1:].tolist()
    start = rng.uniform(0.2, 0.4) * seconds
    yield "gradual over 45 s, then held", [*np.linspace(start, start + 45, _RAMP_STEPS).tolist(), seconds], ramp
    yield "gradual over the whole clip", np.linspace(0, seconds, _RAMP_STEPS + 2)[1:].tolist(), ramp


def level_changes(wave: np.ndarray, rng: random.Random) -> Iterator[Planted]:
    for flag, gain in (("fades", -LEVEL_DB), ("gets_louder", LEVEL_DB)):
        for kind, edges, shares in _shapes(len(wave) / MODEL_RATE, rng):
            changed = wave.copy()
            for (start, end), share in zip(pairwise(edges), shares, strict=True):
                changed[round(start * MODEL_RATE) : round(end * MODEL_RATE)] *= 10 ** (gain * share / 20)
            yield Planted(flag, kind, changed, edges[0], edges[-1])


def rate_changes(wave: np.ndarray, shapes: range, rng: random.Random) -> Iterator[Planted]:
    """A faster and a slower copy in each of the chosen shapes. FFmpeg's atempo keeps the pitch."""
    for (flag, change), shape in product((("speeds_up", RATE_CHANGE), ("slows_down", -RATE_CHANGE)), shapes):
        kind, edges, shares = list(_shapes(len(wave) / MODEL_RATE, rng))[shape]
        times = [0, *edges, len(wave) / MODEL_RATE]
        factors = [1, *(1 + change * share for share in shares), 1]
        moved = np.cumsum([0, *np.diff(times) / factors]).tolist()
        yield Planted(flag, kind, _with_tempo(wave, times, factors, moved), moved[1], moved[-2])


def _with_tempo(wave: np.ndarray, times: list[float], factors: list[float], moved: list[float]) -> np.ndarray:
    """Each step is padded or cut to its exact length, which atempo misses by some milliseconds."""
    steps = [
        f"[0]atrim={start}:{end},asetpts=N/SR/TB,atempo={factor},apad,atrim=0:{length}[s{number}];"
        for number, ((start, end), factor, length) in enumerate(
            zip(pairwise(times), factors, np.diff(moved), strict=True)
        )
        if end > start
    ]
    graph = "".join([*steps, *(f"[s{number}]" for number in range(len(steps))), f"concat={len(steps)}:v=0:a=1"])
    raw = ["-f", "f32le", "-ar", str(MODEL_RATE), "-ac", "1"]
    command = ["ffmpeg", "-v", "error", *raw, "-i", "-", "-filter_complex", graph, *raw, "-"]
    return np.frombuffer(subprocess.run(command, input=wave.tobytes(), capture_output=True, check=True).stdout, "f4")
