"""Our choices where LAION's are unpublished. Each shows in the signature."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from hf_ttseval.acting.burst_labels import CROSSWALK, plain_label
from hf_ttseval.acting.values import as_flag, as_number
from hf_ttseval.errors import InputError, unknown_name
from hf_ttseval.files import read_json, sha256_json

_CHOICES = {
    "penalty_mean": ("all", "exceeding"),
    "directions": ("ignore", "read"),
    "untimed_bursts": ("any-onset", "ignore"),
    "inner_tags": ("no-time", "add-time"),
    "text_rules": ("laion-demo", "en-v2"),
    "closed_gate": ("null", "zero"),
}
_RANGES = {"band_falloff": (1e-6, 1.0), "burst_tolerance": (0.0, 600.0)}


@dataclass(frozen=True)
class RewardParameters:
    """Build it with `from_keywords`, which checks the values.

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

    band_falloff: float = 0.25
    penalty_mean: str = "all"
    directions: str = "ignore"
    clip_dimensions: bool = True
    burst_surfaces: str = "C01"
    burst_tolerance: float = 1.0
    crosswalk: Mapping[str, str] = field(default_factory=lambda: CROSSWALK)
    untimed_bursts: str = "any-onset"
    inner_tags: str = "no-time"
    text_rules: str = "laion-demo"
    closed_gate: str = "null"
    clamp: bool = False

    @classmethod
    def names(cls) -> list[str]:
        return [parameter.name for parameter in fields(cls)]

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "RewardParameters":
        for name in keywords:
            if name not in cls.names():
                raise unknown_name("parameter", name, cls.names())
        return cls(**{name: _checked(name, value) for name, value in keywords.items() if value is not None})

    def counts_bursts_on(self, surface: str | None) -> bool:
        return surface is None or surface.upper() in self.burst_surfaces.split(",")

    def signature_fields(self) -> dict[str, str]:
        crosswalk = f"{'five-class' if self.crosswalk == CROSSWALK else 'custom'}-{sha256_json(self.crosswalk)[:12]}"
        values = {**asdict(self), "crosswalk": crosswalk}
        return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in values.items()}


def _checked(name: str, value: Any) -> Any:
    if name in _CHOICES:
        if value not in _CHOICES[name]:
            raise unknown_name(name, value, _CHOICES[name])
        return value
    if name in _RANGES:
        if (number := as_number(value, name, *_RANGES[name])) is None:
            raise InputError(f"{name} must be a number, not {value!r}.")
        return number
    if name == "burst_surfaces":
        surfaces = value if isinstance(value, list | tuple | set) else str(value).split(",")
        return ",".join(sorted(str(surface).strip().upper() for surface in surfaces))
    return _crosswalk(value) if name == "crosswalk" else as_flag(value, name)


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
