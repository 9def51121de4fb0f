"""`Dina.update` against enumeration of every valid Q, with guess, slip and θ integrated out."""

from typing import NamedTuple

import jax
import numpy as np
import pytest
from oracles import (
    can_solve,
    check_means,
    item_moments,
    keys,
    ordered_beta_integral,
    ordered_beta_moments,
    planted,
    q_cells,
    q_distribution,
    require,
    run_chains,
)
from scipy import special

from cdmjax.kernels import ordered_betas, q_rows
from cdmjax.kernels.responses import Counts
from cdmjax.models.assemble import Specification, assemble
from cdmjax.priors import Priors

CHAINS, WARMUP, STEPS = 150, 300, 400
LOPSIDED = Priors(guess=(1, 3), slip=(1.5, 2), density=(2, 5))
JEFFREYS = Priors(guess=(0.5, 0.5), slip=(0.5, 0.5), density=(0.5, 0.5))


class Case(NamedTuple):
    q: np.ndarray
    right: np.ndarray
    seen: np.ndarray
    priors: Priors
    tie_items: bool = False


def weak(q, times, priors, *, absent=None, tie_items=False):
    """Give so few answers that many Qs stay likely, with the last item keyed the wrong way."""
    rng = np.random.default_rng(q.size)
    _, items, attributes = q.shape
    seen = rng.integers(1, 5, (times, 2**attributes, items))
    able = can_solve(rng.integers(1, 2**attributes, items), attributes).T
    chance = np.where(able, 0.65, 0.35)
    chance[:, -1] = np.where(able[:, -1], 0.1, 0.8)
    if absent:
        seen[absent[0], :, absent[1]] = 0
    return Case(q, rng.binomial(seen, chance), seen, priors, tie_items)


def miskeyed(q, class_sizes=(50, 50, 100, 800)):
    """On the last two items, masters do worse than the rest."""
    seen = np.tile(np.array(class_sizes)[:, None], (1, 1, 6))
    able = can_solve([1, 2, 1, 2, 3, 3], 2).T
    chance = np.where(able, [0.9] * 4 + [0.1, 0.03], [0.2] * 4 + [0.8, 0.3])
    return Case(q, np.round(seen * chance), seen, Priors())


CASES = {
    "by time": weak(q_cells("?? " * 6, "00 " + "?? " * 5), 2, LOPSIDED, absent=(1, 0)),
    "three attributes": weak(q_cells("??? " * 6), 1, Priors()),
    "tied items": weak(q_cells("?? " * 5), 2, JEFFREYS, absent=(0, 1), tie_items=True),
    "tied Q": weak(q_cells("?? " * 5), 3, LOPSIDED, absent=(1, 2)),
    "partial": weak(q_cells("1000 ?1?0 0??? 11?? ???1 ?0?? 0001 ????"), 1, LOPSIDED),
    "miskeyed, Q known": miskeyed(q_cells("10 01 10 01 11 11")),
    # With few answers the proposal is furthest from the target, and its test matters most.
    "miskeyed, few answers": miskeyed(q_cells("10 01 10 01 11 11"), (1, 1, 1, 3)),
    "miskeyed, Q unknown": miskeyed(q_cells("10 01 ?? ?? ?? ??")),
    # In these two, no valid Q differs from another in just one row.
    "tight": weak(q_cells("?? ?? ?? ??"), 1, Priors()),
    "tight-partial": weak(q_cells("11 11 11 ?? ??"), 1, Priors()),
}


def exact_posterior(case):
    """Give P(row) as (times of Q, items, rows), and the moments of guess, slip and θ."""
    attributes, priors = case.q.shape[2], case.priors
    able = can_solve(np.arange(2**attributes), attributes)
    right, wrong = case.right.mT, (case.seen - case.right).mT
    if case.tie_items:
        right, wrong = right.sum(axis=0, keepdims=True), wrong.sum(axis=0, keepdims=True)
    shapes = (
        priors.guess[0] + right @ ~able.T,
        priors.guess[1] + wrong @ ~able.T,
        priors.slip[1] + right @ able.T,
        priors.slip[0] + wrong @ able.T,
    )
    log_likelihood = ordered_beta_integral(*shapes)
    if len(case.q) == 1:
        log_likelihood = log_likelihood.sum(axis=0, keepdims=True)
    nodes, mass, times = q_distribution(case.q, priors.density, log_likelihood)
    rows = np.array([np.tensordot(mass @ p, np.eye(len(able))[qs], 1) for qs, p in times])
    moments = ordered_beta_moments(*shapes)
    return rows, {name: (rows * value).sum(axis=2) for name, value in moments.items()}, mass @ nodes


def check_update(case):
    present = case.seen.any(axis=1)
    specification = Specification(tie_items=case.tie_items, priors=case.priors)
    model = assemble(present[..., None] - 1, np.ones((1, 1)), case.q, specification)
    counts = Counts(jax.numpy.float32(case.right), jax.numpy.float32(case.seen))
    starts = jax.jit(jax.vmap(lambda key: model.init(key).items))(keys(0, CHAINS))
    states = run_chains(
        lambda key, items: model.measurement.update(key, items, counts), starts, WARMUP + STEPS, 1
    )
    assert (states.guess < 1 - states.slip).all()
    kept = jax.tree.map(lambda part: part[:, WARMUP:], states)

    rows, moments, density = exact_posterior(case)
    visits = (kept.rows[..., None] == np.arange(rows.shape[2])).mean(axis=1)
    require(not visits[:, rows == 0].any(), "a row that no valid Q has")
    # The share of a row that is seldom visited, or seldom left, is far from normal.
    common = (rows > 0.02) & (rows < 0.98)
    present = present.any(axis=0, keepdims=True) if case.tie_items else present
    found = {name: part[:, present] for name, part in item_moments(kept.guess, kept.slip).items()}
    expected = {name: part[present] for name, part in moments.items()}
    if (case.q < 0).any():
        found |= {"rows": visits[:, common], "θ": special.expit(kept.density_logit).mean(axis=1)}
        expected |= {"rows": rows[common], "θ": density}
    check_means(found, expected)


@pytest.mark.parametrize("name", CASES)
def test_update_matches_enumeration(name):
    check_update(CASES[name])


def unweighted_ridge(real):
    return lambda *inputs: jax.numpy.where(real(*inputs) > -np.inf, 0.0, -np.inf)


def flat_density(real):
    return lambda key, rows, pattern, prior: real(key, rows, pattern, np.ones(2, np.float32))


@pytest.mark.parametrize(
    ("owner", "name", "fault", "case"),
    [
        (ordered_betas, "log_importance", unweighted_ridge, "miskeyed, few answers"),
        (q_rows, "admit", lambda _: lambda rows, offer, pattern: offer.rows, "tied Q"),
        (q_rows, "draw_density_logit", flat_density, "tied Q"),
    ],
    ids=["no Metropolis correction", "no constraints", "no prior on density"],
)
def test_a_planted_error_is_caught(owner, name, fault, case):
    with planted(owner, name, fault):
        check_update(CASES[case])
