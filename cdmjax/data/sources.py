"""Turn a path or a data frame into a table. A new file format needs only a branch here."""

import os
import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdmjax.data import spelling
from cdmjax.data.csv_file import Skip, read_csv
from cdmjax.data.table import Column, Table, tidy
from cdmjax.errors import InputError

type Source = str | os.PathLike[str] | pd.DataFrame

# What pandas and readr call a column that had no name when they read it.
_UNNAMED = re.compile(r"Unnamed: \d+|\.\.\.\d+")


def load_table(source: Source, what: str, key: str, skip: Skip = lambda _: ()) -> Table:
    """The table of `what` (responses, say), whose rows are named by the column `key`."""
    if isinstance(source, pd.DataFrame):
        table = _from_frame(source, f"the {what} data frame", key, skip)
    elif isinstance(source, str | os.PathLike):
        table = read_csv(Path(source).expanduser(), key, skip)
    else:
        kind = type(source).__name__
        raise InputError(f"The {what} must be a path or a pandas data frame, not {kind}.")
    columns = (
        replace(column, name="") if _UNNAMED.fullmatch(column.name) else column
        for column in table.columns
    )
    unread = (name for name in table.unread if name and not _UNNAMED.fullmatch(name))
    return tidy(replace(table, columns=tuple(columns), unread=tuple(unread)))


def text_of(value: object) -> str:
    """A Python value as a file would spell it."""
    # pandas turns a column of integers into floats as soon as it has a gap.
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    return str(value)


def _from_frame(frame: pd.DataFrame, source: str, key: str, skip: Skip) -> Table:
    if frame.columns.nlevels > 1:
        raise InputError(f"{source}: the columns have several levels. Give each a single name.")
    has_header = not _counts_from_zero(frame.columns) or frame.columns.name is not None
    header = frame.columns if has_header else range(1, frame.shape[1] + 1)
    names = [spelling.clean(text_of(name)) for name in header]
    series: list[pd.Series[Any] | pd.Index[Any]] = [values for _, values in frame.items()]
    for level, label in enumerate(frame.index.names):
        name = "" if label is None else spelling.clean(text_of(label))
        folded = {name.casefold() for name in names}
        if name.casefold() not in (key, "time", "item"):
            if key in folded or frame.index.nlevels > 1 or _counts_from_zero(frame.index):
                continue
            name = ""
        if not name or name.casefold() not in folded:
            position = len(names) if name else 0
            names.insert(position, name)
            series.insert(position, frame.index.get_level_values(level))
    unread = tuple(skip(names))
    columns = tuple(
        _column(name, values, source)
        for name, values in zip(names, series, strict=True)
        if name not in unread
    )
    rows = np.arange(1, len(frame) + 1, dtype=np.int32)
    return Table(source, columns, rows, has_header=has_header, is_frame=True, unread=unread)


def _counts_from_zero(index: "pd.Index[Any]") -> bool:
    return isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1


def _column(name: str, values: "pd.Series[Any] | pd.Index[Any]", source: str) -> Column:
    try:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
    except TypeError:
        raise InputError(f"{source}, column {name!r}: each cell must hold one value.") from None
    gaps = pd.isna(distinct).tolist()
    labels = (
        "" if gap else text_of(value) for value, gap in zip(distinct.tolist(), gaps, strict=True)
    )
    column = Column(name, tuple(labels), codes.astype(np.int32))
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return column
    order = values.dtype.categories if values.dtype.ordered else ()
    return replace(
        column, categorical=True, order=tuple(spelling.clean(text_of(level)) for level in order)
    )
