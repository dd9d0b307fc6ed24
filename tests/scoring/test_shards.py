import shutil

import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support.tones import tone

import hf_ttseval
from hf_ttseval import InputError, load_run
from hf_ttseval.runs.sources import CaseSubset


@given(st.integers(1, 200), st.integers(1, 40))
def test_shards_partition_a_list_evenly(count, total):
    total = min(total, count)
    shards = [CaseSubset(shard=f"{number}/{total}").of(range(count)) for number in range(1, total + 1)]
    assert [case for shard in shards for case in shard] == list(range(count))
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


def test_merged_shards_equal_the_whole_run(ttseval, command, tones, tmp_path):
    transcripts = {f"c{number}": f"case {number % 5}" for number in range(12)}
    options = {"metrics": "loudness,wer", "transcripts": transcripts, "cache": False}
    for name, shard in {"whole": None, "a": "1/3", "b": "2/3", "c": "3/3"}.items():
        hf_ttseval.score(tones / "wavs", tones / "list.jsonl", tmp_path / name, shard=shard, **options)
    assert load_run(tmp_path / "a").partial
    assert ttseval("merge", *(tmp_path / name for name in "cab"), "--out", tmp_path / "merged").status == 0
    merged, whole = load_run(tmp_path / "merged"), load_run(tmp_path / "whole")
    assert merged.rows == whole.rows and whole["wer"] > 0
    assert {**merged.summary, "created": None} == {**whole.summary, "created": None}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (("--shard", "2/3"), "number of shards"),
        (("--shard", "1/2"), "more than once"),
        (("--shard", "2/2", "--scorer-option", "loudness.version=2"), "loudness v: 1 against 2"),
        (("--shard", "2/2", "--meta", "seed=1"), "meta"),
        ((), "not a shard"),
    ],
)
def test_unlike_shards_are_refused(ttseval, command, tmp_path, second, message):
    ttseval(*command("--shard", "1/2", out="a"))
    ttseval(*command(*second, out="b"))
    outcome = ttseval("merge", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "merged")
    assert outcome.status == 2 and message in outcome.err and not (tmp_path / "merged").exists()


def test_a_shard_that_is_left_from_other_audio_is_refused(tones, tmp_path, loudness):
    audio = shutil.copytree(tones / "wavs", tmp_path / "audio")

    def score_shard(number):
        return hf_ttseval.score(audio, tones / "list.jsonl", metrics="loudness", shard=f"{number}/2")

    def replace_clips(level):
        for clip in audio.glob("*.wav"):
            soundfile.write(clip, tone(level=level), 16000)

    earlier = score_shard(1)
    replace_clips(0.1)
    first, second = score_shard(1), score_shard(2)
    with pytest.raises(InputError, match="replaced"):
        hf_ttseval.merge([earlier, second])
    replace_clips(0.2)  # after both were scored
    assert hf_ttseval.merge([first, second])["count"] == 12
    for checkpoint, shard in enumerate((first, second)):
        shard.summary["generation"] = {"engine": "mine", "options": {"checkpoint": checkpoint}}
    with pytest.raises(InputError, match="generation's options"):
        hf_ttseval.merge([first, second])


def test_a_gap_is_refused(ttseval, command, tmp_path):
    ttseval(*command("--shard", "2/3", out="a"))
    assert "missing: 1/3, 3/3" in ttseval("merge", tmp_path / "a", "--out", tmp_path / "merged").err


def test_a_list_reordered_between_shards_is_refused(ttseval, command, tones, tmp_path):
    ttseval(*command("--shard", "1/2", out="a"))
    (tones / "list.jsonl").write_text("\n".join(reversed((tones / "list.jsonl").read_text().splitlines())))
    ttseval(*command("--shard", "2/2", out="b"))
    assert "overlap in 6 cases" in ttseval("merge", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "merged").err


def test_a_clip_replaced_in_a_later_shard_voids_the_generation_record(tmp_path):
    cases = [{"id": name, "text": f"Case {name}."} for name in "ab"]
    hf_ttseval.generate("support.toy_engines:Toy", cases, tmp_path)
    soundfile.write(tmp_path / "b.wav", tone(), 16000)
    shards = [hf_ttseval.score(tmp_path, cases, metrics="loudness", shard=f"{number}/2") for number in (1, 2)]
    assert "engine" in shards[0]["generation"]
    assert hf_ttseval.merge(shards)["generation"] == {"clips_not_as_generated": 1}
