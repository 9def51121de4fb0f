"""Run a study, or what is left of it, on processes, devices or a Dask cluster."""

import itertools
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import pandas as pd

from cdmjax import options
from cdmjax.compilation_cache import enable_cache
from cdmjax.data import write_table
from cdmjax.errors import InputError
from cdmjax.folders import PathLike, new_file
from cdmjax.inference.engine import cores
from cdmjax.results.progress import Progress
from cdmjax.studies import overview
from cdmjax.studies.batch import template
from cdmjax.studies.definition import Generator, Study, StudySource, read_study
from cdmjax.studies.folder import Folder
from cdmjax.studies.jobs import Job, find_devices, work
from cdmjax.studies.metrics import Metric
from cdmjax.studies.pooling import pool
from cdmjax.studies.schema import spell

_GPU_BATCH = 1000
"""The most replicates in one job on a GPU, so that a killed run loses little."""


def study(
    source: StudySource,
    out: PathLike,
    *,
    replicates: int | None = None,
    only: Mapping[str, object] | None = None,
    shard: tuple[int, int] = (1, 1),
    scheduler: str | None = None,
    device: options.Device | None = None,
    workers: int | None = None,
    batch: int | None = None,
    generator: Generator | None = None,
    metrics: Mapping[str, Metric] | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Run the replicates that `out` lacks, and give the results of all that it then holds.

    Args:
        source: the name of a built-in study, a TOML file, or the same as a dictionary.
        out: the study's folder. One that holds this study is resumed or extended.
        replicates: of each condition, in place of the study's own number.
        only: run just the conditions with these levels.
        shard: (i, n) runs the i-th of n parts, counted from 1.
        scheduler: the address of a running Dask cluster.
        device: "cpu" or "gpu", which is then required. By default a GPU, if JAX finds one.
        workers: the number of processes on a CPU; by default one for each core.
        batch: the most replicates to vectorise. By default none on a CPU, all that fit on a GPU.
        generator: in place of the built-in one, `generator(key, **generate)` gives a `Sample`.
        metrics: further metrics by name: `metric(sample, estimate)` gives a number.
        progress: show a bar in a terminal or a notebook.

    Raises:
        InputError: for a fault in the study, before any work.
    """
    definition = read_study(source, generator, metrics)
    for name, value in ("replicates", replicates), ("workers", workers), ("batch", batch):
        if value is not None:
            options.check_count(name, value, 1)
    if not 1 <= shard[0] <= shard[1]:
        raise InputError(f"--shard takes i/n with i from 1 to n, not {shard[0]}/{shard[1]}.")
    if device is not None:
        options.check_choice("device", device, options.Device)
    published = overview.read_published(definition.published) if definition.published else None
    cells = definition.only(only or {})
    for cell in cells:
        levels = ", ".join(f"{name}={spell(level)}" for name, level in cell.labels.items())
        template(cell, f"The study ({levels})" if levels else "The study")
    total = replicates or definition.replicates
    on_cpu = device != "gpu" if scheduler else find_devices(device)[0].platform == "cpu"
    if batch is None and not on_cpu:
        batch = min(-(-total // shard[1]), _GPU_BATCH)

    with _executor(scheduler, None if batch else workers or cores()) as (executor, width):
        folder = Folder.claim(out, definition.configuration)
        wanted = []
        for offset, cell in enumerate(definition.cells):
            if any(cell is chosen for chosen in cells):
                ours = range(1 + (shard[0] - 1 + offset) % shard[1], total + 1, shard[1])
                wanted.append((cell, sorted(set(ours).difference(folder.done(cell)))))
        jobs = (
            Job(cell, part, definition.metrics, definition.own_metrics, device, batch)
            for cell, left in wanted
            for part in itertools.batched(left, batch or 1)
        )
        with Progress(shown=progress) as bar:
            bar.begin("Replicates", sum(len(left) for _, left in wanted))
            for job, records in _completed(executor, jobs, width):
                for replicate, record in zip(job.replicates, records, strict=True):
                    folder.write(job.cell, replicate, record)
                bar.advance(len(records))
    return _write_results(folder, definition, published)


@contextmanager
def _executor(scheduler: str | None, workers: int | None) -> Iterator[tuple[Executor, int]]:
    """Give an executor, and how many jobs to keep submitted. With no `workers`, a thread here."""
    if scheduler is None:
        local = ThreadPoolExecutor(1) if workers is None else _processes(workers)
        try:
            yield local, 2 * (workers or 1)
        finally:
            local.shutdown(**({"kill_workers": True} if workers else {"cancel_futures": True}))
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install cdmjax with its 'dask' extra.") from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        client.register_worker_callbacks(enable_cache)
        # Workers may join later, so the queue is not sized to those there are.
        yield client.get_executor(pure=False), 4096


def _processes(workers: int) -> Any:
    """Start workers with one XLA thread each. Threads that share XLA's pool are a third slower."""
    from loky import ProcessPoolExecutor

    # The timeout ends workers whose parent was killed.
    settings = {"PJRT_NPROC": "1", "OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
    return ProcessPoolExecutor(workers, timeout=20, initializer=enable_cache, env=settings)


def _completed(
    executor: Executor, jobs: Iterator[Job], width: int
) -> Iterator[tuple[Job, list[pd.DataFrame]]]:
    running: dict[Future[list[pd.DataFrame]], Job] = {}
    while True:
        for job in itertools.islice(jobs, width - len(running)):
            running[executor.submit(work, job)] = job
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def _write_results(
    folder: Folder, definition: Study, published: pd.DataFrame | None
) -> pd.DataFrame:
    """Pool every record. If other shards add some meanwhile, pool again: the last one is whole."""
    results, pooled = pd.DataFrame(), 0
    while (there := sum(len(folder.done(cell)) for cell in definition.cells)) > pooled:
        pooled = there
        results, parameters = pool(folder, definition.cells)
        comparison = overview.compare(results, published)
        for name, table in (
            ("results", results),
            ("parameters", parameters),
            ("overview", comparison),
        ):
            with new_file(folder.path / f"{name}.csv") as draft:
                write_table(table, draft)
        with new_file(folder.path / "overview.md") as draft:
            draft.write_text(overview.markdown(comparison), encoding="utf-8")
        with new_file(folder.path / "overview.png") as draft:
            overview.plot(comparison, draft)
    return results
