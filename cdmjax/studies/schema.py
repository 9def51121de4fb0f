"""Checked reading of a study's tables, in which a value may depend on the factors."""

import difflib
import numbers
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from cdmjax import options
from cdmjax.errors import InputError

type Level = int | float | str | bool
type Condition = dict[str, Level]

_REQUIRED: Any = object()


def spell(level: object) -> str:
    """Write a level as TOML and `--only` do."""
    return str(level).lower() if isinstance(level, bool) else str(level)


def resolve(value: Any, condition: Condition, used: set[str], place: str) -> Any:
    """Fill in "{factor}" texts and `by` tables, and note in `used` which factors they name."""
    if isinstance(value, str):
        for name, level in condition.items():
            if (field := f"{{{name}}}") in value:
                used.add(name)
                if value == field:
                    return level
                value = value.replace(field, spell(level))
        if "{" in value:
            raise InputError(f"{place} is '{value}', which names no factor.")
        return value
    if isinstance(value, list | tuple | np.ndarray):
        return [
            resolve(part, condition, used, place) for part in np.asarray(value, object).tolist()
        ]
    if not isinstance(value, Mapping):
        return value.item() if isinstance(value, np.generic) else value
    if "by" not in value:
        return {k: resolve(part, condition, used, f"{place}.{k}") for k, part in value.items()}
    factor = value["by"]
    if not isinstance(factor, str) or factor not in condition:
        raise InputError(f"{place} goes by '{factor}', which is not a factor.")
    used.add(factor)
    cases, level = {spell(key): part for key, part in value.items()}, spell(condition[factor])
    if level not in cases:
        raise InputError(f"{place} has no value for {factor} = {level}.")
    return resolve(cases[level], condition, used, place)


@dataclass(frozen=True)
class Section:
    """A table whose keys have been checked, with readers that name the key at fault."""

    values: Mapping[str, Any]
    place: str

    @classmethod
    def of(cls, values: Any, place: str, keys: Collection[str]) -> "Section":
        """Refuse anything but a table with some of the given keys."""
        if not isinstance(values, Mapping):
            raise InputError(f"{place} is a table, not {values!r}.")
        for key in values:
            if key not in keys:
                near = difflib.get_close_matches(str(key), keys, n=1)
                hint = f"Did you mean '{near[0]}'?" if near else f"Its keys are {', '.join(keys)}."
                raise InputError(f"{place} has no key '{key}'. {hint}")
        return cls(values, place)

    def get(self, key: str, default: Any = _REQUIRED) -> Any:
        """Give a value as it stands."""
        if key not in self.values and default is _REQUIRED:
            raise InputError(f"{self.place} needs the key '{key}'.")
        return self.values.get(key, default)

    def error(self, key: str, wanted: str) -> InputError:
        """Say what a key takes."""
        return InputError(f"{self.place}: {key} takes {wanted}, not {self.values.get(key)!r}.")

    def count(self, key: str, least: int, default: Any = _REQUIRED) -> int:
        """Give a whole number."""
        options.check_count(f"{self.place}: {key}", self.get(key, default), least)
        return int(self.get(key, default))

    def choice(self, key: str, choices: Any, default: str) -> str:
        """Give one of the values of a `Literal`."""
        options.check_choice(f"{self.place}: {key}", self.get(key, default), choices)
        return str(self.get(key, default))

    def flag(self, key: str, *, default: bool) -> bool:
        """Give true or false."""
        if not isinstance(value := self.get(key, default), bool):
            raise self.error(key, "true or false")
        return value

    def chance(self, key: str, default: float) -> float:
        """Give a probability below 1."""
        value = self.get(key, default)
        if not isinstance(value, numbers.Real) or not 0 <= float(value) < 1:
            raise self.error(key, "a chance from 0 to below 1")
        return float(value)

    def numbers(self, key: str, wanted: str, default: Any = _REQUIRED) -> Float[np.ndarray, "..."]:
        """Give a rectangular array of finite numbers."""
        value = self.get(key, default)
        try:
            return np.asarray_chkfinite(value, float)
        except (TypeError, ValueError):
            raise self.error(key, wanted) from None
