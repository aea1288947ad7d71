import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

TARGETS = ["activity", "results/response/main/response.pdf"]
RUN = [str(Path(sys.executable).with_name("danioflow")), "run", *TARGETS]
TRACKED = Path("results/tracking/filmed.parquet")


def delete_outputs():
    for directory in ("results", "logs", ".snakemake"):
        shutil.rmtree(directory, ignore_errors=True)


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_a_killed_run_is_finished_by_the_next(small_study, danioflow, digests, kills):
    inputs, start = digests("data"), time.monotonic()
    danioflow("run", *TARGETS)
    duration_s, expected, rng = time.monotonic() - start, digests(), random.Random(1)
    for kill in range(kills):
        delete_outputs()
        run = subprocess.Popen(RUN, start_new_session=True, stderr=subprocess.DEVNULL)
        time.sleep(rng.uniform(0.1, 0.9) * duration_s)
        # Every other time, the jobs are left running.
        (os.kill if kill % 2 else os.killpg)(run.pid, signal.SIGKILL)
        run.wait()
        danioflow("run", *TARGETS)
        assert digests() == expected
    assert digests("data") == inputs


def test_two_runs_at_once_run_in_sequence(small_study, danioflow, digests):
    runs = [subprocess.Popen(RUN, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    output = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert output.count("Another run holds the lock") == output.count("Nothing to be done") == 1
    expected = digests()
    danioflow("run", *TARGETS, "--forceall", "--cores", "1")
    assert digests() == expected


@pytest.mark.parametrize(
    "free_kb", [120, *(pytest.param(kb, marks=pytest.mark.slow) for kb in (0, 20, 60, 180))]
)
def test_a_run_that_filled_the_disk_is_finished_once_there_is_space(
    small_study, danioflow, digests, tmp_path, free_kb
):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("no mount namespace here")
    script = f"""
        mkdir disk && mount -t tmpfs -o size=8m tmpfs disk || exit 1
        cp -r config data *.tsv disk && cd disk
        head -c $(($(df --output=avail . | tail -1) - {free_kb}))K /dev/zero > ballast
        "$@" 2> ../failed.txt && exit 2
        rm ballast
        "$@" && cp -r results ../recovered
    """
    process = subprocess.run([*private, "bash", "-c", script, "-", *RUN], capture_output=True)
    assert process.returncode == 0, process.stderr
    assert "space" in Path("failed.txt").read_text()
    danioflow("run", *TARGETS)
    assert digests("recovered") == digests()


def test_a_bad_recording_is_named_and_blocks_no_other(small_study, danioflow):
    Path("data/exported.csv").write_text("nothing,that\nwe,know\n")
    output = danioflow("run", *TARGETS, fails=True)
    assert "Error in import export exported: data/exported.csv" in output
    assert "(log: logs/recordings/exported/import.log)" in output
    assert "Snakefile" not in output
    assert ".smk" not in output
    assert Path("results/activity/filmed.parquet").exists()


def test_a_failed_step_removes_the_results_that_depended_on_it(small_study, danioflow, write):
    danioflow("run", TARGETS[1])
    write({"events.tsv": "recording|time_s|stimulus\nexported|900|light_off"})
    for _ in range(2):
        danioflow("run", TARGETS[1], "--config", "seed=1", fails=True)
        assert not Path(TARGETS[1]).exists()


def test_a_video_is_tracked_again_only_if_its_bytes_change(small_study, danioflow, tmp_path):
    danioflow("run", "tracks")
    copy = tmp_path / "moved on"
    names = [path.name for path in tmp_path.iterdir()]
    copy.mkdir()
    subprocess.run(["cp", "-r", *names, copy], check=True)  # with new dates
    video, tracked = copy / "data/filmed.mp4", (copy / TRACKED).stat().st_mtime_ns
    video.touch()
    danioflow("run", "tracks", "--directory", copy)
    assert (copy / TRACKED).stat().st_mtime_ns == tracked

    video.write_bytes(video.read_bytes().replace(b"Lavf", b"lavf"))
    os.utime(video, (1e9, 1e9))
    danioflow("run", "tracks", "--directory", copy)
    assert (copy / TRACKED).stat().st_mtime_ns > tracked
