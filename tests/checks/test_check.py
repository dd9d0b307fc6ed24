"""`ttseval check`: its rules, its refusals and its output."""

import html
import json
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt
from support.flagging import install, score_planted
from support.made_runs import make_run
from support.stored import stored_json
from support.suites import ENGINE, write_lists
from support.tones import tone

import hf_ttseval
from hf_ttseval import InputError, Metric, Run, check, compare, load_run
from hf_ttseval.core.files import sha256_file


def damaged(numbers, **values):
    return lambda number, row: row.update(values) if number in numbers else None


def failing(numbers):
    return damaged(numbers, error="no audio", hypothesis="", utmos=1.0)


def failures(result):
    return {each.rule: each.ids for each in result.failures}


def with_metric(run, metric, values, **columns):
    """The run, with one more metric of its scorer `utmos`. A flag's metric also sets the flag."""
    rows = [
        {**row, metric.name: value, "flags": row["flags"] + [metric.flag] * bool(metric.flag and value)}
        | (columns if value else {})
        for row, value in zip(run.rows, values, strict=True)
    ]
    metrics = {**run["metrics"], metric.name: metric.to_dict()}
    nulls = {metric.name: values.count(None)}
    return Run({**run.summary, "metrics": metrics, "nulls": nulls, metric.name: metric.aggregate(rows)}, rows)


def first(run, count, **summary):
    return Run({**run.summary, "count": count, **summary}, run.rows[:count])


CUT_OFF = Metric("cut_off", "Cut off", "utmos", False, percent=True, shown=False, flag="cut_off")
PACE = Metric("pace", "Pace", "utmos", None)
GAIN = Metric("gain", "Gain", "utmos", True)


@pytest.fixture(scope="module")
def base(runs):
    return load_run(runs["base"])


@pytest.fixture(scope="module")
def thousand(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("thousand"), 1000, 40, errors=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "rule"),
    [
        ({"hypothesis": ""}, "empty"),
        ({"hypothesis": "..."}, "empty"),
        ({"flags": ["silent"]}, "empty"),  # upstream's rules credit whatever is invented for silence
        ({"hypothesis": "", "error": "no audio"}, "failed"),
    ],
)
def test_three_clips_of_a_thousand_fail_it_by_name(thousand, tmp_path, damage, rule):
    right = [number for number, row in enumerate(thousand.rows) if not row["wer"]][:3]
    run = make_run(tmp_path / "run", 1000, 40, errors=0.03, seed=1, edit=damaged(right, **damage))
    assert failures(check(run, thousand)) == {rule: [f"case{number}" for number in right]}
    found = compare(thousand, run, fail_if_worse="wer")
    assert found.checks[0].passed and failures(found) == failures(check(run, thousand))


def test_two_empty_clips_of_a_long_list_are_named_and_may_be_forbidden(tmp_path):
    run = make_run(tmp_path / "run", 300, edit=damaged([4, 9], hypothesis=""))
    found = check(run, make_run(tmp_path / "base", 300))
    assert found.passed and "2 of 300 cases became empty" in found.warnings[0] and "case4" in found.warnings[0]
    assert failures(check(run, no_flags="empty")) == {"no-flags empty": ["case4", "case9"]}


def test_empty_clips_are_excused_only_by_a_baseline_as_prone_to_them(tmp_path):
    def run(name, numbers, **more):
        def edit(number, row):
            row.update({"text": "Yes.", "hypothesis": "Yes."} if number < 10 else {})
            row.update({"hypothesis": "", **more} if number in numbers else {})

        return make_run(tmp_path / name, edit=edit)

    three = run("three", [20, 21, 22])
    assert "empty" in failures(check(three, run("two", [30, 31]))) and check(three, run("as many", [30, 31, 32]))
    lone_words, one_missed = run("lone", [0, 1, 2]), run("one", [5])
    assert "empty" in failures(check(lone_words, run("none", []))) and check(lone_words, one_missed)
    assert "empty" in failures(check(run("silent", [0, 1, 2], flags=["silent"]), one_missed))
    assert "empty" in failures(check(three, one_missed))
    assert check(run("two lone words", [0, 1]), run("none", []))


