"""What a call of `evaluate_suite` takes over from the evaluation that its folder already holds."""

import logging

from hf_ttseval.comparison.systems import REAL
from hf_ttseval.core.files import as_json
from hf_ttseval.core.storage import stored_document
from hf_ttseval.engines.session import Session
from hf_ttseval.generation.reuse import changed_parts
from hf_ttseval.runs.evaluation import EvaluatedList, Evaluation, EvaluationRecord
from hf_ttseval.runs.generation_record import read_generation
from hf_ttseval.runs.layout import SUMMARY
from hf_ttseval.suites.definition import Suite
from hf_ttseval.suites.steps import AUDIO, EvaluationSettings

logger = logging.getLogger(__name__)


def default_system_name(settings: EvaluationSettings, earlier: EvaluationRecord | None) -> str:
    """The folder's name. A folder that was moved or copied keeps its earlier name, unless its runs are replaced."""
    if earlier and not settings.replaces_runs:
        had_default_name = earlier.system != REAL and not Evaluation(earlier, settings.out).is_named
        if had_default_name:
            return earlier.system
    return settings.out.resolve().name


def _is_same_system(settings: EvaluationSettings, session: Session | None, part: EvaluatedList) -> bool:
    """Whether a list of an earlier call is of this call's system. Recorded commands hide paths, so they cannot say."""
    if part.real:
        return True
    if settings.generation.overwrite and not (session and session.identify().verifiable):
        return False  # it announces a new checkpoint, and nothing else would show one
    meta = stored_document(settings.out / part.folder / SUMMARY).get("meta")
    if meta not in (None, as_json(settings.run_meta)):
        return False
    generated = session and read_generation(settings.out / AUDIO / part.name)
    return not (session and generated and changed_parts(generated, session.identify(), settings.generation.reuse))


def add_earlier_lists(
    record: EvaluationRecord,
    earlier: EvaluationRecord | None,
    suite: Suite,
    settings: EvaluationSettings,
    session: Session | None,
) -> None:
    """Add the lists that the same command finished with another `only`, and make the recorded command cover them."""
    requested, order = {part.name for part in record.parts}, [entry.name for entry in suite.entries]
    earlier_parts = earlier.parts if earlier else []
    if earlier and (earlier.suite, _without_only(earlier.command)) == (record.suite, record.command):
        others = [part for part in earlier_parts if part.name in set(order) - requested]
        are_same = all(_is_same_system(settings, session, part) for part in others)
        parts = [*record.parts, *(others if are_same else ())]
        record.parts = sorted(parts, key=lambda part: (part.real, order.index(part.name)))
    covered = list(dict.fromkeys(part.name for part in record.parts))
    if len(covered) < len(order):
        record.command = [*record.command, "--only", ",".join(covered)]
    folders = {part.folder for part in record.parts}
    if left_out := ", ".join(part.folder for part in earlier_parts if part.digest and part.folder not in folders):
        logger.warning("This command does not make %s, which will stay on disk and out of the table.", left_out)


def _without_only(command: list[str]) -> list[str]:
    return command[:-2] if command[-2:-1] == ["--only"] else command
