import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

ROOT = Path(__file__).parent.parent


@pytest.fixture
def samples():
    return ROOT / "sample_data"


@pytest.fixture
def shared():
    """Finds a file among the benchmark data beside the checkout, or skips the test."""

    def find(name):
        path = ROOT.parent / "shared" / name
        if not path.exists():
            pytest.skip(f"{name} is not beside the checkout")
        return path

    return find


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder, and checks its exit status."""
    from featsel.cli.main import featsel

    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=None, status=0):
        result = CliRunner().invoke(featsel, [str(each) for each in arguments], stdin, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    return run


@pytest.fixture
def spawn(tmp_path):
    """Starts a command as its own process, for tests of pipes and signals."""

    started = []

    def start(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path, **options}
        started.append(subprocess.Popen([sys.executable, "-m", "featsel", *map(str, arguments)], **options))
        return started[-1]

    # A background job ignores SIGINT, and its children would inherit that.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield start
    signal.signal(signal.SIGINT, handler)
    for process in started:
        process.kill()
