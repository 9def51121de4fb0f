import csv
from pathlib import Path

import numpy as np
import pandas as pd

from cdmjax.data import read, read_q, write_table

NAMES = ["=1+1", "+a", "-b", "@c", "'=d", "'e", "007", "NA", 'x,"y"', "a;=b", "two\nlines", "李"]


def test_plain_tables_have_no_quotes_and_empty_gaps(tmp_path: Path) -> None:
    time = pd.Series([None, -1], dtype=object)
    frame = pd.DataFrame({"time": time, "item": pd.Categorical(["a", "b"]), "mean": [-0.25, None]})
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "time,item,mean\n,a,-0.25\n-1,b,\n"
    write_table(frame.iloc[:0], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "time,item,mean\n"


def test_names_stay_text_and_read_back(tmp_path: Path) -> None:
    identity = np.eye(len(NAMES), dtype=int)
    frame = pd.DataFrame(identity, columns=NAMES)
    write_table(frame.assign(learner=NAMES), tmp_path / "responses.csv")
    write_table(frame.assign(time=None, item=NAMES), tmp_path / "q.csv")
    with (tmp_path / "q.csv").open(encoding="utf-8", newline="") as file:
        assert not [
            cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@"))
        ]
    data = read(tmp_path / "responses.csv")
    q = read_q(tmp_path / "q.csv", data)
    assert data.learners == data.items == q.attributes == tuple(NAMES)
    assert q.cells.tolist() == data.responses.tolist() == [identity.tolist()]
