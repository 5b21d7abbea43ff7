"""An interval or a regular join, and counts by minute. Python only submits it to the JVM."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

from pyflink.common import Configuration
from pyflink.table import EnvironmentSettings, TableEnvironment

jar, join, folder, address, *inputs = sys.argv[1:]
os.environ["JVM_ARGS"] = "-Xms10g -Xmx10g -XX:+UseParallelGC"
SETTINGS = {
    "pipeline.jars": Path(jar).as_uri(),
    "parallelism.default": "1",
    "pipeline.object-reuse": "true",
    "state.backend.type": "hashmap",
    "execution.checkpointing.interval": "30 s",
    "execution.checkpointing.dir": Path(folder).as_uri(),
    "table.local-time-zone": "UTC",
    "restart-strategy.type": "none",
    "rest.address": "127.0.0.1",
    "rest.bind-address": "127.0.0.1",
    "jobmanager.bind-host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
    "taskmanager.host": "127.0.0.1",
    "jobmanager.rpc.address": "127.0.0.1",
}
TABLE = """
CREATE TEMPORARY TABLE {name} (
    id STRING, ts BIGINT, {columns},
    event_time AS TO_TIMESTAMP_LTZ(ts, 3),
    WATERMARK FOR event_time AS event_time - INTERVAL '5' MINUTE
) WITH (
    'connector' = 'kafka',
    'topic' = '{topic}',
    'format' = 'json',
    'properties.bootstrap.servers' = '{address}',
    'properties.group.id' = 'flink',
    'properties.enable.metrics.push' = 'false',
    'properties.max.poll.records' = '10000',
    'scan.startup.mode' = 'earliest-offset',
    'scan.bounded.mode' = 'latest-offset'
)
"""
QUERIES = {
    "interval": """
        WITH joined AS (
            SELECT p.`model`, p.country, p.prediction, o.label, p.event_time
            FROM predictions p JOIN outcomes o ON p.id = o.id
            AND o.event_time BETWEEN p.event_time AND p.event_time + INTERVAL '1' HOUR
        )
        SELECT country, prediction, label, COUNT(*)
        FROM TUMBLE(TABLE joined, DESCRIPTOR(event_time), INTERVAL '1' MINUTE)
        GROUP BY window_start, window_end, `model`, country, prediction, label
    """,
    "regular": """
        SELECT country, prediction, label, COUNT(*)
        FROM predictions p JOIN outcomes o ON p.id = o.id
        GROUP BY p.ts / 60000, `model`, country, prediction, label
    """,
}
if join == "regular":
    SETTINGS |= {
        "table.exec.state.ttl": "1 h",
        "table.exec.mini-batch.enabled": "true",
        "table.exec.mini-batch.allow-latency": "5 s",
        "table.exec.mini-batch.size": "5000",
    }
COLUMNS = {
    "predictions": "`model` STRING, prediction INT, country STRING",
    "outcomes": "label INT",
}

for topics in zip(inputs[::3], inputs[1::3], strict=True):
    configuration = Configuration()
    for key, value in SETTINGS.items():
        configuration.set_string(key, value)
    settings = EnvironmentSettings.new_instance().with_configuration(configuration)
    tables = TableEnvironment.create(settings.in_streaming_mode().build())
    for (name, columns), topic in zip(COLUMNS.items(), topics, strict=True):
        tables.execute_sql(TABLE.format(name=name, columns=columns, topic=topic, address=address))
    # A file takes the results, since fetching rows into Python would be charged to Flink.
    sink = Path(folder, topics[0])
    tables.execute_sql(
        "CREATE TEMPORARY TABLE counts (country STRING, prediction INT, label INT, n BIGINT) "
        f"WITH ('connector' = 'filesystem', 'path' = '{sink.as_uri()}', 'format' = 'debezium-json')"
    )
    job = tables.execute_sql(f"INSERT INTO counts {QUERIES[join]}")
    print("start", flush=True)
    job.wait()
    counts = Counter()
    for part in sink.glob("part-*"):
        for change in map(json.loads, part.read_text().splitlines()):
            *cell, count = (change["after"] or change["before"]).values()
            counts[tuple(cell)] += count if change["after"] else -count
    print("counts", json.dumps([[*cell, count] for cell, count in counts.items()]), flush=True)
