"""A benchmark's files. Only those that an earlier summary accounts for are ever replaced."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import soundfile

from hf_ttseval.bench.summary import Result, read_summary
from hf_ttseval.errors import InputError
from hf_ttseval.files import Content, sha256_file, to_json, write_file, write_files


def replaceable(out: Path, summary: Path, names: Iterable[str], overwrite: bool) -> set[Path]:
    """The WAVs in `out` of the benchmark that is to be replaced. Refuses if any other file is in the way."""
    ours: set[Path] = set()
    if os.path.lexists(summary):
        results = _own_results(summary)
        if not overwrite:
            raise InputError(f"{summary} already holds a benchmark. Give each run its own --out, or pass --overwrite.")
        ours = {out / each.wav.name for each in results if each.wav and _as_written(each, out)}
    for path in (out / name for name in names):
        if os.path.lexists(path) and path not in ours:
            raise InputError(
                f"{path} is in the way, and {summary} does not show that this benchmark wrote it. "
                "Move it, or choose another --out."
            )
    return ours


def save(out: Path, summary: Path, document: Mapping[str, Any], wavs: Iterable[Path], replaced: set[Path]) -> None:
    """Put a finished benchmark in place of the earlier one, which stays whole until now."""
    contents: dict[str, Content] = {wav.name: _content(wav) for wav in wavs}
    if summary.parent == out:
        write_files(out, {**contents, summary.name: to_json(document)})
    else:
        write_files(out, contents)
        write_file(summary, to_json(document))
    for stale in replaced - {out / name for name in contents}:
        stale.unlink(missing_ok=True)


def _content(path: Path) -> Iterator[bytes]:
    yield path.read_bytes()  # one at a time in memory


def _own_results(path: Path) -> tuple[Result, ...]:
    try:
        summary = read_summary(path) if path.is_file() else None
    except InputError:
        summary = None
    if summary is None or not {"format", "ttseval_version", "audio_folder"} <= summary.document.keys():
        raise InputError(f"{path} is not a summary that `ttseval bench run` wrote. Move it, or choose another place.")
    return summary.results


def _as_written(result: Result, out: Path) -> bool:
    wav, figures = result.wav, result.figures
    if not wav or not wav.is_file() or not wav.parent.samefile(out):
        return False
    if "wav_sha256" in figures:
        return bool(sha256_file(wav) == figures["wav_sha256"])
    try:  # the first release recorded no digest of the file
        header = soundfile.info(wav)
    except soundfile.LibsndfileError:
        return False
    recorded = (figures.get("samples"), figures.get("sample_rate"), "PCM_16")
    return (header.frames * header.channels, header.samplerate, header.subtype) == recorded
