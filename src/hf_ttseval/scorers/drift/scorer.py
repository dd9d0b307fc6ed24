"""The `drift` scorer: one value for each clip's voice, speaking rate and loudness, with marks and curves."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from hf_ttseval.alignment.mistakes import WordCheck
from hf_ttseval.alignment.turns import aligned_turns
from hf_ttseval.core.errors import AudioError
from hf_ttseval.core.warn_once import warn_once
from hf_ttseval.lists.case import Case
from hf_ttseval.scorers.base import ClipFacts, Measured, Metric, Row, Sample, Scorer
from hf_ttseval.scorers.drift.tracks import MIN_WINDOWS, WORST, speaker_tracks
from hf_ttseval.scorers.drift.windows import WINDOW_SECONDS, find_speech
from hf_ttseval.scorers.speaker_model import SpeakerModel, SpeakerModelOptions
from hf_ttseval.text.markup import spoken_part

#: The label of each flag.
FLAGS = {
    "voice_change": "Voice changes",
    "speeds_up": "Speeds up",
    "slows_down": "Slows down",
    "fades": "Fades",
    "gets_louder": "Gets louder",
}

_MIN_SECONDS = MIN_WINDOWS * WINDOW_SECONDS
_LONG_TEXT_LETTERS = 600  # twice what the fastest speakers say in `_MIN_SECONDS`

logger = logging.getLogger(__name__)


class DriftScorer(Scorer):
    """How far each clip's worst stretch is from its reference, in voice, speaking rate and loudness. 0 is best.

    A dialogue gets the values of its worst speaker. A speaker with under 20 s of speech is not judged.
    """

    name = "drift"
    measures_after_alignment = True
    reads_voices = True
    reads_text = False
    uses_device = True
    Config = SpeakerModelOptions
    config: SpeakerModelOptions

    @cached_property
    def _model(self) -> SpeakerModel:
        return SpeakerModel(self.config, self.options)

    def metrics(self) -> list[Metric]:
        def metric(name: str, label: str, **fields: Any) -> Metric:
            return Metric(name, label, self.name, higher_is_better=False, **fields)

        return [
            metric("voice_drift", "Voice drift"),
            metric("rate_drift", "Rate drift"),
            metric("loudness_drift", "Loudness drift", unit="dB", digits=1),
            *(metric(flag, label, percent=True, shown=False, flag=flag) for flag, label in FLAGS.items()),
        ]

    def signature_fields(self) -> dict[str, str]:
        return {**self._model.signature_fields(), "window": f"{WINDOW_SECONDS}s", "v": "1"}

    def measurement_identity(self, facts: ClipFacts) -> str:
        """The cosines set only thresholds."""
        return str(self.signature.without(["speaker_cosines"]))

    def fetch(self) -> None:
        self._model.fetch()

    def load(self) -> Any:
        return self._model.load()

    def aligned_question(self, case: Case, check: WordCheck | None, facts: ClipFacts) -> list[list[float]]:
        """The time of each turn. A monologue needs no alignment, but a dialogue cannot be cut without one."""
        if len(case.speakers) < 2:
            return [[0, facts.seconds]]
        return [[turn.start, turn.end] for turn in aligned_turns(case, check)] if check else []

    def measure_samples(self, samples: Sequence[Sample]) -> list[Any]:
        return [
            self._model.embed_clip(sample.audio) if sample.question is None else self._measure(sample)
            for sample in samples
        ]

    def _measure(self, sample: Sample) -> dict[str, Any]:
        speech = find_speech(sample.audio, sample.question)
        parts = [window["ranges"] for window in speech["windows"]] if len(speech["windows"]) >= MIN_WINDOWS else []
        return {**speech, "embeddings": self._model.embed(sample.audio, parts)}

    def score(self, case: Case, clip: Measured | None, prompt: Measured | None) -> Row:
        assert clip is not None
        if any(voice.value is None for voice in clip.voices.values()):
            raise AudioError("a prompt is silent, or too short to embed")
        silences = [{"flag": "fades", "start": start, "end": end, "words": ""} for start, end in clip.value["silences"]]
        # A clip that is too short only because it broke off must not drop out of the means.
        if clip.value["seconds"] < _MIN_SECONDS and (silences or _is_long(case.text)):
            return self.floor(case) | {"flags": ["fades"] if silences else [], "marks": silences}
        tracks = list(speaker_tracks(case, clip, self._model.scale))
        values = [track.values for track in tracks]
        if silences:
            values.append({"loudness_drift": WORST["loudness_drift"], "fades": 1})
        if not tracks:
            warn_once(
                logger,
                "drift does not judge some cases. It needs about 20 s of speech by one speaker, and a dialogue must "
                "be in a language that has an aligner.",
            )
        row: Row = {
            name: max((each[name] for each in values if name in each), default=None) for name in (*WORST, *FLAGS)
        }
        marks = [*(mark for track in tracks for mark in track.marks), *silences]
        points = [point for track in tracks for point in track.points()]
        return row | {
            "drift_windows": sorted(points, key=lambda point: point["start"]) or None,
            "flags": [flag for flag in FLAGS if row[flag]],
            "marks": sorted(marks, key=lambda mark: mark["start"]),
        }

    def score_silence(self, case: Case, clip: Measured | None, prompt: Measured | None) -> Row:
        return self.floor(case)

    def floor(self, case: Case) -> Row:
        """The worst values. The case also counts towards each flag's share, so that failing lowers none of them."""
        return {**WORST, **dict.fromkeys(FLAGS, 1), "drift_windows": None}


def _is_long(text: str) -> bool:
    return sum(map(str.isalnum, spoken_part(text))) >= _LONG_TEXT_LETTERS
