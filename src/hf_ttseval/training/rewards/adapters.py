"""Adapters that give a reward the calling conventions of TRL and verl. Neither library is imported."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from hf_ttseval.audio.clip import Clip, as_clip, with_content
from hf_ttseval.core.errors import AudioError, InputError
from hf_ttseval.core.signature import Signature

logger = logging.getLogger(__name__)


class _Adapter:
    def __init__(self, reward: Any, to_audio: Callable[..., Any], sampling_rate: int | None, with_row: bool) -> None:
        if not callable(to_audio):
            raise InputError(
                f"to_audio must be a function from one completion to its clip, not {to_audio!r:.40}.",
                resource="to_audio",
            )
        self.reward, self._to_audio, self._rate, self._with_row = reward, to_audio, sampling_rate, with_row

    @property
    def signature(self) -> Signature:
        return self.reward.signature

    def _score(self, completions: Sequence[Any], rows: Sequence[dict[str, Any]]) -> list[dict[str, float]]:
        """For each completion: its `score`, each metric's part of the score, and whether its clip was `unusable`."""
        clips = [self._decode(*each) for each in zip(completions, rows, strict=True)]
        return [
            {"score": each.reward, **{f"{name}_part": part for name, part in each.parts.items()}}
            | {"unusable": float(each.unusable is not None)}
            for each in self.reward.explain(clips, rows, sampling_rate=self._rate)
        ]

    def _decode(self, completion: Any, row: dict[str, Any]) -> Clip | None:
        """The completion's clip, as a copy, because `to_audio` may reuse its buffer or its file for the next one."""
        try:
            audio = self._to_audio(completion, row) if self._with_row else self._to_audio(completion)
        except AudioError:
            return None
        return None if audio is None else with_content(as_clip(audio, self._rate))


class TrlReward(_Adapter):
    """A reward function for TRL. It never returns None, because TRL would then not penalise a broken rollout."""

    def __init__(
        self, reward: Any, to_audio: Callable[..., Any], sampling_rate: int | None, with_row: bool, name: str
    ) -> None:
        super().__init__(reward, to_audio, sampling_rate, with_row)
        self.__name__ = name

    def __call__(
        self,
        prompts: Any = None,
        completions: Any = None,
        completion_ids: Sequence[Any] | None = None,
        log_metric: Callable[[str, float], Any] | None = None,
        **columns: Any,
    ) -> list[float]:
        # `completions` cannot be used: TRL decodes them without special tokens, which audio tokens often are.
        if completion_ids is None:
            raise InputError("The trainer gave the reward no completion_ids.", "Use a newer TRL.")
        columns = {name: values for name, values in columns.items() if isinstance(values, list)}
        rows = [{name: values[index] for name, values in columns.items()} for index in range(len(completion_ids))]
        scored = self._score(completion_ids, rows)
        rewards = [each.pop("score") for each in scored]
        for name in scored[0] if scored else ():
            if log_metric:
                log_metric(f"rewards/{self.__name__}/{name}", fmean(each[name] for each in scored))
        return rewards


class VerlReward(_Adapter):
    """A `compute_score` function for verl."""

    _warned = False

    def __call__(
        self,
        data_source: Any = None,
        solution_str: str = "",
        ground_truth: Any = None,
        extra_info: Mapping[str, Any] | None = None,
        *,
        reward_router_address: Any = None,
        reward_model_tokenizer: Any = None,
    ) -> dict[str, float]:
        if not solution_str.strip() and not self._warned:
            self._warned = True
            logger.warning("A response is empty. verl drops special tokens, so audio tokens must not be special ones.")
        case = ground_truth if isinstance(ground_truth, Mapping) else {"text": ground_truth}
        return self._score([solution_str], [{**(extra_info or {}), **case}])[0]


def trainer_reward_signatures(trainer: Any) -> str | list[str] | None:
    """The signature of the reward that a TRL trainer was given, or those of several, for a run's `meta["reward"]`."""
    functions = list(getattr(trainer, "reward_funcs", None) or ())
    weights = getattr(trainer, "reward_weights", None)
    signatures = []
    for index, function in enumerate(functions):
        while isinstance(function, partial):
            function = function.func
        if isinstance(function, TrlReward) and (weights is None or weights[index]):  # one of weight 0 is only logged
            signatures.append(str(function.signature))
    return signatures[0] if len(signatures) == 1 else signatures or None
