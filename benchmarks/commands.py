"""Run the command as a user would, on chosen cores, and report against targets."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
ALL_CORES = sorted(os.sched_getaffinity(0))
ONE_CORE = ALL_CORES[-1:]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
PAPER_MODEL = ("--structure", "independent", "--loss", "none")


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def run(*command: object, cores: list[int] = ALL_CORES, **environment: str) -> Cost:
    """Run a program quietly, and give its wall time and its peak memory."""
    pinned = ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]
    began = time.perf_counter()
    process = subprocess.Popen(
        pinned, cwd=ROOT, env=os.environ | ONE_THREAD | environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"Failed: {' '.join(pinned)}")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 1024)


def cdmjax(*arguments: object, cache: Path, cores: list[int] = ALL_CORES) -> Cost:
    """Run the command with its own compilation cache."""
    command = (sys.executable, "-m", "cdmjax", *arguments)
    return run(*command, cores=cores, JAX_COMPILATION_CACHE_DIR=str(cache))


def simulate(folder: Path, learners: int, items: int, density: str, seed: int) -> Path:
    """Simulate the paper's design, and give a folder that holds the data without the truth."""
    design = ("--learners", learners, "--items", items, "--density", density, "--seed", seed)
    cdmjax("simulate", "dynamic", *design, "--out", folder, cache=folder.parent / "cache")
    for file in folder / "q.csv", *folder.glob("true_*"):
        file.unlink()
    return folder


def fit(data: Path, *options: object, cache: Path, cores: list[int]) -> dict[str, Any]:
    """Fit with Q unknown into `data/fit`, and give the summary with the whole process's cost."""
    files = (data / "responses.csv", "--covariates", data / "covariates.csv")
    output = ("--out", data / "fit", "--overwrite")
    cost = cdmjax("fit", *files, "--attributes", 3, *options, *output, cache=cache, cores=cores)
    summary = json.loads((data / "fit" / "summary.json").read_text())
    return summary | {"cost": cost, "sweep": summary["seconds"]["sample"] / summary["sweeps"]}


class Targets:
    """Prints figures beside their targets, and remembers a miss for the exit status."""

    def __init__(self) -> None:
        self.missed = False

    def check(self, what: str, figure: str, met: bool, target: str) -> None:
        self.missed |= not met
        print(f"  {what}: {figure} (target {target}: {'met' if met else 'MISSED'})", flush=True)

    def exit(self) -> None:
        sys.exit(int(self.missed))
