"""The scorer behind each measurement. Naming one loads nothing; its networks load on first use."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hf_ttseval.acting.burst_labels import GROUP_OF, NO_BURST
from hf_ttseval.acting.options import DEFAULT_ALIGNER, MeasureOptions
from hf_ttseval.acting.vocabulary import DIMENSIONS, HEADS, QUALITIES
from hf_ttseval.audio import MODEL_RATE, Audio
from hf_ttseval.errors import UnavailableError
from hf_ttseval.models.laion_repos import LaionRepo
from hf_ttseval.models.loaded import keep_loaded
from hf_ttseval.models.pretrained import Pretrained
from hf_ttseval.recognisers.base import Hearing, Recogniser
from hf_ttseval.recognisers.registry import open_recogniser
from hf_ttseval.text.numbers import spell_numbers

_WINDOW = 30 * MODEL_RATE
_TRANSCRIBED_TOGETHER = 8


class Instrument(ABC):
    def __init__(self, options: MeasureOptions) -> None:
        self.options = options

    @cached_property
    def label(self) -> str:
        """The models and settings, as the signature shows them."""
        return ",".join(self._parts())

    @abstractmethod
    def _parts(self) -> list[str]: ...

    @abstractmethod
    def measure(self, audios: Iterable[Audio], questions: Sequence[Any]) -> list[Any]:
        """One JSON value for each take, or `UnavailableError`."""

    def objection(self, question: Any) -> str | None:
        """Why it cannot measure this take."""
        return None

    @cached_property
    def runtime(self) -> Any:
        return self.options.scorer_options().runtime()

    def _repo(self, name: str) -> LaionRepo:
        return LaionRepo(name, self.options.laion_models)

    def _window(self, audio: Audio) -> np.ndarray:
        return audio.mono_16k[:_WINDOW] if self.options.long_audio == "start" else audio.mono_16k[-_WINDOW:]


class _Transcripts(Instrument):
    def _parts(self) -> list[str]:
        return list(self._recogniser("en").signature_fields().values())

    def measure(self, audios: Iterable[Audio], questions: Sequence[Any]) -> list[Any]:
        transcripts: list[str] = []
        clips = iter(audios)
        for start in range(0, len(questions), _TRANSCRIBED_TOGETHER):
            batch = [(next(clips), lang, text) for lang, text in questions[start : start + _TRANSCRIBED_TOGETHER]]
            heard: dict[Audio, str] = {}
            # What Whisper invents on silence must not open the empty gate.
            for lang in {lang for audio, lang, _ in batch if not audio.silent}:
                chosen = {audio: text for audio, spoken, text in batch if spoken == lang and not audio.silent}
                heard.update(zip(chosen, self._recogniser(lang).transcribe([*chosen], [*chosen.values()]), strict=True))
            transcripts += [heard.get(audio, "").strip() for audio, _, _ in batch]
        return transcripts

    @cached_property
    def _recognisers(self) -> dict[str, Recogniser]:
        return {}

    def _recogniser(self, lang: str) -> Recogniser:
        return self._recognisers.setdefault(
            lang, open_recogniser(Hearing(self.options.asr, lang, device=self.options.device))
        )


class _SentenceTimes(Instrument):
    @cached_property
    def _source(self) -> Pretrained:
        return Pretrained.resolve(self.options.aligner, "--aligner")

    def _parts(self) -> list[str]:
        return [self._source.label, "ctc-1", f"confidence={self.options.alignment_confidence:g}"]

    def objection(self, question: Any) -> str | None:
        if question[0] != "en" and self.options.aligner == DEFAULT_ALIGNER:
            return f"the default aligner knows only English. Give --aligner a CTC model for '{question[0]}'."
        return None

    def measure(self, audios: Iterable[Audio], questions: Sequence[Any]) -> list[Any]:
        from hf_ttseval.models.aligner import Aligner

        identity = (self._source.label, self.runtime)
        aligner = keep_loaded("aligner", identity, lambda: Aligner(self._source.fetch(), self.runtime))
        times = []
        for audio, (lang, passages) in zip(audios, questions, strict=True):
            texts = [spell_numbers(text.lower()) if lang == "en" else text for text, _ in passages]
            spans = aligner.align(audio.mono_16k, texts)
            times.append([self._seconds(span) for span, (_, timed) in zip(spans, passages, strict=True) if timed])
        return times

    def _seconds(self, span: Any) -> float | None:
        aligned = span is not None and span.confidence >= self.options.alignment_confidence
        return round(span.end - span.start, 3) if aligned else None


class _Emotions(Instrument):
    def _parts(self) -> list[str]:
        repos = [self._repo("BUD-E-Whisper"), self._repo("Empathic-Insight-Voice-Plus")]
        return [*(repo.label() for repo in repos), f"{self.options.long_audio}-30s"]

    def measure(self, audios: Iterable[Audio], questions: Sequence[Any]) -> list[Any]:
        folder = self._repo("BUD-E-Whisper").model_folder()
        files = [self._repo("Empathic-Insight-Voice-Plus").file(f"model_{head}_best.pth") for head in HEADS]
        from hf_ttseval.models.laion_emotion import EmotionScorer

        # It shares its place with the burst locator, so that only one of the two encoders is ever in memory.
        scorer = keep_loaded("acting-encoder", (self.label, self.runtime), lambda: EmotionScorer(folder, self.runtime))
        scores = scorer.score(map(self._window, audios), len(questions), files)
        return [dict(zip(HEADS, row, strict=True)) for row in scores]


class _OnEmbeddings(Instrument):
    """Shares `embeddings`, by audio, with the other instruments of its run."""

    def __init__(self, options: MeasureOptions, embeddings: dict[bytes, Any]) -> None:
        super().__init__(options)
        self._embeddings = embeddings

    def _tower_label(self) -> str:
        if not self.options.trust_remote_code:
            raise UnavailableError("laion/voiceclap-commercial runs its own code. Allow that with --trust-remote-code.")
        return self._repo("voiceclap-commercial").label()

    @cached_property
    def _tower(self) -> Any:
        from hf_ttseval.models.laion_voice import VoiceClap

        repo = self._repo("voiceclap-commercial")
        return keep_loaded(
            "voiceclap", (repo.label(), self.runtime), lambda: VoiceClap(repo.model_folder(), self.runtime)
        )

    def _embedding(self, audio: Audio) -> Any:
        if (key := hashlib.sha256(audio.encoded).digest()) not in self._embeddings:
            self._embeddings[key] = self._tower.embed_clip(self._window(audio))
        return self._embeddings[key]


class _Dimensions(_OnEmbeddings):
    _REPO = "voicenet-dimension-predictors-commercial"

    def _parts(self) -> list[str]:
        return [self._tower_label(), self._repo(self._REPO).label(), f"{self.options.long_audio}-30s"]

    def measure(self, audios: Iterable[Audio], questions: Sequence[Any]) -> list[Any]:
        files = {code: self._repo(self._REPO).file(f"regression/{code}.pt") for code in set().union(*questions)}
        from hf_ttseval.models.laion_voice import RegressionHead

        heads = {code: RegressionHead(file, DIMENSIONS[code]) for code, file in files.items()}
        embeddings = map(self._embedding, audios)
        return [
            {code: heads[code](vector) for code in codes} for vector, codes in zip(embeddings, questions, strict=True)
        ]


class _Genuineness(_OnEmbeddings):
    _REPO, _FILE, _TOP = "voiceclap-commercial-genuineness", "genuineness_head.pt", QUALITIES["genuineness"]

    def _parts(self) -> list[str]:
        return [self._tower_label(), self._repo(self._REPO).label(), f"{self.options.long_audio}-30s"]

    def measure(self, audios: Iterable[Audio], questions: Sequence[Any]) -> list[Any]:
        file = self._repo(self._REPO).file(self._FILE)
        from hf_ttseval.models.laion_voice import RegressionHead

        head = RegressionHead(file, self._TOP)
        return [head(self._embedding(audio)) for audio in audios]


class _Blend(_Genuineness):
    _REPO, _FILE, _TOP = "voiceclap-commercial-vocalburst-blend", "blend_head_commercial.pt", QUALITIES["blend"]


class _Bursts(_OnEmbeddings):
    @property
    def _classifier_repo(self) -> LaionRepo:
        return self._repo(f"vocal-burst-detector-{self.options.burst_classifier}")

    def _parts(self) -> list[str]:
        return [self._tower_label(), self._repo("vocalburst-locator").label(), self._classifier_repo.label()]

    def measure(self, audios: Iterable[Audio], questions: Sequence[Any]) -> list[Any]:
        file = self._repo("vocalburst-locator").file("model_v2.pt")
        from hf_ttseval.models.laion_bursts import BurstLocator

        classifier = self._classifier()
        locator = keep_loaded("acting-encoder", (self.label, self.runtime), lambda: BurstLocator(file, self.runtime))
        return [
            [[classifier.label(wave, start, end, self._tower.embed), start] for start, end in locator.locate(wave)]
            for wave in (audio.mono_16k for audio in audios)
        ]

    def _classifier(self) -> Any:
        from hf_ttseval.models.laion_bursts import EnsembleClassifier, TaxonomyClassifier

        repo = self._classifier_repo
        if self.options.burst_classifier == "commercial":
            return EnsembleClassifier([repo.file(f"vocal_burst_mlp_prod_s{seed}.pt") for seed in range(5)])
        masked = {"blowing a kiss", *(label for label, group in GROUP_OF.items() if group == "body")}
        return TaxonomyClassifier(repo.file("vocal_burst_mlp_v2.pt"), [*GROUP_OF, NO_BURST], masked)


def build_instruments(options: MeasureOptions) -> dict[str, Instrument]:
    embeddings: dict[bytes, Any] = {}
    return {
        "asr_text": _Transcripts(options),
        "sentence_seconds": _SentenceTimes(options),
        "emotions": _Emotions(options),
        "dimensions": _Dimensions(options, embeddings),
        "genuineness": _Genuineness(options, embeddings),
        "blend": _Blend(options, embeddings),
        "bursts": _Bursts(options, embeddings),
    }
