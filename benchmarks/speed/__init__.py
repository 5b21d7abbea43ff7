"""How fast the monitor is, beside its peers and on awkward input. See docs/performance.md."""

import os

# As `monitor.cli` does before numpy loads, since some cases run the engine in this process.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
bytes(31 << 20)
