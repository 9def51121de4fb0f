"""The priors, as a user sets them."""

import math
from dataclasses import dataclass, fields

from cdmjax.errors import InputError

type Pair = tuple[float, float]

_BETAS = ("guess", "slip", "density")


@dataclass(frozen=True)
class Priors:
    """Every prior of the model. The defaults are those of Ma et al., with a flat prior on θ.

    `guess`, `slip` and `density` (θ, the chance that a blank cell of Q is 1) are the two shapes
    of a Beta. `profiles` is the Dirichlet concentration of each class under the saturated
    structure. The rest are the mean and the standard deviation of a normal, on the logit scale.
    """

    guess: Pair = (1.0, 1.0)
    slip: Pair = (1.0, 1.0)
    density: Pair = (1.0, 1.0)
    profiles: float = 1.0
    initial_intercept: Pair = (0.0, 1.0)
    initial_slope: Pair = (0.0, 1.0)
    gain_intercept: Pair = (0.0, 1.0)
    gain_slope: Pair = (0.0, 1.0)
    loss_intercept: Pair = (-2.0, 1.0)
    loss_slope: Pair = (0.0, 1.0)

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            given = getattr(self, name)
            lowest: tuple[float, ...]
            if name == "profiles":
                wanted, lowest = "one number above zero", (0.0,)
            elif name in _BETAS:
                wanted, lowest = "two Beta shapes above zero", (0.0, 0.0)
            else:
                wanted, lowest = "a mean and a standard deviation above zero", (-math.inf, 0.0)
            try:
                values = tuple(map(float, (given,) if name == "profiles" else given))
                valid = all(low < x < math.inf for low, x in zip(lowest, values, strict=True))
            except (TypeError, ValueError):
                valid = False
            if not valid:
                raise InputError(f"The prior '{name}' takes {wanted}, not {given!r}.")
            object.__setattr__(self, name, values[0] if name == "profiles" else values)
