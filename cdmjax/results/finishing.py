"""Turn a posterior into a `Fit`, with its summary."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import jax
import xarray as xr

from cdmjax.inference.engine import Engine
from cdmjax.inference.sampling import Posterior
from cdmjax.preparation import Prepared
from cdmjax.results import findings
from cdmjax.results.fit import FORMAT_VERSION, Fit
from cdmjax.results.tree import label
from cdmjax.version import VERSION


def finish(
    prepared: Prepared,
    posterior: Posterior,
    engine: Engine,
    seconds: float,
    settings: Mapping[str, object],
    notes: Sequence[str] = (),
) -> Fit:
    """Label the draws, and record the verdict, the cost and the settings beside them."""
    tree = xr.DataTree.from_dict(label(prepared, posterior))
    convergence = posterior.convergence
    summary = {
        "converged": bool(convergence.converged[0]),
        "verdict": findings.verdict(
            prepared, posterior, tree, fixed_length=bool(settings["draws"])
        ),
        "notes": [*notes, *prepared.notes, *findings.notes(prepared, posterior, tree)],
        "max_rhat": float(convergence.max_rhat[0]),
        "min_ess": float(convergence.min_ess[0]),
        "max_q_gap": float(convergence.q_gap.max()),
        "q_distinct_share": findings.distinct_share(prepared, posterior),
        "log_likelihood": posterior.log_likelihood,
        "sweeps": engine.sweeps * posterior.run.mastery.shape[1],
        "thin": posterior.thin,
        "seconds": {
            "compile": engine.compile_seconds,
            "sample": seconds - engine.compile_seconds - posterior.diagnosing_seconds,
            "diagnose": posterior.diagnosing_seconds,
        },
        "settings": {
            "model": "dina",
            "method": "mcmc",
            **asdict(prepared.specification),
            **settings,
        },
        "covariates": prepared.data.covariates.coding,
        "versions": {"cdmjax": VERSION, "jax": jax.__version__, "format": FORMAT_VERSION},
        "device": engine.devices[0].device_kind,
    }
    # `default` turns the NumPy integers that a caller may have passed into plain ones.
    tree.attrs = {"format_version": FORMAT_VERSION, "summary": json.dumps(summary, default=int)}
    return Fit(tree)
