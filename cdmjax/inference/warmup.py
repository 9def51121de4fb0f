"""From cold starts to chains that sit in the best mode that each could find.

A chain searches by itself and never copies another, so that agreement between chains still
means something. No draw from here is kept.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, UInt32

from cdmjax.inference import labels
from cdmjax.inference.block import Chain, Plan, Start
from cdmjax.inference.engine import Engine
from cdmjax.inference.runs import run
from cdmjax.kernels import q_rows
from cdmjax.kernels.profiles import AnyArray, permute
from cdmjax.models.structure.regressions import Phase

TRIAL_SWEEPS = 40
"""The length of a trial run. Its second half gives its score."""

_CLEAR_GAIN = 6.0
"""A difference in log-likelihood that Monte Carlo noise in a trial's score does not explain."""

_INEXACT_SWEEPS = 25

type Keys = UInt32[np.ndarray, "data_sets chains 2"]
type Rows = Int[np.ndarray, "data_sets chains #times items"]
type Redraw = Int[np.ndarray, "#times 1"] | int


class _Best(NamedTuple):
    rows: Rows
    score: Float[np.ndarray, "data_sets chains #times"]
    mastery: Float[AnyArray, "data_sets chains times attributes learners"]


def chain_keys(seed: np.random.SeedSequence, chains: int) -> UInt32[np.ndarray, "chains 2"]:
    """Give each chain a key that depends on the seed and its own number alone."""
    return seed.generate_state(2 * chains).reshape(chains, 2)


def search(engine: Engine, keys: Keys) -> tuple[Chain, Int[np.ndarray, " data_sets"]]:
    """Start chains, from the best of many short trials where Q is unknown.

    The second result is the number of sweeps that each chain of a data set spent on them.
    """
    model = engine.model
    rows = engine.valid_rows[:, None].repeat(keys.shape[1], axis=1)
    trials = np.zeros(len(keys), int)
    if model.measurement.estimates_q:
        # First each time by itself: a good Q for one need not wait for luck in all the others.
        phase = Phase(linked=not model.labels_may_switch, exact=False)
        best, trials = _climb(engine, keys, rows, phase, _free_redraws(model.attributes))
        if model.labels_may_switch:
            order = labels.link_times(best.mastery, q_rows.twins(model.measurement.pattern))
            linked = permute(best.rows, order), Phase(exact=False), _linked_redraws(rows.shape[2])
            best, more = _climb(engine, keys, *linked)
            trials += more
        rows = best.rows
    return engine.start(_starts(keys, 0, rows, 0)), trials * TRIAL_SWEEPS


def settle(engine: Engine, chains: Chain, sweeps: Int[np.ndarray, " data_sets"] | int) -> Chain:
    """Run the rest of the warm-up, which may differ in length between data sets."""
    wanted, done = np.broadcast_to(sweeps, len(chains.key)), 0
    while done < wanted.max():
        exact = done >= _INEXACT_SWEEPS
        stop = min(wanted[wanted > done].min(), np.inf if exact else _INEXACT_SWEEPS)
        length = int(min(stop - done, engine.draws_per_block(1)))
        moved, _ = engine.block(chains, Plan(1, length, Phase(exact=exact)))
        chains = _where(wanted > done, moved, chains)
        done += length
    return chains


def _where[T](chosen: Bool[np.ndarray, "..."], new: T, old: T) -> T:
    """Choose between two pytrees along their leading axes."""

    def pick(new: AnyArray, old: AnyArray) -> AnyArray:
        mask = chosen.reshape(*chosen.shape, *[1] * (new.ndim - chosen.ndim))
        return new.__array_namespace__().where(mask, new, old)

    picked: T = new if chosen.all() else jax.tree.map(pick, new, old)
    return picked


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
        return _Best(np.asarray(chains.parameters.items.rows), score, draws.mastery)

    patience = 2 * engine.model.attributes + 2
    best, active = trial(rows), np.ones(len(keys), bool)
    trials, last_gain = np.ones((2, len(keys)), int)
    while active.any():
        found = trial(best.rows)
        trials += active
        gained = (found.score > best.score + _CLEAR_GAIN).any(axis=(1, 2))
        last_gain = np.where(gained, trials, last_gain)
        best = _where((found.score > best.score) & active[:, None, None], found, best)
        apart = (np.ptp(best.score, axis=1) > _CLEAR_GAIN).any(axis=-1)
        active &= trials - last_gain < patience * np.where(apart, 3, 1)
        active &= trials < 10 * patience
    return best, trials
