"""The `drift` scorer, on tone speech whose voices, rates and levels are known exactly, and on real voices."""

import random

import numpy as np
import pytest
from support.shared import shared_path
from support.tone_dialogues import VOICES, hum_options, prompt  # noqa: F401
from support.tone_speech import FRAME, RATE, aligner, say  # noqa: F401
from support.voices import needs_ge2e

import hf_ttseval
from hf_ttseval import InputError, score
from hf_ttseval.audio.decode import load_audio
from hf_ttseval.scorers.drift.changes import ChangeLimit, rises
from hf_ttseval.scorers.drift.scorer import FLAGS
from hf_ttseval.scorers.drift.windows import count_phones, find_speech, speaking_rates

WORDS = ["river", "candle", "window", "garden", "purple", "monday", "silver", "table", "orange", "pencil", "winter"]
DRIFTS = ("voice_drift", "rate_drift", "loudness_drift")


def stretch(seconds, voice="A", gain=0, frames=2, speaker=None):
    """Random words in one voice. Each letter lasts `frames` frames, so 3 is two thirds of the usual rate."""
    return seconds, voice, gain, frames, speaker


def reading(*stretches):
    """The clip, its text, and the time at which each stretch starts."""
    rng, waves, texts = random.Random(0), [], []
    for seconds, voice, gain, frames, speaker in stretches:
        words = " ".join(rng.choices(WORDS, k=round(seconds * RATE / FRAME / frames / 6.8)))
        letters = say(words)[0].reshape(-1, 2, FRAME)
        wave = np.repeat(letters, [frames - 1, 1], axis=1).ravel()
        wave = wave + 0.1 * np.sin(2 * np.pi * (100 + 4 * VOICES.index(voice)) * np.arange(len(wave)) / FRAME)
        waves.append((wave * 10 ** (gain / 20)).astype(np.float32))
        texts.append(f"[{speaker}] {words}." if speaker else f"{words}.")
    return (np.concatenate(waves), RATE), " ".join(texts), np.cumsum([0, *map(len, waves)]) / RATE


@pytest.fixture
def options(hum_options):  # noqa: F811
    return {"aligner": hum_options["aligner"], "speaker_model": "sim_hum", "speaker_cosines": (0.84, 0.56)}


@pytest.fixture
def judge(options):
    def row(clip, text, metrics="drift", fields=(), **changed):
        return score([clip], [{"id": "a", "text": text, **dict(fields)}], metrics=metrics, **options | changed).rows[0]

    return row


def marks(row):
    return [(mark["flag"], mark["start"], mark["end"]) for mark in row.marks or () if "said" not in mark]


def mark(flag, start, end):
    return flag, pytest.approx(start, abs=2), pytest.approx(end, abs=2)


def test_steady_speech_has_no_drift_and_its_curves_cover_the_clip(judge):
    clip, text, (_, end) = reading(stretch(40))
    row = judge(clip, text)
    assert row.flags == [] and [row[flag] for flag in FLAGS] == [0] * 5
    assert [row[name] for name in DRIFTS] == pytest.approx([0, 0, 0], abs=0.04)
    points = row["drift_windows"]
    assert (points[0]["start"], points[-1]["end"]) == pytest.approx((0, end), abs=0.1)
    for point in points:
        assert [point["similarity"], point["rate"], point["loudness"]] == pytest.approx([1, 1, 0], abs=0.04)


@pytest.mark.parametrize(
    ("usual", "changed", "flag", "name", "value"),
    [
        ({}, {"voice": "B"}, "voice_change", "voice_drift", 1),
        ({}, {"gain": -10}, "fades", "loudness_drift", 10),
        ({"gain": -10}, {}, "gets_louder", "loudness_drift", 10),
        ({"frames": 4}, {"frames": 5}, "slows_down", "rate_drift", 0.2),
        ({"frames": 5}, {"frames": 4}, "speeds_up", "rate_drift", 0.25),
    ],
)
def test_a_change_gets_only_its_own_flag_with_its_time_and_size(judge, usual, changed, flag, name, value):
    clip, text, times = reading(stretch(30, **usual), stretch(30, **changed), stretch(10, **usual))
    row = judge(clip, text)
    assert row.flags == [flag] and marks(row) == [mark(flag, *times[1:3])]
    assert row[name] == pytest.approx(value, rel=0.25) and row[flag] == 1
    assert row.marks[0]["words"].removesuffix(" …") in text.replace(".", "")


def test_pauses_change_neither_the_rate_nor_the_loudness(judge):
    (wave, _), text, times = reading(stretch(25), *[stretch(3)] * 8)
    parts = np.split(wave, (times[1:-1] * RATE).round().astype(int))
    row = judge((np.concatenate([np.pad(part, (0, 2 * RATE)) for part in parts]), RATE), text)
    assert row.flags == [] and row["rate_drift"] < 0.06 and row["loudness_drift"] < 0.5


