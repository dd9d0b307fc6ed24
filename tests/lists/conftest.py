import gzip

import pytest


@pytest.fixture
def lay_out(tmp_path):
    """Writes files below `tmp_path`, and returns the first. A name in `.gz` is gzipped; None is an empty file."""

    def write(files):
        for name, content in files.items():
            data = content if isinstance(content, bytes) else (content or "").encode()
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / next(iter(files))

    return write
