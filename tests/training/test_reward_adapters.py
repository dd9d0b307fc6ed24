"""The adapters, called by TRL's own trainer and by verl's own loader and reward managers where they are installed."""

import asyncio
import math
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.rewards import TEXT, WORDS, say, transcribe

from hf_ttseval import AudioError, InputError, reward
from hf_ttseval.audio import wav_bytes
from hf_ttseval.scorers.options import ScorerOptions
from hf_ttseval.scorers.wer import WerScorer
from hf_ttseval.training.rewards.adapters import trainer_reward_signatures

VOCABULARY = ["<pad>", "<eos>", "speak", *(f"<{word}>" for word in WORDS)]
HALF_RIGHT = 1 - math.tanh(1.5)


def to_audio(ids):
    if 2 in ids:
        raise AudioError("a text token among the audio tokens")
    words = [WORDS[each - 3] for each in ids if each > 2]
    return say(" ".join(words)) if words else None


def tokenizer(special):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({token: index for index, token in enumerate(VOCABULARY)}, "speak"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    made = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<eos>")
    made.add_tokens(VOCABULARY[3:], special_tokens=special)
    return made


@pytest.mark.parametrize("reused", ["file", "buffer"])
def test_a_decoder_may_reuse_its_file_or_its_buffer(tmp_path, reused):
    ids, file = [[3, 4, 4, 4], [3, 4, 5, 6]], tmp_path / "latest.wav"
    buffer = np.zeros_like(to_audio(ids[0])[0])

    def reusing(each):
        buffer[:], rate = to_audio(each)
        file.write_bytes(wav_bytes(buffer, rate))
        return file if reused == "file" else (buffer, rate)

    function = reward(asr=transcribe)
    expected = function([to_audio(each) for each in ids], TEXT)
    assert function.for_trl(reusing)(completion_ids=ids, text=[TEXT] * 2) == expected and expected[0] < expected[1]
    if reused == "buffer":
        assert function(map(reusing, ids), TEXT) == expected
    else:
        with pytest.raises(InputError, match="written again"):
            function(map(reusing, ids), TEXT)


def test_trls_convention():
    function, logged = reward(asr=transcribe).for_trl(to_audio), {}
    ids = [[3, 4, 5, 6, 1], [3, 4], [1], [3, 2]]
    more = {"trainer_state": object(), "log_extra": print, "log_metric": logged.__setitem__}
    found = function(prompts=["speak"] * 4, completions=[""] * 4, completion_ids=ids, text=[TEXT] * 4, **more)
    assert found == pytest.approx([1, HALF_RIGHT, 0, 0])
    assert logged == pytest.approx({"rewards/ttseval/wer_part": (1 + HALF_RIGHT) / 4, "rewards/ttseval/unusable": 0.5})
    with pytest.raises(InputError, match="no text"):
        function(prompts=["speak"], completions=[""], completion_ids=[[3]], words=[TEXT])
    with pytest.raises(IndexError):  # a fault in the user's decoder is no fault of the rollout
        function(prompts=["speak"], completions=[""], completion_ids=[[99]], text=[TEXT])


def test_verls_convention(caplog):
    def decode(text, row):
        return say(text + row["ending"])[0] if text else None

    function = reward(asr=transcribe).for_verl(decode, sampling_rate=16000, with_row=True)
    call = partial(function, data_source="tts", extra_info={"ending": " cold", "num_turns": None})
    assert call(solution_str="the river was", ground_truth=TEXT) == {"score": 1, "wer_part": 1, "unusable": 0}
    assert call(solution_str="", ground_truth={"text": TEXT}) == {"score": 0, "wer_part": 0, "unusable": 1}
    assert "special tokens" in caplog.text


def test_a_trainers_rewards_are_known():
    one, other = (reward(name, asr=transcribe).for_trl(to_audio) for name in ("wer", "cer"))
    signed = [str(each.signature) for each in (one, other)]
    assert trainer_reward_signatures(SimpleNamespace(reward_funcs=[len, partial(one), other])) == signed
    assert (
        trainer_reward_signatures(SimpleNamespace(reward_funcs=[one, other], reward_weights=torch.tensor([0, 2])))
        == signed[1]
    )
    assert trainer_reward_signatures(object()) is None


@pytest.mark.slow
def test_grpo_trains_on_it(tmp_path):
    trl = pytest.importorskip("trl")
    import jiwer
    from datasets import Dataset
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(VOCABULARY), pad_token_id=0, eos_token_id=1, **sizes))
    expected = []

    def witness(completion_ids, completions, text, **_):
        """The reward worked out from the tokens, without audio."""
        assert not any("<" in each for each in completions)  # the text has lost the audio tokens
        spoken = ["" if 2 in ids else " ".join(WORDS[each - 3] for each in ids if each > 2) for ids in completion_ids]
        found = [1 - math.tanh(3 * jiwer.wer(*pair)) if pair[1] else 0.0 for pair in zip(text, spoken, strict=True)]
        expected.append(np.mean(found))
        return found

    function = reward(asr=transcribe).for_trl(to_audio)
    batches = {"per_device_train_batch_size": 32, "num_generations": 16, "max_completion_length": 2, "max_steps": 15}
    quiet = {"report_to": [], "save_strategy": "no", "logging_steps": 1, "disable_tqdm": True}
    plain = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False}
    trainer = trl.GRPOTrainer(
        model,
        reward_funcs=[function, witness],
        args=trl.GRPOConfig(str(tmp_path), learning_rate=0.05, reward_weights=[1, 0], **batches, **quiet, **plain),
        train_dataset=Dataset.from_list([{"prompt": "speak", "text": "the river", "id": "same"}] * 30),
        processing_class=tokenizer(special=True),
    )
    trainer.train()
    steps = [each for each in trainer.state.log_history if "reward" in each]
    assert [each["rewards/ttseval/mean"] for each in steps] == pytest.approx(expected, abs=1e-6)
    assert steps[0]["rewards/ttseval/unusable"] > 0 and expected[-1] > expected[0] + 0.5
    assert trainer_reward_signatures(trainer) == str(function.signature)


