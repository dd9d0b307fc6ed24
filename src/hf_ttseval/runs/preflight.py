"""Checking every case before any model loads."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache

from hf_ttseval.audio import Clip, decode
from hf_ttseval.audio.decode import read_checked
from hf_ttseval.cache import Store, entry_key
from hf_ttseval.errors import AudioError, InputError, UnusableCases
from hf_ttseval.lists.case import Case
from hf_ttseval.progress import Progress
from hf_ttseval.scorers.instrument import ClipFacts, Instrument

_CAUSES_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Usable:
    clip: Clip
    facts: ClipFacts


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a case cannot be scored, and the clip that is to blame, if one is."""

    cause: str
    clip: Clip | None = None


@dataclass(frozen=True, slots=True)
class CheckedCase:
    """A case with those of its clips that are needed and usable, and why any scorer, by name, cannot score it."""

    case: Case
    audio: Usable | None
    prompt: Usable | None = None
    recording: Usable | None = None
    faults: dict[str, Fault] = field(default_factory=dict)

    @property
    def error(self) -> str | None:
        return "; ".join(dict.fromkeys(fault.cause for fault in self.faults.values())) or None


def check_cases(
    cases: Sequence[Case],
    clips: Sequence[Clip | None],
    scorers: Mapping[str, Instrument],
    store: Store,
    progress: Progress,
) -> list[CheckedCase]:
    with_prompt = [name for name, scorer in scorers.items() if scorer.needs_prompt]
    with_recording = [name for name, scorer in scorers.items() if scorer.needs_recording]
    _require(with_prompt, "prompt", "prompt_audio", cases)
    _require(with_recording, "real recording", "target_audio", cases)
    needs_audio = any(scorer.needs_audio for scorer in scorers.values())

    @cache  # many cases share a prompt
    def companion(clip: Clip | None, role: str) -> Usable | Fault:
        found = inspect_clip(clip, store) if clip else None
        if isinstance(found, Fault):
            return Fault(f"{role}: {found.cause}", clip)
        return found or Fault(f"the case has no {role} audio")

    checked = []
    for done, (case, clip) in enumerate(zip(cases, clips, strict=True), 1):
        # Audio given beside transcripts must be sound too: a transcript of a missing clip proves nothing.
        audio = inspect_clip(clip or Clip(), store) if needs_audio or clip else None
        prompt = companion(case.prompt_audio, "prompt") if with_prompt else None
        recording = companion(case.target_audio, "target") if with_recording else None
        faults = {}
        for name, scorer in scorers.items():
            needed = (audio, scorer.needs_prompt and prompt, scorer.needs_recording and recording)
            if unusable := [each for each in needed if isinstance(each, Fault)]:
                faults[name] = unusable[0]
            elif objection := scorer.objection(case):
                faults[name] = Fault(objection)
        checked.append(CheckedCase(case, _usable(audio), _usable(prompt), _usable(recording), faults))
        progress("Checking", done, len(cases))
    return checked


def refuse_failures(checked: Sequence[CheckedCase], allow_flag: str, fate: Callable[[CheckedCase], str]) -> None:
    """Stop if any case has failed. `fate` says what `allow_flag` would do with such a case."""
    if failed := next((each for each in checked if each.faults), None):
        remedy = f"Mend them and run again, or pass {allow_flag} to {fate(failed)}."
        raise UnusableCases(describe_failures(checked, "cannot be scored"), remedy)


def describe_failures(checked: Sequence[CheckedCase], what: str) -> str:
    """Each cause, with its count and first case."""
    failed = [each for each in checked if each.faults]
    counts = Counter(each.error for each in failed)
    first = {each.error: each for each in reversed(failed)}
    causes = [
        f"  {count} x {cause} (first: {_describe(first[cause])})" for cause, count in counts.most_common(_CAUSES_SHOWN)
    ]
    return "\n".join([f"{len(failed)} of {len(checked)} cases {what}:", *causes])


def inspect_clip(clip: Clip, store: Store) -> Usable | Fault:
    """A clip's facts, or why it is unusable. Content that has passed before is not decoded again."""
    try:
        encoded = read_checked(clip)
        digest = hashlib.sha256(encoded).hexdigest()
        key = entry_key("audio", digest)
        if (known := store.get(key)) is not None:
            return Usable(clip, ClipFacts(**known))
        audio = decode(Clip(data=encoded))
    except AudioError as error:
        return Fault(str(error), clip)
    facts = ClipFacts(digest, audio.seconds, audio.rate, audio.silent)
    store[key] = asdict(facts)
    return Usable(clip, facts)


def _require(scorers: Sequence[str], role: str, list_field: str, cases: Sequence[Case]) -> None:
    if scorers and not any(getattr(case, list_field) for case in cases):
        raise InputError(
            f"{scorers[0]} compares each clip with its {role}, and the list has no {list_field.replace('_', ' ')}. "
            f"Add a {list_field} field, or leave {scorers[0]} out of --metrics."
        )


def _describe(checked: CheckedCase) -> str:
    paths = [str(fault.clip.path) for fault in checked.faults.values() if fault.clip and fault.clip.path]
    return ", ".join([checked.case.id, *paths[:1]])


def _usable(inspected: Usable | Fault | None) -> Usable | None:
    return inspected if isinstance(inspected, Usable) else None
