"""A fitted model, and its folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from cdmjax.data import write_table
from cdmjax.errors import InputError
from cdmjax.folders import PathLike, check_version, new_folder
from cdmjax.results import tables

FORMAT_VERSION = 1

_TABLES = ("items", "q", "q_probabilities", "mastery", "coefficients", "profiles", "transitions")
FILES = ("posterior.nc", "summary.json", *(f"{name}.csv" for name in _TABLES))


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A posterior with its tables. Intervals are central and hold 95%."""

    posterior: xr.DataTree
    """The draws and the data, as ArviZ takes them."""

    @property
    def summary(self) -> dict[str, Any]:
        """The contents of `summary.json`: diagnostics, timings, settings and notes."""
        summary: dict[str, Any] = json.loads(self.posterior.attrs["summary"])
        return summary

    @property
    def converged(self) -> bool:
        """Whether the chains met every criterion of convergence."""
        return bool(self.summary["converged"])

    def __repr__(self) -> str:
        summary = self.summary
        return "\n".join([summary["verdict"], *(f"Note: {note}" for note in summary["notes"])])

    def items(self) -> pd.DataFrame:
        """Give guess and slip by time and item. `time` is empty where items are tied."""
        return tables.items(self.posterior)

    def q(self) -> pd.DataFrame:
        """Give the most probable row of Q for each item, in the form that `fit` reads."""
        return tables.q(self.posterior)

    def q_probabilities(self) -> pd.DataFrame:
        """Give the probability that each item needs each attribute."""
        return tables.q_probabilities(self.posterior)

    def mastery(self) -> pd.DataFrame:
        """Give the probability that each learner holds each attribute at each time."""
        return tables.mastery(self.posterior)

    def coefficients(self) -> pd.DataFrame:
        """Give the regressions of initial mastery, gain and loss, with odds ratios."""
        return tables.coefficients(self.posterior)

    def profiles(self) -> pd.DataFrame:
        """Give the expected number of learners in each profile at each time."""
        return tables.profiles(self.posterior)

    def transitions(self) -> pd.DataFrame:
        """Give the expected number of learners who move between each pair of profiles."""
        return tables.transitions(self.posterior)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the tables, the summary and the draws to a new folder."""
        with new_folder(path, FILES, overwrite=overwrite) as folder:
            for name in _TABLES:
                write_table(getattr(self, name)(), folder / f"{name}.csv")
            text = json.dumps(self.summary, indent=2, ensure_ascii=False)
            (folder / "summary.json").write_text(text + "\n", encoding="utf-8")
            packed = {"/observed_data": {"responses": {"zlib": True, "complevel": 1}}}
            self.posterior.to_netcdf(folder / "posterior.nc", engine="netcdf4", encoding=packed)


def load(path: PathLike) -> Fit:
    """Open a folder that `Fit.save` or `cdmjax fit` wrote."""
    file = Path(path) / "posterior.nc"
    if not file.is_file():
        raise InputError(f"{path} is not a saved fit: it has no posterior.nc.")
    try:
        tree = xr.load_datatree(file, engine="netcdf4")
    except (OSError, RuntimeError) as error:
        raise InputError(f"{file} is damaged: {error}") from error
    check_version(file, tree.attrs.get("format_version"), FORMAT_VERSION)
    return Fit(tree)
