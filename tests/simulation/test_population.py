from dataclasses import replace

import jax
import numpy as np
import pandas as pd
from scenes import SHARED, needs_shared
from scipy.special import expit

import cdmjax
from cdmjax.simulation import paper
from cdmjax.simulation.files import tables


def test_a_sample_follows_its_parameters():
    population = cdmjax.Population.of_paper(20_000, 6, "dense")
    population = replace(population, loss=population.gain - 1, missing=0.25)
    sample = jax.device_get(population.draw(jax.random.key(0)))
    truth, held = sample.parameters, sample.mastery
    rows = np.c_[np.ones(20_000), sample.covariates]
    initial, gain, loss = (expit(truth[name] @ rows.T) for name in ("initial", "gain", "loss"))
    chance = np.concatenate([initial[None], np.where(held[:-1], 1 - loss, gain)])
    scores = (held - chance) @ rows / np.sqrt((chance * (1 - chance)) @ rows**2)
    assert abs(scores).max() < 4

    seen, able = sample.responses >= 0, sample.q @ ~held == 0
    assert abs(seen.mean() - 0.75) < 4 * np.sqrt(0.25 * 0.75 / seen.size)
    for group, right in (able, 1 - truth["slip"]), (~able, truth["guess"]):
        size = (seen & group).sum(axis=2)
        share = ((sample.responses == 1) & group).sum(axis=2) / size
        assert abs((share - right) / np.sqrt(right * (1 - right) / size)).max() < 4
    assert len(tables(sample)["responses"]) == seen.sum()


@needs_shared
def test_the_design_is_the_papers():
    folder = SHARED / "papers" / "dynamic"
    for (items, density), rows in pd.read_csv(folder / "true_q.csv").groupby(["items", "density"]):
        q = cdmjax.Population.of_paper(1, items, density).q
        np.testing.assert_array_equal(q.reshape(-1, 3), rows[["A1", "A2", "A3"]])
    coefficients = pd.read_csv(folder / "true_coefficients.csv").iloc[:, 3:]
    np.testing.assert_array_equal(np.vstack([paper.INITIAL, *paper.GAIN]), coefficients)
