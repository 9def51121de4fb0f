from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest
from oracles import check_means, planted, run_chains
from scipy import optimize, special

from cdmjax.kernels import logistic


class Regression(NamedTuple):
    rows: np.ndarray
    success: np.ndarray
    at_risk: np.ndarray
    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def simulate(cls, learners, truth, mean, sd):
        rng = np.random.default_rng(learners)
        # Uncentred covariates correlate the coefficients, which tests the Cholesky factor.
        rows = np.column_stack([np.ones(learners), rng.normal(0.7, 1, (learners, len(truth) - 1))])
        success = rng.random(learners) < special.expit(rows @ truth)
        return cls(rows, success, rng.random(learners) < 0.8, np.array(mean), np.array(sd))

    def log_density(self, points):
        z = points @ self.rows[self.at_risk].T
        fit = special.log_expit(np.where(self.success[self.at_risk], z, -z)).sum(axis=-1)
        return fit - (((points - self.mean) / self.sd) ** 2).sum(axis=-1) / 2

    def laplace(self):
        """Give the mode, and a square root of the inverse curvature there."""
        mode = optimize.minimize(lambda point: -self.log_density(point), self.mean).x
        chance = special.expit(self.rows @ mode)
        curvature = self.rows.T * (self.at_risk * chance * (1 - chance)) @ self.rows
        return mode, np.linalg.cholesky(np.linalg.inv(curvature + np.diag(self.sd**-2.0)))

    def sample(self, starts, steps):
        design = logistic.Design.of(jnp.asarray(self.rows))
        prior = logistic.Normal(jnp.asarray(self.mean), jnp.asarray(self.sd**-2.0))
        flags = (np.tile(part, (len(starts), 1)) for part in (self.success, self.at_risk))
        outcomes = logistic.Outcomes(*map(jnp.asarray, flags))

        def step(key, coefficients):
            return logistic.update(key, coefficients, outcomes, design, prior)

        # The chains are the kernel's own batch, so they also show that its members are independent.
        return run_chains(step, starts[None], steps, seed=0)[0].swapaxes(0, 1).astype(float)


CASES = {
    "two terms": Regression.simulate(30, [0.5, -1], [1.0, 0.0], [2.0, 0.7]),
    "large logits": Regression.simulate(40, [-6.0], [-5.0], [2.0]),
    "nearly separated": Regression.simulate(25, [-4, 7.0], [0.0, 0.0], [3.0, 4.0]),
    "nobody at risk": Regression.simulate(4, [0, 0.0], [-2.0, 1.0], [1.0, 0.5])._replace(
        at_risk=np.zeros(4, bool)
    ),
}


def check_posterior(regression):
    mode, root = regression.laplace()
    axes = np.meshgrid(*[np.linspace(-12, 12, 161)] * len(mode))
    grid = mode + np.stack([axis.ravel() for axis in axes], axis=1) @ root.T
    weights = special.softmax(regression.log_density(grid))

    def moments(points):
        centred = points - mode
        return {"mean": centred, "products": centred[..., None] * centred[..., None, :]}

    # Starting in the posterior, any drift is the kernel's; the other test shows that it moves.
    starts = np.random.default_rng(0).choice(grid, 1000, p=weights)
    draws = regression.sample(starts, 300)
    assert (draws[:, -1] != draws[:, 150]).all()
    check_means(
        {name: value.mean(axis=1) for name, value in moments(draws).items()},
        {name: np.tensordot(weights, value, 1) for name, value in moments(grid).items()},
    )


@pytest.mark.parametrize("name", CASES)
def test_update_matches_quadrature(name):
    check_posterior(CASES[name])


def test_a_dropped_metropolis_test_is_caught():
    with planted(logistic, "update", lambda real: lambda *inputs: real(*inputs, exact=False)):
        check_posterior(CASES["nearly separated"])


def test_the_bare_series_is_caught():
    with planted(logistic, "_shortfall", lambda _: lambda z: (1 + 0 * z, 0 * z, 0 * z)):
        check_posterior(CASES["large logits"])


def test_many_learners_keep_acceptance_high_and_the_posterior_normal():
    regression = Regression.simulate(20_000, [-2.5, 1, -0.5, 0.3], np.zeros(4), np.ones(4))
    mode, root = regression.laplace()
    starts = mode + np.random.default_rng(1).normal(size=(24, 4)) @ root.T
    draws = regression.sample(starts, 150)
    # The design's plain proposal is down to 0.9 at 600 learners.
    assert (draws[:, 1:] != draws[:, :-1]).any(axis=2).mean() > 0.9
    # Laplace's error in these moments is of order 1/learners, far below the Monte Carlo error.
    white = np.linalg.solve(root, (draws - mode).mT)
    check_means({"covariance": white @ white.mT / 150}, {"covariance": np.eye(4)})
