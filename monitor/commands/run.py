"""`run`: the daemon, on Kafka."""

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
def run(path: Path) -> None:
    """Read Kafka and serve /metrics until stopped."""
    from monitor.config import load_config
    from monitor.daemon import run_daemon
    from monitor.logs import set_up_logs
    from monitor.sources.kafka import KafkaSource

    config = load_config(path)
    set_up_logs(config.log_format)
    if config.cluster:
        from monitor.cluster import run_member

        run_member(config)
    else:
        run_daemon(config, KafkaSource(config))
