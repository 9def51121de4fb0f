"""An exact Pólya-Gamma update of many logistic regressions on one design matrix.

PG(1, z) is the sum over k of E_k / (d_k + z²/2), with E_k ~ Exp(1) and d_k = 2π²(k − ½)². We
draw two terms and put the constant c = ¼ − 1/d₁ − 1/d₂ for the rest. That augments a likelihood
which is short of the logistic one by the factor exp Δ(z), where

    Δ(z) = −log cosh(z/2) + Σ_k log(1 + z²/2d_k) + c·z²/2,

so given ω the target is the usual Gaussian times exp ΣΔ. The proposal is that Gaussian, moved by
the gradient of Δ, and a Metropolis test makes the update exact. With the gradient, acceptance
does not fall as the number of learners grows.
"""

import math
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from cdmjax.fusion import elementwise, stored
from cdmjax.kernels.profiles import AnyArray
from cdmjax.kernels.responses import EXACT
from cdmjax.random.bits import Key, split, uniform, uniform_pair
from cdmjax.random.distributions import normal

_POLES = (math.pi**2 / 2, 9 * math.pi**2 / 2)
_TAIL = 1 / 4 - sum(1 / pole for pole in _POLES)

RELAXATION = 1.4
"""How far a proposal moves towards the conditional mean: 1 is Gibbs, and up to 2 overshoots.

The overshoot (Adler's over-relaxation) offsets the drag of the latent variables.
"""


class Design(NamedTuple):
    """Covariates, with the products of their pairs, so that every XᵀΩX is one matrix product.

    Padding with zeros to whole tiles makes XLA's small products twice as fast on a CPU.
    """

    matrix: Float[AnyArray, "terms learners"]
    padded: Float[AnyArray, "padded_terms learners"]
    products: Float[AnyArray, "learners padded_pairs"]

    @classmethod
    def of(cls, rows: Float[AnyArray, "learners terms"]) -> "Design":
        """Prepare a matrix with a row for each learner."""

        def fill(columns: AnyArray, tile: int) -> AnyArray:
            extra = -columns.shape[1] % tile if rows.shape[1] > 1 else 0
            return rows.__array_namespace__().pad(columns, [(0, 0), (0, extra)])

        terms = range(rows.shape[1])
        first, second = zip(*((i, j) for i in terms for j in terms[: i + 1]), strict=True)
        return cls(rows.T, fill(rows, 8).T, fill(rows[:, first] * rows[:, second], 32))


class Normal(NamedTuple):
    """Independent normal priors on coefficients."""

    mean: Float[AnyArray, "*#batch terms"]
    precision: Float[AnyArray, "*#batch terms"]


class Outcomes(NamedTuple):
    """The outcome of each regression, and the learners who enter it."""

    success: Bool[Array, "*batch learners"]
    at_risk: Bool[Array, "*batch learners"]


def logits(
    coefficients: Float[Array, "*batch terms"], design: Design
) -> Float[Array, "*batch learners"]:
    """Give the linear predictors."""
    if len(design.matrix) > 8:
        return jnp.matmul(coefficients, design.matrix, precision=EXACT)
    terms = (coefficients[..., i, None] * row for i, row in enumerate(design.matrix))
    return stored(jnp.asarray(reduce(jnp.add, terms)))


def _shortfall(z: Float[Array, "*shape"]) -> tuple[Float[Array, "*shape"], ...]:
    """Give a and b, where Δ(z) is log a + b up to a constant, and the slope of Δ."""
    first, second = (pole + z**2 / 2 for pole in _POLES)
    rising = jax.nn.sigmoid(jnp.abs(z))
    series = first * second
    slope = z * (_TAIL + (first + second) / series) - jnp.copysign(rising - 0.5, z)
    return series * rising, _TAIL * z**2 / 2 - jnp.abs(z) / 2, slope


