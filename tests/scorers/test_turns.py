"""The `turns` scorer and speaker similarity on dialogues, in tone speech whose voices and times are known exactly."""

import json
import random

import jiwer
import numpy as np
import pytest
import soundfile
from support.tone_dialogues import hum_options, prompt, speak  # noqa: F401
from support.tone_speech import RATE, aligner, time_of  # noqa: F401

import hf_ttseval
from hf_ttseval import InputError, score
from hf_ttseval.hub.public_run import Redactor
from hf_ttseval.scorers.speaker_model import CosineScale
from hf_ttseval.scorers.turn_voices import assign_speakers

LINES = [
    "the river was cold today",
    "my boat moved very slowly",
    "seven candles burn in windows",
    "purple gardens need more rain",
    "bring silver spoons on monday",
    "winter markets open early",
]
SPEAKERS = ["S1", "S2"] * 3
SCRIPT = " ".join(f"[{speaker}] {line}." for speaker, line in zip(SPEAKERS, LINES, strict=True))


def read_by(voices, lines=LINES):
    """The clip in which each line has this voice. A line whose voice is "-" is left out."""
    return speak(*(f"{voice}: {line}" for voice, line in zip(voices, lines, strict=True) if voice != "-"))


def case(prompts="AB", text=SCRIPT, name="a"):
    return {"id": name, "text": text, "voices": {f"S{number}": prompt(each) for number, each in enumerate(prompts, 1)}}


@pytest.fixture
def judge(hum_options):  # noqa: F811
    def row(clip, prompts="AB", text=SCRIPT, metrics="turns", **options):
        clip = read_by(clip) if isinstance(clip, str) else clip
        return score([clip], [case(prompts, text)], metrics=metrics, **hum_options, **options).rows[0]

    return row


def assigned(row):
    return " ".join(turn["assigned"] or "-" for turn in row["turn_times"])


@pytest.mark.parametrize(
    ("voices", "prompts", "expected"),
    [
        ("ABABAB", "AB", "S1 S2 S1 S2 S1 S2"),
        ("ABABAB", "", "S1 S2 S1 S2 S1 S2"),
        ("BABABA", "AB", "S2 S1 S2 S1 S2 S1"),
        ("BABABA", "", "S1 S2 S1 S2 S1 S2"),
        ("ABBBAB", "AB", "S1 S2 S2 S2 S1 S2"),
        ("BBABAB", "", "S2 S2 S1 S2 S1 S2"),
        ("ABABBA", "", "S1 S2 S1 S2 S2 S1"),
        ("ABCBAB", "AB", "S1 S2 other S2 S1 S2"),
        ("CBABAB", "", "other S2 S1 S2 S1 S2"),
        ("AAAAAA", "AB", "S1 S1 S1 S1 S1 S1"),
        ("AAAAAA", "", "S1 S1 S1 S1 S1 S1"),
        ("AAAAAA", "AA", "S1 S2 S1 S2 S1 S2"),
    ],
)
def test_each_turn_is_given_to_the_voice_that_spoke_it(judge, voices, prompts, expected):
    row = judge(voices, prompts)
    wrong = [index for index, name in enumerate(expected.split()) if name != SPEAKERS[index]]
    assert (assigned(row), row["turn_accuracy"]) == (expected, pytest.approx(1 - len(wrong) / 6))
    assert [mark["words"] for mark in row.marks or ()] == [LINES[index] for index in wrong]
    assert row.flags == (["wrong_speaker"] if wrong else [])
    for mark in row.marks or ():
        assert (mark["start"], mark["end"]) == pytest.approx(time_of(mark["words"], " ".join(LINES)), abs=0.07)
    assert (row["turn_similarity"] is None) == (not prompts)


@pytest.mark.parametrize("seed", range(6))
def test_cpwer_is_jiwers_count_for_each_speakers_words(judge, seed):
    rng = random.Random(seed)
    voices = "BABABA" if seed == 0 else "".join(rng.sample("AAABBB", 6))
    said = [line.replace("cold", "warm").replace("on monday", "on on monday") for line in LINES]
    row, errors = judge(read_by(voices, said)), 0
    for speaker, voice in (("S1", "A"), ("S2", "B")):
        reference = " ".join(line for line, name in zip(LINES, SPEAKERS, strict=True) if name == speaker)
        counts = jiwer.process_words(
            reference, " ".join(line for line, by in zip(said, voices, strict=True) if by == voice)
        )
        errors += counts.substitutions + counts.deletions + counts.insertions
    assert row["cpwer"] == pytest.approx(errors / len(" ".join(LINES).split()))


