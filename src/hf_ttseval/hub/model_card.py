"""A publication on a model's card: `model-index`, the marked section and `.eval_results`."""

import re
from typing import Any

import yaml

from hf_ttseval.hub.card import README, Card, marked, marked_blocks
from hf_ttseval.hub.commit import Files, Head, Repo
from hf_ttseval.hub.publication import Publication, Score
from hf_ttseval.lists.catalog import SPLIT
from hf_ttseval.templates import render

_SECTION = "scores"
_OUR_KEY = "ttseval_list"
_GATE_NOTES = {"published": "covered by the published gates", "own": "covered only by the publisher's own gates"}


def model_files(head: Head, publication: Publication, results: Repo | None, eval_results: bool) -> Files:
    """One list has one gated entry on a card, and one ungated. Ungated scores never displace gated ones."""
    card = head.card()
    url = f"{results.url}/tree/main/{publication.folder}" if results else None
    _write_section(card, publication, url)
    if not publication.gated:
        return {README: str(card)}
    dataset = publication.list_dataset or (results.id if results else publication.list_name)
    _write_index(card, head.repo, publication, dataset, url or head.repo.url)
    files = {README: str(card)}
    path = f".eval_results/ttseval-{publication.list_key}.yaml"
    if eval_results or path in head.digests:  # an earlier file must not keep older scores
        entries = [_eval_result(score, publication, dataset, url) for score in publication.gated]
        files[path] = yaml.safe_dump(entries, sort_keys=False, allow_unicode=True)
    return files


def _write_section(card: Card, publication: Publication, url: str | None) -> None:
    blocks = marked_blocks(card.section(_SECTION) or "")
    blocks.pop(f"ungated:{publication.list_key}", None)
    for kind, scores in (("gated", publication.gated), ("ungated", publication.ungated)):
        if scores:
            text = render("model_scores.md", publication=publication, scores=scores, gated=kind == "gated", url=url)
            blocks[f"{kind}:{publication.list_key}"] = text
    ordered = sorted(blocks.items())
    kinds = {
        kind: "\n".join(marked(name, text) for name, text in ordered if name.startswith(kind))
        for kind in ("gated", "ungated")
    }
    card.set_section(_SECTION, render("model.md", **kinds))


def _write_index(card: Card, repo: Repo, publication: Publication, dataset: str, url: str) -> None:
    def is_ours(result: Any) -> bool:
        arguments = isinstance(result.get("dataset"), dict) and result["dataset"].get("args")
        return isinstance(arguments, dict) and arguments.get(_OUR_KEY) == publication.list_key

    models, name = card.entries(card.metadata, "model-index"), repo.id.partition("/")[2]
    holding = [model for model in models if model.get("results") and any(map(is_ours, card.entries(model, "results")))]
    named = [model for model in models if _comparable(model.get("name")) in map(_comparable, (name, repo.id))]
    if not holding and not named:
        card.upsert(models, {"name": name}, lambda _: False)
    run = publication.run
    milestone = {"milestone": run["milestone"]} if run.summary.get("milestone") else {}
    result = {
        "task": {"type": "text-to-speech", "name": "Text-to-Speech"},
        "dataset": {
            "type": dataset,
            "name": publication.list_title,
            "config": publication.list_name,
            "split": SPLIT,
            "args": {_OUR_KEY: publication.list_key},
        },
        "metrics": [
            _index_metric(score, count=run["count"], failed=run["failed"], **milestone) for score in publication.gated
        ],
        "source": {"name": "ttseval", "url": url},
    }
    card.upsert(card.entries((holding or named or models[-1:])[0], "results"), result, is_ours)


def _comparable(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def _index_metric(score: Score, **facts: Any) -> dict[str, Any]:
    interval = dict(zip(("low", "high"), map(float, score.interval or ()), strict=False))
    unit = "fraction" if score.metric.percent else score.metric.unit
    facts |= {"nulls": score.nulls} if score.nulls else {}
    return {
        "type": score.metric.name,
        "name": f"{score.metric.label} ({unit})" if unit else score.metric.label,
        "value": score.value,
        "args": {**interval, **facts, "gates": score.gates, "signature": score.signature},
    }


def _eval_result(score: Score, publication: Publication, dataset: str, url: str | None) -> dict[str, Any]:
    run = publication.run
    counts = f"{run['count']} cases, {run['failed']} failed" + f", {score.nulls} without a value" * bool(score.nulls)
    return {
        "dataset": {"id": dataset, "task_id": f"{publication.list_name}_{score.metric.name}"},
        "value": score.value,
        "date": run["created"][:10],
        **({"source": {"url": url, "name": "ttseval"}} if url else {}),
        "notes": f"{counts}; {_GATE_NOTES[score.gates]}; {score.signature}",
    }