def test_seeds_pass_and_a_worse_system_fails(ttseval, runs):
    assert ttseval("check", runs["again"], "--against", runs["base"]).status == 0
    assert check(runs["fine"], runs["base"]) and check(runs["base"], runs["bad"])
    assert "average utmos" in failures(check(runs["base"], runs["fine"]))
    outcome = ttseval("check", runs["bad"], "--against", runs["base"], "--json")
    assert (outcome.status, outcome.json["passed"]) == (1, False)
    assert [each["rule"] for each in outcome.json["failures"]][:2] == ["average wer", "average cer"]
    contrast = compare(runs["base"], runs["bad"])["wer"]
    assert f"{contrast.low:+.2%} to {contrast.high:+.2%}" in outcome.err and len(outcome.err.splitlines()[-1]) < 200


def test_margins_and_metrics_narrow_it(runs):
    assert check(runs["base"], runs["fine"], metrics="wer,cer")
    assert "average utmos" in failures(check(runs["base"], runs["fine"], margin={"utmos": 0.2}))
    assert check(runs["base"], runs["fine"], margin="utmos=0.4")


def test_a_few_ruined_cases_fail_where_the_average_does_not(base, tmp_path):
    run = make_run(tmp_path / "run", edit=damaged([3, 50, 77], utmos=1.2))
    assert compare(base, run)["utmos"].verdict == "no difference shown"
    assert sorted(failures(check(run, base))["cases utmos"]) == ["case3", "case50", "case77"]
    as_unlucky = make_run(tmp_path / "unlucky", edit=damaged([8, 9], utmos=1.2))
    assert check(run, as_unlucky)


def test_a_long_baseline_with_a_collapse_of_its_own_excuses_one_more(tmp_path):
    three, four = (make_run(tmp_path / str(n), 300, edit=damaged(range(n), utmos=1.2)) for n in (3, 4))
    garbled_once = make_run(tmp_path / "garbled", 300, edit=damaged([8], hypothesis="zebra"))
    assert check(three, garbled_once) and not check(four, garbled_once)
    assert not check(three, make_run(tmp_path / "clean", 300))


def test_one_garbled_clip_may_be_chance_but_is_named(base, tmp_path):
    result = check(make_run(tmp_path / "run", edit=damaged([8], hypothesis="zebra")), base)
    assert result and [each for each in result.warnings if "garbled" in each and "case8" in each]


@pytest.mark.parametrize(("ratio", "warned"), [(22050 / 16000, "38% longer"), (0.5, "50% shorter"), (1.1, None)])
def test_clips_of_another_duration_are_pointed_out(tmp_path, ratio, warned):
    old, new = (
        make_run(tmp_path / name, edit=damaged(range(120), audio_seconds=seconds))
        for name, seconds in (("old", 2), ("new", 2 * ratio))
    )
    assert [warned in each for each in check(new, old).warnings] == ([True] if warned else [])


def test_clips_that_were_replaced_after_scoring_are_pointed_out(tmp_path):
    (clip := tmp_path / "a.wav").write_bytes(b"scored")
    run = make_run(tmp_path / "run", edit=damaged([3], audio=str(clip), audio_sha256=sha256_file(clip)))
    assert not check(run, min="utmos=2").warnings
    clip.write_bytes(b"replaced")
    assert ["case3" in each for each in check(run, min="utmos=2").warnings] == [True]
    clip.unlink()
    assert not check(run, min="utmos=2").warnings


def test_a_case_margin_makes_one_case_enough(base, tmp_path):
    run = make_run(tmp_path / "run", edit=damaged([3], utmos=2.0))
    assert check(run, base) and check(run, base, case_margin="utmos=3")
    assert failures(check(run, base, case_margin="utmos=0.5,wer")) == {"case-margin utmos": ["case3"]}


def test_a_flag_fails_once_it_is_more_common_than_sampling_explains(base):
    def cut(*numbers):
        return with_metric(base, CUT_OFF, [int(number in numbers) for number in range(120)])

    assert check(cut(1, 2, 3), cut(4)) and check(cut(*range(8)), cut(*range(10, 16)))
    assert failures(check(cut(*range(6)), cut())) == {"new-flags cut_off": [f"case{each}" for each in range(6)]}
    assert check(cut(*range(6)), cut(), margin="cut_off=5%")


def test_limits_agree_with_the_rows(base):
    wer = sum(row["word_edits"] for row in base.rows) / sum(row["words"] for row in base.rows)
    assert check(base, max={"wer": wer}, min="utmos=3.9") and not check(base, max=f"wer={100 * wer - 1e-4}%")
    found = failures(check(base, max_case="wer=25%", min_case=["utmos=3.7"], min="utmos=4.5"))
    assert set(found["max-case wer"]) == {row.id for row in base.rows if row["wer"] > 0.25}
    low = sorted((row["utmos"], row.id) for row in base.rows if row["utmos"] < 3.7)
    assert found["min-case utmos"] == [case for _, case in low] and len(found["min utmos"]) == 10


