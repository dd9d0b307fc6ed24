import os

import pytest

from released import specimens


@pytest.fixture
def plugin(monkeypatch):
    """Installs the frozen plug-in, for this process and its children."""
    monkeypatch.syspath_prepend(specimens.PLUGIN)
    monkeypatch.setenv("PYTHONPATH", str(specimens.PLUGIN), prepend=os.pathsep)
    import released_plugin

    released_plugin.MEASURED.clear()
    return released_plugin


@pytest.fixture(params=specimens.RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    """A release's folder. The test runs in a copy of its specimens."""
    monkeypatch.chdir(specimens.restore(request.param, tmp_path / "specimens"))
    return request.param
