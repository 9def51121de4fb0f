"""Cognitive diagnosis over time, with an unknown Q-matrix, in JAX."""

# Importing the package loads neither JAX nor pandas.
__lazy_modules__ = [
    "cdmjax.data",
    "cdmjax.fitting",
    "cdmjax.results.fit",
    "cdmjax.simulation.population",
    "cdmjax.studies.metrics",
    "cdmjax.studies.replaying",
    "cdmjax.studies.running",
]

from cdmjax.data import Data, read
from cdmjax.errors import InputError
from cdmjax.fitting import fit
from cdmjax.priors import Priors
from cdmjax.results.fit import Fit, load
from cdmjax.simulation.population import Population, Sample
from cdmjax.studies.metrics import Estimate
from cdmjax.studies.replaying import replay
from cdmjax.studies.running import study
from cdmjax.version import VERSION

__version__ = VERSION
__all__ = [
    "Data",
    "Estimate",
    "Fit",
    "InputError",
    "Population",
    "Priors",
    "Sample",
    "fit",
    "load",
    "read",
    "replay",
    "study",
]