def test_a_metric_without_a_direction_has_limits_and_no_regressions(base):
    slow, fast = (with_metric(base, PACE, [pace] * 120) for pace in (10, 20))
    assert check(slow, fast) and check(fast, slow) and check(slow, min="pace=8", max="pace=15")
    assert list(failures(check(fast, max="pace=15"))) == ["max pace"]
    for idle in (lambda: check(slow, fast, margin="pace=1"), lambda: compare(slow, fast, fail_if_worse="pace")):
        with pytest.raises(InputError, match="could never fail"):
            idle()


def test_flags_are_forbidden_only_where_they_were_checked(base):
    marks = [{"flag": "cut_off", "start": 1.25, "end": 1.5, "words": "the end"}]
    cut = with_metric(base, CUT_OFF, [1, None] + [0] * 118, marks=marks)
    for flags in ("all", "cut-off,silent"):
        found = check(cut, no_flags=flags)
        assert failures(found) == {"no-flags cut_off": ["case0"]}
        assert 'cut_off at 1.25 to 1.50 s: "the end"' in str(found) and "1 of 120 cases could not be" in str(found)
    assert check(cut, no_flags="silent")
    assert "sees no defects" in check(base, no_flags="all").warnings[0]
    with pytest.raises(InputError, match="no case could be judged"):
        check(with_metric(base, CUT_OFF, [None] * 120), no_flags="cut_off")


@pytest.mark.parametrize("rule", [["check", "--against"], ["check", "--max", "wer=99%"], ["compare"]])
def test_five_failed_clips_of_ten_fail_every_check(ttseval, tmp_path, rule):
    good = make_run(tmp_path / "good", 10, errors=0).folder
    half = make_run(tmp_path / "half", 10, errors=0, edit=failing(range(5))).folder
    if rule == ["compare"]:
        command = ["compare", good, half, "--fail-if-worse", "wer"]
    else:
        command = ["check", half, *rule[1:], *[good] * (len(rule) == 2)]
    outcome = ttseval(*command, "--json")
    assert (outcome.status, outcome.json["passed"]) == (1, False) and "5 of 10 cases failed" in outcome.err
    assert outcome.json["failures"][0]["ids"] == [f"case{number}" for number in range(5)]
    assert "5 of 10 cases failed" in ttseval(*command).out


@pytest.mark.parametrize(("allowed", "passed"), [(2, False), (3, True), ("2.4%", False), ("2.5%", True)])
def test_failed_cases_may_be_allowed(base, tmp_path, allowed, passed):
    run = make_run(tmp_path / "run", edit=failing([1, 2, 3]))
    assert check(run, base, max_failed=allowed, min_case="utmos=2", no_flags="all").passed == passed
    assert compare(base, run, fail_if_worse="wer", max_failed=allowed).passed == passed


def test_a_baseline_that_failed_does_not_flatter_the_run(tmp_path):
    baseline = make_run(tmp_path / "baseline", 40, errors=0, edit=failing(range(10)))
    run = make_run(tmp_path / "run", 40, errors=0.2)
    assert run["wer"] < baseline["wer"]
    assert "average wer" in failures(check(run, baseline))
    assert "average wer" in failures(compare(baseline, run, fail_if_worse="wer"))


@pytest.mark.parametrize(("summary", "cause"), [({"limit": 100}, "`limit`"), ({"shard": [1, 2]}, "shard 1 of 2")])
def test_part_of_a_list_fails_unless_it_is_allowed(base, summary, cause):
    part = first(base, 100, **summary)
    assert cause in check(part, max="wer=50%").reason and check(part, max="wer=50%", allow_partial=True)
    assert failures(check(part, base)) == {"missing": [f"case{number}" for number in range(100, 120)]}
    assert check(part, base, allow_partial=True)
    assert compare(part, part, fail_if_worse="wer").passed  # as released
    with pytest.raises(InputError, match="baseline lacks 20 of 120"):
        check(base, part)
    assert "baseline lacks 20 cases" in check(base, part, allow_partial=True).warnings[0]


def test_a_shorter_list_is_missing_cases(base, tmp_path):
    assert len(failures(check(make_run(tmp_path / "run", 110), base))["missing"]) == 10


