"""Which run lands in which cell, and which cells are marked."""

from dataclasses import replace

import numpy as np
import pytest

from hf_ttseval import InputError, Metric, Run, compare, table
from hf_ttseval.gates.results import GateResult, Validation
from hf_ttseval.stats import Bootstrap


def titles(made):
    return list(dict.fromkeys(column.title for column in made.columns))


def test_each_cell_is_its_runs_own_score_and_interval(scored):
    runs = {(system, on): scored(system + on, system, on) for system in "AB" for on in ("news", "poems")}
    made = table(*runs.values())
    assert [row.name for row in made.rows] == ["A", "B"]
    assert len(made.to_dict()["cells"]) == 12
    for (system, on), run in runs.items():
        for metric in ("wer", "cer", "utmos"):
            cell = made[system, on, metric]
            assert cell.value == run[metric]
            assert [cell.low, cell.high] == pytest.approx(run["intervals"][metric])
    assert not made.warnings


@pytest.mark.parametrize("resample", ["auto", "case"])
def test_not_shown_worse_is_compares_verdict_in_any_order(scored, resample):
    random, seen = np.random.default_rng(0), set()
    for trial in range(4):
        runs = {
            name: scored(f"{name}{trial}", errors=random.uniform(0.08, 0.17), quality=random.uniform(3.9, 4.05))
            for name in "ABCDE"
        }
        made, backwards = (table(dict(each), resample=resample) for each in (runs.items(), reversed(runs.items())))
        for metric, pick in (("wer", min), ("utmos", max)):
            best = pick(runs, key=lambda name: round(runs[name][metric], 12))
            assert made[best, "news", metric].best
            for contrast in compare({best: runs[best], **runs}, metrics=metric, resample=resample).comparisons:
                cell, other = (each[contrast.system, "news", metric] for each in (made, backwards))
                assert (cell.best or cell.tied) == (contrast.verdict != "worse")
                assert cell.p_holm == pytest.approx(contrast.p_holm)
                assert (cell.best, cell.tied) == (other.best, other.tied)
                seen.add((contrast.verdict, contrast.p < 0.05))
    assert seen == {("worse", True), ("no difference shown", False), ("no difference shown", True)}


def test_real_recordings_come_first_and_are_not_ranked(scored):
    real = [scored(f"gt-{on}", on=on, errors=0.01, ground_truth=True) for on in ("news", "poems")]
    systems = [scored("a", "A"), scored("b", "B", errors=0.4)]
    made = table(*systems, *real)
    assert [(row.name, row.real) for row in made.rows] == [("Real recordings", True), ("A", False), ("B", False)]
    marks = [(cell.best, cell.tied) for row in made.rows for cell in [made[row.name, "news", "wer"]]]
    assert marks == [(False, False), (True, False), (False, False)]
    assert made["B", "news", "utmos"].p_holm == table(systems)["B", "news", "utmos"].p_holm
    assert not table({"Human": real[0], "A": systems[0]})["Human", "news", "wer"].best
    with pytest.raises(InputError, match="both real recordings"):
        table({"A": [real[1], systems[0]]})


def test_without_a_rival_nothing_is_best(scored):
    assert "**" not in table(scored("a")).to_markdown()


def test_what_prints_like_the_best_is_bold_unless_it_is_shown_worse(scored):
    def of(name, values):
        return scored(name, name, edit=lambda number: {"utmos": values(number)})

    made = table(
        of("top", lambda n: 4.0004 + n % 2 / 10),
        of("close", lambda n: 4.0501 + (n % 15 - 7) / 100),
        of("always under", lambda n: 4.0002 + n % 2 / 10),
        metrics="utmos",
    )
    assert made.to_markdown().count("4.050") >= 3
    assert [(cell.best, cell.tied) for cell in made.columns[0].cells.values()] == [(True, False)] * 2 + [(False, False)]


