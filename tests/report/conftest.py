import json

import numpy as np
import pytest
import soundfile
from support.loudness import install_plugin
from support.tones import tone

from hf_ttseval import score

TEXTS = {
    "plain": "the boat moved slowly",
    "swap": "the river was cold",
    "drop": "please close the window",
    "loop": "we bought bread",
    "quiet": "nobody spoke",
    "lost": "the file is gone",
    "quote": '"hello she said',
    "tag": "</script><script>window.hacked = 1</script><img src=x onerror=window.hacked=1><!--",
    "sum": "=1+1 | {{x}} {% raw %}",
    **{f"more {number} é#?%": f"one more case, number {number}" for number in range(60)},
}
MISHEARD = {
    "swap": "the liver was cold",
    "drop": "please the window",
    "loop": "we bought bread" + " and more" * 200,
    "quiet": "",
    "tag": "<b>bold</b>",
}


@pytest.fixture
def scored(tmp_path, monkeypatch):
    """Two systems scored from real files, in a folder with an awkward name. `new` has every kind of fault."""
    monkeypatch.syspath_prepend(install_plugin(tmp_path)[0])
    folder = tmp_path / "my runs é #1"
    folder.mkdir()
    soundfile.write(folder / "prompt.wav", tone(0.4), 16000)
    lines = [{"id": case, "text": text, "prompt_audio": "prompt.wav", "style": text} for case, text in TEXTS.items()]
    (folder / "list.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    runs = {}
    for name, seconds, heard in (("old", 0.6, TEXTS), ("new", 1.2, TEXTS | MISHEARD)):
        (folder / f"{name}-audio").mkdir()
        for case, level in zip(TEXTS, np.linspace(0.9, 0.1, len(TEXTS)), strict=True):
            if (name, case) != ("new", "lost"):
                samples = tone(seconds, level=0 if (name, case) == ("new", "quiet") else level)
                soundfile.write(folder / f"{name}-audio" / f"{case}.wav", samples, 16000)
        runs[name] = score(
            folder / f"{name}-audio",
            folder / "list.jsonl",
            folder / name,
            metrics="wer,loudness",
            transcripts=heard,
            allow_failed=True,
            meta={"note": TEXTS["tag"]},
        )
    return runs


@pytest.fixture
def texts():
    return TEXTS
