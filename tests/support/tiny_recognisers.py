"""Random recognisers of the real architectures, saved as their publishers save them."""

import json
import string
from importlib import metadata

import pytest

LATIN = ["<pad>", "<s>", "</s>", "<unk>", "|", *string.ascii_lowercase]
MMS_ALPHABETS = {
    "eng": string.ascii_lowercase,
    "deu": "äöüß" + string.ascii_lowercase[::-1],
    "cmn-script_simplified": "的一是不了人我在有他这中大来上",
    "srp-script_latin": "abcčćdđe",
    "srp-script_cyrillic": "абвгдђеж",
}
_QWEN_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{% for part in message.content %}"
    "{% if part.type == 'audio' %}<|audio_start|><|audio_pad|><|audio_end|>{% else %}{{ part.text }}{% endif %}"
    "{% endfor %}<|im_end|>\n{% endfor %}"
)


def needs_transformers(*oldest):
    if tuple(map(int, metadata.version("transformers").split(".")[:2])) < oldest:
        pytest.skip(f"needs transformers {oldest[0]}.{oldest[1]}")


def edit_json(file, **changes):
    file.write_text(json.dumps({**json.loads(file.read_text()), **changes}))


def edit_weights(folder, change):
    from safetensors.torch import load_file, save_file

    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    change(tensors)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def _shaken(model, seed=0):
    """With transformers' own small initial weights, every clip would get the same text."""
    import torch

    generator = torch.Generator().manual_seed(seed)
    for parameter in model.parameters():
        if parameter.ndim > 1:
            parameter.data = torch.randn(parameter.shape, generator=generator) * 2 / parameter[0].numel() ** 0.5
    return model.eval()


def save_ctc(folder, architecture="Hubert", vocabulary=None, target_lang=None, **settings):
    import transformers

    folder.mkdir()
    vocabulary = vocabulary or {token: index for index, token in enumerate(LATIN)}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"), target_lang=target_lang)
    transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), tokenizer).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = getattr(transformers, f"{architecture}Config")(
        vocab_size=len(LATIN), conv_dim=[16] * 7, **sizes, **settings
    )
    _shaken(getattr(transformers, f"{architecture}ForCTC")(config)).save_pretrained(folder)
    return folder


def save_mms(folder):
    import transformers
    from safetensors.torch import save_file

    vocabularies = {
        name: {token: index for index, token in enumerate([*LATIN[:5], *letters])}
        for name, letters in MMS_ALPHABETS.items()
    }
    settings = {"adapter_attn_dim": 4, "do_stable_layer_norm": True, "feat_extract_norm": "layer"}
    save_ctc(folder, "Wav2Vec2", vocabularies, "eng", **settings)
    for seed, (name, vocabulary) in enumerate(vocabularies.items(), 1):
        config = transformers.Wav2Vec2Config.from_pretrained(folder, vocab_size=len(vocabulary))
        adapters = _shaken(transformers.Wav2Vec2ForCTC(config), seed)._get_adapters()
        save_file({key: tensor.data for key, tensor in adapters.items()}, folder / f"adapter.{name}.safetensors")
    return folder


