"""How well `drift` finds planted changes of voice, loudness and rate, and how often it flags clean long speech.

    python benchmarks/drift.py SAMPLES --cache FOLDER [--split dev]

`long_speech.py` says what SAMPLES holds. The aligner is Parakeet CTC in int8. Every copy whose tempo was changed is
aligned afresh. That takes most of the time, so each recording gets four of the eight changes of rate.
"""

import argparse
import hashlib
import json
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
import planted_drift
from long_speech import all_sources

from hf_ttseval.audio import MODEL_RATE, Audio
from hf_ttseval.lists.case import Case
from hf_ttseval.scorers.base import ClipFacts, Measured, Sample
from hf_ttseval.scorers.drift.scorer import FLAGS, DriftScorer
from hf_ttseval.scorers.drift.windows import find_speech
from hf_ttseval.scorers.language_checker import LanguageChecker, MistakesOptions
from hf_ttseval.scorers.options import ScorerOptions

GROUPS = {
    "readers": "LibriSpeech, about 2.5 minutes",
    "librivox": "LibriVox, uncut, 2.5 minutes, no text",
    "piper": "Piper",
    "dialogues": "VibeVoice dialogues",
    "chapters": "LibriSpeech, whole chapters",
}
TIME_TOLERANCE, PROMPT_SECONDS = 5, 6
RATE_SHAPES = 4


class Measurer:
    """Runs each network once on each clip, and keeps the result in `folder`."""

    def __init__(self, folder):
        self._checker = LanguageChecker("en", MistakesOptions(), ScorerOptions(device="cpu", precision="int8"))
        self._scorer = DriftScorer(ScorerOptions(device="cpu"))
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def _cached(self, name, compute):
        if not (file := self._folder / f"{name}.json").exists():
            file.write_text(json.dumps(compute()), encoding="utf-8")
        return json.loads(file.read_text(encoding="utf-8"))

    def record(self, name, wave, text):
        def align():
            (emissions,) = self._checker.aligner.emissions([Audio(wave[:, None], MODEL_RATE)])
            return self._checker.align(emissions, text, {})

        return self._cached(name, align)

    def _measure(self, wave, question=None):
        audio = Audio(wave[:, None], MODEL_RATE)
        name = hashlib.sha256(f"{audio.samples_sha256}{question}{self._scorer.signature}".encode()).hexdigest()[:20]
        return self._cached(name, lambda: self._scorer.measure_samples([Sample(audio, question=question)])[0])

    def row(self, wave, text, record=None, prompt=None, embed=True):
        """Without `embed` every window has one voice, which saves time and changes no rate or loudness."""
        case, facts = Case("clip", text), ClipFacts("", len(wave) / MODEL_RATE, MODEL_RATE, silent=False)
        check = record and self._checker.check(record, text)
        question = self._scorer.aligned_question(case, check, facts)
        if embed:
            value = self._measure(wave, question)
        else:
            speech = find_speech(Audio(wave[:, None], MODEL_RATE), question)
            value = {**speech, "embeddings": [[1.0]] * len(speech["windows"])}
        voices = {} if prompt is None else {None: Measured(facts, self._measure(prompt))}
        return self._scorer.score(case, Measured(facts, value, word_check=check, voices=voices), None)


def prompt_for(source, chapters):
    """The end of the speaker's last chapter that is not the source's, or else the end of the source's own chapter."""
    own = [chapter for chapter in chapters if chapter.speaker == source.speaker]
    chosen = min(reversed(own), key=lambda chapter: chapter.name.startswith(source.name), default=None)
    return chosen and chosen.read()[-PROMPT_SECONDS * MODEL_RATE :]


def changes(source, wave, readers):
    rng = random.Random(source.name)
    for label, is_same in (("same sex", True), ("other sex", False)):
        others = [each for each in readers if each.speaker != source.speaker and (each.sex == source.sex) == is_same]
        yield from planted_drift.other_voice(wave, rng.choice(others).read(), label, rng)
    for plant in (planted_drift.gliding_voice, planted_drift.level_changes):
        yield from plant(wave, rng)


