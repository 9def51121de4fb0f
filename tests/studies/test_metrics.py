import numpy as np
import pandas as pd
import pytest

from cdmjax import Estimate, Sample
from cdmjax.studies import overview
from cdmjax.studies.metrics import METRICS, Summary, record
from cdmjax.studies.pooling import bootstrap


def test_each_metric_on_a_worked_case():
    initial = np.array([[1.0, 2.0], [3.0, 4.0]])
    sample = Sample(
        None,
        None,
        q=np.array([[[1, 0], [0, 1], [1, 1]]]),
        mastery=np.array([[[1, 1, 0, 0], [1, 0, 1, 0]]], bool),
        parameters={"initial": initial},
    )
    mean = initial + np.array([[0.5, -0.1], [0, 0.3]])
    estimate = Estimate(
        mastery=np.array([[[0.9, 0.4, 0.1, 0.2], [0.6, 0.7, 0.2, 0.1]]]),
        q=np.array([[[1, 1], [0, 1], [1, 0]]]),
        q_probability=np.array([[[1, 0.6], [0.2, 0.8], [1, 0.4]]]),
        parameters={"initial": Summary(mean, mean - 0.2, mean + 0.2, 0 * mean + 1, 0 * mean + 9)},
        converged=np.False_,
        max_rhat=np.float64(1.05),
        min_ess=np.float64(9),
    )
    table = record(sample, estimate, METRICS, {"total": lambda _, found: found.q.sum()})
    expected = {
        "aar": [0.75, 0.5],
        "par": [0.5],
        "accuracy": [4 / 6],
        "fnr": [0.25],
        "fpr": [0.5],
        "posterior_mean_true_one": [0.8],
        "posterior_mean_true_zero": [0.4],
        "intercept_bias": [0.5, 0],
        "intercept_coverage": [0, 1],
        "bias": [-0.1, 0.3],
        "mae": [0.1, 0.3],
        "coverage": [1, 0],
        "converged": [0],
        "rhat_below_1.1": [1],
        "total": [4],
    }
    for metric, values in expected.items():
        assert table.query("metric == @metric")["value"].tolist() == pytest.approx(values), metric
    assert table.query("metric == 'aar'")["attribute"].tolist() == [1, 2]
    assert set(record(sample, estimate, ["par"], {})["quantity"]) == {"mastery", "fit"}


def test_the_bootstrap_gives_the_standard_errors_of_a_mean_and_of_its_root():
    values = np.random.default_rng(0).normal(9, 1, (400, 1)).repeat(2, axis=1)
    estimate, error = bootstrap(values, [False, True])
    mean, plain = values.mean(), values.std() / 20
    np.testing.assert_allclose(estimate, [mean, mean**0.5])
    # A standard deviation of 1,000 resamples is good to 1/√2000.
    np.testing.assert_allclose(error, [plain, plain / (2 * mean**0.5)], rtol=4 / 2000**0.5)


def test_published_values_are_matched_by_level_and_averaged(tmp_path):
    (tmp_path / "published.csv").write_text(
        "n,kind,quantity,metric,value,se\n5,,mastery,aar,0.8,0.03\n5.0,A|b,mastery,aar,0.6,0.04\n"
    )
    results = pd.DataFrame({"n": [5, 5, 6], "kind": ["a|b", "c", "c"]}).assign(
        time=np.nan, attribute=np.nan, quantity="mastery", metric="aar", value=0.9, se=0.01
    )
    table = overview.compare(results, overview.read_published(tmp_path / "published.csv"))
    np.testing.assert_allclose(table["published"], [0.7, 0.8, np.nan])
    np.testing.assert_allclose(table["published_se"], [0.025, 0.03, np.nan])
    assert "| 5, a\\|b | 0.900 (0.700) |" in overview.markdown(table)
