"""The structure of Ma et al.: given the covariates, attributes start and move independently."""

from dataclasses import dataclass

import jax
from jaxtyping import Array, Int

from cdmjax.kernels.markov import Dynamics
from cdmjax.kernels.profiles import AnyArray, product_over_attributes
from cdmjax.models.structure.base import Learning
from cdmjax.models.structure.regressions import Phase, Regressions
from cdmjax.random.bits import Key


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Independent:
    """A `Structure` with a logistic regression for each attribute's start, gain and loss."""

    regressions: Regressions

    def init(self, key: Key) -> Learning:
        return Learning(self.regressions.init(key))

    def dynamics(self, learning: Learning, phase: Phase) -> Dynamics:
        chances = self.regressions.chances(learning.coefficients)
        initial = product_over_attributes(1 - chances[0], chances[0])
        return Dynamics(initial, self.regressions.transitions(chances, phase))

    def update(
        self, key: Key, learning: Learning, profiles: Int[Array, "times learners"], phase: Phase
    ) -> Learning:
        return Learning(self.regressions.update(key, learning.coefficients, profiles, phase))

    def relabel(self, learning: Learning, order: Int[AnyArray, "times attributes"]) -> Learning:
        return Learning(self.regressions.relabel(learning.coefficients, order))
