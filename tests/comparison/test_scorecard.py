"""The scorecard in `evaluate`, `score`, `compare` and `check`, on tone speech whose words are known exactly."""

import json
import re

import pytest
from scipy.stats import binomtest
from support.scorecards import CASES, aligner, score_cases, write_cases  # noqa: F401

from hf_ttseval import InputError, check, compare, evaluate_suite
from hf_ttseval.comparison.scorecard import scorecard
from hf_ttseval.runs.folder import Run

MONEY = [case["id"] for case in CASES if case["category"] == "money"]
CODES = [case["id"] for case in CASES if case["category"] == "codes"]


def counts(score):
    return score.count, score.correct, score.wrong, score.not_judged


def test_each_category_has_its_share_and_its_failures(score_cases):  # noqa: F811
    said = {"money0": "pay dollar five now", "money1": "pay five dollars now now", "codes0": "dial nine now"}
    card = scorecard(score_cases("a", said).folder)
    assert [counts(each) for each in (card["money"], card["codes"], card.total)] == [
        (12, 10, 2, 0),
        (12, 11, 1, 0),
        (24, 21, 3, 0),
    ]
    exact = binomtest(10, 12).proportion_ci()
    assert card["money"].interval == pytest.approx([exact.low, exact.high], abs=0.1)
    assert [(each.id, each.words, each.expected, each.said) for each in card.failures] == [
        ("codes0", "911", "nine one one", "nine"),
        ("money0", "$5", "five dollars", "dollar five"),
        ("money1", "", "", "now"),
    ]
    assert "| money | Pay \\$5 now. | five dollars | dollar five |" in card.to_markdown().replace(" $", " \\$")


def test_failed_silent_and_unjudged_cases_are_never_correct(score_cases):  # noqa: F811
    cases = [*CASES[:3], {"id": "greek", "text": "Καλημέρα σας.", "category": "money"}]
    run = score_cases("a", {"money0": None, "money1": "", "greek": "good day"}, cases, allow_failed=True, lang="en")
    card = scorecard(run)
    assert counts(card["money"]) == (4, 1, 2, 1) and card.not_judged == ["greek"]
    assert card.total.share == run["read_correctly"] == 0.25
    assert [(each.id, each.kind) for each in card.failures] == [("money0", "failed"), ("money1", "omitted")]
    assert not check(run, min="read_correctly=30%", max_failed=1)


def test_letters_may_be_joined_but_an_abbreviation_confirms_no_reading(score_cases):  # noqa: F811
    texts = {
        "letters": ("USD 5 paid.", {"USD 5": ["five dollars", "u s d five"]}, "usd five paid"),
        "full": ("At Lake Dr. now.", {"Dr.": ["drive"]}, "at lake drive now"),
        "short": ("At Lake Dr. now.", {"Dr.": ["drive"]}, "at lake dr now"),  # the voice may have said "doctor"
        "near": ("At Elm Rd. now.", {"Elm Rd.": ["elm road"]}, "at elm rd now"),  # this is close enough for a name
    }
    cases = [{"id": name, "text": text, "readings": ways, "category": name} for name, (text, ways, _) in texts.items()]
    card = scorecard(score_cases("a", {name: said for name, (*_, said) in texts.items()}, cases))
    assert (card.total.correct, card.not_judged, card.failures) == (2, ["short", "near"], [])


def test_a_word_in_phonemes_is_expected_in_ipa(score_cases):  # noqa: F811
    case = {"id": "a", "text": "I read it.", "category": "a", "readings": {"read": ["/R EH1 D/", "not /R IY1 D/"]}}
    (failure,) = scorecard(score_cases("a", {"a": "i it"}, [case])).failures
    assert (failure.kind, failure.expected, failure.said) == ("omitted", "/ɹɛd/", "")


