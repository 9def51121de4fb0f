"""Score one replicate's estimates against its truth."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from cdmjax.kernels.profiles import AnyArray
from cdmjax.simulation.population import Sample

METRICS = (
    *("aar", "par", "accuracy", "fnr", "fpr", "posterior_mean_true_one"),
    *("posterior_mean_true_zero", "bias", "mae", "rmse", "coverage", "rhat", "ess"),
)
RECORD_COLUMNS = ("time", "attribute", "element", "quantity", "metric", "value")

PAPER_RHAT = 1.1
"""The bound on R-hat that Ma et al. use."""


class Summary(NamedTuple):
    """A parameter's posterior mean, central 95% interval and diagnostics."""

    mean: Float[AnyArray, "*shape"]
    lower: Float[AnyArray, "*shape"]
    upper: Float[AnyArray, "*shape"]
    rhat: Float[AnyArray, "*shape"]
    ess: Float[AnyArray, "*shape"]


class Estimate(NamedTuple):
    """What a fit found, with attributes named after the truth's by one order for all times."""

    mastery: Float[AnyArray, "times attributes learners"]
    q: Int[AnyArray, "#times items attributes"]
    """The row-wise posterior mode."""
    q_probability: Float[AnyArray, "#times items attributes"]
    parameters: dict[str, Summary]
    """With the names and shapes of `Sample.parameters`; tied items have one time."""
    converged: Bool[AnyArray, ""]
    max_rhat: Float[AnyArray, ""]
    min_ess: Float[AnyArray, ""]


type Metric = Callable[[Sample, Estimate], float]


class _Scores(NamedTuple):
    """Values whose axes are some of time, attribute and element, each with its first number."""

    quantity: str
    metric: str
    values: Float[np.ndarray, "..."]
    axes: Mapping[str, int]


def record(
    sample: Sample, estimate: Estimate, chosen: Collection[str], own: Mapping[str, Metric]
) -> pd.DataFrame:
    """Give a row for each score. An element is an item, from 1, or a term, from 0."""
    scores = [
        score
        for score in (*_classification(sample, estimate), *_parameters(sample, estimate))
        if score.metric.removeprefix("intercept_") in chosen
    ]
    about_fit = {
        "converged": estimate.converged,
        f"rhat_below_{PAPER_RHAT}": estimate.max_rhat < PAPER_RHAT,
        "max_rhat": estimate.max_rhat,
        "min_ess": estimate.min_ess,
    }
    scores += [_Scores("fit", name, np.asarray(x), {}) for name, x in about_fit.items()]
    for name, metric in own.items():
        scores.append(_Scores("own", name, np.asarray(float(metric(sample, estimate))), {}))

    def numbers(score: _Scores, axis: str) -> np.ndarray:
        if axis not in score.axes:
            return np.full(score.values.size, -1)
        index = np.indices(score.values.shape)[list(score.axes).index(axis)]
        return np.asarray(index.ravel() + score.axes[axis])

    columns: dict[str, object] = {}
    for axis in RECORD_COLUMNS[:3]:
        index = np.concatenate([numbers(score, axis) for score in scores])
        columns[axis] = pd.arrays.IntegerArray(index, index < 0)
    sizes = [score.values.size for score in scores]
    for name in "quantity", "metric":
        columns[name] = np.repeat([getattr(score, name) for score in scores], sizes)
    columns["value"] = np.concatenate([score.values.ravel() for score in scores], dtype=float)
    return pd.DataFrame(columns)


def _classification(sample: Sample, estimate: Estimate) -> Iterator[_Scores]:
    if estimate.mastery.shape != sample.mastery.shape:  # another number of attributes was fitted
        return
    agrees = (estimate.mastery > 0.5) == sample.mastery
    yield _Scores("mastery", "aar", agrees.mean(axis=2), {"time": 1, "attribute": 1})
    yield _Scores("mastery", "par", agrees.all(axis=1).mean(axis=1), {"time": 1})
    needed = sample.q == 1
    for metric, values, among in (
        ("accuracy", estimate.q == sample.q, np.ones_like(needed)),
        ("fnr", estimate.q == 0, needed),
        ("fpr", estimate.q == 1, ~needed),
        ("posterior_mean_true_one", estimate.q_probability, needed),
        ("posterior_mean_true_zero", estimate.q_probability, ~needed),
    ):
        with np.errstate(invalid="ignore"):  # with one attribute, no cell is 0
            share = (values * among).sum(axis=(1, 2)) / among.sum(axis=(1, 2))
        yield _Scores("q", metric, share, {"time": 1})


def _parameters(sample: Sample, estimate: Estimate) -> Iterator[_Scores]:
    for name, truth in sample.parameters.items():
        found = estimate.parameters.get(name)
        by_item = name in ("guess", "slip")
        if found is None or not (by_item or found.mean.shape == truth.shape):
            continue
        error = found.mean - truth
        covered = (found.lower <= truth) & (truth <= found.upper)
        # One replicate's RMSE is its absolute error; they differ in how they are pooled.
        metrics = {"bias": error, "mae": abs(error), "rmse": abs(error), "coverage": covered}
        for metric, values in (metrics | {"rhat": found.rhat, "ess": found.ess}).items():
            values = np.broadcast_to(values, truth.shape)
            if by_item:
                yield _Scores(name, metric, values, {"time": 1, "element": 1})
            elif name == "initial":  # as in the paper, the intercept stands apart
                axes = {"attribute": 1, "element": 0}
                yield _Scores(name, f"intercept_{metric}", values[:, :1], axes)
                yield _Scores(name, metric, values[:, 1:], axes | {"element": 1})
            else:
                yield _Scores(name, metric, values, {"time": 2, "attribute": 1, "element": 0})
