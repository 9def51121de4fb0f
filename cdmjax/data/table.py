"""A table of text that remembers where each cell came from.

A column holds each distinct text once, so the readers interpret a few labels in Python and
leave the millions of rows to NumPy.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Int, Int8

from cdmjax.data import spelling
from cdmjax.errors import InputError


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds `labels[codes[i]]`. Labels are distinct and in order of first appearance."""

    name: str
    labels: tuple[str, ...]
    codes: Int[np.ndarray, " rows"]
    categorical: bool = False  # declared by a data frame's dtype
    order: tuple[str, ...] = ()  # likewise

    def relabel(self, labels: Iterable[str]) -> Self:
        """Rename each label, merging those that become equal."""
        seen: dict[str, int] = {}
        merged = np.fromiter((seen.setdefault(label, len(seen)) for label in labels), np.int32)
        codes = self.codes if len(seen) == len(self.labels) else merged[self.codes]
        return replace(self, labels=tuple(seen), codes=codes)

    def merge(self, key: Callable[[str], str]) -> Self:
        """Give labels with the same key the spelling that comes first."""
        first: dict[str, str] = {}
        return self.relabel(first.setdefault(key(label), label) for label in self.labels)

    def take(self, rows: Bool[np.ndarray, " rows"] | Int[np.ndarray, " kept"]) -> Self:
        """Keep some rows, and only the labels that they use."""
        codes = self.codes[rows]
        used = np.zeros(len(self.labels), bool)
        used[codes] = True
        labels = tuple(self.labels[code] for code in np.flatnonzero(used).tolist())
        return replace(self, labels=labels, codes=(used.cumsum(dtype=np.int32) - 1)[codes])

    def where(self, test: Callable[[str], object]) -> Bool[np.ndarray, " rows"]:
        """The rows whose text passes the test."""
        return np.array([bool(test(label)) for label in self.labels], bool).take(self.codes)

    def at(self, row: int) -> str:
        """The text of one row."""
        return self.labels[int(self.codes[row])]


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns with no empty row.

    `rows` are numbered as a spreadsheet shows the file, and from 1 in a data frame.
    `row_names` is an unnamed first column, as R and pandas write it, or a frame's index.
    `unread` names the columns that the reader had no use for.
    """

    source: str
    columns: tuple[Column, ...]
    rows: Int[np.ndarray, " rows"]
    row_names: Column | None = None
    has_header: bool = True
    is_frame: bool = False
    decimal_mark: str = "."
    unread: tuple[str, ...] = ()

    def find(self, name: str) -> Column | None:
        """The column of this name in any letter case."""
        found = [column for column in self.columns if column.name.casefold() == name.casefold()]
        if len(found) > 1:
            raise self.error(f"two columns are named {name!r}. Rename or remove one.")
        return found[0] if found else None

    def others(self, *names: str) -> list[Column]:
        """The columns that have none of these lower-case names."""
        return [column for column in self.columns if column.name.casefold() not in names]

    def score_columns(self, key: str, notes: list[str]) -> list[Column]:
        """The columns beside `key` and the time, less any that hold only remarks."""
        columns = self.others(key, "time")
        kept = [column for column in columns if not _holds_remarks(column)]
        # Without the key, a column of words may be the key under another name.
        if not kept or self.find(key) is None:
            return columns
        if remarks := [column.name for column in columns if column not in kept]:
            names = spelling.listing(remarks)
            notes.append(f"Columns of text in {self.source} were ignored: {names}.")
        return kept

    def take(self, rows: Bool[np.ndarray, " rows"] | Int[np.ndarray, " kept"]) -> Self:
        """Keep some rows."""
        return replace(
            self,
            columns=tuple(column.take(rows) for column in self.columns),
            rows=self.rows[rows],
            row_names=self.row_names and self.row_names.take(rows),
        )

    def place(self, row: int) -> str:
        """A row as the user would look it up."""
        number = int(self.rows[row])
        return f"row {number} (iloc {number - 1})" if self.is_frame else f"row {number}"

    def error(
        self, problem: str, row: int | None = None, column: Column | None = None
    ) -> InputError:
        """An error that starts with the place."""
        parts = [self.source]
        if row is not None:
            parts.append(self.place(row))
        if column is not None:
            parts.append(f"column {spelling.quoted(column.name)}" if column.name else "row names")
        return InputError(f"{', '.join(parts)}: {problem}")

    def refuse(self, column: Column, bad: Bool[np.ndarray, " rows"], problem: str) -> None:
        """Raise at the first bad row, if any. A `{}` in `problem` stands for the cell."""
        if bad.any():
            row, count = int(bad.argmax()), int(bad.sum())
            more = f" ({count:,} such rows.)" if count > 1 else ""
            cell = spelling.quoted(column.at(row))
            raise self.error(problem.replace("{}", cell, 1) + more, row, column)

    def scores(self, column: Column, problem: str) -> Int8[np.ndarray, " rows"]:
        """A column as 1, 0 and MISSING. Anything else is refused with `problem`."""
        values = np.fromiter(map(spelling.score, column.labels), np.int8).take(column.codes)
        self.refuse(column, values == spelling.NOT_A_SCORE, problem)
        return values

    def names(self, key: str) -> Column | None:
        """The column that names each row's learner or item, or else the row names."""
        column = self.find(key) or self.row_names
        if column is not None and "" in column.labels:
            blank = column.codes == column.labels.index("")
            self.refuse(column, blank, f"the {key} has no name. Fill it in or remove the row.")
        return column

    def refuse_repeats(self, keys: Int[np.ndarray, " rows"], *columns: Column | None) -> None:
        """Raise where two rows share a key, which is made from these columns."""
        ordered = np.sort(keys)
        repeated = ordered[1:] == ordered[:-1]
        if not repeated.any():
            return
        second = int(np.argsort(keys, kind="stable")[1:][repeated].min())
        first = int((keys == keys[second]).argmax())
        what = ", ".join(
            f"{column.name or 'name'} {spelling.quoted(column.at(second))}"
            for column in columns
            if column is not None and column.at(second)
        )
        raise self.error(
            f"a duplicate of {self.place(first)} ({what}). Keep one of them or, if they belong to "
            "different times, say so in a column 'time'.",
            second,
        )