def test_the_prompt_says_which_voice_is_right(judge):
    clip, text, times = reading(stretch(12, "B"), stretch(25))
    assert marks(judge(clip, text)) == [mark("voice_change", *times[1:])]
    assert marks(judge(clip, text, fields={"prompt_audio": prompt("A")})) == [mark("voice_change", *times[:2])]
    stranger = judge(clip, text, fields={"prompt_audio": prompt("C")})
    assert marks(stranger) == [mark("voice_change", 0, times[-1])] and stranger["voice_drift"] > 0.95


def test_a_short_clip_is_not_judged_unless_it_broke_off(judge):
    (wave, _), text, (_, end) = reading(stretch(12))
    assert [judge((wave, RATE), text)[name] for name in (*DRIFTS, *FLAGS, "drift_windows")] == [None] * 9
    assert [judge((wave, RATE), " ".join([text] * 4))[name] for name in DRIFTS] == [1, 1, 60]
    stalled = judge((np.pad(wave, (0, 15 * RATE)), RATE), text)
    assert [stalled[name] for name in DRIFTS] == [1, 1, 60] and marks(stalled) == [mark("fades", end, end + 15)]


def test_falling_silent_is_the_worst_fade(judge):
    (wave, _), text, (_, end) = reading(stretch(25))
    noise = np.random.default_rng(0).normal(0, 0.002, 20 * RATE).astype(np.float32)
    row = judge((np.concatenate([wave, noise]), RATE), text)
    assert row["loudness_drift"] == 60 and marks(row) == [mark("fades", end, end + 20)]


def test_silence_and_a_failed_case_get_the_worst_values(options):
    run = score(
        [(np.zeros(RATE, np.float32), RATE), b"junk"], ["One.", "Two."], metrics="drift", allow_failed=True, **options
    )
    assert [run[name] for name in (*DRIFTS, *FLAGS)] == [1, 1, 60, 1, 1, 1, 1, 1]
    assert [[row[name] for name in DRIFTS] for row in run.rows] == [[1, 1, 60]] * 2


def test_a_silent_prompt_fails_its_case(judge):
    silent = {"prompt_audio": (np.zeros(RATE, np.float32), RATE)}
    row = judge(*reading(stretch(2))[:2], fields=silent, allow_failed=True)
    assert row.error.startswith("drift:") and row["voice_drift"] == 1


def test_without_an_aligner_only_the_rate_and_dialogues_are_not_judged(judge):
    clip, _, times = reading(stretch(22), stretch(15, "B", gain=-10))
    row = judge(clip, "Guten Tag.", lang="de", aligner=None)
    assert sorted(marks(row)) == [mark("fades", *times[1:]), mark("voice_change", *times[1:])]
    assert row["rate_drift"] is row["speeds_up"] is row["drift_windows"][0]["rate"] is None
    dialogue = judge(clip, "[S1] Guten Tag. [S2] Hallo.", lang="de", aligner=None)
    assert [dialogue[name] for name in DRIFTS] == [None] * 3


def dialogue(**changed):
    """Ten turns, in which S2 is always quieter and slower than S1. `changed` replaces the settings of some."""
    usual = [{"speaker": "S1"}, {"speaker": "S2", "voice": "B", "gain": -12, "frames": 3}] * 5
    return reading(*(stretch(9, **each | changed.get(f"turn{number}", {})) for number, each in enumerate(usual)))


def test_each_speaker_of_a_dialogue_has_their_own_reference(judge):
    steady = judge(*dialogue()[:2])
    assert steady.flags == [] and steady["loudness_drift"] < 0.5 and steady["voice_drift"] < 0.01
    assert {point["speaker"] for point in steady["drift_windows"]} == {"S1", "S2"}
    clip, text, times = dialogue(turn6={"gain": -12}, turn8={"gain": -12})
    fading = judge(clip, text)
    assert marks(fading) == [mark("fades", times[6], times[9])] and fading.marks[0]["speaker"] == "S1"


@pytest.mark.parametrize("voices", [{}, {"S1": "A", "S2": "B"}])
def test_a_wrong_turn_has_one_mark(judge, voices):
    fields = {"voices": {speaker: prompt(voice) for speaker, voice in voices.items()}}
    clip, text, times = dialogue(turn4={"voice": "B", "gain": -12, "frames": 3})
    swapped = judge(clip, text, "turns,drift", fields)
    assert swapped.flags == ["wrong_speaker"] and swapped["voice_drift"] > 0.9 > swapped["loudness_drift"]
    clip, text, times = dialogue(turn4={"voice": "C"})
    assert marks(judge(clip, text, "drift", fields)) == [mark("voice_change", *times[4:6])]
    both = judge(clip, text, "drift,turns", fields)
    assert marks(both) == [mark("wrong_speaker", *times[4:6])] and both.marks[0]["also"] == ["voice_change"]


