"""Merging the shards of a run."""

from collections import Counter
from collections.abc import Collection, Sequence
from copy import deepcopy

from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import InputError
from hf_ttseval.core.files import sha256_json
from hf_ttseval.core.signature import GIVEN, Signature
from hf_ttseval.core.wording import abbreviated_list
from hf_ttseval.runs.clip_files import changed_ids
from hf_ttseval.runs.folder import Run
from hf_ttseval.runs.generation_record import merged_generation
from hf_ttseval.runs.records import OptionsInfo
from hf_ttseval.runs.sources import SHARD_DIGEST_PREFIX
from hf_ttseval.runs.summary import DATA_PLACEHOLDER, aggregate
from hf_ttseval.scorers.registry import scorer_class

_SAME_IN_ALL = ("ground_truth", "limit", "milestone", "meta")
_ENGINE_SETTINGS = ("engine", "options", "seed", "stream")


def merge_runs(shards: Sequence[Run]) -> Run:
    """The run that scoring the whole list at once would have given."""
    first, *others = order_shards(shards, may_differ=[GIVEN])
    rows = [row for run in (first, *others) for row in run.rows]
    classes = {name: scorer_class(signature.name) for name, signature in first.signatures.items()}
    merged = {**aggregate(rows, list(first.metrics.values()), classes), "shard": None}
    merged["generation"] = merged_generation([run.summary.generation for run in (first, *others)])
    signatures = {name: _merge_signatures([run.signatures[name] for run in (first, *others)]) for name in classes}
    merged["signatures"] = {name: str(signature) for name, signature in signatures.items()}
    merged["signature_fields"] = {name: dict(signature.fields) for name, signature in signatures.items()}
    if (first.summary.audio_digest or "").startswith(SHARD_DIGEST_PREFIX):
        merged["audio_digest"] = sha256_json([run.summary.audio_digest for run in (first, *others)])
    if any(run.summary.options != first.summary.options for run in others):
        merged["options"] = _merge_options([run.summary.options for run in (first, *others)])
    return Run({**first.summary, **merged}, rows)


def _merge_options(shards: Sequence[OptionsInfo | None]) -> OptionsInfo | None:
    """The options of the whole run, where the shards' differ, as when each has its own file of transcripts."""
    recorded = [options for options in shards if options]
    if len(recorded) < len(shards):
        return None
    merged = deepcopy(recorded[0])
    merged["allow_failed"] = any(options["allow_failed"] for options in recorded)
    for name, config in merged["scorers"].items():
        if any(options["scorers"][name].get("transcripts") != config.get("transcripts") for options in recorded):
            config["transcripts"] = DATA_PLACEHOLDER
    return merged


def _merge_signatures(signatures: Sequence[Signature]) -> Signature:
    """The signature of the whole run. The shards' signatures can differ only in the digest of given transcripts."""
    given = [signature.fields[GIVEN] for signature in signatures if GIVEN in signature.fields]
    if len(set(given)) <= 1:
        return max(signatures, key=lambda signature: len(signature.fields))
    return Signature(signatures[0].name, {**signatures[0].fields, GIVEN: sha256_json(given)[:12]})


def order_shards(shards: Sequence[Run], may_differ: Collection[str] = ()) -> list[Run]:
    """Sort the shards. Refuse gaps, overlaps, and any difference except in the signature fields in `may_differ`."""
    if not shards:
        raise InputError("Name the run folders of all the shards.")
    for run in shards:
        _check_same_run(shards[0], run, may_differ)
    _check_complete(shards)
    _check_same_audio(shards)
    cases = sorted((row.id, row.text) for run in shards for row in run.rows)
    if not shards[0].summary.limit and sha256_json(cases) != shards[0]["list"].get("digest"):
        raise InputError("Together the shards do not hold the list's cases.", "Was the list reordered between them?")
    return sorted(shards, key=lambda run: run["shard"])


def _check_same_run(first: Run, run: Run, may_differ: Collection[str]) -> None:
    if not run.summary.shard:
        raise InputError(f"{run.name} is not a shard: it was scored without {argument('shard')}.", resource=run.folder)
    if run.signatures.keys() != first.signatures.keys():
        raise InputError(
            f"{first.name} has {', '.join(first.signatures)}, but {run.name} has {', '.join(run.signatures)}."
        )
    differences = [
        f"{name} {difference}"
        for name, signature in first.signatures.items()
        for difference in signature.without(may_differ).differences(run.signatures[name].without(may_differ))
    ]
    differences += [
        f"{key}: {first.summary.get(key)} against {run.summary.get(key)}"
        for key in _SAME_IN_ALL
        if first.summary.get(key) != run.summary.get(key)
    ]
    engines = [shard.summary.generation or {} for shard in (first, run)]
    if all("engine" in each for each in engines):
        differences += [
            f"the generation's {key}" for key in _ENGINE_SETTINGS if engines[0].get(key) != engines[1].get(key)
        ]
    if first.summary.audio_dir != run.summary.audio_dir:
        differences.append(
            f"audio: {first.summary.audio_dir} against {run.summary.audio_dir} (all must read it at one path)"
        )
    digests = {shard.summary.audio_digest for shard in (first, run)}
    if len(digests) > 1 and not any((digest or "").startswith(SHARD_DIGEST_PREFIX) for digest in digests):
        differences.append("the clips or takes that they were given")
    if first["list"].get("digest") != run["list"].get("digest"):
        differences.append("the cases or texts of the list")
    if first["shard"][1] != run["shard"][1]:
        differences.append(f"number of shards: {first['shard'][1]} against {run['shard'][1]}")
    if differences:
        raise InputError(
            f"{first.name} and {run.name} are not shards of one run. They differ in {'; '.join(differences)}."
        )


def _check_same_audio(shards: Sequence[Run]) -> None:
    """Refuse shards of which only some are of the folder's present clips, as when one is left from a checkpoint."""
    stale = [(run, ids) for run in shards if (ids := changed_ids(run))]
    if 0 < len(stale) < len(shards):
        run, ids = stale[0]
        raise InputError(
            f"{len(ids)} of the clips of {run.name} have been replaced since it was scored (first: {ids[0]}), "
            "so the shards may be of different systems.",
            "Score that shard again.",
            resource=run.folder,
        )


def _check_complete(runs: Sequence[Run]) -> None:
    total = runs[0]["shard"][1]
    numbers = Counter(run["shard"][0] for run in runs)
    if repeated := [number for number, count in numbers.items() if count > 1]:
        raise InputError(f"Shard {repeated[0]}/{total} is given more than once, so its cases would overlap.")
    if missing := [f"{number}/{total}" for number in range(1, total + 1) if number not in numbers]:
        raise InputError(
            f"{len(missing)} of {total} shards are missing: {abbreviated_list(missing, 10)}.", "Score them first."
        )
    ids = Counter(row["id"] for run in runs for row in run.rows)
    if overlapping := [case_id for case_id, count in ids.items() if count > 1]:
        raise InputError(f"The shards overlap in {len(overlapping)} cases (first: {overlapping[0]}).")
