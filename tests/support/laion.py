"""Small random networks, saved in the layouts of LAION's scorer repositories. They stay in memory as the reference."""

import json
from collections import OrderedDict
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperModel

from hf_ttseval.acting.vocabulary import HEADS

CLASSES = ["Chuckle", "Yawn", "no_burst"]
_TOWER = """
import torch
from transformers import PretrainedConfig, PreTrainedModel

class Config(PretrainedConfig):
    model_type = "toy_voiceclap"

class Tower(PreTrainedModel):
    config_class = Config

    def __init__(self, config):
        super().__init__(config)
        self.scale = torch.nn.Parameter(torch.ones(768))
        self.post_init()

    def encode_waveform(self, waves):
        return torch.fft.rfft(waves, 16000)[:, :768].abs() * self.scale
"""


def _whisper():
    sizes = {"d_model": 64, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    return WhisperModel(WhisperConfig(encoder_attention_heads=1, decoder_attention_heads=1, **sizes)).eval()


def _emotion_head():
    widths = [4, 64, 32, 16, 1]
    layers = [part for a, b in pairwise(widths) for part in (nn.ReLU(), nn.Dropout(), nn.Linear(a, b))]
    return nn.Sequential(OrderedDict(proj=nn.Linear(1500 * 64, 4), mlp=nn.Sequential(*layers))).eval()


def _classifier(outputs):
    return nn.Sequential(nn.Linear(768, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Dropout(), nn.Linear(8, outputs)).eval()


class SyntheticLaion:
    def __init__(self, folder):
        from safetensors.torch import save_file

        torch.manual_seed(0)
        self.folder, self.whisper = folder, _whisper()
        self.whisper.save_pretrained(folder / "BUD-E-Whisper")
        WhisperFeatureExtractor().save_pretrained(folder / "BUD-E-Whisper")
        self.emotions = {head: _emotion_head() for head in HEADS}
        for head, network in self.emotions.items():
            state = {f"_orig_mod.{key}": value for key, value in network.state_dict().items()}
            self._save(state, f"Empathic-Insight-Voice-Plus/model_{head}_best.pth")

        (tower := folder / "voiceclap-commercial").mkdir()
        (tower / "tower.py").write_text(_TOWER)
        code = {"AutoConfig": "tower.Config", "AutoModel": "tower.Tower"}
        (tower / "config.json").write_text(json.dumps({"model_type": "toy_voiceclap", "auto_map": code}))
        save_file({"scale": torch.ones(768)}, tower / "model.safetensors", {"format": "pt"})
        self.regressions = {
            "TEMP": self._regression("voicenet-dimension-predictors-commercial/regression/TEMP.pt", 3),
            "BKGN": self._regression("voicenet-dimension-predictors-commercial/regression/BKGN.pt", 9),
            "genuineness": self._regression("voiceclap-commercial-genuineness/genuineness_head.pt", 3),
            "blend": self._regression("voiceclap-commercial-vocalburst-blend/blend_head_commercial.pt", 5),
        }

        parts = {"whisper": _whisper(), "proj": nn.Sequential(nn.Linear(64, 8)), "out": nn.Linear(8, 1)}
        self.locator = nn.ModuleDict({**parts, "temporal": nn.Sequential(nn.Conv1d(8, 8, 7, padding=3))})
        nn.init.constant_(self.locator["out"].bias, 2)  # the whole clip is one event
        self._save(self.locator.state_dict(), "vocalburst-locator/model_v2.pt")
        self.classifiers = [_classifier(len(CLASSES)) for _ in range(5)]
        for seed, network in enumerate(self.classifiers):
            stored = {
                "state_dict": nn.ModuleDict({"net": network}).state_dict(),
                "classes": CLASSES,
                "arch": {"D": 768},
            }
            self._save(stored, f"vocal-burst-detector-commercial/vocal_burst_mlp_prod_s{seed}.pt")
        # Its favourite is Slap Face, which must be masked, and then Cackle.
        wide = nn.ModuleDict({"net": _classifier(83)}).state_dict()
        wide["net.4.weight"][:] = 0
        wide["net.4.bias"][[81, 1]] = torch.tensor([20.0, 10.0])
        self._save(wide, "vocal-burst-detector-v2/vocal_burst_mlp_v2.pt")

    def _save(self, value, name):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        torch.save(value, self.folder / name)

    def _regression(self, name, bias):
        network = nn.Sequential(OrderedDict(f1=nn.Linear(768, 64), act=nn.GELU(), f2=nn.Linear(64, 1)))
        nn.init.constant_(network.f2.bias, bias)
        moments = {"mu": np.full(768, 0.01, np.float32), "sd": np.full(768, 0.1, np.float32)}
        self._save({"state_dict": network.state_dict(), "arch": "mlp", "mae": np.float64(0.7), **moments}, name)
        return lambda embedding: network((embedding - 0.01) / 0.1).item()
