import json
import shutil

import pandas as pd
import pytest
import xarray as xr
from scenes import ROOT

import cdmjax
from cdmjax.data import read_q
from cdmjax.results import fit as fit_module

TABLES = ("items", "q", "q_probabilities", "mastery", "coefficients", "profiles", "transitions")
STORED = ROOT / "tests" / "stored" / "fit-1"


@pytest.fixture
def stored():
    return cdmjax.load(STORED)


@pytest.mark.parametrize("name", TABLES)
def test_a_fit_in_format_1_gives_the_tables_that_were_saved_with_it(stored, name, tmp_path):
    stored.save(tmp_path / "again")
    then, now = (pd.read_csv(folder / f"{name}.csv") for folder in (STORED, tmp_path / "again"))
    pd.testing.assert_frame_equal(now[then.columns], then)
    assert stored.summary == json.loads((STORED / "summary.json").read_text(encoding="utf-8"))


def test_awkward_names_survive_saving_and_stay_text(tmp_path):
    answers = pd.DataFrame(
        [
            (who, when, 1, n % 2, n // 2 % 2)
            for n, who in enumerate(["007", "NA", "=1+1", "Zoë"])
            for when in ("post", "pre")
        ],
        columns=["learner", "time", "01", "@item", "a,b"],
    )
    data = cdmjax.read(answers)
    q = pd.DataFrame({"item": data.items, "-add": [1, 0, 1], "减": [0, 1, 1]})
    fit = cdmjax.fit(data, q=q, draws=20, warmup=10)
    fit.save(tmp_path / "run")
    loaded = cdmjax.load(tmp_path / "run")
    xr.testing.assert_identical(loaded.posterior, fit.posterior)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(loaded, name)(), getattr(fit, name)())
    assert loaded.mastery()["time"].unique().tolist() == ["pre", "post"]
    assert "\n'=1+1,pre,'-add," in (tmp_path / "run/mastery.csv").read_text(encoding="utf-8")
    again = read_q(tmp_path / "run/q.csv", data)
    assert again.attributes == ("-add", "减")
    assert again.cells[0].tolist() == [[1, 0], [0, 1], [1, 1]]


def test_saving_replaces_nothing_unasked(stored, tmp_path):
    stored.save(tmp_path / "run")
    with pytest.raises(cdmjax.InputError, match="already holds results"):
        stored.save(tmp_path / "run")
    stored.save(tmp_path / "run", overwrite=True)
    (tmp_path / "run" / "notes.txt").write_text("mine")
    with pytest.raises(cdmjax.InputError, match=r"holds notes\.txt"):
        stored.save(tmp_path / "run", overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_an_interrupted_save_leaves_the_earlier_result(stored, tmp_path, monkeypatch):
    stored.save(tmp_path / "run")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    def interrupt(_, path):
        path.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(fit_module, "write_table", interrupt)
    for name in "run", "other":
        with pytest.raises(KeyboardInterrupt):
            stored.save(tmp_path / name, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    assert not (tmp_path / "other").exists()


def test_what_is_no_fit_of_this_release_is_refused(stored, tmp_path):
    with pytest.raises(cdmjax.InputError, match="not a saved fit"):
        cdmjax.load(tmp_path)
    stored.posterior.attrs["format_version"] = 99
    stored.save(tmp_path / "later")
    with pytest.raises(cdmjax.InputError, match="format version 99"):
        cdmjax.load(tmp_path / "later")
    shutil.copy(STORED / "items.csv", tmp_path / "posterior.nc")
    with pytest.raises(cdmjax.InputError, match="damaged"):
        cdmjax.load(tmp_path)
