"""Read covariates into a design matrix with one row for each learner of the responses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from cdmjax.data import spelling
from cdmjax.data.coding import choose_coding, encode, terms_of
from cdmjax.data.containers import Covariates
from cdmjax.data.matching import Roster, match_rows, require_rows
from cdmjax.data.sources import Source, load_table, text_of
from cdmjax.data.table import Column, Table
from cdmjax.data.times import time_column

MAX_TERMS = 100


def read_covariates(
    source: Source,
    learners: Roster,
    categorical: Sequence[str],
    reference: Mapping[str, object],
    notes: list[str],
) -> Covariates:
    """Code the covariates, adding to `notes` what the user should be told."""
    table = load_table(source, "covariates", "learner")
    if not table.has_header:
        raise table.error("there is no header. Add a row with 'learner' and the covariates' names.")
    table, learner_index = _one_row_each(table, learners, notes)
    names = [categorical] if isinstance(categorical, str) else categorical
    declared = {_named(table, name, "--categorical").name for name in names}
    references = {
        _named(table, name, "--reference").name: spelling.clean(text_of(level))
        for name, level in reference.items()
    }

    terms, blocks = ["intercept"], [np.ones((len(table.rows), 1))]
    coding: dict[str, dict[str, Any]] = {}
    for column in table.others("learner", "time"):
        as_levels = column.categorical or column.name in declared or column.name in references
        chosen = choose_coding(table, column, as_levels, references.get(column.name), notes)
        if chosen is None:
            notes.append(f"The covariate {column.name!r} is the same for all, so it was dropped.")
            continue
        added = terms_of(column.name, chosen)
        _check_terms(table, column, terms, added)
        terms += added
        coding[column.name] = chosen
        blocks.append(encode(table, column, chosen))
    matrix = np.hstack(blocks)[np.argsort(learner_index)]
    if np.linalg.matrix_rank(matrix.T @ matrix, hermitian=True) < len(terms):
        notes.append(
            f"Some covariates in {table.source} follow exactly from others, "
            "so only the prior tells their effects apart."
        )
    return Covariates(tuple(terms), matrix, coding)


def _one_row_each(
    table: Table, learners: Roster, notes: list[str]
) -> tuple[Table, Int[np.ndarray, " learners"]]:
    """The first row of each learner, still in the file's order, and whose it is."""
    index = match_rows(table, learners, notes)
    present, first_rows = np.unique(index, return_index=True)
    require_rows(table, learners, np.setdiff1d(np.arange(len(learners.names)), present).tolist())
    time = time_column(table)
    keys = index if time is None else index.astype(np.int64) * len(time.labels) + time.codes
    table.refuse_repeats(keys, table.names("learner"), time)
    if len(index) == len(present):
        return table, index
    for column in table.others("learner", "time"):
        table.refuse(
            column,
            column.codes != column.codes[first_rows[index]],
            "{} differs from this learner's first row, and time-varying covariates are not "
            "supported yet. Keep one value for each learner, such as the first.",
        )
    kept = np.sort(first_rows)
    return table.take(kept), index[kept]


def _named(table: Table, name: str, option: str) -> Column:
    """The covariate that an option names."""
    columns = table.others("learner", "time")
    wanted = spelling.clean(text_of(name))
    found = next((column for column in columns if column.name == wanted), table.find(wanted))
    if found is None or found not in columns:
        known = spelling.listing([column.name for column in columns], 12)
        raise table.error(f"{option} names {name!r}, which is no covariate. Choose from {known}.")
    return found


def _check_terms(table: Table, column: Column, terms: Sequence[str], added: Sequence[str]) -> None:
    if len(terms) + len(added) > MAX_TERMS:
        raise table.error(
            f"this brings the terms to {len(terms) + len(added):,}, above the limit of "
            f"{MAX_TERMS}. Merge levels or remove columns.",
            column=column,
        )
    if taken := set(terms).intersection(added):
        problem = f"the name {taken.pop()!r} belongs to another term. Rename the column."
        raise table.error(problem, column=column)
