"""Exact answers in NumPy float64, and Monte Carlo checks against them.

Nothing here imports the package. Bit k of a profile, or of a row of Q, is attribute k.
"""

import itertools
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import jax
import numpy as np
import pytest
from scipy import special, stats

FALSE_ALARM = 1e-4
"""The chance that one check fails a correct sampler, if a change to it reshuffles the draws."""


class Disagreement(AssertionError):
    """Draws differ from the exact answer by more than Monte Carlo error allows."""


def require(condition, message):
    if not condition:
        raise Disagreement(message)


def check_scores(scores, freedom=np.inf):
    """Bound named t statistics, with Bonferroni's correction for their number."""
    limit = stats.t.isf(FALSE_ALARM / 2 / sum(map(np.size, scores.values())), freedom)
    beyond = {name: np.round(t, 1) for name, t in scores.items() if not np.all(np.abs(t) < limit)}
    require(not beyond, f"more than {limit:.1f} standard errors off: {beyond}")


def check_means(samples, expected, rounding=1e-12):
    """Compare named means with exact ones. The first axis holds independent replicates.

    `rounding` stands in for the standard error of a quantity that does not vary.
    """
    scores = {}
    for name, exact in expected.items():
        sample = np.asarray(samples[name], float)
        error = sample.std(axis=0, ddof=1) / np.sqrt(len(sample))
        scores[name] = (sample.mean(axis=0) - exact) / np.maximum(error, rounding)
    check_scores(scores, len(sample) - 1)


def check_distribution(draws, cdf):
    """Test independent draws by Kolmogorov and Smirnov."""
    chance = stats.kstest(np.asarray(draws, float).ravel(), cdf).pvalue
    require(chance > FALSE_ALARM, f"Kolmogorov-Smirnov p = {chance:.2g}")


def check_frequencies(draws, weights):
    """Test independent categories by χ², and that none of weight zero occurs."""
    observed = np.bincount(np.ravel(draws), minlength=len(weights))
    require(len(observed) == len(weights), "a category is out of range")
    require(not observed[weights == 0].any(), "an impossible category was drawn")
    expected = observed.sum() * weights / weights.sum()
    # χ² needs large cells, so the rare ones join the least of the others.
    large = np.flatnonzero(expected >= 20)
    cell = np.where(expected >= 20, np.arange(len(weights)), large[expected[large].argmin()])
    observed, expected = (np.bincount(cell, part)[large] for part in (observed, expected))
    chance = stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), max(len(large) - 1, 1))
    require(chance > FALSE_ALARM, f"chi-squared p = {chance:.2g}")


@contextmanager
def planted(owner, name, fault, *, traced=True):
    """Replace an attribute by `fault(original)`, and demand that the check inside fails.

    A fault in traced code must neither miss nor outlive JAX's caches. Others can keep them.
    """
    forget = jax.clear_caches if traced else lambda: None
    forget()
    try:
        with mock.patch.object(owner, name, fault(getattr(owner, name))):  # noqa: SIM117
            with pytest.raises(Disagreement):
                yield
    finally:
        forget()


def keys(seed, *shape):
    """Give raw keys from a generator that shares nothing with the one under test."""
    return np.random.default_rng(seed).integers(0, 2**32, (*shape, 2), dtype=np.uint32)


def run_chains(step, starts, steps, seed):
    """Iterate `step(key, state)` from each start. The states come back as (chains, steps, ...)."""

    def chain(start, keys):
        return jax.lax.scan(lambda state, key: (step(key, state),) * 2, start, keys)[1]

    chains = len(jax.tree.leaves(starts)[0])
    states = jax.jit(lambda *inputs: jax.lax.map(lambda one: chain(*one), inputs))(
        starts, keys(seed, chains, steps)
    )
    return jax.tree.map(np.asarray, states)


def bits(codes, attributes):
    """Spell out codes along a new last axis."""
    return np.asarray(codes)[..., None] // 2 ** np.arange(attributes) % 2


def q_cells(*times):
    """Read a Q such as "10 ?1 ??", with a word for each item and ? for a blank."""
    value = {"0": 0, "1": 1, "?": -1}
    return np.array([[[value[cell] for cell in row] for row in time.split()] for time in times])


def can_solve(rows, attributes):
    """Mark the classes that hold all of each row's attributes, as (..., items, classes)."""
    classes = bits(np.arange(2**attributes), attributes)
    return bits(rows, attributes) @ (1 - classes).T == 0


