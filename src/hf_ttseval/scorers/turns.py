"""The `turns` scorer: whether each turn of a dialogue is in its speaker's voice."""

import logging
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import permutations
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from rapidfuzz.distance import Levenshtein

from hf_ttseval.alignment.mistakes import WordCheck
from hf_ttseval.alignment.turns import Turn, aligned_turns
from hf_ttseval.core.errors import AudioError
from hf_ttseval.core.options import option
from hf_ttseval.core.warn_once import warn_once
from hf_ttseval.lists.case import Case
from hf_ttseval.lists.script import SPEAKER_TAG, speaker_name
from hf_ttseval.scorers.base import ClipFacts, Measured, Metric, Row, Sample, Scorer
from hf_ttseval.scorers.similarity import MIN_EXCERPT_SECONDS
from hf_ttseval.scorers.speaker_model import SpeakerModel, SpeakerModelOptions
from hf_ttseval.scorers.turn_voices import assign_speakers
from hf_ttseval.text.markup import spoken_part
from hf_ttseval.text.tokens import join_tokens

WRONG_SPEAKER = "wrong_speaker"
# A word in the wrong voice is a deletion for one speaker and an insertion for another.
_ERRORS_PER_WRONG_WORD = 2
_PROMPTS_OF_ONE_VOICE = 0.9  # as a share of the way from different speakers to the same speaker
# Counts the words of a failed case, which has no alignment. A Han or kana character is a word, as in the alignment.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|(?:(?![\u3040-\u30ff\u3400-\u9fff])[\w'])+")

logger = logging.getLogger(__name__)


class TurnsOptions(SpeakerModelOptions):
    """The `Config` of the `turns` scorer."""

    min_turn_seconds: Annotated[float, Field(ge=MIN_EXCERPT_SECONDS)] = option(
        1.5, "A shorter turn is counted as too short to judge."
    )


