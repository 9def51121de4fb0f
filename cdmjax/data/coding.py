"""Code one covariate as terms of a design matrix.

Choosing a coding and applying it are separate, so that new learners can get a saved fit's coding.
"""

import re
from typing import Any

import numpy as np
from jaxtyping import Float64

from cdmjax.data import spelling
from cdmjax.data.table import Column, Table

MISSING_LEVEL = "missing"

_TRUTH = {"true": 1.0, "false": 0.0}
# Meant as a number even if it cannot be read as one: 1 200, $5, 40%, (3), <18.
_NUMBER_LIKE = re.compile(r"[-+(<>$€£¥\s]*\d[\d\s.,']*[-%)$€£\s]*")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FEW_LEVELS = 4
_MISSING_CODES = [
    -9,
    *(sign * (10**n - k) for sign in (1, -1) for n in range(2, 7) for k in (1, 2)),
]


def choose_coding(
    table: Table, column: Column, as_levels: bool, reference: str | None, notes: list[str]
) -> dict[str, Any] | None:
    """The coding that suits a column, or None if it is constant."""
    if len(column.labels) == 1 or all(map(spelling.is_gap, column.labels)):
        return None
    if not as_levels and _is_numeric(column):
        values = _numbers(table, column)
        if values.min() == values.max():
            return None
        _check_missing_codes(table, column, values)
        if np.isin(values, (0, 1)).all():
            return {"kind": "binary"}
        return {"kind": "continuous", "mean": float(values.mean()), "sd": float(values.std(ddof=1))}

    levels = _levels(column)
    if len(levels.labels) == 1:
        return None
    if not as_levels and len(levels.labels) > max(_FEW_LEVELS, len(table.rows) / 2):
        raise table.error(
            f"{len(levels.labels):,} different values ({spelling.listing(levels.labels, 3)}) for "
            f"{len(table.rows):,} learners look like an ID or free text. Remove the column, write "
            f"plain numbers, or pass --categorical {column.name} if these are levels.",
            column=column,
        )
    if merged := [x for x in column.labels if x not in levels.labels and not spelling.is_gap(x)]:
        notes.append(
            f"In the covariate {column.name!r}, other spellings of a level were counted with it: "
            f"{spelling.listing(merged)}."
        )
    names = sorted(levels.labels, key=_natural)
    return {
        "kind": "categorical",
        "levels": names,
        "reference": _reference(table, levels, names, reference),
    }


def terms_of(name: str, coding: dict[str, Any]) -> list[str]:
    """The names of the columns that `encode` gives."""
    if coding["kind"] != "categorical":
        return [name]
    return [f"{name}[{level}]" for level in _contrasts(coding)]


def encode(
    table: Table, column: Column, coding: dict[str, Any]
) -> Float64[np.ndarray, "rows terms"]:
    """Apply a coding to a column."""
    if coding["kind"] != "categorical":
        values = _numbers(table, column)[:, None]
        return np.asarray((values - coding.get("mean", 0.0)) / coding.get("sd", 1.0))
    levels = _levels(column)
    found = np.array([spelling.identity(label) for label in levels.labels])
    wanted = np.array([spelling.identity(level) for level in _contrasts(coding)])
    return np.asarray(found[:, None] == wanted, float).take(levels.codes, axis=0)


def _contrasts(coding: dict[str, Any]) -> list[str]:
    return [level for level in coding["levels"] if level != coding["reference"]]


def _is_numeric(column: Column) -> bool:
    """Whether at least half of the values are numbers, so that the rest are slips."""
    if all(label.casefold() in _TRUTH for label in column.labels):
        return True
    numbers = column.where(lambda x: _NUMBER_LIKE.fullmatch(x) or spelling.number(x) is not None)
    return bool(2 * numbers.sum() >= (~column.where(spelling.is_gap)).sum())


def _numbers(table: Table, column: Column) -> Float64[np.ndarray, " rows"]:
    as_levels = f"or pass --categorical {column.name} to treat the values as levels."
    table.refuse(
        column,
        column.where(spelling.is_gap),
        f"a numeric covariate has a gap. Fill it in, remove the learner or the column, {as_levels}",
    )
    parsed = [_TRUTH.get(label.casefold(), spelling.number(label)) for label in column.labels]
    values = np.array(parsed, float).take(column.codes)
    table.refuse(
        column,
        ~(np.abs(values) < 1e150),  # beyond this the variance overflows
        f"{{}} is not a plain number. Write it without units or thousands separators, {as_levels}",
    )
    _check_decimal_mark(table, column)
    return values


def _check_missing_codes(
    table: Table, column: Column, values: Float64[np.ndarray, " rows"]
) -> None:
    """Refuse a code such as -99 that lies further from the other values than they spread."""
    coded = np.isin(values, _MISSING_CODES)
    others = values[~coded]
    if len(others) > 1 and (spread := np.ptp(others)):
        table.refuse(
            column,
            coded & ((values < others.min() - spread) | (values > others.max() + spread)),
            "{} lies so far from the other values that it looks like a code for missing. Fill it "
            "in, or remove the learner or the column. If it is a true value, rescale the column.",
        )


def _check_decimal_mark(table: Table, column: Column) -> None:
    """Refuse 1,234 unless the other values or the kind of file show that it is a decimal."""
    marked = {mark: [label for label in column.labels if mark in label] for mark in ".,"}
    for mark, labels in marked.items():
        in_doubt = mark != table.decimal_mark or all(marked.values())
        if labels and in_doubt and all(map(_GROUPED.fullmatch, labels)):
            table.refuse(
                column,
                column.where(set(labels).__contains__),
                f"in {{}}, {mark!r} could mark decimals or thousands. Write numbers without "
                f"thousands separators, and with {table.decimal_mark!r} before the decimals.",
            )


def _levels(column: Column) -> Column:
    named = column.relabel(MISSING_LEVEL if spelling.is_gap(x) else x for x in column.labels)
    return named.merge(spelling.identity)


def _natural(level: str) -> tuple[bool, list[tuple[str, int]]]:
    """Sorts school2 before school10, and the level for missing last."""
    parts = re.findall(r"(\D*)(\d{0,18})", level.casefold())
    return level == MISSING_LEVEL, [(text, int(digits or -1)) for text, digits in parts]


def _reference(table: Table, levels: Column, names: list[str], wanted: str | None) -> str:
    if wanted is None:
        counts = dict(zip(levels.labels, np.bincount(levels.codes).tolist(), strict=True))
        # Ties go to the first in sorted order, so the order of the rows does not matter.
        return max((name for name in names if name != MISSING_LEVEL), key=counts.__getitem__)
    for name in names:
        if spelling.identity(name) == spelling.identity(wanted):
            return name
    known = spelling.listing(names, 12)
    problem = f"--reference names the level {wanted!r}, which nobody has. Choose from {known}."
    raise table.error(problem, column=levels)
