"""The plumbing that the benchmarks share."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def run(write):
    main = 'if __name__ == "__main__":\n    '
    write(
        {
            "benchmarks/broken.py": main + "raise SystemExit(3)",
            "benchmarks/lonely.py": main + "import peers; print(peers.find_peer('absent', 'bin'))",
            "benchmarks/paired.py": main + "import peers; print(peers.find_peer('there', 'b*'))",
            "benchmarks/paired_calibration.py": main + "print('calibrated')",
            ".peers/there/bin": "",
        }
    )
    for name in ("run.py", "peers.py"):
        shutil.copy(BENCHMARKS / name, "benchmarks")
    command = [sys.executable, "benchmarks/run.py"]
    return lambda *words: subprocess.run([*command, *words], capture_output=True, text=True)


def test_a_run_continues_after_a_failure_and_a_missing_peer_and_reports_both(run):
    process = run("benchmarks")
    output, summary = process.stdout.split("## Summary")
    assert process.returncode == 1
    assert str(Path(".peers/there/bin")) in output
    assert [line.partition(",")[0] for line in summary.strip().splitlines()] == [
        "broken.py: FAILED with status 3",
        "lonely.py: done",
        "  Left out: the peer absent",
        "paired.py: done",
    ]


def test_names_select_scripts(run):
    assert run("benchmarks", "lonely").returncode == 0
    assert "calibrated" in run("calibration", "paired").stdout
    assert "choose from paired" in run("calibration", "lonely").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")
def test_a_commands_peak_memory_is_its_own():
    time_command = runpy.run_path(str(BENCHMARKS / "timing.py"))["time_command"]
    ballast = b"x" * 200 * 2**20
    timing = time_command([sys.executable, "-Sc", "print(len(b'x' * 50 * 2**20))"])
    assert 50 < timing.peak_mb < 80 < len(ballast) / 2**20
    with pytest.raises(subprocess.CalledProcessError, match="status 3"):
        time_command([sys.executable, "-Sc", "raise SystemExit(3)"])
