import subprocess
import sys

BARRAGE = """
import os, signal, threading
from monitor.daemon import stop_signal

def send():
    for _ in range(20_000):
        os.kill(os.getpid(), signal.SIGTERM)

signal.signal(signal.SIGTERM, lambda *_: None)
with stop_signal() as stopping:
    assert not stopping()
    sender = threading.Thread(target=send)
    sender.start()
    while sender.is_alive():
        pass
    assert stopping()
"""


def test_stop_signals_in_quick_succession_do_not_hang():
    assert subprocess.run([sys.executable, "-c", BARRAGE], timeout=60, check=False).returncode == 0
