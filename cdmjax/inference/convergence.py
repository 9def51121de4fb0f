"""Judge a run: R-hat and ESS of all that is continuous, and the chains' agreement on Q."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from cdmjax.inference.diagnostics import MAX_RHAT, MIN_ESS, Diagnostics, diagnose
from cdmjax.inference.runs import Run
from cdmjax.kernels.profiles import AnyArray
from cdmjax.models.model import Model

MAX_Q_GAP = 0.2
"""How far two chains may differ in the probability of an item's most probable row."""


class Convergence(NamedTuple):
    """The evidence on each data set."""

    by_name: dict[str, Diagnostics]
    max_rhat: Float[np.ndarray, " data_sets"]
    min_ess: Float[np.ndarray, " data_sets"]
    modal_rows: Int[np.ndarray, "data_sets #times items"]
    q_gap: Float[np.ndarray, "data_sets #times items"]

    @property
    def converged(self) -> Bool[np.ndarray, " data_sets"]:
        """Whether every criterion is met."""
        agree = (self.q_gap <= MAX_Q_GAP).all(axis=(1, 2))
        return np.asarray((self.max_rhat < MAX_RHAT) & (self.min_ess > MIN_ESS) & agree)


def named_draws(model: Model, run: Run) -> dict[str, Float[AnyArray, "data_sets chains draws ..."]]:
    """Name the continuous parameters. Guess and slip list the slots that hold an item."""
    items, learning = run.parameters.items, run.parameters.learning
    present = model.measurement.present
    draws = {"guess": items.guess[..., present], "slip": items.slip[..., present]}
    for process in ("initial", "gain", "loss"):
        coefficients = learning.coefficients[:, :, :, model.structure.regressions.span(process)]
        if coefficients.size:
            draws[process] = coefficients[:, :, :, 0] if process == "initial" else coefficients
    if learning.shares is not None:
        draws["share"] = learning.shares
    if model.measurement.estimates_q:
        xp = items.density_logit.__array_namespace__()
        draws["density"] = (1 + xp.tanh(items.density_logit / 2)) / 2
    return draws | {"log_likelihood": run.log_likelihood.sum(axis=-1)}


def modal_rows(
    rows: Int[AnyArray, "data_sets chains draws *slots"],
) -> Int[AnyArray, "data_sets *slots"]:
    """Give each item's most frequent row, over all chains."""
    xp = rows.__array_namespace__()
    ordered = xp.sort(xp.moveaxis(rows.reshape(len(rows), -1, *rows.shape[3:]), 1, -1), axis=-1)
    position = xp.arange(ordered.shape[-1])
    starts = xp.where(ordered != xp.roll(ordered, 1, axis=-1), position, 0)
    longest = (position - xp.maximum.accumulate(starts, axis=-1)).argmax(axis=-1)
    return xp.take_along_axis(ordered, longest[..., None], axis=-1)[..., 0]


def judge(model: Model, run: Run) -> Convergence:
    """Weigh the evidence, for chains whose labels are aligned."""
    by_name = {name: diagnose(draws) for name, draws in named_draws(model, run).items()}
    rhat, ess = (
        np.concatenate([values.reshape(len(values), -1) for values in kind], axis=1)
        for kind in zip(*by_name.values(), strict=True)
    )
    rows = run.parameters.items.rows
    rows = rows if model.measurement.estimates_q else rows[:, :, :1]
    mode = modal_rows(rows)
    support = np.asarray((rows == mode[:, None, None]).mean(axis=2))
    gap = np.ptp(support, axis=1)
    return Convergence(by_name, rhat.max(axis=1), ess.min(axis=1), np.asarray(mode), gap)
