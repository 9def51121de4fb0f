"""From a user's data and choices to a model: every check that needs both stands here."""

import os
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int

from cdmjax.data.containers import MISSING, Data, QMatrix
from cdmjax.errors import InputError
from cdmjax.models.assemble import Specification, assemble
from cdmjax.models.model import Model
from cdmjax.models.q_pattern import ITEMS_AN_ATTRIBUTE, NoValidQError, QCells
from cdmjax.models.size import Size, working_bytes

MAX_ATTRIBUTES = 12

LEARNERS_A_CLASS = 20
"""With fewer, the saturated structure's prior swamps the data."""


@dataclass(frozen=True)
class Prepared:
    """A model, with what it takes to name its arrays again."""

    data: Data
    q: QMatrix
    specification: Specification
    model: Model
    slots: Int[np.ndarray, "times slots"]
    """The item in each of the model's slots."""
    notes: tuple[str, ...]


def blank_q(data: Data, attributes: int) -> QMatrix:
    """Give a Q of which nothing is known."""
    check_attributes(attributes)
    names = tuple(f"A{k + 1}" for k in range(attributes))
    return QMatrix(names, np.full((1, len(data.items), attributes), MISSING, np.int8), data.source)


def check_attributes(attributes: int, where: str = "") -> None:
    """Refuse a number of attributes past the limit."""
    if attributes > MAX_ATTRIBUTES:
        raise InputError(
            f"{where}{attributes} attributes are too many: the limit is {MAX_ATTRIBUTES}, because "
            "the work doubles with each one. Merge attributes, or fit parts of the test apart."
        )


def choose_structure(data: Data, attributes: int, asked: str | None) -> str:
    """Use the saturated structure where the data can carry it, unless another is asked for."""
    one_time, covariates = len(data.times) == 1, len(data.covariates.terms) > 1
    if asked == "saturated" and one_time and covariates:
        raise InputError(
            "At one time the saturated structure has no place for covariates. "
            "Leave them out, or choose the structure 'independent'."
        )
    enough = 2**attributes * LEARNERS_A_CLASS <= len(data.learners)
    suits = one_time and not covariates and enough
    return "saturated" if asked == "saturated" or (asked is None and suits) else "independent"


def prepare(
    data: Data, q: QMatrix, specification: Specification, *, tie_q: bool, workers: int
) -> Prepared:
    """Check that the model can be fitted, and build it."""
    check_attributes(len(q.attributes), f"{q.source}: ")
    present = data.responses.max(axis=2) != MISSING
    tied = tie_q or specification.tie_items or len(data.times) == 1
    if tied:
        slots = np.broadcast_to(np.arange(len(data.items)), present.shape)
        cells = _one_q(data, q, present)
    else:
        # Each time's items go first, so a sweep costs what the longest test does, not the bank.
        slots = np.argsort(~present, axis=1, kind="stable")[:, : present.sum(axis=1).max()]
        cells = np.take_along_axis(q.cells * present[..., None], slots[..., None], axis=1)
    _check_items(data, q, cells)
    _check_memory(data, cells, workers)
    answers = data.responses[np.arange(len(slots))[:, None], slots]
    try:
        model = assemble(answers, data.covariates.matrix, cells, specification)
    except NoValidQError as error:
        raise InputError(
            f"{q.source}: {_when(data, cells, error.args[0])}the blank cells cannot be filled so "
            f"that each attribute has {ITEMS_AN_ATTRIBUTE} items, and one that needs it alone. "
            "Leave more cells blank, or fill them all in."
        ) from None
    notes = (*data.notes, *q.notes, *_waived(data, q, cells, model))
    return Prepared(data, q, specification, model, slots, notes)


def _when(data: Data, cells: QCells, time: int) -> str:
    return f"at time {data.times[time]}, " if len(cells) > 1 else ""


def _one_q(data: Data, q: QMatrix, present: Bool[np.ndarray, "times items"]) -> QCells:
    """Merge the times of Q, which must agree wherever an item was answered."""
    cells = np.broadcast_to(q.cells, (*present.shape, len(q.attributes)))
    first = cells[present.argmax(axis=0), np.arange(len(data.items))]
    differs = (present & (cells != first).any(axis=2)).any(axis=0)
    if differs.any():
        raise InputError(
            f"{q.source}: the item '{data.items[differs.argmax()]}' has different rows at "
            "different times, but Q is tied. Give it one row, or do not tie items or Q."
        )
    return np.where(present.any(axis=0)[:, None], first, 0)[None]


def _check_items(data: Data, q: QMatrix, cells: QCells) -> None:
    attributes = len(q.attributes)
    least = attributes + ITEMS_AN_ATTRIBUTE - 1
    for time, rows in enumerate(cells):
        rows = rows[rows.any(axis=1)]
        if 0 < len(rows) < least and (rows == MISSING).all():
            raise InputError(
                f"{data.source}: {_when(data, cells, time)}{len(rows)} items are too few to find "
                f"{attributes} attributes, which takes {least}: each attribute needs "
                f"{ITEMS_AN_ATTRIBUTE} items, and one that needs it alone. "
                "Ask for fewer attributes, or give Q."
            )


def _waived(data: Data, q: QMatrix, cells: QCells, model: Model) -> list[str]:
    """Tell of the attributes with blank cells that the given cells leave short of a constraint."""
    least = model.measurement.pattern.least.reshape(len(cells), 2, -1)
    short = (least == 0).any(axis=1) & (cells == MISSING).any(axis=1)
    return [
        f"In {q.source}, {_when(data, cells, time)}the given cells leave '{q.attributes[k]}' "
        f"without {ITEMS_AN_ATTRIBUTE} items or without an item of its own, so its blank cells "
        "may not be identified."
        for time, k in np.argwhere(short)
    ]


def _check_memory(data: Data, cells: QCells, workers: int) -> None:
    if not hasattr(os, "sysconf"):  # Windows
        return
    _, items, attributes = cells.shape
    size = Size(len(data.times), items, len(data.learners), attributes, len(data.covariates.terms))
    needed = working_bytes(size, workers, draws=0)
    available = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > available:
        raise InputError(
            f"{data.source}: this fit needs about {needed / 2**30:.0f} GiB of memory, and the "
            f"machine has {available / 2**30:.0f}. Use fewer learners, attributes or chains."
        )
