import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from danioflow import snakefile
from danioflow.runner.failures import describe_exit

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture
def export_study(small_study, write):
    write({"recordings.tsv": "recording|path|arena\nexported|data/exported.csv|plate24"})


def inject_on_import(module, statement):
    """Returns an environment in which any process executes `statement` on importing `module`."""
    Path("hooks").mkdir()
    Path("hooks/sitecustomize.py").write_text(
        "import os, signal, sys\n"
        "class Finder:\n"
        "    def find_spec(name, *_):\n"
        f"        if name == {module!r}: {statement}\n"
        "sys.meta_path.insert(0, Finder)\n"
    )
    paths = [str(Path("hooks").resolve()), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


@pytest.mark.skipif(sys.platform != "linux", reason="needs process groups and the fork server")
@pytest.mark.parametrize(
    ("module", "target"),
    [
        pytest.param("typer", "all", id="startup"),
        pytest.param("danioflow.runner.hooks", "all", id="planning"),
        pytest.param("scipy.stats", "all", id="preload"),
        pytest.param("danioflow.motion.finalize", "all", id="forked_job"),
        pytest.param("danioflow.motion.finalize", "activity", id="spawned_job"),
    ],
)
def test_interrupt_prints_one_line(export_study, module, target):
    process = subprocess.run(
        [Path(sys.executable).with_name("danioflow"), "run", target],
        env=inject_on_import(module, "os.killpg(0, signal.SIGINT)"),
        capture_output=True,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        timeout=120,
    )
    lines = [line for line in process.stderr.splitlines() if " steps: " not in line]
    assert [line.partition(".")[0] for line in lines] == ["Interrupted"]
    assert process.returncode == 130


@pytest.mark.parametrize("target", ["activity", "all"])
def test_import_error_in_script_is_reported(export_study, danioflow, target):
    environment = inject_on_import(
        "danioflow.motion.finalize", "raise ImportError('broken library')"
    )
    output = danioflow("run", target, fails=True, env=environment)
    assert "exported: exit status 1: ImportError: broken library" in output
    assert "memory" not in output
    assert "Traceback" in Path("logs/recordings/exported/import.log").read_text()


@pytest.mark.parametrize(
    ("exit_code", "expected"),
    [(127, "exit status 127"), (-11, "SIGSEGV"), (143, "SIGTERM"), (-9, "SIGKILL")],
)
def test_only_sigkill_mentions_memory(exit_code, expected):
    cause = describe_exit(exit_code, "")
    assert expected in cause
    assert ("memory" in cause) == (expected == "SIGKILL")


@pytest.mark.skipif(sys.platform != "linux", reason="file names are always UTF-8 elsewhere")
def test_non_ascii_name_under_ascii_locale(export_study, write, danioflow):
    write(
        {
            "config/config.yaml": "recordings: recordings.tsv",
            "recordings.tsv": "recording|path|arena\nplate é|data/exported.csv|plate24",
        }
    )
    environment = os.environ | ASCII_LOCALE
    danioflow("run", "activity", env=environment)
    assert Path("results/activity/plate é.parquet").exists()

    command = [sys.executable, "-m", "snakemake", "--cores", "1", "--snakefile", snakefile()]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "PYTHONUTF8=1" in process.stderr
    assert "Traceback" not in process.stderr
