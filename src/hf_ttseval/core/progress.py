"""Progress callbacks for long jobs, downloads and waits."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Protocol

#: Called with the stage's title, the clips done in that stage, and its total.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """The default `Progress`, which reports nothing."""


class Watcher(Protocol):
    """Receives the progress of downloads and waits, which happen too deep in a job to reach its `Progress`."""

    def fetched(self, title: str, done: int, total: int) -> None:
        """Report that `done` of `total` files have been downloaded, or layers converted."""

    def waiting(self, reason: str, left: int, total: int) -> None:
        """Report the seconds left of a wait. It is called once a second."""

    def finished(self, title: str) -> None:
        """Report that the download or wait with this title has ended, successfully or not."""


_watchers: list[Watcher] = []


def current_watcher() -> Watcher | None:
    return _watchers[-1] if _watchers else None


@contextlib.contextmanager
def watch_transfers(watcher: Watcher) -> Iterator[None]:
    """Send the progress of downloads and waits to `watcher` inside this block."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


@contextlib.contextmanager
def progress_bar(title: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function that reports the number of finished units: to the watcher, or else on a tqdm bar."""
    if watcher := current_watcher():
        try:
            watcher.fetched(title, 0, total)
            yield lambda done: watcher.fetched(title, done, total)
        finally:
            watcher.finished(title)
        return
    from huggingface_hub.utils import tqdm

    with tqdm(desc=title, total=total, unit=unit, delay=2, leave=False, disable=None) as bar:
        yield lambda done: bar.update(done - bar.n)
