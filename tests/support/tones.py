"""Made-up audio and lists."""

import json

import numpy as np
import soundfile


def tone(seconds=0.5, rate=16000, level=0.3, hertz=220):
    return (level * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def write_tone_list(folder, count):
    """`folder/list.jsonl` with cases c0, c1..., whose clips in `folder/wavs` get louder one by one."""
    (folder / "wavs").mkdir(parents=True)
    lines = []
    for number in range(count):
        soundfile.write(folder / "wavs" / f"c{number}.wav", tone(level=0.9 * (number + 1) / count), 16000)
        lines.append(json.dumps({"id": f"c{number}", "text": f"case {number}"}) + "\n")
    (folder / "list.jsonl").write_text("".join(lines))
    return folder