class TurnsScorer(Scorer):
    """The share of turns in the right voice, their similarity to the prompts, and the word errors of each speaker.

    A case with fewer than two speakers has no values. A turn that the audio lacks is a wrong turn.
    """

    name = "turns"
    measures_after_alignment = True
    reads_voices = True
    reads_text = False
    uses_device = True
    Config = TurnsOptions
    config: TurnsOptions

    @cached_property
    def _model(self) -> SpeakerModel:
        return SpeakerModel(self.config, self.options)

    def metrics(self) -> list[Metric]:
        def pooled(name: str, label: str, better: bool | None, top: str, bottom: str, percent: bool = True) -> Metric:
            return Metric(name, label, self.name, better, percent, numerator=top, denominator=bottom)

        return [
            pooled("turn_accuracy", "Turn accuracy", True, "right_turns", "judged_turns"),
            pooled("turn_similarity", "Turn similarity", True, "turn_similarity_sum", "prompted_turns", percent=False),
            pooled("cpwer", "cpWER", False, "cp_errors", "cp_words"),
            pooled("turns_not_judged", "Turns not judged", None, "unjudged_turns", "turn_count"),
            Metric(WRONG_SPEAKER, "Wrong speaker", self.name, False, percent=True, shown=False, flag=WRONG_SPEAKER),
        ]

    def signature_fields(self) -> dict[str, str]:
        return {**self._model.signature_fields(), "v": "1"}

    def measurement_identity(self, facts: ClipFacts) -> str:
        """The question names the turns that are long enough, and the cosines set only thresholds."""
        return str(self.signature.without(["speaker_cosines", "min_turn_seconds"]))

    def case_problem(self, case: Case) -> str | None:
        """A script that starts with a title is read as one turn, and would silently go unjudged."""
        if len(case.speakers) < 2 and len(set(map(speaker_name, SPEAKER_TAG.findall(case.text)))) > 1:
            return "its text has tags for several speakers, but does not start with one"
        return None

    def fetch(self) -> None:
        self._model.fetch()

    def load(self) -> Any:
        return self._model.load()

    def aligned_question(self, case: Case, check: WordCheck | None, facts: ClipFacts) -> list[list[float]]:
        """The time of each turn that is long enough to judge."""
        if check is None or len(case.speakers) < 2:
            return []
        return [[turn.start, turn.end] for turn in aligned_turns(case, check) if self._is_audible(turn)]

    def measure_samples(self, samples: Sequence[Sample]) -> list[Any]:
        return [
            self._model.embed_clip(sample.audio)
            if sample.question is None
            else self._model.embed(sample.audio, [[times] for times in sample.question])
            for sample in samples
        ]

    def score(self, case: Case, clip: Measured | None, prompt: Measured | None) -> Row:
        assert clip is not None
        if len(case.speakers) < 2:
            warn_once(
                logger,
                "turns judges only texts that start with a tag such as [S1] or `Speaker 1:`, and have several "
                "speakers. For named speakers, give the case a list of `turns`.",
            )
            return self._row()
        if unusable := [speaker for speaker, voice in clip.voices.items() if voice.value is None]:
            raise AudioError(f"the prompt of {unusable[0]} is silent or shorter than {MIN_EXCERPT_SECONDS} s")
        if clip.word_check is None:
            return self._row(turns_not_judged=(len(case.turns), len(case.turns)))
        turns = aligned_turns(case, clip.word_check)
        audible = [index for index, turn in enumerate(turns) if self._is_audible(turn)]
        embeddings = {index: value for index, value in zip(audible, clip.value, strict=True) if value is not None}
        assigned = self._assign(turns, embeddings, clip.voices)
        omitted = {index for index, turn in enumerate(turns) if self._is_omitted(turn)}
        wrong = [index for index, speaker in assigned.items() if speaker != turns[index].speaker]
        similarities = {
            index: float(np.clip(np.dot(embeddings[index], clip.voices[turns[index].speaker].value), -1, 1))
            for index in (assigned if clip.voices else ())
        }
        judged = len(assigned) + len(omitted)
        errors = _speaker_word_errors(clip.word_check, turns, _with_short_turns(turns, assigned))
        errors += (_ERRORS_PER_WRONG_WORD - 1) * sum(turns[index].omitted for index in {*omitted, *wrong})
        values = self._row(
            turn_accuracy=(len(assigned) - len(wrong), judged),
            turn_similarity=(sum(max(0, each) for each in similarities.values()), judged if clip.voices else 0),
            cpwer=(errors, len(clip.word_check.record["words"]) if judged else 0),
            turns_not_judged=(len(turns) - judged, len(turns)),
        )
        times = [
            {"start": turn.start, "end": turn.end, "speaker": turn.speaker, "assigned": assigned.get(index)}
            | {"similarity": similarities.get(index), **({"omitted": True} if index in omitted else {})}
            for index, turn in enumerate(turns)
        ]
        return values | {
            WRONG_SPEAKER: int(bool(wrong)) if judged else None,
            "turn_times": times,
            "flags": [WRONG_SPEAKER] if wrong else [],
            "marks": [_mark(turns[index], clip.word_check) for index in wrong],
        }

    def score_silence(self, case: Case, clip: Measured | None, prompt: Measured | None) -> Row:
        return self.floor(case)

    def floor(self, case: Case) -> Row:
        """Every turn counts as omitted."""
        if len(case.speakers) < 2:
            return self._row()
        turns, words = len(case.turns), max(1, len(_WORD.findall(spoken_part(case.text))))
        return self._row(
            turn_accuracy=(0, turns),
            turn_similarity=(0, turns if case.voices else 0),
            cpwer=(_ERRORS_PER_WRONG_WORD * words, words),
            turns_not_judged=(0, turns),
        )

    def _row(self, **ratios: tuple[float, int]) -> Row:
        """The columns of the pooled metrics. One that is not given, or is a ratio of nothing, has no value."""
        row: Row = dict.fromkeys([*(column for metric in self.metrics() for column in metric.columns), "turn_times"])
        for metric in self.metrics():
            top, bottom = ratios.get(metric.name, (0, 0))
            if bottom:
                row |= dict(zip(metric.columns, (top / bottom, top, bottom), strict=True))
        return row

    def _is_audible(self, turn: Turn) -> bool:
        return turn.seconds >= self.config.min_turn_seconds and not turn.is_omitted

    def _is_omitted(self, turn: Turn) -> bool:
        """Also true of a turn that only its omissions make too short, so that they cannot hide a wrong voice."""
        if turn.is_omitted or not turn.omitted:
            return turn.is_omitted
        in_full = turn.seconds * len(turn.words) / (len(turn.words) - turn.omitted)
        return turn.seconds < self.config.min_turn_seconds <= in_full

    def _assign(
        self, turns: Sequence[Turn], embeddings: Mapping[int, Any], voices: Mapping[str | None, Measured]
    ) -> dict[int, str]:
        """The voice of each turn that can be judged. Speakers who are given the same prompt share a voice."""
        first: dict[str | None, str] = {}
        roles = {name: first.setdefault(voice.facts.samples_sha256, str(name)) for name, voice in voices.items()}
        speakers = [roles.get(turns[index].speaker, str(turns[index].speaker)) for index in embeddings]
        # Without prompts, the turns of a single speaker cannot show that the other speakers have other voices.
        if len(set(speakers)) < (1 if voices else 2):
            return {}
        prompts = {role: voices[role].value for role in first.values()}
        seconds = [turns[index].seconds for index in embeddings]
        found = assign_speakers(speakers, list(embeddings.values()), seconds, prompts, self._model.scale)
        # Two recordings of one voice cannot show which of their speakers a turn belongs to.
        limit = self._model.scale.at(_PROMPTS_OF_ONE_VOICE)
        alike = {
            (one, other) for one, other in permutations(prompts, 2) if np.dot(prompts[one], prompts[other]) > limit
        }
        undecidable = alike | {(one, one) for one, _ in alike}
        return {
            index: str(turns[index].speaker) if voice == speaker else voice
            for index, speaker, voice in zip(embeddings, speakers, found, strict=True)
            if (speaker, voice) not in undecidable
        }


