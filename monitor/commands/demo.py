"""`demo`: the daemon, on a simulated stream."""

import click


@click.command()
@click.option("--listen", metavar="HOST:PORT", default="127.0.0.1:9733", show_default=True)
@click.option("--kafka", metavar="ADDRESS", help="Send the stream through this broker.")
@click.option("--produce-only", is_flag=True, help="With --kafka, leave the reading to `run`.")
@click.option("--print-config", is_flag=True, help="Print the config for `run`, and stop.")
def demo(listen: str, kafka: str | None, produce_only: bool, print_config: bool) -> None:
    """Run the daemon on a simulated stream.

    Within seconds it shows a steady model, a prior shift, a model change and a broken canary.
    """
    import signal
    import tempfile
    from contextlib import ExitStack

    import yaml

    from monitor.config import parse_config
    from monitor.daemon import run_daemon
    from monitor.logs import set_up_logs
    from monitor.outputs.commentary import Commentary
    from monitor.sources.demo import DemoSource, demo_config
    from monitor.sources.source import Source

    settings = demo_config(kafka or "localhost:9092") | {"listen": listen}
    if print_config:
        click.echo(yaml.safe_dump(settings, sort_keys=False), nl=False)
        return
    if produce_only and not kafka:
        raise click.UsageError("--produce-only needs --kafka")

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        config = parse_config(settings | {"state_dir": folder})
        set_up_logs(config.log_format)
        source: Source = DemoSource()
        if kafka:
            from monitor.sources.demo_producer import producing
            from monitor.sources.kafka import KafkaSource

            click.echo(f"Sending the demo's history to {kafka}", err=True)
            stops = {signal.SIGTERM, signal.SIGINT}
            if produce_only:
                signal.pthread_sigmask(signal.SIG_BLOCK, stops)
            stack.enter_context(producing(kafka))
            if produce_only:
                signal.sigwait(stops)
                return
            source = KafkaSource(config)
        run_daemon(config, source, Commentary(min(config.windows)).on_report)
