import jax
import numpy as np
from jax.extend.random import threefry_2x32
from oracles import check_distribution, check_frequencies, keys, planted

from cdmjax.random import bits


def test_threefry_is_the_one_in_jax():
    counter = np.concatenate([np.arange(30), [2**31, 2**32 - 1]]).astype(np.uint32)
    for key in [*keys(0, 3), np.zeros(2, np.uint32), np.full(2, 2**32 - 1, np.uint32)]:
        expected = threefry_2x32(key, np.concatenate([0 * counter, counter]))
        np.testing.assert_array_equal(np.concatenate(bits.threefry(key, counter)), expected)


def test_split_keys_share_no_word():
    children = jax.jit(jax.vmap(lambda key: bits.split(key, 5)))(keys(1, 40))
    assert len(np.unique(np.stack(children))) == 5 * 40 * 2


def check_uniforms():
    def draw(key):
        first, second = bits.split(key, 2)
        return bits.uniform(first, (7, 14_285)), bits.uniform_pair(second, 7 * 14_285)

    single, (left, right) = jax.tree.map(np.ravel, jax.jit(draw)(keys(2)))
    for draws in (single, left, right):
        check_distribution(draws, "uniform")
    for first, second in ((left, right), (single, left), (single[:-1:2], single[1::2])):
        check_frequencies((first * 8).astype(int) * 8 + (second * 8).astype(int), np.ones(64))


def test_uniforms_are_uniform_and_independent():
    check_uniforms()


def test_a_repeated_word_is_caught():
    with planted(bits, "threefry", lambda real: lambda *inputs: (real(*inputs)[0],) * 2):
        check_uniforms()


def test_the_extreme_words_stay_inside_the_open_interval(monkeypatch):
    words = (np.zeros(1, np.uint32), np.full(1, 2**32 - 1, np.uint32))
    monkeypatch.setattr(bits, "threefry", lambda *_: words)
    least, most = np.concatenate(bits.uniform_pair(keys(3), 1))
    assert 0 < least < 1e-6
    assert 1 - 1e-6 < most < 1
