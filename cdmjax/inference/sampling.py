"""Sample one data set: warm up, then draw until the chains have converged."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np

from cdmjax.inference import labels, runs, switching, warmup
from cdmjax.inference.block import Chain, Plan
from cdmjax.inference.convergence import Convergence, judge, modal_rows
from cdmjax.inference.diagnostics import MIN_ESS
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
        chains, latest = runs.run(engine, chains, Plan(draws, thin), tally)
        latest = jax.device_get(latest)
        latest = runs.relabel(model, latest, runs.align_chains(model, latest), tally)
        run = latest if earlier is None else _extend(earlier, latest, model)
        run, switched = switching.name_draws(model, run)
        if model.measurement.estimates_q:
            run = runs.relabel(model, run, _numbering(model, run), tally)
        began = time.perf_counter()
        convergence = judge(model, run)
        diagnosing += time.perf_counter() - began
        if schedule.draws or convergence.converged[0] or next_cap(thin) > cap:
            break
        rhat, ess = convergence.max_rhat[0], convergence.min_ess[0]
        # ESS grows with the sweeps at best, so chains that cannot get halfway by the cap are stuck.
        hopeless = next_cap(thin) > _CAP_SWEEPS[0] and ess * cap / next_cap(thin // 2) < MIN_ESS / 2
        if hopeless and not schedule.max_sweeps:
            break
        thin, earlier = 2 * thin, latest
        stage = f"Sampling longer (R-hat {rhat:.3f}, ESS {ess:.0f})"
    report("Summarising", None)
    run = switching.recount(engine, chains, run, switched, tally)
    log_likelihood = log_likelihood_at_estimate(engine, run, convergence)
    return Posterior(run, tally.moves(), convergence, thin, log_likelihood, diagnosing)


def next_cap(thin: int) -> int:
    """Give the least `max_sweeps` that allows another round: 1 + 2 + ... + 2·thin rounds' worth."""
    return ROUND_DRAWS * (4 * thin - 1)


def _numbering(model: Model, run: Run) -> labels.Order:
    """Number twins by the first item that needs each one alone."""
    rows = modal_rows(run.parameters.items.rows).ravel()
    alone = rows == 2 ** np.arange(model.attributes)[:, None]
    rank = np.where(alone.any(axis=1), alone.argmax(axis=1), len(rows)).argsort().argsort()
    twins = q_rows.twins(model.measurement.pattern).all(axis=0)
    order = labels.match(np.outer(np.arange(model.attributes), rank), twins)
    return np.broadcast_to(order, run.mastery.shape[:-1])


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
