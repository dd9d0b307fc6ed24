"""The sources of the named lists in their published layouts, with made-up audio that tells its own name."""

import io
import json
import zlib

import numpy as np
import pyarrow.parquet
import soundfile

from support.shared import shared_path

LSPC_FILE = "data/librispeech_pc_test_clean_cross_sentence.lst"
_AUTHORS_FOLDER = "/workspace/data/"


def clip(name, format="WAV"):
    """A tenth of a second of noise that depends on the file's stem alone."""
    seed = zlib.crc32(name.rpartition("/")[2].partition(".")[0].encode())
    encoded = io.BytesIO()
    soundfile.write(encoded, np.random.default_rng(seed).uniform(-0.5, 0.5, 800), 8000, "PCM_16", format=format)
    return encoded.getvalue()


def write_layout(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def seed_tts(file, text, with_audio=None, recordings=True):
    """A `.lst` file, and the audio of all its cases or of the first few."""
    files, folder = {file: text}, file.partition("/")[0]
    for line in text.splitlines()[:with_audio]:
        case_id, _, prompt, _ = line.split("|")
        for name in [prompt, *[f"wavs/{case_id}.wav"] * recordings]:
            files[f"{folder}/{name}"] = clip(name)
    return files


def real_seed_tts(with_audio=None):
    return seed_tts("en/meta.lst", shared_path("data/lists/seedtts_en_meta.lst").read_text("utf-8"), with_audio)


def made_up_mandarin(count):
    return "".join(f"{n // 50}-p{n}|你好|prompt-wavs/{n // 50}-p.wav|第{n}句\n" for n in range(count))


def librispeech(list_bytes):
    """F5-TTS's list, and the Hub's Parquet file with the clips that it names and one more."""
    rows = [line.split("\t") for line in list_bytes.decode().splitlines()]
    ids = sorted({row[column] for row in rows for column in (0, 3)} | {"1-1-9999"})
    table = [{"id": each, "text": "UPPER", "audio": {"bytes": clip(each, "FLAC"), "path": each}} for each in ids]
    parquet = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), parquet)
    return {LSPC_FILE: list_bytes, "clean/test/0000.parquet": parquet.getvalue()}


def voicehub():
    """The list repository and the backup, whose lists hold their author's absolute paths."""
    lists, backup = {}, {"checkpoints/step-1.safetensors": b"never needed"}

    def add(files, file, prefix, count, audio, recording=None):
        lines = []
        for number in range(count):
            prompt = f"eval/en/{audio}/{prefix}-voice{number % 3}.wav"
            backup[prompt] = clip(prompt)
            line = {"id": f"{prefix}{number}", "text": f"Sentence {number}.", "lang": "en", "prompt_text": "Hello."}
            line |= {"prompt_audio": _AUTHORS_FOLDER + prompt, "latents": f"{_AUTHORS_FOLDER}eval/en/x.pt"}
            if recording and number < 3:
                name = f"eval/en/{recording}/{line['id']}.wav"
                backup[name] = clip(name)
                line |= {} if files is lists else {"target_audio": _AUTHORS_FOLDER + name}
            lines.append(json.dumps(line) + "\n")
        files[file] = "".join(lines)

    seed = "seedtts_testset/en"
    for half, count in (("dev", 545), ("test", 543)):
        add(lists, f"lists/seedtts_en_{half}.jsonl", half, count, f"{seed}/prompt-wavs", f"{seed}/wavs")
        add(backup, f"eval/en/echo_heldout/echo_{half}.jsonl", f"echo-{half}", 4, "echo_heldout_audio")
    for microphones in ("ihm", "sdm"):
        add(backup, f"eval/en/ami_{microphones}.jsonl", microphones, 3, "ami", "ami")
    return lists, backup
