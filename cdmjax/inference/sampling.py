"""Sample one data set: warm up, then draw until the chains have converged."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np

from cdmjax.inference import labels, runs, warmup
from cdmjax.inference.block import Chain, Plan
from cdmjax.inference.convergence import Convergence, judge, modal_rows
from cdmjax.inference.engine import Engine, select
from cdmjax.inference.runs import Run
from cdmjax.inference.tally import Moves, Tally
from cdmjax.kernels import q_rows
from cdmjax.models.model import Model
from cdmjax.models.size import sweep_work

ROUND_DRAWS = 1000

_CAP_WORK = 1e11
"""The `sweep_work` after which a chain gives up by default: about a minute."""

_CAP_SWEEPS = 16_000, 512_000


@dataclass(frozen=True)
class Schedule:
    """How long to run. Without `draws`, rounds double in length until `max_sweeps` a chain."""

    chains: int = 4
    warmup: int = 500
    draws: int | None = None
    max_sweeps: int | None = None
    seed: int = 0


class Posterior(NamedTuple):
    """The draws of one data set, whose leading axis of length 1 is kept."""

    run: Run
    moves: Moves
    convergence: Convergence
    thin: int
    log_likelihood: float
    """At the posterior means and the modal Q."""
    diagnosing_seconds: float = 0.0


type Report = Callable[[str, int | None], None]
"""Called as each stage begins, with its name and, if known, its sweeps a chain."""


def sample(engine: Engine, schedule: Schedule, report: Report = lambda *_: None) -> Posterior:
    """Run the chains of the engine's one data set."""
    model = engine.model
    report("Compiling and starting", None)
    keys = warmup.chain_keys(np.random.SeedSequence(schedule.seed), schedule.chains)
    chains, _ = warmup.search(engine, keys[None])
    report("Warming up", schedule.warmup)
    chains = warmup.settle(engine, chains, schedule.warmup)

    draws = schedule.draws or min(ROUND_DRAWS, schedule.max_sweeps or ROUND_DRAWS)
    cap = schedule.max_sweeps or np.clip(_CAP_WORK / sweep_work(model.size), *_CAP_SWEEPS)
    thin, earlier, stage, diagnosing = 1, None, "Sampling", 0.0
    while True:
        report(stage, draws * thin)
        tally = Tally(schedule.chains, len(model.responses.right), model.attributes)
        chains, latest = runs.run(engine, chains, Plan(draws, thin), tally.add)
        latest = jax.device_get(latest)
        order = _common_names(model, latest)
        latest = runs.relabel(model, latest, order)
        chains = chains._replace(parameters=model.relabel(chains.parameters, order))
        run = latest if earlier is None else _extend(earlier, latest, model)
        began = time.perf_counter()
        convergence = judge(model, run)
        diagnosing += time.perf_counter() - began
        # Rounds of 1, 2, ..., 2·thin sum to 4·thin − 1.
        if schedule.draws or convergence.converged[0] or draws * (4 * thin - 1) > cap:
            break
        thin, earlier = 2 * thin, latest
        rhat, ess = convergence.max_rhat[0], convergence.min_ess[0]
        stage = f"Sampling longer (R-hat {rhat:.3f}, ESS {ess:.0f})"
    log_likelihood = log_likelihood_at_estimate(engine, run, convergence)
    moves = tally.moves(order[0, :, 0])
    return Posterior(run, moves, convergence, thin, log_likelihood, diagnosing)


def _common_names(model: Model, run: Run) -> labels.Order:
    """Align the chains, and number twins by the first item that needs each one alone."""
    order = runs.align_chains(model, run)
    if not model.measurement.estimates_q:
        return order
    rows = modal_rows(model.relabel(run.parameters, order[:, :, None]).items.rows).ravel()
    alone = rows == 2 ** np.arange(model.attributes)[:, None]
    rank = np.where(alone.any(axis=1), alone.argmax(axis=1), len(rows)).argsort().argsort()
    twins = q_rows.twins(model.measurement.pattern).all(axis=0)
    return order[..., labels.match(np.outer(np.arange(model.attributes), rank), twins)]


def _extend(earlier: Run, latest: Run, model: Model) -> Run:
    """Put every second draw of the round before, which was half as long, ahead of the latest."""
    earlier = runs.relabel(model, earlier, runs.align_chains(model, earlier, latest.mastery))
    draws = runs.join([select(earlier[:2], np.s_[:, :, 1::2]), latest[:2]])
    return Run(*draws, (earlier.mastery + 2 * latest.mastery) / 3)


def log_likelihood_at_estimate(engine: Engine, run: Run, convergence: Convergence) -> float:
    """Sum the attributes out, at the posterior means and the modal Q of one data set.

    A sweep's filter does it, so that nothing more is compiled.
    """
    mean = jax.tree.map(lambda x: x.mean(axis=(1, 2), dtype=float).astype(x.dtype), run.parameters)
    estimate = replace(mean, items=replace(mean.items, rows=convergence.modal_rows))
    chains = Chain(np.zeros((1, 2), np.uint32), estimate)
    chains = jax.tree.map(lambda x: x[:, None].repeat(run.mastery.shape[1], axis=1), chains)
    sweeps = engine.sweeps
    _, block = engine.block(chains, Plan(1))
    engine.sweeps = sweeps
    return float(np.asarray(block.log_likelihood)[0, 0].sum(dtype=float))
