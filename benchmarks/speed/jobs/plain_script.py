"""Hourly confusion counts from two JSON Lines files, with the standard library."""

import json
import sys
from collections import Counter
from pathlib import Path


def main(predictions_path, outcomes_path):
    predictions, hourly, totals = {}, Counter(), Counter()
    with Path(predictions_path).open() as lines:
        for line in lines:
            event = json.loads(line)
            predictions[event["id"]] = event["ts"], event["country"], event["prediction"]
    with Path(outcomes_path).open() as lines:
        for line in lines:
            event = json.loads(line)
            if found := predictions.get(event["id"]):
                ts, country, predicted = found
                hourly[ts // 3_600_000, country, predicted, event["label"]] += 1
    for key, count in hourly.items():
        totals[key[1:]] += count
    print(json.dumps([[*cell, count] for cell, count in totals.items()]))


main(*sys.argv[1:])
