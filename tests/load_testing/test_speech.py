"""Faults that a mock server plants in its speech, and only under load."""

import itertools
import random

import numpy as np
import pytest
from support.load_server import BUSY, batches_of, batching_server, spoken
from support.tone_speech import aligner, say  # noqa: F401

from hf_ttseval.load_testing import run
from hf_ttseval.load_testing.faults import LeakFinder, SentText, word_reader

TEXTS = {
    "river": "the river was cold and the boat moved slowly",
    "garden": "she planted seven trees in her garden last spring",
    "window": "please close every window before you leave this house",
    "market": "we bought fresh bread from a busy market",
    "train": "my train arrives much later than usual tonight",
    "letter": "his letter never reached our old address",
    "storm": "heavy storms damaged many roofs along that coast",
    "music": "loud music kept their neighbours awake until dawn",
    "doctor": "your doctor will call back within an hour",
}
IDS = {text: name for name, text in TEXTS.items()}


def planted(load, change, **keywords):
    """Runs levels 1 and 2. `change(words, other_words)` gives the samples of the first request of each pair."""
    victims = {}

    def answer(batch, place):
        text = batch[place]["input"]
        if len(batch) == 1 or place:
            return spoken(say(text)[0])
        victims[IDS[text]] = IDS[batch[1]["input"]]
        return spoken(change(text.split(), batch[1]["input"].split()))

    with batching_server(batches_of([1, 2], 4), answer) as server:
        test = load(server, list=TEXTS, concurrency="1,2", **keywords)
    assert len(victims) == 2 and not test.levels[0]["speech"]["faults"]
    return test, victims


def words(*parts):
    return say(" ".join(word for part in parts for word in part))[0]


@pytest.fixture
def scored(aligner):  # noqa: F811
    return {"metrics": "mistakes", "aligner": aligner, "lang": "en"}


@pytest.mark.parametrize(
    "leak",
    [
        lambda own, other: words(own, other[:4]),
        lambda own, other: words(own[:3], other[3:]),
        lambda own, other: words(other),
    ],
    ids=["appended", "second half", "swapped"],
)
@pytest.mark.parametrize(("metric", "model_option"), [("mistakes", "aligner"), ("wer", "asr")])
def test_a_leak_names_both_requests(load, aligner, leak, metric, model_option):  # noqa: F811
    test, victims = planted(load, leak, metrics=metric, lang="en", **{model_option: aligner})
    faults = test.levels[1]["speech"]["faults"]
    assert {fault["id"]: fault["source"]["id"] for fault in faults} == victims
    assert (test.capacity, test.passed) == (1, False)
    assert all(f"{victim} has the words of {source}" in test.to_markdown() for victim, source in victims.items())


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("truncated", lambda own, _: 0.9 * words(own[:-3])),  # at another level, as from a server that samples
        ("dropped", lambda own, _: 0.9 * words(own[:2], own[5:])),
        ("truncated", lambda own, _: words(own)[:-1280]),  # less than a word, from a deterministic server
        ("dropped", lambda own, _: np.delete(words(own), slice(3200, 4480))),
        ("extra", lambda own, _: 0.9 * words(own[:4], own[2:])),
        ("extra", lambda own, _: np.concatenate([words(own)[:4480], words(own)[3200:]])),
    ],
)
def test_lost_or_extra_speech_is_found(load, scored, kind, change):
    test, victims = planted(load, change, **scored)
    assert {fault["id"]: fault["kind"] for fault in test.levels[1]["speech"]["faults"]} == dict.fromkeys(victims, kind)
    assert test.capacity == 1


