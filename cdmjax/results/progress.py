"""The progress bar of a fit."""

from types import TracebackType
from typing import Self

from rich import progress
from rich.console import Console

from cdmjax.inference.convergence import Convergence


class FitProgress:
    """One bar on standard error, which starts again with each stage and leaves no trace."""

    def __init__(self, *, shown: bool) -> None:
        console = Console(stderr=True)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not (shown and (console.is_terminal or console.is_jupyter)),
        )
        self._task = self._bar.add_task("", total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._bar.stop()

    def begin(self, stage: str, sweeps: int | None, so_far: Convergence | None) -> None:
        """Show a new stage."""
        if so_far is not None:
            stage += f" longer (R-hat {so_far.max_rhat[0]:.3f}, ESS {so_far.min_ess[0]:.0f})"
        self._bar.reset(self._task, description=stage, total=sweeps)

    def advance(self, sweeps: int) -> None:
        """Move the bar."""
        self._bar.advance(self._task, sweeps)