def test_a_run_cannot_pass_by_losing_its_values(base):
    def lacking(count):
        return with_metric(base, GAIN, [None] * count + [1.0] * (120 - count))

    assert len(failures(check(lacking(20), lacking(0)))["missing gain"]) == 20
    assert not compare(lacking(0), lacking(20), fail_if_worse="gain").passed
    assert "lack Gain on different cases" in check(lacking(2), lacking(0)).warnings[0]
    assert "leaves out 2 of 120" in check(lacking(2), min="gain=1").warnings[0]
    with pytest.raises(InputError, match="no case has a value of gain"):
        check(lacking(120), min="gain=1")
    with pytest.raises(InputError, match="lacks gain, which the baseline has"):
        check(base, lacking(0))
    assert check(base, lacking(0), metrics="wer") and "baseline lacks gain" in check(lacking(0), base).warnings[0]


@pytest.mark.usefixtures("loudness")
def test_silence_does_not_escape_a_limit_and_a_corpus_value_has_one():
    clips = [(tone(level=level), 16000) for level in (0.1, 0.2, 0)]
    run = hf_ttseval.score(clips, ["One.", "Two.", "Three."], metrics="headroom")
    assert failures(check(run, min="headroom=6")) == {"missing headroom": [run.rows[2].id]}
    assert check(run, max="headroom_spread=7") and not check(run, max="headroom_spread=6")
    with pytest.raises(InputError, match="only for the whole list"):
        check(run, max_case="headroom_spread=7")


def test_too_few_cases_never_pass(tmp_path):
    good, worse = (make_run(tmp_path / str(quality), 5, quality=quality) for quality in (4, 3.9))
    with pytest.raises(InputError, match="too few scored cases"):
        check(worse, good)
    assert not check(make_run(tmp_path / "mute", 5, edit=damaged(range(3), hypothesis="")), good)
    assert check(worse, good, case_margin="utmos=0.2")


def test_unlike_signatures_are_never_compared(base, tmp_path):
    other = make_run(tmp_path / "other", protocol="seed-tts-eval")
    with pytest.raises(InputError, match="different signatures"):
        check(other, base)
    assert check(other, base, metrics="utmos")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "nothing to check"),
        ("--allow-partial", "nothing to check"),
        ("--max wer=5", "Write wer=5% or wer=500%"),
        ("--max-case wer=50", "Write wer=50%"),
        ("--max wer=100%", "lets anything pass"),
        ("--max wer", "takes a number"),
        ("--max wer=nan", "takes a number"),
        ("--max wer=-1%", "from 0 up"),
        ("--min utmos=60%", "as in utmos=0.5"),
        ("--max utmos=4", "Use --min,"),
        ("--min-case wer=5%", "Use --max-case,"),
        ("--min utmos=4 --max utmos=3", "No value meets both"),
        ("--max wer=5% --max wer=6%", "two values"),
        ("--max wre=5%", "Choose from: wer, cer, utmos"),
        ("--min sim_o=0.6", "Unknown metric for --min"),
        ("--no-flags cut_off", "no scorer of the run looks for it"),
        ("--no-flags silnet", "silent"),
        ("--no-flags token_budget", "could never fail"),
        ("--max wer=5% --margin wer=1%", "Name one with --against"),
        ("--max wer=5% --max-failed 100%", "under 100%"),
        ("--max wer=5% --max-failed 0.1", "a number of cases"),
        ("--against BASE --margin wer=2", "Write wer=2%"),
        ("--against BASE --margin wer=1% --metrics utmos", "Unknown metric for --margin"),
        ("--against BASE --metrics sim_o", "Unknown metric"),
        ("--against BASE --resample word", "speaker, prompt, case"),
        ("--against BASE --against BASE", "one baseline"),
        ("--against nowhere", "not a finished run"),
        ("--against BASE --out page.html", "one of .json, .md"),
        ("--against BASE --format markdown --json", "both"),
    ],
)
def test_a_rule_that_could_not_fail_is_refused(ttseval, runs, arguments, message):
    outcome = ttseval("check", runs["again"], *(runs["base"] if each == "BASE" else each for each in arguments.split()))
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_suspicious_rules_draw_warnings(ttseval, runs):
    outcome = ttseval("check", runs["base"], "--against", runs["base"], "--max", "wer=0.5", "--max-case", "wer=100%")
    assert outcome.status == 0
    assert all(each in outcome.err for each in ("its own baseline", "write wer=0.5%", "passes a case at 100%"))


