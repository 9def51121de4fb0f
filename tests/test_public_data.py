"""Default fits of the public data sets."""

import json

import numpy as np
import pandas as pd
from scenes import SHARED, needs_shared

import cdmjax

pytestmark = needs_shared


def fit(name, *, covariates=False, **choices):
    folder = SHARED / "data" / name
    data = cdmjax.read(folder / "responses.csv", folder / "covariates.csv" if covariates else None)
    return cdmjax.fit(
        data, **(choices if "attributes" in choices else choices | {"q": folder / "q.csv"})
    )


def test_ecpe_matches_the_maximum_likelihood_reference():
    reference = json.loads((SHARED / "data/ecpe/reference.json").read_text())["models"]["DINA"]
    result = fit("ecpe")
    assert result.converged
    expected = pd.DataFrame(reference["items"]).set_index("item")[["guess", "slip"]]
    found = result.items().set_index("item").loc[expected.index, ["guess", "slip"]]
    np.testing.assert_allclose(found, expected, atol=0.01)
    assert reference["loglik"] - 2 < result.summary["log_likelihood"] < reference["loglik"] + 0.1


def test_spatial_rotation_converges_with_tied_items():
    result = fit("spatial_rotation", tie_items=True)
    assert result.converged
    assert len(result.items()) == 50


def test_mental_health_converges_with_covariates():
    result = fit("mental_health", covariates=True)
    assert result.converged
    assert set(result.coefficients()["term"]) == {"intercept", "intervention", "gender"}


def test_pie_pilot_converges_and_flags_what_no_item_measures():
    result = fit("pie_pilot")
    assert result.converged
    measured = result.mastery().groupby(["attribute", "time"])["measured"].sum()
    assert measured[measured == 0].index.tolist() == [("L1", 3), ("L2", 1), ("L3", 1), ("L3", 2)]
    assert (measured["L1", 2], measured["L2", 3]) == (148, 116)
    evidence = result.coefficients().query("measured")[["process", "time", "attribute"]]
    assert set(evidence.itertuples(index=False, name=None)) == {
        ("initial", 1, "L1"),
        *((process, 2, "L1") for process in ("gain", "loss")),
        *((process, 3, "L2") for process in ("gain", "loss")),
    }
    assert "No item measures 'L3' at time 1, 2" in repr(result)
