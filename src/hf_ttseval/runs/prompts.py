"""Naming prompts, so that the cases that share one are resampled together."""

import hashlib
from collections.abc import Callable, Iterable

from hf_ttseval.audio import Clip
from hf_ttseval.lists.case import Case


def prompt_namer(cases: Iterable[Case]) -> Callable[[Clip], str]:
    """Names a file by as much of its path's end as tells the list's prompts apart, which is equal on any machine."""
    paths = {case.prompt_audio.path.parts for case in cases if case.prompt_audio and case.prompt_audio.path}
    depth = 2
    while len({parts[-depth:] for parts in paths}) < len(paths):
        depth += 1

    def name(prompt: Clip) -> str:
        return (
            "/".join(prompt.path.parts[-depth:]) if prompt.path else hashlib.sha256(prompt.data or b"").hexdigest()[:16]
        )

    return name
