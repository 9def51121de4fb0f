import jax
import numpy as np
import pytest
from oracles import bits, can_solve, class_chances

from cdmjax.kernels import profiles

pytestmark = pytest.mark.parametrize("attributes", [1, 2, 5])


def test_unpack_and_pack(attributes):
    codes = np.random.default_rng(0).integers(0, 2**attributes, (3, 9), dtype=np.int32)
    held = profiles.unpack(codes, attributes)
    np.testing.assert_array_equal(held, bits(codes, attributes).mT)
    np.testing.assert_array_equal(profiles.pack(held), codes)


def test_permute_gives_the_new_attribute_the_old_one_in_the_order(attributes):
    rng = np.random.default_rng(1)
    codes = rng.integers(0, 2**attributes, (2, 3, 9), dtype=np.int32)
    order = rng.random((2, 3, attributes)).argsort()
    old, new = bits(codes, attributes), bits(profiles.permute(codes, order), attributes)
    for chain, time in np.ndindex(2, 3):
        np.testing.assert_array_equal(new[chain, time], old[chain, time][:, order[chain, time]])


def test_covers_and_superset_sums(attributes):
    codes = np.arange(2**attributes)
    table = np.random.default_rng(2).integers(0, 99, (2, len(codes), 3)).astype(np.float32)
    able = can_solve(codes, attributes)
    np.testing.assert_array_equal(profiles.covers(codes, codes[:, None]), able)
    np.testing.assert_array_equal(jax.jit(profiles.superset_sums)(table), able @ table)


def test_product_over_attributes(attributes):
    mastery = np.random.default_rng(3).uniform(0.1, 0.9, (attributes, 4))
    product = jax.jit(profiles.product_over_attributes)(1 - mastery, mastery)
    np.testing.assert_allclose(product, class_chances(mastery.T).T, rtol=1e-6)