@pytest.mark.parametrize("prompts", ["AB", ""])
@pytest.mark.parametrize("voices", ["ABABAB", "ABBBAB", "BABABA", "AAAAAA"])
def test_an_omitted_turn_never_improves_a_score(judge, voices, prompts):
    whole = judge(voices, prompts)
    for index in range(6):
        row = judge(voices[:index] + "-" + voices[index + 1 :], prompts)
        assert row["turn_times"][index]["omitted"] and row["judged_turns"] == 6
        assert row["turn_accuracy"] <= whole["turn_accuracy"] and row["cpwer"] >= whole["cpwer"]
        assert not prompts or row["turn_similarity"] <= whole["turn_similarity"] + 0.01


def test_short_turns_are_counted_and_follow_their_speaker_in_cpwer(judge):
    lines = [LINES[0], "yes", LINES[1], LINES[2]]
    text = f"[S1] {lines[0]}. [S2] Yes. [S1] {lines[2]}. [S2] {lines[3]}."
    right, swapped = judge(read_by("ABAB", lines), text=text), judge(read_by("BABA", lines), text=text)
    assert (assigned(right), right["judged_turns"], right["turns_not_judged"], right["cpwer"]) == (
        "S1 - S1 S2",
        3,
        0.25,
        0,
    )
    assert (swapped["turn_accuracy"], swapped["cp_errors"]) == (0, 20)


@pytest.mark.parametrize(("voices", "expected"), [("AAAAAA", "- - - - - -"), ("AACAAA", "- - other - - -")])
def test_two_recordings_of_one_voice_leave_only_a_stranger_to_judge(hum_options, voices, expected):  # noqa: F811
    dialogue = case() | {"voices": {"S1": prompt("A"), "S2": speak("A: quite another sentence to copy")}}
    assert assigned(score([read_by(voices)], [dialogue], metrics="turns", **hum_options).rows[0]) == expected


def test_one_voice_does_not_pass_because_the_other_speaker_says_little(judge):
    row = judge(read_by("AAA", [LINES[0], "yes", LINES[1]]), "", f"[S1] {LINES[0]}. [S2] Yes. [S1] {LINES[1]}.")
    assert (row["turn_accuracy"], row["cpwer"], row["turns_not_judged"]) == (None, None, 1)


def test_a_run_pools_the_turns_of_its_dialogues_and_leaves_out_other_cases(hum_options):  # noqa: F811
    two_turns = case(text=f"[S1] {LINES[0]}. [S2] {LINES[1]}.", name="b")
    cases = [case(), two_turns, {"id": "c", "text": LINES[0], "prompt_audio": prompt("A")}]
    run = score(
        [read_by("ABABAB"), read_by("BA", LINES[:2]), read_by("A", LINES[:1])], cases, metrics="turns", **hum_options
    )
    assert (run["turn_accuracy"], run.summary.nulls["turn_accuracy"], run.rows[2]["turn_times"]) == (6 / 8, 1, None)
    assert (run["bootstrap"]["unit"], list(run.signatures)) == ("case", ["turns", "mistakes"])


@pytest.mark.parametrize("clip", [(np.zeros(RATE, np.float32), RATE), b"not audio"])
def test_silence_and_failure_get_the_scores_of_omitting_every_turn(judge, clip):
    row = judge(clip, metrics="turns,sim_hum", allow_failed=True)
    assert [row[name] for name in ("turn_accuracy", "turn_similarity", "cpwer", "sim_hum")] == [0, 0, 2, 0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"voices": {"S1": "a.wav"}}, "S2 has no prompt"),
        ({"voices": {"S1": prompt("A"), "S2": "gone.wav"}}, "prompt of S2"),
        ({"text": "No tags here."}, "does not start with a tag"),
        ({"text": f"Episode one. {SCRIPT}", "voices": None}, "tags for several speakers"),
    ],
)
def test_prompts_are_checked_before_any_model_runs(hum_options, change, cause):  # noqa: F811
    with pytest.raises(InputError, match=cause):
        score([read_by("ABABAB")], [case() | change], metrics="turns", **hum_options)
    assert not hum_options["aligner"].runs


