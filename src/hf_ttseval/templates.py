"""Markdown in which users' text stays text: the one escaper, and the templates of `cards/`."""

import json
import re
from functools import cache
from typing import Any

import jinja2

from hf_ttseval.resources import data_dir

# An underscore inside a word is no emphasis, and ids are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]#|~$!{}@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_HTML = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;"})


class Markdown(str):
    """Text that is Markdown already."""


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)


def plain(value: Any) -> str:
    """A value as one line of Markdown that shows exactly that value."""
    if isinstance(value, Markdown):
        return value
    text = "" if value is None else json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
    return _MARKDOWN.sub(r"\\\g<0>", one_line(str(text)).strip()).translate(_HTML)


def _code(value: Any) -> Markdown:
    """A code span, for signatures and names. Not for table cells, where `|` would end it."""
    return Markdown("`" + " ".join(str(value).replace("`", "'").split()) + "`")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(data_dir("cards")),
        undefined=jinja2.StrictUndefined,
        finalize=plain,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"code": _code, "markdown": Markdown}
    return environment


def render(template: str, **values: Any) -> str:
    """Every `{{ value }}` is escaped, unless it passes through the `code` or `markdown` filter."""
    return _environment().get_template(template).render(**values).strip() + "\n"
