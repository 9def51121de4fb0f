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


class _Move(NamedTuple):
    """How a trial departs from the best Q so far."""

    redraw: Int[np.ndarray, "#times 1"] | int = 0
    order: labels.Order | None = None


class _Best(NamedTuple):
    rows: Rows
    score: Float[np.ndarray, "data_sets chains #times"]
    mastery: Float[AnyArray, "data_sets chains times attributes learners"]


def chain_keys(seed: np.random.SeedSequence, chains: int) -> UInt32[np.ndarray, "chains 2"]:
    """Give each chain a key that depends on the seed and its own number alone."""
    return seed.generate_state(2 * chains).reshape(chains, 2)


def search(engine: Engine, keys: Keys) -> Chain:
    """Start chains, from the best of many short trials where Q is unknown."""
    model = engine.model
    valid = model.measurement.pattern.valid
    rows = np.broadcast_to(valid, (*keys.shape[:2], *valid.shape))
    if model.measurement.estimates_q:
        # First each time by itself: a good Q for one need not wait for luck in all the others.
        best = _climb(engine, keys, rows, Phase(linked=not model.labels_may_switch, exact=False))
        rows = best.rows
        if model.labels_may_switch:
            twins = q_rows.twins(model.measurement.pattern)
            rows = permute(rows, labels.link_times(best.mastery, twins))
            rows = _climb(engine, keys, rows, Phase(exact=False), _linked_moves(twins)).rows
    return engine.start(_starts(keys, 0, rows, 0))


def settle(engine: Engine, chains: Chain, sweeps: int) -> Chain:
    """Run the rest of the warm-up."""
    inexact = min(sweeps // 2, _INEXACT_SWEEPS)
    for length, phase in (inexact, Phase(exact=False)), (sweeps - inexact, Phase()):
        while length:
            thin = min(length, engine.draws_per_block(1))
            chains, _ = engine.block(chains, Plan(1, thin, phase))
            length -= thin
    return chains


def _starts(keys: Keys, attempt: int, rows: Rows, redraw: Int[np.ndarray, "..."] | int) -> Start:
    redraws = np.broadcast_to(np.int32(redraw), (*rows.shape[:-1], 1))
    return Start(keys, np.full(keys.shape[:2], attempt, np.int32), rows, redraws)


def _free_moves(attributes: int) -> Iterator[_Move]:
    """Alternate between a wholly new Q and a new column for one attribute."""
    for attribute in itertools.cycle(range(attributes)):
        yield _Move(-1)
        yield _Move(1 << attribute)


def _linked_moves(twins: labels.Twins) -> Iterator[_Move]:
    """Try each time afresh, beside the others as they are."""
    times, attributes, _ = twins.shape
    yield _Move()
    for time in itertools.cycle(range(times)):
        yield _Move(-(np.arange(times)[:, None] == time).astype(np.int32))


def _climb(
    engine: Engine, keys: Keys, rows: Rows, phase: Phase, moves: Iterator[_Move] | None = None
) -> _Best:
    """Keep the best trial of each chain, until the chains of a data set agree and stop gaining."""
    model = engine.model
    attributes, by_time = model.attributes, not phase.linked
    first_attempt = 1 if moves is None else 1_000_000
    patience = 2 * attributes + 2
    last_gain = np.zeros(len(keys), int)
    active = np.ones(len(keys), bool)
    best: _Best | None = None
    for attempt, move in enumerate(moves or _free_moves(attributes)):
        rows = rows if best is None else best.rows
        rows = rows if move.order is None else permute(rows, move.order)
        chains = engine.start(_starts(keys, first_attempt + attempt, rows, move.redraw))
        chains, trial = run(engine, chains, Plan(TRIAL_SWEEPS, 1, phase))
        score = np.asarray(trial.log_likelihood[:, :, TRIAL_SWEEPS // 2 :].mean(axis=2))
        score = score if by_time else score.sum(axis=-1, keepdims=True)
        found = _Best(np.asarray(chains.parameters.items.rows), score, trial.mastery)
        if best is None:
            best = found
            continue
        last_gain[(score > best.score + _CLEAR_GAIN).any(axis=(1, 2))] = attempt
        better = (score > best.score) & active[:, None, None]
        xp = found.mastery.__array_namespace__()
        best = _Best(
            np.where(better[..., None], found.rows, best.rows),
            np.where(better, score, best.score),
            xp.where(better[..., None, None], found.mastery, best.mastery),
        )
        apart = (np.ptp(best.score, axis=1) > _CLEAR_GAIN).any(axis=-1)
        active &= (attempt - last_gain < patience * np.where(apart, 3, 1)) & (
            attempt < 10 * patience
        )
        if not active.any():
            break
    assert best is not None
    return best
