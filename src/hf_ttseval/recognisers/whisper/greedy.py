"""Greedy Whisper through transformers."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from hf_ttseval.audio import MODEL_RATE
from hf_ttseval.errors import InputError, brief
from hf_ttseval.models.quiet import quiet_transformers
from hf_ttseval.models.runtime import Runtime, ShrinkingBatches
from hf_ttseval.recognisers.whisper.draft import NEAR_TIE, GreedyRules, decode_with_drafts

WINDOW_SAMPLES = 30 * MODEL_RATE
_CPU_MEMORY_FOR_AUDIO = 250 * 2**20
# A checkpoint that sets anything else, such as a repetition penalty, is decoded by `generate` alone.
_SETTINGS_THE_DRAFT_FOLLOWS = {
    *("alignment_heads", "begin_suppress_tokens", "bos_token_id", "decoder_start_token_id", "eos_token_id"),
    *("forced_decoder_ids", "is_multilingual", "lang_to_id", "language", "max_initial_timestamp_index", "max_length"),
    *("no_timestamps_token_id", "pad_token_id", "prev_sot_token_id", "return_timestamps", "suppress_tokens", "task"),
    *("task_to_id", "transformers_version", "use_cache", "_from_model_config"),
}


class Whisper:
    """Transcribes 16 kHz clips of any length."""

    def __init__(self, folder: Path, runtime: Runtime) -> None:
        try:
            with quiet_transformers():
                self._processor = WhisperProcessor.from_pretrained(folder)
                model, loading = WhisperForConditionalGeneration.from_pretrained(folder, output_loading_info=True)
        except Exception as error:  # each file format fails in its own way
            raise InputError(f"Cannot load the Whisper in {folder} ({brief(error)}).") from error
        if missing := sorted(loading["missing_keys"]):
            raise InputError(f"The Whisper in {folder} lacks {len(missing)} tensors (first: {missing[0]}).")
        self.model = runtime.place(model)
        self._runtime = runtime
        self._drafted = ShrinkingBatches(self._decode_drafted)
        if runtime.device.type == "cpu":
            per_clip = 8 * model.config.decoder_layers * model.config.max_source_positions * model.config.d_model
            self._drafted.size = max(1, _CPU_MEMORY_FOR_AUDIO // per_clip)

    def transcribe(
        self, waves: Sequence[np.ndarray], drafts: Sequence[str], lang: str, plain: bool = False
    ) -> list[str]:
        """What `generate` returns for each clip. `drafts`, what the clips should say, only make that faster."""
        with self._runtime.running(), quiet_transformers():
            rules = None if plain else self._greedy_rules(lang)
            short = [index for index, wave in enumerate(waves) if rules and len(wave) <= WINDOW_SAMPLES]
            drafted = dict(zip(short, self._drafted([(waves[i], drafts[i], rules) for i in short]), strict=True))
            sequences = [
                tokens if (tokens := drafted.get(index)) is not None else self._generate(wave, lang)
                for index, wave in enumerate(waves)
            ]
            return self._processor.batch_decode(sequences, skip_special_tokens=True)

    def _generate(self, wave: np.ndarray, lang: str) -> list[int]:
        # Past 30 s, sequential long-form decoding: each window starts at the last timestamp of the one before.
        long = len(wave) > WINDOW_SAMPLES
        whole = {"truncation": False, "padding": "longest", "return_attention_mask": True} if long else {}
        inputs = self._processor.feature_extractor(wave, sampling_rate=MODEL_RATE, return_tensors="pt", **whole)
        options = {"return_timestamps": long, "num_beams": 1, "do_sample": False, **self._language_options(lang)}
        return self.model.generate(**inputs.to(self._runtime.device), **options)[0].tolist()

    def _language_options(self, lang: str) -> dict[str, str]:
        settings = self.model.generation_config
        languages = getattr(settings, "lang_to_id", {}) if getattr(settings, "is_multilingual", True) else {}
        if f"<|{lang}|>" in languages:
            return {"language": lang, "task": "transcribe"}
        if lang == "en" and not languages:
            return {}
        raise InputError(f"This Whisper does not know the language '{lang}'. Check --lang, or choose another --asr.")

    def _greedy_rules(self, lang: str) -> GreedyRules | None:
        settings, config = self.model.generation_config, self.model.config
        given = {name for name, value in settings.to_diff_dict().items() if value is not None}
        if (
            not {"no_timestamps_token_id", "max_length", "is_multilingual"} <= given <= _SETTINGS_THE_DRAFT_FOLLOWS
            or config.activation_function != "gelu"
            or not isinstance(settings.eos_token_id, int)
        ):
            return None
        language = []
        if self._language_options(lang):
            language = [settings.lang_to_id[f"<|{lang}|>"], settings.task_to_id["transcribe"]]
        prefix = [settings.decoder_start_token_id, *language, settings.no_timestamps_token_id]
        return GreedyRules(
            prefix=prefix,
            end=settings.eos_token_id,
            first_timestamp=settings.no_timestamps_token_id + 1,
            max_length=min(settings.max_length, config.max_target_positions),
            stops_at_max_length=settings.max_length >= config.max_target_positions,
            suppressed=list(settings.suppress_tokens or []),
            suppressed_at_start=list(settings.begin_suppress_tokens or []),
        )

    def _decode_drafted(self, batch: Sequence[tuple[np.ndarray, str, Any]]) -> list[list[int] | None]:
        waves, texts, (rules, *_) = zip(*batch, strict=True)
        extract = self._processor.feature_extractor
        features = torch.cat(
            [extract(wave, sampling_rate=MODEL_RATE, return_tensors="pt").input_features for wave in waves]
        )
        # Whisper opens with a space, and its suppress list rules out quotes and brackets.
        tidy = [" " + re.sub(r'["“”()\[\]]', "", text).replace("’", "'").strip() for text in texts]
        drafts = self._processor.tokenizer(tidy, add_special_tokens=False).input_ids
        near_tie = NEAR_TIE if self._runtime.precision == "float32" else 0.0
        return decode_with_drafts(self.model, rules, features.to(self._runtime.device), drafts, near_tie)
