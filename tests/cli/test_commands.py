import json
import runpy
import subprocess
import sys

import pandas as pd
import pytest
from scenes import ROOT, command

from cdmjax.cli.main import main
from cdmjax.inference.warmup import TRIAL_SWEEPS

EXAMPLE = ROOT / "examples" / "reading"
LONG = "learner,time,item,correct\n" + "".join(
    f"{who},1,{item},{n % 2}\n" for n, who in enumerate("abc") for item in "xyz"
)
Q = "item,A\nx,1\ny,1\nz,1\n"


def test_simulate_then_fit_then_fit_with_the_q_that_was_found(tmp_path):
    data, first, second = (tmp_path / name for name in ("data", "first", "second"))
    design = ("--learners", 400, "--items", 18, "--density", "sparse", "--seed", 4)
    assert command("simulate", "dynamic", *design, "--out", data)[0] == 0
    files = ("fit", data / "responses.csv", "--covariates", data / "covariates.csv")
    status, output, errors = command(*files, "--attributes", 3, "--loss", "none", "--out", first)
    assert (status, errors) == (0, "")
    assert "Converged" in output
    assert (first / "q.csv").read_text() == (data / "q.csv").read_text()
    summary = json.loads((first / "summary.json").read_text())
    assert summary.keys() >= {"converged", "max_rhat", "min_ess", "sweeps", "log_likelihood"}

    short = ("--chains", 2, "--warmup", 50, "--draws", 100, "--prior", "slip=1,3")
    assert command(*files, "--q", first / "q.csv", *short, "--out", second)[0] == 0
    summary = json.loads((second / "summary.json").read_text())
    trials, rest = divmod(summary["sweeps"] - 2 * (50 + 100), 2 * TRIAL_SWEEPS)
    assert (trials > 0, rest) == (True, 0)
    assert summary["settings"]["priors"]["slip"] == [1, 3]
    assert list(pd.read_csv(second / "items.csv"))[:4] == ["time", "item", "guess", "slip"]


def test_the_demo_converges_on_the_files_that_its_script_writes(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "make_reading.py"))["main"](tmp_path / "reading")
    for name in "responses.csv", "learners.csv":
        assert (tmp_path / "reading" / name).read_text() == (EXAMPLE / name).read_text()
    files = (EXAMPLE / "responses.csv", "--covariates", EXAMPLE / "learners.csv")
    status, output, _ = command("fit", *files, "--attributes", 2, "--out", tmp_path / "demo")
    assert status == 0
    assert "Converged" in output


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ({"r.csv": LONG + "d,1,x,2\n"}, "--q q.csv", ["r.csv", "row 11", "'2'"]),
        ({"r.csv": LONG + "a,1,x,1\n"}, "--q q.csv", ["r.csv", "row 11"]),
        ({"q.csv": "item,A\nx,1\ny,1\n"}, "--q q.csv", ["q.csv", "'z'"]),
        ({"q.csv": "item,A\nx,1\ny,0\nz,1\n"}, "--q q.csv", ["q.csv", "row 3", "'y'"]),
        ({"c.csv": "learner,age\na,7\nb,8\n"}, "--q q.csv --covariates c.csv", ["c.csv", "'c'"]),
        (
            {"c.csv": "learner,age\na,7\nb,\nc,9\n"},
            "--q q.csv --covariates c.csv",
            ["row 3", "age"],
        ),
        ({}, "--attributes 2", ["r.csv", "too few"]),
        ({}, "--q absent.csv", ["absent.csv"]),
        ({}, "--q q.csv --prior gues=1,1", ["no prior 'gues'"]),
        ({}, "--q q.csv --prior guess=1", ["two Beta shapes"]),
        ({"out/items.csv": "earlier"}, "--q q.csv", ["out already holds results"]),
    ],
)
def test_bad_input_gets_one_message_and_status_2(
    files, options, words, tmp_path, monkeypatch, capsys
):
    files = {"r.csv": LONG, "q.csv": Q} | files
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", f"cdmjax fit r.csv --out out {options}".split())
    with pytest.raises(SystemExit) as stop:
        main()
    errors = capsys.readouterr().err
    assert stop.value.code == 2
    assert errors.count("\n") == 1
    assert all(word in errors for word in words), errors
    left = (path for path in tmp_path.rglob("*") if path.is_file())
    assert {path.relative_to(tmp_path).as_posix(): path.read_text() for path in left} == files


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports need Python 3.15")
def test_the_import_and_the_command_line_load_nothing_heavy():
    code = "import sys, cdmjax.cli.main; print(*{'jax', 'pandas', 'xarray'} & set(sys.modules))"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, check=True)
    assert loaded.stdout.split() == []
