"""Put names on a posterior. The tree holds everything, so that a saved fit loads whole."""

from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Bool, Int

from cdmjax.inference.convergence import named_draws
from cdmjax.inference.sampling import Posterior
from cdmjax.kernels.profiles import unpack
from cdmjax.models.assemble import measured
from cdmjax.preparation import Prepared
from cdmjax.results.tables import ALL_TIMES, profile_names

_DRAWS = ("chain", "draw")


def label(prepared: Prepared, posterior: Posterior) -> dict[str, xr.Dataset]:
    """Give the groups of the tree."""
    data, run, convergence = prepared.data, posterior.run, posterior.convergence
    draws = {name: values[0] for name, values in named_draws(prepared.model, run).items()}
    total = draws.pop("log_likelihood")
    numbers = dict(zip(_DRAWS, map(np.arange, total.shape), strict=True))
    names = {
        "learner": list(data.learners),
        "time": list(data.times),
        "item": list(data.items),
        "attribute": list(prepared.q.attributes),
        "term": list(data.covariates.terms),
    }

    def dataset(**variables: tuple[tuple[str, ...], Any]) -> xr.Dataset:
        used = {dim for dims, _ in variables.values() for dim in dims}
        known = names | numbers
        return xr.Dataset(variables, {dim: known[dim] for dim in known if dim in used})

    rhat, ess = (
        _parameters(prepared, {name: convergence.by_name[name][i][0] for name in draws}, ())
        for i in range(2)
    )
    by_learner = ("learner", "time", "attribute")
    return {
        "posterior": _parameters(prepared, draws, _DRAWS).assign_coords(numbers),
        "sample_stats": dataset(total_log_likelihood=(_DRAWS, total)),
        "observed_data": dataset(responses=(("time", "item", "learner"), data.responses)),
        "constant_data": dataset(
            covariates=(("learner", "term"), data.covariates.matrix),
            given_q=(("q_time", "item", "attribute"), prepared.q.cells),
        ),
        "rhat": rhat,
        "ess": ess,
        "mastery": dataset(
            probability=(by_learner, run.mastery[0].mean(axis=0).transpose(2, 0, 1)),
            measured=(by_learner, _measured(prepared, posterior).transpose(2, 0, 1)),
        ),
        "moves": xr.Dataset(
            {key: ("move", part) for key, part in posterior.moves._asdict().items()}
        ),
        "q": _q(prepared, posterior).assign_coords(attribute=names["attribute"]),
    }


def _measured(
    prepared: Prepared, posterior: Posterior
) -> Bool[np.ndarray, "times attributes learners"]:
    """Mark where a learner answered an item whose most probable row needs the attribute."""
    seen = prepared.data.responses[np.arange(len(prepared.slots))[:, None], prepared.slots] >= 0
    return measured(seen, unpack(posterior.convergence.modal_rows[0], prepared.model.attributes).mT)


def _parameters(
    prepared: Prepared, arrays: dict[str, np.ndarray], leading: tuple[str, ...]
) -> xr.Dataset:
    """Name the axes of draws, or of anything else that there is one of for each parameter."""
    data, attributes = prepared.data, prepared.q.attributes
    time, item = _occupied(prepared, prepared.model.measurement.present)
    times, items = np.array(data.times)[time], np.array(data.items)[item]
    coords: dict[str, Any]
    grid: tuple[int, ...] = (-1,)
    if prepared.specification.tie_items:
        item_dims, coords = ["item"], {"item": items}
    elif len(item) == len(data.times) * len(set(item)):
        grid = (len(data.times), -1)
        item_dims = ["time", "item"]
        coords = {"time": list(data.times), "item": items.reshape(grid)[0]}
    else:
        item_dims = ["item_at_time"]
        coords = {
            "item_at_time": [f"{i} at {t}" for t, i in zip(times, items, strict=True)],
            "time": ("item_at_time", times),
            "item": ("item_at_time", items),
        }
    dims = {
        "guess": item_dims,
        "slip": item_dims,
        "initial": ["attribute", "term"],
        "gain": ["to_time", "attribute", "term"],
        "loss": ["to_time", "attribute", "term"],
        "share": ["profile"],
        "density": [],
    }
    others = {
        "attribute": list(attributes),
        "term": list(data.covariates.terms),
        "to_time": list(data.times[1:]),
        "profile": profile_names(attributes),
    }
    coords |= {dim: others[dim] for name in arrays for dim in dims[name] if dim in others}
    for name in "guess", "slip":
        arrays = arrays | {name: arrays[name].reshape(*arrays[name].shape[:-1], *grid)}
    return xr.Dataset({name: ((*leading, *dims[name]), x) for name, x in arrays.items()}, coords)


def _occupied(
    prepared: Prepared, present: Bool[np.ndarray, "#times slots"]
) -> tuple[Int[np.ndarray, " n"], Int[np.ndarray, " n"]]:
    """Give the time and the item of each slot that is marked."""
    time, slot = np.nonzero(present)
    return time, prepared.slots[time, slot]


def _q(prepared: Prepared, posterior: Posterior) -> xr.Dataset:
    """List the rows of Q. A row's `code` has bit k set where the item needs attribute k."""
    measurement, attributes = prepared.model.measurement, prepared.model.attributes
    mode, gap = posterior.convergence.modal_rows[0], posterior.convergence.q_gap[0]
    present = mode > 0
    time, item = _occupied(prepared, present)
    if len(mode) < len(prepared.data.times) or (
        len(prepared.q.cells) == 1 and not measurement.estimates_q
    ):
        time = np.full_like(time, ALL_TIMES)
    # A given Q that holds at all times stands at each of them in the model.
    _, kept = np.unique(np.stack([time, item]), axis=1, return_index=True)
    mode, gap = mode[present][kept], gap[present][kept]
    draws = posterior.run.parameters.items.rows[0][..., present][..., kept]
    cells = [((draws >> k) & 1).mean(axis=(0, 1)) for k in range(attributes)]
    q = xr.Dataset(
        {
            "mode": (("row", "attribute"), unpack(mode, attributes).T.astype(np.int8)),
            "probability": (("row", "attribute"), np.stack(cells, axis=1)),
            "mode_probability": ("row", (draws == mode).mean(axis=(0, 1))),
            "chain_gap": ("row", gap),
        },
        {
            "time_index": ("row", time[kept]),
            "item": ("row", np.array(prepared.data.items)[item[kept]]),
        },
    )
    return (
        q.assign(code=((*_DRAWS, "row"), draws.astype(np.int16))) if measurement.estimates_q else q
    )
