"""Checking every case before any model loads."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from hf_ttseval.audio import Clip, decode
from hf_ttseval.audio.decode import read_checked
from hf_ttseval.cache import Store, entry_key
from hf_ttseval.errors import AudioError, InputError
from hf_ttseval.lists.case import Case
from hf_ttseval.progress import Progress
from hf_ttseval.scorers.base import ClipFacts, Scorer

NO_PROMPT = "the case has no prompt audio"
_CAUSES_SHOWN = 5


@dataclass(frozen=True, slots=True)
class CheckedCase:
    """A case with the facts of its usable audio, and why any scorer, by name, cannot score it."""

    case: Case
    clip: Clip | None
    facts: ClipFacts | None
    prompt_facts: ClipFacts | None
    faults: dict[str, str]

    @property
    def error(self) -> str | None:
        return "; ".join(dict.fromkeys(self.faults.values())) or None


def check_cases(
    cases: Sequence[Case], clips: Sequence[Clip | None], scorers: Sequence[Scorer], store: Store, progress: Progress
) -> list[CheckedCase]:
    needs_audio = any(scorer.needs_audio for scorer in scorers)
    prompt_scorers = [scorer.name for scorer in scorers if scorer.needs_prompt]
    if prompt_scorers and not any(case.prompt_audio for case in cases):
        raise InputError(
            f"{prompt_scorers[0]} compares each clip with its prompt, and the list has no prompt audio. "
            "Add a prompt_audio field, or leave the metric out, as in --metrics wer,utmos."
        )
    prompts: dict[Clip, ClipFacts | str] = {}
    checked = []
    for done, (case, clip) in enumerate(zip(cases, clips, strict=True), 1):
        heard = _inspect(clip or Clip(), store) if needs_audio or clip else None
        prompt: ClipFacts | str | None = NO_PROMPT if prompt_scorers else None
        if prompt_scorers and case.prompt_audio:
            if case.prompt_audio not in prompts:
                prompts[case.prompt_audio] = _inspect_prompt(case.prompt_audio, store)
            prompt = prompts[case.prompt_audio]
        faults = {scorer.name: fault for scorer in scorers if (fault := _fault(scorer, case, heard, prompt))}
        checked.append(CheckedCase(case, clip, _facts(heard), _facts(prompt), faults))
        progress("Checking", done, len(cases))
    return checked


def refuse_failures(checked: Sequence[CheckedCase], allow_flag: str) -> None:
    """Stop if any case has failed, naming each cause with its count and first case."""
    failed = [each for each in checked if each.faults]
    if not failed:
        return
    counts = Counter(each.error for each in failed)
    first = {each.error: each for each in reversed(failed)}
    causes = [
        f"  {count} x {cause} (first: {_describe(first[cause])})" for cause, count in counts.most_common(_CAUSES_SHOWN)
    ]
    raise InputError(
        f"{len(failed)} of {len(checked)} cases cannot be scored:\n" + "\n".join(causes) + "\n"
        f"Mend them and run again, or pass {allow_flag} to count them with the worst score."
    )


def _describe(checked: CheckedCase) -> str:
    culprit = checked.clip if checked.facts is None else checked.case.prompt_audio if not checked.prompt_facts else None
    about_audio = culprit and culprit.path and (checked.facts is None or "prompt" in str(checked.error))
    return f"{checked.case.id}, {culprit.path}" if culprit and about_audio else checked.case.id


def _fault(scorer: Scorer, case: Case, heard: ClipFacts | str | None, prompt: ClipFacts | str | None) -> str | None:
    # Audio given beside transcripts must be sound too: a transcript of a missing clip proves nothing.
    if isinstance(heard, str):
        return heard
    if scorer.needs_prompt and isinstance(prompt, str):
        return prompt
    return scorer.objection(case)


def _facts(inspected: ClipFacts | str | None) -> ClipFacts | None:
    return inspected if isinstance(inspected, ClipFacts) else None


def _inspect_prompt(clip: Clip, store: Store) -> ClipFacts | str:
    inspected = _inspect(clip, store)
    return f"prompt: {inspected}" if isinstance(inspected, str) else inspected


def _inspect(clip: Clip, store: Store) -> ClipFacts | str:
    """A clip's facts, or why it is unusable. Content that has passed before is not decoded again."""
    try:
        encoded = read_checked(clip)
        digest = hashlib.sha256(encoded).hexdigest()
        key = entry_key("audio", digest)
        if (known := store.get(key)) is not None:
            return ClipFacts(**known)
        audio = decode(Clip(data=encoded))
    except AudioError as error:
        return str(error)
    facts = ClipFacts(digest, audio.seconds, audio.rate, audio.silent)
    store[key] = asdict(facts)
    return facts
