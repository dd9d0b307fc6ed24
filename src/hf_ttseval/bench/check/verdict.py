"""The outcome of one row of the matrix."""

from collections.abc import Iterable
from dataclasses import dataclass

PASS, WARNING, FAIL, NOT_MEASURED = "pass", "warning", "fail", "not measured"


@dataclass(frozen=True)
class Verdict:
    status: str
    details: tuple[str, ...]


def judge(evidence: str, failures: Iterable[str] = (), warnings: Iterable[str] = ()) -> Verdict:
    """The failures if there are any, else the warnings, else a pass on the `evidence`."""
    for status, found in ((FAIL, failures), (WARNING, warnings)):
        if details := tuple(dict.fromkeys(found)):
            return Verdict(status, details)
    return Verdict(PASS, (evidence,))


def not_measured(reason: str) -> Verdict:
    return Verdict(NOT_MEASURED, (reason,))
