"""The logistic regressions of initial mastery, gain and loss, stacked to update as one batch."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from cdmjax.fusion import stored
from cdmjax.kernels import logistic
from cdmjax.kernels.markov import Transition
from cdmjax.kernels.profiles import AnyArray, permute, take, unpack
from cdmjax.random.bits import Key, uniform

type Coefficients = Float[AnyArray, "stages attributes terms"]


class Stage(NamedTuple):
    """One regression for each attribute: its process, and the index of the time arrived at."""

    process: str
    time: int


def list_stages(times: int, *, initial: bool, loss: bool) -> tuple[Stage, ...]:
    """List a model's stages, in the order of its coefficients."""
    processes = ("gain", "loss") if loss else ("gain",)
    later = [Stage(process, time) for process in processes for time in range(1, times)]
    return (Stage("initial", 0), *later) if initial else tuple(later)


class Phase(NamedTuple):
    """What warm-up may switch off. These are values, so that one compiled program serves all."""

    linked: Bool[AnyArray, ""] | bool = True
    """If false, a time's attributes ignore the last time's, and `gain` is plain mastery."""
    exact: Bool[AnyArray, ""] | bool = True
    """If false, the regressions skip their Metropolis test."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Regressions:
    """The regressions on the learners' covariates."""

    design: logistic.Design
    prior: logistic.Normal
    informative: Int[AnyArray, "times learners"]
    """A bit mask of the states that some answer, then or later, may depend on.

    The rest are summed out of the update, and drawn afresh in the next sweep.
    """
    attributes: int = field(metadata={"static": True})
    stages: tuple[Stage, ...] = field(metadata={"static": True})

    def init(self, key: Key) -> Coefficients:
        """Start around the prior means, with chains apart but no learner's chance extreme."""
        shape = (len(self.stages), self.attributes, len(self.design.matrix))
        reach = jax.lax.rsqrt(jnp.maximum(self.prior.precision, shape[-1]))
        return self.prior.mean + reach * (2 * uniform(key, shape) - 1)

    def span(self, process: str) -> slice:
        """Locate the stages of a process."""
        index = [i for i, stage in enumerate(self.stages) if stage.process == process]
        return slice(index[0], index[-1] + 1) if index else slice(0, 0)

    def chances(self, coefficients: Coefficients) -> Float[Array, "stages attributes learners"]:
        """Give each learner's chance of each outcome."""
        return jax.nn.sigmoid(logistic.logits(coefficients, self.design))

    def transitions(
        self, chances: Float[Array, "stages attributes learners"], phase: Phase
    ) -> Transition:
        """Pick the transitions out of `chances`."""
        gain, loss = chances[self.span("gain")], chances[self.span("loss")]
        return Transition(gain, jnp.where(phase.linked, loss if len(loss) else 0, 1 - gain))

    def outcomes(
        self,
        profiles: Int[Array, "times learners"],
        phase: Phase,
        counted: Int[Array, "times learners"] | int = -1,
    ) -> logistic.Outcomes:
        """Say who is at risk in each regression, and who then gains or loses.

        Only the attributes in the bit mask `counted` are ever at risk.
        """
        everything = 2**self.attributes - 1
        success, at_risk = [], []
        for process in ("initial", "gain", "loss"):
            times = [stage.time for stage in self.stages if stage.process == process]
            if times:
                span = slice(times[0], times[-1] + 1)
                now = profiles[span]
                before = profiles[:-1] * phase.linked if times[0] else jnp.zeros_like(now)
                flip = everything if process == "loss" else 0
                success.append(now ^ flip)
                at_risk.append((~before ^ flip) & jnp.broadcast_to(counted, profiles.shape)[span])
        return logistic.Outcomes(
            *(unpack(stored(jnp.concatenate(part)), self.attributes) for part in (success, at_risk))
        )

    def update(
        self,
        key: Key,
        coefficients: Coefficients,
        profiles: Int[Array, "times learners"],
        phase: Phase,
    ) -> Coefficients:
        """Draw the coefficients given the profiles."""
        if not self.stages:
            return coefficients
        outcomes = self.outcomes(profiles, phase, self.informative)
        return logistic.update(key, coefficients, outcomes, self.design, self.prior, phase.exact)

    def log_ratio_of_relabelling(
        self,
        coefficients: Coefficients,
        profiles: Int[Array, "times learners"],
        order: Int[Array, "times attributes"],
    ) -> Float[Array, ""]:
        """Give the change in log P(paths) if `order` renamed both paths and coefficients.

        Each regression keeps its outcomes, and only who is at risk in it changes.
        """
        z = logistic.logits(coefficients, self.design)
        success, at_risk = self.outcomes(profiles, Phase())
        renamed = self.outcomes(permute(profiles, order), Phase()).at_risk
        then_at_risk = self.relabel(renamed, order.argsort())
        change = then_at_risk.astype(z.dtype) - at_risk
        return jnp.sum(change * jax.nn.log_sigmoid(jnp.where(success, z, -z)))

    def relabel(
        self, coefficients: Coefficients, order: Int[AnyArray, "times attributes"]
    ) -> Coefficients:
        """Rename attributes: a stage follows the time that it arrives at."""
        return take(coefficients, order[..., self._times, :, None], axis=-2)

    @property
    def _times(self) -> Int[np.ndarray, " stages"]:
        return np.array([stage.time for stage in self.stages], np.int32)
