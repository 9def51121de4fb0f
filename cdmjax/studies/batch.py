"""Simulate, fit and summarise a batch of one cell's replicates, on the device."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import UInt32

from cdmjax.data.containers import Covariates, Data, QMatrix
from cdmjax.errors import InputError
from cdmjax.inference import labels, runs, switching, warmup
from cdmjax.inference.block import Plan
from cdmjax.inference.convergence import Convergence, judge, named_draws
from cdmjax.inference.engine import Engine, stack
from cdmjax.inference.tally import Tally
from cdmjax.kernels import logistic, q_rows
from cdmjax.kernels.profiles import pack, unpack
from cdmjax.kernels.responses import Responses
from cdmjax.models.model import Model
from cdmjax.preparation import Prepared, blank_q, choose_structure, prepare
from cdmjax.results.tables import INTERVAL
from cdmjax.simulation.population import Population, Sample
from cdmjax.studies.cells import Cell, Fitted
from cdmjax.studies.metrics import Estimate, Summary

_LEAST_SETTLING = 0.25
"""The share of the warm-up that follows the search for Q, however long that took."""


class Batch(NamedTuple):
    """Fitted replicates, along the leading axis."""

    samples: Sample
    engine: Engine
    run: runs.Run
    convergence: Convergence


def simulate(cell: Cell, replicates: Sequence[int]) -> Sample:
    """Draw the data of some replicates."""
    words = np.array([cell.data_seed(replicate).generate_state(2) for replicate in replicates])
    if isinstance(cell.source, Population):
        samples: Sample = _draw(cell.source, words)
        return samples
    # A user's generator may be NumPy code, which cannot be vectorised.
    return stack([_checked(cell.source(_key(jnp.asarray(pair)))) for pair in words])


def _key(words: UInt32[jax.Array, "2"]) -> jax.Array:
    key: jax.Array = jax.random.wrap_key_data(words, impl="threefry2x32")
    return key


@jax.jit
def _draw(population: Population, words: UInt32[jax.Array, "replicates 2"]) -> Any:
    return jax.vmap(lambda pair: population.draw(_key(pair)))(words)


def _checked(sample: Sample) -> Sample:
    if not isinstance(sample, Sample):
        raise InputError(f"A generator returns a cdmjax.Sample, not {type(sample).__name__}.")
    parameters = {name: np.asarray(values) for name, values in sample.parameters.items()}
    sample = Sample._make([*map(np.asarray, sample[:4]), parameters])
    times, items, learners = (*sample.responses.shape, 0, 0, 0)[:3]
    attributes = sample.q.shape[-1]
    for name, shape, values in (
        ("responses", (times, items, learners), (-1, 0, 1)),
        ("q", (times, items, attributes), (0, 1)),
        ("mastery", (times, attributes, learners), (0, 1)),
        ("covariates", (learners, *sample.covariates.shape[-1:]), None),
    ):
        array = getattr(sample, name)
        if (
            array.shape != shape
            or not (np.isin(array, values) if values else np.isfinite(array)).all()
        ):
            raise InputError(
                f"The generator's {name} should have the shape {shape}, and values that are "
                f"{values or 'finite'}. The shape is {array.shape}."
            )
    return sample._replace(q=sample.q.astype(np.int8), mastery=sample.mastery.astype(bool))


def prepare_sample(fitted: Fitted, sample: Sample, source: str = "the study") -> Prepared:
    """Check and build the model for one sample, as `fit` would for its files."""
    times, items, learners = sample.responses.shape
    matrix = sample.covariates if fitted.covariates else sample.covariates[:, :0]
    terms = ("intercept", *(f"Z{c + 1}" for c in range(matrix.shape[1])))
    data = Data(
        tuple(map(str, range(1, learners + 1))),
        tuple(range(1, times + 1)),
        tuple(map(str, range(1, items + 1))),
        sample.responses.astype(np.int8),
        Covariates(terms, np.c_[np.ones(learners), matrix], {}),
        source=source,
    )
    if isinstance(fitted.q, str) and fitted.q == "unknown":
        q = blank_q(data, fitted.attributes or sample.q.shape[-1])
    else:
        cells = sample.q if isinstance(fitted.q, str) else fitted.q
        if len(cells) not in (1, times) or cells.shape[1] != items:
            raise InputError(f"{source}: the fitted q needs {items} items, at 1 or {times} times.")
        q = QMatrix(blank_q(data, cells.shape[-1]).attributes, cells, source)
    choose_structure(data, len(q.attributes), fitted.specification.structure)
    return prepare(data, q, fitted.specification, tie_q=fitted.tie_q, workers=1)


def template(cell: Cell, source: str = "the study") -> Prepared:
    """Build the model that a cell's replicates share, with stand-ins for their data."""
    if isinstance(population := cell.source, Population):
        shape = (*population.q.shape[:2], population.learners)
        covariates, q = np.zeros((shape[2], population.initial.shape[1] - 1)), population.q
    else:
        first = simulate(cell, [1])
        shape, covariates, q = first.responses.shape[1:], first.covariates[0], first.q[0]
    return prepare_sample(cell.fitted, Sample(np.zeros(shape), covariates, q, None, {}), source)


