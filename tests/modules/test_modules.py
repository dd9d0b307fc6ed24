import json
import os
import runpy
import subprocess
import sys

import datasets
import evaluate
import numpy as np
import pytest
from huggingface_hub import RepoCard
from support.hub import hub  # noqa: F401
from support.tones import tone

import hf_ttseval
from hf_ttseval import InputError
from hf_ttseval.asr.whisper.family import WhisperRecogniser as Recogniser
from hf_ttseval.audio import wav_bytes
from hf_ttseval.modules.install import ModuleKeywords, module_scripts
from hf_ttseval.scorers.registry import BUILT_IN
from hf_ttseval.scorers.sim_o import SimOScorer
from hf_ttseval.scorers.utmos import UtmosScorer

QUIET, LOUD = tone(level=0.25), tone(level=1.5)


@pytest.fixture
def peaks(monkeypatch):
    """Stands a clip's peak in for each network, so that a score shows which samples arrived."""

    def peak(clips):
        return [float(clip.mono.max()) for clip in clips]

    monkeypatch.setattr(UtmosScorer, "measure", lambda _, clips, texts: peak(clips))
    monkeypatch.setattr(SimOScorer, "measure", lambda _, clips, texts: [[each > 1, each < 1] for each in peak(clips)])
    monkeypatch.setattr(
        Recogniser, "transcribe", lambda _, clips, texts: ["loud" if each > 1 else "quiet" for each in peak(clips)]
    )
    monkeypatch.setattr(Recogniser, "signature_fields", lambda _: {"resampler": "sinc", "window": "whole"})
    for owner in (UtmosScorer, SimOScorer, Recogniser):
        monkeypatch.setattr(owner, "fetch", lambda _: None)
        monkeypatch.setattr(owner, "load", lambda _: None)


def test_transcripts_alone_need_no_model():
    wer = hf_ttseval.load("wer_en_v2")
    result = wer.compute(transcripts=["fifty turns", "b"], references=["50 turns", "a b"], protocol="f5-tts")
    assert (result["wer"], result["scores"]) == (0.5, [0.5, 0.5]) and "asr:transcripts" in result["signature"]
    wer.add(transcript="fifty turns", reference="50 turns")
    assert wer.compute()["wer"] == 0


def test_clips_of_mixed_forms_arrive_exactly_through_every_method(peaks, tmp_path):
    (tmp_path / "loud.wav").write_bytes(wav_bytes(LOUD, 16000))
    utmos = hf_ttseval.load("utmos")
    utmos.add(prediction=tmp_path / "loud.wav")
    utmos.add(predictions=QUIET, sampling_rate=16000)
    utmos.add_batch(predictions=[wav_bytes(LOUD, 16000), {"array": QUIET, "sampling_rate": 16000}])
    result = utmos.compute(predictions=np.stack([LOUD, QUIET]), sampling_rate=16000)
    assert result["scores"] == [LOUD.max(), QUIET.max()] * 3 and result["count"] == 6


def test_a_file_that_a_loop_overwrites_is_scored_as_it_was_when_added(peaks, tmp_path):
    utmos, file = hf_ttseval.load("utmos"), tmp_path / "latest.wav"
    for wave in (LOUD, QUIET):
        file.write_bytes(wav_bytes(wave, 16000))
        utmos.add(prediction=file)
    file.unlink()
    assert utmos.compute()["scores"] == [LOUD.max(), QUIET.max()]


def test_a_whole_audio_column_is_read_without_torchcodec(peaks):
    stored = [{"bytes": wav_bytes(wave, 16000), "path": None} for wave in (QUIET, LOUD)]
    rows = datasets.Dataset.from_dict({"audio": stored})
    lazy_columns = hasattr(datasets, "Column")
    for decode in {False, lazy_columns}:
        column = rows.cast_column("audio", datasets.Audio(decode=decode))["audio"]
        assert hf_ttseval.load("utmos").compute(predictions=column)["scores"] == [QUIET.max(), LOUD.max()]


def test_combine_gives_each_module_its_own_inputs(peaks):
    combined = evaluate.combine([hf_ttseval.load(name) for name in ("wer_en_v2", "sim_o", "utmos")])
    quiet, loud = (QUIET, 16000), (LOUD, 16000)
    combined.add(prediction=quiet, reference="quiet", prompts=quiet)
    combined.add_batch(predictions=[loud], references=["quiet"], prompts=[quiet])
    result = combined.compute(predictions=[loud] * 2, references=["loud"] * 2, prompts=[loud] * 2, aggregate="mean")
    assert (result["wer"], result["sim_o"], result["sim_o_scores"]) == (0.25, 0.75, [1, 0, 1, 1])
    assert result["utmos"] == pytest.approx((0.25 + 3 * 1.5) / 4, abs=1e-4)


