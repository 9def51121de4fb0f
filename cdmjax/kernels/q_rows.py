"""The prior and the constraints of an unknown Q, whatever the measurement model."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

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
    return categorical(uniforms, jnp.exp(log_weight - log_weight.max(axis=1, keepdims=True)))


def admit(
    rows: Int[Array, "#times items"], wanted: Int[Array, "#times items"], pattern: Pattern
) -> Int[Array, "#times items"]:
    """Change rows to the wanted ones, item by item, passing over those that break a constraint.

    The loop visits only the rows that change, and usually there are none.
    """
    item = jnp.arange(rows.shape[1])
    type Carry = tuple[Int[Array, "#times items"], Bool[Array, "#times items"]]

    def visit(carry: Carry) -> Carry:
        rows, pending = carry
        first = item == jnp.where(pending, item, len(item)).min(axis=1, keepdims=True)
        trial = jnp.where(first, wanted, rows)
        tally = roles(trial, pattern.attributes).sum(axis=-1)
        allowed = jnp.all(tally >= pattern.least, axis=1, keepdims=True)
        return jnp.where(allowed, trial, rows), pending & ~first

    return jax.lax.while_loop(lambda carry: carry[1].any(), visit, (rows, rows != wanted))[0]


def scramble(
    key: Key, rows: Int[Array, "#times items"], redraw: Int[Array, "..."], pattern: Pattern
) -> Int[Array, "#times items"]:
    """Draw the blank cells in the bit mask `redraw` afresh, as far as the constraints let us."""
    attributes, free = pattern.attributes, pattern.blanks & redraw

    def offer(rows: Array, uniforms: Array) -> tuple[Array, None]:
        # Sparse rows: each has its luckiest attribute, and now and then another.
        chosen = (uniforms < 0.5 / attributes) | (uniforms == uniforms.min(axis=1, keepdims=True))
        wanted = rows & ~free | pack(chosen) & free
        return admit(rows, jnp.where(wanted == 0, rows, wanted), pattern), None

    # A second pass frees the rows that a constraint held during the first.
    return jax.lax.scan(offer, rows, uniform(key, (2, len(rows), attributes, rows.shape[1])))[0]
