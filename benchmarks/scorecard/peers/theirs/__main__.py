"""Answers one request: a pickle that holds a module's name and the arguments of its `answer`."""

import pickle
import sys
from importlib import import_module
from pathlib import Path

exchange = Path(sys.argv[1])
module, arguments = pickle.loads(exchange.read_bytes())
exchange.write_bytes(pickle.dumps(import_module(f"{__package__}.{module}").answer(*arguments)))
