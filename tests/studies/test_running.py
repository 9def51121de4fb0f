"""However a study is run, it gives the same records."""

import shutil
import threading
import time
import tomllib

import jax
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from scenes import ROOT, STUDY, command, start

import cdmjax

DEFINITION = tomllib.loads(STUDY)


def records(folder):
    files = sorted(folder.glob("records/*/*.parquet"))
    return pd.concat(map(pd.read_parquet, files), ignore_index=True)


def wait_for_a_record(folder):
    deadline = time.monotonic() + 300
    while not any(folder.glob("records/*/*.parquet")):
        assert time.monotonic() < deadline
        time.sleep(0.005)


def assert_same(folder, whole):
    pd.testing.assert_frame_equal(records(folder), records(whole), check_exact=True)
    assert (folder / "results.csv").read_text() == (whole / "results.csv").read_text()


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("definition") / "study.toml"
    path.write_text(STUDY)
    return path


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    cdmjax.study(DEFINITION, folder, replicates=6)
    return folder


def test_results_pool_every_record_converged_or_not(whole):
    results, single = pd.read_csv(whole / "results.csv"), records(whole)
    assert list(results) == ["guess", "time", "attribute", "quantity", "metric", "value", "se"]
    overall = results.query("time.isna() and attribute.isna() and guess == 0.1")
    overall = overall.set_index(["quantity", "metric"])["value"]
    errors = single.query("guess == 0.1 and quantity == 'slip' and metric == 'bias'")["value"]
    assert len(errors) == 6 * 16
    assert overall["slip", "mae"] == pytest.approx(errors.abs().mean())
    assert overall["slip", "rmse"] == pytest.approx((errors**2).mean() ** 0.5)
    # Two chains of 100 draws cannot reach an ESS of 400.
    assert overall["fit", "replicates"] == overall["fit", "unconverged"] == 6
    assert overall["mastery", "aar"] > 0.93
    assert overall["q", "accuracy"] > 0.97
    terms = pd.read_csv(whole / "parameters.csv").query("quantity == 'gain'")["term"]
    assert set(terms) == {"intercept", "Z1"}
    assert (whole / "overview.png").read_bytes().startswith(b"\x89PNG")


def test_shards_at_once_then_more_replicates(file, whole, tmp_path):
    shards = [
        start("study", file, "--shard", f"{i}/2", "--workers", 1, "--out", tmp_path) for i in (1, 2)
    ]
    assert [(shard.communicate()[1], shard.returncode) for shard in shards] == [("", 0)] * 2
    first = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.parquet")}
    assert len(first) == 6
    assert command("study", file, "--replicates", 6, "--out", tmp_path)[0] == 0
    assert all(path.stat().st_mtime_ns == written for path, written in first.items())
    assert_same(tmp_path, whole)


def test_killed_and_resumed(file, whole, tmp_path):
    arguments = ("study", file, "--replicates", 6, "--workers", 1, "--out", tmp_path)
    with start(*arguments) as process:
        wait_for_a_record(tmp_path)
        process.kill()
    assert 0 < len(list(tmp_path.rglob("*.parquet"))) < 12
    assert command(*arguments)[0] == 0
    assert_same(tmp_path, whole)


def test_on_dask_with_a_worker_killed(whole, tmp_path):
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        victim = cluster.workers[0].process.process

        def kill():
            wait_for_a_record(tmp_path)
            victim._process.kill()

        killer = threading.Thread(target=kill)
        killer.start()
        cdmjax.study(DEFINITION, tmp_path, replicates=6, scheduler=cluster.scheduler_address)
        killer.join()
        assert victim.exitcode == -9
    assert_same(tmp_path, whole)


def test_vectorised_and_sharded_over_devices(file, whole, tmp_path):
    arguments = ("--replicates", 6, "--batch", 4, "--device", "cpu", "--out", tmp_path)
    assert command("study", file, *arguments, JAX_NUM_CPU_DEVICES="2")[::2] == (0, "")
    ours, theirs = (records(folder) for folder in (tmp_path, whole))
    pd.testing.assert_frame_equal(ours.drop(columns="value"), theirs.drop(columns="value"))
    # Rounding differs with the batch's shape, so the data are the same and the chains may part.
    chosen = "metric == 'bias' and quantity in ('guess', 'slip')"
    ours, theirs = (table.query(chosen)["value"] for table in (ours, theirs))
    assert np.median(abs(ours - theirs)) < 0.2 * np.median(abs(theirs))


