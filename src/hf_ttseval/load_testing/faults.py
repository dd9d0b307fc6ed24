"""Finding the faults that load causes in single clips: lost or extra speech, and another request's words."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from typing import Any

import numpy as np

from hf_ttseval.audio import Audio
from hf_ttseval.lists.language_codes import find_code
from hf_ttseval.scorers.base import Row
from hf_ttseval.text.edits import align
from hf_ttseval.text.rules import UNSPACED_LANGUAGES, TextRules, text_rules

TRUNCATED, DROPPED, EXTRA, LEAK, WRONG = "truncated", "dropped", "extra", "leak", "wrong"

# The fewest words that count as lost or extra. A transcript needs more, because recognisers also skip and add words.
_FEWEST_CONFIRMED, _FEWEST_TRANSCRIBED = 2, 3
# The fewest words in a row that show a leak. One more is needed if the two requests did not overlap in time.
_LEAKED_WORDS = 3
# In languages without spaces a token is a character, and a word has about this many.
_CHARACTERS_PER_WORD = 2
_CUT_SECONDS, _CUT_PEAK = 0.02, 0.01

Tokens = tuple[str, ...]
#: A fault as `load.json` stores it: its `kind`, its `start`, and the `words` or `seconds` that it concerns.
Fault = dict[str, Any]


@dataclass(frozen=True)
class WordDifference:
    """A place where a clip has the words `said` instead of the text's `words`. A transcript gives no `start`."""

    words: Tokens
    said: Tokens
    at_end: bool
    start: float | None = None


@dataclass(frozen=True)
class SentText:
    """A request of the test, whose text or prompt might be heard in another. The times are within its level."""

    level: str
    id: str
    text: Tokens
    prompt: Tokens
    sent_at: float
    ended_at: float

    def overlaps(self, other: "SentText") -> bool:
        return self.level == other.level and self.sent_at < other.ended_at and other.sent_at < self.ended_at


class WordReader:
    """Reads from a run's rows where the words of a clip differ from its text, in one language."""

    def __init__(self, lang: str) -> None:
        self._rules: TextRules = text_rules("spoken", lang)
        self.tokens_per_word = _CHARACTERS_PER_WORD if lang in UNSPACED_LANGUAGES else 1

    def tokens(self, text: str | None) -> Tokens:
        return tuple(self._rules.tokens(text)) if text else ()

    def differences(self, row: Row) -> list[WordDifference] | None:
        """From the marks of `mistakes`, or else from the transcript. None if the words were not judged."""
        if row.get("error"):
            return None
        if row.get("mistake_count") is not None:
            text, marks = self.tokens(row["text"]), [mark for mark in row.get("marks") or () if "said" in mark]
            found = [(self.tokens(mark["words"]), self.tokens(mark["said"]), mark) for mark in marks]
            return [
                WordDifference(words, said, mark is marks[-1] and text[-len(words) :] == words, mark["start"])
                for words, said, mark in found
            ]
        if row.get("hypothesis") is None:
            return None
        compared = self._rules.compare(row["text"], row["hypothesis"])
        differences: list[WordDifference] = []
        words: Tokens = ()
        said: Tokens = ()
        for kind, reference, hypothesis in align(compared.reference, compared.hypothesis):
            if kind != "equal":
                words, said = (*words, *reference), (*said, *hypothesis)
            elif words or said:
                differences.append(WordDifference(words, said, at_end=False))
                words, said = (), ()
        return [*differences, WordDifference(words, said, at_end=True)] if words or said else differences

    def lost_words(self, differences: Iterable[WordDifference]) -> Fault | None:
        """The longest stretch of the text that the clip lacks, as a fault."""
        worst = self._largest(differences, lambda each: len(each.words) - len(each.said))
        if worst is None:
            return None
        return {"kind": TRUNCATED if worst.at_end else DROPPED, "start": worst.start, "words": " ".join(worst.words)}

    def extra_words(self, differences: Iterable[WordDifference]) -> Fault | None:
        """The longest stretch of the clip that the text lacks, such as a chunk that was sent twice, as a fault."""
        worst = self._largest(differences, lambda each: len(each.said) - len(each.words))
        return None if worst is None else {"kind": EXTRA, "start": worst.start, "words": " ".join(worst.said)}

    def new_error(self, differences: Sequence[WordDifference], usual: Sequence[WordDifference]) -> Fault | None:
        """The first difference that the baseline lacks, as a fault, if the clip has more errors than the baseline."""
        known = {(each.words, each.said) for each in usual}
        new = next((each for each in differences if (each.words, each.said) not in known), None)
        if new is None or _count_errors(differences) <= _count_errors(usual):
            return None
        return {"kind": WRONG, "start": new.start, "words": " ".join(new.words), "said": " ".join(new.said)}

    def _largest(
        self, differences: Iterable[WordDifference], size: Callable[[WordDifference], int]
    ) -> WordDifference | None:
        """The largest difference, if it has enough tokens to count."""
        worst = max(differences, key=size, default=None)
        if worst is None:
            return None
        fewest = self.tokens_per_word * (_FEWEST_TRANSCRIBED if worst.start is None else _FEWEST_CONFIRMED)
        return worst if size(worst) >= fewest else None


def _count_errors(differences: Iterable[WordDifference]) -> int:
    return sum(max(len(each.words), len(each.said)) for each in differences)


