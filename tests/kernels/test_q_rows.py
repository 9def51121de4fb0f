import jax
import numpy as np
import pytest
from oracles import bits, keys, q_cells, valid_qs

from cdmjax.kernels import q_rows
from cdmjax.models.q_pattern import pattern_of

CASES = {
    "blank": q_cells("??? ??? ??? ??? ??? ???"),
    "partial": q_cells("1? ?? 01 ?1 ?? 00", "?? ?? ?? ?0 11 ??"),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    q = CASES[request.param]
    return q, pattern_of(q), [set(map(tuple, valid_qs(cells).tolist())) for cells in q]


def pick_valid(rng, valid, size):
    return np.stack([rng.choice(sorted(qs), size) for qs in valid], axis=1).astype(np.int32)


def test_admit_takes_each_change_that_leaves_q_valid(case):
    _, pattern, valid = case
    rng = np.random.default_rng(0)
    rows, wanted = pick_valid(rng, valid, 300), pick_valid(rng, valid, 300)
    expected = rows.copy()
    for draw, time, item in np.ndindex(rows.shape):
        trial = expected[draw, time].copy()
        trial[item] = wanted[draw, time, item]
        if tuple(trial) in valid[time]:
            expected[draw, time] = trial
    assert (expected != rows).any()
    assert (expected != wanted).any()
    admit = jax.vmap(lambda rows, wanted: q_rows.admit(rows, q_rows.singly(wanted), pattern))
    np.testing.assert_array_equal(jax.jit(admit)(rows, wanted), expected)


def test_a_trade_is_its_own_inverse_and_keeps_the_prior(case):
    q, pattern, valid = case
    rng = np.random.default_rng(2)
    rows = pick_valid(rng, valid, 300)
    uniforms, masks = rng.random((300, len(q), 1)), rng.choice([-1, 1, 2], 300)
    trade = jax.jit(jax.vmap(lambda *inputs: q_rows.trade(*inputs, pattern).rows))
    traded = np.asarray(trade(uniforms, rows, masks))
    np.testing.assert_array_equal(trade(uniforms, traded, masks), rows)
    change = bits(traded, q.shape[2]) - bits(rows, q.shape[2])
    assert change.any()
    assert not change[:, q >= 0].any()
    assert not change.sum(axis=2).any()
    np.testing.assert_array_equal(traded == 0, rows == 0)


def test_scramble_stays_valid_and_redraws_only_what_it_is_asked_to(case):
    q, pattern, valid = case
    scramble = jax.jit(jax.vmap(q_rows.scramble, (0, 0, None, None)))
    rows = pick_valid(np.random.default_rng(1), valid, 300)
    for redraw in (-1, 2, 0):
        scrambled = np.asarray(scramble(keys(0, 300), rows, redraw, pattern))
        for time, qs in enumerate(valid):
            assert set(map(tuple, scrambled[:, time].tolist())) <= qs
        changed = bits(scrambled ^ rows, q.shape[2]).any(axis=(0, 1, 2))
        np.testing.assert_array_equal(changed, bits(redraw, q.shape[2]))


def test_twins_are_the_attributes_with_the_same_given_cells():
    twins = q_rows.twins(pattern_of(q_cells("??1 ??? 110 ??? ??? ???", "1?? ??? ??? ??? ??? 0??")))
    assert twins[0].tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    assert twins[1].tolist() == [[1, 0, 0], [0, 1, 1], [0, 1, 1]]
