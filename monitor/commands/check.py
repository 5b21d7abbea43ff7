"""`check`: what the daemon would make of a config and its topics."""

from pathlib import Path

import click


@click.command()
@click.option(
    "-c",
    "--config",
    "path",
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The config file.",
)
@click.option(
    "--events",
    type=click.IntRange(100, 5_000_000),
    default=300_000,
    show_default=True,
    help="About how many records to read from each topic.",
)
@click.option("--offline", is_flag=True, help="Check the config and baselines, and not Kafka.")
def check(path: Path, events: int, offline: bool) -> None:
    """Try the config on a sample from Kafka. Changes nothing."""
    from monitor.check import inspect
    from monitor.config import load_config
    from monitor.errors import InputError
    from monitor.logs import set_up_logs

    set_up_logs()
    levels = []
    for title, remarks in inspect(load_config(path), None if offline else events):
        click.echo("\n".join([title, *map(str, remarks), ""]))
        levels += [remark.level for remark in remarks]
    if "error" in levels:
        raise InputError(f"{path} does not fit the events; see the errors above")
    click.echo(f"Errors: 0. Warnings: {levels.count('warning')}.")
