"""python -m benchmarks.scorecard.peers [delay | label_free] [--data FOLDER]"""

from pathlib import Path

import click

from benchmarks.scorecard.peers import delay, label_free


@click.command()
@click.argument("part", required=False, type=click.Choice(["delay", "label_free"]))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with bank_marketing.csv.gz and letter.csv.gz.",
)
def main(part, data):
    """Compare the monitor with River, NannyML, Evidently and QuaPy."""
    if part != "label_free":
        delay.main()
    if part != "delay":
        label_free.main(data)


main()
