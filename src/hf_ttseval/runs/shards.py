"""Splitting a list over the tasks of a job array."""

import re
from collections.abc import Sequence

from hf_ttseval.errors import InputError
from hf_ttseval.lists.case import Case


def parse_shard(written: str) -> tuple[int, int]:
    """`K/N`, with K from 1 to N."""
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", written.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard takes K/N with K from 1 to N, as in 1/4 (Slurm: --array=1-4), not {written!r}.")
    return int(match[1]), int(match[2])


def take_shard(cases: Sequence[Case], number: int, total: int) -> Sequence[Case]:
    """A run of neighbouring cases, which keeps most cases of one prompt together."""
    if total > len(cases):
        raise InputError(f"--shard: {len(cases)} cases cannot fill {total} shards.")
    return cases[(number - 1) * len(cases) // total : number * len(cases) // total]
