"""Hold a finished run of `cdmjax study dynamic` against the paper's values, and against oracles.

The oracles see the same data, and the truth too. One classifies with the true parameters. The
other estimates the parameters, under the same priors, from the true mastery and the true Q.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from commands import Targets
from recovery import best_possible
from scipy.special import expit

from cdmjax import Sample
from cdmjax.inference.engine import select
from cdmjax.studies.batch import simulate
from cdmjax.studies.definition import read_study

FACTORS = ["learners", "items", "density"]


def logistic_mode(rows: np.ndarray, success: np.ndarray) -> np.ndarray:
    """Give the posterior mode under standard normal priors, by Newton's method."""
    mode = np.zeros(rows.shape[1])
    for _ in range(8):
        chance = expit(rows @ mode)
        curvature = rows.T * chance * (1 - chance) @ rows + np.eye(len(mode))
        mode += np.linalg.solve(curvature, rows.T @ (success - chance) - mode)
    return mode


def oracle(sample: Sample) -> dict[tuple[str, str], float]:
    truth, held, right = sample.parameters, sample.mastery, sample.responses == 1
    able, rows = sample.q @ ~held == 0, np.c_[np.ones(held.shape[2]), sample.covariates]
    guess = ((right & ~able).sum(axis=2) + 1) / ((~able).sum(axis=2) + 2)
    slip = ((~right & able).sum(axis=2) + 1) / (able.sum(axis=2) + 2)
    initial = abs([logistic_mode(rows, first) for first in held[0]] - truth["initial"])
    before, after = (part.reshape(-1, len(rows)) for part in (held[:-1], held[1:]))
    gain = [logistic_mode(rows[~old], new[~old]) for old, new in zip(before, after, strict=True)]
    return {
        ("mastery", "aar"): (best_possible(sample) == held).mean(),
        ("guess", "mae"): abs(guess - truth["guess"]).mean(),
        ("slip", "mae"): abs(slip - truth["slip"]).mean(),
        ("initial", "intercept_mae"): initial[:, 0].mean(),
        ("initial", "mae"): initial[:, 1:].mean(),
        ("gain", "mae"): abs(np.ravel(gain) - truth["gain"].ravel()).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    table = pd.read_csv(parser.parse_args().folder / "overview.csv")
    study, targets, parts = read_study("dynamic"), Targets(), []
    for levels, rows in table.groupby(FACTORS, sort=False):
        (cell,) = study.only(dict(zip(FACTORS, levels, strict=True)))
        count = int(rows.query("metric == 'replicates'")["value"].item())
        samples = jax.device_get(simulate(cell, range(1, count + 1)))
        scores = pd.DataFrame([pd.Series(oracle(select(samples, i))) for i in range(count)]).mean()
        parts.append(rows.join(scores.rename("oracle"), on=["quantity", "metric"]))
    table = pd.concat(parts)

    compared = table.dropna(subset="published")
    worse = (compared["value"] - compared["published"]) * np.where(
        compared["metric"].str.endswith("mae"), 1, -1
    )
    exceptions = compared[worse > 2 * np.hypot(compared["se"], compared["published_se"])]
    print(exceptions.drop(columns="q").round(4).to_string(index=False))
    figure = f"{len(exceptions)} of {len(compared)}"
    targets.check("Worse than published by two standard errors", figure, exceptions.empty, "none")
    long = table.query("items > 6")
    for learners, rows in long.query("metric == 'aar'").groupby("learners"):
        gap, bound = (rows["oracle"] - rows["value"]).max(), 0.01 if learners == 200 else 0.005
        what = f"Largest shortfall in agreement at {learners} learners, 18 or 30 items"
        targets.check(what, f"{gap:.4f}", gap <= bound, str(bound))
    coverages = long[long["metric"].str.endswith("coverage")]
    for kind, rows in coverages.groupby(["quantity", "metric"]):
        low, high = rows["value"].min(), rows["value"].max()
        met = low >= 0.92 and high <= 0.98
        targets.check(" ".join(kind), f"{low:.3f} to {high:.3f}", met, "0.92 to 0.98")
    targets.exit()


if __name__ == "__main__":
    main()