def _whitener(precision: Float[Array, "*batch terms terms"]) -> Float[Array, "*batch terms terms"]:
    """Give the inverse of the Cholesky factor, by elimination on [precision | I].

    For matrices this small, a loop that XLA compiles beats calls to LAPACK or cuSOLVER.
    """
    terms = precision.shape[-1]
    index = jnp.arange(terms)[:, None]

    def eliminate(pivot: Array, matrix: Array) -> Array:
        row = jax.lax.dynamic_slice_in_dim(matrix, pivot, 1, axis=-2)
        column = jax.lax.dynamic_slice_in_dim(matrix, pivot, 1, axis=-1)
        scale = jax.lax.rsqrt(jax.lax.dynamic_slice_in_dim(row, pivot, 1, axis=-1))
        below = jnp.where(index > pivot, column * scale**2, 0)
        return jnp.where(index == pivot, row * scale, matrix - below * row)

    identity = jnp.broadcast_to(jnp.eye(terms, dtype=precision.dtype), precision.shape)
    augmented = jnp.concatenate([precision, identity], axis=-1)
    eliminated: Array = jax.lax.fori_loop(0, terms, eliminate, augmented)
    return eliminated[..., terms:]


def _sums(
    weights: Float[Array, "*batch learners"], columns: Float[Array, "learners n"]
) -> Float[Array, "*batch n"]:
    """Multiply the two. For the intercept alone, a sum is five times faster than a product."""
    if columns.shape[1] == 1:
        return jnp.sum(stored(weights * columns[:, 0]), axis=-1, keepdims=True)
    return jnp.matmul(weights, columns, precision=EXACT)


def _gram(weights: Float[Array, "*batch learners"], design: Design) -> Array:
    """Give Xᵀ diag(weights) X."""
    index = jnp.arange(len(design.matrix))
    low, high = jnp.minimum(index[:, None], index), jnp.maximum(index[:, None], index)
    return _sums(weights, design.products)[..., high * (high + 1) // 2 + low]


def update(
    key: Key,
    coefficients: Float[Array, "*batch terms"],
    outcomes: Outcomes,
    design: Design,
    prior: Normal,
    exact: Bool[Array, ""] | bool = True,
) -> Float[Array, "*batch terms"]:
    """Update each regression's coefficients given its outcomes.

    With `exact` false the test is skipped. That is for early warm-up: with very many learners the
    test refuses the long first steps from a cold start.
    """
    series_key, step_key = split(key, 2)
    # All that is per learner runs as flat loops.
    z, shape = logits(coefficients, design).ravel(), (*coefficients.shape[:-1], -1)
    success, at_risk = (flags.ravel() for flags in stored([x.astype(z.dtype) for x in outcomes]))
    factor, rest, slope = _shortfall(z)
    terms = zip(uniform_pair(series_key, z.size), _POLES, strict=True)
    series = _TAIL - sum(jnp.log(u) / (pole + z**2 / 2) for u, pole in terms)
    omega = stored(at_risk * series)

    identity = jnp.eye(len(design.matrix), dtype=z.dtype)
    whitener = _whitener(
        _gram(omega.reshape(shape), design) + prior.precision[..., None] * identity
    )

    def whiten(scores: Array, offset: Array | float = 0.0) -> Array:
        total = _sums(stored(scores).reshape(shape), design.padded.T)[..., : len(identity)] + offset
        return jnp.sum(whitener * total[..., None, :], axis=-1)

    scores = at_risk * (success - 0.5 + slope) - omega * z
    gradient = whiten(scores, prior.precision * (prior.mean - coefficients))
    noise, test = uniform(step_key, (2, *coefficients.shape))
    h = RELAXATION
    step = stored(h * gradient + math.sqrt(h * (2 - h)) * elementwise(normal)(noise))
    proposal = coefficients + jnp.sum(whitener * step[..., None], axis=-2)

    # The proposal is reversible for the Gaussian times any linear tilt, so the test sees only
    # how Δ bends between the two points.
    new_z = logits(proposal, design).ravel()
    new_factor, new_rest, new_slope = _shortfall(new_z)
    change = jnp.log(new_factor / factor) + (new_rest - rest)
    bend = stored(at_risk * (change - (new_z - z) * slope))
    bend = bend.reshape(shape).sum(axis=-1)
    turn = whiten(at_risk * (new_slope - slope))
    back = (1 - h) * step + h * gradient + h * turn / 2
    log_ratio = bend - jnp.sum(turn * back, axis=-1) / (2 - h)
    accept = (jnp.log(test[..., 0]) < log_ratio) | jnp.logical_not(exact)
    return jnp.where(accept[..., None], proposal, coefficients)
