"""Random bits from Threefry-2x32 with 20 rounds, the generator of `jax.random`.

JAX lowers its own Threefry to a loop on a CPU. Unrolled, XLA vectorises it and fuses it into
whatever reads the bits, which is three times faster.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

from cdmjax.fusion import LANES, stored

type Key = UInt32[Array, "2"]
"""The two words of a key, as `jax.random.key_data` gives them. Use each key once."""

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


@jax.jit
def threefry(key: Key, counter: UInt32[Array, " n"]) -> tuple[UInt32[Array, " n"], ...]:
    """Encrypt the blocks (0, counter) into two words each."""
    schedule = (key[0], key[1], key[0] ^ key[1] ^ jnp.uint32(0x1BD11BDA))
    first, second = jnp.broadcast_to(schedule[0], counter.shape), counter + schedule[1]
    for block in range(1, 6):
        for bits in _ROTATIONS[1 - block % 2]:
            first = first + second
            second = first ^ ((second << bits) | (second >> (32 - bits)))
        first = first + schedule[block % 3]
        second = second + (schedule[(block + 1) % 3] + block)
    return first, second


def split(key: Key, count: int) -> list[Key]:
    """Derive `count` independent keys."""
    index = jnp.arange(2 * count, dtype=jnp.uint32)
    first, second = threefry(key, index >> 1)
    words = stored(jnp.where(index & 1, second, first))
    return [words[2 * i : 2 * i + 2] for i in range(count)]


def uniform_pair(key: Key, size: int) -> tuple[Float[Array, " size"], ...]:
    """Draw two arrays of uniforms for the price of one, if a single flat loop reads both."""
    words = threefry(key, jnp.arange(size, dtype=jnp.uint32))
    whole = (jax.lax.bitcast_convert_type(word >> 9, jnp.int32) for word in words)
    return tuple((part.astype(jnp.float32) + 0.5) * 2.0**-23 for part in whole)


def uniform(key: Key, shape: tuple[int, ...]) -> Float[Array, "*shape"]:
    """Draw an array that is uniform on the open interval (0, 1)."""
    size = math.prod(shape)
    return stored(uniform_pair(key, size + -size % LANES)[0])[:size].reshape(shape)
