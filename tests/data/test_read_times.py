import numpy as np
import pandas as pd
import pytest

from cdmjax.data import read
from cdmjax.errors import InputError


def answers_at(times: list[str]) -> pd.DataFrame:
    """Rows from last to first. Only the answer at the first time is wrong."""
    frame = pd.DataFrame({"learner": "a", "time": times, "q": np.arange(len(times)) > 0})
    return frame.iloc[::-1]


@pytest.mark.parametrize(
    "times",
    [
        ["T1", "T2", "T10"],
        ["wave 9", "Wave 10"],
        ["1 month", "3 months", "12 months"],
        ["0.5", "2", "10.5"],
        ["pre", "post", "follow-up"],
        ["Baseline", "Mid-test", "Post test", "followup1", "followup2"],
        ["2023-12-01", "2024-01-15"],
        ["2023-12-01 09:00", "2023-12-01 14:00"],
        ["20.12.2023", "05.01.2024"],
        ["12/20/2023", "1/5/2024"],
        ["01/02/2024", "01/03/2024"],
        ["5 Mar 2024", "1 Apr 2024"],
        ["September 2023", "April 2024"],
        ["anything"],
    ],
)
def test_times_keep_their_real_order(times: list[str]) -> None:
    data = read(answers_at(times))
    assert data.times == tuple(times)
    assert data.responses.ravel().tolist() == [0] + [1] * (len(times) - 1)


def test_whole_numbers_become_integers() -> None:
    assert read(answers_at(["-1", "02", "10.0"])).times == (-1, 2, 10)


@pytest.mark.parametrize(
    "times",
    [
        ["autumn", "spring"],
        ["01/02/2024", "02/01/2024"],
        ["pre", "baseline"],
        ["pre", "T2"],
        ["2024.1", "2024.10"],
        ["2024.9", "2024.10"],
        ["day 10", "week 1"],
        ["Sep", "Jan"],
    ],
)
def test_an_unclear_order_needs_the_option(times: list[str]) -> None:
    with pytest.raises(InputError, match=r"unclear.*--times"):
        read(answers_at(times))
    data = read(answers_at(times), times=times)
    assert (data.times, data.responses.ravel().tolist()) == (tuple(times), [0, 1])


def test_an_ordered_categorical_gives_the_order() -> None:
    dtype = pd.CategoricalDtype(["winter", "unused", "spring"], ordered=True)
    frame = answers_at(["winter", "spring"]).astype({"time": dtype})
    assert read(frame).times == ("winter", "spring")


@pytest.mark.parametrize(
    ("given", "message"),
    [("a", "the time 'b' is not in --times"), ("abc", "'c' but no row"), ("aab", "'a' twice")],
)
def test_the_option_lists_each_time_once(given: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        read(answers_at(["a", "b"]), times=list(given))


@pytest.mark.parametrize(
    "names", ["pre_a pre_b post_a post_b", "a.T1 b.T1 a.T2 b.T2", "Pre1 Pre2 Post1 Post2"]
)
def test_times_in_the_names_of_items_do_not_pass_for_one_sitting(names: str) -> None:
    frame = pd.DataFrame({"learner": ["x", "y"]} | {name: [0, 1] for name in names.split()})
    with pytest.raises(InputError, match="look like one item at several times"):
        read(frame)
    assert read(frame.assign(time=1)).items == tuple(names.split())


def test_items_that_only_resemble_times_are_items() -> None:
    names = ["T1", "T2", "w1_a", "w2_b", "prefix", "postage"]
    frame = pd.DataFrame({"learner": ["x", "y"]} | {name: [0, 1] for name in names})
    assert read(frame).items == tuple(names)
