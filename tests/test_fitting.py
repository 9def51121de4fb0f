"""The library's main path, on data whose truth is known."""

import itertools
import logging

import arviz
import jax
import numpy as np
import pandas as pd
import pytest
from scenes import Q, classroom
from scipy.special import expit

import cdmjax

SHORT = {"draws": 300, "warmup": 200}


@pytest.fixture(scope="module")
def data():
    _, files = classroom()
    return cdmjax.read(files["responses"], files["covariates"])


@pytest.fixture(scope="module")
def fit(data):
    return cdmjax.fit(data, attributes=2)


def test_it_converges_and_recovers_the_truth(fit):
    sample, files = classroom()
    assert fit.converged
    assert repr(fit).startswith("Converged")
    assert fit.summary["notes"] == []
    assert fit.summary["q_distinct_share"] == 1
    np.testing.assert_array_equal(fit.q()[["A1", "A2"]], Q.reshape(-1, 2))
    items = fit.items()
    for name in "guess", "slip":
        assert (abs(items[name] - sample.parameters[name].ravel()) < 4 * items[f"{name}_sd"]).all()
    assert ((fit.mastery()["probability"] > 0.5) == files["true_mastery"]["mastered"]).mean() > 0.94
    keys = ["process", "time", "attribute", "term"]
    both = fit.coefficients().merge(files["true_coefficients"], on=keys, validate="1:1")
    assert len(both) == 12
    assert (abs(both["mean"] - both["value"]) < 4 * both["sd"]).all()
    np.testing.assert_allclose(both["odds_ratio"], np.exp(both["mean"]))


def test_arviz_takes_the_posterior_and_agrees_with_the_summary(fit):
    table = arviz.summary(fit.posterior, round_to="none")
    assert table["r_hat"].max() == pytest.approx(fit.summary["max_rhat"], abs=2e-3)
    assert table["ess_bulk"].min() == pytest.approx(fit.summary["min_ess"], rel=0.03)
    draws = fit.posterior["posterior"]
    assert (draws["guess"] < 1 - draws["slip"]).all()
    assert draws["gain"].dims == ("chain", "draw", "to_time", "attribute", "term")


def test_the_log_likelihood_sums_over_all_paths_at_the_estimate(data, fit):
    items, means = fit.items(), fit.coefficients()["mean"].to_numpy().reshape(3, 2, 2)
    guess, slip = (items[name].to_numpy().reshape(2, 8, 1) for name in ("guess", "slip"))
    start, gain, loss = expit(means @ data.covariates.matrix.T)
    total = 0
    for path in itertools.product([0, 1], repeat=4):
        held = np.reshape(path, (2, 2, 1))
        chance = np.array([start, np.where(held[0], 1 - loss, gain)])
        right = np.where(Q @ (1 - held) == 0, 1 - slip, guess)
        total += np.where(held, chance, 1 - chance).prod(axis=(0, 1)) * np.where(
            data.responses, right, 1 - right
        ).prod(axis=(0, 1))
    assert fit.summary["log_likelihood"] == pytest.approx(np.log(total).sum(), abs=0.01)


def test_transitions_count_the_learners_who_truly_moved(fit):
    sample, _ = classroom()
    names = np.array(["(none)", "A1", "A2", "A1+A2"])
    before, after = names[sample.mastery[:, 0] + 2 * sample.mastery[:, 1]]
    table = fit.transitions().set_index(["from_profile", "to_profile"])
    truth = pd.Series(1, [before, after]).groupby(level=[0, 1]).sum()
    expected = table["learners"].reindex(truth.index)
    assert (abs(expected - truth) < 3 * np.sqrt(truth) + 3).all()
    assert table["percent"].sum() == pytest.approx(100)
    np.testing.assert_allclose(table.groupby(level=0)["probability"].sum(), 1)
    holders = fit.profiles().query("time == 2 and profile in ('A1', 'A1+A2')")["learners"].sum()
    mastery = fit.mastery().query("time == 2 and attribute == 'A1'")["probability"].sum()
    assert holders == pytest.approx(mastery, abs=2)


def test_a_seed_fixes_the_result_and_nothing_compiles_twice(data, fit, caplog):
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        first, again, other = (cdmjax.fit(data, attributes=2, seed=s, **SHORT) for s in (1, 1, 2))
    assert "XLA compilation" not in caplog.text
    assert first.posterior["posterior"].identical(again.posterior["posterior"])
    pd.testing.assert_frame_equal(first.mastery(), again.mastery())
    assert not first.items().equals(other.items())
    assert first.posterior["posterior"].sizes["draw"] == 300


def test_a_run_cut_short_says_so(data):
    short = cdmjax.fit(data, attributes=2, max_sweeps=20, chains=1)
    assert not short.converged
    assert "Not converged" in repr(short)
    assert "--max-sweeps to 3000 or more" in repr(short)


def test_given_cells_pin_the_names_and_stay_as_given(data):
    q = classroom()[1]["q"].astype({"A1": float, "A2": float})
    q.loc[:13, ["A1", "A2"]] = np.nan  # only the second time's last two rows are given
    named = q.rename(columns={"A1": "add", "A2": "subtract"})[["time", "item", "subtract", "add"]]
    found = cdmjax.fit(data, q=named, **SHORT).q()
    np.testing.assert_array_equal(found[["add", "subtract"]], Q.reshape(-1, 2))


