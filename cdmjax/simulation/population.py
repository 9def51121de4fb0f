"""A population of learners who follow the dynamic DINA model, and samples from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from cdmjax.kernels.profiles import AnyArray, covers, pack
from cdmjax.kernels.responses import EXACT
from cdmjax.simulation import paper


class Sample(NamedTuple):
    """One simulated data set, and the truth behind it."""

    responses: Int[AnyArray, "times items learners"]
    """1 for right, 0 for wrong and −1 for missing."""
    covariates: Float[AnyArray, "learners covariates"]
    """Without an intercept."""
    q: Int[AnyArray, "times items attributes"]
    mastery: Bool[AnyArray, "times attributes learners"]
    parameters: dict[str, Float[AnyArray, "..."]]
    """Any of `guess` and `slip` (times, items), `initial` (attributes, terms), and `gain` and
    `loss` (times − 1, attributes, terms)."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Population:
    """Fixed Q and coefficients; standard normal covariates; guess and slip uniform on a range."""

    learners: int = field(metadata={"static": True})
    q: Int[AnyArray, "times items attributes"]
    initial: Float[AnyArray, "attributes terms"]
    gain: Float[AnyArray, "times-1 attributes terms"]
    loss: Float[AnyArray, "times-1 attributes terms"] | None = None
    guess: tuple[float, float] = (0.05, 0.2)
    slip: tuple[float, float] = (0.05, 0.2)
    missing: float = 0.0
    """The chance that an answer is missing, completely at random."""
    tie_items: bool = field(default=False, metadata={"static": True})

    @classmethod
    def of_paper(cls, learners: int, items: int, density: str) -> "Population":
        """Give a condition of the study of Ma et al."""
        q = parse_q(paper.Q[f"{density}-{items}"])
        return cls(learners, q, np.array(paper.INITIAL), np.array(paper.GAIN))

    @jax.jit
    def draw(self, key: PRNGKeyArray) -> Sample:
        """Simulate a data set."""
        times, items, attributes = self.q.shape
        keys = jax.random.split(key, 4)
        covariates = jax.random.normal(keys[0], (self.learners, self.initial.shape[-1] - 1))

        def chance(coefficients: Array) -> Array:
            slopes = jnp.matmul(coefficients[..., 1:], covariates.T, precision=EXACT)
            return jax.nn.sigmoid(coefficients[..., :1] + slopes)

        def move(held: Array, now: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            luck, gain, loss = now
            held = jnp.where(held, luck >= loss, luck < gain)
            return held, held

        luck = jax.random.uniform(keys[1], (times, attributes, self.learners))
        first, gain = luck[0] < chance(self.initial), chance(self.gain)
        loss = jnp.zeros_like(gain) if self.loss is None else chance(self.loss)
        mastery = jnp.concatenate(
            [first[None], jax.lax.scan(move, first, (luck[1:], gain, loss))[1]]
        )

        places = jax.random.uniform(keys[2], (2, 1 if self.tie_items else times, items))
        guess, slip = (
            jnp.broadcast_to(low + (high - low) * place, (times, items))
            for (low, high), place in zip((self.guess, self.slip), places, strict=True)
        )
        able = covers(pack(mastery)[:, None], pack(self.q.mT)[..., None])
        answer, skip = jax.random.uniform(keys[3], (2, *able.shape))
        right = answer < jnp.where(able, 1 - slip[..., None], guess[..., None])
        responses = jnp.where(skip < self.missing, -1, right).astype(jnp.int8)
        truth = {"guess": guess, "slip": slip, "initial": self.initial, "gain": self.gain}
        truth |= {} if self.loss is None else {"loss": self.loss}
        return Sample(responses, covariates, self.q, mastery, truth)


def parse_q(times: Sequence[str]) -> Int[np.ndarray, "times items attributes"]:
    """Read a Q written as one text for each time, such as "10 01 11". A "?" is a blank cell."""
    value = {"0": 0, "1": 1, "?": -1}
    return np.array([[[value[c] for c in row] for row in text.split()] for text in times], np.int8)
