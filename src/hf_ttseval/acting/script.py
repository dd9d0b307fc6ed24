"""The script syntax: what is to be said, how long each sentence lasts and when each burst falls."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from hf_ttseval.acting.burst_labels import KNOWN_LABELS, NO_BURST, plain_label
from hf_ttseval.acting.bursts import Burst
from hf_ttseval.acting.vocabulary import BAND_ADVERBS, HEAD_ADJECTIVES
from hf_ttseval.audio import MAX_SECONDS
from hf_ttseval.errors import InputError

_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_SPOKEN_PART = re.compile(r"\b(?:TRAN)?SCRIPT\s*:")
_DESCRIPTION = re.compile(r"\s*(?:GENERAL|CAPTION)\s*:")
_TAG = re.compile(r"(\[[^\[\]]*\]|\([^()]*\))")
_TIME = r"([-+]?(?:\d{1,9}(?:[.,]\d+)?|\.\d+)) ?(?:seconds?|secs?|s)"
_TIMING = re.compile(rf"\[ ?{_TIME} (duration|pause) ?\]")
_BURST = re.compile(rf"\( ?([^\d]+?) ?, ?{_TIME} ?\)")
_LOOKS_TIMED = re.compile(r"\d ?(?:sec|s\b|ms\b)|^\[.*(?:duration|\d.*pause|pause.*\d)")


def spoken_words(text: str) -> list[str]:
    """The words that LAION's demo counts: NFKC, case-folded runs of letters or digits, with inner apostrophes."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))


@dataclass(frozen=True)
class Passage:
    """The words after one duration tag; with `seconds` None, the words before any."""

    text: str
    seconds: float | None


@dataclass(frozen=True)
class Script:
    """`seconds` is the whole requested length, if every part is timed."""

    passages: tuple[Passage, ...]
    bursts: tuple[Burst, ...]
    directions: tuple[str, ...]
    seconds: float | None

    @property
    def text(self) -> str:
        return " ".join(passage.text for passage in self.passages)

    @property
    def sentences(self) -> list[tuple[str, float]]:
        return [(passage.text, passage.seconds) for passage in self.passages if passage.seconds is not None]

    def directed_emotions(self) -> dict[str, str]:
        """What directions such as `(clearly amused)` ask for: a band's adverb, then a head's adjective."""
        directions = ", ".join(self.directions)
        asked = re.findall(rf"\b({'|'.join(_BAND_OF)}) (\w+)", directions)
        return {_HEAD_OF[adjective]: _BAND_OF[adverb] for adverb, adjective in asked if adjective in _HEAD_OF}


_BAND_OF = {adverb: band for band, adverbs in BAND_ADVERBS.items() for adverb in adverbs}
_HEAD_OF = {adjective: head for head, adjectives in HEAD_ADJECTIVES.items() for adjective in adjectives.split()}


@dataclass(frozen=True)
class _Event:
    """A pause, or a burst if it has a label."""

    words_before: int
    seconds: float | None
    label: str | None = None


@dataclass
class _Draft:
    seconds: float | None = None
    pieces: list[str] = field(default_factory=list)
    events: list[_Event] = field(default_factory=list)
    words: int = 0


@lru_cache(maxsize=4096)
def parse_script(prompt: str, inner_tags_take_time: bool = False) -> Script:
    """Read a prompt in any of the known forms.

    A pause or burst between the words of one timed sentence is placed by the share of the words before it, and adds
    to the time only with `inner_tags_take_time`.
    """
    parts = _TAG.split(_spoken_part(prompt))
    tags = [" ".join(tag.casefold().split()) for tag in parts[1::2]]
    timed = any((timing := _TIMING.fullmatch(tag)) and timing[2] == "duration" for tag in tags)
    drafts, directions = [_Draft()], []
    for text, tag in zip(parts[::2], [*tags, None], strict=True):
        if unclosed := re.search(r"[\[(][^\[(]{0,60}?\d ?seconds.{0,10}|\d ?seconds( duration| pause)? ?[\])]", text):
            raise InputError(f"the script has a tag with a bracket missing, at {unclosed[0]!r}.")
        drafts[-1].pieces.append(text)
        drafts[-1].words += len(spoken_words(text))
        if tag and not _add_tag(tag, drafts, timed) and tag.startswith("("):
            directions.append(tag[1:-1].strip())
    if empty := [draft for draft in drafts[1:] if not draft.words]:
        raise InputError(f"no words follow the tag [{empty[0].seconds:g} seconds duration].")
    passages = tuple(
        Passage(" ".join(" ".join(draft.pieces).split()), draft.seconds) for draft in drafts if draft.words
    )
    bursts, seconds = _timeline(drafts, inner_tags_take_time)
    if not passages and not bursts:
        raise InputError("the script holds no words and no burst.")
    return Script(passages, bursts, tuple(directions), seconds if timed else None)


