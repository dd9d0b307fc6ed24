"""Word and character error rates."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Literal

from pydantic import model_validator

from hf_ttseval.audio import Audio
from hf_ttseval.errors import InputError, unknown_name
from hf_ttseval.files import PathLike
from hf_ttseval.lists.case import Case
from hf_ttseval.options import Options, option
from hf_ttseval.recognisers.base import AsrSource, Hearing, Recogniser
from hf_ttseval.recognisers.given import GivenTranscripts
from hf_ttseval.recognisers.registry import open_recogniser
from hf_ttseval.recognisers.whisper.family import DECODINGS
from hf_ttseval.scorers.base import ClipFacts, Measured, Metric, Row, Scorer
from hf_ttseval.scorers.options import ScorerOptions
from hf_ttseval.scorers.protocols import PROTOCOLS, choose_protocol
from hf_ttseval.text.edits import count_edits
from hf_ttseval.text.rules import text_rules

_RUNAWAY_INSERTIONS = 10
_WHO_HEARS = {"asr", "transcripts", "decoding"}
# `signature_fields` signs what these come to.
_of_protocol = partial(option, None, signed=False, flag="NAME", role="protocol")


class WerOptions(Options):
    asr: AsrSource | None = option(
        None,
        "The recogniser: a model's name or folder, a server's URL, or file.py:function. By default whisper-large-v3.",
        signed=False,
        flag="MODEL",
    )
    protocol: str | None = _of_protocol(f"For WER: {', '.join(PROTOCOLS)}; by default the language's.")
    decoding: str | None = _of_protocol(f"How Whisper runs, in place of the protocol's: {', '.join(DECODINGS)}.")
    text_rules: PathLike | None = _of_protocol("Text rules in place of the protocol's.", flag="NAME|FILE")
    aggregate: Literal["pooled", "mean"] | None = _of_protocol("pooled or mean, in place of the protocol's.")
    transcripts: PathLike | Mapping[Any, Any] | None = option(
        None, "Another recogniser's output, in place of --asr.", signed=False, flag="FILE", role="input"
    )

    @model_validator(mode="after")
    def _agree(self) -> "WerOptions":
        for name, known in {"protocol": PROTOCOLS.keys(), "decoding": DECODINGS.keys()}.items():
            if (value := getattr(self, name)) and value not in known:
                raise unknown_name(name, value, known)
        if self.transcripts is not None and (self.asr or self.decoding):
            raise InputError(
                f"Give either transcripts or {'asr' if self.asr else 'decoding'}: with transcripts, nothing is heard. "
                "For both, add an instance: --metrics wer,given=wer --scorer-option given.transcripts=FILE"
            )
        return self

    @classmethod
    def inherited(cls, shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
        """An instance with a recogniser of its own takes nothing that was meant for the run's."""
        displaced = _WHO_HEARS if own.keys() & {"asr", "transcripts"} else set()
        return {name: value for name, value in super().inherited(shared, own).items() if name not in displaced}


class WerScorer(Scorer):
    """Edits between the target text and what was heard, per target word and per character; 0 is best, uncapped."""

    name = "wer"
    Config = WerOptions
    config: WerOptions

    def __init__(self, options: ScorerOptions) -> None:
        super().__init__(options)
        config, self.lang = self.config, options.lang or "en"
        self.protocol = choose_protocol(
            config.protocol, self.lang, config.decoding, config.text_rules, config.aggregate
        )
        self.rules = text_rules(self.protocol.text_rules, self.lang)
        self.given = None if config.transcripts is None else GivenTranscripts(config.transcripts)
        self.needs_audio = self.given is None

    @cached_property
    def recogniser(self) -> Recogniser:
        """Opened late, since knowing its family may take a download."""
        config, run = self.config, self.options
        return open_recogniser(
            Hearing(
                config.asr, self.lang, config.decoding, self.protocol.decoding, run.device, run.precision, run.plain
            )
        )

    @cached_property
    def hears_seconds(self) -> int | None:  # type: ignore[override]
        return None if self.given else self.recogniser.window_seconds

    @classmethod
    def gate_settings(cls, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        """A protocol lends its text rules and aggregate, but the Whisper is the greedy one that scores models."""
        preset = PROTOCOLS.get(settings.get("protocol", ""))
        beam = preset and DECODINGS[preset.decoding].search != "greedy"
        return {"decoding": "greedy", **settings} if beam else settings

    def metrics(self) -> list[Metric]:
        return _rates(self.protocol.aggregate)

    def signature_fields(self) -> dict[str, str]:
        return {
            "protocol": self.protocol.name,
            **(self.given or self.recogniser).signature_fields(),
            "lang": self.lang,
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
        if self.given and self.given.of_case(case.id) is None:
            return "no transcript"
        return None

    def measure(self, clips: Sequence[Audio], texts: Sequence[str]) -> list[Any]:
        return self.recogniser.transcribe(clips, texts)

    def score(self, case: Case, clip: Measured | None, prompt: Measured | None) -> Row:
        transcript = self.given.of_case(case.id) if self.given else clip and clip.value
        assert isinstance(transcript, str)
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
