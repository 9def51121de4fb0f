from pathlib import Path

import numpy as np
import pytest
from input_files import save

from cdmjax.data import Data, read, read_q
from cdmjax.errors import InputError


@pytest.fixture
def data(tmp_path: Path) -> Data:
    """Nobody answered c at the first time."""
    return read(save(tmp_path, "learner,time,a,b,c\nx,pre,1,0,\nx,post,0,1,1\n"))


@pytest.mark.parametrize(
    "text",
    [
        "item,add,sub\nc,1,\na,1,0\nb,0,1\n",
        "time,item,add,sub\n,c,1,NA\n,a,1,0\n,b,0,1\n",
        '"","add","sub"\n"c",TRUE,NA\n"a",TRUE,FALSE\n"b",FALSE,TRUE\n',
        "Item;add;sub\nC;1;\nA;1;0\nB;0;1\n",
    ],
)
def test_rows_are_matched_by_name(tmp_path: Path, data: Data, text: str) -> None:
    q = read_q(save(tmp_path, text, "q.csv"), data)
    assert (q.attributes, q.notes, q.cells.dtype) == (("add", "sub"), (), np.int8)
    assert q.cells.tolist() == [[[1, 0], [0, 1], [1, -1]]]


@pytest.mark.parametrize(
    "text", ["u,v\n1,0\n0,1\n1,1\n", ",u,v\n1,1,0\n2,0,1\n3,1,1\n", "1,0\n0,1\n1,1\n"]
)
def test_position_serves_without_names(tmp_path: Path, data: Data, text: str) -> None:
    q = read_q(save(tmp_path, text, "q.csv"), data)
    assert q.cells.tolist() == [[[1, 0], [0, 1], [1, 1]]]
    assert "matched by position to 'a', 'b', 'c'" in q.notes[0]


def test_position_serves_where_the_responses_have_no_header(tmp_path: Path) -> None:
    q = read_q(
        save(tmp_path, "item,u\nfirst,1\nsecond,\n", "q.csv"), read(save(tmp_path, "1,0\n0,1\n"))
    )
    assert q.cells.tolist() == [[[1], [-1]]]
    assert "matched by position" in q.notes[0]


@pytest.mark.parametrize("unanswered", ["", "pre,c,0,0\n", "pre,c,1,1\n"])
def test_q_by_time(tmp_path: Path, data: Data, unanswered: str) -> None:
    text = "time,item,u,v\npost,b,1,1\n,a,1,0\nPre,b,0,1\npost,c,,1\n" + unanswered
    q = read_q(save(tmp_path, text, "q.csv"), data)
    assert q.cells.tolist() == [[[1, 0], [0, 1], [0, 0]], [[1, 0], [1, 1], [-1, 1]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,u\na,1\nb,0\nc,1\n", "q.csv, row 3: the item 'b' needs no attribute"),
        ("item,u\na,1\nb,2\nc,1\n", "row 3, column 'u': '2' is not a cell of Q"),
        ("item,u\na,1\nb,1\nc,1\na,1\n", "row 5: a duplicate of row 2"),
        ("item,time,u\na,,1\nb,,1\nc,,1\na,post,1\n", "row 5: a duplicate of row 2"),
        ("item,u\na,1\nb,1\n", "no row for item 'c', which .*responses.csv has"),
        ("item,time,u\na,pre,1\nb,,1\nc,,1\n", "no row for item 'a' at time 'post'"),
        ("item,u\na,1\nb,1\nc,1\nd,1\n", "row 5, column 'item': the item 'd' is not in"),
        ("item,time,u\na,late,1\n", "row 2, column 'time': the time 'late' is not in"),
        ("item,u,v\na,1,0\nb,1,0\nc,1,0\n", "column 'v': no item needs this attribute"),
        ("item,u,v\na,1,x\nb,1,\nc,1,x\n", "'x' is not a cell of Q"),
        ("item\na\nb\nc\n", "no attributes"),
        (",a,b,c\nu,1,0,1\nv,0,1,1\n", "transposed"),
        ("u,v\n1,0\n0,1\n", "2 items here and 3 in"),
        ("question,u\na,1\nb,1\nc,1\n", "name it 'item'"),
    ],
)
def test_faults_are_named(tmp_path: Path, data: Data, text: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        read_q(save(tmp_path, text, "q.csv"), data)
