"""Gather the subcommands, and turn bad input into one message."""

import sys
from typing import Annotated

import typer

from cdmjax.cli import fit, simulate, study
from cdmjax.errors import InputError
from cdmjax.version import VERSION

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(fit.fit)
app.command()(study.study)
app.command()(study.replay)
app.add_typer(simulate.app, name="simulate")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cdmjax {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Cognitive diagnosis over time, with an unknown Q-matrix."""


def main() -> None:
    """Run the command. Bad input exits with status 2, and a failure of the system with 1."""
    try:
        app(prog_name="cdmjax")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
