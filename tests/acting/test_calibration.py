import csv
import hashlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import percentileofscore
from support.shared import shared_path

from hf_ttseval import InputError, calibrate_acting, load_calibration, score_acting


def fitted(values, out=None):
    return calibrate_acting([{"genuineness": value} for value in values], out)


def test_the_zero_pile_is_one_tie():
    calibration = fitted([0, 0, 0, 0, 0, 0, 0.5, 1, 1, 2])
    found = [calibration.percentile("genuineness", value) for value in (-1, 0, 0.25, 1, 2, 3)]
    assert found == pytest.approx([0, 0.3, 0.6, 0.8, 0.95, 1])


@given(st.lists(st.integers(-5, 5), min_size=1), st.integers(-6, 6))
def test_it_is_scipys_mid_rank_in_any_order(values, value):
    assert fitted(values).percentile("genuineness", value) == pytest.approx(
        percentileofscore(values, value, "mean") / 100
    )
    assert fitted(values).sha256 == fitted(values[::-1]).sha256


def test_laions_histogram(tmp_path):
    histogram = np.zeros((2, 4098))
    histogram[:, [0, 1, 2049, 4097]] = [1, 4, 3, 2]
    np.savez(
        tmp_path / "hist.npz",
        fields=["emo_Jealousy_and_Envy", "blend_0_10"],
        hist=histogram,
        lo=[0, 0],
        hi=[4, 10],
        n=10,
    )
    calibration = load_calibration(tmp_path / "hist.npz")
    found = [calibration.percentile("Jealousy_&_Envy", value) for value in (-1, 0, 0.0009, 1, 2, 9)]
    assert found == pytest.approx([0.05, 0.3, 0.3, 0.5, 0.65, 0.9])
    assert calibration.percentile("blend", 5) == pytest.approx(0.65)


def test_real_scores_through_the_commands(ttseval, tmp_path):
    corpus, out = shared_path("data/acting/voicenet_scores.csv"), tmp_path / "calibration.json"
    assert ttseval("acting", "calibrate", corpus, "--out", out, "--json").json["count"] == 100
    assert "--overwrite" in ttseval("acting", "calibrate", corpus, "--out", out).err
    takes = [
        {**json.loads(line), "asr_text": "hi"}
        for line in shared_path("data/acting/scorer_outputs.jsonl").read_text().splitlines()
    ]
    rows = score_acting(takes, ["hi", "hi", {"script": "hi", "emotions": {"Awe": "faint"}}], calibration=out).rows
    with corpus.open() as file:
        genuineness = [float(line["genuineness"]) for line in csv.DictReader(file)]
    assert rows[0]["acting_reward"] == pytest.approx(percentileofscore(genuineness, takes[0]["genu"], "mean") / 100)
    assert rows[0]["calibration_sha256"] == hashlib.sha256(out.read_bytes()).hexdigest()
    assert rows[2]["acting_reward"] is None and "no calibration" in rows[2]["missing"]["E_target"]


def test_scoring_never_fits_and_never_ranks_takes_against_themselves():
    takes = [{"id": f"t{number}", "genuineness": number / 7, "asr_text": "hi"} for number in range(5)]
    with pytest.raises(InputError, match="ttseval acting calibrate --list lspc_test_clean"):
        score_acting(takes, ["hi"] * 5)
    with pytest.raises(InputError, match="fitted on 2 of the 2 takes"):
        score_acting(takes[1:3], ["hi"] * 2, calibration=calibrate_acting(takes))


def test_a_later_format_is_refused(tmp_path):
    document = json.loads(fitted([1, 2]).content)
    (tmp_path / "later.json").write_text(json.dumps({**document, "format": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        load_calibration(tmp_path / "later.json")
