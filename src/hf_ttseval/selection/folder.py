"""The folder that `select` writes: `selection.json`, the winner's run, and a race's audio and runs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from hf_ttseval.core.arguments import argument
from hf_ttseval.core.errors import InputError
from hf_ttseval.core.files import sha256_json, to_json
from hf_ttseval.core.storage import FileKind, check_format, remove_file, require_replaceable, save_file, stored_document
from hf_ttseval.core.version import __version__
from hf_ttseval.engines.identity import EngineIdentity
from hf_ttseval.generation.folder import GenerationFolder
from hf_ttseval.generation.record import finish_job, load_record
from hf_ttseval.runs.folder import Run
from hf_ttseval.runs.layout import REPORT, REPORT_FILE, RESULTS, SUMMARY, refuse_foreign_files
from hf_ttseval.scoring.score import save_with_report
from hf_ttseval.selection.result import FORMAT, Selection

RECORD, WINNER, RUNS = "selection.json", "winner", "runs"
_RECORD_FILE = FileKind("selection", "a selection")


class SelectionFolder:
    """The output of a selection. Opening it changes nothing, and fails if files of the user are in the way."""

    def __init__(self, path: Path, checkpoints: Iterable[str] = (), embed_private: bool = False) -> None:
        self.path, self.winner = path, path / WINNER
        self._embed_private = embed_private
        other_folder = f"Choose another {argument('out')}."
        require_replaceable(path / RECORD, _RECORD_FILE)
        self._earlier = stored_document(path / RECORD)
        if self._earlier:
            check_format(self._earlier, FORMAT, path / RECORD)
        self._race: dict[str, Any] | None = self._earlier.get("race")
        if not isinstance(self._race or {}, dict) or not isinstance((self._race or {}).get("stamps", {}), dict):
            raise InputError(f"{path / RECORD} is damaged.", other_folder, resource=path / RECORD)
        if self._race and not checkpoints:
            raise InputError(f"{path} holds a race, whose record would be lost.", other_folder, resource=path)
        for folder in (self.winner, *(self.run_folder(name, test) for name in checkpoints for test in (False, True))):
            refuse_foreign_files(folder, report=True)
            summary = stored_document(folder / SUMMARY)
            if summary and not (self._earlier and "candidates" in (summary.get("meta") or {})):
                raise InputError(
                    f"{folder} holds a run that `select` did not write.",
                    f"Move it, or choose another {argument('out')}.",
                    resource=folder,
                )

    def audio_folder(self, name: str, test: bool = False) -> Path:
        return self.path / ("test-audio" if test else "audio") / name

    def run_folder(self, name: str, test: bool = False) -> Path:
        return self.path / (f"test-{RUNS}" if test else RUNS) / name

    def save_run(self, name: str, run: Run, candidates: int, test: bool = False) -> None:
        _add_meta(run, {"candidates": candidates}).save(self.run_folder(name, test))

    def save_winner(self, run: Run, selection: Selection) -> Selection:
        """Save the winner's run, with the `meta` by which a model card discloses the selection."""
        where = "these same cases, so the score is optimistic" if selection.optimistic else selection.list_name
        if selection.test and selection.test.count < len(run.rows):
            where += ", which this score includes"
            selection.warnings.append(
                f"{self.winner} holds both halves, so its card does not show the score on the test half. "
                "To publish that score, score the winner's audio on the test half alone."
            )
        meta = {"candidates": selection.candidates, "chosen_by": selection.metric.name, "chosen_on": where}
        save_with_report(_add_meta(run, meta), self.winner, overwrite=True, embed_private=self._embed_private)
        return replace(selection, winner_folder=self.winner)

    def earlier_names(self, present: Collection[str]) -> list[str]:
        """The checkpoints of earlier races that have clips in the folder, except those `present` under any name."""
        stamps = (self._race or {}).get("stamps", {})
        known = {stamps.get(name) for name in present}
        return [name for name, stamp in stamps.items() if stamp not in known and self._has_clips(name, test=False)]

    def tested_names(self) -> list[str]:
        """The checkpoints that have clips of the test half in the folder."""
        return [name for name in (self._race or {}).get("stamps", {}) if self.audio_folder(name, test=True).is_dir()]

    def prepare_race(
        self, settings: Mapping[str, Any], engines: Mapping[str, EngineIdentity], overwrite: bool, reuse: bool
    ) -> None:
        """Refuse a folder whose clips came from other settings or engines. Checkpoints may be added or replaced."""
        earlier = self._race or {}
        known = earlier.get("stamps", {})
        folders = []
        for name, test in product(engines, (False, True)):
            folders.append(GenerationFolder(self.audio_folder(name, test), (), overwrite, reuse))
            folders[-1].refuse_stale(engines[name])
        kept = [name for name in known if not (overwrite and name in engines)]
        changed = [
            key for key, value in settings.items() if value is not None and earlier.get(key) not in (None, value)
        ]
        if changed and any(self._has_clips(name, changed == ["test_list"]) for name in kept):
            raise InputError(
                f"{self.path} holds another race (it differs in: {changed[0]}).",
                f"Choose another {argument('out')}.",
                resource=self.path,
            )
        for folder in folders if overwrite else ():
            folder.discard()
        stamps = {name: sha256_json(identity.parts)[:16] for name, identity in engines.items()}
        stated = {key: value for key, value in settings.items() if value is not None}
        self._race = {**earlier, **stated, "stamps": {**known, **stamps}}

    def begin(self) -> None:
        """Remove the earlier winner, so that it cannot be mistaken for the new one if the process is killed."""
        self._write({"format": FORMAT, "best": None, "tied": [], "unfinished": True, "ttseval_version": __version__})
        remove_file(self.winner / REPORT, REPORT_FILE)
        for name in (RESULTS, SUMMARY):
            (self.winner / name).unlink(missing_ok=True)

    def finish(self, selection: Selection) -> None:
        for name, test in product((self._race or {}).get("stamps", {}), (False, True)):
            finish_job(self.audio_folder(name, test))
        self._write(selection.to_dict())

    def _has_clips(self, name: str, test: bool) -> bool:
        record = load_record(self.audio_folder(name, test))
        return record is not None and any(self.audio_folder(name, test).glob("*.wav"))

    def _write(self, record: Mapping[str, Any]) -> None:
        save_file(self.path / RECORD, _RECORD_FILE, to_json({**record, "race": self._race}))


def _add_meta(run: Run, meta: Mapping[str, Any]) -> Run:
    return Run({**run.summary, "meta": {**(run.summary.meta or {}), **meta}}, run.rows, run.folder)
