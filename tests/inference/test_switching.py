"""In a small sample names switch within a chain, and the tables must not blend the attributes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cdmjax

Q = np.array([(1, 0), (0, 1), (1, 1)] * 2 + [(1, 0), (0, 1)])
LEARNERS = 60


@pytest.fixture(scope="module")
def answers():
    rng = np.random.default_rng(2)
    held = rng.normal(size=(LEARNERS, 2)) + rng.normal(size=(LEARNERS, 1)) > 0
    return rng.random((LEARNERS, len(Q))) < np.where(~held @ Q.T == 0, 0.8, 0.2)


@pytest.fixture(scope="module")
def fit(answers):
    table = pd.DataFrame(answers.astype(int)).add_prefix("q").assign(learner=range(LEARNERS))
    return cdmjax.fit(cdmjax.read(table), attributes=2, draws=5000)


def test_every_draw_is_nearer_the_mean_q_than_its_mirror_image(fit):
    codes = fit.posterior["q"]["code"].to_numpy().reshape(-1, len(Q))
    cells = np.stack([codes & 1, codes >> 1], axis=-1)
    mean = cells.mean(axis=0)
    near, mirrored = (((x - mean) ** 2).sum(axis=(1, 2)) for x in (cells, cells[..., ::-1]))
    assert (near <= mirrored + 0.01).all()


def test_mastery_and_profiles_are_those_of_the_renamed_draws(fit, answers):
    draws = fit.posterior["posterior"]
    codes = fit.posterior["q"]["code"].to_numpy().reshape(-1, 1, len(Q))
    guess, slip = (draws[name].to_numpy().reshape(codes.shape) for name in ("guess", "slip"))
    start = expit(draws["initial"].to_numpy().reshape(-1, 1, 2))
    held = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    chance = np.where(np.arange(4)[:, None] & codes == codes, 1 - slip, guess)
    weights = np.exp(np.log(chance) @ answers.T + np.log1p(-chance) @ ~answers.T)
    weights *= np.where(held, start, 1 - start).prod(axis=-1)[..., None]
    # The fit draws paths for every fifth of each chain's 5,000 draws: 4,000 in all.
    exact = (weights / weights.sum(axis=1, keepdims=True))[::5].mean(axis=0)
    error = 0.5 / 4000**0.5
    found = fit.mastery()["probability"].to_numpy().reshape(LEARNERS, 2)
    np.testing.assert_allclose(found, exact.T @ held, atol=4.5 * error)
    sizes = fit.profiles()["learners"]
    np.testing.assert_allclose(sizes, exact.sum(axis=1), atol=4.5 * error * LEARNERS**0.5)
