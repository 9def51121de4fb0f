"""`cdmjax simulate`."""

__lazy_modules__ = [
    "jax",
    "numpy",
    "cdmjax.compilation_cache",
    "cdmjax.simulation.files",
    "cdmjax.simulation.population",
]

from typing import Annotated, Literal

import jax
import numpy as np
from typer import Option, Typer

from cdmjax import options
from cdmjax.cli.shared import Out, Overwrite, Seed
from cdmjax.compilation_cache import enable_cache
from cdmjax.errors import InputError
from cdmjax.folders import new_folder
from cdmjax.simulation.files import FILES, write
from cdmjax.simulation.population import Population

MAX_LEARNERS = 2_000_000

app = Typer(no_args_is_help=True, help="Simulate data.", rich_markup_mode=None)


@app.command()
def dynamic(
    learners: Annotated[int, Option(help="The number of learners.")],
    items: Annotated[Literal["6", "18", "30"], Option(help="The number of items at each time.")],
    density: Annotated[Literal["sparse", "dense"], Option(help="Which of the paper's Q.")],
    out: Out,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Simulate the design of Ma et al.: three attributes, three times and six covariates."""
    options.check_count("learners", learners, 1)
    options.check_count("seed", seed, 0)
    if learners > MAX_LEARNERS:
        raise InputError(f"At most {MAX_LEARNERS:,} learners can be simulated.")
    enable_cache()
    with new_folder(out, FILES, overwrite=overwrite) as folder:
        # A child of the seed, so that a fit with the same seed shares no stream with its data.
        words = np.random.SeedSequence(seed).spawn(1)[0].generate_state(2)
        key = jax.random.wrap_key_data(jax.device_put(words))
        write(Population.of_paper(learners, int(items), density).draw(key), folder)
    print(f"Wrote {', '.join(FILES)} to {out}.")
