from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cdmjax.data import read, read_q

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public data sets are not in ../shared/data")
@pytest.mark.parametrize(
    ("name", "shape", "answers", "attributes", "terms"),
    [
        ("ecpe", (1, 28, 2922), 28 * 2922, 3, 1),
        ("fraction", (1, 20, 536), 20 * 536, 8, 1),
        ("spatial_rotation", (5, 50, 350), 17_500, 4, 2),
        ("mental_health", (2, 40, 2005), 160_400, 4, 3),
        ("pie_pilot", (3, 17, 840), 9425, 3, 1),
    ],
)
def test_public_data_sets(
    name: str, shape: tuple[int, int, int], answers: int, attributes: int, terms: int
) -> None:
    folder = SHARED / name
    data = read(folder / "responses.csv", folder / "covariates.csv" if terms > 1 else None)
    assert data.responses.shape == shape
    assert (data.responses >= 0).sum() == answers
    assert data.covariates.matrix.shape == (shape[2], terms)
    q = read_q(folder / "q.csv", data)
    assert q.cells.shape == (1, shape[1], attributes)
    expected = pd.read_csv(folder / "q.csv", index_col="item").loc[list(data.items)]
    np.testing.assert_array_equal(q.cells[0], expected)
