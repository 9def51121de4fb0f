"""Time the paper's model beside nimble, on one core each: `make bench`.

Ours runs before and after each run of nimble, and its two timings are averaged. Each side keeps
3,000 draws of a chain after 1,000 sweeps, and ArviZ's bulk ESS of single chains judges both.
"""

import argparse
import json
import secrets
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np
from arviz_stats.base import array_stats
from commands import ALL_CORES, ONE_CORE, PAPER_MODEL, ROOT, Targets, fit, run, simulate

import cdmjax

PEER = ROOT.parent / "shared" / "peers" / "fit_nimble.R"
SIZES = {(200, 6): 50, (400, 18): 100, (600, 30): 100}
WARMUP, DRAWS = 1000, 3000
LENGTH = ("--warmup", WARMUP, "--draws", DRAWS)


def least_ess(chain: np.ndarray) -> float:
    """Give the least ESS over the columns of one chain's draws."""
    return float(array_stats.ess(chain[None], chain_axis=0, draw_axis=1, method="bulk").min())


def ours(data: Path, cache: Path, seed: int) -> dict:
    summary = fit(data, *PAPER_MODEL, *LENGTH, "--seed", seed, cache=cache, cores=ONE_CORE)
    posterior = cdmjax.load(data / "fit").posterior["posterior"]
    parts = [posterior[name].to_numpy() for name in ("guess", "slip", "initial", "gain")]
    chains = np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=2)
    return summary | {"ess": mean(map(least_ess, chains))}


def nimble(data: Path, environment: Path) -> dict:
    # The peer's script leaves its draws in `samples`.
    code = f'source("{PEER}"); write.table(samples, "{data}/draws", row.names=F, col.names=F)'
    rscript = ("micromamba", "run", "-p", environment, "Rscript", "-e", code)
    run(*rscript, data, 3, WARMUP, DRAWS, data / "nimble.json", cores=ONE_CORE)
    report = json.loads((data / "nimble.json").read_text())
    return {
        "compile": report["seconds"]["compile"],
        "sweep": report["ms_per_sweep"] / 1000,
        "ess": least_ess(np.loadtxt(data / "draws")),
    }


def race(data: Path, environment: Path | None, ratio: int, targets: Targets) -> None:
    cold = ours(data, data / "cache", seed=1)
    peer = nimble(data, environment) if environment else None
    warm = ours(data, data / "cache", seed=2)
    default = fit(data, *LENGTH, cache=data / "cache", cores=ONE_CORE)
    sweep, ess = (mean([cold[key], warm[key]]) for key in ("sweep", "ess"))
    compiling, cached = cold["seconds"]["compile"], warm["seconds"]["compile"]
    print(
        f"  cdmjax: {sweep * 1e6:.1f} µs a sweep ({cold['sweep'] * 1e6:.1f} and "
        f"{warm['sweep'] * 1e6:.1f}), least ESS {ess:.0f}, compilation {compiling:.1f} s, "
        f"cached {cached:.1f} s\n  cdmjax, default model: {default['sweep'] * 1e6:.1f} µs a sweep"
    )
    if peer is None:
        return
    print(
        f"  nimble: {peer['sweep'] * 1e3:.2f} ms a sweep, least ESS {peer['ess']:.0f}, "
        f"compilation {peer['compile']:.0f} s"
    )
    faster = peer["sweep"] / sweep
    for what, figure, least in (
        ("Per chain-sweep", faster, ratio),
        ("Least effective draws per second", faster * ess / peer["ess"], ratio),
        ("Compilation", peer["compile"] / compiling, 10),
    ):
        targets.check(what, f"{figure:.1f}x", figure >= least, f"{least}x")


def scaling(folder: Path, seed: int, targets: Targets) -> None:
    print("Cores, at 600 learners and 30 items")
    data, cache = simulate(folder / "cores", 600, 30, "dense", seed), folder / "cache"
    one, every = np.mean(
        [
            [fit(data, *PAPER_MODEL, *LENGTH, cache=cache, cores=c)["sweep"] for c in pair]
            for pair in [(ONE_CORE, ALL_CORES)] * 3
        ],
        axis=0,
    )
    print(f"  {len(ALL_CORES)} cores are {one / every:.2f}x one")
    print("Memory, at 20,000 learners and 18 items")
    data = simulate(folder / "memory", 20_000, 18, "dense", seed)
    short = (*PAPER_MODEL, "--chains", 2, "--warmup", 100, "--draws")
    few, many = (fit(data, *short, n, cache=folder / str(n), cores=ALL_CORES) for n in (250, 2500))
    before, after = few["cost"].peak_mib, many["cost"].peak_mib
    figure = f"{before:.0f} and {after:.0f} MiB"
    # Keeping one byte for each learner, time and draw would add 257 MiB.
    targets.check("Peak at 250 and 2,500 draws", figure, after - before < 100, "under 100 more")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nimble", type=Path, default=ROOT / ".peers" / "nimble")
    parser.add_argument("--density", choices=["sparse", "dense"], default="sparse")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options, targets = parser.parse_args(), Targets()
    environment = options.nimble if PEER.exists() and options.nimble.exists() else None
    if environment is None:
        print("Skipping nimble: it needs ../shared/peers, and micromamba to install it.")
    with tempfile.TemporaryDirectory() as name:
        for (learners, items), ratio in SIZES.items():
            print(f"{learners} learners, {items} items, {options.density} Q, seed {options.seed}")
            data = Path(name) / str(learners)
            simulate(data, learners, items, options.density, options.seed)
            race(data, environment, ratio, targets)
        scaling(Path(name), options.seed, targets)
    targets.exit()


if __name__ == "__main__":
    main()
