"""The tidy tables of a fit, each read off its tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Int

ALL_TIMES = -1

INTERVAL = 0.025, 0.975

_COEFFICIENT_COLUMNS = [
    *("process", "time", "attribute", "term", "mean", "sd", "lower", "upper"),
    *("odds_ratio", "odds_ratio_lower", "odds_ratio_upper", "rhat", "ess"),
    *("measured", "measured_learners"),
]


def profile_names(attributes: Sequence[str]) -> list[str]:
    """Name each class by the attributes that it holds."""
    return [
        "+".join(name for k, name in enumerate(attributes) if code >> k & 1) or "(none)"
        for code in range(2 ** len(attributes))
    ]


def items(tree: xr.DataTree) -> pd.DataFrame:
    """Give guess and slip."""
    guess, slip = (_summary(tree, name) for name in ("guess", "slip"))
    table = pd.DataFrame({"time": guess.get("time"), "item": guess["item"]})
    time = tree["mastery"].indexes["time"].get_indexer(pd.Index(table["time"]))
    table["time"] = _time_labels(tree, time)
    table["guess"], table["slip"] = guess["mean"], slip["mean"]
    for name, summary in ("guess", guess), ("slip", slip):
        for column in "sd", "lower", "upper":
            table[f"{name}_{column}"] = summary[column]
    return table.assign(
        rhat=np.maximum(guess["rhat"], slip["rhat"]), ess=np.minimum(guess["ess"], slip["ess"])
    )


def q(tree: xr.DataTree) -> pd.DataFrame:
    """Give the most probable row of each item."""
    table = _by_row(tree, "mode")
    if table["time"].notna().any():
        return table
    # An item that nobody answered keeps its given cells, so that the table reads back as a Q.
    given = pd.DataFrame(tree["constant_data"].to_dataset()["given_q"][0].to_pandas())
    rows = given.astype("Int8").mask(given < 0)
    rows.loc[table["item"]] = table[rows.columns].to_numpy()
    rows = rows[(rows != 0).any(axis=1, skipna=False).fillna(value=True)]
    table = rows.astype("Int8" if rows.isna().any(axis=None) else "int8").reset_index()
    table.insert(0, "time", _time_labels(tree, np.full(len(table), ALL_TIMES)))
    return table.rename_axis(columns=None)


def q_probabilities(tree: xr.DataTree) -> pd.DataFrame:
    """Give the probability of each cell of Q, beside that of the modal row."""
    rows = tree["q"].to_dataset()[["probability", "mode_probability", "chain_gap"]]
    table = rows.to_dataframe(["row", "attribute"]).reset_index()
    table["time"] = _time_labels(tree, table["time_index"].to_numpy())
    return table[["time", "item", "attribute", "probability", "mode_probability", "chain_gap"]]


def mastery(tree: xr.DataTree) -> pd.DataFrame:
    """Give each learner's chance of holding each attribute at each time."""
    table = tree["mastery"].to_dataset().to_dataframe(["learner", "time", "attribute"])
    return table.reset_index()


def coefficients(tree: xr.DataTree) -> pd.DataFrame:
    """Give the regressions, with how many learners' answers bear directly on each."""
    measured = tree["mastery"]["measured"].to_numpy()
    first_time = tree["mastery"]["time"].to_numpy()[0]
    terms = tree["constant_data"].sizes["term"]
    parts = []
    for process in "initial", "gain", "loss":
        if process in tree["posterior"]:
            part = _summary(tree, process).rename(columns={"to_time": "time"})
            if process == "initial":
                part["time"], both = first_time, measured[:, 0]
            else:
                both = measured[:, 1:] & measured[:, :-1]
            learners = both.sum(axis=0).ravel().repeat(terms)
            parts.append(part.assign(process=process, measured_learners=learners))
    if not parts:
        return pd.DataFrame(columns=_COEFFICIENT_COLUMNS)
    table = pd.concat(parts, ignore_index=True)
    return table.assign(
        odds_ratio=np.exp(table["mean"]),
        odds_ratio_lower=np.exp(table["lower"]),
        odds_ratio_upper=np.exp(table["upper"]),
        measured=table["measured_learners"] > 0,
    )[_COEFFICIENT_COLUMNS]


def profiles(tree: xr.DataTree) -> pd.DataFrame:
    """Give the expected number of learners in each profile at each time."""
    moves = tree["moves"].to_dataset().to_dataframe()
    sizes = moves.groupby(["time", "after"], as_index=False)[["learners"]].sum()
    return pd.DataFrame(
        {
            "time": _time_labels(tree, sizes["time"].to_numpy()),
            "profile": _profile_labels(tree, sizes["after"].to_numpy()),
            **_shares(tree, sizes),
            "measured": _measured_times(tree)[sizes["time"]],
        }
    )


def transitions(tree: xr.DataTree) -> pd.DataFrame:
    """Give the expected number of learners who move between each pair of profiles."""
    moves = tree["moves"].to_dataset().to_dataframe().query("time > 0").reset_index()
    time, measured = moves["time"].to_numpy(), _measured_times(tree)
    leaving = moves.groupby(["time", "before"])["learners"].transform("sum")
    return pd.DataFrame(
        {
            "from_time": _time_labels(tree, time - 1),
            "time": _time_labels(tree, time),
            "from_profile": _profile_labels(tree, moves["before"].to_numpy()),
            "to_profile": _profile_labels(tree, moves["after"].to_numpy()),
            **_shares(tree, moves),
            "probability": moves["learners"] / leaving,
            "measured": measured[time - 1] & measured[time],
        }
    )


def _summary(tree: xr.DataTree, name: str) -> pd.DataFrame:
    draws = tree["posterior"][name]
    values = draws.to_numpy().reshape(-1, *draws.shape[2:]).astype(float)
    lower, upper = np.quantile(values, INTERVAL, axis=0)
    columns = {"mean": values.mean(axis=0), "sd": values.std(axis=0, ddof=1)}
    columns |= {"lower": lower, "upper": upper, "ess": tree["ess"][name].to_numpy()}
    table = tree["rhat"][name].to_dataframe("rhat").reset_index()
    return table.assign(**{column: array.ravel() for column, array in columns.items()})


def _by_row(tree: xr.DataTree, name: str) -> pd.DataFrame:
    rows = tree["q"]
    keys = {"time": _time_labels(tree, rows["time_index"].to_numpy()), "item": rows["item"].data}
    cells = dict(zip(rows["attribute"].to_numpy().tolist(), rows[name].to_numpy().T, strict=True))
    return pd.DataFrame(keys | cells)


def _time_labels(tree: xr.DataTree, index: Int[np.ndarray, " n"]) -> Any:
    """Name times in a pandas array, leaving `ALL_TIMES` empty."""
    times = pd.array(tree["mastery"]["time"].to_numpy().tolist())
    return times.take(index, allow_fill=True)


def _profile_labels(tree: xr.DataTree, codes: Int[np.ndarray, " n"]) -> np.ndarray:
    return np.take(profile_names(tree["mastery"]["attribute"].to_numpy().tolist()), codes)


def _shares(tree: xr.DataTree, counts: pd.DataFrame) -> dict[str, "pd.Series[float]"]:
    learners = counts["learners"]
    return {"learners": learners, "percent": 100 * learners / tree["mastery"].sizes["learner"]}


def _measured_times(tree: xr.DataTree) -> np.ndarray:
    """Mark the times at which every attribute is measured."""
    return tree["mastery"]["measured"].any("learner").all("attribute").to_numpy()
