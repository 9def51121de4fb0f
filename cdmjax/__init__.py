"""Cognitive diagnosis over time, with an unknown Q-matrix, in JAX."""

# Importing the package loads neither JAX nor pandas.
__lazy_modules__ = ["cdmjax.data", "cdmjax.fitting", "cdmjax.results.fit"]

from cdmjax.data import Data, read
from cdmjax.errors import InputError
from cdmjax.fitting import fit
from cdmjax.priors import Priors
from cdmjax.results.fit import Fit, load
from cdmjax.version import VERSION

__version__ = VERSION
__all__ = ["Data", "Fit", "InputError", "Priors", "fit", "load", "read"]