def outcome(planted, row):
    """Whether a mark of the right flag overlaps the change, and whether one starts close to the change's start."""
    marks = [mark for mark in row["marks"] if mark["flag"] == planted.flag]
    return (
        any(mark["start"] < planted.end and mark["end"] > planted.start for mark in marks),
        any(abs(mark["start"] - planted.start) <= TIME_TOLERANCE for mark in marks),
    )


def share(results):
    return f"{sum(results)}/{len(results)}"


def print_table(headings, rows):
    for cells in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(cells), "|")
    print(flush=True)


def false_alarms(measurer, sources, chapters):
    rows = defaultdict(list)
    for source in sources:
        wave = source.read()
        record = measurer.record(source.name, wave, source.text) if source.text else None
        rows[GROUPS[source.group]].append(row := measurer.row(wave, source.text, record))
        if source.group == "readers" and (prompt := prompt_for(source, chapters)) is not None:
            rows[f"{GROUPS[source.group]}, with a prompt"].append(measurer.row(wave, source.text, record, prompt))
        if row["flags"]:
            print(source.name, *(f"{mark['flag']} {mark['start']:.0f}-{mark['end']:.0f} s" for mark in row["marks"]))

    def median(group, name):
        values = [row[name] for row in group if row[name] is not None]
        return f"{np.median(values):.3f}" if values else "n/a"

    metrics = ("voice_drift", "rate_drift", "loudness_drift")
    print_table(
        ["Clean speech", "Flagged", *FLAGS, *(f"median {name}" for name in metrics)],
        [
            [label, share([bool(row["flags"]) for row in group])]
            + [str(sum(flag in row["flags"] for row in group)) for flag in FLAGS]
            + [median(group, name) for name in metrics]
            for label, group in rows.items()
        ],
    )


def detection(measurer, sources, readers, chapters):
    results = defaultdict(list)
    for source in sources:
        wave = source.read()
        record = measurer.record(source.name, wave, source.text)
        prompt = prompt_for(source, chapters)
        for planted in changes(source, wave, readers):
            row = measurer.row(planted.wave, source.text, record, embed=planted.flag == "voice_change")
            results[planted.flag, planted.kind].append(outcome(planted, row))
            if planted.flag == "voice_change" and prompt is not None:
                row = measurer.row(planted.wave, source.text, record, prompt)
                results[planted.flag, f"{planted.kind}, with a prompt"].append(outcome(planted, row))
        if prompt is not None:
            other = random.Random(source.name).choice(
                [each for each in readers if each.sex == source.sex and each != source]
            )
            row = measurer.row(other.read(), other.text, None, prompt)
            throughout = planted_drift.Planted("voice_change", "same sex, throughout, with a prompt", wave, 0, np.inf)
            results[throughout.flag, throughout.kind].append(outcome(throughout, row))
    print_outcomes(results)


def rate_detection(measurer, sources):
    results = defaultdict(list)
    for number, source in enumerate(sources):
        shapes = range(number % 2, RATE_SHAPES, 2)
        for planted in planted_drift.rate_changes(source.read(), shapes, random.Random(source.name)):
            record = measurer.record(f"{source.name} {planted.flag} {planted.kind}", planted.wave, source.text)
            row = measurer.row(planted.wave, source.text, record, embed=False)
            results[planted.flag, planted.kind].append(outcome(planted, row))
    print_outcomes(results)


def print_outcomes(results):
    print_table(
        ["Flag", "Planted change", "Found", f"Start within {TIME_TOLERANCE} s"],
        [[*key, *map(share, zip(*outcomes, strict=True))] for key, outcomes in sorted(results.items())],
    )


def main():
    tables = ("clean", "planted", "rate")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    arguments = parser.parse_args()
    measurer = Measurer(arguments.cache)
    sources = [source for source in all_sources(arguments.samples) if source.split == arguments.split]
    readers, piper, chapters = (
        [each for each in sources if each.group == group] for group in ("readers", "piper", "chapters")
    )
    if "clean" in arguments.tables:
        false_alarms(measurer, sources, chapters)
    if "planted" in arguments.tables:
        detection(measurer, readers + piper, readers, chapters)
    if "rate" in arguments.tables:
        rate_detection(measurer, readers + piper)


if __name__ == "__main__":
    main()
