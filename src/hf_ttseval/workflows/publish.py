"""`ttseval publish` as a function."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from hf_ttseval.errors import InputError, UnavailableError
from hf_ttseval.files import PathLike
from hf_ttseval.gates.results import Validation, load_validation
from hf_ttseval.hub.commit import Outcome, Plan, Repo, commit, rehearse
from hf_ttseval.hub.model_card import model_files
from hf_ttseval.hub.publication import prepare_publication, shares_with_gates
from hf_ttseval.hub.results_repo import results_files
from hf_ttseval.runs.folder import Run, load_run


@dataclass(frozen=True)
class Published:
    """The gated metrics with the gates that cover each, the ungated with the reason, and each repository's outcome."""

    gated: dict[str, list[str]]
    ungated: dict[str, str]
    repositories: list[Outcome]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def publish(
    run: PathLike | Run,
    gates: PathLike | Validation | None = None,
    *,
    results: str | None = None,
    model: str | None = None,
    name: str | None = None,
    ungated: bool = False,
    eval_results: bool = False,
    public: bool = False,
    create_pr: bool = False,
    dry_run: bool = False,
) -> Published:
    """Publish a run whose scorers have passed their gates. Otherwise raise `CheckFailed`, with nothing uploaded.

    Args:
        run: A run, or its folder.
        gates: What `validate` returned, or its folder.
        results: A dataset repository for the run, its gates and a card of all its runs. It is created if need be.
        model: A model repository whose card gets the scores.
        name: The run's name there; by default its folder's.
        ungated: Also publish scores that no gate covers, apart and marked. A failed gate still blocks.
        eval_results: Also write `.eval_results/` in the model repository.
        public: Create the results repository as public.
        create_pr: Open pull requests in place of commits.
        dry_run: Check and return what would be written. It needs no token and no network.
    """
    scored = load_run(run)
    validation = None if gates is None else load_validation(gates)
    results_repo = Repo(results, "dataset", private=not public) if results else None
    model_repo = Repo(model, "model") if model else None
    publication = prepare_publication(scored, validation, name or scored.name, model, ungated)
    if not (results or model or dry_run):
        raise InputError("Say where to publish: --results REPO, --model REPO or both.")
    if eval_results and not (model and (results or publication.list_dataset)):
        raise InputError("--eval-results needs --model and, for a list of your own, --results as its dataset.")
    plans: dict[Repo, Plan] = {}
    if results_repo:
        plans[results_repo] = partial(results_files, publication=publication)
    if model_repo:
        plans[model_repo] = partial(
            model_files, publication=publication, results=results_repo, eval_results=eval_results
        )
        if results_repo and not dry_run:  # so that a wrong name or a broken card stops both commits
            rehearse(model_repo, plans[model_repo])
    outcomes: list[Outcome] = []
    for repo, plan in plans.items():
        message = f"Publish {publication.name} on {publication.list_name}"
        try:
            outcomes.append(commit(repo, plan, message, create_pr=create_pr, dry_run=dry_run))
        except UnavailableError as error:
            raise UnavailableError(f"{error} {results} is done already." if outcomes else str(error)) from error
    copies = shares_with_gates(scored, validation, "audio_sha256") if model else 0
    warnings = [f"{copies} of the run's clips are copies of real recordings, not a model's speech."] * bool(copies)
    if publication.run.summary.intervals != scored.summary.intervals:
        warnings.append("The summary's intervals do not follow from its rows. Those that do are published.")
    return Published(
        {score.metric.name: [gate.name for gate in score.coverage.passed] for score in publication.gated},
        {score.metric.name: str(score.coverage.problem) for score in publication.ungated},
        outcomes,
        warnings,
    )
