"""Writes the generated files: `python -m deploy.generate --help`."""

from pathlib import Path

import click

from deploy.generate import files
from deploy.generate.rules import Site


@click.command(context_settings={"show_default": True})
@click.option("--job", default=Site.job, help="The Prometheus job that scrapes the monitor.")
@click.option("--page-url", default=Site.page_url, help="Where people reach the monitor's page.")
@click.option("--runbook-url", default=Site.runbook_url, help="Where people read the runbook.")
@click.option("--datasource-uid", default=Site.datasource_uid, help="For Grafana's alert rules.")
@click.option("--out", type=Path, default=Path(__file__).parents[1], show_default="deploy")
def main(out: Path, **site: str) -> None:
    """Write the Prometheus rules, the Grafana alert rules and the dashboard."""
    for name, text in files(Site(**site)).items():
        path = out / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        click.echo(path)


main()
