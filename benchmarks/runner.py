"""What surrounds the models: checks, cache, intervals and report, under a scorer that needs no model.

python benchmarks/runner.py
"""

import json
import os
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from measuring import run_measured

SUPPORT = runpy.run_path(str(Path(__file__).parents[1] / "tests/support/loudness.py"))
SECONDS, RATE, PROMPTS = 6, 16000, 400


def write_cases(folder, count):
    random = np.random.default_rng(0)
    (folder / "wavs").mkdir()
    with (folder / "list.jsonl").open("w") as file:
        for number in range(count):
            soundfile.write(folder / f"wavs/c{number}.wav", random.uniform(-0.1, 0.1, SECONDS * RATE), RATE)
            case = {"id": f"c{number}", "text": f"Sentence number {number}.", "speaker": number % PROMPTS}
            file.write(json.dumps(case) + "\n")


if __name__ == "__main__":
    for count in (1100, 1127, 11000):
        with tempfile.TemporaryDirectory() as scratch:
            write_cases(Path(scratch), count)
            paths = os.pathsep.join(SUPPORT["install_plugin"](Path(scratch)))
            environment = {**os.environ, "PYTHONPATH": paths, "TTSEVAL_CACHE": f"{scratch}/cache"}
            command = [sys.executable, "-m", "hf_ttseval", "score", "wavs", "--list=list.jsonl", "--metrics=loudness"]
            for name in ("first", "again"):
                seconds, megabytes, _ = run_measured([*command, "--out", name], cwd=scratch, env=environment)
                print(f"{count} cases, {name}: {seconds:.1f} s, peak {megabytes:.0f} MB", flush=True)
