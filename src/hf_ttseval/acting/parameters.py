"""Our choices where LAION's are unpublished. Each shows in the signature."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, field_validator

from hf_ttseval.acting.burst_labels import CROSSWALK, plain_label
from hf_ttseval.errors import InputError
from hf_ttseval.files import read_json, sha256_json
from hf_ttseval.options import Options


class RewardParameters(Options):
    """How a reward is worked out from measurements.

    Attributes:
        band_falloff: How far outside its band a percentile may lie before it scores 0.
        penalty_mean: Average the non-target excess over `all` other heads, or over those `exceeding` 0.98.
        directions: `read` takes emotions from directions such as `(clearly amused)` if the request names none.
        clip_dimensions: Clip a measured dimension to its scale before taking the error.
        burst_surfaces: The surfaces on which bursts count, separated by commas. They also count on no surface.
        burst_tolerance: The most seconds between the onsets of a matched pair.
        crosswalk: The class of each burst label.
        untimed_bursts: A burst whose onset the script leaves open matches at `any-onset`, or is no request.
        inner_tags: Whether a pause or burst between the words of a timed sentence adds to the time.
        text_rules: The normaliser behind WER.
        closed_gate: The reward of a failed or empty take that also lacks a component.
        clamp: Raise a negative E_target to 0.
    """

    band_falloff: float = Field(default=0.25, ge=1e-6, le=1)
    penalty_mean: Literal["all", "exceeding"] = "all"
    directions: Literal["ignore", "read"] = "ignore"
    clip_dimensions: bool = True
    burst_surfaces: str = "C01"
    burst_tolerance: float = Field(default=1.0, ge=0, le=600)
    crosswalk: dict[str, str] = Field(default_factory=lambda: dict(CROSSWALK))
    untimed_bursts: Literal["any-onset", "ignore"] = "any-onset"
    inner_tags: Literal["no-time", "add-time"] = "no-time"
    text_rules: Literal["laion-demo", "en-v2"] = "laion-demo"
    closed_gate: Literal["null", "zero"] = "null"
    clamp: bool = False

    @field_validator("burst_surfaces", mode="before")
    @classmethod
    def _in_one_spelling(cls, value: Any) -> str:
        surfaces = value if isinstance(value, list | tuple | set) else str(value).split(",")
        return ",".join(sorted(str(surface).strip().upper() for surface in surfaces))

    @field_validator("band_falloff", "burst_tolerance", mode="before")
    @classmethod
    def _with_a_decimal_point(cls, value: Any) -> Any:
        return value.replace(",", ".") if isinstance(value, str) else value

    @field_validator("crosswalk", mode="before")
    @classmethod
    def _by_label(cls, source: Any) -> dict[str, str]:
        return _crosswalk(source)

    def counts_bursts_on(self, surface: str | None) -> bool:
        return surface is None or surface.upper() in self.burst_surfaces.split(",")

    def signature_fields(self) -> dict[str, str]:
        crosswalk = f"{'five-class' if self.crosswalk == CROSSWALK else 'custom'}-{sha256_json(self.crosswalk)[:12]}"
        values = {**dict(self), "crosswalk": crosswalk}
        return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in values.items()}


def _crosswalk(source: Any) -> dict[str, str]:
    """From a mapping or JSON file of `label: class` or `class: [labels]`."""
    written = source if isinstance(source, Mapping) else read_json(str(source))
    expected = 'A crosswalk maps labels to classes, as in {"Chuckle": "laugh"} or {"laugh": ["Chuckle"]}.'
    if not isinstance(written, Mapping):
        raise InputError(expected)
    classes: dict[str, str] = {}
    for key, value in written.items():
        for label, name in [(label, key) for label in value] if isinstance(value, list) else [(key, value)]:
            if not isinstance(label, str) or not isinstance(name, str):
                raise InputError(f"Cannot read the crosswalk's entry {key!r}. {expected}")
            if classes.setdefault(plain_label(label), plain_label(name)) != plain_label(name):
                raise InputError(f"The crosswalk puts {label!r} in two classes.")
    return classes
