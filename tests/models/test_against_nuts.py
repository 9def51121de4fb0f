"""One posterior, against NumPyro's NUTS on the likelihood with the attributes summed out."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from oracles import (
    World,
    bits,
    can_solve,
    check_scores,
    coefficient_priors,
    keys,
    planted,
    q_cells,
)

from cdmjax.models import assemble as assembly
from cdmjax.models.assemble import Specification, assemble
from cdmjax.priors import Priors

TIMES, ITEMS, LEARNERS = 2, 5, 80
Q = q_cells("10 01 10 01 11", "10 01 11 10 01")
SPECIFICATION = Specification(priors=Priors(guess=(2, 6), slip=(2, 8), gain_slope=(0.3, 0.8)))
MEAN, SD = coefficient_priors(SPECIFICATION, TIMES, 2)
ROWS = Q @ [1, 2]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    covariates = np.column_stack([np.ones(LEARNERS), rng.normal(size=LEARNERS)])
    seen = rng.random((TIMES, ITEMS, LEARNERS)) < 0.9
    seen[0, :, :8] = seen[1, :, -8:] = False
    guess, slip = rng.uniform(0.08, 0.25, (2, 1, TIMES, ITEMS))
    truth = World(ROWS[None], guess, slip, rng.normal(MEAN, SD / 2, (1, 3, 2, 2)), None)
    return covariates, truth.simulate(rng, covariates, seen)[1][0], seen


def constrain(free):
    """Map the plane onto guess + slip < 1, whose Jacobian is the product of the three parts."""
    return jax.nn.softmax(jnp.concatenate([free, jnp.zeros_like(free[..., :1])], axis=-1))


@pytest.fixture(scope="module")
def reference(data):
    covariates, right, seen = data
    held, able, priors = bits(np.arange(4), 2), can_solve(ROWS, 2), SPECIFICATION.priors

    def potential(state):
        free, coefficients = state
        parts = constrain(free)
        guess, slip = parts[..., 0], parts[..., 1]
        success = jnp.where(able, 1 - slip[..., None], guess[..., None])
        fit = jnp.exp(right.mT @ jnp.log(success) + (seen & ~right).mT @ jnp.log1p(-success))
        initial, gain, loss = jax.nn.sigmoid(covariates @ coefficients.mT)[:, :, None]
        first = jnp.where(held, initial, 1 - initial).prod(axis=-1)
        mastery = jnp.where(held, 1 - loss, gain)[:, :, None]
        move = jnp.where(held, mastery, 1 - mastery).prod(axis=-1)
        return -(
            jnp.log(jnp.einsum("na,nab,nb->n", first * fit[0], move, fit[1])).sum()
            + jax.scipy.stats.beta.logpdf(guess, *priors.guess).sum()
            + jax.scipy.stats.beta.logpdf(slip, *priors.slip).sum()
            + jax.scipy.stats.norm.logpdf(coefficients, MEAN, SD).sum()
            + jnp.log(parts).sum()
        )

    nuts = MCMC(NUTS(potential_fn=potential), num_warmup=500, num_samples=5000, progress_bar=False)
    start = (jnp.full((TIMES, ITEMS, 2), -1.0), jnp.zeros((3, 2, 2)))
    nuts.run(jax.random.key(0), init_params=start, extra_fields=["diverging"])
    assert not nuts.get_extra_fields()["diverging"].any()
    free, coefficients = nuts.get_samples()
    parts = np.asarray(constrain(free))
    return {"guess": parts[..., 0], "slip": parts[..., 1], "coefficients": np.asarray(coefficients)}


@jax.jit
def sample(model, first_key, keys):
    def step(parameters, key):
        return (model.step(key, parameters)[0],) * 2

    return jax.lax.scan(step, model.init(first_key), keys)[1]


def estimate(chain):
    """Give the mean of one chain, and its squared Monte Carlo error."""
    return chain.mean(axis=0), chain.var(axis=0) / effective_sample_size(chain[None])


def check_posterior(data, reference):
    covariates, right, seen = data
    model = assemble(np.where(seen, right, -1), covariates, Q, SPECIFICATION)
    draws = World.of(sample(model, keys(0), keys(1, 21_000)))
    scores = {}
    for name, theirs in reference.items():
        centre = theirs.mean(axis=0, dtype=float)
        for power in (1, 2):
            chains = (getattr(draws, name)[1000:], theirs)
            means, variances = zip(*(estimate((x - centre) ** power) for x in chains), strict=True)
            scores[f"{name}^{power}"] = (means[0] - means[1]) / np.sqrt(sum(variances))
    check_scores(scores)


def test_the_posterior_is_that_of_nuts(data, reference):
    check_posterior(data, reference)


def test_missing_answers_scored_as_wrong_are_caught(data, reference):
    def fault(real):
        return lambda right, seen: real(right, np.ones_like(seen))

    with planted(assembly.Responses, "of", fault, traced=False):
        check_posterior(data, reference)


def test_an_ignored_prior_is_caught(data, reference):
    def fault(real):
        return lambda mean, precision: real(0 * mean, precision)

    with planted(assembly.logistic, "Normal", fault, traced=False):
        check_posterior(data, reference)
