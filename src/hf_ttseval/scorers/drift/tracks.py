"""Each speaker's drift along one clip: the values, the marks and the curves."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from hf_ttseval.alignment.turns import aligned_turns
from hf_ttseval.lists.case import Case
from hf_ttseval.scorers.base import Measured
from hf_ttseval.scorers.drift import changes
from hf_ttseval.scorers.drift.changes import BEGINNING, STRETCH, ChangeLimit
from hf_ttseval.scorers.drift.windows import WINDOW_SECONDS, speaking_rates
from hf_ttseval.scorers.speaker_model import CosineScale, unit
from hf_ttseval.scorers.turn_voices import OTHER, assign_speakers
from hf_ttseval.text.tokens import join_tokens

#: The penalty scores, which also cap a clip's values.
WORST = {"voice_drift": 1.0, "rate_drift": 1.0, "loudness_drift": 60.0}

# In natural logarithms of the rate. Real readers often hurry or linger for a sentence or two, so a change must last.
_RATE_LIMIT = ChangeLimit(base=0.046, deviations=(0.14, 0.2), standard_errors=2.5, shortest=2 * STRETCH)
_RATE_OUTLIER = 0.4  # a recogniser may write many words for a noise
_LOUDNESS_LIMIT = ChangeLimit(base=5.0, deviations=(0.7, 2.0), standard_errors=3)  # in dB
MIN_WINDOWS = 2 * STRETCH
_WINDOWS_PER_POINT, _WORDS_PER_MARK = 3, 8


class _Clip:
    """A clip's windows as arrays, with the speaker of each."""

    def __init__(self, case: Case, clip: Measured) -> None:
        embedded = zip(clip.value["windows"], clip.value["embeddings"], strict=False)
        self.windows = [window | {"embedding": embedding} for window, embedding in embedded if embedding]
        self.embeddings = np.array([window["embedding"] for window in self.windows])
        self.levels = np.array([window["level"] for window in self.windows])
        self.record = clip.word_check.record if clip.word_check else None
        self.log_rates = np.log(speaking_rates(self.windows, self.record["said"] if self.record else []))
        self.turns = aligned_turns(case, clip.word_check) if clip.word_check and len(case.speakers) > 1 else []
        self.turn_of = np.array([window["turn"] for window in self.windows], int)
        self.speakers = [self.turns[turn].speaker if self.turns else case.speakers[0] for turn in self.turn_of]
        self.prompts = {speaker: unit(voice.value) for speaker, voice in clip.voices.items()}

    def wrong_turns(self, scale: CosineScale) -> list[int]:
        """The turns in the voice of another of the script's speakers. The `turns` scorer reports those."""
        if len(set(self.speakers)) < 2:
            return []
        numbers, counts = np.unique(self.turn_of, return_counts=True)
        speakers = [str(self.turns[number].speaker) for number in numbers]
        embeddings = [self.embeddings[self.turn_of == number].mean(axis=0) for number in numbers]
        prompts = {str(speaker): prompt for speaker, prompt in self.prompts.items()}
        voices = assign_speakers(speakers, embeddings, (counts * WINDOW_SECONDS).tolist(), prompts, scale)
        return [
            number
            for number, speaker, voice in zip(numbers, speakers, voices, strict=True)
            if voice not in (speaker, OTHER)
        ]

    def times(self, windows: Sequence[int] | np.ndarray) -> tuple[float, float]:
        """The time of some windows. If they are all of a turn's windows, it is the turn's."""
        first, last = self.windows[windows[0]], self.windows[windows[-1]]
        if self.turns and first["turn"] == last["turn"] and len(windows) == np.sum(self.turn_of == first["turn"]):
            return self.turns[first["turn"]].start, self.turns[first["turn"]].end
        return first["ranges"][0][0], last["ranges"][-1][1]

    def by_turn(self, windows: np.ndarray) -> Iterator[list[int]]:
        return (list(group) for _, group in groupby(windows.tolist(), self.turn_of.__getitem__))

    def first_words(self, start: float, end: float) -> str:
        if self.record is None:
            return ""
        spans = list(
            dict.fromkeys(word["span"] for word in self.record["words"] if start < word["end"] and word["start"] < end)
        )
        words = join_tokens([self.record["spans"][span] for span in spans[:_WORDS_PER_MARK]])
        return f"{words} …" if len(spans) > _WORDS_PER_MARK else words


