from dataclasses import replace

import jax
import numpy as np
import pytest
from oracles import World, bits, keys, q_cells

from cdmjax.models.assemble import Specification, assemble

TIMES, ITEMS, LEARNERS, BATCH = 3, 6, 9, 3
COVARIATES = np.column_stack([np.ones(LEARNERS), np.linspace(-1, 2, LEARNERS)])
ANSWERS = np.random.default_rng(0).integers(-1, 2, (BATCH, TIMES, ITEMS, LEARNERS))
UNKNOWN = q_cells(*["??? " * ITEMS] * TIMES)


def stack(trees):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def pick(tree, index):
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], tree)


def step(model, key, parameters):
    return model.step(key, parameters)


def assert_same(found, expected):
    # A batch may order its float32 sums differently. Integers that differ fail at this tolerance.
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-4), found, expected)


@pytest.fixture(scope="module")
def models():
    return [assemble(answers, COVARIATES, UNKNOWN, Specification()) for answers in ANSWERS]


@pytest.fixture(scope="module")
def starts(models):
    return jax.jit(jax.vmap(models[0].init))(keys(0, BATCH))


def test_a_batch_of_chains_on_each_data_set_gives_what_single_calls_give(models, starts):
    chains = jax.vmap(step, (None, 0, 0))
    raw = keys(1, BATCH, BATCH)
    # Typed keys go in here and raw ones below, so the two kinds must agree as well.
    typed = jax.random.wrap_key_data(raw)
    together = jax.jit(jax.vmap(chains, (0, 0, None)))(stack(models), typed, starts)
    single = jax.jit(step)
    for data, chain in np.ndindex(BATCH, BATCH):
        alone = single(models[data], raw[data, chain], pick(starts, chain))
        assert_same(pick(together, (data, chain)), alone)


def test_init_takes_typed_keys(models, starts):
    assert_same(
        jax.jit(models[0].init)(jax.random.wrap_key_data(keys(0, BATCH)[1])), pick(starts, 1)
    )


def test_the_batched_step_lowers_for_cuda(models, starts):
    export = jax.export.export(jax.jit(jax.vmap(step)), platforms=["cuda"])
    exported = export(stack(models), keys(2, BATCH), starts)
    assert exported.platforms == ("cuda",)
    # By default a GPU rounds the operands of a product, which would bias the likelihoods.
    products = [line for line in exported.mlir_module().splitlines() if ".dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)


@pytest.mark.parametrize("structure", ["independent", "saturated"])
def test_the_likelihood_is_exact_and_survives_relabelling(structure):
    rng = np.random.default_rng(1)
    model = assemble(ANSWERS[0], COVARIATES, UNKNOWN, Specification(structure))
    parameters = jax.tree.map(np.asarray, jax.jit(jax.vmap(model.init))(keys(3, BATCH)))
    if structure == "saturated":
        shares = rng.dirichlet(np.ones(8), BATCH).astype(np.float32)
        parameters = replace(parameters, learning=replace(parameters.learning, shares=shares))
    # A cycle is not its own inverse, so it shows an order that is applied backwards.
    order = np.repeat(np.array([[1, 2, 0], [2, 0, 1], [0, 2, 1]], np.int32)[:, None], TIMES, axis=1)
    renamed = model.relabel(parameters, order)

    exact = World.of(parameters).log_likelihood(COVARIATES, ANSWERS[0] == 1, ANSWERS[0] >= 0)
    evidence = jax.jit(jax.vmap(lambda state: model.filter(state)[1].log_evidence.sum(axis=1)))
    np.testing.assert_allclose(evidence(parameters), exact, rtol=1e-5)
    np.testing.assert_allclose(evidence(renamed), exact, rtol=1e-5)
    for chain in range(BATCH):
        old, new = (bits(state.items.rows[chain], 3) for state in (parameters, renamed))
        np.testing.assert_array_equal(new, old[..., order[chain, 0]])
        assert_same(
            jax.jit(model.relabel)(pick(parameters, chain), order[chain]), pick(renamed, chain)
        )


def test_the_ratio_of_a_relabelling_is_that_of_the_paths_probabilities(models, starts):
    rng = np.random.default_rng(2)
    model, parameters = models[0], pick(starts, 0)
    order = np.array([[0, 1, 2], [1, 2, 0], [1, 0, 2]], np.int32)
    paths = rng.integers(0, 8, (TIMES, LEARNERS), dtype=np.int32)
    renamed = np.take_along_axis(bits(paths, 3), order[:, None], axis=2) @ [1, 2, 4]

    def log_probability(parameters, paths):
        initial, matrices = pick(World.of(stack([parameters])).chain(COVARIATES, TIMES), 0)
        learner, interval = np.arange(LEARNERS), np.arange(TIMES - 1)[:, None]
        moves = matrices[interval, learner, paths[:-1], paths[1:]]
        return np.log(initial[learner, paths[0]]).sum() + np.log(moves).sum()

    exact = log_probability(model.relabel(parameters, order), renamed)
    exact -= log_probability(parameters, paths)
    ratio = jax.jit(model.structure.regressions.log_ratio_of_relabelling)
    assert ratio(parameters.learning.coefficients, paths, order) == pytest.approx(exact, abs=1e-4)
