"""Which of the user's data a report may contain. Reports get shared, so each kind of data has an allow-list.

Ids, texts, transcripts, scores and generated audio are always included, and so are a scorecard's categories and the
expected readings of its failures.
"""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hf_ttseval.core.redaction import Scrubber, public_message, public_settings
from hf_ttseval.core.signature import Signature
from hf_ttseval.report.columns import voice_column
from hf_ttseval.runs.copies import audio_digests
from hf_ttseval.runs.folder import Run
from hf_ttseval.runs.public_signature import public_signature
from hf_ttseval.runs.published_list import published_list
from hf_ttseval.scorers.base import Row

#: An anonymous speaker label, such as 4507, p225 or spk_03.
_SPEAKER_CODE = re.compile(r"(?:[a-z]|spk|speaker)?[-_ ]?\d{1,6}", re.IGNORECASE | re.ASCII)
_HOME_ROOTS = ("home", "users")
#: A shorter name would match most paths by chance.
_SHORTEST_NAME = 3


class SharingPolicy:
    """What the report of these runs may contain. The fields in `by` are shown, because the user asked for them.

    With `embed_private`, only credentials and the absolute paths in messages and settings are left out.
    """

    def __init__(self, runs: Sequence[Run], by: Sequence[str], embed_private: bool) -> None:
        self.embed_private = embed_private
        lists = [published_list(run) for run in runs]
        self._shows_prompt_texts = embed_private or all(lists)
        names_speakers = self._shows_prompt_texts or "speaker" in map(str.lower, by)
        self._names_speakers = names_speakers
        dialogue_names = {name for row in runs[0].rows for name in _dialogue_names(row)}
        self._has_speaker_names = bool(dialogue_names)
        self._speaker_numbers = {} if names_speakers else _number_speakers(runs[0].rows)
        withheld_names = [] if names_speakers else [*self._speaker_numbers, *dialogue_names]
        self._withheld_names = {letters for name in withheld_names if len(letters := _letters(name)) >= _SHORTEST_NAME}
        may_be_redistributed = all(each and each.has_licence for each in lists)
        self._private_recordings = set() if embed_private or may_be_redistributed else _find_recordings(runs)
        self._has_prompt_texts = any(row.prompt_text for row in runs[0].rows)

    @property
    def withheld(self) -> list[str]:
        """The parts of the list that the page leaves out."""
        parts = {
            "recordings": self._private_recordings,
            "prompt texts": self._has_prompt_texts and not self._shows_prompt_texts,
            "speaker names": self._speaker_numbers or (self._has_speaker_names and not self._names_speakers),
        }
        return [name for name, is_withheld in parts.items() if is_withheld]

    def speaker(self, row: Row) -> str | None:
        return self._speaker_numbers.get(row.get("speaker") or "", row.get("speaker"))

    def dialogue_speaker(self, row: Row, tag: str) -> str:
        """A speaker's tag, such as `S1`, or the name that a list of turns gave the speaker."""
        names = row.get("speaker_names")
        return str(names.get(tag, tag)) if self._names_speakers and isinstance(names, dict) else tag

    def prompt_text(self, row: Row) -> str | None:
        return row.get("prompt_text") if self._shows_prompt_texts else None

    def message(self, message: str) -> str:
        return Scrubber()(message) if self.embed_private else public_message(message)

    def signature(self, signature: Signature) -> str:
        return str(public_signature(signature, reveal=signature.fields if self.embed_private else ()))

    def meta(self, run: Run) -> dict[str, Any]:
        meta = run.summary.meta or {}
        return public_settings(meta, reveal=meta if self.embed_private else ())

    def may_embed(self, path: str, sha256: str | None) -> bool:
        return not self._private_recordings & {path, sha256}

    def names_a_speaker(self, link: str) -> bool:
        """Whether a link shows a speaker's name that the page leaves out, as `prompts/Ann_Lee.wav` does."""
        letters = _letters(link)
        return any(name in letters for name in self._withheld_names)

    def may_link(self, folder: Path, page_folder: Path) -> bool:
        """Whether a relative link from `page_folder` to `folder` avoids naming a user's home folder."""
        if self.embed_private:
            return True
        descended = [each for each in (folder, *folder.parents) if not page_folder.is_relative_to(each)]
        return not any(each.name == Path.home().name or each.parent.name.lower() in _HOME_ROOTS for each in descended)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _dialogue_names(row: Row) -> list[str]:
    names = row.get("speaker_names")
    return [str(name) for name in names.values() if name] if isinstance(names, dict) else []


def _number_speakers(rows: Sequence[Row]) -> dict[str, str]:
    """The aliases `#1`, `#2`, ... of the speakers, except anonymous labels and names that the case ids show anyway."""
    private = dict.fromkeys(
        speaker
        for row in rows
        if (speaker := row.get("speaker")) and speaker not in row["id"] and not _SPEAKER_CODE.fullmatch(speaker)
    )
    return {speaker: f"#{number}" for number, speaker in enumerate(private, 1)}


def _find_recordings(runs: Sequence[Run]) -> set[str]:
    """The paths and digests of the prompts and real recordings. The digests also match a system's copies of them."""
    found: set[str | None] = set()
    for run in runs:
        for row in run.rows:
            found |= {row.prompt_audio, *audio_digests(row, "prompt"), *audio_digests(row, "target")}
            for column in ("voice_audio", "voice_sha256", "voice_samples_sha256"):
                found |= set(voice_column(row, column).values())
            if run.summary.ground_truth:
                found |= {row.audio, *audio_digests(row)}
    found |= {row.audio_sha256 for run in runs for row in run.rows if found & audio_digests(row)}
    return {each for each in found if each}
