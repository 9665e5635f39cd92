"""A progress bar on standard error, where that is a terminal."""

import os
import sys
import time
from typing import TYPE_CHECKING, Self

import minicolumn
from minicolumn import hide_passwords
from minicolumn_cli.terminal import printable

if TYPE_CHECKING:
    import rich.progress

_STEPS = 10**6  # of a whole bar


class Bar:
    """A progress callback for a `with` block. It remembers how far each source got."""

    def __init__(self, noun: str = "rows", beside_results: bool = False) -> None:
        self.noun = noun
        self.done: dict[str, int] = {}
        # Results that stream to the same terminal are their own sign of progress.
        self._visible = sys.stderr.isatty() and not (beside_results and sys.stdout.isatty())
        self._display: rich.progress.Progress | None = None
        self._task: rich.progress.TaskID | None = None
        self._began = self._updated = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._display.stop()

    def __call__(self, progress: minicolumn.Progress) -> None:
        if new := progress.source not in self.done:
            self._began = self._updated
        self._updated = time.monotonic()
        self.done[progress.source] = progress.rows
        is_done_at_once = self._display is None and progress.fraction == 1 and len(self.done) == 1
        if not self._visible or is_done_at_once:
            return
        if self._display is None:
            self._display = _start_display()
        steps = round(_STEPS * (progress.fraction or 0))
        if new and self._task is not None:
            self._display.remove_task(self._task)
        if new or self._task is None:
            # A resumed file starts part of the way in, which must not count as speed.
            source = hide_passwords(progress.source)
            name = printable(os.path.basename(source))[-20:]  # all of the line fits 80 columns
            total = None if progress.fraction is None else _STEPS
            self._task = self._display.add_task(name, total=total, completed=steps, count="")
        speed = progress.rows / max(self._updated - self._began, 1e-6)
        self._display.update(
            self._task, completed=steps, count=f"{progress.rows:,} {self.noun}, {speed:,.0f}/s"
        )


def _start_display() -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[count]},"),
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    display.start()
    return display