@cache
def word_reader(lang: str) -> WordReader:
    return WordReader(find_code(lang) or "en")


class LeakFinder:
    """Finds the request whose words a clip has in place of its own. Add the requests in the order of their levels."""

    def __init__(self) -> None:
        self._by_phrase: dict[Tokens, list[tuple[SentText, Tokens]]] = defaultdict(list)
        self._by_words: dict[Tokens, list[SentText]] = defaultdict(list)

    def add(self, sent: SentText) -> None:
        self._by_words[tuple(sorted(sent.text))].append(sent)
        for tokens in (sent.text, sent.prompt):
            for phrase in set(_phrases(tokens, _LEAKED_WORDS)):
                self._by_phrase[phrase].append((sent, tokens))

    def find(
        self,
        own: SentText,
        differences: Sequence[WordDifference],
        usual: Sequence[WordDifference],
        tokens_per_word: int,
    ) -> Fault | None:
        """The leak in a clip, as a fault. `usual` holds the differences that the same text has at the lowest load."""
        innocent = [own.text, own.prompt, *(each.said for each in usual)]
        familiar = {phrase for tokens in innocent for phrase in _phrases(tokens, _LEAKED_WORDS)}
        candidates = [
            (len(shared), own.overlaps(other), shared, other, difference)
            for difference in differences
            for other, tokens in self._sources(difference.said, familiar)
            if other.level != own.level or other.sent_at < own.ended_at
            if len(shared := _longest_shared(difference.said, tokens))
            >= tokens_per_word * (_LEAKED_WORDS + (not own.overlaps(other)))
        ]
        # Texts from one template differ in only a few words, so another's whole text is a leak too.
        said = tuple(token for each in differences for token in each.said)
        is_confirmed = all(each.start is not None for each in differences)
        if len(said) >= (1 if is_confirmed else 2 * tokens_per_word) and said != tuple(
            token for each in usual for token in each.said
        ):
            heard = Counter(own.text) - Counter(token for each in differences for token in each.words) + Counter(said)
            candidates += [
                (len(other.text), True, other.text, other, differences[0])
                for other in self._by_words.get(tuple(sorted(heard.elements())), ())
                if other.text != own.text and own.overlaps(other)
            ]
        if not candidates:
            return None
        *_, words, source, difference = max(candidates, key=lambda each: each[:2])
        origin = {"level": source.level, "id": source.id}
        return {"kind": LEAK, "start": difference.start, "words": " ".join(words), "source": origin}

    def _sources(self, said: Tokens, familiar: set[Tokens]) -> Iterable[tuple[SentText, Tokens]]:
        foreign = [phrase for phrase in _phrases(said, _LEAKED_WORDS) if phrase not in familiar]
        return dict.fromkeys(source for phrase in foreign for source in self._by_phrase.get(phrase, ()))


def _phrases(tokens: Tokens, length: int) -> Iterator[Tokens]:
    return (tokens[start : start + length] for start in range(len(tokens) - length + 1))


def _longest_shared(first: Tokens, second: Tokens) -> Tokens:
    match = SequenceMatcher(None, first, second, autojunk=False).find_longest_match()
    return first[match.a : match.a + match.size]


def cut_from(audio: Audio, baseline: Audio) -> Fault | None:
    """The fault, if a clip is exactly its baseline with one audible stretch cut out.

    Only a deterministic server shows this, and then even a chunk that is shorter than a word is found.
    """
    ours, whole = audio.samples, baseline.samples
    missing = len(whole) - len(ours)
    if (audio.rate, ours.shape[1]) != (baseline.rate, whole.shape[1]) or missing < _CUT_SECONDS * audio.rate:
        return None
    start, tail = _equal_frames(ours, whole[: len(ours)]), _equal_frames(ours[::-1], whole[missing:][::-1])
    if start + tail < len(ours) or np.abs(whole[start : start + missing]).max() < _CUT_PEAK:
        return None
    kind = TRUNCATED if start == len(ours) else DROPPED
    return {"kind": kind, "start": round(start / audio.rate, 2), "seconds": round(missing / audio.rate, 2)}


def inserted_into(audio: Audio, baseline: Audio) -> Fault | None:
    """The fault, if a clip is exactly its baseline with one audible stretch added."""
    cut = cut_from(baseline, audio)
    return cut and {**cut, "kind": EXTRA}


def _equal_frames(first: np.ndarray, second: np.ndarray) -> int:
    differs = (first != second).any(axis=1)
    return int(differs.argmax()) if differs.any() else len(differs)


def describe_fault(level: str, fault: Mapping[str, Any]) -> str:
    at = "" if fault["start"] is None else f" at {fault['start']:.2f} s"
    if fault["kind"] == LEAK:
        source = fault["source"]
        origin = source["id"] if source["level"] == level else f"{source['id']} of {source['level']}"
        return f'{fault["id"]} has the words of {origin}{at}: "{fault["words"]}"'
    if fault["kind"] == WRONG:
        return f'{fault["id"]} has "{fault["said"]}" in place of "{fault["words"]}"{at}'
    speech = f'"{fault["words"]}"' if fault.get("words") else f"{fault['seconds']:.2f} s of audio"
    if fault["kind"] == EXTRA:
        return f"{fault['id']} has extra speech{at}: {speech}"
    return f"{fault['id']} {'is truncated' if fault['kind'] == TRUNCATED else 'has a gap'}{at}, and lacks {speech}"
