"""DINA: an item is right with chance 1 − slip given all its attributes, and guess otherwise."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from cdmjax.fusion import stored
from cdmjax.kernels import ordered_betas, q_rows
from cdmjax.kernels.profiles import AnyArray, covers, every_profile, permute, superset_sums
from cdmjax.kernels.responses import Counts
from cdmjax.random.bits import Key, split, uniform

_TRADING = 0.5
"""The share of sweeps in which pairs of items are offered a trade of cells."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Items:
    """The items' parameters. A time axis of length 1 means the same at all times."""

    rows: Int[AnyArray, "#times items"]
    guess: Float[AnyArray, "#times items"]
    slip: Float[AnyArray, "#times items"]
    density_logit: Float[AnyArray, ""]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Dina:
    """The DINA model, with Beta priors on guess and slip under guess < 1 − slip."""

    pattern: q_rows.Pattern
    present: Bool[AnyArray, "#times items"]
    """The slots that hold an item. One time stands for all where items are tied."""
    guess_prior: Float[AnyArray, "2"]
    slip_prior: Float[AnyArray, "2"]
    density_prior: Float[AnyArray, "2"]
    estimates_q: bool = field(metadata={"static": True})

    def init(self, key: Key, rows: Int[Array, "#times items"], redraw: Int[Array, "..."]) -> Items:
        """Start near `rows`, with guess and slip where most real items have them.

        The blank cells of the attributes in the bit mask `redraw` are drawn afresh.
        """
        item_key, row_key = split(key, 2)
        guess, slip = 0.05 + 0.25 * uniform(item_key, (2, *self.present.shape))
        if self.estimates_q:
            rows = q_rows.scramble(row_key, rows, redraw, self.pattern)
        return Items(rows, guess, slip, jnp.zeros((), guess.dtype))

    def success(self, items: Items) -> Float[Array, "#times classes items"]:
        """Give P(right | class, item)."""
        able = covers(every_profile(self.pattern.attributes), items.rows[:, None])
        return jnp.where(able, 1 - items.slip[:, None], items.guess[:, None])

    def relabel(self, items: Items, order: Int[AnyArray, "times attributes"]) -> Items:
        """Rename attributes, so that the new k at time t is the old `order[t, k]`."""
        return replace(items, rows=permute(items.rows, order[..., : items.rows.shape[-2], :]))

    def update(self, key: Key, items: Items, counts: Counts) -> Items:
        """Draw guess and slip given each row; then, where Q is unknown, the three together.

        The second move offers new rows, with fresh values of guess and slip for them. Neither
        proposal depends on the other's result, so both are drawn at once.
        """
        density_key, beta_key, uniform_key = split(key, 3)
        times, slots = items.guess.shape
        uniforms = uniform(uniform_key, (3, times, slots + 1))
        tests = jnp.log(uniforms[:2, :, :-1])
        if len(self.present) == 1:
            counts = Counts(*(part.sum(axis=0, keepdims=True) for part in counts))
        rows = items.rows[None]
        if self.estimates_q:
            logit = q_rows.draw_density_logit(
                density_key, items.rows, self.pattern, self.density_prior
            )
            items = replace(items, density_logit=logit)
            offer, log_odds = self._offer_rows(uniforms[:, : len(items.rows)], items, counts)
            rows = jnp.stack([items.rows, offer.rows])

        able = covers(every_profile(self.pattern.attributes), rows[:, :, None])
        masters = Counts(*((able * part).sum(axis=-2) for part in counts))
        shapes = self.shapes(masters, Counts(*(part.sum(axis=1) for part in counts)))
        low, high = ordered_betas.propose(beta_key, shapes)
        offered = ordered_betas.log_importance(shapes, low, high)
        standing = ordered_betas.log_importance(
            ordered_betas.Shapes(*(part[0] for part in shapes)), items.guess, 1 - items.slip
        )

        def take(move: int, taken: Array) -> Items:
            return replace(
                items,
                guess=jnp.where(taken & self.present, low[move], items.guess),
                slip=jnp.where(taken & self.present, 1 - high[move], items.slip),
            )

        accepted = tests[0] < offered[0] - standing
        items = take(0, accepted)
        if not self.estimates_q:
            return items
        log_ratio = offered[1] - jnp.where(accepted, offered[0], standing)
        log_ratio = stored(log_odds + self._by_row(jnp.where(self.present, log_ratio, 0)))
        item = jnp.arange(slots)
        log_ratio += jnp.where(offer.partner == item, 0, offer.of_partner(log_ratio))
        passed = stored(tests[1, : len(log_ratio)] < log_ratio)
        accepted = jnp.where(item < offer.partner, passed, offer.of_partner(passed))
        offer = offer._replace(rows=jnp.where(accepted, offer.rows, items.rows))
        admitted = q_rows.admit(items.rows, offer, self.pattern)
        return replace(take(1, accepted & (admitted == rows[1])), rows=admitted)

    def shapes(self, masters: Counts, everyone: Counts) -> ordered_betas.Shapes:
        """Give the Beta posteriors of guess and of 1 − slip, before they are ordered."""
        guessed = everyone.right - masters.right
        return ordered_betas.Shapes(
            self.guess_prior[0] + guessed,
            self.guess_prior[1] + (everyone.seen - masters.seen - guessed),
            self.slip_prior[1] + masters.right,
            self.slip_prior[0] + (masters.seen - masters.right),
        )

    def _offer_rows(
        self, uniforms: Float[Array, "3 #times items+1"], items: Items, counts: Counts
    ) -> tuple[q_rows.Offer, Float[Array, "#times items"]]:
        """Offer rows from their conditionals with guess and slip summed out, or else a trade.

        The second result is the part of the log Metropolis ratio that the rows bring.
        """
        masters = Counts(*superset_sums(jnp.stack(counts)))
        everyone = Counts(*(part[:, :1] for part in masters))  # all cover the empty row
        log_mass = self._by_row(ordered_betas.log_mass(self.shapes(masters, everyone)))
        drawn = q_rows.propose(uniforms[2, :, :-1], log_mass, items.density_logit, self.pattern)

        coin, pairing, choice = uniforms[:, :, -1:]
        attribute = (choice * (self.pattern.attributes + 1)).astype(jnp.int32)
        mask = jnp.where(attribute < self.pattern.attributes, 1 << attribute, -1)
        traded = q_rows.trade(pairing, items.rows, mask, self.pattern)
        trading = coin < _TRADING
        offer = stored(q_rows.either(trading, traded, q_rows.singly(drawn)))
        row = every_profile(self.pattern.attributes)
        change = (row == offer.rows[:, None]).astype(log_mass.dtype) - (row == items.rows[:, None])
        return offer, jnp.where(trading, (change * log_mass).sum(axis=1), 0)

    def _by_row(self, terms: Float[Array, "#times *rest"]) -> Float[Array, "#times *rest"]:
        """Sum over the times that share a row of Q."""
        return terms.sum(axis=0, keepdims=True) if len(self.pattern.ones) == 1 else terms
