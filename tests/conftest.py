import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The directory of real recordings beside the checkout. Tests that use it skip without it."""
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("../shared is absent")
    return directory


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files into a new study directory, which is the current one. `|` stands for a tab."""
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, text in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text).lstrip("\n").replace("|", "\t"), "utf-8")

    return write_files


@pytest.fixture
def danioflow(tmp_path):
    """Runs the command line in the study directory, and returns all that it printed."""

    def run_cli(*arguments, fails=False, env=None):
        command = [str(Path(sys.executable).with_name("danioflow")), *arguments]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=env)
        output = process.stdout + process.stderr
        assert bool(process.returncode) == fails, output
        assert "Traceback" not in output
        return output

    return run_cli
