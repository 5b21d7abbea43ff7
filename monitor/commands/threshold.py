"""`threshold`: which threshold to move to."""

from pathlib import Path
from typing import Any

import click

_FILE = click.Path(path_type=Path, allow_dash=True)


@click.command()
@click.argument("file", type=_FILE)
@click.option("--precision", type=float, help="The precision to reach, with the most recall.")
@click.option("--capacity", type=float, help="The flags that can be reviewed in a day.")
@click.option("--false-alarm-cost", type=float, help="With --miss-cost: the cheapest threshold.")
@click.option("--miss-cost", type=float)
@click.option("--prevalence", type=float, help="Today's share of positives.")
@click.option("--per-day", type=float, help="Predictions a day.  [default: from the times]")
@click.option("--curve", is_flag=True, help="Also give the precision-recall curve.")
@click.option("--confirm", type=_FILE, help="Confirm on this file, not on half of FILE.")
@click.option("-c", "--config", "path", type=_FILE, help="For field names and classes.")
@click.option("--model", help="The model whose rows to use.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def threshold(
    file: Path,
    confirm: Path | None,
    path: Path | None,
    model: str | None,
    as_json: bool,
    **wanted: Any,
) -> None:
    """Advise a threshold, from a FILE of scored, labelled cases."""
    import json

    from pydantic import ValidationError

    from monitor.config import load_config
    from monitor.logs import set_up_logs
    from monitor.outputs.advice import advice_lines
    from monitor.readings.advice import Goal
    from monitor.sources.cases import advise_from_files

    try:
        goal = Goal(**wanted)
    except ValidationError as error:
        fault = error.errors()[0]
        option = "".join(f"--{name}: ".replace("_", "-") for name in fault["loc"])
        raise click.UsageError(option + fault["msg"].removeprefix("Value error, ")) from None
    set_up_logs()
    advice = advise_from_files(file, confirm, load_config(path) if path else None, model, goal)
    click.echo(json.dumps(advice) if as_json else "\n".join(advice_lines(goal, advice)))