def _spoken_part(prompt: str) -> str:
    *description, spoken = _SPOKEN_PART.split(prompt, maxsplit=1)
    if not description and _DESCRIPTION.match(prompt):
        raise InputError("the script has a GENERAL: or CAPTION: part, but no SCRIPT: or TRANSCRIPT: part.")
    quoted = re.fullmatch(r'\s*["“]([^"“”]*)["”]\s*', spoken) if description else None
    return quoted[1] if quoted else spoken


def _add_tag(tag: str, drafts: list[_Draft], timed: bool) -> bool:
    """Whether the tag is a duration, pause or burst."""
    draft = drafts[-1]
    if timing := _TIMING.fullmatch(tag):
        seconds = _seconds(timing[1], tag, zero_allowed=timing[2] == "pause")
        if timing[2] == "duration":
            drafts.append(_Draft(seconds))
        else:
            draft.events.append(_Event(draft.words, seconds))
    elif burst := _BURST.fullmatch(tag):
        draft.events.append(_Event(draft.words, _seconds(burst[2], tag, zero_allowed=False), plain_label(burst[1])))
    elif _LOOKS_TIMED.search(tag):
        raise InputError(
            f"cannot read the tag {tag[:60]}. Write [2.4 seconds duration], [0.3 seconds pause] or "
            "(chuckle, 0.3 seconds)."
        )
    elif tag.startswith("[") and tag.endswith("pause]"):
        draft.events.append(_Event(draft.words, None))
    elif tag.startswith("(") and not timed and plain_label(tag[1:-1]) in KNOWN_LABELS:
        draft.events.append(_Event(draft.words, None, plain_label(tag[1:-1])))
    else:
        return False
    return True


def _seconds(written: str, tag: str, zero_allowed: bool) -> float:
    seconds = float(written.replace(",", "."))
    if not (least := 0 if zero_allowed else 0.01) <= seconds <= MAX_SECONDS:
        raise InputError(f"the time in {tag[:60]} must be from {least} to {MAX_SECONDS} seconds.")
    return seconds


def _timeline(drafts: list[_Draft], inner_tags_take_time: bool) -> tuple[tuple[Burst, ...], float | None]:
    """The bursts and the total length. The clock is lost for good at the first thing of unknown length."""
    clock: float | None = 0.0
    bursts = []
    for seconds, label in (step for draft in drafts for step in _steps(draft, inner_tags_take_time)):
        if label and label != NO_BURST:
            bursts.append(Burst(label, None if seconds is None else clock))
        clock = None if clock is None or seconds is None else round(clock + seconds, 12)
    return tuple(bursts), clock


def _steps(draft: _Draft, inner_tags_take_time: bool) -> Iterator[tuple[float | None, str | None]]:
    """The length and burst label of each stretch of words and each event, in order."""
    spoken = 0
    for event in [*draft.events, _Event(draft.words, 0.0)]:
        if event.words_before > spoken:
            yield draft.seconds and draft.seconds * (event.words_before - spoken) / draft.words, None
            spoken = event.words_before
        inner = draft.seconds is not None and 0 < spoken < draft.words
        yield (0.0 if inner and not inner_tags_take_time else event.seconds), event.label
