"""Real lists, real speech and upstream goldens, which are not part of the repository."""

from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"


def shared_path(relative):
    """A path in the folder beside the checkout; the test is skipped without it."""
    if not (SHARED / relative).exists():
        pytest.skip(f"needs ../shared/{relative}")
    return SHARED / relative
