"""Write result tables as CSV."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow import csv as arrow_csv

from cdmjax.data import spelling
from cdmjax.data.sources import text_of

# Semicolons and tabs too, which spreadsheets in some locales take for separators.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a frame, without its index, as UTF-8 CSV in which a gap is an empty cell.

    Text that a spreadsheet would run as a formula gets an apostrophe, which the readers remove.
    """
    names = [spelling.protect(str(name)) for name in frame.columns]
    arrays = [_to_arrow(values) for _, values in frame.items()]
    texts = [array.dictionary.to_pylist() for array in arrays if pa.types.is_dictionary(array.type)]
    # Arrow quotes all text or none, and most tables read better with none.
    quoted = any(_NEEDS_QUOTES.search("".join(labels)) for labels in (names, *texts))
    style = "needed" if quoted else "none"
    options = arrow_csv.WriteOptions(batch_size=1 << 16, quoting_style=style, quoting_header=style)
    with Path(path).open("wb") as file:
        arrow_csv.write_csv(pa.table(arrays, names=names), file, options)


def _to_arrow(values: "pd.Series[Any]") -> pa.Array:
    if pd.api.types.is_numeric_dtype(values.dtype):
        return pa.array(values, from_pandas=True)
    codes, distinct = pd.factorize(values)
    labels = [
        spelling.protect(value) if isinstance(value, str) else text_of(value)
        for value in distinct.tolist()
    ]
    return pa.DictionaryArray.from_arrays(
        pa.array(codes, mask=codes < 0), pa.array(labels, pa.string())
    )