def test_evaluate_ends_with_the_scorecard(aligner, tmp_path, ttseval):  # noqa: F811
    audio, listed = write_cases(tmp_path, "a", {"money0": "pay dollar five now"})
    (suite := tmp_path / "suite.json").write_text(json.dumps({"metrics": "mistakes", "lists": [listed.name]}))
    command = ["evaluate", "--suite", suite, "--audio", audio, "--aligner", aligner, "--out", tmp_path / "mine"]
    printed = ttseval(*command).out
    assert "Scorecard of mine on calls" in printed and re.search("five dollars +dollar five", printed)
    result = evaluate_suite(suite, tmp_path / "mine", audio=audio, aligner=aligner)
    card = ttseval(*command, "--json").json["scorecards"]["calls"]
    assert card == result.scorecards["calls"].to_dict() == scorecard(tmp_path / "mine").to_dict()
    assert "| five dollars | dollar five |" in result.to_markdown() and card["total"]["correct"] == 23
    scored = ["score", audio, "--list", listed, "--metrics", "mistakes", "--aligner", aligner, "--out", tmp_path / "r"]
    assert ttseval(*scored, "--json").json["scorecard"]["categories"] == card["categories"]
    assert "dollar five" in ttseval(*scored).out


def test_a_gain_in_one_category_does_not_hide_a_loss_in_another(score_cases):  # noqa: F811
    old = score_cases("old", dict.fromkeys(CODES, "dial nine hundred eleven now"))
    new = score_cases("new", dict.fromkeys(MONEY, "pay dollar five now"))
    comparison = compare(old, new)
    assert comparison["read_correctly"].difference == 0 and not comparison.passed
    verdicts = {(each.metric, each.group): each.verdict for each in comparison.breakdown}
    assert verdicts == {("read_correctly", "codes"): "better", ("read_correctly", "money"): "worse"}
    assert "Read correctly ↑ by category" in comparison.to_markdown()
    (failure,) = (each for each in check(new, against=old).failures if each.rule == "category read_correctly")
    assert sorted(failure.ids) == sorted(MONEY)
    assert check(old, against=old)


def test_only_a_margin_on_the_share_of_clips_excuses_a_category(score_cases):  # noqa: F811
    old, new = score_cases("old", {}), score_cases("new", dict.fromkeys(MONEY[1:], "pay dollar five now"))

    def category_fails(margin):
        return "category read_correctly" in {each.rule for each in check(new, against=old, margin=margin).failures}

    assert category_fails("omitted=99%") and category_fails("mistakes=99%") and category_fails("mistake_clips=60%")
    assert not category_fails("mistake_clips=99%") and not category_fails("read_correctly=99%")


def test_a_limit_can_hold_for_each_category(score_cases, ttseval):  # noqa: F811
    run = score_cases("a", dict.fromkeys(MONEY[:4], "pay dollar five now"))
    assert check(run, min="read_correctly=80%") and check(run, min="read_correctly=60%", by="category")
    (failure,) = check(run, min="read_correctly=80%", by="category").failures
    assert failure.ids == MONEY[:4] and failure.message.startswith("category money")
    assert ttseval("check", run.folder, "--min", "read_correctly=80%", "--by", "category").status == 1
    with pytest.raises(InputError) as unused:
        check(run, max_case="mistakes=0", by="category")
    assert unused.value.resource == "by"
    with pytest.raises(InputError, match="categry"):
        check(run, min="read_correctly=80%", by="categry")


def test_a_list_without_categories_has_no_scorecard(score_cases):  # noqa: F811
    run = score_cases("a", {}, [{key: case[key] for key in ("id", "text")} for case in CASES[:2]])
    with pytest.raises(InputError, match="no scorecard"):
        scorecard(run)
    assert "Read correctly" not in compare(run, Run(run.summary, run.rows)).to_markdown()


def test_a_spreadsheets_category_column_counts_every_case(score_cases):  # noqa: F811
    names = ["<b>a|b</b>", "", "<b>a|b</b>"]
    cases = [{"id": f"money{n}", "text": "Pay $5 now.", "Category": name} for n, name in enumerate(names)]
    card = scorecard(score_cases("a", {}, cases))
    assert [(each.category, each.count) for each in card.categories] == [("<b>a|b</b>", 2), ("(none)", 1)]
    assert "<b>a" not in card.to_markdown().replace("\\<", "") + card.render("html")