def _holds_remarks(column: Column) -> bool:
    """Words, and no score or number. Single letters could be marks or unscored choices."""
    texts = [label for label in column.labels if not spelling.is_gap(label)]
    return any(len(text) > 1 for text in texts) and all(
        spelling.score(text) == spelling.NOT_A_SCORE and any(map(str.isalpha, text))
        for text in texts
    )


def tidy(table: Table) -> Table:
    """Clean the cells, drop empty rows and columns, and set the row names apart."""
    columns = [column.relabel(map(spelling.clean, column.labels)) for column in table.columns]
    columns = [column for column in columns if column.name or any(column.labels)]
    filled = np.zeros(len(table.rows), bool)
    for column in columns:
        filled |= column.codes != (column.labels.index("") if "" in column.labels else -1)
    if not filled.any():
        raise table.error("there are no rows of data.")
    row_names = None
    # A file that went through R or pandas twice has two such columns; the inner is the older.
    while columns and not columns[0].name:
        row_names = columns.pop(0)
    table = replace(table, columns=tuple(columns), row_names=row_names)
    _check_header(table, columns)
    return table if filled.all() else table.take(filled)


def _check_header(table: Table, columns: Sequence[Column]) -> None:
    seen: set[str] = set()
    for index, column in enumerate(columns):
        if not column.name:
            before = spelling.quoted(columns[index - 1].name)
            problem = f"the column after {before} has values but no name. Name or remove it."
            raise table.error(problem, int(column.where(bool).argmax()))
        if column.name in seen:
            name = spelling.quoted(column.name)
            raise table.error(f"two columns are named {name}. Rename or remove one.")
        seen.add(column.name)
