"""The two compiled programs of a fit: the start of a chain, and a block of its sweeps."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32

from cdmjax.fusion import stored
from cdmjax.kernels.profiles import AnyArray, unpack
from cdmjax.models.model import Model, Parameters
from cdmjax.models.structure.regressions import Phase
from cdmjax.random.bits import split, threefry

CAPACITY = 250
"""The most draws that a block returns."""

SNAPSHOTS = 10
"""How many of a block's draws come with the learners' profiles."""


class Chain(NamedTuple):
    """Where a chain stands."""

    key: UInt32[AnyArray, "2"]
    parameters: Parameters


class Plan(NamedTuple):
    """What a block does. These are values and not shapes, so changing them compiles nothing."""

    draws: Int[AnyArray, ""] | int
    thin: Int[AnyArray, ""] | int = 1
    phase: Phase = Phase()


class Block(NamedTuple):
    """What a block saw. Only the first `Plan.draws` draws, and as many snapshots, are filled."""

    parameters: Parameters
    log_likelihood: Float[AnyArray, "draws times"]
    mastered: Int[AnyArray, "times attributes learners"]
    """The number of sweeps in which each attribute was held."""
    snapshots: Int[AnyArray, "snapshots times learners"]


def run_block(model: Model, chain: Chain, plan: Plan) -> tuple[Chain, Block]:
    """Run `draws` × `thin` sweeps, and keep the last of each `thin`."""
    times, _, learners = model.responses.right.shape
    snapshots = jnp.minimum(plan.draws, SNAPSHOTS)

    def sweep(index: Array, carry: tuple[Chain, Block]) -> tuple[Chain, Block]:
        chain, block = carry
        key, step_key = split(chain.key, 2)
        parameters, info = model.step(step_key, chain.parameters, plan.phase)
        draw = jax.lax.div(index, plan.thin)

        def keep(store: Array, value: Array, slot: Array = draw) -> AnyArray:
            return jax.lax.dynamic_update_index_in_dim(
                store, value.astype(store.dtype), slot.astype(jnp.uint32), 0
            )

        return Chain(key, parameters), Block(
            jax.tree.map(keep, block.parameters, chain.parameters),
            keep(block.log_likelihood, info.log_likelihood),
            block.mastered + unpack(info.profiles, model.attributes),
            keep(block.snapshots, info.profiles, jax.lax.div(draw * snapshots, plan.draws)),
        )

    empty = Block(
        jax.tree.map(lambda leaf: jnp.zeros((CAPACITY, *leaf.shape), leaf.dtype), chain.parameters),
        jnp.zeros((CAPACITY, times), model.responses.right.dtype),
        jnp.zeros((times, model.attributes, learners), jnp.int32),
        jnp.zeros((SNAPSHOTS, times, learners), jnp.int16),
    )
    result: tuple[Chain, Block] = jax.lax.fori_loop(
        0, plan.draws * plan.thin, sweep, (chain, empty)
    )
    return result


class Start(NamedTuple):
    """Where a chain starts; see `Model.init`. Each `attempt` has its own stream of the key."""

    key: UInt32[AnyArray, "2"]
    attempt: Int[AnyArray, ""]
    rows: Int[AnyArray, "#times items"]
    redraw: Int[AnyArray, "#times 1"]


def start_chain(model: Model, start: Start) -> Chain:
    """Start a chain."""
    counters = 2 * start.attempt.astype(jnp.uint32) + jnp.arange(2, dtype=jnp.uint32)
    init_key, key = stored(jnp.stack(threefry(start.key, counters), axis=1))
    return Chain(key, model.init(init_key, start.rows, start.redraw))