def test_a_changed_study_is_refused_with_the_difference(whole):
    before = records(whole)
    with pytest.raises(cdmjax.InputError, match=r"fit\.draws was 100 and is now 150"):
        cdmjax.study(tomllib.loads(STUDY.replace("draws = 100", "draws = 150")), whole)
    with pytest.raises(cdmjax.InputError, match="is no study"):
        cdmjax.study(DEFINITION, whole / "records")
    pd.testing.assert_frame_equal(records(whole), before)


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="there is a GPU")
def test_a_missing_gpu_is_an_error(file, tmp_path):
    status, _, errors = command("study", file, "--device", "gpu", "--out", tmp_path / "out")
    assert status == 2
    assert "JAX finds none" in errors
    assert not (tmp_path / "out").exists()


def test_a_replay_gives_the_recorded_replicate(whole, tmp_path):
    choice = ("--replicate", 2, "--out", tmp_path / "again")
    assert "add guess to --only" in command("replay", whole, *choice)[2]
    assert command("replay", whole, "--only", "guess=0.3", *choice)[0] == 0
    truth = pd.read_csv(tmp_path / "again" / "true_items.csv")
    errors = cdmjax.load(tmp_path / "again" / "fit").items()["slip"] - truth["slip"]
    row = "guess == 0.3 and replicate == 2 and quantity == 'slip' and metric == 'bias'"
    np.testing.assert_allclose(errors, records(whole).query(row)["value"], atol=1e-6)


def test_own_generator_and_metric_with_several_fits(tmp_path):
    def generator(key, learners):
        rng = np.random.default_rng(jax.random.key_data(key).tolist())
        q = rng.permutation([[1, 0], [0, 1], [1, 1]] * 4)[None]
        held = rng.random((1, 2, learners)) < 0.5
        right = rng.random((1, 12, learners)) < np.where(q @ ~held == 0, 0.9, 0.1)
        answers = np.where(rng.random(right.shape) < 0.1, -1, right)
        return cdmjax.Sample(answers, np.empty((learners, 0)), q, held, {})

    fits = [{"name": "known", "q": "known"}, {"name": "one", "attributes": 1}]
    short = {"chains": 2, "warmup": 100, "draws": 50}
    definition = {"factors": {"learners": [80]}, "fit": [fit | short for fit in fits]}
    own = {"generator": generator, "metrics": {"k": lambda _, found: found.q.shape[-1]}}
    results = cdmjax.study(definition, tmp_path, replicates=3, **own)
    overall = results.query("time.isna()").set_index(["fit", "metric"])["value"]
    assert (overall["known", "k"], overall["one", "k"]) == (2, 1)
    assert overall["known", "accuracy"] == 1
    assert overall["known", "aar"] > 0.95
    assert "aar" not in overall["one"]
    with pytest.raises(cdmjax.InputError, match=r"code\.metric k was"):
        cdmjax.study(definition, tmp_path, generator=generator, metrics={"k": lambda *_: 0})
    sample, fit = cdmjax.replay(tmp_path, 3, only={"fit": "known"}, generator=generator)
    np.testing.assert_array_equal(fit.q()[["A1", "A2"]], sample.q[0])


def test_a_study_in_format_1_still_opens(tmp_path):
    stored = ROOT / "tests" / "stored" / "study-1"
    shutil.copytree(stored, tmp_path / "study")
    cdmjax.study(DEFINITION, tmp_path / "study", replicates=1)
    then, now = (pd.read_csv(folder / "results.csv") for folder in (stored, tmp_path / "study"))
    pd.testing.assert_frame_equal(now, then)
    pd.testing.assert_frame_equal(records(tmp_path / "study"), records(stored))
