"""Find the separator and the header among the first lines of a CSV file."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cdmjax.data import spelling
from cdmjax.errors import InputError

# The comma is last because it also turns up inside the cells of files separated by the others.
_SEPARATORS = "\t;|,"


@dataclass(frozen=True)
class Layout:
    """The shape of a file. `header` is None where the file starts with scores."""

    separator: str
    header: list[str] | None
    width: int  # cells in a row of data
    rows_above: int  # rows before the data, the header included
    lines_above: int  # the same in lines, which differs where a cell holds a line break


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    number: int
    last_line: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(lines: Sequence[str], key: str, source: str) -> Layout:
    """The layout of a file whose header should have a column named `key`."""
    parses = {separator: _parse(lines, separator) for separator in _SEPARATORS}
    if not all(parses.values()):
        raise InputError(f"{source}: the file is empty.")
    keyed = [
        (separator, row)
        for separator, rows in parses.items()
        for row in rows
        if len(row.cells) > 1 and key in map(str.casefold, row.cells)
    ]
    if keyed:
        # A title can hold the word too, but the header has more cells.
        separator, header = max(keyed, key=lambda found: found[1].filled)
    else:
        separator = max(parses, key=lambda separator: _regularity(parses[separator]))
        header = _first_full_row(parses[separator])
        if _all_scores(header.cells):
            above = header.number - 1
            return Layout(separator, None, len(header.cells), above, header.last_line - 1)
        if len(header.cells) > 2 and _all_scores(header.cells[1:]):
            raise InputError(
                f"{source}, row {header.number}: this looks like data, not a header. "
                f"Add a row that names the columns, the first of them {key!r}."
            )
    width = _usual_width([row for row in parses[separator] if row.number > header.number])
    named = max(index for index, cell in enumerate(header.cells, 1) if cell)
    if width < named:
        width = len(header.cells)
    return Layout(separator, header.cells, width, header.number, header.last_line)


def _parse(lines: Sequence[str], separator: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=separator)
    rows = [
        _Row([spelling.clean(cell) for cell in cells], number, reader.line_num)
        for number, cells in enumerate(reader, 1)
    ]
    return [row for row in rows if row.filled]


def _usual_width(rows: Sequence[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return widths.most_common(1)[0][0] if widths else 0


def _regularity(rows: Sequence[_Row]) -> int:
    width = _usual_width(rows)
    return sum(len(row.cells) == width for row in rows) if width > 1 else 0


def _first_full_row(rows: Sequence[_Row]) -> _Row:
    fullest = max(row.filled for row in rows)

    def is_title(row: _Row) -> bool:
        # A header may lack one name, that of the row names, which come first.
        padded = bool(row.cells[0]) and row.filled < len(row.cells)
        return row.filled < fullest - (not padded) and not _all_scores(row.cells)

    return next(row for row in rows if not is_title(row))


def _all_scores(cells: Sequence[str]) -> bool:
    # Single letters are likelier to be names of columns than to be T, F, Y or N.
    return all(
        spelling.score(cell) != spelling.NOT_A_SCORE and not (len(cell) == 1 and cell.isalpha())
        for cell in cells
    )
