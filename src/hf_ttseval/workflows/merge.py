"""`ttseval merge` as a function."""

from collections.abc import Iterable
from pathlib import Path

from hf_ttseval.acting.folder import KIND
from hf_ttseval.acting.merge import merge_acting
from hf_ttseval.files import PathLike
from hf_ttseval.runs.destination import IDENTITY, measurements_for, refuse_other_run
from hf_ttseval.runs.folder import Run, load_run
from hf_ttseval.runs.merge import merge_runs
from hf_ttseval.runs.own_files import refuse_foreign_files
from hf_ttseval.workflows.score import add_report


def merge(shards: Iterable[PathLike | Run], out: PathLike | None = None, *, overwrite: bool = False) -> Run:
    """Join the runs of `--shard 1/N` to `N/N` into the run of the whole list, saved in `out` if given."""
    runs = [load_run(shard) for shard in shards]
    run = merge_acting(runs) if runs and runs[0].summary.get("kind") == KIND else merge_runs(runs)
    if out is None:
        return run
    folder = Path(out).expanduser()
    refuse_foreign_files(folder, report=True)
    with measurements_for(folder, cache=True):
        if not overwrite:
            refuse_other_run(folder, {key: run.summary.get(key) for key in IDENTITY}, run.rows)
        saved = run.save(folder)
    return add_report(saved)
