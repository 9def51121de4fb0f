"""The prior and the constraints of an unknown Q, whatever the measurement model."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Shaped

from cdmjax.fusion import elementwise, stored
from cdmjax.kernels.profiles import AnyArray, every_profile, pack, unpack
from cdmjax.random.bits import Key, uniform
from cdmjax.random.distributions import categorical, log_gamma


class Pattern(NamedTuple):
    """What is given about Q. Its time axis has length 1 where Q is the same at all times."""

    ones: Int[AnyArray, "#times items"]
    blanks: Int[AnyArray, "#times items"]
    least: Int[AnyArray, "#times 2*attributes"]
    """The least number of items that need each attribute, then that need it alone."""
    valid: Int[AnyArray, "#times items"]
    """One Q that fits the given cells and meets those constraints."""

    @property
    def attributes(self) -> int:
        """The number of attributes."""
        return int(self.least.shape[-1]) // 2


def roles(rows: Int[Array, "*batch n"], attributes: int) -> Int[Array, "*batch 2*attributes n"]:
    """Mark what each row adds to the tallies that `Pattern.least` bounds."""
    needs = unpack(rows, attributes)
    alone = needs & (jax.lax.population_count(rows) == 1)[..., None, :]
    return jnp.concatenate([needs, alone], axis=-2).astype(jnp.int32)


def twins(pattern: Pattern) -> Bool[AnyArray, "#times attributes attributes"]:
    """Mark the pairs of attributes that the given cells of a time do not tell apart."""
    cells = unpack(pattern.ones, pattern.attributes) + 2 * unpack(
        pattern.blanks, pattern.attributes
    )
    return (cells[..., None, :] == cells[..., None, :, :]).all(axis=-1)


def draw_density_logit(
    key: Key, rows: Int[Array, "#times items"], pattern: Pattern, prior: Float[Array, "2"]
) -> Float[Array, ""]:
    """Draw logit θ, where θ ~ Beta(a + ones, b + zeros) over the blank cells.

    That is its conditional because the constraints truncate the joint prior of θ and Q.
    """
    cells = jnp.stack([rows, ~rows]) & pattern.blanks
    gamma = log_gamma(key, prior + jax.lax.population_count(cells).sum(axis=(1, 2)))
    return gamma[0] - gamma[1]


def propose(
    uniforms: Float[Array, "#times items"],
    log_likelihood: Float[Array, "#times rows items"],
    density_logit: Float[Array, ""],
    pattern: Pattern,
) -> Int[Array, "#times items"]:
    """Draw each item's row from all those that fit its given cells and are not empty."""
    row = every_profile(pattern.attributes)
    ones, blanks = pattern.ones[:, None], pattern.blanks[:, None]
    allowed = (row & ~blanks == ones) & ((row != 0) | (blanks == 0))
    log_prior = density_logit * jax.lax.population_count(row)
    log_weight = jnp.where(allowed, log_likelihood + log_prior, -jnp.inf)
    weights = elementwise(jnp.exp)(log_weight - log_weight.max(axis=1, keepdims=True))
    return stored(categorical(uniforms, weights))


class Offer(NamedTuple):
    """New rows. An item's change stands or falls with that of its partner, which may be itself."""

    rows: Int[Array, "#times items"]
    partner: Int[Array, "#times items"]

    def of_partner(self, values: Shaped[Array, "#times items"]) -> Shaped[Array, "#times items"]:
        """Give each item its partner's value."""
        return jnp.take_along_axis(values, self.partner, axis=1, mode="promise_in_bounds")


def trade(
    uniforms: Float[Array, "#times 1"],
    rows: Int[Array, "#times items"],
    mask: Int[Array, "..."],
    pattern: Pattern,
) -> Offer:
    """Pair the items at random, and let each pair swap its blank cells in the bit mask.

    Where the constraints are tight, no row can change alone. This offer is its own inverse.
    """
    items = rows.shape[1]
    partner = (uniforms * items).astype(jnp.int32) - jnp.arange(items, dtype=jnp.int32)
    pairs = Offer(rows, jnp.where(partner < 0, partner + items, partner))
    theirs = pairs.of_partner(rows)
    differ = (rows ^ theirs) & mask & pattern.blanks & pairs.of_partner(pattern.blanks)
    emptied = (rows == differ) | (theirs == differ)
    return Offer(jnp.where(emptied, rows, rows ^ differ), pairs.partner)


def singly(rows: Int[Array, "#times items"]) -> Offer:
    """Offer rows that each stand alone."""
    return Offer(rows, jax.lax.broadcasted_iota(jnp.int32, rows.shape, 1))


def either(condition: Bool[Array, "..."], first: Offer, second: Offer) -> Offer:
    """Choose between two offers, time by time."""
    return Offer(*(jnp.where(condition, *parts) for parts in zip(first, second, strict=True)))


def admit(
    rows: Int[Array, "#times items"], offer: Offer, pattern: Pattern
) -> Int[Array, "#times items"]:
    """Take the offered rows one by one, passing over those that would break a constraint.

    The loop visits only the rows that change, and usually there are none.
    """
    items = rows.shape[1]
    turn = jnp.minimum(jnp.arange(items), offer.partner)
    type Carry = tuple[Int[Array, "#times items"], Bool[Array, "#times items"]]

    def visit(carry: Carry) -> Carry:
        rows, pending = carry
        first = turn == jnp.where(pending, turn, items).min(axis=1, keepdims=True)
        trial = jnp.where(first, offer.rows, rows)
        tally = roles(trial, pattern.attributes).sum(axis=-1)
        allowed = jnp.all(tally >= pattern.least, axis=1, keepdims=True)
        return jnp.where(allowed, trial, rows), pending & ~first

    return jax.lax.while_loop(lambda carry: carry[1].any(), visit, (rows, rows != offer.rows))[0]


def scramble(
    key: Key, rows: Int[Array, "#times items"], redraw: Int[Array, "..."], pattern: Pattern
) -> Int[Array, "#times items"]:
    """Draw the blank cells in the bit mask `redraw` afresh, as far as the constraints let us."""
    attributes, free = pattern.attributes, pattern.blanks & redraw

    def offer(rows: Array, now: tuple[Array, Array]) -> tuple[Array, None]:
        trading, uniforms = now
        # Sparse rows: each has its luckiest attribute, and now and then another.
        chosen = (uniforms < 0.5 / attributes) | (uniforms == uniforms.min(axis=1, keepdims=True))
        wanted = rows & ~free | pack(chosen) & free
        fresh = singly(jnp.where(wanted == 0, rows, wanted))
        traded = trade(uniforms[:, 0, :1], rows, redraw, pattern)
        return admit(rows, either(trading, traded, fresh), pattern), None

    # Later passes reach the rows that a constraint held during the first.
    trading = jnp.array([True, False, True, False])
    uniforms = uniform(key, (len(trading), len(rows), attributes, rows.shape[1]))
    return jax.lax.scan(offer, rows, (trading, uniforms))[0]
