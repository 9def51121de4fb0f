import jax
import numpy as np
import pytest
from oracles import check_distribution, check_frequencies, keys, planted
from scipy import special, stats

from cdmjax.random import distributions

EXTREMES = np.array([2.0**-24, 1 - 2.0**-24], np.float32)


def test_normal_inverts_the_cdf_out_to_the_extreme_uniforms():
    uniforms = np.concatenate([EXTREMES, np.arange(1, 128, dtype=np.float32) / 128])
    expected = special.ndtri(uniforms.astype(float))
    np.testing.assert_allclose(distributions.normal(uniforms), expected, rtol=1e-5, atol=1e-6)


def log_gamma_cdf(shape):
    def cdf(x):
        # Where exp(x) is negligible or underflows, the series has one term.
        first_term = np.exp(np.minimum(shape * x - special.gammaln(shape + 1), 0))
        return np.where(x < -40, first_term, special.gammainc(shape, np.exp(x)))

    return cdf


def check_log_gamma():
    shapes = np.array([1e-4, 0.01, 0.5, 1, 2.5, 40, 1e4, 1e6], np.float32)
    draws = jax.jit(distributions.log_gamma)(keys(0), np.tile(shapes, (50_001, 1)))
    for shape, column in zip(shapes, np.asarray(draws).T, strict=True):
        check_distribution(column, log_gamma_cdf(float(shape)))


def test_log_gamma():
    check_log_gamma()


def test_a_gamma_from_too_wide_a_normal_is_caught():
    with planted(distributions, "normal", lambda real: lambda uniforms: 1.1 * real(uniforms)):
        check_log_gamma()


def test_log_gamma_returns_despite_a_nan_shape():
    draws = jax.jit(distributions.log_gamma)(keys(1), np.array([np.nan, 2], np.float32))
    assert np.isfinite(draws).tolist() == [False, True]


def check_dirichlet():
    shapes = np.array([0.3, 1, 2, 25], np.float32)
    draw = jax.jit(jax.vmap(lambda key: distributions.dirichlet(key, shapes)))
    shares = np.asarray(draw(keys(2, 20_000)), float)
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-6)
    # The stick-breaking ratios are Betas, which tests the dependence as well as the margins.
    for i in range(3):
        ratio = shares[:, i] / shares[:, i:].sum(axis=1)
        check_distribution(ratio, stats.beta(shapes[i], shapes[i + 1 :].sum()).cdf)


def test_dirichlet():
    check_dirichlet()


def test_a_dirichlet_with_shifted_shapes_is_caught():
    with planted(distributions, "log_gamma", lambda real: lambda key, a: real(key, a + 0.05)):
        check_dirichlet()


def sparse_weights(rng, categories):
    """Give weights with zeros scattered, at both ends, and filling a whole group."""
    weights = rng.exponential(size=categories).astype(np.float32)
    if categories > 2:
        weights[rng.random(categories) < 0.2] = 0
        weights[[0, 1, 2, -1]] = 0, 0.4, 1, 0
        weights[categories // 2 : categories // 2 + categories // 16 * 2] = 0
    return weights


def draw_categories(sampler, uniforms, weights):
    def block(uniforms):
        return sampler(uniforms, jax.numpy.broadcast_to(weights[:, None], (len(weights), 100)))

    return np.ravel(jax.jit(lambda rows: jax.lax.map(block, rows))(uniforms.reshape(-1, 100)))


def check_categorical(sampler, categories):
    rng = np.random.default_rng(categories)
    weights = sparse_weights(rng, categories)
    uniforms = np.clip(rng.random(80_000).astype(np.float32), *EXTREMES)
    # A zero weight could slip in only at the ends, or on the boundary between two categories.
    bounds = rng.choice(np.cumsum(weights) / weights.sum(), 66)
    edges = np.concatenate([EXTREMES, bounds, np.nextafter(bounds, 0), np.nextafter(bounds, 1)])
    drawn = draw_categories(sampler, np.concatenate([np.clip(edges, *EXTREMES), uniforms]), weights)
    assert weights[drawn[:200]].all()
    check_frequencies(drawn[200:], weights.astype(float))


@pytest.mark.parametrize("categories", [2, 4, 8, 16, 64, 128, 4096])
def test_categorical(categories):
    check_categorical(distributions.categorical, categories)


def test_categorical_reads_each_batch_and_column_apart():
    rng = np.random.default_rng(3)
    weights = (rng.random((2, 3, 32, 5)) * 10.0 ** rng.integers(-25, 25, 5)).astype(np.float32)
    uniforms = rng.random((2, 3, 5)).astype(np.float32)
    cdf = np.cumsum(weights, axis=2, dtype=float) / weights.sum(axis=2, keepdims=True, dtype=float)
    drawn = jax.jit(distributions.categorical)(uniforms, weights)
    np.testing.assert_array_equal(drawn, (cdf <= uniforms[:, :, None]).sum(axis=2))


def test_a_skewed_second_pass_is_caught():
    first_pass = distributions.categorical
    with planted(distributions, "categorical", lambda real: lambda u, w: real(u**1.1, w)):
        check_categorical(first_pass, 64)