def test_it_is_saved_only_over_its_own_files(ttseval, runs, tmp_path):
    page, record = tmp_path / "check.md", tmp_path / "check.json"
    command = ["check", runs["bad"], "--against", runs["base"], "--out", page, "--out", record, "--format", "markdown"]
    for _ in range(2):
        outcome = ttseval(*command)
        assert (outcome.status, outcome.out) == (1, page.read_text(encoding="utf-8"))
    assert stored_json(record) == check(runs["bad"], runs["base"]).to_dict()
    page.write_text(notes := f"My notes.\n{outcome.out}", encoding="utf-8")
    assert ttseval(*command).status == 2 and page.read_text(encoding="utf-8") == notes
    assert ttseval(*command[:4], "--out", runs["bad"] / "summary.json").status == 2


def test_users_text_stays_text_in_markdown(base):
    awkward = ["<script>alert(1)</script>", "a|b `c` </code>", "[x](http://y) ![z](w)", "@team #12 *a* \\", "&amp; _b_"]
    rows = [{**row, "id": text, "text": f"{text}\n# {text}"} for row, text in zip(base.rows, awkward, strict=False)]
    found = check(Run(base.summary, rows), min_case="utmos=9")
    page = MarkdownIt("commonmark").render(found.to_markdown())
    shown = {html.unescape(each) for each in re.findall(r"<code>([^<]*)</code>", page)}
    assert shown >= {*awkward, *(f"{text} # {text}" for text in awkward)}
    assert set(re.findall(r"<(\w+)", page)) <= {"h3", "p", "ul", "li", "code", "br", "strong", "details", "summary"}


def test_markdown_fits_a_comment_and_json_names_every_case(base):
    flags = [f"flag{number}" for number in range(300)]
    rows = [{**row, "id": f"{row.id}{'&' * 999}", "text": "<字" * 5000, "flags": flags} for row in base.rows]
    found = check(Run(base.summary, rows), no_flags="all")
    assert len(found.to_markdown().encode()) < 65_536 and "more, which the JSON output lists" in found.to_markdown()
    assert np.shape([each["ids"] for each in found.to_dict()["failures"]]) == (300, 120)


@pytest.mark.usefixtures("loudness")
def test_an_evaluation_is_checked_list_by_list(ttseval, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lists(tmp_path, one=8, two=8)
    suite = {"name": "toy", "metrics": "loudness", "lists": ["one.jsonl", "two.jsonl"]}
    (tmp_path / "suite.json").write_text(json.dumps(suite))

    def evaluate(out, level, *more):
        ttseval(
            "evaluate", "--engine", ENGINE, "--option", f"level={level}", "--suite", "suite.json", "--out", out, *more
        )

    def failed(*arguments):
        return [(each["list_name"], each["rule"]) for each in ttseval("check", *arguments, "--json").json["failures"]]

    evaluate("loud", 0.4)
    evaluate("soft", 0.1)
    evaluate("half", 0.4, "--only", "one")
    assert failed("loud", "--against", "soft") == []
    assert {("one", "average loudness"), ("two", "average loudness")} <= set(failed("soft", "--against", "loud"))
    assert failed("half", "--against", "loud") == [("two", "missing")]
    assert "no run of two" in ttseval("check", "loud", "--against", "half").err
    assert "two evaluations" in ttseval("check", "loud", "--against", "soft/runs/one").err
    record = json.loads((tmp_path / "loud/evaluation.json").read_text())
    for part in record["parts"]:
        part["state"] = "failed" if part["name"] == "two" else part["state"]
    (tmp_path / "loud/evaluation.json").write_text(json.dumps(record))
    assert failed("loud", "--no-flags", "silent", "--allow-partial") == [("two", "failed")]


def test_an_earlier_pass_does_not_outlive_a_check_that_cannot_be_made(ttseval, runs, tmp_path):
    saved = ["--out", tmp_path / "check.json"]
    assert ttseval("check", runs["base"], "--max", "wer=90%", *saved).status == 0 and saved[1].exists()
    assert ttseval("check", tmp_path / "gone", "--max", "wer=90%", *saved).status == 2 and not saved[1].exists()


def test_a_limit_names_the_marks_of_its_own_metric_only(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.syspath_prepend(install(tmp_path_factory.mktemp("site")))
    run = score_planted(tmp_path, {"a": "we close the gate", "b": "at dawn"}, {"a": "gap"})
    run.rows[0]["marks"].append({"flag": "misread", "start": 0.1, "end": 0.2, "words": "we", "said": "he"})
    described = str(hf_ttseval.check(run, max={"gap": 0}))
    assert "gap at 1.00 to 1.60 s" in described and "misread" not in described
