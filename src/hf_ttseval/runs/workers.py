"""Measuring on Ray actors, one for each GPU.

Clips travel as bytes and measurements come back to the driver's cache, so workers need no shared folder
beyond the weights. A worker that dies costs only the batch that it held.
"""

import os
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hf_ttseval.audio import Clip
from hf_ttseval.cache import Key, Store
from hf_ttseval.errors import InputError, TTSEvalError, UnavailableError, brief
from hf_ttseval.runs.jobs import Job, decode_batch, fetch_all, make_batches, measure_batch
from hf_ttseval.runs.ray_cluster import connected_ray
from hf_ttseval.scorers.base import Scorer
from hf_ttseval.scorers.options import ScorerOptions

_ATTEMPTS = 3


class _Worker:
    def __init__(self, kinds: Sequence[type[Scorer]], options: ScorerOptions, signatures: Sequence[str]) -> None:
        self._kinds, self._options, self._signatures = kinds, options, signatures
        self._scorers: list[Scorer] = []

    def measure(self, batch: Sequence[Job]) -> dict[Key, Any] | TTSEvalError:
        """Expected errors are returned, so that they reach the user as they are and not as Ray's traceback."""
        measured: dict[Key, Any] = {}
        try:
            self._scorers = self._scorers or self._build()
            measure_batch(batch, decode_batch(batch), self._scorers, measured)
        except TTSEvalError as error:
            return error
        return measured

    def _build(self) -> list[Scorer]:
        scorers = [kind(self._options) for kind in self._kinds]
        for scorer, expected in zip(scorers, self._signatures, strict=True):
            if str(scorer.signature) != expected:
                raise UnavailableError(
                    f"A worker would score with {scorer.signature}, not {expected}. Update its files."
                )
        return scorers


@dataclass(frozen=True)
class RayWorkers:
    """A measurer for `score_cases`: `count` actors, by default one a GPU, here or on the cluster at `address`."""

    count: int | None = None
    address: str | None = None

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise InputError(f"--workers must be at least 1, not {self.count}.")

    def __call__(self, jobs: Sequence[Job], scorers: Sequence[Scorer], store: Store) -> Iterator[int]:
        fetch_all(scorers)
        options = scorers[0].options
        with connected_ray(self.address) as ray:
            count, resources = self._plan(ray.cluster_resources(), options.device)
            on_gpu = "num_gpus" in resources
            batches = make_batches(jobs, options.batch_size, on_gpu)
            actor_class = ray.remote(_Worker).options(**resources, max_restarts=-1)
            # Ray shows each actor only its own GPU.
            settings = _portable(replace(options, device="cuda" if on_gpu else "cpu"))
            recipe = [type(scorer) for scorer in scorers], settings, [str(scorer.signature) for scorer in scorers]
            actors = [actor_class.remote(*recipe) for _ in range(min(count, len(batches)))]
            try:
                yield from _distribute(ray, actors, batches, store)
            finally:
                for actor in actors:
                    ray.kill(actor)

    def _plan(self, available: dict[str, float], device: str | None) -> tuple[int, dict[str, int]]:
        """How many actors to start, and what each reserves."""
        gpus = 0 if device == "cpu" else int(available.get("GPU", 0))
        if device not in (None, "auto", "cpu", "cuda") or (device == "cuda" and not gpus):
            raise InputError(f"Ray has {gpus} GPUs and gives each worker its own, so --device {device} cannot apply.")
        kind, capacity = ("GPUs", gpus) if gpus else ("CPUs", int(available.get("CPU", 0)))
        nodes = sum(name.startswith("node:") and "__internal" not in name for name in available)
        count = self.count or gpus or max(1, min(nodes, capacity))
        if count > capacity:
            raise InputError(f"{count} workers were asked for, and Ray has {capacity} {kind}. Lower --workers.")
        if gpus:
            return count, {"num_gpus": 1}
        # Ray sets each actor's thread count from its share. No share may exceed what one node has.
        return count, {"num_cpus": max(1, capacity // max(count, nodes))}


def _portable(options: ScorerOptions) -> ScorerOptions:
    """With local paths made absolute, since a worker starts in another folder."""
    paths = {name: getattr(options, name) for name in ("asr", "text_rules", "sim_weights", "utmos_weights")}
    absolute = {name: os.path.realpath(path) for name, path in paths.items() if path and os.path.lexists(path)}
    return replace(options, **absolute)  # type: ignore[arg-type]


def _distribute(ray: Any, actors: Sequence[Any], batches: Sequence[list[Job]], store: Store) -> Iterator[int]:
    waiting, idle = deque(range(len(batches))), list(actors)
    running: dict[Any, tuple[Any, int]] = {}
    losses: Counter[int] = Counter()
    while waiting or running:
        while waiting and idle:
            actor, number = idle.pop(), waiting.popleft()
            travelling = [replace(job, clip=Clip(job.clip.path, job.clip.read())) for job in batches[number]]
            # One retry lets the call wait for an actor that is restarting.
            running[actor.measure.options(max_task_retries=1).remote(travelling)] = actor, number
        (finished,), _ = ray.wait(list(running))
        actor, number = running.pop(finished)
        idle.append(actor)
        try:
            measured = ray.get(finished)
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
            losses[number] += 1
            if losses[number] == _ATTEMPTS:
                raise UnavailableError(
                    f"Workers keep dying on the batch with {batches[number][0].clip.path} ({brief(error)}). "
                    "Lower --workers or --batch-size and run again; finished clips are kept."
                ) from None
            waiting.appendleft(number)
            continue
        if isinstance(measured, TTSEvalError):
            raise measured
        for key, value in measured.items():
            store[key] = value
        yield len(batches[number])
