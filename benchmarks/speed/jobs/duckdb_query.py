"""Hourly confusion counts from two files, by one query on one thread."""

import json
import sys

import duckdb

QUERY = """
    SELECT country, prediction, label, sum(n)::BIGINT FROM (
        SELECT p.ts // 3600000, model, country, prediction, label, count(*) AS n
        FROM query_table($predictions) p JOIN query_table($outcomes) o
        ON p.id = o.id AND o.ts BETWEEN p.ts AND p.ts + 3600000
        GROUP BY ALL
    ) GROUP BY ALL
"""
predictions, outcomes = (f'"{path}"' for path in sys.argv[1:])
connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
connection.execute("SET enable_progress_bar = false")
rows = connection.execute(QUERY, {"predictions": predictions, "outcomes": outcomes}).fetchall()
print(json.dumps(rows))
