"""Control over how XLA fuses loops. Nothing here changes a value."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

import jax
import jax.numpy as jnp

LANES = 16
"""Loops of a multiple of this length need no scalar remainder, to run or to compile."""


def stored[T](arrays: T) -> T:
    """Compute arrays once, into memory. XLA otherwise repeats cheap-looking work in each reader."""
    result: T = jax.lax.optimization_barrier(arrays)
    return result


def padded(array: jax.Array) -> jax.Array:
    """Flatten an array, and fill it with ones to a multiple of `LANES`."""
    return jax.lax.pad(array.ravel(), array.dtype.type(1), [(0, -array.size % LANES, 0)])


def elementwise[*Ts, R](function: Callable[[*Ts], R]) -> Callable[[*Ts], R]:
    """Run a function of broadcast arrays as a flat loop: XLA vectorises only the last axis."""

    @wraps(function)
    def flat(*arguments: *Ts) -> R:
        given, tree = jax.tree.flatten(arguments)
        leaves = jnp.broadcast_arrays(*given)
        shape, size = leaves[0].shape, leaves[0].size
        result = function(*jax.tree.unflatten(tree, stored([padded(leaf) for leaf in leaves])))
        shaped: R = jax.tree.map(lambda leaf: leaf[:size].reshape(shape), stored(result))
        return shaped

    return flat


def fold(operation: Any, array: jax.Array) -> jax.Array:
    """Reduce the last axis but one by a ufunc. If it is short, unrolled code is much faster."""
    length = array.shape[-2]
    if length <= 8:
        return reduce(operation, jnp.split(array, length, axis=-2))
    reduced: jax.Array = operation.reduce(array, axis=-2, keepdims=True)
    return reduced
