"""Run one replicate of a study again, and keep its data and its whole posterior."""

import time
from collections.abc import Mapping
from dataclasses import replace

from cdmjax import options
from cdmjax.errors import InputError
from cdmjax.folders import PathLike
from cdmjax.inference.engine import select
from cdmjax.inference.sampling import Posterior, log_likelihood_at_estimate
from cdmjax.inference.tally import Tally
from cdmjax.results.finishing import finish
from cdmjax.results.fit import Fit
from cdmjax.simulation.population import Sample
from cdmjax.studies.batch import fit_batch, prepare_sample, template
from cdmjax.studies.definition import Generator, read_study
from cdmjax.studies.folder import stored_configuration


def replay(
    study: PathLike,
    replicate: int,
    *,
    only: Mapping[str, object] | None = None,
    generator: Generator | None = None,
) -> tuple[Sample, Fit]:
    """Give the data, the truth and the fit of one replicate. It runs on the CPU.

    Args:
        study: the study's folder.
        replicate: its number, from 1.
        only: the levels that pick one condition, and `fit` where the study has several.
        generator: the study's own generator, if it had one.
    """
    options.check_count("replicate", replicate, 1)
    configuration = stored_configuration(study)
    stored = configuration.pop("code", {}).get("generator")
    definition = read_study(configuration, generator) if bool(generator) == bool(stored) else None
    if definition is None or definition.configuration.get("code", {}).get("generator") != stored:
        raise InputError(
            f"{study} was run with {'the generator ' + stored if stored else 'no generator'}. "
            "Pass the same to cdmjax.replay."
        )
    cell, *others = definition.only(only or {})
    if others:
        open_ = [n for n, level in cell.labels.items() if any(o.labels[n] != level for o in others)]
        raise InputError(f"To pick one condition, add {', '.join(open_)} to --only.")

    began, shared, fitted = time.perf_counter(), template(cell), cell.fitted
    tally = Tally(fitted.chains, len(shared.data.times), shared.model.attributes)
    batch = fit_batch(cell, shared.model, [replicate], tally=tally)
    posterior = Posterior(
        batch.run,
        tally.moves(),
        batch.convergence,
        fitted.thin,
        log_likelihood_at_estimate(batch.engine, batch.run, batch.convergence),
    )
    sample: Sample = select(batch.samples, 0)
    own = prepare_sample(fitted, sample)
    prepared = replace(shared, data=own.data, q=own.q)
    settings = {name: getattr(fitted, name) for name in ("tie_q", "chains", "warmup", "draws")}
    settings |= {"condition": cell.labels, "replicate": replicate}
    return sample, finish(prepared, posterior, batch.engine, time.perf_counter() - began, settings)
