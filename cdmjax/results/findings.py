"""What a user must be told about a fit, in plain words."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr
from jaxtyping import Float
from scipy.special import xlogy

from cdmjax.inference.convergence import MAX_Q_GAP
from cdmjax.inference.diagnostics import MAX_RHAT, MIN_ESS
from cdmjax.inference.sampling import Posterior, next_cap
from cdmjax.kernels import q_rows
from cdmjax.kernels.profiles import unpack
from cdmjax.models.model import Model
from cdmjax.preparation import Prepared

_CLEAR_LINK = 5.0
"""The gain in log-likelihood over the swapped names that makes a link between times clear."""

_APART = 10.0
"""Chains whose mean log-likelihoods differ by more than this sit in different modes."""

_Q_APART = 0.9
"""So do chains that differ by more than this in the probability of a row of Q."""


def verdict(
    prepared: Prepared, posterior: Posterior, tree: xr.DataTree, *, fixed_length: bool
) -> str:
    """Say whether the fit can be trusted and, if not, why and what to do."""
    convergence, estimated = posterior.convergence, prepared.model.measurement.estimates_q
    rhat, ess = convergence.max_rhat[0], convergence.min_ess[0]
    if convergence.converged[0]:
        agreement = " The chains agree on Q." if estimated else ""
        if len(posterior.run.mastery[0]) == 1:
            agreement = " One chain cannot show whether it missed a better solution: run several."
        return (
            f"Converged: R-hat is at most {rhat:.4f}, and the effective sample size is at least "
            f"{ess:.0f}.{agreement}"
        )
    reasons = []
    if not rhat < MAX_RHAT:
        where = _where(tree.children["rhat"], rhat)
        reasons.append(f"R-hat reaches {rhat:.3f}{where} (it should be below {MAX_RHAT})")
    if not ess > MIN_ESS:
        reasons.append(f"the effective sample size falls to {ess:.0f} (it should pass {MIN_ESS})")
    if disputed := int((convergence.q_gap > MAX_Q_GAP).sum()):
        reasons.append(f"the chains disagree on {disputed} of {tree['q'].sizes['row']} rows of Q")
    spread = np.ptp(posterior.run.log_likelihood[0].sum(axis=-1).mean(axis=-1))
    advice = "Run longer: ask for more draws."
    if not fixed_length:
        advice = f"Run longer: set --max-sweeps to {next_cap(posterior.thin)} or more."
    if spread > _APART or convergence.q_gap.max() > _Q_APART:
        advice = (
            f"The chains have found different solutions, up to {spread:.0f} apart in "
            "log-likelihood, and the tables average over them. A longer run may not help: "
            f"{_remedy(prepared.model)}."
        )
    return f"Not converged, so do not rely on these estimates: {'; '.join(reasons)}. {advice}"


def notes(prepared: Prepared, posterior: Posterior, tree: xr.DataTree) -> list[str]:
    """List what limits the reading of a fit, converged or not."""
    return [
        *_unmeasured(prepared, tree),
        *_flat_items(tree),
        *_uncertain_links(prepared, posterior),
    ]


def distinct_share(prepared: Prepared, posterior: Posterior) -> float | None:
    """Give the share of draws whose Q, at all times, has distinct columns outside its identity.

    With the sampler's constraints, that makes a DINA model identifiable (Gu and Xu, 2021).
    """
    model = prepared.model
    if not model.measurement.estimates_q:
        return None
    rows = posterior.run.parameters.items.rows[0][:, :, model.measurement.pattern.blanks.any(1)]
    distinct = np.ones(rows.shape[:2], bool)
    for first, second in itertools.combinations(range(model.attributes), 2):
        # Two columns differ in their own two rows of the identity, so they need a third.
        distinct &= (((rows >> first ^ rows >> second) & 1).sum(axis=-1) > 2).all(axis=-1)
    return float(distinct.mean())


def _remedy(model: Model) -> str:
    if model.attributes == 1:
        return "the items may measure more than one attribute"
    if not model.measurement.estimates_q:
        return "Q may not suit the data, so check it, or blank its doubtful cells"
    tie = "tie Q, " if model.labels_may_switch else ""
    return f"give some cells of Q, {tie}or ask for fewer attributes"


def _listing(names: Sequence[object], limit: int = 8) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(str, names[:limit])) + rest


def _where(values: xr.DataTree, worst: float) -> str:
    for name, array in values.data_vars.items():
        if (array == worst).any():
            index = np.unravel_index(array.to_numpy().argmax(), array.shape)
            labels = [array[dim].to_numpy()[i] for dim, i in zip(array.dims, index, strict=True)]
            return f" for {name}" + (f"[{_listing(labels)}]" if labels else "")
    return " for the log-likelihood"


def _unmeasured(prepared: Prepared, tree: xr.DataTree) -> Iterator[str]:
    measured = tree["mastery"]["measured"].to_numpy().any(axis=0)
    for name, missed in zip(prepared.q.attributes, ~measured.T, strict=True):
        if times := list(itertools.compress(prepared.data.times, missed)):
            yield (
                f"No item measures '{name}' at time {_listing(times)}. Its mastery there, and its "
                "start, gain and loss next to it, rest on the model and the priors, so they are "
                "not evidence of learning. The tables mark them with measured = false."
            )


def _flat_items(tree: xr.DataTree) -> Iterator[str]:
    """Find the items whose posterior presses against guess = 1 − slip."""
    gap = 1 - tree["posterior"]["slip"] - tree["posterior"]["guess"]
    mean, sd = gap.mean(("chain", "draw")), gap.std(("chain", "draw"))
    # At the boundary the ratio is 1 to 1.3; the second test spares items that few answered.
    flat = ((mean < 1.5 * sd) & (mean < 0.1)).to_dataframe("flat").reset_index().query("flat")
    if len(flat):
        yield (
            "Learners who hold an item's attributes do no better than the rest on: "
            f"{_listing(flat['item'].unique().tolist())}. Check the answer key and the row of Q."
        )


def _uncertain_links(prepared: Prepared, posterior: Posterior) -> Iterator[str]:
    model, moves, names = prepared.model, posterior.moves, prepared.q.attributes
    if not model.labels_may_switch:
        return
    twins, times = q_rows.twins(model.measurement.pattern), prepared.data.times
    for cut in range(1, len(times)):
        now = moves.time == cut
        before, after = (unpack(codes[now], len(names)) for codes in (moves.before, moves.after))
        table = np.einsum(
            "iam,jbm,m->abij", [~before, before], [~after, after], moves.learners[now]
        )
        gain = _association(table)
        margin = np.diag(gain)[:, None] + np.diag(gain) - gain - gain.T
        free = twins[cut:].all(axis=0) | twins[:cut].all(axis=0)
        unclear = np.argwhere(np.triu(free & (margin < _CLEAR_LINK), 1))
        if pairs := [f"{names[a]} and {names[b]}" for a, b in unclear]:
            yield (
                f"From time {times[cut - 1]} to time {times[cut]} mastery persists too little to "
                f"tell which attribute is which: {_listing(pairs)} could be swapped. "
                "Give some cells of Q, or tie Q, to pin them."
            )


def _association(tables: Float[np.ndarray, "*batch 2 2"]) -> Float[np.ndarray, "*batch"]:
    """Give the log-likelihood that tables of counts gain over independence."""

    def entropy(counts: np.ndarray) -> np.ndarray:
        return np.asarray(xlogy(counts, counts).sum(axis=(-2, -1)))

    rows, columns = tables.sum(axis=-1, keepdims=True), tables.sum(axis=-2, keepdims=True)
    total = rows.sum(axis=-2, keepdims=True)
    return np.asarray(entropy(tables) - entropy(rows) - entropy(columns) + entropy(total))
