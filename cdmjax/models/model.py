"""The dynamic model, and one sweep of its sampler."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from cdmjax.kernels import markov, q_rows
from cdmjax.kernels.profiles import AnyArray, permute
from cdmjax.kernels.responses import Responses, class_log_likelihood, count
from cdmjax.models.measurement.dina import Dina, Items
from cdmjax.models.size import Size
from cdmjax.models.structure.base import Learning, Structure
from cdmjax.models.structure.regressions import Phase
from cdmjax.random.bits import Key, split, uniform

SAMPLING = Phase()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Parameters:
    """The sampler's whole state. The attributes are drawn afresh in every sweep."""

    items: Items
    learning: Learning


class Info(NamedTuple):
    """What a sweep learnt about the parameters that it was given."""

    profiles: Int[Array, "times learners"]
    """A draw of the learners' classes given those parameters."""
    log_likelihood: Float[Array, " times"]
    """Of each time's answers given the earlier ones, with the attributes summed out."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Model:
    """Data, a measurement model and a structure. As a pytree, it maps over data sets."""

    responses: Responses
    measurement: Dina
    structure: Structure

    @property
    def attributes(self) -> int:
        """The number of attributes."""
        return self.measurement.pattern.attributes

    @property
    def size(self) -> Size:
        """The lengths of the axes."""
        times, items, learners = self.responses.right.shape
        terms = len(self.structure.regressions.design.matrix)
        return Size(times, items, learners, self.attributes, terms)

    @property
    def labels_may_switch(self) -> bool:
        """Whether Q leaves open which attribute of one time is which of the next."""
        return self.measurement.estimates_q and len(self.measurement.pattern.ones) > 1

    def init(
        self,
        key: Key,
        rows: Int[Array, "#times items"] | None = None,
        redraw: Int[Array, "..."] | int = -1,
    ) -> Parameters:
        """Give a cold start, which knows nothing of the answers.

        A search passes the `rows` of Q to start near, and a bit mask of attributes to `redraw`.
        """
        item_key, learning_key = split(jax.random.key_data(key), 2)
        rows = self.measurement.pattern.valid if rows is None else rows
        items = self.measurement.init(item_key, jnp.asarray(rows), jnp.asarray(redraw))
        return Parameters(items, self.structure.init(learning_key))

    def filter(
        self, parameters: Parameters, phase: Phase = SAMPLING
    ) -> tuple[markov.Dynamics, markov.Filter]:
        """Run the forward filter."""
        dynamics = self.structure.dynamics(parameters.learning, phase)
        success = self.measurement.success(parameters.items)
        return dynamics, markov.forward(dynamics, class_log_likelihood(self.responses, success))

    def step(
        self, key: Key, parameters: Parameters, phase: Phase = SAMPLING
    ) -> tuple[Parameters, Info]:
        """Draw the attributes given the parameters, then the parameters given the attributes."""
        path_key, link_key, item_key, learning_key = split(jax.random.key_data(key), 4)
        dynamics, filtered = self.filter(parameters, phase)
        profiles = markov.backward_sample(path_key, dynamics.transitions, filtered.probability)
        info = Info(profiles, filtered.log_evidence.sum(axis=1))
        # Without loss, other labels would have some learner lose an attribute: never accepted.
        if self.labels_may_switch and self.structure.regressions.span("loss").stop:
            parameters, profiles = self.relink(link_key, parameters, profiles, phase.linked)
        counts = count(self.responses, profiles, self.attributes)
        items = self.measurement.update(item_key, parameters.items, counts)
        learning = self.structure.update(learning_key, parameters.learning, profiles, phase)
        return Parameters(items, learning), info

    def relabel(
        self, parameters: Parameters, order: Int[AnyArray, "times attributes"]
    ) -> Parameters:
        """Rename attributes, so that the new k at time t is the old `order[t, k]`."""
        return Parameters(
            self.measurement.relabel(parameters.items, order),
            self.structure.relabel(parameters.learning, order),
        )

    def relink(
        self,
        key: Key,
        parameters: Parameters,
        profiles: Int[Array, "times learners"],
        enabled: Bool[Array, ""] | bool = True,
    ) -> tuple[Parameters, Int[Array, "times learners"]]:
        """Offer to swap two attributes' names on one side of a time: a Metropolis move.

        The answers and the priors cannot tell, so the test weighs only the transition at the cut.
        """
        times, attributes = len(profiles), self.attributes
        draw = uniform(key, (4,))
        cut = 1 + (draw[0] * (times - 1)).astype(jnp.int32)
        first, second = (draw[1:3] * attributes).astype(jnp.int32)
        twins = q_rows.twins(self.measurement.pattern)[:, first, second]
        later = jnp.arange(times) >= cut
        # The earlier side moves only where the later is pinned, so names stay put where they can.
        side = jnp.where(jnp.all(twins | ~later), later, ~later)
        name = jnp.arange(attributes, dtype=jnp.int32)
        swap = jnp.where(name == first, second, jnp.where(name == second, first, name))
        order = jnp.where(side[:, None], swap, name)

        regressions, coefficients = self.structure.regressions, parameters.learning.coefficients
        log_ratio = regressions.log_ratio_of_relabelling(coefficients, profiles, order)
        accept = enabled & jnp.all(twins | ~side) & (jnp.log(draw[3]) < log_ratio)
        order = jnp.where(accept, order, name)
        return self.relabel(parameters, order), permute(profiles, order)