def save_qwen(folder):
    needs_transformers(5, 15)
    import torch
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    audio = {"audio_token": "<|audio_pad|>", "audio_bos_token": "<|audio_start|>", "audio_eos_token": "<|audio_end|>"}
    vocabulary = {letter: index for index, letter in enumerate(sorted(ByteLevel.alphabet()))}
    tokenizer = transformers.Qwen2Tokenizer(vocabulary, [], eos_token="<|im_end|>", extra_special_tokens=audio)
    tokenizer.add_tokens(["<|im_start|>"], special_tokens=True)
    tokenizer.add_tokens(["<asr_text>"])
    extractor = transformers.Qwen3ASRFeatureExtractor()
    transformers.Qwen3ASRProcessor(extractor, tokenizer, chat_template=_QWEN_TEMPLATE).save_pretrained(folder)
    encoder = {"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 32, "d_model": 32}
    decoder = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16}
    config = transformers.Qwen3ASRConfig(
        audio_config={**encoder, "output_dim": 32, "downsample_hidden_size": 8},
        text_config={**decoder, "hidden_size": 32, "intermediate_size": 32, "vocab_size": len(tokenizer)},
        audio_token_id=tokenizer.audio_token_id,
        tie_word_embeddings=False,
    )
    model = _shaken(transformers.Qwen3ASRForConditionalGeneration(config))
    # Only letters and the end can win, so that it writes something legible and stops.
    scale = torch.zeros(len(tokenizer), 1)
    scale[[*tokenizer.convert_tokens_to_ids(list(string.ascii_lowercase)), tokenizer.eos_token_id]] = 1
    model.lm_head.weight.data *= scale
    model.generation_config = transformers.GenerationConfig(
        eos_token_id=[tokenizer.eos_token_id],
        pad_token_id=tokenizer.eos_token_id,
        exponential_decay_length_penalty=(10, 1.5),
    )
    model.save_pretrained(folder)
    return folder


def describe_paraformer(folder, architecture="Paraformer"):
    """All of a FunASR model but its weights."""
    folder.mkdir()
    block = {"attention_heads": 2, "linear_units": 32, "num_blocks": 1, "kernel_size": 11, "sanm_shfit": 0}
    config = {
        "model": architecture,
        "model_conf": {"ctc_weight": 0.0, "predictor_bias": 1, "inner_dim": 32},
        "encoder": "SANMEncoder",
        "encoder_conf": {**block, "output_size": 32, "input_layer": "pe", "selfattention_layer_type": "sanm"},
        "decoder": "ParaformerSANMDecoder",
        "decoder_conf": {**block, "att_layer_num": 1},
        "predictor": "CifPredictorV2" if architecture == "Paraformer" else "CifPredictorV3",
        "predictor_conf": {"idim": 32, "threshold": 1.0, "l_order": 1, "r_order": 1, "tail_threshold": 0.45},
        "frontend": "WavFrontend",
        "frontend_conf": {"fs": 16000, "n_mels": 80, "lfr_m": 7, "lfr_n": 6},
        "specaug": "SpecAugLFR",
        "specaug_conf": {"apply_time_warp": False, "time_mask_width_range": [0, 12]},
        "tokenizer": "CharTokenizer",
        "tokenizer_conf": {"unk_symbol": "<unk>", "split_with_space": True},
        "normalize": None,
    }
    if architecture == "SeacoParaformer":
        config["seaco_decoder"] = "ParaformerSANMDecoder"
        config["seaco_decoder_conf"] = {**block, "use_output_layer": False, "wo_input_layer": True}
    (folder / "config.yaml").write_text(json.dumps(config))
    tokens = ["<blank>", "<s>", "</s>", *MMS_ALPHABETS["cmn-script_simplified"], "<unk>"]
    (folder / "tokens.json").write_text(json.dumps(tokens))
    statistics = [("AddShift", "-10 "), ("Rescale", "0.3 ")]
    (folder / "am.mvn").write_text(
        "".join(f"<{name}> 560 560\n<LearnRateCoef> 0 [ {value * 560}]\n" for name, value in statistics)
    )
    return folder


def save_paraformer(folder, architecture="Paraformer"):
    funasr = pytest.importorskip("funasr", reason="needs the 'paraformer' extra")
    import torch

    config = json.loads((describe_paraformer(folder, architecture) / "config.yaml").read_text())
    config["tokenizer_conf"]["token_list"] = str(folder / "tokens.json")
    network = funasr.AutoModel(**config, device="cpu", ncpu=torch.get_num_threads(), disable_update=True).model
    torch.save(_shaken(network).state_dict(), folder / "model.pt")
    return folder
