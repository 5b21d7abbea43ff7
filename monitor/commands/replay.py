"""`replay`: the engine, on files."""

from pathlib import Path

import click


@click.command()
@click.option("-c", "--config", "path", type=click.Path(path_type=Path), help="The config file.")
@click.option("--json", "as_json", is_flag=True, help="Print every reading, one to a line.")
@click.option("--incidents", is_flag=True, help="With --json, print the incidents instead.")
@click.option(
    "--fail-on",
    type=click.Choice(["page", "ticket"]),
    help="Exit with 3 if there was an incident that grave, or graver.",
)
@click.option(
    "--html",
    type=click.Path(path_type=Path, dir_okay=False, writable=True),
    help="Also write a self-contained report to this file.",
)
@click.option("--every", metavar="DURATION", help="Between readings.  [default: shortest window]")
@click.option("--horizon", metavar="DURATION", help="For separate outcomes, without a config.")
@click.argument("events", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
def replay(
    path: Path | None,
    as_json: bool,
    incidents: bool,
    fail_on: str | None,
    html: Path | None,
    every: str | None,
    horizon: str | None,
    events: tuple[Path, ...],
) -> None:
    """Run the engine over files of events, and tell their incidents.

    EVENTS are JSON Lines, CSV, TSV or Parquet files, in any row order; - is standard input.
    """
    import sys
    from contextlib import ExitStack, closing

    import msgspec

    from monitor.catalog import Catalog
    from monitor.config import load_config, parse_config
    from monitor.engine import Engine
    from monitor.join import Join
    from monitor.logs import set_up_logs
    from monitor.outputs.incidents.document import document_of
    from monitor.outputs.postmortem import Postmortem
    from monitor.outputs.postmortem.remarks import loose_ends, summary
    from monitor.outputs.postmortem.terminal import recap_lines
    from monitor.outputs.progress import progress_bar
    from monitor.replay import Replay
    from monitor.sources.baselines import given_baselines
    from monitor.sources.files import FileStream
    from monitor.sources.files.names import Recoder
    from monitor.times import format_duration, parse_duration

    if path and horizon:
        raise click.UsageError("with a config, set `horizon` there")
    if html and not html.parent.is_dir():
        raise click.BadParameter(f"there is no folder {html.parent}", param_hint="--html")
    if html and html.resolve() in [one.resolve() for one in (*events, path) if one]:
        raise click.BadParameter("it would replace one of the inputs", param_hint="--html")
    config = load_config(path) if path else parse_config({"defaults": {"horizon": horizon}})
    try:
        interval = parse_duration(every) if every else min(config.windows)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--every") from None
    if not interval or interval % config.step:
        step = format_duration(config.step)
        raise click.BadParameter(f"it must be a multiple of `step` ({step})", param_hint="--every")
    set_up_logs()
    with ExitStack() as stack:
        with progress_bar("Reading") as show:
            stream = stack.enter_context(
                FileStream(events, config, infer_classes=not path, on_progress=show)
            )
        catalog = Catalog(stream.catalog.config)
        recoder = Recoder(stream.catalog, catalog)
        engine = Engine(
            catalog, stack.enter_context(closing(Join(catalog))), given_baselines(catalog)
        )
        log, encoder = engine.evaluator.incidents.all, msgspec.json.Encoder()
        postmortem = Postmortem(engine.snapshot, log, charted=bool(html))
        told = bool(html) or not as_json
        with progress_bar("Replaying") as show:
            for readings in Replay(engine, interval, recoder).run(stream):
                show(stream.progress)
                if told:
                    postmortem.see(readings, engine.clock)
                if as_json and not incidents:
                    click.echo(encoder.encode_lines(readings.rows()), nl=False)

        join, attempts = engine.ingest.join, engine.evaluator.learner.attempts
        totals = summary(engine.ingest.events, join.totals, join.waiting_outcomes)
        rejects = [*stream.reject_summary, *recoder.summary()]
        remarks = list(loose_ends(engine.snapshot(), attempts))
        recaps = postmortem.recaps(attempts) if told else []
        if not as_json:
            click.echo("\n".join(recap_lines(recaps)))
        elif incidents:
            for incident in sorted(log(), key=lambda one: one.start):
                click.echo(document_of(incident, engine.config).to_json().encode())
        click.echo("\n".join([totals, *rejects, *remarks]), err=True)
        if html:
            from monitor.outputs.web.render import write_report

            write_report(html, recaps=recaps, totals=totals, rejects=rejects, remarks=remarks)
        if fail_on and any(one.severity in ("page", fail_on) for one in log()):
            sys.exit(3)
