"""Transcripts that another recogniser has made already."""

from collections.abc import Mapping

from hf_ttseval.files import PathLike
from hf_ttseval.lists.transcripts import read_transcripts


class GivenTranscripts:
    """The one family that hears nothing: it answers by a case's id, in any language and for a clip of any length."""

    def __init__(self, source: PathLike | Mapping[str, str]) -> None:
        self._by_id = read_transcripts(source)

    def signature_fields(self) -> dict[str, str]:
        return {"asr": "transcripts"}

    def of_case(self, case_id: str) -> str | None:
        return self._by_id.get(case_id.removesuffix(".wav"))
