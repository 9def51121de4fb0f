from pathlib import Path

import numpy as np
import pytest
from input_files import save

from cdmjax.data import read, read_q
from cdmjax.errors import InputError

CLEAN = "learner,time,item,correct\nJosé,1,a b,1\nJosé,2,a b,0\n02,1,c,1\n"
HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(";1\n", ";1,0\n"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": "Title\r" + CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "header case": f"{HEADER.upper()}\n{BODY}",
    "spaces": CLEAN.replace(",", "\xa0, "),
    "spaces before quotes": CLEAN.replace("a b", ' "a b"'),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n \n"),
    "title": f'"Results\nof 2024",,,\nLearner,all\n\n{CLEAN}',
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "separator after every row": CLEAN.replace("\n", ",\n"),
    "separator after the data rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "separator after the header": f"{HEADER},\n{BODY}",
    "row names": "," + CLEAN.replace("\n", "\n9,", 3),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(tmp_path: Path, form: str) -> None:
    data = read(save(tmp_path, FORMS[form]))
    assert (data.learners, data.times, data.items) == (("José", "02"), (1, 2), ("a b", "c"))
    assert data.responses.tolist() == [[[1, -1], [-1, 1]], [[0, -1], [-1, -1]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        (HEADER, "no rows of data"),
        (f"Title\n\n{CLEAN}\n03,1,c", "row 8: expected 4 cells but found 3"),
        (CLEAN + "Lee, Ann,1,c,1\n", "row 5: expected 4 cells but found 5"),
        ('learner,item,correct,note\na,q,1,"oh\nb,q,1,x\n', "row 2: a cell never ends"),
    ],
)
def test_broken_files(tmp_path: Path, text: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, text))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_other_encodings_are_refused(tmp_path: Path, encoding: str) -> None:
    path = tmp_path / "responses.csv"
    path.write_text(CLEAN, encoding)
    with pytest.raises(InputError, match=r"not UTF-8.*Save it as"):
        read(path)


def test_a_path_that_is_no_file(tmp_path: Path) -> None:
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match="cannot be read"):
            read(path)


def test_typing_slips_raise_nothing_but_input_errors(tmp_path: Path) -> None:
    rng = np.random.default_rng(0)
    texts = [CLEAN, "learner,x,g\nJosé,1.5,a\n02,2,b\n", "item,time,k\na b,,1\nc,1,\n"]
    slips = ["", "", *',;\t"\n\r 012.-x']
    refused = 0
    for trial in range(450):
        edited = list(texts[trial % 3])
        for place in rng.integers(len(edited), size=rng.integers(1, 4)):
            edited[place] = slips[rng.integers(len(slips))]
        responses, covariates, q = (
            save(tmp_path, "".join(edited) if index == trial % 3 else text, f"{index}.csv")
            for index, text in enumerate(texts)
        )
        try:
            read_q(q, read(responses, covariates))
        except InputError:
            refused += 1
    assert 0 < refused < 450
