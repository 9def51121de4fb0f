import jax.numpy as jnp
import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from cdmjax.inference.convergence import modal_rows
from cdmjax.inference.diagnostics import diagnose


@pytest.mark.parametrize("as_array", [np.asarray, jnp.asarray])
@pytest.mark.parametrize("length", [600, 601])
def test_rhat_and_ess_are_those_of_arviz(as_array, length):
    rng = np.random.default_rng(0)
    kinds = [lfilter([1], [1, -rho], rng.normal(size=(4, length))) for rho in (-0.3, 0, 0.5, 0.9)]
    wider, skewed = kinds[1] * np.array([[1], [1], [1], [3]]), np.exp(kinds[2])
    draws = np.stack([*kinds, wider, skewed], axis=-1).astype(np.float32)
    rhat, ess = diagnose(as_array(draws[None]))
    axes = {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(rhat[0], array_stats.rhat(draws, **axes), rtol=2e-4)
    np.testing.assert_allclose(ess[0], array_stats.ess(draws, method="bulk", **axes), rtol=2e-3)


def test_chains_that_stand_apart_or_still_fail():
    noise = np.random.default_rng(0).normal(size=(4, 500))
    places = np.arange(4.0)[:, None]
    rhat, ess = diagnose(np.stack([noise + places, 0 * noise + places], axis=-1)[None])
    assert (rhat > 1.4).all()
    assert (ess < 20).all()


@pytest.mark.parametrize("as_array", [np.asarray, jnp.asarray])
def test_the_modal_row_pools_chains(as_array):
    rows = np.random.default_rng(0).integers(1, 6, (2, 3, 11, 2, 4), dtype=np.int32)
    rows[1, :, :, 0, 0] = 7
    pooled = rows.reshape(2, 33, 2, 4)
    expected = np.apply_along_axis(lambda draws: np.bincount(draws).argmax(), 1, pooled)
    np.testing.assert_array_equal(modal_rows(as_array(rows)), expected)
