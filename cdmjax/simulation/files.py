"""A sample as the files that `cdmjax fit` reads, with the truth beside them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdmjax.data import write_table
from cdmjax.simulation.population import Sample

FILES = tuple(
    f"{name}.csv"
    for name in ("responses", "covariates", "q", "true_items", "true_mastery", "true_coefficients")
)


def tables(sample: Sample) -> dict[str, pd.DataFrame]:
    """Give the data and the truth. Learners, times and items are numbered from 1."""
    times, items, learners = (np.arange(1, size + 1) for size in sample.responses.shape)
    attributes = [f"A{k + 1}" for k in range(sample.q.shape[-1])]
    names = [f"Z{c + 1}" for c in range(sample.covariates.shape[-1])]
    answers = np.asarray(sample.responses).transpose(2, 0, 1).ravel()
    responses = _grid(learner=learners, time=times, item=items).assign(correct=answers)
    slots, truth = _grid(time=times, item=items), sample.parameters
    stages = {"initial": times[:1], "gain": times[1:], "loss": times[1:]}
    coefficients = [
        _grid(
            process=[process], time=when, attribute=attributes, term=["intercept", *names]
        ).assign(value=np.ravel(truth[process]))
        for process, when in stages.items()
        if process in truth
    ]
    return {
        "responses": responses[answers >= 0],
        "covariates": pd.DataFrame({"learner": learners} | _columns(names, sample.covariates)),
        "q": slots.assign(**_columns(attributes, sample.q)),
        "true_items": slots.assign(
            **{n: np.ravel(truth[n]) for n in ("guess", "slip") if n in truth}
        ),
        "true_mastery": _grid(learner=learners, time=times, attribute=attributes).assign(
            mastered=np.asarray(sample.mastery, np.int8).transpose(2, 0, 1).ravel()
        ),
        "true_coefficients": pd.concat(coefficients)
        if coefficients
        else pd.DataFrame({"value": []}),
    }


def write(sample: Sample, folder: Path) -> None:
    """Write `FILES`."""
    for name, table in tables(sample).items():
        write_table(table, folder / f"{name}.csv")


def _grid(**axes: Any) -> pd.DataFrame:
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)


def _columns(names: Sequence[str], values: Any) -> dict[str, np.ndarray]:
    return {name: np.asarray(values)[..., i].ravel() for i, name in enumerate(names)}
