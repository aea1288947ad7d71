"""What the workflow itself costs: start-up, a trivial job, planning, and many recordings.

python benchmarks/workflow.py [--recordings 1000]
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from peers import DANIOFLOW
from timing import Timing, time_command

from danioflow.core.plates import STANDARD_PLATES

WELLS = STANDARD_PLATES["plate24"].wells
IDLE = """
import pandas, pyarrow
from danioflow.runner.job import run_job
with run_job(snakemake):
    pass
"""


def write_study(directory: Path, count: int) -> None:
    """Writes only the exports that are not there yet."""
    (directory / "config").mkdir(parents=True, exist_ok=True)
    names = [f"plate{number}" for number in range(count)]
    rows = pd.DataFrame({"animal": np.repeat(WELLS, 40), "start_s": np.tile(range(40), 24)})
    for seed, name in enumerate(names):
        if not (directory / f"{name}.csv").exists():
            activity = np.random.default_rng(seed).poisson(0.7, len(rows))
            rows.assign(activity=activity).to_csv(directory / f"{name}.csv", index=False)
    sheet = pd.DataFrame({"recording": names, "arena": "plate24"})
    sheet = sheet.assign(path=sheet["recording"] + ".csv", line=np.resize(["wt", "ko"], count))
    sheet.to_csv(directory / "recordings.csv", index=False)
    (directory / "events.csv").write_text("time_s,stimulus\n5,light_off\n")
    (directory / "config/config.yaml").write_text(
        "recordings: recordings.csv\nevents: events.csv\nresponse: {lines: {compare: line}}\n"
    )


def print_timing(label: str, timing: Timing) -> None:
    print(
        f"{label:52} {timing.cpu_s:8.2f} CPU s {timing.wall_s:8.2f} s {timing.peak_mb:6.0f} MB",
        flush=True,
    )


def time_fastest(command: list[str], directory: Path, repeats: int = 7) -> Timing:
    return min(time_command(command, str(directory)) for _ in range(repeats))


def time_trivial_job(directory: Path) -> None:
    """Jobs as Snakemake starts them, on a recording so small that start-up is all there is."""
    write_study(directory, 2)
    target = "results/response/lines/windows.parquet"
    subprocess.run([DANIOFLOW, "run", target, "--skip-script-cleanup", "-q", "all"], cwd=directory)
    baseline = time_fastest([sys.executable, "-c", "import pandas, pyarrow"], directory)
    print_timing("import pandas, pyarrow", baseline)
    script = next((directory / ".snakemake/scripts").glob("*.import_export.py"))
    idle = directory / "idle.py"
    idle.write_text(script.read_text().partition("from danioflow")[0] + IDLE)
    for label, path in {"a job that only loads them": idle, "a job that imports": script}.items():
        job = time_fastest([sys.executable, str(path)], directory)
        print_timing(f"{label}: {job.cpu_s / baseline.cpu_s:.2f} times that", job)
    runs = []
    for count in (10, 60):
        write_study(directory / "forked", count)
        runs.append(
            time_fastest([DANIOFLOW, "run", "activity", "--forceall"], directory / "forked", 2)
        )
    job = Timing((runs[1].cpu_s - runs[0].cpu_s) / 50, (runs[1].wall_s - runs[0].wall_s) / 50)
    print_timing(f"that job in danioflow run: {job.cpu_s / baseline.cpu_s:.2f} times", job)
    print_timing("danioflow --help", time_fastest([DANIOFLOW, "--help"], directory))
    print_timing("danioflow check, 2 recordings", time_fastest([DANIOFLOW, "check"], directory, 2))
    print_timing(
        "danioflow run, with nothing to do", time_fastest([DANIOFLOW, "run", target], directory, 2)
    )


def time_many_recordings(directory: Path, max_count: int) -> None:
    for count in (max_count // 100, max_count // 10, max_count):
        write_study(directory, count)
        print_timing(
            f"planning {count} recordings",
            time_fastest([DANIOFLOW, "run", "-nq", "all"], directory, 1),
        )
    print_timing(
        f"checking {max_count} recordings", time_fastest([DANIOFLOW, "check"], directory, 1)
    )
    print_timing(
        f"running {max_count} recordings to the report",
        time_fastest([DANIOFLOW, "run"], directory, 1),
    )
    print_timing("again, with nothing to do", time_fastest([DANIOFLOW, "run"], directory, 1))
    write_study(directory, max_count + 1)
    before = {path: path.stat().st_mtime_ns for path in directory.glob("results/activity/*")}
    print_timing("again, with one more recording", time_fastest([DANIOFLOW, "run"], directory, 1))
    again = sum(path.stat().st_mtime_ns != mtime for path, mtime in before.items())
    print(f"{again} of the earlier recordings were imported again")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=1000, help="0 leaves that part out")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # as Snakemake sets it for a job
    with TemporaryDirectory() as scratch:
        time_trivial_job(Path(scratch, "small"))
        if options.recordings:
            time_many_recordings(Path(scratch, "large"), options.recordings)
