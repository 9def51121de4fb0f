"""Read a Q-matrix that is known, partly known, or different at each time."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int, Int8

from cdmjax.data import spelling
from cdmjax.data.containers import MISSING, Data, QMatrix
from cdmjax.data.matching import Roster, match_rows, require_rows
from cdmjax.data.sources import Source, load_table
from cdmjax.data.table import Column, Table
from cdmjax.data.times import time_column

_ALL_TIMES = -1


def read_q(source: Source, data: Data) -> QMatrix:
    """Read `item`, optionally `time`, then one column an attribute, and match it to `data`.

    A blank cell is to be estimated. A row whose time is blank holds at all times. Where Q differs
    by time, an item has a row of zeros at the times when nobody answered it.

    Raises:
        InputError: with the place of the fault and what to do about it.
    """
    table = load_table(source, "Q", "item")
    notes: list[str] = []
    columns = _attribute_columns(table, data, notes)
    time = time_column(table)
    if time is not None and table.find("item") is None:
        raise table.error("there is a column 'time' but no column 'item'. Add one.")
    advice = " If this column is no attribute, remove it"
    advice += "." if table.find("item") else ", or name it 'item' if it names the items."
    problem = "{} is not a cell of Q. Write 1, 0, or nothing to have it estimated." + advice
    rows = np.stack([table.scores(column, problem) for column in columns], axis=1)

    items = Roster("item", data.items, data.source, data.items_named)
    item_index = match_rows(table, items, notes)
    row_of = _place_rows(table, time, item_index, data)
    needed = np.ones(row_of.shape, bool) if time is None else data.responses.max(axis=2) != MISSING
    for label, lacking in zip(data.times, needed & (row_of < 0), strict=False):
        when = "" if time is None else f" at time {spelling.quoted(label)}"
        require_rows(table, items, np.flatnonzero(lacking).tolist(), when)
    _refuse_empty_rows(table, rows, row_of, needed, data)

    cells = np.where(needed[..., None], rows[row_of], np.int8(0))
    for column, used in zip(columns, cells.any(axis=(0, 1)), strict=True):
        if not used:
            problem = "no item needs this attribute. Mark its items with 1, or remove the column."
            raise table.error(problem, column=column)
    attributes = tuple(column.name for column in columns)
    if not table.has_header:
        attributes = tuple(f"attribute{name}" for name in attributes)
        notes.append(f"There is no header in {table.source}, so attributes are numbered by column.")
    return QMatrix(attributes, cells, table.source, tuple(notes))


def _attribute_columns(table: Table, data: Data, notes: list[str]) -> list[Column]:
    columns = table.score_columns("item", notes)
    if not columns:
        raise table.error("there are no attributes. After 'item', add a column for each.")
    names = {column.name for column in columns}
    if table.has_header and len(table.rows) < len(data.items) and names.issuperset(data.items):
        raise table.error(
            "the columns are items, so this Q is transposed. "
            "Give it one row for each item and one column for each attribute."
        )
    return columns


def _place_rows(
    table: Table, time: Column | None, item_index: Int[np.ndarray, " rows"], data: Data
) -> Int[np.ndarray, "#times items"]:
    """The row of the table that holds for each time and item, or -1."""
    times = 1 if time is None else len(data.times)
    time_index = np.zeros(len(item_index), int) if time is None else _time_index(table, time, data)
    # A row for all times is laid out once at each, so a clash with a dated row is a plain repeat.
    row, at = np.nonzero((time_index[:, None] == np.arange(times)) | (time_index[:, None] < 0))
    laid_out = replace(table, rows=table.rows[row])
    keys = [column and column.take(row) for column in (table.names("item"), time)]
    laid_out.refuse_repeats(at * len(data.items) + item_index[row], *keys)
    row_of = np.full((times, len(data.items)), -1)
    row_of[at, item_index[row]] = row
    return row_of


def _time_index(table: Table, time: Column, data: Data) -> Int[np.ndarray, " rows"]:
    known = {spelling.identity(str(label)): index for index, label in enumerate(data.times)}
    known[""] = _ALL_TIMES
    table.refuse(
        time,
        time.where(lambda label: spelling.identity(label) not in known),
        f"the time {{}} is not in {data.source}. Use one of {spelling.listing(data.times, 12)}, "
        "or leave it empty for a row that holds at all times.",
    )
    return np.array([known[spelling.identity(label)] for label in time.labels]).take(time.codes)


def _refuse_empty_rows(
    table: Table,
    rows: Int8[np.ndarray, "rows attributes"],
    row_of: Int[np.ndarray, "#times items"],
    needed: Bool[np.ndarray, "#times items"],
    data: Data,
) -> None:
    empty = np.argwhere(needed & ~rows.any(axis=1)[row_of])
    if len(empty):
        time, item = empty[0]
        raise table.error(
            f"the item {spelling.quoted(data.items[item])} needs no attribute: its row is all "
            "zeros. Mark at least one with 1, or leave cells empty to have them estimated.",
            int(row_of[time, item]),
        )
