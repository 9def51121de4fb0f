"""Match the rows of one file to the learners or items of the responses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from cdmjax.data import spelling
from cdmjax.data.table import Column, Table


@dataclass(frozen=True)
class Roster:
    """The learners or the items of the responses. `named` is false where we numbered them."""

    key: str
    names: tuple[str, ...]
    source: str
    named: bool = True


def match_rows(table: Table, roster: Roster, notes: list[str]) -> Int[np.ndarray, " rows"]:
    """The index in the roster of each row: by name, or by position where one file has no names."""
    column = table.names(roster.key)
    if column is not None:
        index = _look_up(column.labels, roster.names).take(column.codes)
        if (index >= 0).all():
            return index
        if roster.named and not _only_counts_rows(table, column):
            problem = f"the {roster.key} {{}} is not in {roster.source}"
            stranger = column.at(int(index.argmin()))
            advice = _near_miss(stranger, roster.names) or "Correct the name or remove the row."
            table.refuse(column, index < 0, f"{problem}. {advice}")
    else:
        _refuse_misnamed_key(table, roster)
    index = np.arange(len(table.rows)) if column is None else column.codes
    nameless = table.source if roster.named else roster.source
    if (count := int(index.max()) + 1) != len(roster.names):
        raise table.error(
            f"there are {count:,} {roster.key}s here and {len(roster.names):,} in {roster.source}, "
            f"and {nameless} does not name them. Name the {roster.key}s in both, here in a column "
            f"{roster.key!r}."
        )
    notes.append(
        f"The {roster.key}s have no names in {nameless}, so the rows of {table.source} were "
        f"matched by position to {spelling.listing(roster.names)}."
    )
    return index


def require_rows(table: Table, roster: Roster, lacking: Sequence[int], when: str = "") -> None:
    """Raise if any of the roster, given by index, lacks a row."""
    if lacking:
        names = spelling.listing([roster.names[index] for index in lacking])
        raise table.error(
            f"there is no row for {roster.key} {names}{when}, which {roster.source} has. "
            f"Add a row for each, or remove the {roster.key} from the responses."
        )


def _look_up(labels: Sequence[str], names: Sequence[str]) -> Int[np.ndarray, " labels"]:
    """Indices in `names`, or -1. Letter case is ignored where that leaves one candidate."""
    exact = {name: index for index, name in enumerate(names)}
    found = [exact.get(label, -1) for label in labels]
    if -1 in found:
        counts = Counter(map(str.casefold, names))
        loose = {n.casefold(): index for n, index in exact.items() if counts[n.casefold()] == 1}
        found = [exact.get(label, loose.get(label.casefold(), -1)) for label in labels]
    return np.array(found, np.int32)


def _only_counts_rows(table: Table, column: Column) -> bool:
    """Whether these are the row numbers that R or pandas writes for a table without row names."""
    count = len(table.rows)
    return column is table.row_names and any(
        column.labels == tuple(map(str, range(start, start + count))) for start in (0, 1)
    )


def _near_miss(stranger: str, names: Sequence[str]) -> str | None:
    value = spelling.whole(stranger)
    if value is not None:
        for name in names:
            if spelling.whole(name) == value:
                return f"That has {name!r}: names are text, so write it the same way in both."
    return None


def _refuse_misnamed_key(table: Table, roster: Roster) -> None:
    """Position must not stand in for names that are there under another heading."""
    names = set(roster.names)
    for column in table.columns:
        distinct = len(column.labels)
        if distinct > 2 and len(names.intersection(column.labels)) > 0.9 * len(names):
            problem = f"this seems to name the {roster.key}s. Rename the column {roster.key!r}."
            raise table.error(problem, column=column)
