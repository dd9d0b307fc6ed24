"""Time and peak memory of scoring, packing, verifying and loading 18,720 short takes: python benchmarks/acting.py"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from measuring import run_measured

from hf_ttseval.acting.vocabulary import DIMENSIONS, HEADS

STAGES, TAKES_PER_STAGE, CORPUS = 10, 1872, 2000
SCRIPT = "[2.4 seconds duration] It was the cat, number {}. (chuckle, 0.4 seconds) [2.3 seconds duration] It always is."
LOAD = "import sys, hf_ttseval; assert len(hf_ttseval.release_dataset(sys.argv[1], cache_dir=sys.argv[2])) == 18720"


def write_inputs(folder):
    random = np.random.default_rng(0)

    def raw_scores():
        emotions = dict(zip(HEADS, random.exponential(0.5, len(HEADS)).round(5), strict=True))
        return {"emotions": emotions, "genuineness": random.uniform(0, 6), "blend": random.uniform(0, 10)}

    def take(stage, number):
        soundfile.write(folder / f"{stage}-{number}.wav", random.uniform(-0.1, 0.1, 8000), 16000)
        return {
            "id": f"r{number}",
            "stage": stage,
            "audio": f"{stage}-{number}.wav",
            "asr_text": f"It was the {random.choice(['cat', 'hat'])}, number {number}. It always is.",
            "dimensions": dict(zip(DIMENSIONS, random.uniform(0, 2, len(DIMENSIONS)).round(3), strict=True)),
            "bursts": [{"label": "Chuckle", "onset": random.uniform(1, 4)}],
            "sentence_seconds": random.uniform(2, 3, 2).tolist(),
            **raw_scores(),
        }

    asked = {"emotions": {"Amusement": "intense"}, "dimensions": {"TEMP": 1.5}, "surface": "C01"}
    records = {
        "corpus": (raw_scores() for _ in range(CORPUS)),
        "requests": (
            {"id": f"r{number}", "script": SCRIPT.format(number), **asked} for number in range(TAKES_PER_STAGE)
        ),
        "takes": (take(f"S{stage + 1}", number) for stage in range(STAGES) for number in range(TAKES_PER_STAGE)),
    }
    for name, rows in records.items():
        with (folder / f"{name}.jsonl").open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        acting = [sys.executable, "-m", "hf_ttseval", "acting"]
        steps = {
            "calibrate": [*acting, "calibrate", "corpus.jsonl", "--out", "c.json"],
            "score": [*acting, "score", "takes.jsonl", "--requests=requests.jsonl", "--calibration=c.json", "--out=s"],
            "pack": [*acting, "pack", "s", "--out", "release", "--shard-megabytes", "64"],
            "verify": [*acting, "verify", "release"],
            "load": [sys.executable, "-c", LOAD, "release", "cache"],
        }
        for name, command in steps.items():
            seconds, megabytes, _ = run_measured(command, cwd=folder)
            print(f"{name}: {seconds:.1f} s, peak {megabytes:.0f} MB", flush=True)
