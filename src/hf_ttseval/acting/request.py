"""What a take was asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hf_ttseval.acting.bursts import Burst
from hf_ttseval.acting.parameters import RewardParameters
from hf_ttseval.acting.script import Script, parse_script
from hf_ttseval.acting.values import Fields, as_id, as_label, as_mapping, as_scores, as_text, is_missing
from hf_ttseval.acting.vocabulary import DIMENSIONS, band_name, dimension_code, head_name
from hf_ttseval.errors import InputError
from hf_ttseval.lists.language import language_code

_FIELDS = Fields(
    {
        "id": ("request_id", "take_id", "utt_id", "case_id", "key"),
        "script": ("prompt", "text"),
        "surface": (),
        "emotions": ("emotion",),
        "dimensions": ("dimension", "dims"),
        "scene_id": ("scene",),
        "stage": (),
        "lang": ("language",),
    }
)


@dataclass(frozen=True)
class Request:
    """`emotions` and `bursts` are the ones that count under the parameters that it was read with."""

    id: str | None
    prompt: str
    script: Script
    surface: str | None
    emotions: Mapping[str, str]
    dimensions: Mapping[str, float]
    bursts: tuple[Burst, ...]
    scene_id: str | None
    stage: str | None
    lang: str | None

    def to_record(self) -> dict[str, Any]:
        """As `read_request` reads it."""
        record: dict[str, Any] = {
            "id": self.id,
            "script": self.prompt,
            "surface": self.surface,
            "scene_id": self.scene_id,
        }
        record |= {"emotions": self.emotions, "dimensions": self.dimensions, "lang": self.lang}
        return {name: value for name, value in record.items() if value}


def read_request(record: Any, parameters: RewardParameters) -> Request:
    """Check a request: a dict, or a script alone."""
    values = _FIELDS.read({"script": record} if isinstance(record, str) else record)
    if not (prompt := as_text(values.get("script"), "the script")):
        raise InputError(f"no script. The fields found are: {', '.join(map(str, record))}.")
    script = parse_script(prompt, parameters.inner_tags == "add-time")
    surface, lang = as_label(values.get("surface"), "the surface"), as_label(values.get("lang"), "the language")
    emotions = _bands(values.get("emotions"))
    bursts = script.bursts if parameters.counts_bursts_on(surface) else ()
    return Request(
        id=as_id(values.get("id")),
        prompt=prompt,
        script=script,
        surface=surface,
        emotions=script.directed_emotions() if not emotions and parameters.directions == "read" else emotions,
        dimensions=_targets(values.get("dimensions")),
        bursts=tuple(burst for burst in bursts if burst.onset is not None or parameters.untimed_bursts != "ignore"),
        scene_id=as_label(values.get("scene_id"), "the scene"),
        stage=as_id(values.get("stage")),
        lang=lang and language_code(lang),
    )


def _bands(written: Any) -> dict[str, str]:
    bands: dict[str, str] = {}
    for name, band in as_mapping(written, "emotions").items():
        head = head_name(name)
        if not is_missing(band) and bands.setdefault(head, band_name(band)) != band_name(band):
            raise InputError(f"emotions asks for {head} in two bands.")
    return bands


def _targets(written: Any) -> dict[str, float]:
    targets = as_scores(written, "dimensions", dimension_code)
    for code, target in targets.items():
        if not 0 <= target <= DIMENSIONS[code]:
            raise InputError(f"the target of {code} must be from 0 to {DIMENSIONS[code]:g}, not {target:g}.")
    return targets