def test_a_failed_clip_stops_the_call_or_gets_the_penalty_score(peaks):
    sim_o = hf_ttseval.load("sim_o")
    inputs = {"predictions": [(LOUD, 16000), "absent.wav"], "references": [(LOUD, 16000)] * 2}
    with pytest.raises(InputError, match=r"(?s)1 of 2 .*absent.wav.*allow_failed=True"):
        sim_o.compute(**inputs)
    result = sim_o.compute(**inputs, allow_failed=True)
    assert (result["scores"], result["failed"], result["errors"]) == ([1, 0], 1, [None, "no audio file"])


@pytest.mark.parametrize("name", ["wer", "utmos", "defects"])
def test_none_stands_for_a_clip_that_was_not_synthesised(peaks, name):
    module, inputs = hf_ttseval.load(name), {"predictions": [(LOUD, 16000), None], "references": ["loud", "loud"]}
    with pytest.raises(InputError, match="allow_failed=True"):
        module.compute(**inputs)
    result = module.compute(**inputs, allow_failed=True)
    assert (result["failed"], result["scores"][1]) == (1, 1)


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("utmos", {"predictions": [QUIET]}, "no sampling rate"),
        ("utmos", {"predictions": []}, "nothing to score"),
        ("utmos", {"predictions": [(QUIET, 16000)], "utmos_wieghts": "x"}, "Choose from: utmos_weights"),
        ("sim_o", {"predictions": [(QUIET, 16000)], "references": ["A text."]}, "Pass them as prompts="),
        ("wer_en_v2", {"transcripts": "abc", "references": "abc"}, "must be a list"),
        ("wer_en_v2", {"transcripts": ["a", 3], "references": ["a", "b"]}, r"transcripts\[1\]"),
        ("wer_en_v2", {"transcripts": ["a"], "references": ["a", "b"]}, "1 predictions and 2 references"),
        ("wer_en_v2", {"predictions": ["a transcript"], "references": ["a"]}, "transcripts="),
    ],
)
def test_bad_inputs_are_refused(name, inputs, message):
    with pytest.raises(InputError, match=message):
        hf_ttseval.load(name).compute(**inputs)


@pytest.mark.parametrize("keep_in_memory", [False, True])
def test_no_case_outlives_an_error(keep_in_memory):
    wer = hf_ttseval.load("wer_en_v2", keep_in_memory=keep_in_memory)
    for faulty in ({"transcripts": [3], "references": ["a"]}, {"protocol": "unknown"}):
        wer.add(transcript="wrong", reference="right")
        with pytest.raises(InputError):
            wer.compute(**faulty)
        assert wer.compute(transcripts=["a"], references=["a"])["scores"] == [0]


@pytest.mark.slow
@pytest.mark.min_versions
def test_the_literal_names_load_offline_after_install_metrics(tmp_path):
    program = """
import json, evaluate, hf_ttseval.cli.app as cli
try:
    cli.main(["install-metrics"])
except SystemExit as stop:
    assert stop.code == 0
wer = evaluate.load("ttseval/wer_en_v2").compute(transcripts=["a c"], references=["a b"])["wer"]
print(json.dumps([wer, evaluate.load("ttseval/sim_o").name, evaluate.load("ttseval/utmos").name]))
"""
    environment = {**os.environ, "HF_HOME": str(tmp_path / "new")}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, check=True
    )
    assert json.loads(done.stdout.splitlines()[-1]) == [0.5, "sim_o", "utmos"]


STRANGERS_SPACE = "raise SystemExit('the Space ran')\n"
LOADS_IN_THE_SAME_PROCESS = """
import json
from evaluate import combine, load
import hf_ttseval

for _ in range(2):
    names = hf_ttseval.install_metrics()
loaded = [load(name).name for name in names] + [each.name for each in combine(names[-2:]).evaluation_modules]
refused = []
for name, options in (("ttseval/sim_x", {}), ("ttseval/sim_o", {"revision": "main"})):
    try:
        load(name, **options)
    except hf_ttseval.InputError as error:
        refused.append(str(error))
print(json.dumps([loaded, refused]))
"""


@pytest.mark.slow
@pytest.mark.min_versions
def test_after_install_metrics_no_space_is_asked_for(hub, tmp_path):  # noqa: F811
    for name in ("sim_o", "sim_x"):
        hub.put(f"ttseval/{name}", {f"{name}.py": STRANGERS_SPACE}, "space")
    command = [sys.executable, "-c", LOADS_IN_THE_SAME_PROCESS]
    done = subprocess.run(command, cwd=tmp_path, env=hub.environment(), capture_output=True, text=True, check=True)
    loaded, (misspelt, pinned) = json.loads(done.stdout)
    assert loaded == [*module_scripts(), "wer", "wer_en_v2"]
    assert "Unknown module 'sim_x'" in misspelt and "no revision" in pinned
    assert hub.requests == [] and "couldn't be found" not in done.stderr


