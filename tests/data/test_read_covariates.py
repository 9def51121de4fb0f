import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from input_files import save

from cdmjax.data import Covariates, read
from cdmjax.errors import InputError

RESPONSES = pd.DataFrame({"learner": list("abcde"), "q": [0, 1, 0, 1, 1]})


def coded(values: list[Any], **options: Any) -> Covariates:
    frame = pd.DataFrame({"learner": list("abcde"), "x": values})
    return read(RESPONSES, frame, **options).covariates


def test_each_kind_of_column_in_another_row_order(tmp_path: Path) -> None:
    text = (
        "learner;age;girl;school;year\n"
        "e;3,5;1;s2;4\nd;3,5;0;NA;4\nc;2,5;0;s10;4\nb;1,5;1;S10.;4\na;1,5;1;s1;4\n"
    )
    data = read(RESPONSES, save(tmp_path, text, "learners.csv"))
    design = data.covariates
    assert design.terms == (
        "intercept",
        "age",
        "girl",
        "school[s1]",
        "school[s2]",
        "school[missing]",
    )
    assert design.matrix.T.tolist() == [
        [1, 1, 1, 1, 1],
        [-1, -1, 0, 1, 1],
        [1, 1, 0, 0, 1],
        [1, 0, 0, 0, 0],
        [0, 0, 0, 0, 1],
        [0, 0, 0, 1, 0],
    ]
    assert json.loads(json.dumps(design.coding)) == {
        "age": {"kind": "continuous", "mean": 2.5, "sd": 1.0},
        "girl": {"kind": "binary"},
        "school": {
            "kind": "categorical",
            "levels": ["s1", "s2", "s10", "missing"],
            "reference": "s10",
        },
    }
    for note in ("'year' is the same for all", "'S10.'", "follow exactly from others"):
        assert note in " ".join(data.notes)


def test_options_make_levels_of_numbers() -> None:
    values = [1, 2, 2, 3, None]
    assert coded(values, categorical=["x"]).terms == ("intercept", "x[1]", "x[3]", "x[missing]")
    assert coded(values, reference={"x": 3}).terms == ("intercept", "x[1]", "x[2]", "x[missing]")


def test_missing_is_never_the_default_reference() -> None:
    assert coded(["v", "u", None, None, None]).coding["x"]["reference"] == "u"


def test_true_and_false_are_one_and_zero() -> None:
    assert coded([True, False, False, True, True]).matrix[:, 1].tolist() == [1, 0, 0, 1, 1]


def test_a_time_column_is_accepted_while_nothing_varies() -> None:
    frame = pd.DataFrame({"learner": list("edcba") * 2, "time": [1] * 5 + [2] * 5})
    frame["x"] = [1, 1, 0, 0, 0] * 2
    assert read(RESPONSES, frame).covariates.matrix[:, 1].tolist() == [0, 0, 0, 1, 1]
    frame.loc[7, "x"] = 1
    with pytest.raises(InputError, match=r"row 8 .*column 'x'.*time-varying"):
        read(RESPONSES, frame)


def test_position_serves_only_without_names() -> None:
    data = read(RESPONSES, pd.DataFrame({"x": [0, 0, 1, 1, 0]}))
    assert data.covariates.matrix[:, 1].tolist() == [0, 0, 1, 1, 0]
    assert "matched by position" in data.notes[0]
    with pytest.raises(InputError, match=r"column 'id'.*Rename the column 'learner'"):
        read(RESPONSES, pd.DataFrame({"id": list("edcba"), "x": [0, 0, 1, 1, 0]}))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2, None, 4, 5], {}, "row 3 .*column 'x': a numeric covariate has a gap"),
        ([1, 2, "ten", 4, 5], {}, "row 3 .*'ten' is not a plain number"),
        ([1, 2, np.inf, 4, 5], {}, "'inf' is not a plain number"),
        (["5%", "5%", "7%", "7%", "5%"], {}, "'5%' is not a plain number"),
        (["1,200", "950", "3,400", "12", "7"], {}, "could mark decimals or thousands"),
        (list("vwxyz"), {}, "look like an ID"),
        (list("uuuvv"), {"reference": {"x": "w"}}, "'w', which nobody has"),
        (list("uuuvv"), {"categorical": ["y"]}, "'y', which is no covariate"),
    ],
)
def test_bad_values(values: list[Any], options: dict[str, Any], message: str) -> None:
    with pytest.raises(InputError, match=message):
        coded(values, **options)


@pytest.mark.parametrize(
    ("learners", "message"),
    [
        ("abcd", "no row for learner 'e'"),
        ("abcdef", "row 6 .*'f' is not in the responses data frame"),
        ("abcdea", "row 6 .*a duplicate of row 1"),
    ],
)
def test_learners_must_match(learners: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        read(RESPONSES, pd.DataFrame({"learner": list(learners), "x": 1}))


def test_lost_leading_zeros_are_pointed_out(tmp_path: Path) -> None:
    with pytest.raises(InputError, match="That has '007'"):
        read(save(tmp_path, "learner,q\n007,1\n"), pd.DataFrame({"learner": [7], "x": [1]}))


def test_at_most_a_hundred_terms() -> None:
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 100)), list("abcde"))
    wide = wide.add_prefix("x")
    assert len(read(RESPONSES, wide.iloc[:, :99]).covariates.terms) == 100
    with pytest.raises(InputError, match="limit of 100"):
        read(RESPONSES, wide)


@pytest.mark.parametrize("values", [[2.5, 0, -99, 4, 1], [0, 1, -9, 1, 0], [7, 8, 999, 9, 999]])
def test_a_code_for_missing_is_not_taken_for_a_number(values: list[float]) -> None:
    with pytest.raises(InputError, match=r"9(\.0)?'? lies so far from the other values"):
        coded(values)


def test_99_among_percentages_is_a_number() -> None:
    assert coded([40, 55, 99, 80, 61]).coding["x"]["mean"] == 67
