"""`cdmjax study` and `cdmjax replay`."""

__lazy_modules__ = [
    "cdmjax.compilation_cache",
    "cdmjax.simulation.files",
    "cdmjax.studies.replaying",
    "cdmjax.studies.running",
]

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cdmjax import options
from cdmjax.cli.shared import Out, pairs
from cdmjax.compilation_cache import enable_cache
from cdmjax.errors import InputError
from cdmjax.folders import check_target, new_folder
from cdmjax.simulation.files import write
from cdmjax.studies.replaying import replay as replay_one
from cdmjax.studies.running import study as run_study

Only = Annotated[
    list[str] | None, Option(metavar="FACTOR=LEVEL,...", help="The conditions with these levels.")
]


def study(
    source: Annotated[
        str, Argument(help="dynamic, dynamic-known-q, dynamic-priors, or a TOML file.")
    ],
    out: Out,
    replicates: Annotated[
        int | None, Option(help="Of each condition, in place of the study's own number.")
    ] = None,
    only: Only = None,
    shard: Annotated[str, Option(metavar="I/N", help="Run part I of N, counted from 1.")] = "1/1",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    device: Annotated[
        options.Device | None,
        Option(help="Require this device. By default a GPU, if there is one."),
    ] = None,
    workers: Annotated[
        int | None, Option(help="Processes on a CPU. By default, one a core.")
    ] = None,
    batch: Annotated[
        int | None, Option(help="The most replicates to vectorise. By default, by the device.")
    ] = None,
) -> None:
    """Run a simulation study. Run it again to resume or extend it."""
    part, _, parts = shard.partition("/")
    if not (part.isdecimal() and parts.isdecimal()):
        raise InputError(f"--shard takes i/n, such as 2/10, not '{shard}'.")
    enable_cache()
    began = time.perf_counter()
    results = run_study(
        source,
        out,
        replicates=replicates,
        only=_levels(only),
        shard=(int(part), int(parts)),
        scheduler=scheduler,
        device=device,
        workers=workers,
        batch=batch,
    )
    if results.empty:
        print("This shard has no replicates to run.")
        return
    counts = results[results["quantity"] == "fit"].groupby("metric")["value"].sum()
    print(
        f"{(out / 'overview.md').read_text(encoding='utf-8')}\n"
        f"Replicates in {out}: {counts['replicates']:.0f}. Unconverged, and kept in the averages: "
        f"{counts['unconverged']:.0f}. This run took {time.perf_counter() - began:.0f} s."
    )


def replay(
    folder: Annotated[Path, Argument(help="The folder of a study.")],
    replicate: Annotated[int, Option(help="The replicate's number, from 1.")],
    out: Out,
    only: Only = None,
) -> None:
    """Run one replicate of a study again, and write its data, its truth and its fit."""
    check_target(out, (), overwrite=False)
    enable_cache()
    sample, fit = replay_one(folder, replicate, only=_levels(only))
    with new_folder(out, (), overwrite=False) as draft:
        write(sample, draft)
        fit.save(draft / "fit")
    print(f"{fit}\nWrote the data to {out}, and the fit to {out / 'fit'}.")


def _levels(only: list[str] | None) -> dict[str, str]:
    return pairs("--only", [pair for text in only or () for pair in text.split(",")])
