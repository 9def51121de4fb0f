"""What every structure supplies."""

from dataclasses import dataclass
from typing import Protocol

import jax
from jaxtyping import Array, Float, Int

from cdmjax.kernels.markov import Dynamics
from cdmjax.kernels.profiles import AnyArray
from cdmjax.models.structure.regressions import Coefficients, Phase, Regressions
from cdmjax.random.bits import Key


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Learning:
    """A structure's parameters."""

    coefficients: Coefficients
    shares: Float[AnyArray, " classes"] | None = None
    """The share of each class at the first time, where that is free."""


class Structure(Protocol):
    """The prior of the learners' paths through the classes."""

    @property
    def regressions(self) -> Regressions:
        """The regressions on covariates."""

    def init(self, key: Key) -> Learning:
        """Give a cold start."""

    def dynamics(self, learning: Learning, phase: Phase) -> Dynamics:
        """Give the Markov chain that the filter runs on."""

    def update(
        self, key: Key, learning: Learning, profiles: Int[Array, "times learners"], phase: Phase
    ) -> Learning:
        """Draw the parameters given the paths."""

    def relabel(self, learning: Learning, order: Int[AnyArray, "times attributes"]) -> Learning:
        """Rename attributes, so that the new k at time t is the old `order[t, k]`."""
