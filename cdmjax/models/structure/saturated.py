"""A free share for every class at the first time, so attributes may correlate in any way."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from cdmjax.kernels.markov import Dynamics
from cdmjax.kernels.profiles import AnyArray, every_profile, permute, take
from cdmjax.models.structure.base import Learning
from cdmjax.models.structure.regressions import Phase, Regressions
from cdmjax.random.bits import Key, split
from cdmjax.random.distributions import dirichlet


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Saturated:
    """A `Structure` with Dirichlet shares at the start, then gain and loss by attribute."""

    regressions: Regressions
    concentration: Float[AnyArray, ""]

    def init(self, key: Key) -> Learning:
        shares = jnp.full(
            2**self.regressions.attributes,
            0.5**self.regressions.attributes,
            self.concentration.dtype,
        )
        return Learning(self.regressions.init(key), shares)

    def dynamics(self, learning: Learning, phase: Phase) -> Dynamics:
        assert learning.shares is not None
        chances = self.regressions.chances(learning.coefficients)
        return Dynamics(learning.shares[:, None], self.regressions.transitions(chances, phase))

    def update(
        self, key: Key, learning: Learning, profiles: Int[Array, "times learners"], phase: Phase
    ) -> Learning:
        """Draw shares ~ Dirichlet(concentration + class sizes), and the regressions."""
        shares_key, regression_key = split(key, 2)
        sizes = (profiles[0] == every_profile(self.regressions.attributes)).sum(axis=1)
        return Learning(
            self.regressions.update(regression_key, learning.coefficients, profiles, phase),
            dirichlet(shares_key, self.concentration + sizes),
        )

    def relabel(self, learning: Learning, order: Int[AnyArray, "times attributes"]) -> Learning:
        assert learning.shares is not None
        classes = np.arange(2**self.regressions.attributes, dtype=np.int32)[None]
        source = permute(classes, order[..., :1, :].argsort())[..., 0, :]
        coefficients = self.regressions.relabel(learning.coefficients, order)
        return Learning(coefficients, take(learning.shares, source, axis=-1))
