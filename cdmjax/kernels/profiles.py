"""Sets of attributes as integers. Bit k of a profile, or of a row of Q, is attribute k."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

AnyArray = Any
"""A JAX or a NumPy array. Between chunks we use NumPy, since JAX would compile each operation."""

type Half = Float[Array, "*batch n"]


def unpack(codes: Int[AnyArray, "*batch n"], attributes: int) -> Bool[AnyArray, "*batch K n"]:
    """Spell out which attributes each code holds."""
    return (codes[..., None, :] >> np.arange(attributes, dtype=np.int32)[:, None]) & 1 == 1


def pack(held: Bool[AnyArray, "*batch K n"]) -> Int[AnyArray, "*batch n"]:
    """Undo `unpack`."""
    place = 2 ** np.arange(held.shape[-2], dtype=np.int32)[:, None]
    return (held * place).sum(axis=-2, dtype=np.int32)


def permute(
    codes: Int[AnyArray, "*batch #times n"], order: Int[AnyArray, "*#batch #times K"]
) -> Int[AnyArray, "*batch times n"]:
    """Relabel codes, so that the new attribute k at time t is the old `order[t, k]`."""
    return sum(((codes >> order[..., k, None]) & 1) << k for k in range(order.shape[-1]))


def take(array: AnyArray, index: Int[AnyArray, "..."], axis: int) -> AnyArray:
    """Index one axis of an array, with an index that broadcasts along the others."""
    index = index[(None,) * (array.ndim - index.ndim)]
    xp = jnp if isinstance(array, Array) or isinstance(index, Array) else np
    return xp.take_along_axis(array, index, axis)


def every_profile(attributes: int) -> Int[Array, "classes 1"]:
    """List the codes of all classes, as a column."""
    return jnp.arange(2**attributes, dtype=jnp.int32)[:, None]


def covers(profile: Int[Array, "*#shape"], row: Int[Array, "*#shape"]) -> Bool[Array, "*shape"]:
    """Tell whether a profile holds every attribute of a row."""
    return profile & row == row


def by_attribute(
    table: Float[Array, "*batch classes n"], mix: Callable[[int, Half, Half], tuple[Half, Half]]
) -> Float[Array, "*batch classes n"]:
    """Apply a Kronecker product over attributes to the class axis, in K·L work and not L².

    `mix(k, without, with)` maps the classes that lack attribute k, and their partners that hold
    it, to their new values.
    """
    *batch, classes, n = table.shape
    for k in range(classes.bit_length() - 1):
        # Each pass takes the lowest bit and puts it on top, so K passes restore the order.
        pairs = table.reshape(*batch, classes // 2, 2, n)
        table = jnp.concatenate(mix(k, pairs[..., 0, :], pairs[..., 1, :]), axis=-2)
    return table


def superset_sums(table: Float[Array, "*batch classes n"]) -> Float[Array, "*batch rows n"]:
    """Sum, for every possible row of Q, over the classes that cover it."""
    return by_attribute(table, lambda _, without, held: (without + held, held))


def product_over_attributes(
    without: Float[Array, "attributes n"], held: Float[Array, "attributes n"]
) -> Float[Array, "classes n"]:
    """Multiply, for each class, `held[k]` where it has attribute k and `without[k]` elsewhere."""
    profile = every_profile(len(held))
    product = jnp.where(profile & 1, held[0], without[0])
    for k in range(1, len(held)):
        product = product * jnp.where(profile >> k & 1, held[k], without[k])
    return product
