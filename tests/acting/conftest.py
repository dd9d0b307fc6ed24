import numpy as np
import pytest
import soundfile
from support.takes import FULL_REQUEST, FULL_TAKE
from support.tones import tone

from hf_ttseval import score_acting


@pytest.fixture
def scored(tmp_path):
    """Makes a folder of scores for six takes in two stages, the last of them failed."""

    def score(change=lambda takes: None):
        takes = []
        for number in range(6):
            clip = tmp_path / "audio" / f"t{number}.wav"
            clip.parent.mkdir(exist_ok=True)
            soundfile.write(clip, np.tile(tone(hertz=200 + 50 * number), number + 1), 16000)
            takes.append({**FULL_TAKE, "id": f"t{number}", "stage": f"S{number % 2 + 1}", "audio": clip})
        takes[0]["reference_audio"] = takes[1]["audio"]
        takes[5] = {"id": "t5", "stage": "S2", "failed": True}
        change(takes)
        score_acting(takes, [FULL_REQUEST] * 6, tmp_path / "scores", measure="none")
        return tmp_path / "scores"

    return score
