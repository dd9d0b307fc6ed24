"""`evaluate` modules that wrap a scorer. They run the same pipeline as `ttseval score`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from hf_ttseval.audio import AUDIO_SUFFIXES, Clip
from hf_ttseval.core.cache import DiskStore, Store
from hf_ttseval.core.errors import InputError
from hf_ttseval.lists.case import Case, CaseList
from hf_ttseval.modules.base import CLIP_FEATURE, RUN_FOLDER_ENTRIES, Module, decode_clip, encode_clips
from hf_ttseval.runs.runner import score_cases
from hf_ttseval.runs.summary import summarize
from hf_ttseval.scorers.choice import build_for_list, check_options
from hf_ttseval.scorers.options import RunOptions, ScorerOptions
from hf_ttseval.scorers.registry import scorer_class, scorer_names


class ScorerModule(Module):
    """A module for a scorer that needs only the clips. A subclass sets `scorer` to the name of the scorer."""

    scorer: ClassVar[str]
    columns: ClassVar[dict[str, Any]] = {"predictions": CLIP_FEATURE}
    #: Whether WER defaults to the language's published protocol, as on a named list, and not to `spoken`.
    published_protocol: ClassVar[bool] = False

    def _option_names(self) -> list[str]:
        return [
            *scorer_class(self.scorer).Config.names(),
            *RunOptions.names(),
            "scorer_options",
            "allow_failed",
            "cache",
        ]

    def _encode(self, inputs: Mapping[str, Any], sampling_rate: int | None) -> dict[str, list[Any]]:
        if "predictions" not in inputs:
            raise InputError(f"{self.scorer} needs predictions: the generated clips.", resource="predictions")
        return {"predictions": encode_clips(inputs["predictions"], sampling_rate, gaps=True)}

    def _score(self, columns: Mapping[str, list[Any]], options: dict[str, Any]) -> dict[str, Any]:
        clips = [decode_clip(stored) for stored in columns["predictions"]]
        prompts = [stored and decode_clip(stored) for stored in columns.get("prompts", [None] * len(clips))]
        return self._run(
            [Case(str(index), "", prompt_audio=prompt) for index, prompt in enumerate(prompts)], clips, options
        )

    def _run(self, cases: Sequence[Case], clips: Sequence[Clip | None], keywords: dict[str, Any]) -> dict[str, Any]:
        allow_failed, cache = keywords.pop("allow_failed", False), keywords.pop("cache", False)
        options = ScorerOptions.from_keywords(keywords)
        names = [self.scorer]
        if "transcripts" in keywords:  # `wer` passes them on to a scorer that reads transcripts
            names.append("wer")
        options = self._check_options(names, options)
        inputs = CaseList("inputs", "inputs", tuple(cases), published_protocol=self.published_protocol)
        instance, *_ = scorers = build_for_list(names, options, inputs)
        store: Store = DiskStore() if cache else {}
        rows = score_cases(cases, clips, scorers, store, allow_failed=allow_failed)
        summary = summarize(rows, [instance])
        return {
            **{key: value for key, value in summary.items() if key not in RUN_FOLDER_ENTRIES},
            "scores": [row.get(instance.metrics()[0].name) for row in rows],
            "signature": str(instance.signature),
            "signature_fields": dict(instance.signature.fields),
            "flagged": {flag: [int(index) for index in indices] for flag, indices in summary["flagged"].items()},
            "errors": [row["error"] for row in rows],
            **self._extra_results(rows),
        }

    def _check_options(self, names: Sequence[str], options: ScorerOptions) -> ScorerOptions:
        """The checked options, without those of other modules. `combine` gives one `scorer_options` to all modules."""
        owners = {key.partition(".")[0] for key in options.scorer_options if "." in key}
        foreign = [key for key in options.shared() if key not in self._option_names() and key != "transcripts"]
        self._warn_of_foreign_options(foreign)
        values = {key: value for key, value in options.scorer_options.items() if key not in foreign}
        options = replace(options, scorer_options=values)
        check_options([*names, *owners & set(scorer_names())], options)
        return options

    def _extra_results(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """The entries that a subclass adds to the result."""
        return {}


class SimilarityModule(ScorerModule):
    """A module that compares each clip with its prompt, given as `prompts` or, outside `combine`, as `references`."""

    columns: ClassVar[dict[str, Any]] = {"predictions": CLIP_FEATURE, "prompts": CLIP_FEATURE}

    def _encode(self, inputs: Mapping[str, Any], sampling_rate: int | None) -> dict[str, list[Any]]:
        name = "prompts" if "prompts" in inputs else "references"
        if name not in inputs:
            raise InputError(
                f"{self.scorer} needs the prompt recordings, as references= or prompts=.", resource="prompts"
            )
        prompts = encode_clips(inputs[name], sampling_rate, name)
        if name == "references" and look_like_texts(prompts):
            raise InputError(
                f"references holds texts, and {self.scorer} needs recordings.", "Pass them as prompts=.", resource=name
            )
        return {**super()._encode(inputs, sampling_rate), "prompts": prompts}


def look_like_texts(clips: Sequence[Mapping[str, Any]]) -> bool:
    """Whether these clips were given as strings that are sentences, not paths of audio files."""
    paths = [clip["path"] for clip in clips]
    return bool(paths) and all(
        path and not os.path.lexists(path) and not path.lower().endswith(AUDIO_SUFFIXES) for path in paths
    )
