"""What the readers return. Everything in these has been validated."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Float64, Int8

type Times = tuple[int, ...] | tuple[str, ...]

MISSING = -1
"""An answer that was not observed, or a cell of Q that is to be estimated."""


@dataclass(frozen=True, eq=False)
class Covariates:
    """A design matrix whose first term is the intercept.

    `coding` maps each column used, in the order of the terms, to one of
    `{"kind": "continuous", "mean", "sd"}`, `{"kind": "binary"}` and
    `{"kind": "categorical", "levels", "reference"}`.
    """

    terms: tuple[str, ...]
    matrix: Float64[np.ndarray, "learners terms"]
    coding: dict[str, dict[str, Any]]

    @classmethod
    def intercept_only(cls, learners: int) -> Self:
        """The design of a model without covariates."""
        return cls(("intercept",), np.ones((learners, 1)), {})


@dataclass(frozen=True, eq=False)
class Data:
    """Responses (1 right, 0 wrong, -1 missing) and covariates, with their names.

    `notes` are things that the user should be told, and `source` names the responses in messages.
    `items_named` is false where the responses had no header, so that Q is matched by position.
    """

    learners: tuple[str, ...]
    times: Times
    items: tuple[str, ...]
    responses: Int8[np.ndarray, "times items learners"]
    covariates: Covariates
    notes: tuple[str, ...] = ()
    source: str = "the responses"
    items_named: bool = True

    def __repr__(self) -> str:
        return (
            f"Data({self.source}: {len(self.learners)} learners, {len(self.times)} times, "
            f"{len(self.items)} items, {len(self.covariates.terms)} terms)"
        )


@dataclass(frozen=True, eq=False)
class QMatrix:
    """Which attributes each item needs (1 yes, 0 no, -1 to be estimated), in the data's item order.

    The leading axis has length 1 where one Q holds at all times.
    """

    attributes: tuple[str, ...]
    cells: Int8[np.ndarray, "#times items attributes"]
    source: str = "the Q-matrix"
    notes: tuple[str, ...] = ()
