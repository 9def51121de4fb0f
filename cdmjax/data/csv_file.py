"""Parse a CSV file into a table."""

import csv
import io
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow import csv as arrow_csv

from cdmjax.data.csv_layout import Layout, find_layout
from cdmjax.data.table import Column, Table
from cdmjax.errors import InputError

type Skip = Callable[[Sequence[str]], Sequence[str]]
"""Given a header, the names of the columns that are not worth parsing."""

_HEAD_LINES = 60
_BLOCK_BYTES = 1 << 24
_SAVE_AS = "Save it as CSV with UTF-8 encoding ('CSV UTF-8' in Excel)."
_QUOTES = "Look for a quotation mark that is not closed."


def read_csv(path: Path, key: str, skip: Skip) -> Table:
    """Every cell as text, so that 007 and NA stay names."""
    source = str(path)
    raw = _read_utf8(path)
    try:
        layout = find_layout(list(islice(_lines(raw), _HEAD_LINES)), key, source)
    except csv.Error as error:
        raise InputError(f"{source}: this is not CSV ({error}). {_QUOTES}") from None
    names = _names(raw, layout)
    unread = tuple(skip(names))
    kept = [index for index, name in enumerate(names) if name not in unread]
    parsed, blank_rows = _parse(raw, layout, kept, source)
    last_row = layout.rows_above + parsed.num_rows + len(blank_rows)
    if b'"' in raw and raw.count(b"\n") + (not raw.endswith(b"\n")) != last_row:
        _check_quotes(raw, layout, source)
    del raw
    rows = np.arange(layout.rows_above + 1, last_row + 1, dtype=np.int32)
    rows = np.delete(rows, np.array(blank_rows, int) - layout.rows_above - 1)
    cells = (column.combine_chunks() for column in parsed.columns)
    columns = tuple(
        Column(names[index], tuple(column.dictionary.to_pylist()), column.indices.to_numpy())
        for index, column in zip(kept, cells, strict=True)
    )
    mark = "," if layout.separator == ";" else "."
    return Table(
        source,
        columns,
        rows,
        has_header=layout.header is not None,
        decimal_mark=mark,
        unread=unread,
    )


def _read_utf8(path: Path) -> bytes:
    try:
        raw = path.read_bytes()
        is_text = "\0" not in raw.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, row {row}: this is not UTF-8 text. {_SAVE_AS}") from None
    if not is_text:
        raise InputError(f"{path}: this is not UTF-8 text, for it holds NUL bytes. {_SAVE_AS}")
    return raw


def _lines(raw: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(raw), encoding="utf-8-sig", newline="")


def _names(raw: bytes, layout: Layout) -> list[str]:
    """One name for each cell of a row of data."""
    if layout.header is None:
        return [str(index + 1) for index in range(layout.width)]
    spare = layout.width - len(layout.header)
    if spare == 1:
        # R's write.table gives the row names no header cell. Otherwise rows end in a separator.
        head = islice(_lines(raw), layout.lines_above, _HEAD_LINES)
        rows = [row for row in csv.reader(head, delimiter=layout.separator) if any(row)]
        if any(row[-1].strip() for row in rows if len(row) == layout.width):
            return ["", *layout.header]
    return (layout.header + [""] * spare)[: layout.width]


def _parse(
    raw: bytes, layout: Layout, kept: Sequence[int], source: str
) -> tuple[pa.Table, list[int]]:
    """The kept columns, and the numbers of the blank rows that the parser left out."""
    blank_rows: list[int] = []
    ragged: list[str] = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        number = row.number - layout.lines_above + layout.rows_above
        if not row.text.replace(layout.separator, "").strip():
            blank_rows.append(number)
            return "skip"
        ragged.append(
            f"{source}, row {number}: expected {layout.width} cells but found "
            f"{row.actual_columns}. Give every row a cell for each column, put quotes around "
            f"text that holds {layout.separator!r}, and remove rows that are not data."
        )
        return "error"

    names = [str(index) for index in range(layout.width)]
    try:
        parsed = arrow_csv.read_csv(
            # The parser cannot skip a last line that has no line end.
            pa.BufferReader(raw if raw.endswith((b"\n", b"\r")) else raw + b"\n"),
            # Only the serial parser knows the number of a ragged row.
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=_BLOCK_BYTES,
                skip_rows=layout.lines_above,
                column_names=names,
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())),
                include_columns=[names[index] for index in kept],
            ),
        )
    except pa.ArrowInvalid as error:
        problem = ragged[0] if ragged else f"{source}: this is not CSV ({error}). {_QUOTES}"
        raise InputError(problem) from None
    return parsed, blank_rows


def _check_quotes(raw: bytes, layout: Layout, source: str) -> None:
    """Some cell spans lines. Make sure that it is no stray quote swallowing the rows below it."""
    body = islice(_lines(raw), layout.lines_above, None)
    number = layout.rows_above + 1
    try:
        for _ in csv.reader(body, delimiter=layout.separator, strict=True):
            number += 1
    except csv.Error:
        raise InputError(f"{source}, row {number}: a cell never ends. {_QUOTES}") from None