class Track:
    """One speaker's values, marks and curves. `own` are the speaker's windows, and `right` those in no wrong turn."""

    def __init__(self, clip: _Clip, speaker: str | None, own: np.ndarray, right: np.ndarray, scale: CosineScale):
        self.values: dict[str, float] = {}
        self.marks: list[dict[str, Any]] = []
        self._clip, self._speaker, self._own = clip, speaker, own
        self._curves = {name: np.full(len(clip.windows), np.nan) for name in ("similarity", "rate", "loudness")}
        prompt = clip.prompts.get(speaker)
        # A wrong turn gets no mark here, but it must not make the speaker's voice look steady.
        self._curves["similarity"][own] = similarity = changes.voice_similarity(clip.embeddings[own], prompt)
        self._set("voice_drift", 1 - similarity)
        if len(right) >= MIN_WINDOWS:
            found = changes.voice_changes(clip.embeddings[right], prompt, scale)
            self._flag("voice_change", [part for run in found for part in clip.by_turn(right[run])])
            self._judge_loudness(right)
        if len(with_words := right[np.isfinite(clip.log_rates[right])]) >= MIN_WINDOWS:
            self._judge_rate(with_words)

    def _judge_loudness(self, windows: np.ndarray) -> None:
        levels = self._clip.levels[windows]
        self._curves["loudness"][windows] = gains = changes.from_beginning(levels, STRETCH)
        self._set("loudness_drift", gains)
        for flag, sign in (("gets_louder", 1), ("fades", -1)):
            self._flag(flag, [windows[run] for run in changes.rises(sign * levels, _LOUDNESS_LIMIT)])

    def _judge_rate(self, windows: np.ndarray) -> None:
        log_rates = changes.without_outliers(self._clip.log_rates[windows], _RATE_OUTLIER)
        self._curves["rate"][windows] = ratios = np.exp(changes.from_beginning(log_rates, BEGINNING))
        self._set("rate_drift", ratios - 1)
        for flag, sign in (("speeds_up", 1), ("slows_down", -1)):
            self._flag(flag, [windows[run] for run in changes.rises(sign * log_rates, _RATE_LIMIT)])

    def _set(self, name: str, departures: np.ndarray) -> None:
        self.values[name] = min(float(np.abs(departures).max()), WORST[name])

    def _flag(self, flag: str, stretches: Sequence[Sequence[int] | np.ndarray]) -> None:
        self.values[flag] = int(bool(stretches))
        for start, end in map(self._clip.times, stretches):
            mark = {"flag": flag, "start": start, "end": end, "words": self._clip.first_words(start, end)}
            self.marks.append(mark | {"speaker": self._speaker} if self._clip.turns else mark)

    def points(self) -> Iterator[dict[str, Any]]:
        """The curves, at one point for about every 5 s of speech."""
        for turn in self._clip.by_turn(self._own):
            for windows in np.array_split(turn, max(1, len(turn) // _WINDOWS_PER_POINT)):
                start, end = self._clip.times(windows)
                values = {name: _known_mean(curve[windows]) for name, curve in self._curves.items()}
                yield {"start": start, "end": end, "speaker": self._speaker, **values}


def speaker_tracks(case: Case, measured: Measured, scale: CosineScale) -> Iterator[Track]:
    clip = _Clip(case, measured)
    is_right = ~np.isin(clip.turn_of, clip.wrong_turns(scale))
    for speaker in case.speakers:
        if len(own := np.flatnonzero([each == speaker for each in clip.speakers])) >= MIN_WINDOWS:
            yield Track(clip, speaker, own, own[is_right[own]], scale)


def _known_mean(values: np.ndarray) -> float | None:
    known = values[np.isfinite(values)]
    return round(float(known.mean()), 3) if len(known) else None
