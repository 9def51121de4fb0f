"""`cdmjax fit`."""

__lazy_modules__ = [
    "cdmjax.compilation_cache",
    "cdmjax.data",
    "cdmjax.fitting",
    "cdmjax.results.fit",
]

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cdmjax import options
from cdmjax.cli.shared import Out, Overwrite, Seed, pairs
from cdmjax.compilation_cache import enable_cache
from cdmjax.data import read
from cdmjax.errors import InputError
from cdmjax.fitting import fit as fit_data
from cdmjax.folders import check_target
from cdmjax.priors import Priors
from cdmjax.results.fit import FILES

_PRIORS = [field.name for field in fields(Priors)]


def fit(
    responses: Annotated[Path, Argument(help="A CSV file of answers, long or wide.")],
    out: Out,
    q: Annotated[
        Path | None, Option(metavar="FILE", help="The Q-matrix. Blank cells are estimated.")
    ] = None,
    attributes: Annotated[
        int | None, Option(metavar="K", help="In place of --q, how many attributes to find.")
    ] = None,
    covariates: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV file with a row for each learner.")
    ] = None,
    times: Annotated[
        str | None, Option(metavar="A,B,C", help="The times from first to last.")
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A covariate whose numbers are levels.")
    ] = None,
    reference: Annotated[
        list[str] | None, Option(metavar="COLUMN=LEVEL", help="A covariate's reference level.")
    ] = None,
    model: Annotated[options.MeasurementName, Option(help="The measurement model.")] = "dina",
    structure: Annotated[
        options.StructureName | None, Option(help="How attributes relate. By default, by the data.")
    ] = None,
    loss: Annotated[options.Loss, Option(help="Whether attributes can be lost.")] = "soft",
    method: Annotated[options.Method, Option(help="The way of fitting.")] = "mcmc",
    tie_items: Annotated[
        bool, Option("--tie-items", help="An item has one guess, slip and row of Q for all times.")
    ] = False,
    tie_q: Annotated[
        bool, Option("--tie-q", help="An item has one row of Q for all times.")
    ] = False,
    prior: Annotated[
        list[str] | None, Option(metavar="NAME=A,B", help=f"Set a prior: {', '.join(_PRIORS)}.")
    ] = None,
    chains: Annotated[int, Option(help="The number of chains.")] = options.CHAINS,
    warmup: Annotated[int, Option(help="The sweeps of each chain to discard.")] = options.WARMUP,
    draws: Annotated[
        int | None, Option(help="The draws of each chain. By default, until convergence.")
    ] = None,
    max_sweeps: Annotated[
        int | None, Option(help="The sweeps of each chain at which to give up on convergence.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit the dynamic DINA model, and write its tables and draws."""
    check_target(out, FILES, overwrite=overwrite)
    priors = _priors(pairs("--prior", prior))
    data = read(
        responses,
        covariates,
        times=None if times is None else times.split(","),
        categorical=categorical or (),
        reference=pairs("--reference", reference),
    )
    enable_cache()
    result = fit_data(
        data,
        q=q,
        attributes=attributes,
        model=model,
        structure=structure,
        loss=loss,
        method=method,
        tie_items=tie_items,
        tie_q=tie_q,
        priors=priors,
        chains=chains,
        warmup=warmup,
        draws=draws,
        max_sweeps=max_sweeps,
        seed=seed,
    )
    result.save(out, overwrite=overwrite)
    summary = result.summary
    seconds = sum(summary["seconds"].values())
    order = f" ({', '.join(map(str, data.times))})" if len(data.times) > 1 else ""
    print(
        f"Learners: {len(data.learners)}. Times: {len(data.times)}{order}. "
        f"Items: {len(data.items)}. Structure: {summary['settings']['structure']}.\n{result}\n"
        f"Wrote {out} after {summary['sweeps']:,} sweeps in {seconds:.1f} s."
    )


def _priors(given: dict[str, str]) -> Priors:
    values: dict[str, Any] = {}
    for spelt, text in given.items():
        name = spelt.replace("-", "_")
        if name not in _PRIORS:
            raise InputError(f"There is no prior '{spelt}'. Choose from {', '.join(_PRIORS)}.")
        values[name] = text if name == "profiles" else text.split(",")
    return Priors(**values)