def test_runs_with_other_voices_or_none_are_not_compared(hum_options):  # noqa: F811
    def run(voices, prompts):
        return score([read_by(voices)], [case(prompts)], metrics="turns", **hum_options)

    good = run("ABABAB", "AB")
    hf_ttseval.compare({"good": good, "swapped": run("BABABA", "AB")})
    for prompts in ("BA", "AC", ""):
        with pytest.raises(InputError, match="different voices"):
            hf_ttseval.compare({"good": good, "other": run("ABABAB", prompts)})


def test_a_public_run_has_the_digests_of_the_voices_but_no_path_or_name(hum_options, tmp_path):  # noqa: F811
    voices = {name: tmp_path / f"private-{name}.wav" for name in ("Annabel", "Boris")}
    for voice, path in zip("AB", voices.values(), strict=True):
        soundfile.write(path, *prompt(voice))
    turns = [{"speaker": name, "text": line} for name, line in zip([*voices] * 3, LINES, strict=True)]
    run = score([read_by("ABABAB")], [{"id": "a", "turns": turns, "voices": voices}], metrics="turns", **hum_options)
    (row,) = Redactor().run(run).rows
    assert run.rows[0].voice_audio == {"S1": str(voices["Annabel"]), "S2": str(voices["Boris"])}
    assert (list(row.voice_sha256), row["turn_accuracy"], len(row["turn_times"])) == (["S1", "S2"], 1, 6)
    assert not [secret for secret in ("private", "Annabel") if secret in json.dumps(row)]


def test_similarity_compares_each_speakers_turns_with_that_speakers_prompt(judge):
    values = {voices: judge(voices, metrics="sim_hum,turns")["sim_hum"] for voices in ("ABABAB", "BABABA", "AAAAAA")}
    assert values == pytest.approx({"ABABAB": 1, "BABABA": 0, "AAAAAA": 0.5}, abs=0.05)
    assert judge("AB-BAB", metrics="sim_hum,turns")["sim_hum"] <= judge("ABBBAB", metrics="sim_hum,turns")["sim_hum"]


def test_similarity_with_one_prompt_needs_no_alignment(hum_options):  # noqa: F811
    cases, clips = [{"id": "a", "text": SCRIPT, "prompt_audio": prompt("A")}], [read_by("ABABAB")]
    alone = score(clips, cases, metrics="sim_hum")
    beside = score(clips, cases, metrics="sim_hum,mistakes", aligner=hum_options["aligner"])
    assert list(alone.signatures) == ["sim_hum"] and alone.signatures["sim_hum"] == beside.signatures["sim_hum"]
    assert alone["sim_hum"] == pytest.approx(0.5**0.5, abs=0.05)


def test_the_evaluate_module_and_the_reward_agree_with_the_scorer(hum_options):  # noqa: F811
    import evaluate

    hf_ttseval.install_metrics()
    clips, voices = [read_by("ABABAB"), read_by("ABBBAB")], case()["voices"]
    result = evaluate.load("ttseval/turns").compute(
        predictions=clips, references=[SCRIPT] * 2, voices=[voices, None], **hum_options
    )
    assert (result["scores"], [len(marks) for marks in result["marks"]]) == ([1, 5 / 6], [0, 1])
    rewards = hf_ttseval.reward({"turn_accuracy": 1, "cpwer": 1}, **hum_options)([*clips, None], [case()] * 3)
    assert rewards[0] == 1 > rewards[1] > rewards[2] == 0


@pytest.mark.parametrize("seed", range(20))
def test_noisy_voices_are_told_apart_among_any_number_of_speakers(seed):
    rng = np.random.default_rng(seed)
    count = 2 + seed % 5
    voices, script = rng.normal(size=(count, 256)), np.tile(np.arange(count), 6)
    truth = np.where(rng.random(len(script)) < 0.1, rng.integers(count, size=len(script)), script)
    embeddings = voices[truth] + 0.5 * rng.normal(size=(len(truth), 256))
    prompts = {f"S{number}": voice for number, voice in enumerate(voices)} if seed % 2 else {}
    found = assign_speakers(
        [f"S{each}" for each in script], embeddings, [6] * len(script), prompts, CosineScale(0.8, 0)
    )
    assert found == [f"S{each}" for each in truth]
