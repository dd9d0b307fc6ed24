"""Where the specimens are, and the calls that made them."""

import hashlib
import json
import shutil
from pathlib import Path

HERE = Path(__file__).parent
PLUGIN = HERE / "plugin"
RELEASES = sorted(file.parent for file in HERE.glob("*/interface.json"))
#: Runs record absolute paths, so the specimens are written in a folder that says nothing of a machine.
WRITTEN_IN = "/tmp/specimens"

ENGINE, ENGINE_OPTIONS = "released_plugin:Buzz", {"rate": 4000}
WHISPER = "openai/whisper-tiny"
COMPARING = ["--by", "speaker", "--fail-if-worse", "wer=1%"]
REPOSITORIES = ["--results", "lab/results", "--model", "lab/tts", "--eval-results", "--ungated"]


def scoring(system, out):
    """The command that scores the tones of the system `old` or `new`."""
    return [
        *("score", f"tones/{system}", "--list", "tones/tones.jsonl", "--out", out, "--metrics", "wer,level"),
        *("--transcripts", f"tones/{system}.tsv", "--scorer-option", "level.gain=1", "--allow-failed"),
        *("--meta", f"checkpoint={system}"),
    ]


def scoring_speech(out):
    return [
        *("score", "speech/spoken", "--list", "speech/speech.jsonl", "--out", out),
        *("--metrics", "wer,level", "--asr", WHISPER),
    ]


def read(path):
    text = Path(path).read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()] if str(path).endswith(".jsonl") else json.loads(text)


def restore(release, folder):
    """Copy a release's specimens, as they would be had it written them in `folder`."""
    shutil.copytree(release / "specimens", folder)
    files = [file for file in folder.rglob("*") if file.suffix in (".json", ".jsonl")]
    changes = [(WRITTEN_IN, folder.as_posix())]
    for old, new in changes:  # it grows, since a summary may hold the digest of a file that has changed
        for file in files:
            if old.encode() in (before := file.read_bytes()):
                file.write_bytes(after := before.replace(old.encode(), new.encode()))
                if file.suffix == ".jsonl":
                    changes.append((hashlib.sha256(before).hexdigest(), hashlib.sha256(after).hexdigest()))
    shutil.unpack_archive(folder / "acting/release.zip", folder / "acting/release")
    return folder
