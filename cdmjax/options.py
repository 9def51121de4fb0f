"""The choices of a fit, which the library and the command share, and their checks."""

import numbers
from typing import Any, Literal, get_args

from cdmjax.errors import InputError

# Plain aliases, since Typer does not look inside a `type` statement.
MeasurementName = Literal["dina"]
StructureName = Literal["saturated", "independent", "higher-order"]
Loss = Literal["soft", "none"]
Method = Literal["mcmc"]
Device = Literal["cpu", "gpu"]

CHAINS = 4
WARMUP = 500
LEAST_DRAWS = 10


def check_choice(name: str, value: object, choices: Any) -> None:
    """Refuse a value that is not among those of a `Literal`."""
    if value not in get_args(choices):
        raise InputError(f"{name} is one of {', '.join(get_args(choices))}, not {value!r}.")


def check_count(name: str, value: object, least: int) -> None:
    """Refuse a value that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} is a whole number of at least {least}, not {value!r}.")
