"""Read responses, long or wide."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Int, Int8

from cdmjax.data import spelling
from cdmjax.data.containers import MISSING, Covariates, Data, Times
from cdmjax.data.covariates import read_covariates
from cdmjax.data.matching import Roster
from cdmjax.data.sources import Source, load_table
from cdmjax.data.table import Column, Table
from cdmjax.data.times import order_times, refuse_times_in_names, time_column
from cdmjax.errors import InputError

MAX_CELLS = 2_000_000_000  # below 2**31, so an int32 indexes every cell

_LONG_COLUMNS = ("learner", "time", "item", "correct")
_NOT_AN_ANSWER = (
    "{} is not an answer. Write 1 for right, 0 for wrong and nothing for missing; "
    "partial credit and other codes must be recoded first."
)


def read(
    responses: Source,
    covariates: Source | None = None,
    *,
    times: Sequence[object] | None = None,
    categorical: Sequence[str] = (),
    reference: Mapping[str, object] | None = None,
) -> Data:
    """Read and check responses and covariates, each a CSV file or a data frame.

    Args:
        responses: long (`learner,time,item,correct`) or wide (`learner,time`, a column an item).
            `time` is optional.
        covariates: `learner`, then numeric or categorical columns.
        times: the times from first to last, where their names do not show it.
        categorical: numeric-looking covariates whose values are levels.
        reference: a reference level for each categorical covariate; by default the most common.

    Raises:
        InputError: with the place of the fault and what to do about it.
    """
    table = load_table(responses, "responses", "learner", _extra_columns)
    item = _item_column(table)
    notes: list[str] = []
    learner = _learner_column(table, long=item is not None, notes=notes)
    wide = [] if item else table.score_columns("learner", notes)
    items = item.labels if item else tuple(column.name for column in wide)
    if not items:
        raise _no_column(table, "item")
    _check_size(table, len(items), len(learner.labels))
    time = time_column(table)
    if time is None:
        refuse_times_in_names(table, items)
    ordered_times, time_index = order_times(table, time, times)

    cells = np.full((len(ordered_times), len(items), len(learner.labels)), MISSING, np.int8)
    if item:
        _fill_long(cells, table, learner, time, item, time_index)
    else:
        _fill_wide(cells, table, learner, time, wide, time_index)
    if cells.max() == MISSING:
        raise table.error("every answer is missing. Write 1 for right and 0 for wrong.")
    if not table.has_header:
        notes.append(f"There is no header in {table.source}, so items are numbered by column.")
    if time is None and table.unread:
        notes.append(
            f"No times are given in {table.source}, so all answers count as one time. "
            f"These columns were ignored: {spelling.listing(table.unread)}."
        )
    notes.extend(_oddities(cells, learner.labels, ordered_times, items))

    if covariates is not None:
        named = table.names("learner") is not None
        roster = Roster("learner", learner.labels, table.source, named)
        design = read_covariates(covariates, roster, categorical, reference or {}, notes)
    elif categorical or reference:
        raise InputError("--categorical and --reference describe covariates. Give --covariates.")
    else:
        design = Covariates.intercept_only(len(learner.labels))
    return Data(
        learners=learner.labels,
        times=ordered_times,
        items=items,
        responses=cells,
        covariates=design,
        notes=tuple(notes),
        source=table.source,
        items_named=table.has_header,
    )


def _extra_columns(header: Sequence[str]) -> Sequence[str]:
    """The columns of a long table that go unparsed, for they can cost more than all the rest."""
    if {"learner", "item", "correct"} <= {name.casefold() for name in header}:
        return [name for name in header if name.casefold() not in _LONG_COLUMNS]
    return ()


def _item_column(table: Table) -> Column | None:
    """The items of a long table. A wide one has none."""
    item, correct = table.find("item"), table.find("correct")
    if item is None and correct is None:
        return None
    if item is None or correct is None:
        raise _no_column(table, "item" if item is None else "correct")
    return table.names("item")


def _no_column(table: Table, name: str) -> InputError:
    found = spelling.listing([column.name for column in table.columns])
    return table.error(
        f"there is no column {name!r} among {found}. Name the columns learner,time,item,correct, "
        "or learner,time and then one for each item; time is optional."
    )


def _learner_column(table: Table, *, long: bool, notes: list[str]) -> Column:
    # Where a learner can have several rows, row names only count the rows.
    if table.find("learner") is None and (long or time_column(table)):
        raise _no_column(table, "learner")
    column = table.names("learner")
    if column is not None:
        return column
    notes.append(f"There is no column 'learner' in {table.source}, so learners are numbered.")
    count = len(table.rows)
    return Column("learner", tuple(map(str, range(1, count + 1))), np.arange(count, dtype=np.int32))


def _check_size(table: Table, items: int, learners: int) -> None:
    """Comes before the times are interpreted, which is slow if each answer has its own."""
    time = table.find("time")
    times = len(time.labels) if time else 1
    if times * items * learners > MAX_CELLS:
        raise table.error(
            f"{times:,} times x {items:,} items x {learners:,} learners is more than the limit of "
            f"{MAX_CELLS:,} cells. Check that 'time' names a few occasions, not the moment of each "
            "answer, or fit a part of the data."
        )


def _fill_long(
    cells: Int8[np.ndarray, "times items learners"],
    table: Table,
    learner: Column,
    time: Column | None,
    item: Column,
    time_index: Int[np.ndarray, " rows"],
) -> None:
    (correct,) = table.others("learner", "time", "item")
    # Files joined end to end repeat the header, whose "correct" would pass for a right answer.
    if item.name in item.labels:
        header = item.where(item.name.__eq__) & learner.where(learner.name.__eq__)
        table.refuse(item, header, "the header is repeated. Remove this row.")
    scores = table.scores(correct, _NOT_AN_ANSWER)
    _, items, learners = cells.shape
    flat = (time_index * items + item.codes) * learners + learner.codes
    table.refuse_repeats(flat, learner, time, item)
    cells.reshape(-1)[flat] = scores


def _fill_wide(
    cells: Int8[np.ndarray, "times items learners"],
    table: Table,
    learner: Column,
    time: Column | None,
    wide: Sequence[Column],
    time_index: Int[np.ndarray, " rows"],
) -> None:
    advice = "If this column is no item, remove it"
    advice += "." if table.find("learner") else ", or name it 'learner' if it names the learners."
    for index, column in enumerate(wide):
        cells[time_index, index, learner.codes] = table.scores(column, f"{_NOT_AN_ANSWER} {advice}")
    table.refuse_repeats(time_index * cells.shape[2] + learner.codes, learner, time)


def _oddities(
    cells: Int8[np.ndarray, "times items learners"],
    learners: Sequence[str],
    times: Times,
    items: Sequence[str],
) -> Iterator[str]:
    """Notes on what is allowed but may be a slip."""
    best = cells.max(axis=2)
    item_best = best.max(axis=0)
    # Unsigned, MISSING is the largest value, so the minimum passes over it with no copy.
    item_worst = cells.view(np.uint8).min(axis=(0, 2))
    findings = (
        ("Learners with no answers", learners, cells.max(axis=(0, 1)) == MISSING),
        ("Times with no answers", times, best.max(axis=1) == MISSING),
        ("Items that nobody answered", items, item_best == MISSING),
        ("Items that nobody got right", items, item_best == 0),
        ("Items that nobody got wrong", items, item_worst == 1),
    )
    for what, names, found in findings:
        if found.any():
            yield f"{what}: {spelling.listing([names[i] for i in np.flatnonzero(found).tolist()])}."
    for what, labels in (("Learners", learners), ("Items", items)):
        first: dict[str, str] = {}
        twins = [name for name in labels if first.setdefault(name.casefold(), name) != name]
        if twins:
            pair = spelling.listing([first[twins[0].casefold()], twins[0]])
            yield f"{what} whose names differ only in letter case are kept apart, such as {pair}."
