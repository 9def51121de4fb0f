import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracles import (
    check_means,
    item_moments,
    keys,
    ordered_beta_integral,
    ordered_beta_moments,
    planted,
)
from scipy import special

from cdmjax.kernels import ordered_betas

SHAPES = {
    "flat": (1, 1, 1, 1),
    "Jeffreys": (0.5, 0.5, 0.5, 0.5),
    "ordinary": (21, 81, 91, 11),
    "never slipped": (3.5, 9.5, 40.5, 0.5),
    "useless": (52, 50, 50, 52),
    "barely reversed": (7, 5, 4, 8),
    "miskeyed": (401, 101, 51, 451),
    "miskeyed and hard": (61, 141, 25, 777),
    "miskeyed and easy": (481, 3, 90, 21),
}
TABLE = np.array(list(SHAPES.values()), float).T


def test_log_beta():
    sizes = np.array([1e-3, 0.1, 0.5, 1, 2.5, 10, 333, 1e4, 1e6], np.float32)
    a, b = np.meshgrid(sizes, sizes)
    exact = special.betaln(a.astype(float), b.astype(float))
    # Rounding a/n to float32 moves a·log(a/n) by a·ε.
    bound = 4 * np.finfo(np.float32).eps * (a + b + np.abs(exact) + 8)
    np.testing.assert_array_less(np.abs(jax.jit(ordered_betas.log_beta)(a, b) - exact), bound)


def offers(table, size):
    """Give proposals as (size, items), their log importance, and the log mass."""

    @jax.jit
    def run(table):
        shapes = ordered_betas.Shapes(*jnp.broadcast_to(table[:, None], (4, size, table.shape[1])))
        low, high = ordered_betas.propose(keys(0), shapes)
        log_mass = ordered_betas.log_mass(ordered_betas.Shapes(*table))
        return low, high, ordered_betas.log_importance(shapes, low, high), log_mass

    return [np.asarray(part, float) for part in run(table)]


def check_weighted_proposals():
    """Mass × importance × proposal must be the target, in its total as well as in its shape."""
    low, high, log_importance, log_mass = offers(TABLE, 100_000)
    weight = np.exp(log_importance + log_mass - ordered_beta_integral(*TABLE))
    moments = item_moments(low[:, None], 1 - high[:, None])
    # An ordinary item's weight is constant, so its only error is that of `log_mass` in float32.
    check_means({"total": weight}, {"total": 1}, np.finfo(np.float32).eps * TABLE.sum(axis=0))
    weighted = {name: weight * value for name, value in moments.items()}
    check_means(weighted, ordered_beta_moments(*TABLE))


def test_weighted_proposals_give_the_truncated_integrals():
    check_weighted_proposals()


def test_a_ridge_without_its_importance_is_caught():
    def fault(real):
        return lambda *inputs: jnp.where(real(*inputs) > -jnp.inf, 0, -jnp.inf)

    with planted(ordered_betas, "log_importance", fault):
        check_weighted_proposals()


@pytest.fixture(scope="module")
def least_acceptance():
    """Give each item's chance of leaving the stickiest of a grid of ordered pairs."""
    low, high = (0.02 + 0.04 * index[:, None] for index in np.triu_indices(25, 1))
    standing = jax.jit(ordered_betas.log_importance)(ordered_betas.Shapes(*TABLE), low, high)
    log_ratio = offers(TABLE, 4000)[2] - np.max(standing, axis=0)
    return dict(zip(SHAPES, np.exp(np.minimum(log_ratio, 0)).mean(axis=0), strict=True))


@pytest.mark.parametrize("name", SHAPES)
def test_no_state_freezes_the_update(least_acceptance, name):
    # An independence sampler forgets its start in about 1/acceptance sweeps.
    assert least_acceptance[name] > 0.05