def test_unlike_signatures_get_their_own_columns(scored):
    made = table(scored("a", "A"), scored("b", "B", protocol="seed-tts-eval", errors=0.01))
    assert [(each.label, list(each.cells)) for each in made.columns if each.metric.name != "cer"] == [
        ("WER [1]", ["A"]),
        ("WER [2]", ["B"]),
        ("UTMOS", ["A", "B"]),
    ]
    assert not made["B", "news", "wer"].best
    assert "against seed-tts-eval" in made.warnings[0]


def test_given_transcripts_share_a_column_with_compares_warning(scored):
    runs = scored("a", given=True), scored("b", given=True)
    made = table(runs, metrics="wer")
    assert made.warnings == compare(runs, metrics="wer").warnings != []
    assert "given:various" in made.columns[0].signature


@pytest.mark.parametrize(
    ("other", "title", "said"),
    [
        ({"part": slice(20)}, "news (20 of 60 cases)", "Only 20 of the 60"),
        ({"part": slice(30, 60), "shard": [2, 2]}, "news (30 of 60 cases)", "Only 30 of the 60"),
        ({"texts": 8}, "news (2)", "different texts"),
        ({"cases": 50}, "news (50 cases)", "different cases"),
        ({"edit": lambda number: {"prompt_sha256": "other"}}, "news (2)", "different prompt audio"),
    ],
)
def test_other_cases_under_one_name_never_share_a_column(scored, other, title, said):
    unread, first = scored("unread", "C"), scored("a", "A", edit=lambda number: {"prompt_sha256": "one"})
    made = table(unread, first, scored("b", "B", errors=0.01, **other), metrics="wer")
    assert [list(column.cells) for column in made.columns] == [["C", "A"], ["B"]]
    assert titles(made)[1] == title
    assert said in " ".join(made.warnings)


def test_shards_are_sent_to_merge(scored):
    shards = [scored(f"s{k}", "A", part=slice(30 * k, 30 * k + 30), shard=[k + 1, 2]) for k in (0, 1)]
    with pytest.raises(InputError, match=r"s0, s1 are shards.*ttseval merge"):
        table(shards)


def test_two_runs_for_one_cell_are_refused_unless_they_are_said_to_be_seeds(scored):
    old, new, rival = scored("old", "A", errors=0.3), scored("new", "A"), scored("b", "B")
    with pytest.raises(InputError, match="old and new both give WER on news for 'A'"):
        table(old, new)
    made = table(f"A={old.folder},{new.folder}", rival)
    cell, pooled = made["A", "news", "wer"], compare(rival, [old, new])
    assert cell.value == pytest.approx((old["wer"] + new["wer"]) / 2)
    assert [cell.low, cell.high] == pytest.approx(pooled.systems[1].intervals["wer"])
    assert "On news, 2 runs of A are pooled case by case." in made.notes
    seeds = [scored(f"seed{seed}", "A", meta={"seed": seed}) for seed in (1, 2)]
    assert table(seeds)["A", "news", "wer"].runs == ("seed1", "seed2")
    with pytest.raises(InputError, match="both give"):
        table(*seeds, scored("later", "A", meta={"seed": 3, "step": 9}))


def test_runs_that_agree_or_hold_other_metrics_fill_one_row(scored):
    words, quality = scored("words", "A", metrics="wer"), scored("quality", "A", metrics="utmos")
    made = table(words, quality, words.folder)
    assert [(each.metric.name, len(each.cells["A"].runs)) for each in made.columns] == [
        ("wer", 1),
        ("cer", 1),
        ("utmos", 1),
    ]


def test_a_folder_with_a_systems_name_is_not_that_system(scored):
    made = table(scored("A"), scored("other", "A", on="poems"), scored("x", 40000))
    assert [row.name for row in made.rows] == ["A (2)", "A", "40000"]