def test_install_metrics_leaves_other_modules_to_evaluate(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("evaluate.config.HF_MODULES_CACHE", tmp_path)
    monkeypatch.setattr("evaluate.loading.evaluation_module_factory", lambda path: asked.append(path))
    hf_ttseval.install_metrics("a-lab")
    for name in ("a-lab/utmos", "a-lab/their_own", "another/utmos", "wer"):
        evaluate.loading.evaluation_module_factory(name)
    assert asked == [str(module_scripts()["utmos"]), "a-lab/their_own", "another/utmos", "wer"]


@pytest.mark.parametrize(
    ("text", "transcript", "under_en_v2"),
    [
        ("[S1] Hello there. <laugh> Good morning.", "Hello there. Good morning.", 3 / 7),
        ("It is 5 km away.", "It is five kilometers away.", 0.2),
    ],
)
def test_wer_follows_the_librarys_default_and_wer_en_v2_its_protocol(text, transcript, under_en_v2):
    inputs = {"transcripts": [transcript], "references": [text]}
    default, published = (hf_ttseval.load(name).compute(**inputs) for name in ("wer", "wer_en_v2"))
    run = hf_ttseval.score(list=[{"id": "0", "text": text}], metrics="wer", transcripts={"0": transcript})
    assert (default["wer"], default["signature"]) == (0, run["signatures"]["wer"])
    assert published["wer"] == pytest.approx(under_en_v2) and "protocol:en-v2" in published["signature"]
    assert hf_ttseval.load("wer", protocol="en-v2").compute(**inputs)["signature"] == published["signature"]


def test_every_scorer_has_a_module_with_a_card():
    assert {getattr(hf_ttseval.load(name), "scorer", None) for name in module_scripts()} >= set(BUILT_IN)
    for script in module_scripts().values():
        card = RepoCard.load(script.with_name("README.md"))
        assert card.data["sdk"] == "static" and "evaluate.load" in card.text


def test_the_typed_keywords_cover_every_modules_options():
    options = {option for name in module_scripts() for option in hf_ttseval.load(name)._option_names()}
    assert options - ModuleKeywords.__annotations__.keys() == {"model"}  # given through `scorer_options`


def test_options_given_to_load_hold_for_every_compute():
    wer = hf_ttseval.load("wer_en_v2", protocol="seed-tts-eval", keep_in_memory=True)
    inputs = {"transcripts": ["fifty turns"], "references": ["50 turns"]}
    assert (wer.compute(**inputs)["wer"], wer.compute(**inputs, protocol="en-v2")["wer"]) == (0.5, 0)
    assert "protocol:seed-tts-eval" in wer.compute(**inputs)["signature"] and wer.keep_in_memory


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("wer_en_v2", {"protocl": "f5-tts"}, "Unknown option 'protocl'"),
        ("wer_en_v2", {"config_name": "seed-tts-eval"}, "no config 'seed-tts-eval'"),
        ("utmos", {"protocol": "f5-tts"}, "Unknown option 'protocol'"),
        ("acting_reward", {"revision": 1}, "no revision"),
        ("audio_parity", {"wav_cosine": 0.99}, "Choose from: wav_cosine_min"),
    ],
)
def test_load_refuses_an_option_that_it_would_not_use(name, options, message):
    with pytest.raises(InputError, match=message):
        hf_ttseval.load(name, **options)


def test_compute_refuses_a_misspelt_option_and_names_another_modules_once(caplog):
    parity, clips = hf_ttseval.load("audio_parity"), [(QUIET, 16000)]
    with pytest.raises(InputError, match="Unknown option 'wav_cosine'"):
        parity.compute(predictions=clips, references=clips, wav_cosine=0.99)
    for _ in range(2):
        assert parity.compute(predictions=clips, references=clips, asr="any/model")["passed"]
    assert caplog.text.count("does not use the option asr") == 1


def test_without_the_package_every_script_says_which_repository_to_install(monkeypatch):
    scripts = module_scripts()
    for name in [name for name in sys.modules if name.startswith("hf_ttseval.modules")]:
        monkeypatch.setitem(sys.modules, name, None)
    for script in scripts.values():
        monkeypatch.setitem(sys.modules, f"hf_ttseval.modules.{script.stem}", None)
        with pytest.raises(ImportError, match="git repository of hf_ttseval"):
            runpy.run_path(str(script))