def test_one_new_wrong_word_fails_only_a_deterministic_server(load, scored):
    def run(out, loaded_level):
        def answer(batch, place):
            own = batch[place]["input"].split()
            if len(batch) == 1:
                return spoken(words(own))
            return spoken(loaded_level * words(own if place else ["zebra", *own[1:]]))

        with batching_server(batches_of([1, 2], 4), answer) as server:
            return load(server, out, list=TEXTS, concurrency="1,2", **scored)

    steady, sampling = run("steady", 1), run("sampling", 0.9)
    assert [(fault["kind"], fault["said"]) for fault in steady.levels[1]["speech"]["faults"]] == [
        ("wrong", "zebra")
    ] * 2
    assert (steady.capacity, sampling.capacity) == (1, 2) and "zebra" in steady.to_markdown()


def test_a_swap_of_texts_that_differ_in_one_word_is_a_leak(load, scored):
    amounts = ["two", "six", "ten", "forty", "sixty", "nine", "four", "five", "eight"]

    def answer(batch, place):
        return spoken(0.9 ** len(batch) * words(batch[-1]["input"].split()))

    with batching_server(batches_of([1, 2], 4), answer) as server:
        texts = {amount: f"your balance is {amount} dollars" for amount in amounts}
        test = load(server, list=texts, concurrency="1,2", **scored)
    faults = test.levels[1]["speech"]["faults"]
    assert [fault["words"] == texts[fault["source"]["id"]] for fault in faults] == [True, True] and test.capacity == 1


def test_correct_speech_passes_and_is_compared_with_the_same_texts(load, scored, tmp_path):
    test, _ = planted(load, lambda own, _: 0.9 * words(own), **scored)
    speech = test.levels[1]["speech"]
    assert (test.capacity, speech["faults"], speech["compared"], speech["words_checked"]) == (2, [], 4, 4)
    names = [{file.name for file in (tmp_path / "load" / each).glob("*.wav")} for each in ("concurrency-2", "baseline")]
    assert names[0] == names[1]


@pytest.mark.parametrize(
    ("texts_affected", "change", "capacity"),
    [
        (2, lambda own: own[:-3], 2),
        (3, lambda own: own[:-3], None),
        (9, lambda own: own + own[-2:], 2),
    ],
    ids=["a few lose words", "a third lose words", "all add words"],
)
def test_a_fault_that_needs_no_load_is_not_blamed_on_it(load, scored, texts_affected, change, capacity):
    affected = list(TEXTS.values())[:texts_affected]

    def answer(batch, _):
        text = batch[0]["input"]
        return spoken(words(change(text.split()) if text in affected else text.split()))

    with batching_server([], answer) as server:
        test = load(server, list=TEXTS, concurrency="1,2", requests=9, **scored)
        assert load(server, "limited", list=TEXTS, requests=9, max="mistakes=5%", **scored).capacity is None
    assert (test.capacity, [len(level["speech"]["faults"]) for level in test.levels]) == (capacity, [texts_affected, 0])
    assert [level["passed"] for level in test.levels] == [capacity is not None] * 2


def test_a_server_that_stays_broken_after_the_load_is_not_excused_by_its_baseline(load, scored):
    count = itertools.count()

    def answer(batch, _):
        own = batch[0]["input"].split()
        return spoken(words(own if next(count) < 1 + 9 else own + own[-2:]))

    texts = {f"{name}{end}": f"{text} {end}" for name, text in TEXTS.items() for end in ("today", "again", "there")}
    with batching_server([], answer) as server:
        test = load(server, list=texts, concurrency="1,2", requests=9, **scored)
    assert (test.capacity, test.levels[1]["speech"]["faults"]) == (1, [])


def test_a_clip_that_is_too_short_for_its_text_fails_without_any_metric(load):
    def answer(batch, place):
        return spoken(say(batch[place]["input"] if len(batch) == 1 or place else "so")[0])

    with batching_server(batches_of([1, 2], 4), answer) as server:
        test = load(server, list=TEXTS, concurrency="1,2")
    assert (test.capacity, test.levels[1]["failures"]) == (1, {"too short": 2})


