import json
import re
import subprocess
import sys

SCRIPT = """
import logging, sys
from monitor.logs import set_up_logs
set_up_logs(sys.argv[1])
logging.getLogger("monitor.decode").info("bad event: %s", "a\\nERROR forged\\x1b[2J")
logging.getLogger("kafka.conn").error("raw request")
"""


def logged(log_format):
    command = [sys.executable, "-c", SCRIPT, log_format]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()


def test_text_from_an_event_stays_on_its_line():
    (line,) = logged("text")
    assert re.fullmatch(r"[\d-]+T[\d:.]+Z INFO +bad event: a\\nERROR forged\\x1b\[2J", line)


def test_json_logs_are_one_object_a_line():
    (entry,) = map(json.loads, logged("json"))
    assert (entry["level"], entry["message"]) == ("info", "bad event: a\nERROR forged\x1b[2J")
