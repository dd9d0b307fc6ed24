"""A request to which all five components of the acting reward apply, and a take of it."""

from hf_ttseval.acting.vocabulary import HEADS


def percentiles(**named):
    return {**dict.fromkeys(HEADS, 0.5), **named}


FULL_REQUEST = {
    "script": "[0.4 seconds pause] [2.4 seconds duration] It was the cat again. [0.3 seconds pause] "
    "(chuckle, 0.4 seconds) [0.2 seconds pause] [2.3 seconds duration] It always is, you know. "
    "(relief sigh, 0.5 seconds)",
    "surface": "C01",
    "emotions": {"Amusement": "intense", "Relief": "moderate"},
    "dimensions": {"TEMP": 4.5, "BKGN": 4},
}
FULL_TAKE = {
    "asr_text": "It was the hat again. It always is, you know.",
    "emotion_percentiles": percentiles(Amusement=0.93, Relief=0.6, Anger=0.99, Awe=1.0),
    "dimensions": {"TEMP": 4.05, "BKGN": 3.7},
    "bursts": [
        {"label": "Breathy Giggle", "onset": 3.4},
        {"label": "no_burst", "onset": 4.5},
        {"label": "Yawn", "onset": 6.1},
    ],
    "genuineness_percentile": 0.7,
    "blend_percentile": 0.9,
    "sentence_seconds": [2.7, 1.84],
}
