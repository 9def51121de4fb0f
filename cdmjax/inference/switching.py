"""Undo the switching of names within a chain, which small samples allow.

The posterior is the same under any exchange of twin attributes. A chain that wanders between these
copies averages different attributes together, and looks better mixed the more it does.
"""

import numpy as np
from jaxtyping import Bool

from cdmjax.inference import labels
from cdmjax.inference.block import Chain, Plan
from cdmjax.inference.engine import Engine, select, where
from cdmjax.inference.runs import Run
from cdmjax.inference.tally import Tally
from cdmjax.kernels import q_rows
from cdmjax.kernels.profiles import permute
from cdmjax.models.model import Model

_NEGLIGIBLE = 0.01
"""A share of switched draws that moves no probability by more than Monte Carlo error does."""

_PASSES = 20
_RECOUNTED_DRAWS = 1000


def name_draws(model: Model, run: Run) -> tuple[Run, Bool[np.ndarray, " data_sets"]]:
    """Rename each draw to bring its Q nearest the mean Q, until that settles (Stephens, 2000).

    The second result marks the data sets that needed it. Their mastery is stale until `recount`.
    """
    rows, names = run.parameters.items.rows, np.arange(model.attributes, dtype=np.int32)
    twins = q_rows.twins(model.measurement.pattern).all(axis=0)
    switched = np.zeros(len(rows), bool)
    if not model.measurement.estimates_q or twins.sum() == len(names):
        return run, switched
    order, named = np.tile(names, (*rows.shape[:3], 1)), rows
    for _ in range(_PASSES):
        step = labels.nearest_mean(named.reshape(len(rows), order[0, ..., 0].size, -1), twins)
        moved = (step != names).any(axis=-1).mean(axis=1)
        switched |= moved > _NEGLIGIBLE
        if not moved[switched].any():
            break
        step = np.where(switched[:, None, None], step, names)
        order = np.take_along_axis(order, step.reshape(order.shape), axis=-1)
        named = permute(rows, order[..., None, :])
    if not switched.any():
        return run, switched
    by_time = order[..., None, :].repeat(model.size.times, axis=-2)
    return run._replace(parameters=model.relabel(run.parameters, by_time)), switched


def recount(
    engine: Engine,
    chains: Chain,
    run: Run,
    switched: Bool[np.ndarray, " data_sets"],
    tally: Tally | None,
) -> Run:
    """Replace the running sums, by drawing the learners' paths afresh given the renamed draws."""
    if not switched.any():
        return run
    if tally:
        tally.clear()
    length, mastered = run.log_likelihood.shape[2], 0 * run.mastery
    draws = range(0, length, -(-length // _RECOUNTED_DRAWS))
    for draw in draws:
        given = select(run.parameters, np.s_[:, :, draw])
        chains, block = engine.block(Chain(chains.key, given), Plan(1))
        mastered = mastered + block.mastered.astype(np.float32)
        if tally:
            tally.add(block.snapshots)
    return run._replace(mastery=where(switched, mastered / len(draws), run.mastery))
