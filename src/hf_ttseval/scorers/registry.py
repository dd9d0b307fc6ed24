"""The scorers by name: ours, and those that other packages register under the entry point `hf_ttseval.scorers`."""

from collections.abc import Iterable
from importlib.metadata import EntryPoint, entry_points

from hf_ttseval.errors import InputError, UnavailableError, brief, unknown_name
from hf_ttseval.scorers.base import Scorer
from hf_ttseval.scorers.options import ScorerOptions

ENTRY_POINT_GROUP = "hf_ttseval.scorers"
DEFAULT_SCORERS = ("wer", "sim_o", "utmos")

BUILT_IN = {
    "wer": "hf_ttseval.scorers.wer:WerScorer",
    "sim_o": "hf_ttseval.scorers.sim_o:SimOScorer",
    "utmos": "hf_ttseval.scorers.utmos:UtmosScorer",
    "dnsmos": "hf_ttseval.scorers.dnsmos:DnsmosScorer",
    "sim_ecapa": "hf_ttseval.scorers.sim_ecapa:SimEcapaScorer",
}


def scorer_names() -> list[str]:
    return list(_registered())


def scorer_class(name: str) -> type[Scorer]:
    registered = _registered()
    if name not in registered:
        raise unknown_name("metric", name, registered)
    try:
        found = registered[name].load()
    except Exception as error:  # another package's import can fail in any way
        raise UnavailableError(
            f"The scorer '{name}' ({registered[name].value}) fails to load: {brief(error)}"
        ) from error
    if not (isinstance(found, type) and issubclass(found, Scorer) and getattr(found, "name", None) == name):
        raise UnavailableError(f"{registered[name].value} must be a Scorer class whose name is '{name}'.")
    return found


def split_names(names: str | Iterable[str]) -> list[str]:
    """Distinct scorer names, from a sequence or one string with commas."""
    listed = names.split(",") if isinstance(names, str) else names
    wanted = dict.fromkeys(name.strip().lower().replace("-", "_") for name in listed if name.strip())
    if not wanted:
        raise InputError(f"No metric was named. Choose from: {', '.join(scorer_names())}.")
    return list(wanted)


def build_scorers(names: str | Iterable[str], options: ScorerOptions) -> list[Scorer]:
    for key in options.scorer_options:
        name, _, option = key.partition(".")
        if option not in (known := scorer_class(name).option_names):
            raise InputError(f"Unknown scorer option {key!r}. {name} takes: {', '.join(known) or 'none'}.")
    return [scorer_class(name)(options) for name in split_names(names)]


def _registered() -> dict[str, EntryPoint]:
    ours = {name: EntryPoint(name, target, ENTRY_POINT_GROUP) for name, target in BUILT_IN.items()}
    # A plug-in cannot take the name of a published metric.
    return {**ours, **{entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP) if entry.name not in ours}}
