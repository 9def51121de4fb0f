"""Normal, gamma, Dirichlet and categorical draws."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from cdmjax.fusion import elementwise, fold, stored
from cdmjax.random.bits import Key, uniform_pair


def normal(uniforms: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Turn uniforms into standard normals by the inverse CDF."""
    return math.sqrt(2) * jax.lax.erf_inv(2 * uniforms - 1)


def log_gamma(key: Key, shape: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Draw log Gamma(shape, 1), for any shape above zero.

    Marsaglia and Tsang's rejection sampler gives G ~ Gamma(shape + 1), and G·U^(1/shape) is
    Gamma(shape). An accepted test's uniform, divided by its bound, serves as U.
    """
    return elementwise(partial(_log_gamma, key))(shape)


def _log_gamma(key: Key, shape: Float[Array, " n"]) -> Float[Array, " n"]:
    scale = shape + 2 / 3
    type Carry = tuple[Key, Float[Array, "*shape"]]

    def attempt(carry: Carry) -> Carry:
        key, draw = carry
        first, second = uniform_pair(key, shape.size)
        y = normal(first) * jax.lax.rsqrt(9 * scale)
        log_root = jnp.log1p(y)
        # Their bound x²/2 + d(1 − v + log v), arranged so that large shapes do not cancel.
        spare = jnp.log(second) - 3 * scale * (log_root - y + y**2 / 2 - y**3 / 3)
        fresh = jnp.where((y > -1) & (spare < 0), 3 * log_root + spare / shape, jnp.inf)
        # Threefry's streams are independent for any two keys, consecutive ones included.
        return key + 1, jnp.where(draw == jnp.inf, fresh, draw)

    def pending(carry: Carry) -> Bool[Array, ""]:
        return jnp.any((carry[1] == jnp.inf) & (shape > 0))  # a NaN shape must not hang the loop

    _, draw = jax.lax.while_loop(pending, attempt, (key, jnp.full_like(shape, jnp.inf)))
    return draw + jnp.log(scale)


def dirichlet(key: Key, concentration: Float[Array, " n"]) -> Float[Array, " n"]:
    """Draw from a Dirichlet distribution."""
    return jax.nn.softmax(log_gamma(key, concentration))


def categorical(
    uniforms: Float[Array, "*batch n"], weights: Float[Array, "*batch categories n"]
) -> Int[Array, "*batch n"]:
    """Draw categories in proportion to `weights`, by the inverse CDF.

    The number of categories is a power of two. Each pass picks one of eight groups, in code
    without a loop, and the next pass picks within it. A weight of zero is never drawn.
    """
    categories = weights.shape[-2]
    groups = jnp.split(weights, min(categories, 8), axis=-2)
    size = categories // len(groups)
    totals = [fold(jnp.add, group) for group in groups]
    bounds = list(itertools.accumulate(totals))
    threshold = uniforms[..., None, :] * bounds[-1]
    chosen = jnp.zeros(threshold.shape, jnp.int32)
    for bound in bounds[:-1]:
        chosen += threshold >= bound
    if size == 1:
        return chosen[..., 0, :]
    chosen = stored(chosen)

    def pick(options: Sequence[Array]) -> Array:
        picked = options[0]
        for index, option in enumerate(options[1:], start=1):
            picked = jnp.where(chosen == index, option, picked)
        return stored(picked)

    within = jnp.clip(1 - (pick(bounds) - threshold) / pick(totals), 0, 1 - 2.0**-23)
    return chosen[..., 0, :] * size + categorical(within[..., 0, :], pick(groups))
