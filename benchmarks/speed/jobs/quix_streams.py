"""An as-of join, a regrouping and a tumbling window."""

import json
import sys
import uuid
from datetime import timedelta

from quixstreams import Application

folder, address, predictions_topic, outcomes_topic, total = sys.argv[1:]
QUIET = {"enable.metrics.push": False}
app = Application(
    address,
    consumer_group=f"quix-{uuid.uuid4().hex[:8]}",
    auto_offset_reset="earliest",
    state_dir=folder,
    use_changelog_topics=False,
    loglevel="WARNING",
    consumer_extra_config=QUIET,
    producer_extra_config=QUIET,
)
windows, left = {}, int(total)


def cell(outcome, prediction):
    key = prediction["model"], prediction["country"], prediction["prediction"], outcome["label"]
    return {"cell": "{} {} {} {}".format(*key), "ts": prediction["ts"]}


def show(window, key, timestamp, headers):
    global left
    windows[key, window["start"]] = window["value"]
    left -= 1
    if not left:
        app.stop()


predictions = app.dataframe(app.topic(predictions_topic))
outcomes = app.dataframe(app.topic(outcomes_topic))
(
    outcomes.join_asof(predictions, on_merge=cell, grace_ms=timedelta(hours=1))
    .group_by("cell")
    .set_timestamp(lambda case, *_: case["ts"])
    .tumbling_window(timedelta(minutes=1), grace_ms=timedelta(hours=1))
    .count()
    .current()
    .update(show, metadata=True)
)
print("start", flush=True)
app.run()
rows = [(*key.split()[1:], count) for (key, _), count in windows.items()]
print("counts", json.dumps([[c, int(p), int(label), n] for c, p, label, n in rows]), flush=True)