@pytest.mark.slow
def test_verl_loads_and_calls_it(tmp_path):
    verl = pytest.importorskip("verl")
    from omegaconf import OmegaConf
    from verl.trainer.ppo.reward import get_custom_reward_fn, load_reward_manager
    from verl.workers.reward_manager import NaiveRewardManager

    (tmp_path / "tts_reward.py").write_text(
        "import re, hf_ttseval\n"
        "from support.rewards import transcribe, say\n"
        "def to_audio(text):\n"
        "    return say(' '.join(words)) if (words := re.findall('<(.*?)>', text)) else None\n"
        "compute_score = hf_ttseval.reward('wer', asr=transcribe).for_verl(to_audio)\n"
    )
    own = {"path": str(tmp_path / "tts_reward.py"), "name": "compute_score"}
    manager = {"source": "register", "name": "naive"}
    config = OmegaConf.create({"reward": {"custom_reward_function": own, "reward_manager": manager}})
    prompts, responses = torch.full((3, 1), 2), torch.tensor([[3, 4, 5, 6, 1], [3, 4, 1, 0, 0], [2, 1, 0, 0, 0]])
    batch = verl.DataProto.from_dict(
        {"prompts": prompts, "responses": responses, "attention_mask": torch.cat([prompts, responses], 1).gt(0).long()},
        {
            "data_source": np.array(["tts"] * 3, object),
            "reward_model": np.array([{"ground_truth": TEXT}] * 3),
            "extra_info": np.array([{"index": index} for index in range(3)]),
        },
    )

    async def as_the_trainer_does():
        in_a_loop = load_reward_manager(config, tokenizer(special=False))
        return await asyncio.gather(*(in_a_loop.run_single(batch[index : index + 1]) for index in range(3)))

    assert [each["reward_score"] for each in asyncio.run(as_the_trainer_does())] == pytest.approx([1, HALF_RIGHT, 0])
    found = NaiveRewardManager(tokenizer(special=False), 0, get_custom_reward_fn(config))(batch, return_dict=True)
    assert found["reward_tensor"].sum(1).tolist() == pytest.approx([1, HALF_RIGHT, 0])
    assert found["reward_extra_info"]["unusable"] == [0, 0, 1]


@pytest.mark.parametrize(
    ("actor", "gpus", "device", "expected"),
    [("a1", [], None, "cpu"), ("a1", [], "cuda:3", "cuda:3"), ("a1", ["2"], None, None), (None, [], None, None)],
)
def test_a_ray_actor_without_a_gpu_leaves_the_trainers_alone(monkeypatch, actor, gpus, device, expected):
    context = SimpleNamespace(get_actor_id=lambda: actor, get_accelerator_ids=lambda: {"GPU": gpus})
    ray = SimpleNamespace(is_initialized=lambda: True, get_runtime_context=lambda: context)
    monkeypatch.setitem(sys.modules, "ray", ray)
    devices, read = [], ScorerOptions.from_keywords
    monkeypatch.setattr(ScorerOptions, "from_keywords", lambda given: devices.append(given["device"]) or read(given))
    reward(asr=transcribe, device=device)
    assert devices[0] == expected


def test_a_scorers_files_are_checked_once_and_not_for_every_sample(monkeypatch):
    fetches = []
    monkeypatch.setattr(WerScorer, "fetch", lambda scorer: fetches.append(scorer))
    function = reward(asr=transcribe).for_verl(say)
    assert [function(solution_str=TEXT, ground_truth=TEXT)["score"] for _ in range(3)] == [1, 1, 1]
    assert len(fetches) == 1
