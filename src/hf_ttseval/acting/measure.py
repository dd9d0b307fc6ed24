"""Filling in, from their audio, the measurements that takes need and do not bring."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hf_ttseval.acting.bursts import Burst
from hf_ttseval.acting.instruments import Instrument, build_instruments
from hf_ttseval.acting.options import MeasureOptions
from hf_ttseval.acting.request import Request
from hf_ttseval.acting.take import Take
from hf_ttseval.audio import Audio, Clip, decode
from hf_ttseval.cache import Store
from hf_ttseval.errors import AudioError, InputError, UnavailableError
from hf_ttseval.files import sha256_json
from hf_ttseval.lists.language import language_code
from hf_ttseval.progress import Progress

CALIBRATED = ("emotions", "genuineness", "blend")

#: A take, with what its scorer must know besides the audio.
Job = tuple[Take, Any]
Plan = Mapping[str, Sequence[Job]]


def plan_measurements(pairs: Iterable[tuple[Take, Request | None]], options: MeasureOptions) -> Plan:
    """The jobs of each measurement. A take without a request belongs to a calibration corpus."""
    plan: dict[str, list[Job]] = {name: [] for name in options.measure}
    lang = language_code(options.lang or "en")
    for take, request in pairs:
        if take.audio and not take.failed:
            needs = _needs(take, request, lang) if request else dict.fromkeys(CALIBRATED)
            for name in plan.keys() & needs:
                if name == "dimensions" or not take.has(name):
                    plan[name].append((take, needs[name]))
    return {name: jobs for name, jobs in plan.items() if jobs}


def _needs(take: Take, request: Request, default_lang: str) -> dict[str, Any]:
    lang = request.lang or default_lang
    needs: dict[str, Any] = {"asr_text": [lang, request.script.text], "genuineness": None}
    if request.script.sentences:
        passages = [[passage.text, passage.seconds is not None] for passage in request.script.passages]
        needs["sentence_seconds"] = [lang, passages]
    if request.emotions:
        needs["emotions"] = None
    if codes := sorted(request.dimensions.keys() - take.dimensions.keys()):
        needs["dimensions"] = codes
    if request.bursts:
        needs.update(bursts=None, blend=None)
    return needs


def check_audio(takes: Sequence[Take], plan: Plan, allow_failed: bool, progress: Progress) -> None:
    """Decode each clip that is to be measured, before any model loads, and note its digest and length."""
    planned = list({id(take): take for jobs in plan.values() for take, _ in jobs}.values())
    unusable = []
    for done, take in enumerate(planned, 1):
        try:
            audio = _audio(take)
            take.audio_sha256, take.audio_seconds = hashlib.sha256(audio.encoded).hexdigest(), audio.seconds
        except AudioError as error:
            take.failed, take.error = True, str(error)
            unusable.append(take)
        progress("Checking audio", done, len(planned))
    if unusable and not allow_failed:
        first = unusable[0]
        raise InputError(
            f"{len(unusable)} of {len(takes)} takes have no usable audio (first: "
            f"{(first.audio and first.audio.path) or first.id}: {first.error}). "
            "Replace them, or pass --allow-failed (in Python, allow_failed=True) to count them as failed."
        )


def measure(plan: Plan, options: MeasureOptions, store: Store, progress: Progress) -> dict[str, str]:
    """Run one scorer at a time, a chunk at a time. Returns why each unavailable scorer was so."""
    unavailable: dict[str, str] = {}
    instruments = build_instruments(options)
    for name, planned in plan.items():
        jobs = [job for job in planned if not job[0].failed]
        for start in range(0, len(jobs), options.chunk_size):
            progress(name, start, len(jobs))
            try:
                _measure_chunk(name, instruments[name], jobs[start : start + options.chunk_size], store)
            except UnavailableError as error:
                if options.device:
                    options.scorer_options().runtime()  # a wrong --device is the user's to mend, not a missing scorer
                unavailable[name] = str(error)
                for take, _ in jobs[start:]:
                    take.unavailable[name] = str(error)
                break
        if jobs:
            progress(name, len(jobs), len(jobs))
    return unavailable


def _measure_chunk(name: str, instrument: Instrument, jobs: Sequence[Job], store: Store) -> None:
    for take, question in jobs:
        if objection := instrument.objection(question):
            take.unavailable[name] = objection
    jobs = [job for job in jobs if not instrument.objection(job[1])]
    keys = [(f"acting_{name}", sha256_json([instrument.label, take.audio_sha256, asked])) for take, asked in jobs]
    values = {key: store.get(key) for key in keys}
    if new := {key: job for key, job in zip(keys, jobs, strict=True) if values[key] is None}:
        # Decoded one by one, so that a chunk of long takes is never in memory at once.
        audios = (_audio(take) for take, _ in new.values())
        for key, value in zip(new, instrument.measure(audios, [asked for _, asked in new.values()]), strict=True):
            store[key] = values[key] = value
    for key, (take, _) in zip(keys, jobs, strict=True):
        value = values[key]
        if name == "dimensions":
            value = {**value, **take.dimensions}
        setattr(take, name, [Burst(*burst) for burst in value] if name == "bursts" else value)
        take.scorers[name] = instrument.label
        take.unavailable.pop(name, None)


def _audio(take: Take) -> Audio:
    return decode(take.audio or Clip())
