"""How fast the monitor is, beside its peers and on awkward input. See docs/performance.md."""

import os

# As the command does, before numpy loads: some cases run the engine in this process.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
