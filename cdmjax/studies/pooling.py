"""Pool records over replicates, with bootstrap standard errors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from cdmjax.studies.cells import Cell
from cdmjax.studies.folder import Folder
from cdmjax.studies.metrics import RECORD_COLUMNS

RESAMPLES = 1000

_KEYS = list(RECORD_COLUMNS[:-1])
_RESULT_KEYS = ["time", "attribute", "quantity", "metric"]


def pool(folder: Folder, cells: Sequence[Cell]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the results, and the same for each single parameter, from every record there is."""
    parts = [_pool_cell(folder, cell) for cell in cells if folder.done(cell)]
    results, parameters = (pd.concat(kind, ignore_index=True) for kind in zip(*parts, strict=True))
    return results, parameters


def bootstrap(
    values: Float[np.ndarray, "replicates n"], root: Sequence[bool] | np.ndarray
) -> tuple[Float[np.ndarray, " n"], Float[np.ndarray, " n"]]:
    """Give the mean of each column, or its square root, and the standard error of that."""
    count, rng = len(values), np.random.default_rng(0)
    means = np.array([values.mean(axis=0)] * (RESAMPLES + 1))
    for rows in np.array_split(np.arange(RESAMPLES), 10):
        means[rows + 1] = rng.multinomial(count, np.ones(count) / count, len(rows)) @ values / count
    means = np.sqrt(means, out=means, where=root)
    return means[0], means[1:].std(axis=0, ddof=1) * (1 if count > 1 else np.nan)


def _is_rmse(rows: pd.DataFrame) -> Bool[np.ndarray, " n"]:
    return (rows["metric"].str.endswith("rmse") & (rows["quantity"] != "own")).to_numpy()


def _pool_cell(folder: Folder, cell: Cell) -> tuple[pd.DataFrame, pd.DataFrame]:
    done = folder.done(cell)
    rows = folder.read(cell, done[0], _KEYS)
    values = np.array([folder.read(cell, replicate, ["value"])["value"] for replicate in done])
    values = np.where(_is_rmse(rows), values**2, values)

    def over(keys: list[str], among: "pd.Series[bool]") -> pd.DataFrame:
        groups = [rows.loc[among, key] for key in keys]
        means = pd.DataFrame(values.T)[among].groupby(groups, dropna=False, sort=False)
        pooled = means.mean(skipna=False)
        table = pooled.index.to_frame(index=False).reindex(columns=_KEYS).astype(rows.dtypes)
        table["value"], table["se"] = bootstrap(pooled.to_numpy().T, _is_rmse(table))
        return table

    in_parts = rows[["time", "attribute"]].notna().any(axis=1)
    overall = over(["quantity", "metric"], rows["metric"].notna())
    converged = values[:, (rows["quantity"] == "fit") & (rows["metric"] == "converged")].sum()
    counts = pd.DataFrame(
        {
            "quantity": "fit",
            "metric": ["replicates", "unconverged"],
            "value": [len(done), len(done) - converged],
        }
    )
    results = pd.concat([over(_RESULT_KEYS, in_parts), overall, counts])
    parameters = over(_KEYS, rows["element"].notna())
    by_item = parameters["quantity"].isin(["guess", "slip"])
    term = ("Z" + parameters["element"].astype(str)).replace("Z0", "intercept")
    parameters = parameters.assign(
        item=parameters["element"].where(by_item), term=term.mask(by_item)
    )
    names = list(cell.labels)
    return (
        results.assign(**cell.labels)[[*names, *_RESULT_KEYS, "value", "se"]],
        parameters.assign(**cell.labels)[
            [*names, "time", "attribute", "item", "term", "quantity", "metric", "value", "se"]
        ],
    )
