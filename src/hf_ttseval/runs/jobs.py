"""The measurements that a run still lacks, in batches, and making them in this process."""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from hf_ttseval.audio import Audio, Clip, decode
from hf_ttseval.cache import Key, Store, entry_key
from hf_ttseval.errors import AudioError, InputError, TTSEvalError
from hf_ttseval.runs.preflight import CheckedCase
from hf_ttseval.scorers.base import ClipFacts, Scorer

_BATCH_CLIPS = {"cpu": 4, "gpu": 16}
_BATCH_SECONDS_PER_CLIP = 8


@dataclass(slots=True)
class Job:
    """One distinct clip, with the cache key of each scorer that has yet to hear it."""

    clip: Clip
    facts: ClipFacts
    text: str
    keys: dict[str, Key] = field(default_factory=dict)


def measurement_key(scorer: Scorer, facts: ClipFacts) -> Key:
    # The plain path is the reference, so it never answers with what the fast path stored.
    return entry_key(scorer.name, scorer.measurement_identity(facts), facts.sha256, "plain" * scorer.options.plain)


def plan_jobs(checked: Sequence[CheckedCase], scorers: Sequence[Scorer], store: Store) -> list[Job]:
    """What is not stored yet. Equal audio, such as a prompt that many cases share, is measured once."""
    jobs: dict[str, Job] = {}
    for each in checked:
        for scorer in scorers:
            if scorer.name in each.faults or not scorer.needs_audio:
                continue
            wanted = [(each.clip, each.facts, each.case.text)]
            wanted += [(each.case.prompt_audio, each.prompt_facts, "")] if scorer.needs_prompt else []
            for clip, facts, text in wanted:
                assert clip is not None and facts is not None
                if store.get(key := measurement_key(scorer, facts)) is None:
                    job = jobs.setdefault(facts.sha256, Job(clip, facts, text))
                    job.keys[scorer.name] = key
                    job.text = job.text or text
    return list(jobs.values())


def fetch_all(scorers: Sequence[Scorer]) -> None:
    """Get every scorer's weights, reporting all that are unavailable at once."""
    errors = []
    for scorer in scorers:
        try:
            scorer.fetch()
        except TTSEvalError as error:
            errors.append(error)
    if errors:
        raise type(errors[0])("\n".join(map(str, errors)))


def make_batches(jobs: Sequence[Job], batch_size: int | None, on_gpu: bool) -> list[list[Job]]:
    """Batches of clips that need the same scorers, bounded in seconds too so that memory is.

    On a GPU the longest come first, so that a batch too large for it shows at once.
    """
    size = batch_size or _BATCH_CLIPS["gpu" if on_gpu else "cpu"]
    batches: list[list[Job]] = []
    filling: dict[tuple[str, ...], list[Job]] = {}
    for job in sorted(jobs, key=lambda job: -job.facts.seconds) if on_gpu else jobs:
        batch = filling.get(kind := tuple(sorted(job.keys)), [])
        seconds = sum(each.facts.seconds for each in [*batch, job])
        if not batch or len(batch) == size or seconds > size * _BATCH_SECONDS_PER_CLIP:
            batch = filling[kind] = []
            batches.append(batch)
        batch.append(job)
    return batches


def decode_batch(batch: Sequence[Job]) -> list[Audio]:
    clips = []
    for job in batch:
        try:
            audio = decode(job.clip)
        except AudioError:
            audio = None
        if audio is None or hashlib.sha256(audio.encoded).hexdigest() != job.facts.sha256:
            raise InputError(f"{job.clip.path} changed during the run. Run again once it is written; the rest is kept.")
        _ = audio.mono_16k  # resample here too, ahead of the models
        clips.append(audio)
    return clips


def measure_batch(batch: Sequence[Job], clips: Sequence[Audio], scorers: Sequence[Scorer], store: Store) -> None:
    for scorer in scorers:
        if scorer.name in batch[0].keys:
            for job, value in zip(batch, scorer.measure(clips, [job.text for job in batch]), strict=True):
                store[job.keys[scorer.name]] = value


def measure_here(jobs: Sequence[Job], scorers: Sequence[Scorer], store: Store) -> Iterator[int]:
    """Measure and store, yielding the number of clips in each finished batch."""
    fetch_all(scorers)
    for scorer in scorers:
        scorer.load()
    options = scorers[0].options
    on_gpu = "torch" in sys.modules and options.runtime().device.type != "cpu"  # not every scorer needs torch
    batches = make_batches(jobs, options.batch_size, on_gpu)
    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(decode_batch, batches[0])
        for batch, following in zip(batches, [*batches[1:], []], strict=True):
            clips, upcoming = upcoming.result(), reader.submit(decode_batch, following)
            measure_batch(batch, clips, scorers, store)
            yield len(batch)
