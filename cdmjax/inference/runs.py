"""A stretch of sampling: blocks joined, with running sums for all that is per learner."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from cdmjax.inference import labels
from cdmjax.inference.block import Chain, Plan
from cdmjax.inference.engine import Engine
from cdmjax.inference.tally import Tally
from cdmjax.kernels import q_rows
from cdmjax.kernels.profiles import AnyArray, take
from cdmjax.models.model import Model, Parameters


class Run(NamedTuple):
    """Draws, with the leading axes (data sets, chains, draws)."""

    parameters: Parameters
    log_likelihood: Float[AnyArray, "data_sets chains draws times"]
    mastery: Float[AnyArray, "data_sets chains times attributes learners"]
    """The share of all the run's sweeps in which each attribute was held."""


def join[T](trees: Sequence[T]) -> T:
    """Concatenate pytrees along the axis of draws."""
    joined: T = jax.tree.map(lambda *x: x[0].__array_namespace__().concat(x, axis=2), *trees)
    return joined


def run(engine: Engine, chains: Chain, plan: Plan, tally: Tally | None = None) -> tuple[Chain, Run]:
    """Carry out a plan of any length."""
    draws, mastered = [], 0
    size = engine.draws_per_block(plan.thin)
    for done in range(0, plan.draws, size):
        chains, block = engine.block(chains, plan._replace(draws=min(size, plan.draws - done)))
        draws.append((block.parameters, block.log_likelihood))
        mastered = mastered + block.mastered
        if tally:
            tally.add(block.snapshots)
    xp = block.mastered.__array_namespace__()
    return chains, Run(*join(draws), xp.astype(mastered, xp.float32) / (plan.draws * plan.thin))


def relabel(model: Model, draws: Run, order: labels.Order, tally: Tally | None = None) -> Run:
    """Rename the attributes of each chain by its own order, also in the run's tally."""
    if tally:
        tally.relabel(order)
    return Run(
        model.relabel(draws.parameters, order[:, :, None]),
        draws.log_likelihood,
        take(draws.mastery, order[..., None], axis=-2),
    )


def align_chains(model: Model, draws: Run, reference: labels.Mastery | None = None) -> labels.Order:
    """Find each chain's order: after a reference, or else after the chain that fits best."""
    if reference is None:
        best = draws.log_likelihood.sum(axis=-1).mean(axis=-1).argmax(axis=1)
        reference = draws.mastery[np.arange(len(best)), best, None]
    twins = q_rows.twins(model.measurement.pattern)
    if not model.measurement.estimates_q:  # a Q that is given names its attributes
        twins = np.eye(model.attributes, dtype=bool)[None]
    return labels.align(draws.mastery, reference, twins)
