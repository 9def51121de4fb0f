"""A piece of a study, which any local or Dask worker can turn into records."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import pandas as pd

from cdmjax import options
from cdmjax.errors import InputError
from cdmjax.inference.engine import select
from cdmjax.models.model import Model
from cdmjax.models.size import working_bytes
from cdmjax.studies.batch import fit_batch, summarise, template
from cdmjax.studies.cells import Cell, Fitted
from cdmjax.studies.metrics import Metric, record

_MEMORY_SHARE = 0.4
"""Of a device's memory, what a batch may fill by our estimate. XLA needs the rest."""


@dataclass(frozen=True)
class Job:
    """Some replicates of one cell."""

    cell: Cell
    replicates: tuple[int, ...]
    metrics: tuple[str, ...]
    own_metrics: Mapping[str, Metric]
    device: options.Device | None
    batch: int | None
    """The most replicates to vectorise. On a CPU, `None` is one chain at a time."""


def find_devices(device: options.Device | None) -> list[Any]:
    """List the devices of a kind, or else those that JAX prefers."""
    try:
        return list(jax.devices(device))
    except RuntimeError:
        raise InputError(
            f"A {device} was asked for, but JAX finds none. Check the driver, and install "
            "cdmjax with its 'cuda' extra."
        ) from None


def work(job: Job) -> list[pd.DataFrame]:
    """Give the record of each replicate."""
    devices, records = find_devices(job.device), []
    with jax.default_device(devices[0]):
        model = template(job.cell).model
        size = 1 if job.batch is None else _batch_size(job.batch, model, job.cell.fitted, devices)
        for replicates in itertools.batched(job.replicates, size):
            # A short batch is filled up, so that its shape needs no new compilation.
            padded = (*replicates, *replicates[-1:] * (size - len(replicates)))
            batch = fit_batch(job.cell, model, padded, None if job.batch is None else devices)
            pairs = jax.device_get(batch.samples), summarise(batch)
            del batch  # frees the draws before the next ones are made
            records += [
                record(*select(pairs, i), job.metrics, job.own_metrics)
                for i in range(len(replicates))
            ]
    return records


def _batch_size(most: int, model: Model, fitted: Fitted, devices: Sequence[Any]) -> int:
    """Give each device an equal share that fits its memory."""
    each = -(-most // len(devices))
    if limit := (devices[0].memory_stats() or {}).get("bytes_limit"):
        needed = working_bytes(model.size, fitted.chains, fitted.chains * fitted.draws)
        each = max(1, min(each, int(_MEMORY_SHARE * limit / needed)))
    return each * len(devices)
