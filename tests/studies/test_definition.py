import tomllib

import pytest
from scenes import STUDY

import cdmjax
from cdmjax.studies.definition import read_study


def test_the_built_in_study_is_the_papers():
    study = read_study("dynamic")
    assert (len(study.cells), study.replicates) == (18, 100)
    (cell,) = study.only({"learners": "400", "items": 18, "density": "sparse"})
    assert (cell.source.learners, cell.source.q.shape, cell.source.loss) == (400, (3, 18, 3), None)
    fitted = cell.fitted
    assert (fitted.chains, fitted.warmup, fitted.draws * fitted.thin) == (4, 5000, 5000)
    assert fitted.specification.priors.density == (4.5, 10.5)


def test_the_variants_fit_the_same_data_with_other_chains():
    where = {"learners": 200, "items": 6, "density": "sparse"}
    names = ("dynamic", "dynamic-known-q", "dynamic-priors")
    cells = [cell for name in names for cell in read_study(name).only(where)]
    assert len(cells) == 11
    assert len({tuple(cell.data_seed(7).entropy) for cell in cells}) == 1
    assert len({tuple(cell.chain_seed(7).entropy) for cell in cells}) == 11


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replicates", "replicats", "no key 'replicats'. Did you mean 'replicates'"),
        ("learners", "lerners", "generate has no key 'lerners'. Did you mean 'learners'"),
        ("chains", "chain", "fit has no key 'chain'"),
        ("chains = 2", "priors.gess = [1, 1]", "priors has no key 'gess'"),
        ("chains = 2", "priors.guess = [1, 0]", "two Beta shapes above zero"),
        ("seed = 3", 'metrics = ["coverge"]', "no key 'coverge'. Did you mean 'coverage'"),
        ("{guess}", "{gues}", "names no factor"),
        ('"{guess}"', "0.2", "nothing depends on the factor 'guess'"),
        ('"{guess}"', '{ by = "guess", "0.1" = 0.2 }', "no value for guess = 0.3"),
        ("[0.1, 0.3]", "[0.1, 0.9]", "sum to less than 1"),
        ("[0.1, 0.3]", "[0.1, 0.1]", "a list of different numbers"),
        ('"10 01 11', '"10 00 11', "item 2 of time 1 needs no attribute"),
        ('"10 01 11', '"10 012 11', "q takes one text for each time"),
        ("[[0, 1], [0, -1]]", "[[0, 1]]", "initial takes 2 rows"),
        ("[[[0, 0.5], [0, 0]]]", "[[0, 0.5], [0, 0]]", "gain takes"),
        ("chains = 2", "attributes = 7", "8 items are too few to find 7 attributes"),
        ("chains = 2", 'q = "10 01"', "the fitted q needs 8 items"),
        ("[fit]", "[[fit]]\n[[fit]]", "each with its own name"),
        ("seed = 3", "seed = ", "not TOML"),
    ],
)
def test_a_fault_is_named_before_any_work(old, new, message, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.replace(old, new))
    with pytest.raises(cdmjax.InputError, match=message):
        cdmjax.study(tmp_path / "study.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"only": {"gues": 0.1}}, "Did you mean 'guess'"),
        ({"only": {"guess": 0.2}}, "guess is one of 0.1, 0.3, not 0.2"),
        ({"shard": (0, 2)}, "from 1 to n"),
        ({"scheduler": "no such address://"}, "No Dask scheduler answers"),
    ],
)
def test_a_bad_option_is_named(choices, message, tmp_path):
    with pytest.raises(cdmjax.InputError, match=message):
        cdmjax.study(tomllib.loads(STUDY), tmp_path / "out", **choices)
    assert not (tmp_path / "out").exists()
