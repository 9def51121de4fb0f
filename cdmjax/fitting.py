"""Fit a model to data."""

import time
from dataclasses import asdict

import jax

from cdmjax import options
from cdmjax.data import Data, read_q
from cdmjax.data.sources import Source
from cdmjax.errors import InputError
from cdmjax.inference.engine import Engine, cores, select
from cdmjax.inference.sampling import Schedule, sample
from cdmjax.models.assemble import Specification
from cdmjax.preparation import blank_q, choose_structure, prepare
from cdmjax.priors import Priors
from cdmjax.results.finishing import finish
from cdmjax.results.fit import Fit
from cdmjax.results.progress import Progress


def fit(
    data: Data,
    *,
    q: Source | None = None,
    attributes: int | None = None,
    model: options.MeasurementName = "dina",
    structure: options.StructureName | None = None,
    loss: options.Loss = "soft",
    method: options.Method = "mcmc",
    tie_items: bool = False,
    tie_q: bool = False,
    priors: Priors | None = None,
    chains: int = options.CHAINS,
    warmup: int = options.WARMUP,
    draws: int | None = None,
    max_sweeps: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Fit:
    """Sample the posterior of the dynamic DINA model, from cold starts.

    Args:
        data: what `cdmjax.read` returns.
        q: a CSV file or data frame of Q, whose blank cells are estimated.
        attributes: in place of `q`, the number of attributes of a Q that is wholly unknown.
        model: the measurement model.
        structure: by default `saturated` for one time without covariates and with 20 learners a
            class, and otherwise `independent`.
        loss: whether an attribute can be lost between times.
        method: the way of fitting.
        tie_items: give an item the same guess, slip and row of Q at all times.
        tie_q: give an item the same row of Q at all times.
        priors: by default, those of `Priors()`.
        chains: the number of chains.
        warmup: the sweeps of each chain to discard, after its search for Q.
        draws: the draws of each chain to keep. By default chains run until they have converged.
        max_sweeps: the sweeps of each chain, after warm-up, at which to give up on that.
        seed: the same seed gives the same result on the same version and device.
        progress: show a bar in a terminal or a notebook.

    Raises:
        InputError: for bad input, with its place and what to do about it.
    """
    if not isinstance(data, Data):
        raise InputError("fit takes what cdmjax.read returns: fit(cdmjax.read(responses), ...).")
    if (q is None) == (attributes is None):
        raise InputError("Give either Q (--q), or the number of attributes to find (--attributes).")
    if draws is not None and max_sweeps is not None:
        raise InputError("--draws fixes the length of the run, so leave out --max-sweeps.")
    if not isinstance(priors, Priors | None):
        raise InputError("priors takes a cdmjax.Priors, such as Priors(density=(24, 6)).")
    options.check_choice("model", model, options.MeasurementName)
    options.check_choice("loss", loss, options.Loss)
    options.check_choice("method", method, options.Method)
    if structure is not None:
        options.check_choice("structure", structure, options.StructureName)
    for name, value, least in ("chains", chains, 1), ("warmup", warmup, 0), ("seed", seed, 0):
        options.check_count(name, value, least)
    for name, length in ("draws", draws), ("max_sweeps", max_sweeps):
        if length is not None:
            options.check_count(name, length, options.LEAST_DRAWS)
    if q is None:
        options.check_count("attributes", attributes, 1)

    matrix = blank_q(data, attributes or 0) if q is None else read_q(q, data)
    chosen = choose_structure(data, len(matrix.attributes), structure)
    specification = Specification(chosen, loss, bool(tie_items), priors or Priors())
    prepared = prepare(data, matrix, specification, tie_q=tie_q, workers=min(chains, cores()))
    schedule = Schedule(chains, warmup, draws, max_sweeps, seed)
    accelerator = None if jax.default_backend() == "cpu" else jax.devices()[:1]
    with Progress(shown=progress) as bar:
        began = time.perf_counter()
        engine = Engine(select(prepared.model, None), devices=accelerator, on_sweeps=bar.advance)
        posterior = sample(engine, schedule, bar.begin)
        seconds = time.perf_counter() - began
    settings = {"tie_q": bool(tie_q or tie_items)} | asdict(schedule)
    stand_in = "The higher-order structure is not available yet, so 'independent' was fitted."
    notes = [stand_in] if structure == "higher-order" else []
    return finish(prepared, posterior, engine, seconds, settings, notes)
