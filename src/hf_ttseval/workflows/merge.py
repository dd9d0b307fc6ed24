"""`ttseval merge` as a function."""

from collections.abc import Iterable
from pathlib import Path

from hf_ttseval.files import PathLike
from hf_ttseval.runs.folder import IDENTITY, Run, refuse_other_run
from hf_ttseval.runs.merge import merge_runs
from hf_ttseval.workflows.score import add_report


def merge(shards: Iterable[PathLike | Run], out: PathLike | None = None, *, overwrite: bool = False) -> Run:
    """Join the runs of `--shard 1/N` to `N/N` into the run of the whole list, saved in `out` if given."""
    run = merge_runs(shards)
    if out is None:
        return run
    if not overwrite:
        refuse_other_run(Path(out), {key: run[key] for key in IDENTITY})
    return add_report(run.save(out))
