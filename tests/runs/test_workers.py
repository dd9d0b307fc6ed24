import os
import subprocess
import sys
from importlib.util import find_spec

import psutil
import pytest
from support.loudness import measured

from hf_ttseval import InputError, load_run
from hf_ttseval.runs.ray_cluster import connected_ray
from hf_ttseval.runs.workers import RayWorkers

needs_ray = pytest.mark.skipif(find_spec("ray") is None, reason="needs the ray extra")


@needs_ray
@pytest.mark.slow
def test_two_workers_with_one_killed_give_the_same_rows(ttseval, command, tmp_path, log):
    outcome = ttseval(
        *command("--workers", 2, "--batch-size", 2, "--device", "cpu", "--scorer-option", "loudness.die_at=5")
    )
    assert outcome.status == 0, outcome.err
    processes = {line.split()[0] for line in log.read_text().splitlines()}
    assert len(processes) >= 2 and str(os.getpid()) not in processes
    assert len(measured(log)) > len(set(measured(log))) == 12
    ttseval(*command("--no-cache", out="here"))
    assert load_run(tmp_path / "run").rows == load_run(tmp_path / "here").rows


@needs_ray
@pytest.mark.slow
def test_a_cluster_is_joined_by_address_and_ours_keeps_to_this_machine(command, tmp_path, log):
    with connected_ray() as ray:
        address = ray.get_runtime_context().gcs_address
        scripts = [word for child in psutil.Process().children(recursive=True) for word in child.cmdline()[:3]]
        assert address.startswith("127.0.0.1:") and not any(word.endswith("dashboard.py") for word in scripts)
        subprocess.run([sys.executable, "-m", "hf_ttseval", *command("--ray", address, "--device", "cpu")], check=True)
    assert load_run(tmp_path / "run")["loudness"] == pytest.approx(0.345, abs=1e-3) and len(measured(log)) == 12


def test_a_cluster_gets_one_actor_for_each_gpu():
    cluster = {"CPU": 64, "GPU": 8, "node:a": 1, "node:b": 1, "node:__internal_head__": 1}
    assert RayWorkers()._plan(cluster, None) == (8, {"num_gpus": 1})
    assert RayWorkers(4)._plan(cluster, "cpu") == (4, {"num_cpus": 16})
    with pytest.raises(InputError, match="Ray has 8 GPUs"):
        RayWorkers(9)._plan(cluster, None)
