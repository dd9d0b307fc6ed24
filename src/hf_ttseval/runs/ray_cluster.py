"""Measuring on a Ray cluster that the user has started, with one actor for each GPU. We never start one."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from hf_ttseval.errors import InputError, UnavailableError, brief, import_extra
from hf_ttseval.runs.jobs import Finished, Instruments, Job, Measurer, fetch_all, make_batches, measure_here
from hf_ttseval.runs.workers import LocalWorkers, Worker, distribute
from hf_ttseval.scorers.instrument import Instrument
from hf_ttseval.scorers.options import ScorerOptions


def choose_measurer(workers: int | None, address: str | None) -> Measurer:
    """This process, workers on this machine, or a cluster: the one at `address`, or the one already joined."""
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    if workers is None and address is None:
        return measure_here
    # Given "" or "local", Ray would start a cluster of its own.
    if address is not None and address.strip() not in ("", "local"):
        return RayWorkers(workers, address)
    joined = (ray := sys.modules.get("ray")) is not None and ray.is_initialized()
    return RayWorkers(workers) if joined else LocalWorkers(workers)


@dataclass(frozen=True)
class RayWorkers:
    count: int | None = None
    address: str = "auto"

    def __call__(self, jobs: Sequence[Job], instruments: Instruments) -> Iterator[Finished]:
        fetch_all(instruments.values())
        with _connected(self.address) as ray:
            count, resources = self.plan(ray.cluster_resources(), next(iter(instruments.values())).options.device)
            on_gpu = "num_gpus" in resources
            batches = make_batches(jobs, instruments, on_gpu)
            actor_class = ray.remote(_Actor).options(**resources, max_restarts=-1)
            # Ray shows each actor only its own GPU.
            worker = Worker(instruments, partial(_portable, device="cuda" if on_gpu else "cpu"))
            actors = [actor_class.remote(worker) for _ in range(min(count, len(batches)))]
            deaths = (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError)
            try:
                yield from distribute([partial(_submit, actor) for actor in actors], batches, deaths)
            finally:
                for actor in actors:
                    ray.kill(actor)

    def plan(self, available: dict[str, float], device: str | None) -> tuple[int, dict[str, int]]:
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


class _Actor:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def measure(self, batch: Sequence[Job]) -> Any:
        return self._worker.measure(batch)


def _submit(actor: Any, batch: list[Job]) -> Any:
    # One retry lets the call wait for an actor that is restarting.
    return actor.measure.options(max_task_retries=1).remote(batch).future()


@contextlib.contextmanager
def _connected(address: str) -> Iterator[Any]:
    """The `ray` module, connected. A connection that the caller has already made is used and left open."""
    ray = import_extra("ray", "ray", "Scoring with --ray")
    if ray.is_initialized():
        yield ray
        return
    try:
        try:
            ray.init(address, logging_level="ERROR", log_to_driver=False)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise UnavailableError(f"Cannot reach Ray at {address} ({brief(error)}).") from None
        yield ray
    finally:
        ray.shutdown()


def _portable(instrument: Instrument, device: str) -> ScorerOptions:
    """Its options with local paths made absolute, since an actor starts in another folder."""
    config = instrument.configure(instrument.options)
    absolute = {
        f"{instrument.name}.{name}": os.path.realpath(value)
        for name, value in config
        if "Path" in str(type(config).model_fields[name].annotation)
        and isinstance(value, str | os.PathLike)
        and os.path.lexists(value)
    }
    given = {f"{instrument.name}.{name}": value for name, value in config if name in config.model_fields_set}
    own = {**instrument.options.scorer_options, **given, **absolute}
    return replace(instrument.options, device=device, scorer_options=own)