def class_chances(mastery):
    """Turn independent chances (..., attributes) into chances of classes."""
    chances = np.ones((*mastery.shape[:-1], 1))
    for chance in np.moveaxis(mastery, -1, 0)[..., None]:
        chances = np.concatenate([chances * (1 - chance), chances * chance], axis=-1)
    return chances


def transition_matrix(gain, loss):
    """Turn chances (..., attributes) into a matrix (..., class before, class after)."""
    held = bits(np.arange(2 ** gain.shape[-1]), gain.shape[-1])
    return class_chances(np.where(held, 1 - loss[..., None, :], gain[..., None, :]))


def path_weights(initial, matrices, likelihoods):
    """Give one learner's P(path, answers) for every path, with an axis for each time."""
    weights = np.empty((len(initial),) * len(likelihoods))
    for path in np.ndindex(weights.shape):
        moves = [matrices[t][pair] for t, pair in enumerate(itertools.pairwise(path))]
        fits = [likelihoods[t][profile] for t, profile in enumerate(path)]
        weights[path] = initial[path[0]] * np.prod(moves) * np.prod(fits)
    return weights


def valid_qs(cells):
    """List every filling of one time's cells (items, attributes), as rows of codes.

    No filled row is empty, and each attribute has three items and one single-attribute item,
    except where no filling at all could give it that.
    """
    attributes = cells.shape[1]
    spelt = bits(np.arange(2**attributes), attributes)
    options = []
    for row in cells:
        fits = ((spelt == row) | (row < 0)).all(axis=1)
        options.append(np.flatnonzero(fits & (spelt.any(axis=1) | (row >= 0).all())))
    qs = np.array(list(itertools.product(*options)))
    needs = bits(qs, attributes)
    alone = needs * (needs.sum(axis=2, keepdims=True) == 1)
    met = np.concatenate([needs.sum(axis=1) >= 3, alone.any(axis=1)], axis=1)
    return qs[(met | ~met.any(axis=0)).all(axis=1)]


def q_distribution(q, density_prior, log_likelihood=None):
    """Give P(θ), on nodes, and for each time its valid Qs with P(Q | θ) as (nodes, Qs).

    The constraints truncate the joint prior of θ and Q. Gauss-Jacobi quadrature is exact here,
    as the weight of a Q is a polynomial in θ. `log_likelihood` is (times, items, rows).
    """
    nodes, mass = special.roots_sh_jacobi(24, sum(density_prior) - 1, density_prior[0])
    times = []
    for time, cells in enumerate(q):
        qs = valid_qs(cells)
        ones = (bits(qs, q.shape[2]) * (cells < 0)).sum(axis=(1, 2))
        zeros = (cells < 0).sum() - ones
        log_weight = np.outer(np.log(nodes), ones) + np.outer(np.log1p(-nodes), zeros)
        if log_likelihood is not None:
            log_weight += log_likelihood[time][np.arange(len(cells)), qs].sum(axis=1)
        weight = np.exp(log_weight - log_weight.max())
        mass = mass * weight.sum(axis=1)
        times.append((qs, weight / weight.sum(axis=1, keepdims=True)))
    return nodes, mass / mass.sum(), times


def ordered_beta_integral(a, b, c, d):
    """Give log ∬ low^(a−1) (1−low)^(b−1) high^(c−1) (1−high)^(d−1) over 0 < low < high < 1."""
    a, b, c, d = (np.asarray(shape, float)[..., None] for shape in (a, b, c, d))
    # With high = sin², shapes down to ½ leave a bounded integrand.
    width = np.pi / 2 / 1500
    angle = width * (np.arange(1500) + 0.5)
    with np.errstate(divide="ignore"):
        inner = np.log(special.betainc(a, b, np.sin(angle) ** 2)) + special.betaln(a, b)
    outer = (2 * c - 1) * np.log(np.sin(angle)) + (2 * d - 1) * np.log(np.cos(angle))
    return special.logsumexp(inner + outer, axis=-1) + np.log(2 * width)


