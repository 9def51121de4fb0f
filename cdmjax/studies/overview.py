"""A study's headline figures as a table and a plot, beside published ones where there are any."""

__lazy_modules__ = ["matplotlib.figure"]

import math
from collections.abc import Hashable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cdmjax.errors import InputError
from cdmjax.studies.schema import spell

_HEADLINES = {
    ("mastery", "aar"): "Attribute agreement",
    ("q", "accuracy"): "Q accuracy",
    ("guess", "mae"): "MAE of guess",
    ("slip", "mae"): "MAE of slip",
    ("initial", "intercept_mae"): "MAE of initial intercepts",
    ("initial", "mae"): "MAE of initial slopes",
    ("gain", "mae"): "MAE of gain",
    ("loss", "mae"): "MAE of loss",
}
_KEYS = ["quantity", "metric"]


def read_published(path: Path) -> pd.DataFrame:
    """Read values to compare with: some of the factors, `quantity`, `metric`, `value` and `se`."""
    try:
        table = pd.read_csv(path, comment="#", dtype=str)
        table[_KEYS]
        return table.assign(se=table.get("se", np.nan)).astype({"value": float, "se": float})
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{path} needs the columns quantity, metric and value, with commas between: {error}"
        ) from None


def compare(results: pd.DataFrame, published: pd.DataFrame | None) -> pd.DataFrame:
    """Give each condition's overall results, and the mean of the published values for it.

    An empty level in a published row stands for every level.
    """
    overall = results[results[["time", "attribute"]].isna().all(axis=1)]
    table = overall.drop(columns=["time", "attribute"]).reset_index(drop=True)
    if published is None:
        return table
    pairs = table.reset_index().merge(published, on=_KEYS, suffixes=("", "_published"))
    for name in set(_factors(table)) & set(published):
        theirs = pairs[f"{name}_published"]
        same = theirs.str.strip().str.lower() == pairs[name].map(spell).str.lower()
        pairs = pairs[theirs.isna() | same | (pd.to_numeric(theirs, "coerce") == pairs[name])]
    groups = pairs.assign(variance=pairs["se_published"] ** 2).groupby("index")
    return table.assign(
        published=groups["value_published"].mean(),
        published_se=groups["variance"].sum(min_count=1) ** 0.5 / groups.size(),
    )


def markdown(comparison: pd.DataFrame) -> str:
    """Lay the headline figures out with a row for each condition."""
    titles = _titles(comparison) | {("fit", "unconverged"): "Unconverged"}
    titles |= {("fit", "replicates"): "Replicates"}
    conditions = _conditions(comparison)
    header = [", ".join(_factors(comparison)) or "Condition", *titles.values()]
    lines = [header, ["---"] * len(header)]
    for condition, rows in comparison.groupby(conditions, sort=False):
        found = rows.set_index(_KEYS).to_dict("index")
        lines.append([str(condition), *(_entry(key, found.get(key)) for key in titles)])
    escape = str.maketrans({mark: f"\\{mark}" for mark in "\\|<>[]`*"})
    text = "".join(f"| {' | '.join(c.translate(escape) for c in line)} |\n" for line in lines)
    return text + ("\nPublished values stand in brackets.\n" if "published" in comparison else "")


def plot(comparison: pd.DataFrame, path: Path) -> None:
    """Plot the headline figures with two standard errors each way, as a PNG file."""
    titles, conditions = _titles(comparison), _conditions(comparison)
    names = list(conditions.unique())
    columns = min(4, len(titles))
    lines = math.ceil(len(titles) / columns)
    height = min(60, lines * (1.2 + 0.22 * len(names)) + 0.4)
    figure = Figure(figsize=(2.5 + 2.7 * columns, height), layout="constrained")
    panels = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    for panel in panels[len(titles) :]:
        panel.set_visible(False)
    series = [("value", "se", "cdmjax", "o", "#0072B2")]
    if "published" in comparison:
        series.append(("published", "published_se", "Published", "s", "#D55E00"))
    for panel, (key, title) in zip(panels, titles.items(), strict=False):
        rows = comparison[(comparison[_KEYS] == list(key)).all(axis=1)]
        place = np.array([names.index(name) for name in conditions[rows.index]])
        for value, se, label, marker, colour in series:
            spread = 2 * rows[se].fillna(0)
            panel.errorbar(rows[value], place, xerr=spread, fmt=marker, ms=4, c=colour, label=label)
        panel.set_title(title, fontsize=10, parse_math=False)
        panel.set_yticks(range(len(names)), names, fontsize=8, parse_math=False)
        panel.set_ylim(len(names) - 0.5, -0.5)
        panel.grid(alpha=0.3)
    figure.supylabel(", ".join(_factors(comparison)), fontsize=10, parse_math=False)
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=2,
        title="Means, with two standard errors each way",
    )
    figure.savefig(path, format="png", dpi=110)


def _factors(table: pd.DataFrame) -> list[str]:
    return list(table.columns[: list(table.columns).index("quantity")])


def _conditions(table: pd.DataFrame) -> "pd.Series[str]":
    levels = table[_factors(table)].to_numpy(object)
    return pd.Series([", ".join(map(spell, row)) or "all" for row in levels], table.index)


def _titles(comparison: pd.DataFrame) -> dict[tuple[str, str], str]:
    there = list(dict.fromkeys(zip(comparison["quantity"], comparison["metric"], strict=True)))
    titles = {key: title for key, title in _HEADLINES.items() if key in there}
    if not titles:  # the study's metrics leave out all the usual ones
        titles = {key: f"{key[1]} of {key[0]}" for key in there if key[0] not in ("fit", "own")}
    titles |= {key: key[1] for key in there if key[0] == "own"}
    return titles or {("fit", "converged"): "Share converged"}


def _entry(key: tuple[str, str], row: dict[Hashable, float] | None) -> str:
    if row is None:
        return ""
    if key[1] in ("unconverged", "replicates") and key[0] == "fit":
        return f"{row['value']:.0f}"
    published = row.get("published", math.nan)
    return f"{row['value']:.3f}" + ("" if math.isnan(published) else f" ({published:.3f})")
