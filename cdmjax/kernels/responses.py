"""The two products with the responses: likelihoods of classes, and counts by class."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from cdmjax.fusion import stored
from cdmjax.kernels.profiles import AnyArray, every_profile, unpack

EXACT = jax.lax.Precision.HIGHEST
"""A GPU otherwise rounds the operands of a product to 10 bits."""


class Responses(NamedTuple):
    """Answers as 0/1 indicators, and again with 32 learners to a word."""

    right: Float[AnyArray, "times items learners"]
    seen: Float[AnyArray, "times items #learners"]
    """One column stands for all where every learner saw the same items."""
    words: UInt32[AnyArray, "times words 2*items"]
    """`right`, then `seen`."""

    @classmethod
    def of(cls, right: AnyArray, seen: AnyArray) -> "Responses":
        """Prepare boolean arrays of shape (times, items, learners), or one column of `seen`."""
        xp = right.__array_namespace__()
        both = xp.concat([right, xp.broadcast_to(seen, right.shape)], axis=1)
        return cls(right.astype(xp.float32), seen.astype(xp.float32), _words(both).mT)


def _words(flags: Bool[AnyArray, "*batch learners"]) -> UInt32[AnyArray, "*batch words"]:
    xp = flags.__array_namespace__()
    *batch, learners = flags.shape
    padded = xp.pad(flags, [(0, 0)] * len(batch) + [(0, -learners % 32)])
    place = np.arange(32, dtype=np.uint32)
    return (padded.reshape(*batch, -1, 32).astype(xp.uint32) << place).sum(axis=-1, dtype=xp.uint32)


class Counts(NamedTuple):
    """All that a measurement model needs from the data, given the learners' classes."""

    right: Float[Array, "times classes items"]
    seen: Float[Array, "times classes items"]


def class_log_likelihood(
    responses: Responses, success: Float[Array, "#times classes items"]
) -> Float[Array, "times classes learners"]:
    """Give log P(a learner's answers at a time | class), from P(right | class, item)."""
    # With a time axis on both sides, no product has to transpose the responses.
    success = jnp.broadcast_to(success, (len(responses.right), *success.shape[1:]))
    log_wrong = jnp.log1p(-success)
    logit = jnp.log(success) - log_wrong
    return jnp.matmul(logit, responses.right, precision=EXACT) + jnp.matmul(
        log_wrong, responses.seen, precision=EXACT
    )


def count(responses: Responses, profiles: Int[Array, "times learners"], attributes: int) -> Counts:
    """Count the right and the given answers to each item in each class."""
    held = _words(unpack(profiles, attributes))
    profile = every_profile(attributes)
    member = functools.reduce(
        jnp.bitwise_and,
        (
            jnp.where(profile >> k & 1, held[:, k, None], ~held[:, k, None])
            for k in range(attributes)
        ),
    )
    member = stored(member)
    totals = jax.lax.population_count(member[..., None] & responses.words[:, None]).sum(axis=2)
    return Counts(*jnp.split(totals.astype(responses.right.dtype), 2, axis=-1))
