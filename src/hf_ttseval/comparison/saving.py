"""Saving a comparison, over nothing but an earlier one."""

import re
from pathlib import Path

from hf_ttseval.comparison.result import Comparison
from hf_ttseval.errors import InputError
from hf_ttseval.files import MAX_TEXT_FILE_BYTES, to_json, write_file
from hf_ttseval.ownership import opening, refuse_foreign, stored_object

FORMS = {".json": "json", ".md": "markdown", ".tex": "latex", ".txt": "table"}
# Both ends, since a table may have been pasted into a document or have had notes added to it.
_WHOLE_FILE = {
    "markdown": rb"\*\*Scores on \d+ cases of .*\n- \w+(\\\|[^\n]*)?\s*",
    "latex": rb"% Needs \\usepackage\{booktabs\}\..*\\end\{table\}\s*",
    "table": rb"Scores on \d+ cases of .*would show 4 times in 5\.\s*",
}


def as_text(comparison: Comparison, form: str) -> str:
    if form == "json":
        return to_json(comparison.to_dict())
    if form == "table":
        return f"{comparison}\n"
    return comparison.to_markdown() if form == "markdown" else comparison.to_latex()


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in FORMS:
        raise InputError(f"--out: {path} must end in one of {', '.join(FORMS)}. For a page, use `ttseval report`.")
    refuse_foreign(path, _is_comparison, "a comparison")


def save_comparison(comparison: Comparison, path: Path) -> None:
    check_destination(path)
    write_file(path, as_text(comparison, FORMS[path.suffix.lower()]))


def _is_comparison(path: Path) -> bool:
    if (form := FORMS[path.suffix.lower()]) == "json":
        return {"comparisons", "systems", "ttseval_version"} <= stored_object(path).keys()
    return bool(re.fullmatch(_WHOLE_FILE[form], opening(path, MAX_TEXT_FILE_BYTES), re.DOTALL))
