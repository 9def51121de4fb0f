"""From the given cells of Q to its constraints, and one Q that meets them."""

__lazy_modules__ = ["scipy.optimize"]

import numpy as np
from jaxtyping import Bool, Int
from scipy.optimize import linear_sum_assignment

from cdmjax.kernels.profiles import pack
from cdmjax.kernels.q_rows import Pattern

ITEMS_AN_ATTRIBUTE = 3

_ATTEMPTS = 500

type QCells = Int[np.ndarray, "#times items attributes"]
"""1, 0, or −1 for a cell to estimate. One time stands for all where Q is tied."""

type Cells = Bool[np.ndarray, "*times attributes items"]


class NoValidQError(ValueError):
    """No way to fill the blank cells of some time was found. The argument is that time's index."""


def pattern_of(q: QCells) -> Pattern:
    """Constrain the blank cells, waiving a constraint that the given cells rule out."""
    ones, blanks = q.mT == 1, q.mT < 0
    enough = (ones | blanks).sum(axis=2) >= ITEMS_AN_ATTRIBUTE
    alone = _can_stand_alone(ones, blanks).any(axis=2)
    least = np.stack([ITEMS_AN_ATTRIBUTE * enough, alone], axis=1, dtype=np.int32)
    valid, rng = ones.copy(), np.random.default_rng(0)
    for time in np.flatnonzero(blanks.any(axis=(1, 2))):
        attempts = (_fill(rng, ones[time], blanks[time], least[time]) for _ in range(_ATTEMPTS))
        filled = next((cells for cells in attempts if cells is not None), None)
        if filled is None:
            raise NoValidQError(int(time))
        valid[time] = filled
    return Pattern(pack(ones), pack(blanks), least.reshape(len(q), -1), pack(valid))


def _can_stand_alone(ones: Cells, blanks: Cells) -> Cells:
    alone: Cells = (ones | blanks) & (ones.sum(axis=-2, keepdims=True) == ones)
    return alone


def _fill(
    rng: np.random.Generator, ones: Cells, blanks: Cells, least: Int[np.ndarray, "2 attributes"]
) -> Cells | None:
    """Match attributes to single-attribute items at random, and set all other blanks to 1."""
    wanted = np.flatnonzero(least[1])
    possible = _can_stand_alone(ones, blanks)[wanted]
    # A row that can need nothing else costs no other attribute an item.
    cost = rng.random(possible.shape) * ((ones | blanks).sum(axis=0) - 1)
    which, single = linear_sum_assignment(np.where(possible, cost, 1e9))
    cells = ones | blanks
    cells[:, single] = False
    cells[wanted[which], single] = True
    matched = possible[which, single].sum() == len(wanted)
    return cells if matched and (cells.sum(axis=1) >= least[0]).all() else None
