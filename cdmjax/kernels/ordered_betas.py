"""Two Beta variables restricted to low < high: an item's chances without and with mastery.

Nearly always the two Betas are drawn as they are, and an unordered pair is refused. That would
freeze on a *reversed* item, whose counts put `low` clearly above `high`, as a miskeyed item's do.
There the mass lies along low = high, so we propose a common level and an exponential gap. Either
way a Metropolis test on `log_importance` makes the update exact.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from cdmjax.fusion import elementwise
from cdmjax.random.bits import Key
from cdmjax.random.distributions import log_gamma

_MARGIN = 2.0**-23
"""Chances stay this far from 0 and 1, which a Beta draw in float32 can otherwise reach."""


class Shapes(NamedTuple):
    """The parameters of Beta(low_right, low_wrong) and Beta(high_right, high_wrong)."""

    low_right: Float[Array, "*shape"]
    low_wrong: Float[Array, "*shape"]
    high_right: Float[Array, "*shape"]
    high_wrong: Float[Array, "*shape"]


class _Ridge(NamedTuple):
    """The proposal for a reversed pair.

    level ~ Beta(right, wrong), and high − low ~ Exp(slope / (level · (1 − level))). That rate
    follows the target's at every level, which bounds the importance weight even at a cold start.
    """

    reversed: Bool[Array, "*shape"]
    right: Float[Array, "*shape"]
    wrong: Float[Array, "*shape"]
    slope: Float[Array, "*shape"]
    high_share: Float[Array, "*shape"]  # the level is the mean of the two, weighted by answers


def _ridge(shapes: Shapes) -> _Ridge:
    right, wrong = shapes.low_right + shapes.high_right, shapes.low_wrong + shapes.high_wrong
    low_size, high_size = shapes.low_right + shapes.low_wrong, shapes.high_right + shapes.high_wrong
    variance = right * wrong / (right + wrong) ** 2
    sharpness = jax.lax.rsqrt(variance * (1 / low_size + 1 / high_size))
    z = (shapes.low_right / low_size - shapes.high_right / high_size) * sharpness
    # Robert's best exponential for the tail of a normal beyond z.
    rate = sharpness * (z + jnp.sqrt(z**2 + 4)) / 2
    return _Ridge(z > 1, right, wrong, rate * variance, high_size / (right + wrong))


def log_beta(a: Float[Array, "*shape"], b: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Give log B(a, b) by Stirling's series, three steps up, in three logarithms.

    The series is good to 3e-7, and unlike a difference of log-gammas it does not cancel.
    """

    def series(x: Array) -> Array:
        r = 1 / x
        return r * (1 / 12 - r**2 * (1 / 360 - r**2 / 1260))

    n = a + b
    steps = math.prod((n + 2 * i) * (n + 2 * i + 1) / ((a + i) * (b + i)) for i in range(3))
    a, b, n = a + 3, b + 3, n + 6
    return (
        (a - 0.5) * jnp.log(a / n)
        + (b - 0.5) * jnp.log(b / n)
        + jnp.log(steps * jax.lax.rsqrt(n / (2 * math.pi)))
        + (series(a) + series(b) - series(n))
    )


@elementwise
def log_mass(shapes: Shapes) -> Float[Array, "*shape"]:
    """Approximate the log of the integral of the two Beta kernels over low < high.

    `log_importance` holds what the approximation leaves out.
    """
    ridge = _ridge(shapes)
    first = log_beta(
        jnp.where(ridge.reversed, ridge.right, shapes.low_right),
        jnp.where(ridge.reversed, ridge.wrong, shapes.low_wrong),
    )
    second = log_beta(shapes.high_right, shapes.high_wrong)
    return first + jnp.where(ridge.reversed, -jnp.log(ridge.slope), second)


def propose(key: Key, shapes: Shapes) -> tuple[Float[Array, "*shape"], Float[Array, "*shape"]]:
    """Propose (low, high), whatever their present values."""
    ridge = _ridge(shapes)
    one = jnp.ones_like(ridge.right)
    pooled = jnp.stack([ridge.right, ridge.wrong, one, one])
    gamma = log_gamma(key, jnp.where(ridge.reversed, pooled, jnp.stack(shapes)))
    low, high = jnp.clip(jax.nn.sigmoid(gamma[::2] - gamma[1::2]), _MARGIN, 1 - _MARGIN)
    gap = jnp.exp(gamma[2]) * low * (1 - low) / ridge.slope
    return (
        jnp.where(ridge.reversed, low - ridge.high_share * gap, low),
        jnp.where(ridge.reversed, low + (1 - ridge.high_share) * gap, high),
    )


@elementwise
def log_importance(
    shapes: Shapes, low: Float[Array, "*shape"], high: Float[Array, "*shape"]
) -> Float[Array, "*shape"]:
    """Give log(Beta kernels / (mass × proposal density)), and −∞ outside 0 < low < high < 1."""
    ridge = _ridge(shapes)
    level = low + ridge.high_share * (high - low)
    along_ridge = (
        (shapes.low_right - 1) * jnp.log(low / level)
        + (shapes.low_wrong - 1) * jnp.log((1 - low) / (1 - level))
        + (shapes.high_right - 1) * jnp.log(high / level)
        + (shapes.high_wrong - 1) * jnp.log((1 - high) / (1 - level))
        + ridge.slope * (high - low) / (level * (1 - level))
    )
    # The margin keeps guess < 1 − slip true after the rounding of either subtraction.
    ordered = (low >= _MARGIN) & (low + _MARGIN < high) & (high <= 1 - _MARGIN)
    return jnp.where(ordered, jnp.where(ridge.reversed, along_ridge, 0), -jnp.inf)
