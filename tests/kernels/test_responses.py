import jax
import numpy as np
import pytest

from cdmjax.kernels.responses import Responses, class_log_likelihood, count


# The sizes fall short of, fill and overflow a word of 32 learners.
@pytest.mark.parametrize(
    ("attributes", "learners", "same_items", "tied"),
    [(1, 1, False, False), (2, 32, True, True), (4, 67, False, True), (3, 33, True, False)],
)
def test_likelihoods_and_counts_match_loops(attributes, learners, same_items, tied):
    rng = np.random.default_rng(learners)
    times, items, classes = 2, 5, 2**attributes
    seen = rng.random((times, items, 1 if same_items else learners)) < 0.7
    right = seen & (rng.random((times, items, learners)) < 0.5)
    success = rng.uniform(0.01, 0.99, (1 if tied else times, classes, items)).astype(np.float32)
    profiles = rng.integers(0, classes, (times, learners), dtype=np.int32)

    expected = np.zeros((times, classes, learners))
    counts = np.zeros((2, times, classes, items))
    for time, item, learner in np.argwhere(np.broadcast_to(seen, right.shape)):
        chance, correct = success[0 if tied else time, :, item], right[time, item, learner]
        expected[time, :, learner] += np.log(chance if correct else 1 - chance, dtype=float)
        counts[:, time, profiles[time, learner], item] += (correct, 1)

    @jax.jit
    def products(responses):
        return class_log_likelihood(responses, success), count(responses, profiles, attributes)

    for prepare in (Responses.of, jax.jit(Responses.of)):
        log_likelihood, counted = products(prepare(right, seen))
        np.testing.assert_allclose(log_likelihood, expected, atol=1e-5)
        np.testing.assert_array_equal(counted, counts)
