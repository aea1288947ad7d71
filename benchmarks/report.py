"""The cost of quality control, and of opening the report of 100 recordings in a browser."""

import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from peers import DANIOFLOW, report_skipped
from timing import time_call, time_command

from danioflow.core.plates import STANDARD_PLATES
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TRACKS_SCHEMA
from danioflow.motion.track_arrays import create_animal_column
from danioflow.quality.tracks import check_tracks

WELLS = STANDARD_PLATES["plate96"].wells
FRAMES = 10_000  # in a chunk
RECORDINGS = 100


def simulate_chunks(frames: int) -> pa.Table:
    """Larvae that move in a third of their frames, frame after frame as a tracker writes them."""
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 0.05, (2, frames, 96)) * (rng.random((frames, 96)) < 1 / 3)
    x, y = (
        3 * np.sin(steps.cumsum(axis=1)) + 9 * np.array(np.divmod(range(96), 12))[::-1, None]
    ).reshape(2, -1)
    frame, animal = np.divmod(np.arange(frames * 96), 96)
    columns = [create_animal_column(animal, WELLS), frame, frame / 25, x, y, np.zeros(len(x), bool)]
    return pa.table(columns, names=TRACKS_SCHEMA.names[:-1])  # without heading


def time_long_tracks(chunks: int) -> None:
    first, info = (
        simulate_chunks(FRAMES),
        RecordingInfo("tracks", tuple(WELLS), chunks * FRAMES / 25, 25, "mm"),
    )

    def shift_chunk(number: int) -> pa.Table:
        frame = first["frame"].to_numpy() + number * FRAMES
        return first.set_column(1, "frame", [frame]).set_column(2, "time_s", [frame / 25])

    timing = time_call(lambda: check_tracks(map(shift_chunk, range(chunks)), info, 0.0), 1)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"Checks of {chunks * len(first):,} positions: {timing.cpu_s:.1f} CPU s, {peak_mb:.0f} MB"
    )


def build_large_study(directory: Path) -> None:
    """Run a study of copies of one recording, and time the steps that join them."""
    run = [DANIOFLOW, "run", "--cores", "1"]
    names = [f"plate{number:03}" for number in range(RECORDINGS)]

    tracks = simulate_chunks(500).to_pandas().drop(columns="uncertain")
    tracks.to_csv(directory / f"{names[0]}.csv", index=False)
    pd.DataFrame({"well": WELLS, "dose": [0, 1, 3, 10] * 24}).to_csv(
        directory / "map.csv", index=False
    )
    (directory / "config").mkdir()
    (directory / "config/config.yaml").write_text("recordings: recordings.csv\ndose: {main: {}}\n")
    for name in names[1:]:
        shutil.copy(directory / f"{names[0]}.csv", directory / f"{name}.csv")
    paths = [f"{name}.csv" for name in names]
    sheet = {"recording": names, "path": paths, "arena": "plate96", "plate_map": "map.csv"}
    pd.DataFrame(sheet).to_csv(directory / "recordings.csv", index=False)
    subprocess.run(run, cwd=directory, check=True, capture_output=True)
    study_rules = ["quality_study", "endpoints_table", "dose_select", "dose_tests"]
    timing = time_command([*run, "--forcerun", *study_rules], str(directory))
    print(f"Joining {RECORDINGS} recordings: {timing.cpu_s:.0f} CPU s, {timing.peak_mb:.0f} MB")


def open_report(page_path: Path) -> None:
    if not (chromium := shutil.which("chromium")):
        report_skipped("opening the report, as chromium is not installed")
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        wall_s = time_call(lambda: page.goto(page_path.as_uri()), 1).wall_s
        metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
    size_mb, cpu_s = page_path.stat().st_size / 1e6, metrics["TaskDuration"]
    print(f"The report, {size_mb:.1f} MB, opens in {cpu_s:.2f} CPU s ({wall_s:.2f} s wall)")


if __name__ == "__main__":
    for chunks in (1, 58):
        time_long_tracks(chunks)
    with tempfile.TemporaryDirectory() as name:
        build_large_study(Path(name))
        open_report(Path(name, "results/report.html"))
