"""Time a condition of the paper's study on one core and on two, and all of it beside nimble.

A machine's speed wanders, so the sides take turns. Against nimble, our turn is a whole replicate,
from its simulation to its record, and nimble's is a stretch of sweeps, scaled to as many as a
replicate has. Both are in processor time on one core, without compilation.
"""

import argparse
import itertools
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nimble
from commands import ALL_CORES, Targets, cdmjax, simulate

from cdmjax.studies.definition import read_study
from cdmjax.studies.jobs import Job, work

SIZES = list(itertools.product((200, 400, 600), (6, 18, 30)))


def on_two_cores(folder: Path, replicates: int, repeats: int, targets: Targets) -> None:
    study = ("study", "dynamic", "--only", "learners=400,items=18,density=dense", "--device", "cpu")
    seconds = {1: 0.0, 2: 0.0}
    cdmjax(*study, "--replicates", 1, "--out", folder / "compiling", cache=folder / "cache")
    for turn, cores in enumerate([1, 2] * repeats):
        size = ("--replicates", replicates, "--out", folder / str(turn))
        cost = cdmjax(*study, *size, cache=folder / "cache", cores=ALL_CORES[:cores])
        print(f"{replicates} replicates, cores: {cores}, {cost.seconds:.1f} s")
        seconds[cores] += cost.seconds
    ratio = seconds[1] / seconds[2]
    targets.check("Two cores against one", f"{ratio:.2f}x", ratio >= 1.8, "1.8x")


def beside_nimble(folder: Path, environment: Path, repeats: int, targets: Targets) -> None:
    def start(size: tuple[int, int]) -> nimble.Nimble:
        data = simulate(folder / "{}-{}".format(*size), *size, "dense", seed=1)
        return nimble.Nimble(data, environment, warmup=100, draws=10)

    with ThreadPoolExecutor(len(ALL_CORES)) as threads:
        peers = list(threads.map(start, SIZES))
    os.sched_setaffinity(0, ALL_CORES[-1:])  # before JAX starts its threads
    study, ours, theirs = read_study("dynamic"), 0.0, 0.0
    for (learners, items), peer in zip(SIZES, peers, strict=True):
        cells = study.only({"learners": learners, "items": items})
        work(Job(cells[0], (1,), study.metrics, {}, "cpu", None))  # compiles
        before = ours, theirs
        for cell, replicate in itertools.product(cells, range(1, repeats + 1)):
            began, fitted = time.process_time(), cell.fitted
            work(Job(cell, (replicate,), study.metrics, {}, "cpu", None))
            ours += (time.process_time() - began) * study.replicates / repeats
            sweeps = fitted.chains * (fitted.warmup + fitted.draws * fitted.thin)
            theirs += peer.turn() * sweeps * study.replicates / repeats
        peer.close()
        print(
            f"{learners} learners, {items} items: {(theirs - before[1]) / (ours - before[0]):.0f}x"
        )
    print(f"The whole study: {ours / 3600:.2f} core hours, and {theirs / 3600:.0f} for nimble")
    targets.check("Core time against nimble", f"{theirs / ours:.0f}x", theirs >= 100 * ours, "100x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = ["cores", "nimble"]
    parser.add_argument("--steps", nargs="+", choices=steps, default=steps)
    parser.add_argument("--nimble", type=Path, default=nimble.ENVIRONMENT)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=2)
    options, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as name:
        if "cores" in options.steps:
            on_two_cores(Path(name), options.replicates, options.repeats, targets)
        if "nimble" in options.steps and nimble.available(options.nimble):
            beside_nimble(Path(name), options.nimble, options.repeats, targets)
    targets.exit()


if __name__ == "__main__":
    main()
