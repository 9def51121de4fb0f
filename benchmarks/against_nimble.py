"""Time the paper's model beside nimble, on one core each: `make bench`.

A machine's speed wanders, so the two sides take turns on the same core, about a second each, and
a ratio is the median over the turns. Our turn is a whole fit, whose search for Q and work between
blocks count as sampling time. Each side keeps 3,000 draws of a chain after 1,000 sweeps, and
ArviZ's bulk ESS of single chains judges both.
"""

import argparse
import os
import secrets
import tempfile
from pathlib import Path
from statistics import mean

import nimble
import numpy as np
from arviz_stats.base import array_stats
from commands import ALL_CORES, ONE_CORE, PAPER_MODEL, Targets, fit, simulate

import cdmjax

SIZES = {(200, 6): 50, (400, 18): 100, (600, 30): 100}
WARMUP, DRAWS, TURNS = 1000, 3000, 9
LENGTH = ("--warmup", WARMUP, "--draws", DRAWS)


def least_ess(chain: np.ndarray) -> float:
    """Give the least ESS over the columns of one chain's draws."""
    return float(array_stats.ess(chain[None], chain_axis=0, draw_axis=1, method="bulk").min())


def our_turn(data: cdmjax.Data, seed: int, **model: str) -> tuple[float, float]:
    """Give the seconds of a sweep, and the mean over chains of their least ESS."""
    lengths = {"warmup": WARMUP, "draws": DRAWS, "progress": False}
    result = cdmjax.fit(data, attributes=3, seed=seed, **model, **lengths)
    posterior, summary = result.posterior["posterior"], result.summary
    parts = [posterior[name].to_numpy() for name in ("guess", "slip", "initial", "gain")]
    chains = np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=2)
    return summary["seconds"]["sample"] / summary["sweeps"], mean(map(least_ess, chains))


def race(folder: Path, environment: Path | None, ratio: int, targets: Targets) -> None:
    def compiling(cache: str) -> float:
        summary = fit(folder, *PAPER_MODEL, "--draws", 10, cache=folder / cache, cores=ONE_CORE)
        return summary["seconds"]["compile"]

    before = compiling("first")
    peer = nimble.Nimble(folder, environment, WARMUP, DRAWS) if environment else None
    cold, cached = mean([before, compiling("second")]), compiling("second")
    data = cdmjax.read(folder / "responses.csv", folder / "covariates.csv")
    turns = [
        (*our_turn(data, seed, structure="independent", loss="none"), peer.turn() if peer else 0)
        for seed in range(TURNS)
    ]
    ours, ess, theirs = np.array(turns).T
    default = np.median([our_turn(data, seed)[0] for seed in range(3)])
    print(
        f"  cdmjax: {np.median(ours) * 1e6:.1f} µs a sweep ({default * 1e6:.1f} for the default "
        f"model), least ESS {ess.mean():.0f}, compilation {cold:.1f} s, cached {cached:.1f} s"
    )
    if peer is None:
        return
    peer.close()
    ratios, their_ess = theirs / ours, least_ess(np.loadtxt(folder / "draws"))
    print(
        f"  nimble: {np.median(theirs) * 1e3:.2f} ms a sweep, least ESS {their_ess:.0f}, "
        f"compilation {peer.compiling:.0f} s; turns from {min(ratios):.0f}x to {max(ratios):.0f}x"
    )
    for what, figure, least in (
        ("Per chain-sweep", np.median(ratios), ratio),
        ("Least effective draws per second", np.median(ratios) * ess.mean() / their_ess, ratio),
        ("Compilation", peer.compiling / cold, 10),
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
    parser.add_argument("--nimble", type=Path, default=nimble.ENVIRONMENT)
    parser.add_argument("--density", choices=["sparse", "dense"], default="sparse")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options, targets = parser.parse_args(), Targets()
    os.sched_setaffinity(0, ONE_CORE)  # before JAX starts its threads; nimble inherits it
    environment = options.nimble if nimble.available(options.nimble) else None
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
