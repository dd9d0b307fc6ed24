"""Choosing the family that runs an `--asr`."""

from hf_ttseval.recognisers.base import Hearing, Recogniser
from hf_ttseval.recognisers.whisper.family import WhisperRecogniser


def open_recogniser(hearing: Hearing) -> Recogniser:
    """The recogniser for `hearing.asr`. It may fetch a model's config, and loads no weights."""
    recogniser = WhisperRecogniser(hearing)
    recogniser.check_language()
    return recogniser