@partial(jax.jit, static_argnames=("known", "complete"))
def _with_data(model: Model, samples: Sample, *, known: bool, complete: bool) -> Any:
    """Give each sample a copy of the template, with its own data."""

    def one(sample: Sample) -> Model:
        seen = sample.responses >= 0
        responses = Responses.of(sample.responses == 1, seen[..., :1] if complete else seen)
        regressions, measurement = model.structure.regressions, model.measurement
        rows = jnp.pad(sample.covariates.astype(jnp.float32), ((0, 0), (1, 0)), constant_values=1)
        regressions = replace(
            regressions,
            design=logistic.Design.of(rows[:, : len(regressions.design.matrix)]),
            informative=jnp.full_like(regressions.informative, -1),
        )
        if known:
            q = pack(sample.q.mT == 1)[: len(measurement.pattern.ones)]
            measurement = replace(
                measurement, pattern=measurement.pattern._replace(ones=q, valid=q)
            )
        structure: Any = model.structure
        return Model(responses, measurement, replace(structure, regressions=regressions))

    return jax.vmap(one)(samples)


def fit_batch(
    cell: Cell,
    model: Model,
    replicates: Sequence[int],
    devices: Sequence[Any] | None = None,
    tally: Tally | None = None,
) -> Batch:
    """Fit replicates from cold starts. The truth is first used to name the finished draws."""
    fitted, samples = cell.fitted, simulate(cell, replicates)
    known = isinstance(fitted.q, str) and fitted.q == "known"
    complete = isinstance(cell.source, Population) and not cell.source.missing
    models = _with_data(model, samples, known=known, complete=complete)
    engine = Engine(models, devices=devices, workers=1)
    keys = np.array([warmup.chain_keys(cell.chain_seed(r), fitted.chains) for r in replicates])
    chains, searched = warmup.search(engine, keys)
    settling = np.maximum(fitted.warmup - searched, int(_LEAST_SETTLING * fitted.warmup))
    chains = warmup.settle(engine, chains, settling)
    chains, run = runs.run(engine, chains, Plan(fitted.draws, fitted.thin), tally)
    run = runs.relabel(model, run, runs.align_chains(model, run), tally)
    run = switching.recount(engine, chains, *switching.name_draws(model, run), tally)

    samples = samples if devices else jax.device_get(samples)
    if model.measurement.estimates_q and model.attributes == samples.q.shape[-1]:
        pooled, truth = run.mastery.mean(axis=1), samples.mastery.astype(np.float32)
        order = labels.align(pooled, truth, q_rows.twins(model.measurement.pattern))
        run = runs.relabel(model, run, order[:, None].repeat(fitted.chains, axis=1), tally)
    return Batch(samples, engine, run, judge(model, run))


def summarise(batch: Batch) -> Estimate:
    """Reduce the draws to estimates, which are all that leaves the device."""
    model, run, convergence = batch.engine.model, batch.run, batch.convergence
    xp, rows = run.mastery.__array_namespace__(), run.parameters.items.rows
    parameters = {}
    for name, draws in named_draws(model, run).items():
        pooled = xp.moveaxis(draws.reshape(len(draws), -1, *draws.shape[3:]), 1, -1).copy()
        interval = xp.quantile(pooled, xp.asarray(INTERVAL), axis=-1)
        parts = (pooled.mean(axis=-1), *interval, *convergence.by_name[name])
        shape = model.measurement.present.shape if name in ("guess", "slip") else draws.shape[3:]
        parameters[name] = Summary(*(part.reshape(len(draws), *shape) for part in parts))
    cells = [((rows >> k) & 1).mean(axis=(1, 2)) for k in range(model.attributes)]
    estimate = Estimate(
        run.mastery.mean(axis=1),
        unpack(convergence.modal_rows, model.attributes).mT.astype(np.int8),
        xp.stack(cells, axis=-1),
        parameters,
        convergence.converged,
        convergence.max_rhat,
        convergence.min_ess,
    )
    on_host: Estimate = jax.device_get(estimate)
    return on_host
