"""What a run's instruments say of its clips: from the store where it is known, and measured where it is not."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hf_ttseval.cache import Key, Store, entry_key
from hf_ttseval.errors import UnavailableError
from hf_ttseval.progress import Progress
from hf_ttseval.runs.jobs import Instruments, Job, Measurer
from hf_ttseval.runs.preflight import CheckedCase, Fault
from hf_ttseval.scorers.base import Measured
from hf_ttseval.scorers.instrument import Instrument

# To a store, None means absent.
_MEASURED_NONE = {"ttseval": None}


class Measurements:
    """A failure is not stored, so the next run tries that clip again."""

    def __init__(self, instruments: Instruments, store: Store) -> None:
        self._instruments, self._store = instruments, store
        self._faults: dict[Key, Fault] = {}
        self._made: set[Key] = set()
        self._distrusted: set[Key] = set()

    def complete(self, checked: Sequence[CheckedCase], measure: Measurer, progress: Progress, stage: str) -> None:
        """Measure what is not stored yet. No model is loaded if nothing is."""
        if not (jobs := self._plan(checked)):
            return
        needed = {name: each for name, each in self._instruments.items() if any(name in job.keys for job in jobs)}
        progress(stage, done := 0, len(jobs))
        for count, values in measure(jobs, needed):
            for key, value in values.items():
                self._made.add(key)
                if isinstance(value, Fault):
                    self._faults[key] = value
                else:
                    self._store[key] = _MEASURED_NONE if value is None else value
            progress(stage, done := done + count, len(jobs))

    def of(self, checked: CheckedCase, name: str) -> list[Measured] | Fault:
        """The measurement of a case's clip and then, if the instrument needs it, that of its prompt."""
        found: list[Measured] = []
        for job, key, _ in _wanted(checked, self._instruments[name]):
            if fault := self._faults.get(key):
                return Fault(f"{name}{' on the prompt' * bool(found)}: {fault.cause}", job.audio.clip)
            if (value := self._store.get(key)) is None:
                raise UnavailableError("The cache was cleared during the run. Run again.")
            found.append(Measured(job.audio.facts, None if value == _MEASURED_NONE else value))
        return found

    def distrust(self, checked: CheckedCase, name: str) -> bool:
        """Have `complete` make again what an earlier run stored for this case. Returns whether there was any."""
        keys = set() if name in checked.faults else {each.key for each in _wanted(checked, self._instruments[name])}
        self._distrusted |= keys - self._made
        return bool(keys - self._made)

    def _plan(self, checked: Sequence[CheckedCase]) -> list[Job]:
        """Equal samples, such as a prompt that many cases share, are measured once."""
        jobs: dict[tuple[str, ...], Job] = {}
        for each in checked:
            for name, instrument in self._instruments.items():
                for wanted, key, sample in () if name in each.faults else _wanted(each, instrument):
                    if key not in self._made and (key in self._distrusted or self._store.get(key) is None):
                        job = jobs.setdefault(sample, wanted)
                        job.text = job.text or wanted.text
                        if key not in job.keys.values():  # two instances may differ only in how they score
                            job.keys[name] = key
        return list(jobs.values())


class _Wanted(NamedTuple):
    """`sample` is equal for the jobs that can be decoded once for several instruments."""

    job: Job
    key: Key
    sample: tuple[str, ...]


def _wanted(checked: CheckedCase, instrument: Instrument) -> Iterator[_Wanted]:
    if not instrument.needs_audio:
        return
    assert checked.audio is not None
    recording = checked.recording if instrument.needs_recording else None
    jobs = [Job(checked.audio, checked.case.text, instrument.question(checked.case), recording)]
    if instrument.needs_prompt:
        assert checked.prompt is not None
        jobs.append(Job(checked.prompt, ""))
    for job in jobs:
        facts, context = job.audio.facts, []
        if job.question is not None or job.recording:
            context += [json.dumps(job.question, sort_keys=True), job.recording.facts.identity if job.recording else ""]
        if instrument.reads_text:
            context += [json.dumps([job.text, instrument.options.lang])]
        # The plain path is the reference, so it never answers with what the fast path stored.
        path = "plain" * instrument.options.plain
        key = entry_key(instrument.name, instrument.measurement_identity(facts), facts.identity, path, *context)
        yield _Wanted(job, key, (facts.sha256, *context))