def test_priors_reach_the_posterior(data):
    priors = cdmjax.Priors(guess=(3e4, 7e4), loss_slope=(1.5, 0.001), density=(9e3, 1e3))
    result = cdmjax.fit(data, attributes=2, priors=priors, **SHORT)
    np.testing.assert_allclose(result.items()["guess"], 0.3, atol=0.005)
    slopes = result.coefficients().query("process == 'loss' and term == 'Z1'")["mean"]
    np.testing.assert_allclose(slopes, 1.5, atol=0.005)
    assert result.posterior["posterior"]["density"].mean() == pytest.approx(0.9, abs=0.005)


def test_a_miskeyed_item_is_named():
    _, files = classroom()
    answers = files["responses"].copy()
    answers.loc[answers["item"] == 4, "correct"] ^= 1
    result = cdmjax.fit(cdmjax.read(answers, files["covariates"]), q=files["q"])
    assert result.converged
    assert "no better than the rest on: 4. Check the answer key" in repr(result)


def test_mastery_that_does_not_persist_leaves_the_link_open():
    _, files = classroom(gain=0.0, loss=0.0)
    result = cdmjax.fit(cdmjax.read(files["responses"], files["covariates"]), attributes=2, **SHORT)
    assert "A1 and A2 could be swapped" in repr(result)


def test_items_that_differ_by_time_with_late_joiners_and_drop_outs():
    sample, files = classroom()
    answers, q = files["responses"].copy(), files["q"].copy()
    for table in answers, q:
        table["item"] = "t" + table["time"].astype(str) + "-" + table["item"].astype(str)
    gone = "time == 1 and learner > 350 or time == 2 and learner <= 50 or item == 't1-8'"
    result = cdmjax.fit(
        cdmjax.read(answers.query(f"not ({gone})")),
        q=q.query("item != 't1-8'").drop(columns="time"),
        **SHORT,
    )
    items = result.items().set_index("item").loc[q["item"].drop(7)]
    # The rates that this sample happened to have, among those who truly lack an attribute.
    lacking = Q @ ~sample.mastery > 0
    lacking[0, :, 350:] = lacking[1, :, :50] = False
    truth = np.delete(np.mean(sample.responses, axis=2, where=lacking), 7)
    assert (abs(items["guess"] - truth) < 4 * items["guess_sd"]).all()
    assert items["time"].tolist() == [1] * 7 + [2] * 8
    assert result.q()["time"].isna().all()
    unmeasured = result.mastery().query("not measured").groupby("time")["learner"].unique()
    assert sorted(map(int, unmeasured[1])) == list(range(351, 401))
    assert sorted(map(int, unmeasured[2])) == list(range(1, 51))
    assert np.isfinite(arviz.rhat(result.posterior)["guess"]).all()


@pytest.mark.parametrize(("tie", "guesses"), [("tie_q", 16), ("tie_items", 8)])
def test_ties_share_by_item_name(tie, guesses):
    _, files = classroom()
    answers = files["responses"].copy()
    # Rename the second time's items after those of the first with the same row.
    same_row = dict(zip(range(1, 9), [2, 1, 4, 3, 5, 7, 8, 6], strict=True))
    later = answers["time"] == 2
    answers.loc[later, "item"] = answers.loc[later, "item"].map(same_row)
    result = cdmjax.fit(cdmjax.read(answers), attributes=2, loss="none", **SHORT, **{tie: True})
    np.testing.assert_array_equal(result.q()[["A1", "A2"]], Q[0])
    assert result.q()["time"].isna().all()
    assert len(result.items()) == guesses
    assert result.items()["time"].isna().all() == (tie == "tie_items")
    assert "loss" not in result.posterior["posterior"]


def test_one_item_and_one_attribute_at_one_time():
    answers = pd.DataFrame({"learner": range(60), "only": [0, 1, 1] * 20, "unasked": np.nan})
    q = pd.DataFrame({"item": ["only", "unasked"], "skill": [1, 1]})
    data = cdmjax.read(answers)
    result = cdmjax.fit(data, q=q, **SHORT)
    assert result.summary["settings"]["structure"] == "saturated"
    wrong, right = result.mastery()["probability"][:2]
    assert wrong < right
    assert result.coefficients().empty
    assert result.transitions().empty
    assert result.q()["item"].tolist() == ["only", "unasked"]


def test_an_attribute_that_an_estimated_q_leaves_unmeasured_is_flagged():
    answers = classroom()[1]["responses"].query("time == 1")
    again = answers.query("item in (1, 4, 7)").assign(time=2)  # these need only the first attribute
    result = cdmjax.fit(
        cdmjax.read(pd.concat([answers, again])), attributes=2, loss="none", tie_q=True, **SHORT
    )
    assert "No item measures 'A2' at time 2" in repr(result)
    assert result.coefficients()["measured"].tolist() == [True, True, True, False]


def test_every_chain_finds_the_better_mode_of_a_q_that_does_not_suit():
    rng = np.random.default_rng(0)
    held = (rng.random((300, 2)) < 0.5).repeat(4, axis=1)
    slips = rng.random(held.shape) < np.repeat([0.1, 0.2], 4)
    answers = pd.DataFrame(held ^ slips).add_prefix("q").assign(learner=range(300))
    q = pd.DataFrame({"item": answers.columns[:8], "skill": 1})
    result = cdmjax.fit(cdmjax.read(answers), q=q, chains=12, **SHORT)
    # One attribute can follow either half of the test, and the first half is the sharper.
    guess = result.posterior["posterior"]["guess"].mean("draw").to_numpy()[:, 0]
    assert (guess[:, :4] < 0.2).all()


def test_one_chain_does_not_claim_agreement(data):
    result = cdmjax.fit(data, attributes=2, chains=1)
    assert result.converged
    assert "One chain cannot show" in repr(result)
