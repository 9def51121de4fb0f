"""The GPU checks: the kernel tests, a posterior against the CPU's, and the timed study.

Run `make gpu-check`, or this file with the checkout on PYTHONPATH. No GPU is an error.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from commands import Targets, run, simulate
from scipy.stats import norm

CDMJAX = (sys.executable, "-m", "cdmjax")


def estimates(data: Path, platform: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Fit, and give the posterior means with their Monte Carlo errors."""
    out = data / f"{platform}-{seed}"
    files = (data / "responses.csv", "--covariates", data / "covariates.csv", "--out", out)
    run(*CDMJAX, "fit", *files, "--attributes", 3, "--seed", seed, JAX_PLATFORMS=platform)
    items, coefficients = (pd.read_csv(out / f"{name}.csv") for name in ("items", "coefficients"))
    means = np.r_[items["guess"], items["slip"], coefficients["mean"]]
    sds = np.r_[items["guess_sd"], items["slip_sd"], coefficients["sd"]]
    return means, sds / np.sqrt(np.r_[items["ess"], items["ess"], coefficients["ess"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = ["tests", "posterior", "study"]
    parser.add_argument("--steps", nargs="+", choices=steps, default=steps)
    parser.add_argument("--platform", default="cuda", help="cpu rehearses the checks")
    options, targets = parser.parse_args(), Targets()
    on_device = {"JAX_PLATFORMS": f"{options.platform},cpu".removeprefix("cpu,")}
    run(sys.executable, "-c", f"import jax; jax.devices({options.platform!r})")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "tests" in options.steps:
            tests = ("tests/random", "tests/kernels", "tests/models")
            run(sys.executable, "-m", "pytest", "-q", *tests, **on_device)
            print("The kernel and model tests pass.")
        if "posterior" in options.steps:
            data = simulate(folder / "data", 600, 18, "dense", seed=1)
            cpu, cpu_error = estimates(data, "cpu", seed=1)
            gpu, gpu_error = estimates(data, on_device["JAX_PLATFORMS"], seed=2)
            worst = np.abs((gpu - cpu) / np.hypot(cpu_error, gpu_error)).max()
            bound = norm.isf(0.001 / (2 * len(cpu)))
            what = f"Largest of {len(cpu)} differences from the CPU, in Monte Carlo errors"
            targets.check(what, f"{worst:.1f}", worst < bound, f"under {bound:.1f}")
        if "study" in options.steps:
            device = "cpu" if options.platform == "cpu" else "gpu"
            study = ("study", "dynamic", "--device", device, "--out", folder / "study")
            seconds = run(*CDMJAX, *study, **on_device).seconds
            print((folder / "study" / "overview.md").read_text())
            targets.check("The whole study", f"{seconds:.0f} s", seconds <= 300, "300 s on an H100")
    targets.exit()


if __name__ == "__main__":
    main()
