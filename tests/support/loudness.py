"""A scorer that needs no model, for testing everything around the scorers."""

import os
import signal
from pathlib import Path

import numpy as np

from hf_ttseval.scorers.base import Metric, Scorer


class LoudnessScorer(Scorer):
    """The RMS of a clip. It can log each clip that it measures, and have its process killed at the nth of them."""

    name = "loudness"
    option_names = ("log", "die_at", "version")

    def metrics(self):
        return [Metric("loudness", "Loudness", self.name, higher_is_better=True)]

    def signature_fields(self):
        return {"v": self.options.scorer_options.get("loudness.version", "1")}

    def measure(self, clips, texts):
        if log := self.options.scorer_options.get("loudness.log"):
            for text in texts:
                with Path(log).open("a") as file:
                    file.write(f"{os.getpid()} {text}\n")
                if str(len(measured(log))) == self.options.scorer_options.get("loudness.die_at"):
                    os.kill(os.getpid(), signal.SIGKILL)
        return [float(np.sqrt(np.mean(clip.mono**2))) for clip in clips]

    def score(self, case, clip, prompt):
        return {"loudness": clip.value}

    def floor(self, case):
        return {"loudness": 0.0}


def measured(log):
    """The text of each clip measured so far."""
    return [line.partition(" ")[2] for line in Path(log).read_text().splitlines()] if Path(log).exists() else []


def install_plugin(folder):
    """Register the scorer as another package would, and return the entries that `sys.path` needs."""
    record = folder / "loudness_plugin-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: loudness-plugin\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[hf_ttseval.scorers]\nloudness = support.loudness:LoudnessScorer\n")
    return [str(folder), str(Path(__file__).parents[1])]
