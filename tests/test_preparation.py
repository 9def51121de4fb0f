"""Choices that cannot be fitted are refused before anything is compiled."""

import numpy as np
import pandas as pd
import pytest
from scenes import classroom

import cdmjax
from cdmjax.preparation import choose_structure


def one_time(learners, items=6, covariates=False):
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(rng.integers(2, size=(learners, items))).add_prefix("q")
    ages = pd.DataFrame({"learner": range(learners), "age": rng.random(learners)})
    return cdmjax.read(answers.assign(learner=range(learners)), ages if covariates else None)


@pytest.mark.parametrize(
    ("learners", "covariates", "asked", "chosen"),
    [
        (160, False, None, "saturated"),
        (159, False, None, "independent"),
        (160, True, None, "independent"),
        (160, False, "higher-order", "independent"),
        (10, False, "saturated", "saturated"),
    ],
)
def test_the_structure_follows_the_data(learners, covariates, asked, chosen):
    assert choose_structure(one_time(learners, covariates=covariates), 3, asked) == chosen


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({}, "Give either Q"),
        ({"attributes": 5}, "6 items are too few to find 5 attributes, which takes 7"),
        ({"attributes": 13}, "the limit is 12"),
        ({"attributes": 0}, "attributes is a whole number of at least 1"),
        ({"attributes": 2, "chains": 1.5}, "chains is a whole number"),
        ({"attributes": 2, "loss": "hard"}, "loss is one of soft, none, not 'hard'"),
        ({"attributes": 2, "draws": 100, "max_sweeps": 100}, "leave out --max-sweeps"),
        ({"attributes": 2, "structure": "saturated"}, "no place for covariates"),
        ({"attributes": 2, "priors": {"guess": (1, 1)}}, "takes a cdmjax.Priors"),
    ],
)
def test_bad_choices(choices, message):
    with pytest.raises(cdmjax.InputError, match=message):
        cdmjax.fit(one_time(20, covariates=True), **choices)


@pytest.mark.parametrize("prior", [{"guess": (0, 1)}, {"gain_slope": (0, -1)}, {"slip": 2}])
def test_bad_priors(prior):
    with pytest.raises(cdmjax.InputError, match=f"The prior '{next(iter(prior))}' takes"):
        cdmjax.Priors(**prior)


def test_a_tied_q_must_agree_with_itself():
    _, files = classroom()
    with pytest.raises(cdmjax.InputError, match="item '1' has different rows"):
        cdmjax.fit(cdmjax.read(files["responses"]), q=files["q"], tie_items=True)


def test_one_blank_row_cannot_be_the_single_item_of_two_attributes():
    q = pd.DataFrame({"item": ["q0", "q1", "q2", "q3"], "a": [1, 1, 1, None], "b": [1, 1, 1, None]})
    with pytest.raises(cdmjax.InputError, match="the blank cells cannot be filled"):
        cdmjax.fit(one_time(20, items=4), q=q)


def test_a_fit_beyond_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda _: 2**10)
    with pytest.raises(cdmjax.InputError, match="GiB of memory"):
        cdmjax.fit(one_time(200, items=14), attributes=12)
