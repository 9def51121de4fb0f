"""Put times in their real order. Alphabetical order would silently reverse learning."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any

import numpy as np
from jaxtyping import Int

from cdmjax.data import spelling
from cdmjax.data.containers import Times
from cdmjax.data.sources import text_of
from cdmjax.data.table import Column, Table

_PHASES = {
    **dict.fromkeys(("baseline", "pre", "before", "start"), 0),
    **dict.fromkeys(("mid", "midway", "midline", "during"), 1),
    **dict.fromkeys(("post", "after", "end", "endline"), 2),
    **dict.fromkeys(("followup", "delayed", "delayedpost", "retention"), 3),
}
_PHASE = re.compile(r"([a-z]+?)(?:test)?(\d{0,9})")
_TIME_WORD = rf"(?:(?:{'|'.join(_PHASES)})(?:test)?|(?:t|w|time|wave)_?\d+)"
_TIME_IN_NAME = re.compile(rf"^{_TIME_WORD}[\W_]+|^(?:pre|post)(?:test)?|[\W_]+{_TIME_WORD}$")
_NUMBERED = re.compile(r"(\D*)(\d{1,18})(?:st|nd|rd|th)?(\D*)")
_DATE_FORMATS = [
    " ".join(fields).format(month=month, year=year) + clock
    for fields, month, year, clock in product(
        (("%d", "{month}", "{year}"), ("{month}", "%d", "{year}"), ("{year}", "{month}", "%d")),
        ("%m", "%b", "%B"),
        ("%Y", "%y"),
        ("", " %H %M", " %H %M %S", " %I %M %p", " %I %M %S %p"),
    )
] + ["%Y %m", "%m %Y", "%b %Y", "%B %Y"]


def refuse_times_in_names(table: Table, items: Sequence[str]) -> None:
    """Refuse items such as pre_q1 and post_q1, which would otherwise pass for one longer test."""
    names_of: dict[str, list[str]] = {}
    for name in items:
        stem, found = _TIME_IN_NAME.subn("", name.casefold(), count=1)
        if found and stem:
            names_of.setdefault(stem, []).append(name)
    repeated = [names for names in names_of.values() if len(names) > 1]
    if len(repeated) > 1:
        raise table.error(
            f"{spelling.listing(repeated[0])} look like one item at several times. Give each time "
            "its own rows, and name it in a column 'time'. If they do belong to one sitting, add "
            "a column 'time' with one value."
        )


def time_column(table: Table) -> Column | None:
    """The time column with one spelling for each time, unless it is absent or empty throughout."""
    column = table.find("time")
    if column is None or all(map(spelling.is_gap, column.labels)):
        return None
    column = column.relabel("" if spelling.is_gap(label) else label for label in column.labels)
    return column.merge(spelling.identity)


def order_times(
    table: Table, column: Column | None, given: Sequence[object] | None
) -> tuple[Times, Int[np.ndarray, " rows"]]:
    """The times in order, and the index among them of each row."""
    if column is None:
        if given is not None:
            raise table.error("--times is given, but there is no column 'time'. Add one.")
        return (1,), np.zeros(len(table.rows), np.int32)
    table.refuse(column, column.where(spelling.is_gap), "the time is missing. Fill it in.")
    if given is not None:
        order = _given_order(table, column, given)
    elif column.order:
        declared = map(spelling.identity, column.order)
        rank = {identity: index for index, identity in enumerate(declared)}
        order = _ranking([rank[spelling.identity(label)] for label in column.labels])
    else:
        order = _evident_order(table, column)
    labels = tuple(column.labels[code] for code in order)
    numbers = tuple(value for label in labels if (value := spelling.whole(label)) is not None)
    index = np.argsort(order).astype(np.int32)[column.codes]
    return (numbers if len(numbers) == len(labels) else labels), index


def _given_order(table: Table, column: Column, given: Sequence[object]) -> tuple[int, ...]:
    values = given.split(",") if isinstance(given, str) else given
    codes = {spelling.identity(label): code for code, label in enumerate(column.labels)}
    order: list[int] = []
    for name in (spelling.clean(text_of(value)) for value in values):
        code = codes.get(spelling.identity(name))
        if code is None or code in order:
            fault = "but no row has it" if code is None else "twice"
            problem = f"--times names {name!r} {fault}. List each of these once: "
            raise table.error(f"{problem}{spelling.listing(column.labels, 12)}.", column=column)
        order.append(code)
    problem = "the time {} is not in --times. Add it there, or remove its rows."
    table.refuse(column, ~np.isin(column.codes, order), problem)
    return tuple(order)


def _evident_order(table: Table, column: Column) -> tuple[int, ...]:
    """The order on which every way of reading the labels agrees."""
    labels = column.labels
    if len(labels) == 1:
        return (0,)
    readings = list(_readings(labels))
    orders = {_ranking(keys) for keys in readings}
    if len(orders) == 1 and all(len(set(keys)) == len(labels) for keys in readings):
        return orders.pop()
    cause = ", for they can be read in two ways" if len(orders) > 1 else ""
    raise table.error(
        f"the order of the times {spelling.listing(labels, 12)} is unclear{cause}. List them from "
        "first to last with --times FIRST,SECOND,... (times=[...] in Python).",
        column=column,
    )


def _ranking(keys: Sequence[Any]) -> tuple[int, ...]:
    return tuple(sorted(range(len(keys)), key=keys.__getitem__))


def _readings(labels: Sequence[str]) -> Iterator[Sequence[Any]]:
    """Sort keys for the labels, under each reading that fits all of them."""
    numbers = [spelling.number(label) for label in labels]
    if None not in numbers:
        yield numbers
        # A last zero hints at a year and a month, or a unit and a lesson: 2024.10 after 2024.9.
        if all(re.fullmatch(r"\d{1,9}\.\d\d?", label) for label in labels) and any(
            re.search(r"\.[1-9]0", label) for label in labels
        ):
            yield [tuple(map(int, label.split("."))) for label in labels]
        return
    folded = [label.casefold() for label in labels]
    numbered = [match for label in folded if (match := _NUMBERED.fullmatch(label))]
    frames = {(match[1].strip(" _"), match[3].removesuffix("s")) for match in numbered}
    if len(numbered) == len(labels) and len(frames) == 1:
        yield [int(match[2]) for match in numbered]
    phases = [_PHASE.fullmatch(re.sub(r"[\W_]", "", label)) for label in folded]
    known = [match for match in phases if match and match[1] in _PHASES]
    if len(known) == len(labels):
        yield [(_PHASES[match[1]], int(match[2] or 0)) for match in known]
    yield from _date_readings(labels)


def _date_readings(labels: Sequence[str]) -> Iterator[Sequence[datetime]]:
    with suppress(ValueError):
        dates = [datetime.fromisoformat(label) for label in labels]
        # A time with a zone cannot be compared with one without.
        if len({date.tzinfo is None for date in dates}) == 1:
            yield dates
        return
    spaced = [re.sub(r"[\s,./:-]+", " ", label) for label in labels]
    for spec in _DATE_FORMATS:
        with suppress(ValueError):
            yield [datetime.strptime(label, spec) for label in spaced]
