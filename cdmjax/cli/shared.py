"""The options that several subcommands take."""

from pathlib import Path
from typing import Annotated

import typer

from cdmjax.errors import InputError

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in --out.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    """Read the values of an option that takes NAME=VALUE."""
    values = {}
    for text in given or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, not '{text}'.")
        if name in values:
            raise InputError(f"{option} names '{name}' twice.")
        values[name] = value
    return values
