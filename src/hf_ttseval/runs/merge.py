"""Joining the shards of a run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from hf_ttseval.errors import InputError
from hf_ttseval.files import PathLike, sha256_json
from hf_ttseval.runs.folder import Run, load_run
from hf_ttseval.runs.summary import aggregate
from hf_ttseval.scorers.registry import scorer_class

_SAME_IN_ALL = ("ground_truth", "limit", "milestone", "meta")


def merge_runs(shards: Iterable[PathLike | Run]) -> Run:
    """The run that scoring the whole list at once would have given. Gaps, overlaps and unlike shards are refused."""
    runs = [load_run(shard) for shard in shards]
    if not runs:
        raise InputError("Name the run folders of all the shards.")
    for run in runs:
        _check_alike(runs[0], run)
    _check_complete(runs)
    runs.sort(key=lambda run: run["shard"])
    first, rows = runs[0], [row for run in runs for row in run.rows]
    if not first["limit"] and sha256_json(sorted((row["id"], row["text"]) for row in rows)) != first["list"]["digest"]:
        raise InputError("Together the shards do not hold the list's cases. Was the list reordered between them?")
    summary: dict[str, Any] = {**first.summary, **aggregate(rows, list(first.metrics.values())), "shard": None}
    for name in first.signatures:
        summary |= scorer_class(name).summarize(rows)
    return Run(summary, rows)


def _check_alike(first: Run, run: Run) -> None:
    if not run["shard"]:
        raise InputError(f"{run.name} is not a shard: it was scored without --shard.")
    if run.signatures.keys() != first.signatures.keys():
        raise InputError(
            f"{first.name} has {', '.join(first.signatures)}, but {run.name} has {', '.join(run.signatures)}."
        )
    differences = [
        f"{name} {difference}"
        for name, signature in first.signatures.items()
        for difference in signature.differences(run.signatures[name])
    ]
    differences += [f"{key}: {first[key]} against {run[key]}" for key in _SAME_IN_ALL if first[key] != run[key]]
    if first["audio_dir"] != run["audio_dir"]:
        differences.append(f"audio: {first['audio_dir']} against {run['audio_dir']}")
    if first["list"]["digest"] != run["list"]["digest"]:
        differences.append("the cases or texts of the list")
    if first["shard"][1] != run["shard"][1]:
        differences.append(f"number of shards: {first['shard'][1]} against {run['shard'][1]}")
    if differences:
        raise InputError(
            f"{first.name} and {run.name} are not shards of one run. They differ in {'; '.join(differences)}."
        )


def _check_complete(runs: Sequence[Run]) -> None:
    total = runs[0]["shard"][1]
    numbers = Counter(run["shard"][0] for run in runs)
    if repeated := [number for number, count in numbers.items() if count > 1]:
        raise InputError(f"Shard {repeated[0]}/{total} is given more than once, so its cases would overlap.")
    if missing := [f"{number}/{total}" for number in range(1, total + 1) if number not in numbers]:
        raise InputError(f"{len(missing)} of {total} shards are missing: {', '.join(missing[:10])}. Score them first.")
    ids = Counter(row["id"] for run in runs for row in run.rows)
    if overlapping := [case_id for case_id, count in ids.items() if count > 1]:
        raise InputError(f"The shards overlap in {len(overlapping)} cases (first: {overlapping[0]}).")
