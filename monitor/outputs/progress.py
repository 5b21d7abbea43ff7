"""A progress bar on stderr, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

_PATIENCE = 1.0


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. The bar appears after a second."""
    started = time.monotonic()
    update: Callable[..., None] | None = None

    def show(done: float) -> None:
        nonlocal update
        if not update and sys.stderr.isatty() and time.monotonic() - started > _PATIENCE:
            from rich.console import Console
            from rich.progress import Progress

            # Results scroll above the bar only if they share its terminal.
            console, shared = Console(stderr=True, soft_wrap=True), sys.stdout.isatty()
            bar = stack.enter_context(
                Progress(console=console, transient=True, redirect_stdout=shared)
            )
            task = bar.add_task(title, total=1)
            update = partial(bar.update, task)
        if update:
            update(completed=done)

    with ExitStack() as stack:
        yield show
