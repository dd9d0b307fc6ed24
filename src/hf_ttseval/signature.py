"""What a score was made with."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Signature:
    """Everything that can move a scorer's numbers. `str()` gives the quotable form, `name|key:value|...`."""

    name: str
    fields: Mapping[str, str]

    def __str__(self) -> str:
        return "|".join([self.name, *(f"{key}:{value}" for key, value in self.fields.items())])

    def differences(self, other: "Signature") -> list[str]:
        """Each field that differs, as `key: ours against theirs`."""
        return [
            f"{key}: {self.fields.get(key, 'none')} against {other.fields.get(key, 'none')}"
            for key in {**self.fields, **other.fields}
            if self.fields.get(key) != other.fields.get(key)
        ]
