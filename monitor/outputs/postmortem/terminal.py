"""A replay's result as lines for a terminal."""

from collections.abc import Iterator, Sequence

import click

from monitor.outputs.account.words import printable
from monitor.outputs.incidents.terminal import brief_lines, wrapped
from monitor.outputs.postmortem.recap import Recap


def recap_lines(recaps: Sequence[Recap]) -> Iterator[str]:
    """The incidents come first, so that where each model stands is what stays on the screen."""
    incidents = [account.incident for recap in recaps for account in recap.incidents]
    for incident in sorted(incidents, key=lambda one: one.start):
        yield from [*brief_lines(incident), ""]
    for recap in recaps:
        name = click.style(printable(recap.name), bold=True)
        yield f"{name}: {recap.span}; status at the end: {recap.condition}"
        for text in (recap.findings, recap.figures, *recap.notes):
            yield from wrapped(text, "  ")
