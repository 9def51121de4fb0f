"""The progress bar of a fit or a study."""

from typing import Self

from rich import progress
from rich.console import Console


class Progress:
    """One bar on standard error, which starts again with each stage and leaves no trace."""

    def __init__(self, *, shown: bool) -> None:
        console = Console(stderr=True)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not (shown and (console.is_terminal or console.is_jupyter)),
        )
        self._task = self._bar.add_task("", total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def begin(self, stage: str, total: int | None) -> None:
        """Show a new stage."""
        self._bar.reset(self._task, description=stage, total=total)

    def advance(self, steps: int) -> None:
        """Move the bar."""
        self._bar.advance(self._task, steps)
