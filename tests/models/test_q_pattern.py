import numpy as np
import pytest
from oracles import bits, q_cells, valid_qs

from cdmjax.models.q_pattern import NoValidQError, pattern_of


def test_a_valid_q_is_found_exactly_where_one_exists():
    rng = np.random.default_rng(0)
    solvable = []
    for _ in range(150):
        attributes, items = rng.integers(1, 4), rng.integers(2, 7)
        cells = rng.choice([-1, 0, 1], (items, attributes), p=[0.5, 0.25, 0.25])
        valid = valid_qs(cells).tolist()
        solvable.append(bool(valid))
        if not valid:
            with pytest.raises(NoValidQError):
                pattern_of(cells[None])
            continue
        pattern = pattern_of(cells[None])
        assert pattern.valid[0].tolist() in valid, cells
        np.testing.assert_array_equal(bits(pattern.ones[0], attributes), cells == 1)
        np.testing.assert_array_equal(bits(pattern.blanks[0], attributes), cells < 0)
    assert 10 < sum(solvable) < 140


def test_a_constraint_that_the_given_cells_rule_out_is_waived():
    # The second attribute can have only two items, and neither can need it alone.
    assert pattern_of(q_cells("1? 11 ?0 ?0")).least.tolist() == [[3, 0, 1, 0]]


def test_the_error_names_the_time_with_too_few_items():
    with pytest.raises(NoValidQError) as error:
        pattern_of(q_cells("?? ?? ?? ??", "?? ?? ?? 00"))
    assert error.value.args == (1,)
