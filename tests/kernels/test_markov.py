import jax
import numpy as np
import pytest
from oracles import check_frequencies, keys, path_weights, planted, require, transition_matrix

from cdmjax.kernels import markov

LEARNERS, COPIES = 3, 40_000


def filter_and_sample(initial, gain, loss, log_likelihood):
    """Run both passes on arrays whose learner axis is last."""

    @jax.jit
    def run(dynamics, log_likelihood):
        filtered = markov.forward(dynamics, log_likelihood)
        return filtered, markov.backward_sample(keys(0), dynamics.transitions, filtered.probability)

    dynamics = markov.Dynamics(initial, markov.Transition(gain, loss))
    return jax.tree.map(np.asarray, run(dynamics, log_likelihood))


def check_paths(attributes, times, with_loss):
    rng = np.random.default_rng([attributes, times])
    initial = rng.dirichlet(np.ones(2**attributes), LEARNERS).T
    gain, loss = rng.uniform(0.05, 0.8, (2, times - 1, attributes, LEARNERS))
    loss *= with_loss
    # The offset would underflow a filter that did not rescale.
    log_likelihood = rng.normal(size=(times, 2**attributes, LEARNERS)) - 120
    # One learner joins late, and one drops out.
    log_likelihood[0, :, 1] = log_likelihood[-1, :, 2] = 0
    inputs = (np.tile(part, COPIES) for part in (initial, gain, loss, log_likelihood))
    filtered, paths = filter_and_sample(*inputs)

    for i in range(LEARNERS):
        matrices = transition_matrix(gain[..., i], loss[..., i])
        for time in range(times):
            weights = path_weights(
                initial[:, i], matrices, np.exp(log_likelihood[: time + 1, :, i])
            )
            now = weights.sum(axis=tuple(range(time))) / weights.sum()
            evidence = filtered.log_evidence[: time + 1, i].sum()
            require(np.allclose(filtered.probability[time, :, i], now, rtol=1e-4), "the filter")
            require(np.isclose(evidence, np.log(weights.sum()), 1e-6, 1e-5), "the evidence")
        drawn = np.ravel_multi_index(paths[:, i::LEARNERS], weights.shape)
        check_frequencies(drawn, weights.ravel())


@pytest.mark.parametrize(
    ("attributes", "times", "with_loss"),
    [(2, 4, True), (3, 3, False), (1, 3, True), (4, 2, True), (2, 1, True)],
)
def test_filter_and_paths_match_enumeration(attributes, times, with_loss):
    check_paths(attributes, times, with_loss)


def test_a_filter_that_ignores_loss_is_caught():
    def fault(real):
        return lambda probability, move: real(probability, move._replace(loss=0 * move.loss))

    with planted(markov, "predict", fault):
        check_paths(2, 4, True)


def test_transitions_read_in_the_wrong_order_are_caught():
    def fault(real):
        return lambda key, moves, filtered: real(
            key, jax.tree.map(lambda part: part[::-1], moves), filtered
        )

    with planted(markov, "backward_sample", fault):
        check_paths(2, 4, True)


def test_answers_that_contradict_a_model_without_loss_still_give_possible_paths():
    rng = np.random.default_rng(1)
    log_likelihood = -500.0 * rng.integers(0, 3, (5, 8, 4000))
    gain = rng.uniform(0.01, 0.99, (4, 3, 4000))
    filtered, paths = filter_and_sample(np.full((8, 1), 1 / 8), gain, 0 * gain, log_likelihood)
    assert np.isfinite(filtered.log_evidence).all()
    np.testing.assert_allclose(filtered.probability.sum(axis=1), 1, rtol=1e-5)
    assert not (paths[:-1] & ~paths[1:]).any()