@pytest.mark.parametrize("seed", range(20))
def test_a_step_in_noise_is_placed_and_noise_alone_is_not_flagged(seed):
    rng, limit = np.random.default_rng(seed), ChangeLimit(base=5, deviations=(0.7, 2), standard_errors=3)
    values = rng.normal(rng.uniform(-50, 50), 1.5, count := rng.integers(60, 2000))
    assert rises(values, limit) == []
    start = rng.integers(12, count - 30)
    values[start : start + 20] += 10
    (found,) = rises(values, limit)
    assert (found.start, found.stop) == pytest.approx((start, start + 20), abs=1)


def test_an_hour_of_steady_speech_is_flagged_no_more_often_than_a_few_minutes():
    rng, limit = np.random.default_rng(0), ChangeLimit(base=0.05, deviations=(0.14, 0.2), standard_errors=2.5)
    minutes, hours = (sum(bool(rises(rng.normal(0, 0.14, count), limit)) for _ in range(150)) for count in (80, 1900))
    assert hours <= minutes + 3 and minutes <= 7


def test_two_separate_changes_and_a_slow_trend_are_found():
    limit, steps = ChangeLimit(base=5, deviations=(0.7, 2), standard_errors=3), np.repeat([0.0, 10, 0, 10, 0], 20)
    assert rises(steps, limit) == [range(20, 40), range(60, 80)]
    (trend,) = rises(np.linspace(0, 6, 200), limit)
    assert (trend.start, trend.stop) == (pytest.approx(100, abs=5), 200)


def test_the_rate_counts_only_the_time_in_which_words_are_spoken():
    words = [{"word": "shake", "start": start, "end": start + 0.25} for start in (0, 0.25, 1.5, 1.75)]
    windows = [{"ranges": [[0, 0.5], [1.5, 2]]}, {"ranges": [[5, 7]]}]
    assert speaking_rates(windows, words) == pytest.approx([4.7 / 0.25, np.nan], nan_ok=True)
    # The aligner's words reach into the pauses, and a breath has no word.
    loose = [{"word": "shake", "start": start, "end": end} for start, end in ((0.8, 1.25), (1.25, 1.5), (1.5, 1.9))]
    assert speaking_rates([{"ranges": [[0.2, 0.5], [1, 1.75]]}], loose) == pytest.approx([4.7 / 0.25])
    assert [count_phones(word) for word in ("thought", "checked", "letter", "мир", "好")] == [3, 4, 5, 3, 2]


def test_the_evaluate_module_takes_prompts_and_resamples_clips(options):
    clip, text, _ = reading(stretch(25))
    module = hf_ttseval.load("drift", **options)
    result = module.compute(predictions=[clip] * 3, references=[text] * 3, prompts=[prompt("A"), None, prompt("B")])
    assert result["flagged"] == {"voice_change": [2]} and result["voice_change"] == pytest.approx(1 / 3)
    assert [case["voice_drift"] for case in result["cases"]] == pytest.approx([0, 0, 1], abs=0.01)
    low, high = result["intervals"]["voice_drift"]
    assert low < 0.1 and high > 0.6 and [len(each) for each in result["marks"]] == [0, 0, 1]
    with pytest.raises(InputError) as error:
        module.compute(predictions=[clip], references=["[S1] Hi. [S2] Hello."], prompts=[prompt("A")])
    assert error.value.resource == "prompts"


@pytest.mark.parametrize(
    ("given", "resource"),
    [
        ({"speaker_model": "wer"}, "wer"),
        ({"speaker_weights": "model.pt"}, "speaker_weights"),
        ({"speaker_cosines": "0.2,0.5"}, "speaker_cosines"),
        ({"speaker_model": "sim_hum"}, "speaker_cosines"),
    ],
)
def test_a_speaker_model_that_cannot_be_used_is_refused(options, given, resource):
    with pytest.raises(InputError) as error:
        score([say("hi")], ["Hi."], metrics="drift", **given)
    assert error.value.resource == resource


def real_speech(speaker):
    files = sorted((shared_path("data/speech/lspc_mini") / speaker).rglob("*.flac"))
    return np.concatenate([load_audio(file).mono_16k for file in files])


def test_real_speech_has_the_same_windows_however_quiet_it_is():
    wave = real_speech("1320")
    loud, quiet = (find_speech(load_audio(wave * gain, RATE), [(0, 99)])["windows"] for gain in (1, 0.01))
    assert [window["ranges"] for window in loud] == [window["ranges"] for window in quiet] != []


def test_a_real_change_between_two_men_is_placed():
    needs_ge2e()
    first, second = real_speech("1320"), real_speech("61")
    clip = np.concatenate([first, second * first.std() / second.std()]), RATE
    row = score([clip], ["Guten Tag."], metrics="drift", lang="de").rows[0]
    assert marks(row) == [mark("voice_change", len(first) / RATE, len(clip[0]) / RATE)]
