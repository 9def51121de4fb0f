"""Recovery from cold starts on the paper's design at 600 learners, seed by seed: `make recovery`.

Each fit runs as a user's would, until it has converged. One relabelling serves all times.
"""

import argparse
import itertools

import jax
import numpy as np
from commands import Targets
from scipy.special import expit

import cdmjax
from cdmjax.simulation.files import tables

CLASSES = np.array(list(itertools.product([0, 1], repeat=3)), bool)


def best_possible(sample: cdmjax.Sample) -> np.ndarray:
    """Classify with the true parameters, by the forward-backward algorithm on dense matrices."""
    truth, rows = sample.parameters, np.c_[np.ones(len(sample.covariates)), sample.covariates]
    able = sample.q @ ~CLASSES.T == 0
    chance = np.where(able, 1 - truth["slip"][..., None], truth["guess"][..., None])
    right = sample.responses.mT.astype(float)
    emission = np.exp(right @ np.log(chance) + (1 - right) @ np.log1p(-chance))

    def moves(coefficients: np.ndarray) -> np.ndarray:
        after = np.where(CLASSES[:, None], 1, expit(rows @ coefficients.T)[:, None, None])
        return np.where(CLASSES, after, 1 - after).prod(axis=-1)

    forward, backward = [moves(truth["initial"])[:, 0] * emission[0]], [1.0]
    for gain, likelihood in zip(truth["gain"], emission[1:], strict=True):
        forward.append(np.vecmat(forward[-1], moves(gain)) * likelihood)
    for gain, likelihood in zip(truth["gain"][::-1], emission[:0:-1], strict=True):
        backward.insert(0, np.matvec(moves(gain), likelihood * backward[0]))
    weights = np.array([f * b for f, b in zip(forward, backward, strict=True)])
    return (weights @ CLASSES / weights.sum(axis=-1, keepdims=True)).mT > 0.5


def score(items: int, density: str, seed: int, loss: str) -> tuple[float, float, float, bool]:
    """Give our agreement, the best possible, the accuracy of Q, and whether the fit converged."""
    population = cdmjax.Population.of_paper(600, items, density)
    sample = jax.device_get(population.draw(jax.random.key(seed)))
    files = tables(sample)
    data = cdmjax.read(files["responses"], files["covariates"])
    fit = cdmjax.fit(data, attributes=3, loss=loss, seed=seed, progress=False)
    mastery = fit.mastery()["probability"].to_numpy().reshape(600, 3, 3).transpose(1, 2, 0) > 0.5
    q = fit.q()[["A1", "A2", "A3"]].to_numpy().reshape(sample.q.shape)
    agreement, accuracy = max(
        ((mastery[:, order] == sample.mastery).mean(), (q[..., order] == sample.q).mean())
        for order in map(list, itertools.permutations(range(3)))
    )
    return agreement, (best_possible(sample) == sample.mastery).mean(), accuracy, fit.converged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--loss", choices=["soft", "none"], default="none")
    options, targets = parser.parse_args(), Targets()
    for items, density in itertools.product((18, 30), ("sparse", "dense")):
        scores = [score(items, density, seed, options.loss) for seed in range(options.seeds)]
        agreement, best, accuracy, converged = np.array(scores).T
        print(
            f"{items} items, {density} Q: agreement {agreement.mean():.4f}, with the true "
            f"parameters {best.mean():.4f}; {converged.sum():.0f} of {options.seeds} converged"
        )
        gap, least = (best - agreement).max(), accuracy.min()
        targets.check("Largest shortfall in agreement", f"{gap:.4f}", gap <= 0.01, "0.01")
        targets.check("Least Q accuracy", f"{least:.3f}", least >= 0.98, "0.98")
    targets.exit()


if __name__ == "__main__":
    main()
