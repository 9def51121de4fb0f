"""Identify a user's generator or metric, so that a study does not resume with an edited one."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import partial
from typing import Any

import numpy as np

from cdmjax.studies.cells import digest


def fingerprint(function: Callable[..., Any]) -> str:
    """Hash a function's code, with the data and the functions of its own module that it reads."""
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{name}, version {digest(_contents(function, ())):016x}"


def _contents(value: Any, within: tuple[int, ...]) -> Any:
    """Give JSON values for what is the same in every process, and `None` for the rest."""
    if isinstance(value, int | float | str):
        return value
    if id(value) in within or isinstance(value, type) or inspect.ismodule(value):
        return None
    if hasattr(value, "__array__"):
        return str(np.asarray(value).tolist())
    return [_contents(part, (*within, id(value))) for part in _parts(value)]


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return [[str(key), value[key]] for key in sorted(value, key=str)]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    function = inspect.unwrap(value) if callable(value) else None
    if inspect.isfunction(function):
        outer = inspect.getclosurevars(function)
        ours = {
            name: part
            for name, part in outer.globals.items()
            if not inspect.isroutine(part) or part.__module__ == function.__module__
        }
        defaults = function.__defaults__, function.__kwdefaults__
        return [_source(function), defaults, outer.nonlocals, ours]
    if callable(value) or is_dataclass(value):
        return [vars(type(value)).get("__call__"), getattr(value, "__dict__", None)]
    return []


def _source(function: Callable[..., Any]) -> str:
    try:
        return inspect.getsource(function)
    except OSError:  # made by `exec`
        return function.__qualname__
