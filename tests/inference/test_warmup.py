"""Every chain, not the best one, must find the paper's Q from a cold start."""

import jax
import numpy as np
import pytest

import cdmjax
from cdmjax.inference import labels, runs, warmup
from cdmjax.inference.block import Plan
from cdmjax.inference.engine import Engine, select, stack
from cdmjax.kernels.profiles import unpack
from cdmjax.models.assemble import Specification, assemble


def data_sets(density, count):
    population = cdmjax.Population.of_paper(600, 18, density)
    samples = [jax.device_get(population.draw(jax.random.key(seed))) for seed in range(count)]
    models = [
        assemble(
            sample.responses,
            np.c_[np.ones(600), sample.covariates],
            np.full_like(sample.q, -1),
            Specification(loss="none"),
        )
        for sample in samples
    ]
    keys = [warmup.chain_keys(np.random.SeedSequence(seed), 4) for seed in range(count)]
    return stack(samples), stack(models), np.array(keys)


@pytest.mark.parametrize("density", ["sparse", "dense"])
def test_every_chain_finds_q_under_one_relabelling(density):
    samples, models, keys = data_sets(density, 4)
    engine = Engine(models)
    chains, _ = warmup.search(engine, keys)
    chains, run = runs.run(engine, warmup.settle(engine, chains, 100), Plan(100))
    truth = samples.mastery[:, None].astype(float)
    order = labels.align(run.mastery, truth, np.ones((1, 3, 3), bool))
    run = runs.relabel(engine.model, run, order)
    q = unpack(run.parameters.items.rows, 3).mean(axis=2).mT > 0.5
    assert (q == samples.q[:, None]).mean(axis=(2, 3, 4)).min() >= 0.98
    assert ((run.mastery > 0.5) == truth).mean(axis=(2, 3, 4)).min() > 0.97


def test_a_data_set_warms_up_the_same_in_any_batch():
    _, models, keys = data_sets("dense", 3)

    def warm(part):
        engine = Engine(select(models, part))
        chains, searched = warmup.search(engine, keys[part])
        return warmup.settle(engine, chains, np.array([30, 300, 10])[part]), searched

    together = warm(np.s_[:])
    for index in range(3):
        part = np.s_[index : index + 1]
        jax.tree.map(np.testing.assert_array_equal, warm(part), select(together, part))