def test_a_server_that_says_the_same_thing_for_every_text_has_no_capacity(load, scored):
    with batching_server([], lambda *_: spoken(words(["hello", "hello"]))) as server:
        test = load(server, list=TEXTS, concurrency="1,2", **scored)
    assert (test.capacity, test.passed) == (None, False)


def test_a_score_that_is_worse_under_load_fails_the_level(load, loudness):
    def answer(batch, place):
        level = random.Random(batch[place]["input"]).uniform(0.8, 1)
        return spoken(level * say("hello there")[0] / len(batch))

    with batching_server(batches_of([1, 2], 12), answer) as server:
        test = load(server, concurrency="1,2", requests=12, metrics="loudness")
    assert test.capacity == 1 and [each["verdict"] for each in test.levels[1]["speech"]["contrasts"]] == ["worse"]


def test_failed_requests_are_left_out_of_the_comparison_and_cannot_hide_a_leak(load, scored):
    count = itertools.count()

    def answer(batch, place):
        number, text = next(count), batch[place]["input"]
        if number in (1, 9):  # one request of the lowest level, and one of the baseline
            return BUSY
        return spoken(say(f"{text} {batch[place - 1]['input']}" if len(batch) > 1 else text)[0])

    with batching_server(batches_of([1, 2], 4), answer) as server:
        test = load(server, list=TEXTS, concurrency="1,2", max="failure_rate=30%", **scored)
    speech = test.levels[1]["speech"]
    assert (test.capacity, speech["compared"], len(speech["faults"])) == (1, 3, 4)
    assert {(each["count"], each["baseline_score"]) for each in speech["contrasts"]} == {(3, 0)}


def test_a_baseline_from_the_servers_cache_excuses_no_fault(load, scored, monkeypatch):
    cache = {}

    def answer(batch, place):
        text = batch[place]["input"]
        return spoken(cache.setdefault(text, words(text.split()[: None if len(batch) == 1 else -3])))

    monkeypatch.setattr(run, "came_from_cache", lambda times, _: times[0]["repeated"])
    with batching_server(batches_of([1, 2], 4), answer) as server:
        test = load(server, list=TEXTS, concurrency="1,2", **scored)
    assert (test.baseline_cached, test.capacity, len(test.levels[1]["speech"]["faults"])) == (True, 1, 4)


def source_of(text, transcript, other, *, prompt="", times=(0, 1), usual=None):
    """The request that is named for a transcript, if one other request was sent."""
    reader, finder = word_reader("en"), LeakFinder()
    own = SentText("level", "own", reader.tokens(text), (), 0.5, 2)
    finder.add(own)
    finder.add(SentText("level", "other", reader.tokens(other), reader.tokens(prompt), *times))
    found, usually = (reader.differences({"text": text, "hypothesis": each}) for each in (transcript, usual or text))
    return (finder.find(own, found, usually, 1) or {}).get("source", {}).get("id")


def test_what_counts_as_a_leak_in_a_transcript():
    text, other = "The boat moved slowly.", "She planted seven trees in spring."
    assert source_of(text, "The boat moved slowly, planted 7 trees.", other)
    assert source_of(text, "My name is Ann. The boat moved slowly.", other, prompt="My name is Ann.")
    assert source_of("Order twelve is for Ann.", "Order 40 is for Bob.", "Order forty is for Bob.")
    assert source_of(text, "The boat moved slowly, she planted seven trees.", other, times=(0, 0.1))
    assert not source_of(text, "The boat moved slowly, planted seven trees.", other, times=(0, 0.1))
    assert not source_of(text, "The boat moved slowly, she planted seven trees.", other, times=(3, 4))
    assert not source_of(text, "The boat moved slowly, seven trees.", other)
    assert not source_of(text, "The boat moved the boat moved slowly.", "The boat moved away.")
    assert not source_of("Order fifteen is ready.", "Order fifty is ready.", "Order fifty is ready.")
    habit = "The boat moved slowly. Thanks for watching."
    assert not source_of(text, habit, "Thanks for watching my show.", usual=habit)
