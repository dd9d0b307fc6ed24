import itertools

import pytest
from support.toy_engines import Toy

from hf_ttseval import bench_run


@pytest.fixture
def toy_run(tmp_path):
    """Benchmarks a toy engine in this process, and returns the folder."""
    numbers = itertools.count()

    def run(fault="", mode="offline", engine=None, **keywords):
        folder = tmp_path / f"run{next(numbers)}"
        bench_run(engine or Toy(fault), folder, mode=mode, **keywords)
        return folder

    return run
