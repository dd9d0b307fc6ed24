import json
import sys

import pytest
from support.models import piper_voice

from hf_ttseval import load_run


@pytest.mark.slow
def test_the_demo_finds_the_degraded_system_worse_and_says_what_it_left_out(
    ttseval, whisper_tiny, tmp_path, monkeypatch
):
    pytest.importorskip("piper")
    piper_voice()
    monkeypatch.chdir(tmp_path)
    # DNSMOS and any official weights on this machine would take minutes.
    for module in ("speechmos.dnsmos", "speechbrain"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr("hf_ttseval.workflows.demo.BUILT_IN", ["wer", "dnsmos", "sim_ecapa"])

    outcome = ttseval("demo", "--asr", whisper_tiny)
    assert outcome.status == 0
    assert "Left out dnsmos. DNSMOS needs the 'dnsmos' extra" in outcome.out
    assert outcome.out.splitlines()[-1].startswith("Open ttseval-demo/report.html")
    folder = tmp_path / "ttseval-demo"
    record = json.loads((folder / "demo.json").read_text())
    assert list(record["left_out"]) == ["dnsmos", "sim_ecapa"]
    assert record["comparison"]["comparisons"][0]["verdict"] == "worse"
    assert load_run(folder / "runs/good")["wer"] < 0.12
    assert load_run(folder / "runs/degraded")["flagged"]["silent"] == ["signal"]
    assert (folder / "report.html").read_text(encoding="utf-8").count("data:audio/mpeg") == 25

    assert ttseval("demo", "--asr", whisper_tiny, "--json").json == record


def test_a_folder_with_other_files_is_left_alone(ttseval, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    outcome = ttseval("demo", "--out", tmp_path)
    assert outcome.status == 2 and "new or empty folder" in outcome.err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_without_piper_the_install_command_is_named(ttseval, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "piper", None)
    outcome = ttseval("demo", "--out", tmp_path / "demo")
    assert outcome.status == 2 and "pip install" in outcome.err and "[demo]" in outcome.err
    assert not (tmp_path / "demo").exists()


def test_a_scorer_asked_for_by_name_is_never_skipped(ttseval, tmp_path, monkeypatch):
    pytest.importorskip("piper")
    monkeypatch.setitem(sys.modules, "speechmos.dnsmos", None)
    outcome = ttseval("demo", "--out", tmp_path / "demo", "--metrics", "dnsmos")
    assert outcome.status == 2 and "'dnsmos' extra" in outcome.err
