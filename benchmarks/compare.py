"""How long `ttseval compare` and `ttseval report` take on two large runs, each as a whole command.

python benchmarks/compare.py [--cases 10000] [--repeats 3]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.made_runs import make_run


def seconds(arguments: list[str], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "hf_ttseval", *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runs = [f"{folder}/first", f"{folder}/second"]
        for seed, run in enumerate(runs):
            make_run(run, arguments.cases, speakers=100, seed=seed)
        commands = {
            "compare, 100 speakers resampled": ["compare", *runs],
            "compare, single cases resampled": ["compare", *runs, "--resample", "case"],
            "report, without audio": ["report", *runs, "--out", f"{folder}/report.html"],
        }
        print(f"Two runs of {arguments.cases} cases, 3 metrics, 5000 draws; median of {arguments.repeats}")
        for name, command in commands.items():
            print(f"{name:35}{seconds(command, arguments.repeats):6.2f} s", flush=True)


if __name__ == "__main__":
    main()
