"""Time part of the paper's study on one core and on two, in turns: `make study-bench`."""

import argparse
import tempfile
from pathlib import Path

from commands import ALL_CORES, Targets, cdmjax


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=2)
    options, targets = parser.parse_args(), Targets()
    study = ("study", "dynamic", "--only", "learners=400,items=18,density=dense", "--device", "cpu")
    seconds = {1: 0.0, 2: 0.0}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cdmjax(*study, "--replicates", 1, "--out", folder / "compiling", cache=folder / "cache")
        for turn, cores in enumerate([1, 2] * options.repeats):
            size = ("--replicates", options.replicates, "--out", folder / str(turn))
            cost = cdmjax(*study, *size, cache=folder / "cache", cores=ALL_CORES[:cores])
            print(f"{options.replicates} replicates, cores: {cores}, {cost.seconds:.1f} s")
            seconds[cores] += cost.seconds
    ratio = seconds[1] / seconds[2]
    targets.check("Two cores against one", f"{ratio:.2f}x", ratio >= 1.8, "1.8x")
    targets.exit()


if __name__ == "__main__":
    main()