def ordered_beta_moments(a, b, c, d):
    """Give the first two moments of guess = low and of slip = 1 − high."""
    raised = {
        "guess": (a + 1, b, c, d),
        "guess²": (a + 2, b, c, d),
        "slip": (a, b, c, d + 1),
        "slip²": (a, b, c, d + 2),
    }
    total = ordered_beta_integral(a, b, c, d)
    return {name: np.exp(ordered_beta_integral(*shapes) - total) for name, shapes in raised.items()}


def item_moments(guess, slip):
    """Average (chains, steps, ...) within chains, to match `ordered_beta_moments`."""
    guess, slip = np.asarray(guess, float), np.asarray(slip, float)
    powers = {"guess": guess, "guess²": guess**2, "slip": slip, "slip²": slip**2}
    return {name: power.mean(axis=1) for name, power in powers.items()}


class World(NamedTuple):
    """The parameters of the dynamic DINA model. Every array has a leading axis of replicates."""

    rows: np.ndarray  # (replicates, 1 or times, items), as are guess and slip
    guess: np.ndarray
    slip: np.ndarray
    coefficients: np.ndarray  # (replicates, stages, attributes, terms): initial, gains, losses
    shares: np.ndarray | None  # these replace the initial regression

    def chain(self, covariates, times):
        """Give P(first class) and the transition matrices, for each replicate and learner."""
        chances = special.expit(covariates @ np.asarray(self.coefficients, float).mT)
        if self.shares is None:
            initial, chances = class_chances(chances[:, 0]), chances[:, 1:]
        else:
            initial = np.repeat(np.asarray(self.shares, float)[:, None], len(covariates), axis=1)
        gain, loss = chances[:, : times - 1], chances[:, times - 1 :]
        return initial, transition_matrix(gain, loss if loss.size else 0 * gain)

    def success(self, times):
        """Give P(right) as (replicates, times, items, classes)."""
        able = can_solve(self.rows, self.coefficients.shape[2])
        guess, slip = (np.asarray(part, float)[..., None] for part in (self.guess, self.slip))
        chance = np.where(able, 1 - slip, guess)
        return np.broadcast_to(chance, (len(chance), times, *chance.shape[2:]))

    def simulate(self, rng, covariates, seen):
        """Draw paths (replicates, times, learners), and which seen answers are right."""
        initial, matrices = self.chain(covariates, len(seen))
        path = [choose(rng, initial)]
        for matrix in matrices.swapaxes(0, 1):
            path.append(
                choose(rng, np.take_along_axis(matrix, path[-1][..., None, None], 2)[:, :, 0])
            )
        paths = np.stack(path, axis=1)
        chance = np.take_along_axis(self.success(len(seen)), paths[:, :, None], axis=3)
        return paths, seen & (rng.random(chance.shape) < chance)

    def log_likelihood(self, covariates, right, seen):
        """Give log P(a time's answers | earlier ones) as (replicates, times), by dense matrices."""
        belief, matrices = self.chain(covariates, len(seen))
        success = self.success(len(seen))
        fit = np.exp(right.mT @ np.log(success) + (seen & ~right).mT @ np.log1p(-success))
        evidence = []
        for time in range(len(seen)):
            if time:
                belief = (belief[:, :, None] @ matrices[:, time - 1])[:, :, 0]
            belief = belief * fit[:, time]
            evidence.append(belief.sum(axis=2))
            belief /= evidence[-1][..., None]
        return np.log(evidence).sum(axis=2).T

    @classmethod
    def of(cls, parameters):
        """Read a batch of the sampler's states."""
        items, learning = jax.tree.map(np.asarray, (parameters.items, parameters.learning))
        return cls(items.rows, items.guess, items.slip, learning.coefficients, learning.shares)


def choose(rng, chances):
    """Draw an index along the last axis."""
    bounds = chances.cumsum(axis=-1)
    return (rng.random((*chances.shape[:-1], 1)) * bounds[..., -1:] > bounds).sum(axis=-1)


def coefficient_priors(specification, times, terms):
    """Give the means and standard deviations of the coefficients, each as (stages, 1, terms)."""
    processes = ["initial"] * (specification.structure == "independent") + ["gain"] * (times - 1)
    processes += ["loss"] * (times - 1) * (specification.loss == "soft")
    kinds = ["intercept"] + ["slope"] * (terms - 1)
    table = [getattr(specification.priors, f"{p}_{kind}") for p in processes for kind in kinds]
    return np.moveaxis(np.reshape(table, (len(processes), 1, terms, 2)), -1, 0)
