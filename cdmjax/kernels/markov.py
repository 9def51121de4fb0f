"""Forward filtering and backward sampling of profiles whose attributes move independently."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from cdmjax.fusion import fold, stored
from cdmjax.kernels.profiles import Half, by_attribute, product_over_attributes, unpack
from cdmjax.random.bits import Key, uniform
from cdmjax.random.distributions import categorical

LOG_FLOOR = -69.0
"""The least log-likelihood of a class, relative to the best class of that learner and time.

It keeps the filter inside the range of float32. It matters only where the model rules out every
class above it, which takes answers that flatly contradict a model without loss.
"""


_TINY = 2.0**-126  # the least normal float32


class Transition(NamedTuple):
    """Each learner's chance to gain, and to lose, each attribute."""

    gain: Float[Array, "*intervals attributes learners"]
    loss: Float[Array, "*intervals attributes learners"]


class Dynamics(NamedTuple):
    """The distribution of the first profile, and the transitions that follow."""

    initial: Float[Array, "classes #learners"]
    transitions: Transition


class Filter(NamedTuple):
    """P(class at a time | answers so far), and log P(that time's answers | earlier ones)."""

    probability: Float[Array, "times classes learners"]
    log_evidence: Float[Array, "times learners"]


def predict(
    probability: Float[Array, "classes learners"], move: Transition
) -> Float[Array, "classes learners"]:
    """Carry a distribution over classes through one transition."""

    def mix(k: int, without: Half, held: Half) -> tuple[Half, Half]:
        gain, loss = move.gain[k], move.loss[k]
        return without * (1 - gain) + held * loss, without * gain + held * (1 - loss)

    return by_attribute(probability, mix)


def forward(dynamics: Dynamics, log_likelihood: Float[Array, "times classes learners"]) -> Filter:
    """Filter: P(α_t | y_1..t) ∝ P(y_t | α_t) Σ P(α_t | α_t−1) P(α_t−1 | y_1..t−1)."""
    best = stored(fold(jnp.maximum, log_likelihood))
    likelihood = jnp.exp(jnp.maximum(log_likelihood - best, LOG_FLOOR))

    def update(prior: Array, likelihood: Array) -> tuple[Array, Array]:
        joint = prior * likelihood
        evidence = jnp.maximum(fold(jnp.add, joint), _TINY)
        return joint * (1 / evidence), evidence

    type Step = tuple[Array, Array]

    def advance(previous: Step, now: tuple[Transition, Array]) -> tuple[Step, Step]:
        return update(predict(previous[0], now[0]), now[1]), previous

    # Each step hands out the one before, which is how the backward pass reads them.
    first = update(dynamics.initial, likelihood[0])
    last, earlier = jax.lax.scan(advance, first, (dynamics.transitions, likelihood[1:]))
    probability, evidence = (
        jnp.concatenate([head, tail[None]]) for head, tail in zip(earlier, last, strict=True)
    )
    return Filter(probability, (jnp.log(evidence) + best)[:, 0])


def arrival(move: Transition, profile: Int[Array, " learners"]) -> Float[Array, "classes learners"]:
    """Give the chance of moving from each class to each learner's `profile`."""
    held = unpack(profile, len(move.gain))
    return product_over_attributes(
        jnp.where(held, move.gain, 1 - move.gain), jnp.where(held, 1 - move.loss, move.loss)
    )


def backward_sample(
    key: Key, transitions: Transition, filtered: Float[Array, "times classes learners"]
) -> Int[Array, "times learners"]:
    """Draw whole paths: P(α_t | α_t+1, y) ∝ P(α_t+1 | α_t) P(α_t | y_1..t)."""
    uniforms = uniform(key, (filtered.shape[0], filtered.shape[2]))

    def retreat(following: Array, now: tuple[Transition, Array, Array]) -> tuple[Array, Array]:
        move, probability, uniforms = now
        profile = categorical(uniforms, probability * arrival(move, following))
        return profile, profile

    last = categorical(uniforms[-1], filtered[-1])
    inputs = (transitions, filtered[:-1], uniforms[:-1])
    _, earlier = jax.lax.scan(retreat, last, inputs, reverse=True)
    return jnp.concatenate([earlier, last[None]])