def _with_short_turns(turns: Sequence[Turn], assigned: Mapping[int, str]) -> list[str | None]:
    """The voice of every turn. A turn that is not judged gets the voice of most of its speaker's other turns."""
    counts: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    for index, voice in assigned.items():
        counts[turns[index].speaker][voice] += 1
    usual = {
        speaker: max(voices, key=lambda voice: (voices[voice], voice == speaker)) for speaker, voices in counts.items()
    }
    return [assigned.get(index, usual.get(turn.speaker, turn.speaker)) for index, turn in enumerate(turns)]


def _speaker_word_errors(check: WordCheck, turns: Sequence[Turn], voices: Sequence[str | None]) -> int:
    """The edits between each speaker's words in the script and the words in that speaker's voice, summed.

    The audio's words are those of the script with the confirmed mistakes put in, so the recogniser adds no errors.
    """
    record = check.record
    turn_of = [number for number, turn in enumerate(turns) for _ in turn.words]
    said = [[(number, word["word"])] for number, word in zip(turn_of, record["words"], strict=True)] + [[]]
    spoken = [number for number, turn in enumerate(turns) if turn.seconds] or [0]
    starts = [turns[number].start for number in spoken]
    for region in (mistake.region for mistake in reversed(check.mistakes)):
        said[region["first"] : region["last"]] = [[] for _ in range(region["first"], region["last"])]
        said[region["first"]][:0] = [
            (spoken[max(0, bisect_right(starts, word["start"]) - 1)], word["word"])
            for word in record["said"][region["said_first"] : region["said_last"]]
        ]
    references, hypotheses = defaultdict(list), defaultdict(list)
    for number, word in zip(turn_of, record["words"], strict=True):
        references[turns[number].speaker].append(word["word"])
    for number, token in (pair for place in said for pair in place):
        hypotheses[voices[number]].append(token)
    return sum(Levenshtein.distance(references[voice], hypotheses[voice]) for voice in {*references, *hypotheses})


def _mark(turn: Turn, check: WordCheck) -> dict[str, Any]:
    spans = dict.fromkeys(check.record["words"][index]["span"] for index in turn.words)
    words = join_tokens([check.record["spans"][span] for span in spans])
    return {"flag": WRONG_SPEAKER, "start": turn.start, "end": turn.end, "words": words}
