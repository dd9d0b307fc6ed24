"""How many faults `bench load --metrics` finds when a loopback server plants them in Piper's speech.

    python benchmarks/load_faults.py OUT [--texts 80] [--first 0] [--metrics mistakes] [--aligner MODEL] [--asr MODEL]

The server answers one request at a time correctly. Of two requests at a time, it spoils one. Piper's noise is on, so
no two clips of a text are equal, and only the words can show a fault.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import soxr
from piper import PiperVoice

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.load_server import RATE, batches_of, batching_server, spoken
from support.models import piper_voice

from hf_ttseval.load_testing.run import bench_load

#: Each fault's audio, from a request's own clip and the other request's.
FAULTS = {
    "the other request's first 1.5 s appended": lambda own, other: np.concatenate([own, other[: round(1.5 * RATE)]]),
    "the other request's whole clip": lambda own, other: other,
    "the last 40% cut off": lambda own, _: own[: round(0.6 * len(own))],
    "0.8 s dropped from the middle": lambda own, _: np.delete(own, len(own) // 3 + np.arange(round(0.8 * RATE))),
    "1 s sent twice": lambda own, _: np.concatenate([own[: len(own) // 4 + RATE], own[len(own) // 4 :]]),
}


def main(arguments):
    lines = (Path(__file__).parent / "data/unseen_readings.jsonl").read_text(encoding="utf-8").splitlines()
    english = [case["spoken"] for case in map(json.loads, lines) if case["lang"] == "en"]
    texts = [text for text in english if len(text.split()) >= 7][arguments.first :][: arguments.texts]
    voice = PiperVoice.load(piper_voice())

    def synthesise(text):
        samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
        return 0.8 * soxr.resample(samples, voice.config.sample_rate, RATE)

    takes, planted = {text: (synthesise(text), synthesise(text)) for text in texts}, {}

    def answer(batch, place):
        own, other = batch[place]["input"], batch[place - 1]["input"]
        if len(batch) == 1 or place:
            return spoken(takes[own][len(batch) - 1])
        planted[own] = (name := list(FAULTS)[len(planted) % len(FAULTS)], other)
        return spoken(FAULTS[name](takes[own][1], takes[other][1]))

    cases = {f"t{number}": text for number, text in enumerate(texts)}
    models = {"aligner": arguments.aligner} if "mistakes" in arguments.metrics else {"asr": arguments.asr}
    settings = {"concurrency": [1, 2], "requests": len(texts), "warmup": 1, "metrics": arguments.metrics}
    with batching_server(batches_of([1, 2], len(texts)), answer) as server:
        test = bench_load(server.url, cases, arguments.out, overwrite=True, **settings, **models)
    lowest, loaded = ({cases[each["id"]]: each for each in level["speech"]["faults"]} for level in test.levels)
    found = Counter()
    for text, (name, other) in planted.items():
        fault = loaded.get(text, {})
        is_right = cases.get(fault.get("source", {}).get("id")) == other if "other" in name else "source" not in fault
        found[name] += bool(fault) and is_right
    for name, count in Counter(name for name, _ in planted.values()).items():
        print(f"{name}: {found[name]} of {count} found")
    false_alarms = len(lowest) + len(loaded.keys() - planted.keys())
    print(f"Correct clips with a fault reported: {false_alarms} of {2 * len(texts) - len(planted)}")
    print(f"Capacity: {test.capacity}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--texts", type=int, default=80, help="An even number.")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--metrics", default="mistakes")
    parser.add_argument("--aligner", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--asr", default="openai/whisper-base")
    main(parser.parse_args())
