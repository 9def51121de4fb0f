import numpy as np

from cdmjax.inference import labels
from cdmjax.inference.tally import Tally


def persistent_mastery(times, attributes):
    rng = np.random.default_rng(0)
    return np.maximum.accumulate(rng.random((times, attributes, 300)) < 0.3).astype(float)


def renamed(mastery, order):
    return np.take_along_axis(mastery, order[..., None], axis=-2)


def test_times_are_linked_at_any_number_of_attributes():
    mastery = persistent_mastery(4, 10)
    shuffle = np.random.default_rng(1).permuted(np.tile(np.arange(10), (4, 1)), axis=1)
    mixed = renamed(mastery, shuffle)
    order = labels.link_times(mixed, np.ones((4, 10, 10), bool))
    np.testing.assert_array_equal(renamed(mixed, order), mastery[:, shuffle[0]])


def test_a_pinned_time_keeps_its_names_and_lends_them():
    mastery = persistent_mastery(3, 3)
    mixed = renamed(mastery, np.array([[2, 0, 1], [1, 0, 2], [0, 1, 2]]))
    twins = np.array([np.ones((3, 3)), np.ones((3, 3)), np.eye(3)], bool)
    np.testing.assert_array_equal(renamed(mixed, labels.link_times(mixed, twins)), mastery)


def test_chains_get_one_order_for_all_times_among_twins_only():
    mastery = persistent_mastery(2, 3)
    rotated = mastery[:, [1, 2, 0]]
    order = labels.align(rotated, mastery, np.ones((1, 3, 3), bool))
    np.testing.assert_array_equal(order, [[2, 0, 1]] * 2)
    pinned = labels.align(rotated, mastery, np.eye(3, dtype=bool)[None])
    np.testing.assert_array_equal(pinned, [[0, 1, 2]] * 2)


def test_the_tally_pools_chains_under_their_own_orders():
    first = np.array([[1, 0, 1], [3, 2, 3]], np.int16)
    second = np.array([[2, 0, 0], [3, 1, 0]], np.int16)  # its two attributes are swapped
    tally = Tally(chains=2, times=2, attributes=2)
    for _ in range(2):
        tally.add(np.array([[[first], [second]]]))
    tally.relabel(np.array([[[[0, 1]], [[1, 0]]]]))
    moves = tally.moves()
    assert {tuple(move[:3]): move[3] for move in zip(*moves, strict=True)} == {
        (0, 0, 0): 1.5,
        (0, 0, 1): 1.5,
        (1, 0, 0): 0.5,
        (1, 0, 2): 1.0,
        (1, 1, 3): 1.5,
    }
