"""How a long job reports on itself."""

from collections.abc import Callable

#: Called with the stage's title, the clips done in that stage, and its total.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """The default: stay quiet."""
