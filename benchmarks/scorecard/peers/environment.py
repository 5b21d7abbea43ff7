"""The peers' virtual environment, made on first use, since their pins clash with ours."""

import os
import pickle
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).parents[3]
_FOLDER = ROOT / ".cache" / "peers"
_PYTHON = _FOLDER / "bin" / "python"
_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_SETTINGS = {
    "NML_DISABLE_USAGE_LOGGING": "1",
    "DO_NOT_TRACK": "1",
    "ITERATIVE_DO_NOT_TRACK": "1",
    "OMP_NUM_THREADS": "1",
    "PYTHONWARNINGS": "ignore",
}


def ask(module, *arguments):
    """The result of `theirs.<module>.answer(*arguments)`."""
    _install()
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "exchange.pickle"
        exchange.write_bytes(pickle.dumps((module, arguments)))
        command = [_PYTHON, "-m", f"{__package__}.theirs", exchange]
        subprocess.run(command, cwd=ROOT, env=os.environ | _SETTINGS, stdout=sys.stderr, check=True)
        return pickle.loads(exchange.read_bytes())


def _install():
    installed, wanted = _FOLDER / _REQUIREMENTS.name, _REQUIREMENTS.read_text()
    if not (installed.exists() and installed.read_text() == wanted):
        print(f"Installing the peers into {_FOLDER}", file=sys.stderr)
        venv.create(_FOLDER, symlinks=True, with_pip=True)
        subprocess.run([_PYTHON, "-m", "pip", "install", "-q", "-r", _REQUIREMENTS], check=True)
        installed.write_text(wanted)
