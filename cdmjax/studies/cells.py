"""A cell of a study: one condition's generating model, and one model to fit to its data."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from cdmjax import options
from cdmjax.errors import InputError
from cdmjax.models.assemble import Specification
from cdmjax.priors import Priors
from cdmjax.simulation import paper
from cdmjax.simulation.population import Population, Sample, parse_q
from cdmjax.studies.schema import Condition, Section

_GENERATE = (
    *("learners", "q", "items", "initial", "gain", "loss"),
    *("guess", "slip", "missing", "tie_items"),
)
_FIT = (
    *("name", "q", "attributes", "covariates", "structure", "loss", "tie_items", "tie_q"),
    *("priors", "chains", "warmup", "draws", "thin"),
)
_Q = 'one text for each time, with a word of 0 and 1 for each item, such as ["10 01 11"]'


@dataclass(frozen=True)
class Fitted:
    """A model to fit, and the length of its chains."""

    name: str
    q: Literal["known", "unknown"] | Int[np.ndarray, "#times items attributes"]
    attributes: int | None
    """For an unknown Q; by default the true number."""
    covariates: bool
    tie_q: bool
    specification: Specification
    chains: int
    warmup: int
    """The sweeps of the search for Q count towards it."""
    draws: int
    thin: int


@dataclass(frozen=True)
class Cell:
    """What all replicates of one row of the results share."""

    labels: Condition
    """The factors' levels, and the name of the fit where a study has several."""
    source: Population | Callable[[PRNGKeyArray], Sample]
    fitted: Fitted
    seed: int
    generate: str
    """The generating table as text. Cells that share it are fitted to the same data."""

    def data_seed(self, replicate: int) -> np.random.SeedSequence:
        """Give the seed of a replicate's data."""
        return np.random.SeedSequence([self.seed, digest(self.generate), replicate])

    def chain_seed(self, replicate: int) -> np.random.SeedSequence:
        """Give the seed of a replicate's chains."""
        return np.random.SeedSequence([self.seed, digest(self.labels), replicate])


def digest(value: Any) -> int:
    """Hash a JSON value, the same in every process."""
    return int.from_bytes(hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:8])


def read_population(values: Any, place: str) -> Population:
    """Read a `[generate]` table."""
    table = Section.of(values, place, _GENERATE)
    q = _read_q(table, "01", f"{_Q}, or one of the paper's: {', '.join(paper.Q)}")
    q = q[:, np.arange(table.count("items", 1, q.shape[1])) % q.shape[1]]
    attributes = q.shape[-1]
    wanted = f"{attributes} rows, one for each attribute: an intercept, then any slopes"
    initial = _coefficients(table, "initial", wanted, paper.INITIAL)
    if initial.ndim != 2 or len(initial) != attributes or not initial.size:
        raise table.error("initial", wanted)
    wanted = "a table of the shape of 'initial' for each time after the first"
    gain = _coefficients(table, "gain", wanted, paper.GAIN, np.empty((0, *initial.shape)))
    if gain.shape[1:] != initial.shape or len(q) not in (1, len(gain) + 1):
        raise table.error("gain", wanted)
    loss = table.numbers("loss", "the shape of 'gain'") if "loss" in table.values else None
    if loss is not None and loss.shape != gain.shape:
        raise table.error("loss", "the shape of 'gain'")
    guess, slip = (_range(table, name) for name in ("guess", "slip"))
    if guess[1] + slip[1] >= 1:
        raise InputError(f"{place}: guess and slip must always sum to less than 1.")
    return Population(
        table.count("learners", 1),
        np.broadcast_to(q, (len(gain) + 1, *q.shape[1:])),
        initial,
        gain,
        loss,
        guess,
        slip,
        table.chance("missing", 0.0),
        table.flag("tie_items", default=False),
    )


def read_fitted(values: Any, place: str) -> Fitted:
    """Read a `[fit]` table."""
    table = Section.of(values, place, _FIT)
    q = table.get("q", "unknown")
    if q not in ("known", "unknown"):
        q = _read_q(table, "01?", f'"known", "unknown", or {_Q}, where ? is a cell to estimate')
    if "attributes" in table.values and table.get("q", "unknown") != "unknown":
        raise InputError(f"{place}: 'attributes' goes only with q = \"unknown\".")
    names = [field.name for field in fields(Priors)]
    given = Section.of(table.get("priors", {}), f"{place}.priors", names).values
    try:
        priors = Priors(**given)
    except InputError as error:
        raise InputError(f"{place}.priors: {error}") from None
    tie_items = table.flag("tie_items", default=False)
    structure = table.choice("structure", Literal["independent", "saturated"], "independent")
    return Fitted(
        str(table.get("name", "fit")),
        q,
        table.count("attributes", 1) if "attributes" in table.values else None,
        table.flag("covariates", default=True),
        table.flag("tie_q", default=False) or tie_items,
        Specification(structure, table.choice("loss", options.Loss, "soft"), tie_items, priors),
        table.count("chains", 1, options.CHAINS),
        table.count("warmup", 0, 2000),
        table.count("draws", options.LEAST_DRAWS, 1000),
        table.count("thin", 1, 1),
    )


def _read_q(table: Section, symbols: str, wanted: str) -> Int[np.ndarray, "#times items K"]:
    texts = table.get("q")
    texts = paper.Q.get(texts, [texts]) if isinstance(texts, str) else texts
    try:
        q = parse_q(texts)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise table.error("q", wanted) from None
    if q.ndim != 3 or ("?" not in symbols and (q < 0).any()):
        raise table.error("q", wanted)
    if not q.any(axis=2).all():
        time, item = np.argwhere(~q.any(axis=2))[0] + 1
        raise InputError(f"{table.place}: in q, item {item} of time {time} needs no attribute.")
    return q


def _coefficients(
    table: Section, key: str, wanted: str, of_paper: Any, *default: Any
) -> Float[np.ndarray, "..."]:
    if table.values.get(key) == "paper":
        return np.array(of_paper)
    return table.numbers(key, f'"paper", or {wanted}', *default)


def _range(table: Section, key: str) -> tuple[float, float]:
    wanted = "a chance, or the two ends of a range"
    ends = table.numbers(key, wanted, getattr(Population, key)).ravel()
    if len(ends) not in (1, 2) or not 0 <= ends[0] <= ends[-1] < 1:
        raise table.error(key, wanted)
    return float(ends[0]), float(ends[-1])
