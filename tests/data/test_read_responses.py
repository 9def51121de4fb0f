from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from input_files import save

from cdmjax.data import read
from cdmjax.errors import InputError

LONG = "learner,time,item,correct\n007,1,2,1\n007,1,é,0\nNA,1,2,\n007,2,2,0\nNA,2,é,1\n"
WIDE = "learner,time,2,é\n007,1,1,0\nNA,1,NA,.\n007,2,FALSE,\nNA,2,,correct\n"
CELLS = [[[1, -1], [0, -1]], [[0, -1], [-1, 1]]]


@pytest.mark.parametrize("text", [LONG, WIDE])
def test_long_and_wide_keep_names_as_text(tmp_path: Path, text: str) -> None:
    data = read(save(tmp_path, text))
    assert (data.learners, data.times, data.items) == (("007", "NA"), (1, 2), ("2", "é"))
    assert data.responses.dtype == np.int8
    assert data.responses.tolist() == CELLS
    assert data.covariates.terms == ("intercept",)
    assert data.covariates.matrix.tolist() == [[1], [1]]


def test_extra_columns_of_a_long_file_are_ignored(tmp_path: Path) -> None:
    data = read(save(tmp_path, 'note,correct,item,learner,note\n"two\nlines",1,q,a,x\n,0,q,b,\n'))
    assert (data.times, data.responses.tolist()) == ((1,), [[[1, 0]]])
    assert "one time. These columns were ignored: 'note'" in data.notes[0]


def test_remarks_in_a_wide_file_are_ignored_with_a_note(tmp_path: Path) -> None:
    data = read(save(tmp_path, "learner,a,remarks\nx,1,came late\ny,0,\n"))
    assert (data.items, data.responses.tolist()) == (("a",), [[[1, 0]]])
    assert "ignored: 'remarks'" in data.notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_random_answers_survive_every_form(tmp_path: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    cells = rng.integers(-1, 2, (3, 4, 6))
    time, item, learner = np.indices(cells.shape).reshape(3, -1)
    correct = np.where(cells < 0, np.nan, cells).ravel()
    long = pd.DataFrame({"learner": learner, "time": time, "item": item, "correct": correct})
    long = long.sample(frac=1, random_state=seed)
    wide = long.pivot(index=["learner", "time"], columns="item", values="correct")
    long.to_csv(tmp_path / "long.csv")
    wide.to_csv(tmp_path / "wide.csv", sep=";", decimal=",")
    before = long.copy()
    sources: list[pd.DataFrame | Path] = [long, wide, tmp_path / "long.csv", tmp_path / "wide.csv"]
    for source in sources:
        data = read(source)
        items, learners = list(map(int, data.items)), list(map(int, data.learners))
        np.testing.assert_array_equal(data.responses, cells[:, items][:, :, learners])
    pd.testing.assert_frame_equal(long, before)


def test_frames_of_nullable_and_boolean_columns() -> None:
    frame = pd.DataFrame({"a": [True, False], "b": pd.array([None, 1], "Int64")}, index=["x", "y"])
    data = read(frame)
    assert (data.learners, data.responses.tolist()) == (("x", "y"), [[[1, 0], [-1, 1]]])


@pytest.mark.parametrize(
    ("text", "learners", "items", "note"),
    [
        ('"","a","b"\n"x",1,0\n"y",0,1\n', ("x", "y"), ("a", "b"), ""),
        ("a\tb\nx\t1\t0\ny\t0\t1\n", ("x", "y"), ("a", "b"), ""),
        ("Test,\na,b\n1,0\n0,1\n", ("1", "2"), ("a", "b"), "learners are numbered"),
        ("1,0\n0,1\n", ("1", "2"), ("1", "2"), "items are numbered"),
    ],
)
def test_files_without_a_learner_column(
    tmp_path: Path, text: str, learners: tuple[str, ...], items: tuple[str, ...], note: str
) -> None:
    data = read(save(tmp_path, text))
    assert (data.learners, data.items) == (learners, items)
    assert data.responses.tolist() == [[[1, 0], [0, 1]]]
    assert note in " ".join(data.notes)


def test_oddities_are_kept_and_noted(tmp_path: Path) -> None:
    data = read(save(tmp_path, "learner,a,b,c,d\nx,1,0,,1\nX,1,0,,0\nz,,,,\n"))
    assert data.notes == (
        "Learners with no answers: 'z'.",
        "Items that nobody answered: 'c'.",
        "Items that nobody got right: 'b'.",
        "Items that nobody got wrong: 'a'.",
        "Learners whose names differ only in letter case are kept apart, such as 'x', 'X'.",
    )


@pytest.mark.parametrize("code", ["2", "0.5", "-1", "9", "-99", "x", "inf", "#DIV/0!"])
def test_stray_codes_are_refused_with_their_place(tmp_path: Path, code: str) -> None:
    with pytest.raises(InputError, match=f"responses.csv, row 6, column 'b': '{code}' is not an"):
        read(save(tmp_path, f"Title\nlearner,a,b\nx,1,0\n\n  \ny,1,{code}\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            LONG + "007,1.0,é,0\n",
            r"row 7: a duplicate of row 3 \(learner '007', time '1', item 'é'",
        ),
        (WIDE + "NA,1,1,1\n", "row 6: a duplicate of row 3"),
        (LONG + ",1,2,1\n", "row 7, column 'learner': the learner has no name"),
        (LONG + "b,1,,1\n", "row 7, column 'item': the item has no name"),
        (LONG + "b,,2,1\n", "row 7, column 'time': the time is missing"),
        ("learner,item,correct\na,q,1\n" * 2, "row 3, column 'item': the header is repeated"),
        ("learner,item,score\na,q,1\n", "no column 'correct'"),
        ("student,item,correct\na,q,1\n", "no column 'learner'"),
        ("student,a,b\nann,1,0\n", "column 'student'.*name it 'learner'"),
        ("learner\nann\n", "no column 'item'"),
        ("learner,a,a\nx,1,0\n", "two columns are named 'a'"),
        ("learner,item,correct,Correct\nx,q,1,0\n", "two columns are named 'correct'"),
        ("learner,a,\nx,1,0\n", "row 2: the column after 'a' has values but no name"),
        ("learner,a\nx,\n", "every answer is missing"),
        ("ann,1,0\nbob,0,1\n", "row 1: this looks like data, not a header"),
    ],
)
def test_faults_are_named(tmp_path: Path, text: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, text))


def test_a_frame_is_named_in_messages() -> None:
    with pytest.raises(InputError, match=r"the responses data frame, row 2 \(iloc 1\), column 'a'"):
        read(pd.DataFrame({"learner": ["x", "y"], "a": [1, 2]}))


def test_too_many_cells_are_refused() -> None:
    each = np.arange(1300)
    with pytest.raises(InputError, match="1,300 times x 1,300 items x 1,300 learners"):
        read(pd.DataFrame({"learner": each, "time": each, "item": each, "correct": 1}))
