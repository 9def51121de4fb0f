"""From cold starts to chains that sit in the best mode that each could find.

A chain searches by itself and never copies another, so that agreement between chains still
means something. No draw from here is kept.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt32

from cdmjax.inference import labels
from cdmjax.inference.block import Chain, Plan, Start
from cdmjax.inference.engine import Engine, where
from cdmjax.inference.runs import run
from cdmjax.kernels import q_rows
from cdmjax.kernels.profiles import AnyArray, permute
from cdmjax.models.structure.regressions import Phase

TRIAL_SWEEPS = 40
"""The length of a trial run. Its second half gives its score."""

_CLEAR_GAIN = 6.0
"""A difference in log-likelihood that Monte Carlo noise in a trial's score does not explain."""

_CLEAR_GAIN_A_LEARNER = 0.002
"""In large samples, so little shows only that a trial has not yet reached the top of its mode."""

_INEXACT_SWEEPS = 25

type Keys = UInt32[np.ndarray, "data_sets chains 2"]
type Rows = Int[np.ndarray, "data_sets chains #times items"]
type Redraw = Int[np.ndarray, "#times 1"] | int


class _Best(NamedTuple):
    rows: Rows
    score: Float[np.ndarray, "data_sets chains #times"]
    mastery: Float[AnyArray, "data_sets chains times attributes learners"]
    chains: Chain | None
    """Where the trial ended, unless each time has its own best."""


def chain_keys(seed: np.random.SeedSequence, chains: int) -> UInt32[np.ndarray, "chains 2"]:
    """Give each chain a key that depends on the seed and its own number alone."""
    return seed.generate_state(2 * chains).reshape(chains, 2)


def search(engine: Engine, keys: Keys) -> tuple[Chain, Int[np.ndarray, " data_sets"]]:
    """Start each chain from the best of many short trials. Even a given Q can leave several modes.

    The second result is the number of sweeps that each chain of a data set spent on them.
    """
    model = engine.model
    rows = engine.valid_rows[:, None].repeat(keys.shape[1], axis=1)
    # First each time by itself: a good Q for one need not wait for luck in all the others.
    phase = Phase(linked=not model.labels_may_switch, exact=False)
    best, trials = _climb(engine, keys, rows, phase, _free_redraws(model.attributes))
    if model.labels_may_switch:
        order = labels.link_times(best.mastery, q_rows.twins(model.measurement.pattern))
        linked = permute(best.rows, order), Phase(exact=False), _linked_redraws(rows.shape[2])
        best, more = _climb(engine, keys, *linked)
        trials += more
    assert best.chains is not None
    return best.chains, trials * TRIAL_SWEEPS


def settle(engine: Engine, chains: Chain, sweeps: Int[np.ndarray, " data_sets"] | int) -> Chain:
    """Run the rest of the warm-up, which may differ in length between data sets."""
    wanted, done = np.broadcast_to(sweeps, len(chains.key)), 0
    while done < wanted.max():
        exact = done >= _INEXACT_SWEEPS
        stop = min(wanted[wanted > done].min(), np.inf if exact else _INEXACT_SWEEPS)
        length = int(min(stop - done, engine.draws_per_block(1)))
        moved, _ = engine.block(chains, Plan(1, length, Phase(exact=exact)))
        chains = where(wanted > done, moved, chains)
        done += length
    return chains


def _starts(keys: Keys, attempt: int, rows: Rows, redraw: Redraw) -> Start:
    redraws = np.broadcast_to(np.int32(redraw), (*rows.shape[:-1], 1))
    return Start(keys, np.full(keys.shape[:2], attempt, np.int32), rows, redraws)


def _free_redraws(attributes: int) -> Iterator[tuple[int, Redraw]]:
    """Number the attempts, and alternate between a new Q and a new column for one attribute."""
    masks = (mask for k in itertools.cycle(range(attributes)) for mask in (-1, 1 << k))
    return enumerate(masks, start=1)


def _linked_redraws(times: int) -> Iterator[tuple[int, Redraw]]:
    """Score Q as it is, then try each time afresh beside the others."""
    masks = itertools.cycle(-np.eye(times, dtype=np.int32)[..., None])
    return enumerate(itertools.chain([0], masks), start=1_000_000)


def _climb(
    engine: Engine, keys: Keys, rows: Rows, phase: Phase, redraws: Iterator[tuple[int, Redraw]]
) -> tuple[_Best, Int[np.ndarray, " data_sets"]]:
    """Keep the best trial of each chain, until the chains of a data set agree and stop gaining.

    A data set that has finished ignores later trials, so its result is the same in any batch.
    """

    def trial(rows: Rows) -> _Best:
        attempt, redraw = next(redraws)
        chains = engine.start(_starts(keys, attempt, rows, redraw))
        chains, draws = run(engine, chains, Plan(TRIAL_SWEEPS, 1, phase))
        score = np.asarray(draws.log_likelihood)[:, :, TRIAL_SWEEPS // 2 :].mean(2, dtype=float)
        score = score.sum(axis=-1, keepdims=True) if phase.linked else score
        rows = np.asarray(chains.parameters.items.rows)
        return _Best(rows, score, draws.mastery, chains if phase.linked else None)

    patience = 2 * max(engine.model.attributes, 2) + 2
    clear = max(_CLEAR_GAIN, _CLEAR_GAIN_A_LEARNER * engine.model.size.learners)
    best, active = trial(rows), np.ones(len(keys), bool)
    trials, last_gain = np.ones((2, len(keys)), int)
    while active.any():
        found = trial(best.rows)
        trials += active
        gained = (found.score > best.score + clear).any(axis=(1, 2))
        last_gain = np.where(gained, trials, last_gain)
        better = (found.score > best.score) & active[:, None, None]
        best = where(better[..., 0] if phase.linked else better, found, best)
        apart = (np.ptp(best.score, axis=1) > clear).any(axis=-1)
        active &= trials - last_gain < patience * np.where(apart, 3, 1)
        active &= trials < 10 * patience
    return best, trials
