"""The product as a user installs it, run outside the checkout."""

import subprocess
import sys
import sysconfig
import urllib.request
import venv
from pathlib import Path

import pytest

from tests.support.kafka import free_port

ROOT = Path(__file__).parents[1]


def run(*command):
    subprocess.run(command, check=True, capture_output=True)


def wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_runs_the_demo_and_serves_its_page(tmp_path, source):
    # The dependencies are borrowed, to save minutes; the editable install is not among them.
    venv.create(tmp_path / "env")
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = "install", "--no-deps", "--no-build-isolation", "--ignore-installed"
    run(tmp_path / "env/bin/python", "-m", "pip", *install, source(tmp_path))

    address = f"127.0.0.1:{free_port()}"
    line = [tmp_path / "env/bin/precision-monitor", "demo", "--listen", address]
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert any("model_change" in said for said in demo.stdout)
            with urllib.request.urlopen(f"http://{address}/model?name=abuse") as page:
                assert b"Precision" in page.read()
        finally:
            demo.terminate()
    assert (site / "monitor/cli.py").exists()