def test_null_values_leave_each_score_its_own_and_are_marked(scored):
    whole = scored("whole", "A")
    holed = scored("holed", "B", quality=4.3, edit=lambda number: {"utmos": None} if number < 20 else {})
    empty = scored("empty", "C", edit=lambda number: {"utmos": None})
    made = table(whole, holed, empty, metrics="utmos")
    cells = made.columns[0].cells
    assert [(cell.value, cell.count, cell.uneven) for cell in cells.values()] == [
        (whole["utmos"], 60, False),
        (holed["utmos"], 40, True),
        (None, 0, False),
    ]
    assert [cells["A"].low, cells["A"].high] == pytest.approx(whole["intervals"]["utmos"])
    assert cells["A"].p_holm == pytest.approx(compare(holed, whole)["utmos"].p_holm)
    assert "| C | n/a |" in made.to_markdown()
    assert "40 for B" in made.to_markdown()


def test_a_corpus_metric_has_a_best_and_no_test(scored):
    def with_distance(run, value):
        metrics = {"fad": Metric("fad", "FAD", "utmos", higher_is_better=False, corpus=True).to_dict()}
        return Run({**run.summary, "metrics": metrics, "fad": value}, run.rows)

    made = table({"A": with_distance(scored("a"), 2.0), "B": with_distance(scored("b"), 1.5)})
    found = [(cell.value, cell.low, cell.best, cell.tied) for cell in made.columns[0].cells.values()]
    assert found == [(2.0, None, False, False), (1.5, None, True, False)]


def test_failed_cases_are_marked_and_counted(scored):
    broken = scored("b", "B", edit=lambda number: {"error": "no audio", "hypothesis": ""} if number < 3 else {})
    lines = table(scored("a", "A"), broken, metrics="wer").to_markdown().splitlines()
    assert "‡" not in lines[2]
    assert "‡" in lines[3]
    assert "- ‡ Failed cases, which count with the worst score: 3 of 60 for B on news." in lines


def test_gates_clear_only_the_scorers_that_they_ran(scored):
    run = scored("a")
    fields = run.signatures["utmos"].fields
    gate = GateResult(
        "mine", "news", "utmos", "UTMOS", "utmos", False, 4.0, 0.5, "passed", 4.1, signature_fields=fields
    )

    def marks(*gates):
        made = table(run, metrics="wer,utmos", gates=Validation(gates))
        assert made.to_markdown().splitlines()[0].count("§") == [each.gate for each in made.columns].count(None)
        return [column.gate for column in made.columns], " ".join(made.notes)

    assert [column.gate for column in table(run).columns] == [None] * 3
    assert marks(replace(gate, official=True))[0] == [None, "published"]
    assert marks(gate)[0] == [None, "own"]
    assert "own gate (UTMOS on news): mine, 4.000" in marks(gate)[1]
    assert marks(replace(gate, signature_fields={**fields, "weights": "other"}))[0] == [None, None]
    assert "the gate mine failed" in marks(gate, replace(gate, status="failed"))[1]


def test_fifty_runs_are_resampled_once_a_column(scored, monkeypatch):
    runs = [scored(f"{system}-{on}", system, on, cases=30) for system in range(25) for on in ("news", "poems")]
    made_with, original = [], Bootstrap.__init__
    monkeypatch.setattr(Bootstrap, "__init__", lambda *arguments: made_with.append(1) or original(*arguments))
    made = table(runs)
    assert (len(made.rows), len(made.columns), len(made_with)) == (25, 6, 6)


def test_the_same_cases_under_two_names_are_explained(scored):
    made = table(scored("a", "A"), scored("b", "B", on="copy"), metrics="wer")
    assert titles(made) == ["news", "copy"] and "score both on the same list" in made.warnings[0]
    assert not table(scored("a", "A"), scored("again", "A", on="copy"), metrics="wer").warnings


def test_a_warning_names_the_system_and_not_its_folder(scored):
    runs = {"Ours": scored("secret-checkpoint", given=True), "Theirs": scored("b", given=True)}
    made = table(runs, metrics="wer")
    assert "Ours" in made.warnings[0] and "secret" not in made.to_markdown()
