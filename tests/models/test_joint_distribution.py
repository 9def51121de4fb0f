"""Geweke's test of the whole sampler, on many short independent chains.

Each chain starts at a draw from the prior, then alternates simulating answers and one sweep. If
the sweep keeps the posterior, then parameters, paths and answers keep their joint distribution in
every round. So we compare them with fresh draws from it, and the chains give i.i.d. errors.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
import pytest
from oracles import (
    World,
    bits,
    can_solve,
    check_means,
    choose,
    coefficient_priors,
    keys,
    planted,
    q_cells,
    q_distribution,
)
from scipy import special

from cdmjax.kernels.responses import Responses
from cdmjax.models import assemble as assembly
from cdmjax.models import q_pattern
from cdmjax.models.assemble import Specification, assemble
from cdmjax.models.measurement.dina import Items
from cdmjax.models.model import Parameters
from cdmjax.models.structure.base import Learning
from cdmjax.models.structure.regressions import Regressions
from cdmjax.priors import Priors

CHAINS, ROUNDS, LEARNERS = 1500, 12, 7

# No two priors are alike, so that none can stand in for another.
DISTINCT = Priors(
    guess=(1, 5),
    slip=(1.5, 6),
    density=(2, 4),
    profiles=0.6,
    initial_intercept=(0.3, 1.2),
    initial_slope=(0.5, 0.8),
    gain_intercept=(-0.8, 0.9),
    gain_slope=(-0.2, 1.1),
    loss_intercept=(-1.5, 1),
    loss_slope=(0.2, 0.6),
)
JEFFREYS = replace(DISTINCT, guess=(0.5, 0.5), slip=(0.5, 0.5), density=(0.5, 0.5), profiles=0.5)


class Design(NamedTuple):
    q: np.ndarray
    seen: np.ndarray
    covariates: np.ndarray
    specification: Specification


def with_gaps(q, times, specification):
    rng = np.random.default_rng(0)
    seen = rng.random((times, q.shape[1], LEARNERS)) < 0.85
    if times > 1:
        seen[0, :, 0] = False  # joins late
        seen[1:, :, 1] = False  # drops out
        seen[1, :, 2] = False  # misses one time
        seen[0, 0] = False  # nobody sees this item at first
    seen &= (q != 0).any(axis=2)[..., None]
    covariates = np.column_stack([np.ones(LEARNERS), rng.normal(0.3, 1, LEARNERS)])
    return Design(q, seen, covariates, specification)


DESIGNS = {
    "unknown Q": with_gaps(
        q_cells("00 " + "?? " * 5, "?? " * 6, "?? " * 6), 3, Specification(priors=DISTINCT)
    ),
    "tied items, no loss": with_gaps(
        q_cells("??? " * 6), 3, Specification(loss="none", tie_items=True, priors=JEFFREYS)
    ),
    # The last time is pinned, so relinking has to rename the earlier ones and the shares. Nothing
    # measures the third attribute at the last time.
    "saturated, partial Q": with_gaps(
        q_cells(
            "000 ??1 ??0 ??0 001 ??? ???",
            "??0 ??0 ??? 11? ??0 ??1 001",
            "100 ??0 ?10 1?0 ??0 ??0 000",
        ),
        3,
        Specification(structure="saturated", priors=DISTINCT),
    ),
    "one Q, one attribute": with_gaps(q_cells("1 ? 1"), 2, Specification(priors=JEFFREYS)),
    "one time, four attributes": with_gaps(
        q_cells("1000 0100 0010 0001 1100 0111"), 1, Specification("saturated", priors=JEFFREYS)
    ),
}


def prior_sampler(design):
    """Give a function that draws (world, θ) for every chain."""
    q, seen, covariates, specification = design
    priors, attributes = specification.priors, q.shape[2]
    _, mass, by_time = q_distribution(q, priors.density)
    mean, sd = coefficient_priors(specification, len(seen), covariates.shape[1])

    def draw(rng):
        nodes = choose(rng, np.tile(mass, (CHAINS, 1)))
        rows = np.empty((CHAINS, *q.shape[:2]), np.int32)
        for node in np.unique(nodes):
            for time, (qs, chances) in enumerate(by_time):
                rows[nodes == node, time] = rng.choice(qs, (nodes == node).sum(), p=chances[node])
        ones = (bits(rows, attributes) * (q < 0)).sum(axis=(1, 2, 3))
        density = rng.beta(priors.density[0] + ones, priors.density[1] + (q < 0).sum() - ones)

        guess, slip = np.ones((2, CHAINS, 1 if specification.tie_items else len(seen), q.shape[1]))
        while (refused := guess >= 1 - slip).any():
            guess[refused] = rng.beta(*priors.guess, refused.sum())
            slip[refused] = rng.beta(*priors.slip, refused.sum())
        # The sampler's state keeps this far from 0, for float32's sake.
        guess, slip = np.maximum([guess, slip], 2.0**-23)

        coefficients = rng.normal(mean, sd, (CHAINS, len(mean), attributes, covariates.shape[1]))
        shares = rng.dirichlet(np.full(2**attributes, priors.profiles), CHAINS)
        saturated = specification.structure == "saturated"
        return World(rows, guess, slip, coefficients, shares if saturated else None), density

    return draw


def parameter_statistics(design, world, density, right):
    """Give functions of the parameters, and one that ties them to the answers."""
    present = design.seen.any(axis=2)
    if design.specification.tie_items:
        present = present.any(axis=0, keepdims=True)
    continuous = {
        "guess": world.guess[:, present],
        "slip": world.slip[:, present],
        "coefficients": world.coefficients,
    }
    statistics = {"fit": world.log_likelihood(design.covariates, right, design.seen)}
    if world.shares is not None:
        continuous["shares"] = world.shares
    if (design.q < 0).any():
        continuous["θ"] = density
        cells = bits(world.rows, design.q.shape[2])
        statistics |= {"cells": cells, "single-attribute items": (cells.sum(3) == 1).sum(2)}
    return statistics | continuous | {f"{name}²": part**2 for name, part in continuous.items()}


def path_statistics(design, world, paths, right):
    """Give functions that tie the paths to each other, to the covariate and to the answers."""
    attributes = design.q.shape[2]
    held = bits(paths, attributes)
    able = np.take_along_axis(can_solve(world.rows, attributes), paths[:, :, None], axis=3)
    return {
        "mastery": held.mean(axis=2),
        "mastery by covariate": design.covariates[:, 1] @ held,
        "kept": (held[:, 1:] & held[:, :-1]).mean(axis=2),
        "answers as expected": ((able == right) & design.seen).sum(axis=(2, 3)),
    }


@jax.jit
def sweep(model, keys, parameters, right, seen):
    def one(inputs):
        key, parameters, right = inputs
        return replace(model, responses=Responses.of(right, seen)).step(key, parameters)

    return jax.lax.map(one, (keys, parameters, right))


def check_joint_distribution(design):
    q, seen, covariates, specification = design
    rng = np.random.default_rng(1)
    draw_prior = prior_sampler(design)
    model = assemble(seen - 1, covariates, q, specification)
    start, density = draw_prior(rng)
    items = Items(start.rows, start.guess, start.slip, special.logit(density))
    parameters = jax.device_put(Parameters(items, Learning(start.coefficients, start.shares)))

    gaps = []
    for round_keys in keys(2, ROUNDS, CHAINS):
        before = World.of(parameters)
        _, right = before.simulate(rng, covariates, seen)
        parameters, info = sweep(model, round_keys, parameters, right, seen)
        after, density = World.of(parameters), special.expit(parameters.items.density_logit)
        found = parameter_statistics(design, after, density, right)
        found |= path_statistics(design, before, np.asarray(info.profiles), right)

        fresh, density = draw_prior(rng)
        paths, right = fresh.simulate(rng, covariates, seen)
        exact = parameter_statistics(design, fresh, density, right)
        exact |= path_statistics(design, fresh, paths, right)
        gaps.append({name: found[name] - exact[name] for name in exact})

    totals = {name: sum(gap[name] for gap in gaps) for name in exact}
    check_means(totals, dict.fromkeys(totals, 0))
    # A sampler that stood still would pass too.
    assert (after.coefficients != np.float32(start.coefficients)).all()
    assert (after.guess != np.float32(start.guess))[:, -1, 1].mean() > 0.95
    assert (after.rows != start.rows).any() == (q.shape[2] > 1 and (q < 0).any())


@pytest.mark.parametrize("name", DESIGNS)
def test_the_sweep_keeps_the_joint_distribution(name):
    check_joint_distribution(DESIGNS[name])


def test_a_weaker_constraint_on_q_is_caught():
    with planted(q_pattern, "ITEMS_AN_ATTRIBUTE", lambda _: 2, traced=False):
        check_joint_distribution(DESIGNS["tied items, no loss"])


def test_summing_out_a_state_that_answers_depend_on_is_caught():
    def fault(real):
        return lambda seen, q: real(seen, np.maximum(q, 0))  # as if a blank cell were a 0

    with planted(assembly, "measured", fault, traced=False):
        check_joint_distribution(DESIGNS["unknown Q"])


def test_relinking_without_its_metropolis_test_is_caught():
    with planted(Regressions, "log_ratio_of_relabelling", lambda _: lambda *_: 0.0):
        check_joint_distribution(DESIGNS["unknown Q"])
