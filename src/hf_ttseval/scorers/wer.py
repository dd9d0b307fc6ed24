"""Word and character error rates."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from hf_ttseval.audio import Audio
from hf_ttseval.lists.case import Case
from hf_ttseval.lists.transcripts import read_transcripts
from hf_ttseval.recognisers.base import Hearing, Recogniser
from hf_ttseval.recognisers.registry import open_recogniser
from hf_ttseval.scorers.base import ClipFacts, Measured, Metric, Row, Scorer
from hf_ttseval.scorers.options import ScorerOptions
from hf_ttseval.scorers.protocols import choose_protocol
from hf_ttseval.text.edits import count_edits
from hf_ttseval.text.rules import text_rules

_RUNAWAY_INSERTIONS = 10


class WerScorer(Scorer):
    """Edits between the target text and what Whisper heard, per target word and per character; 0 is best, uncapped."""

    name = "wer"

    def __init__(self, options: ScorerOptions) -> None:
        super().__init__(options)
        self.protocol = choose_protocol(options)
        self.rules = text_rules(self.protocol.text_rules, options.lang or "en")
        self.transcripts = None if options.transcripts is None else read_transcripts(options.transcripts)
        self.needs_audio = self.transcripts is None

    @cached_property
    def recogniser(self) -> Recogniser:
        o = self.options
        hearing = Hearing(o.asr, o.lang or "en", o.decoding, self.protocol.decoding, o.device, o.precision, o.plain)
        recogniser = open_recogniser(hearing)
        self.hears_seconds = recogniser.window_seconds
        return recogniser

    def metrics(self) -> list[Metric]:
        return _rates(self.protocol.aggregate)

    def signature_fields(self) -> dict[str, str]:
        return {
            "protocol": self.protocol.name,
            **(self.recogniser.signature_fields() if self.needs_audio else {"asr": "transcripts"}),
            "lang": self.options.lang or "en",
            "text": self.rules.label,
            "aggregate": self.protocol.aggregate,
            "v": "1",
        }

    def measurement_identity(self, facts: ClipFacts) -> str:
        return f"transcript-1 {self.recogniser.identity(facts.rate, facts.seconds)}"

    def fetch(self) -> None:
        if self.needs_audio:
            self.recogniser.fetch()

    def load(self) -> Any:
        return self.recogniser.load()

    def objection(self, case: Case) -> str | None:
        if self.rules.needs_words and not self.rules.tokens(case.text):
            return f"its text has no words under the {self.rules.label} rules, which upstream cannot score"
        if self.transcripts is not None and case.id not in self.transcripts:
            return "no transcript"
        return None

    def measure(self, clips: Sequence[Audio], texts: Sequence[str]) -> list[Any]:
        return self.recogniser.transcribe(clips, texts)

    def score(self, case: Case, clip: Measured | None, prompt: Measured | None) -> Row:
        transcript = clip.value if clip else (self.transcripts or {})[case.id]
        invented = clip is not None and clip.facts.silent and self.rules.silence_says_nothing
        return {"hypothesis": transcript, **self._compare(case.text, "" if invented else transcript)}

    def floor(self, case: Case) -> Row:
        return {"hypothesis": "", **self._compare(case.text, ""), "wer": 1.0, "cer": 1.0}

    def settings(self) -> dict[str, Any]:
        return {"protocol": self.protocol.name, "normalization": self.rules.label}

    @classmethod
    def summarize(cls, rows: Sequence[Row]) -> dict[str, Any]:
        counts = ("words", "word_edits", "word_substitutions", "word_deletions", "word_insertions")
        return {
            **{f"{rate.name}_{kind}": rate.aggregate(rows) for kind in ("pooled", "mean") for rate in _rates(kind)},
            **{count: sum(row[count] for row in rows) for count in counts},
            "wer_over_half_fraction": sum(row["wer"] > 0.5 for row in rows) / len(rows),
            "error_free_fraction": sum(row["wer"] == 0 for row in rows) / len(rows),
        }

    def _compare(self, text: str, transcript: str) -> Row:
        target, heard = self.rules.tokens(text), self.rules.hypothesis_tokens(transcript)
        words, characters = count_edits(target, heard), count_edits("".join(target), "".join(heard))
        return {
            "words": words.length,
            "word_edits": words.total,
            "word_substitutions": words.substitutions,
            "word_deletions": words.deletions,
            "word_insertions": words.insertions,
            "wer": words.rate,
            "chars": characters.length,
            "char_edits": characters.total,
            "cer": characters.rate,
            "text_normalized": " ".join(target),
            "hypothesis_normalized": " ".join(heard),
            "flags": ["runaway"] if words.insertions >= max(_RUNAWAY_INSERTIONS, words.length) else [],
        }


def _rates(aggregate: str) -> list[Metric]:
    return [
        Metric(
            name,
            name.upper(),
            WerScorer.name,
            higher_is_better=False,
            percent=True,
            numerator=f"{unit}_edits" if aggregate == "pooled" else None,
            denominator=f"{unit}s" if aggregate == "pooled" else None,
        )
        for name, unit in (("wer", "word"), ("cer", "char"))
    ]
