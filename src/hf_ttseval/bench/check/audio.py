"""The checks that read the WAVs: whether they match the summary, are not silent, and contain the text."""

import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hf_ttseval.audio import Audio, Clip, decode
from hf_ttseval.audio.decode import SILENCE_PEAK
from hf_ttseval.bench.check.verdict import CheckVerdict, judge, not_measured
from hf_ttseval.bench.summary import RequestResult
from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import AudioError
from hf_ttseval.lists.language import language_code

_FASTEST_CHARACTERS_PER_SECOND = 100  # about six times normal English
_SHORTEST_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 2
_FFPROBE_SECONDS = 60
_BRACKETED = re.compile(r"\[[^][]*\]|\([^()]*\)|<[^<>]*>")


def check_audio(results: Sequence[RequestResult]) -> CheckVerdict:
    if not results:
        return not_measured("no request gave audio")
    ffprobe = shutil.which("ffprobe")
    failures = [f"{result.label}: {problem}" for result in results for problem in _wav_problems(result, ffprobe)]
    warnings = [
        f"{result.label}: {seconds:.2f} s is too short to hold its text"
        for result in results
        if (seconds := result.positive_number("audio_seconds")) and is_too_short(seconds, result.text or "")
    ]
    probed = "FFprobe reads it" if ffprobe else "FFprobe is not installed"
    return judge(f"every WAV's header agrees with the summary; {probed}", failures, warnings)


def check_silence(results: Sequence[RequestResult]) -> CheckVerdict:
    failures, any_readable = [], False
    for result, audio in _decode_readable(results):
        any_readable = True
        if problem := silence_problem(audio):
            failures.append(f"{result.label} {problem}")
    return judge("no clip is silent", failures) if any_readable else not_measured("no WAV could be read")


def shortest_reading(text: str) -> float:
    """The fewest seconds in which a text can be said. Anything in brackets may be markup or a direction."""
    return len(_BRACKETED.sub("", text)) / _FASTEST_CHARACTERS_PER_SECOND


def is_too_short(seconds: float, text: str) -> bool:
    return seconds < max(_SHORTEST_SECONDS, shortest_reading(text))


def silence_problem(audio: Audio) -> str | None:
    """How a clip is silent, as the predicate of a sentence, or None if it is not."""
    if audio.silent:
        return "is silent"
    if (gap := _longest_silence(audio)) > max(_LONGEST_PAUSE_SECONDS, audio.seconds / 2):
        return f"goes silent for {gap:.1f} of its {audio.seconds:.1f} s"
    return None


def check_speech(results: Sequence[RequestResult], asr: str | None, device: str | None, max_wer: float) -> CheckVerdict:
    if not asr:
        return not_measured(f"pass {argument('asr', 'MODEL')} to transcribe the audio")
    distinct = {(result.digest or result.label, result.text): result for result in reversed(results) if result.text}
    rates, failures = [], []
    for result, audio in _decode_readable(list(distinct.values())[::-1]):
        transcript, rate = _transcribe(result, audio, asr, device)
        rates.append(rate)
        if rate > max_wer:
            failures.append(f"{result.label} does not say its text: WER {rate:.0%}, transcript {transcript[:200]!r}")
    if not rates:
        return not_measured(
            f"the summaries hold no texts with audio; pass the request files with {argument('requests')}"
        )
    return judge(f"the highest WER is {max(rates):.0%}, within {max_wer:.0%}", failures)


def _transcribe(result: RequestResult, audio: Audio, asr: str, device: str | None) -> tuple[str, float]:
    """The transcript of a clip, and its WER."""
    from hf_ttseval.asr.base import AsrConfig
    from hf_ttseval.asr.registry import open_recogniser
    from hf_ttseval.text.rules import text_rules

    text, lang = result.text or "", language_code(result.entry.get("language") or "en")
    transcript = open_recogniser(AsrConfig(asr, lang, device=device)).transcribe([audio], [text])[0].strip()
    return transcript, text_rules("spoken", lang).compare(text, transcript).words.rate


def _decode_readable(results: Sequence[RequestResult]) -> Iterator[tuple[RequestResult, Audio]]:
    for result in results:
        try:
            yield result, decode(Clip(result.wav))
        except AudioError:
            continue  # `check_audio` reports it


def _wav_problems(result: RequestResult, ffprobe: str | None) -> Iterator[str]:
    for key in ("samples", "audio_seconds", "wall_ms", "rtf"):
        if not result.positive_number(key):
            yield f"{key} is not a finite, positive number"
    try:
        audio = decode(Clip(result.wav))
    except AudioError as error:
        yield f"{error} ({result.wav})"
        return
    header = {"sample_rate": audio.rate, "channels": audio.samples.shape[1], "samples": audio.samples.size}
    reported = {"channels": 1, **result.entry}  # the guide's Python runner writes mono and does not say so
    for key, found in header.items():
        if reported.get(key) != found:
            yield f"the WAV's header has {key} {found}, and the summary {reported.get(key)}"
    if (seconds := result.positive_number("audio_seconds")) and abs(seconds - audio.seconds) > 0.01:
        yield f"the WAV lasts {audio.seconds:.2f} s, and the summary says {seconds:.2f}"
    if ffprobe and result.wav and (probe_error := _ffprobe_error(ffprobe, result.wav)):
        yield f"FFprobe cannot read the WAV ({probe_error})"


def _ffprobe_error(ffprobe: str, wav: Path) -> str | None:
    command = [ffprobe, "-v", "error", f"file:{wav.absolute()}"]
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_FFPROBE_SECONDS)
    except subprocess.TimeoutExpired:
        return "timed out"
    return (done.stderr.strip()[-200:] or f"status {done.returncode}") if done.returncode else None


def _longest_silence(audio: Audio) -> float:
    """The length in seconds of the longest stretch in which the signal is constant."""
    moving = np.flatnonzero(np.abs(np.diff(audio.samples, axis=0)).max(axis=1) >= SILENCE_PEAK)
    return float(np.diff(moving, prepend=0, append=len(audio.samples)).max()) / audio.rate
