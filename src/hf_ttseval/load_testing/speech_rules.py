"""The rules by which a level's faults and scores make it fail."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hf_ttseval.core.wording import pluralise
from hf_ttseval.load_testing.faults import Fault, describe_fault
from hf_ttseval.runs.folder import Run
from hf_ttseval.stats import ALPHA
from hf_ttseval.stats.significance import sign_test_p

_WORD_ERROR_RATES, _MAX_ERROR_RATE = ("mistakes", "wer"), 0.5
# More clips than this with lost speech fail a level at any load.
_MAX_INCOMPLETE_SHARE, _MAX_INCOMPLETE_CLIPS = 0.2, 2
_UNPAIRED_ALPHA = 0.001


@dataclass
class FaultTally:
    """The clips of a level that have one type of fault, lost speech or extra speech.

    Attributes:
        faults: The faults of clips whose baseline is free of them, and those that the samples prove.
        in_both: The number of other clips that have such a fault, as their baseline does.
        in_baseline_only: The number of clips whose baseline alone has one.
    """

    faults: list[Fault] = field(default_factory=list)
    in_both: int = 0
    in_baseline_only: int = 0

    def add(self, clip_id: str, by_samples: Fault | None, by_words: Fault | None, in_baseline: Fault | None) -> bool:
        """Count a clip, and return whether it has a fault of its own."""
        if by_samples or (by_words and not in_baseline):
            self.faults.append({"id": clip_id, **(by_words or {}), **(by_samples or {})})
            return True
        self.in_both += bool(by_words)
        self.in_baseline_only += bool(in_baseline and not by_words)
        return False

    def blames_load(self, lowest: "FaultTally") -> bool:
        """A model that has such faults without load must have significantly more under it."""
        if any("seconds" in fault for fault in self.faults):
            return True
        if lowest.faults or self.in_both or self.in_baseline_only:
            return sign_test_p(len(self.faults), self.in_baseline_only) < ALPHA
        return bool(self.faults)


@dataclass
class LevelFindings:
    """What was found in a level's clips.

    Attributes:
        words_checked: The number of clips whose words were judged.
        with_errors: The number of those that have any word error.
        newly_wrong: The clips that have none of the other faults, but more word errors than their baseline.
        identical, varied: The number of clips that equal their baseline, and that differ from it harmlessly.
    """

    level: str
    clips: int
    words_checked: int = 0
    with_errors: int = 0
    leaks: list[Fault] = field(default_factory=list)
    lost: FaultTally = field(default_factory=FaultTally)
    extra: FaultTally = field(default_factory=FaultTally)
    newly_wrong: list[Fault] = field(default_factory=list)
    identical: int = 0
    varied: int = 0

    @property
    def faults(self) -> list[Fault]:
        return [*self.leaks, *self.lost.faults, *self.extra.faults, *self._wrong_under_load]

    @property
    def _wrong_under_load(self) -> list[Fault]:
        """If most clips equal their baseline, the server does not sample, so a new error cannot be chance."""
        return self.newly_wrong if self.identical > self.varied else []

    def add_other(self, clip_id: str, is_identical: bool, new_error: Fault | None) -> None:
        """Count a clip that has a baseline, and no leak, lost speech or extra speech."""
        if is_identical:
            self.identical += 1
        elif new_error:
            self.newly_wrong.append({"id": clip_id, **new_error})
        else:
            self.varied += 1

    def problems(self, lowest: "LevelFindings") -> Iterator[str]:
        """Why the faults fail the level. `lowest` holds the findings at the lowest load, and may be these."""
        if self.leaks:
            yield self._describe(self.leaks, "had another request's words")
        incomplete = len(self.lost.faults) + self.lost.in_both
        if self is not lowest and self.lost.blames_load(lowest.lost):
            yield self._describe(self.lost.faults, "lost speech")
        elif incomplete > max(_MAX_INCOMPLETE_CLIPS, _MAX_INCOMPLETE_SHARE * self.clips):
            yield f"{incomplete} of its {self.clips} clips lack words, which also happens without load"
        if self is not lowest and self.extra.blames_load(lowest.extra):
            yield self._describe(self.extra.faults, "had extra speech")
        if self._wrong_under_load:
            yield self._describe(self._wrong_under_load, "had new word errors, though the server is deterministic")
        if self._has_more_errors_than(lowest):
            yield (
                f"{self.with_errors} of {self.words_checked} clips have word errors, "
                f"against {lowest.with_errors} of {lowest.words_checked} before the load"
            )

    def _has_more_errors_than(self, lowest: "LevelFindings") -> bool:
        """The baselines are sent last, so they would excuse a server that stays broken after it was loaded."""
        from scipy.stats import fisher_exact

        counts = [[each.with_errors, each.words_checked - each.with_errors] for each in (self, lowest)]
        return bool(fisher_exact(counts, alternative="greater").pvalue < _UNPAIRED_ALPHA)

    def _describe(self, faults: Sequence[Mapping[str, Any]], problem: str) -> str:
        example = next((fault for fault in faults if "seconds" in fault), faults[0])
        return f"{pluralise(len(faults), 'clip')} {problem} ({describe_fault(self.level, example)})"


def unintelligible(run: Run) -> list[str]:
    """A server that says the wrong thing at every load must not pass for being no worse than its baseline."""
    return [
        f"most of its words are wrong ({name} is {run.metrics[name].show(run[name])})"
        for name in _WORD_ERROR_RATES
        if name in run.metrics and (run[name] or 0) > _MAX_ERROR_RATE
    ]
