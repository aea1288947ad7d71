"""Time and peak memory of each stage after tracking, for 96 wells at 25 fps over 6.5 hours.

    python benchmarks/long_recording.py            tracks of a video: 56 million rows
    python benchmarks/long_recording.py --export   the same rows, imported from a 2 GB table

Simulating such a video takes hours, so a short one is tracked, and the tracker's output is then
replaced by long simulated tracks. Memory is that of the largest process of `danioflow run`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec.structs import replace
from peers import DANIOFLOW
from pyarrow import csv
from timing import time_command

from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TRACKS_SCHEMA, read_json, write_chunks, write_json
from danioflow.motion.track_arrays import TrackArrays
from danioflow.simulate.plate_video import simulate_plate_video

FPS, CHUNK_S = 25, 360
WELLS = get_plate("plate96").wells
RUN = [DANIOFLOW, "run", "--cores", "1", "--quiet", "all"]
STAGES = {
    "Corrections, or import": "results/tracks/long.parquet",
    "Activity": "results/activity/long.parquet",
    "Trajectories figure": "results/qc/long/trajectories.png",
    "Response analysis": "response",
    "The rest of the report": "results/report.html",
}
CONFIG = """\
recordings: config/recordings.tsv
animals: config/animals.tsv
events: config/events.tsv
corrections: config/corrections.tsv
response:
  dark: {compare: genotype, where: {stimulus: light_off}}
"""


def simulate_tracks(seconds, jitter_mm):
    """Yield chunks of larvae that circle their wells in bouts, for a tenth of the time."""
    rng, wells = np.random.default_rng(0), np.arange(len(WELLS))
    centres, angle = 9 * (wells % 12 + 1j * (wells // 12)) + 4.5 + 4.5j, np.zeros(len(WELLS))
    for start_s in range(0, seconds, CHUNK_S):
        bouts = (rng.random((CHUNK_S * FPS // 5, len(WELLS))) < 0.1).repeat(5, axis=0)
        angles = angle + (bouts * rng.uniform(0.1, 0.3, bouts.shape)).cumsum(axis=0)
        angle, positions = angles[-1], (centres + 3 * np.exp(1j * angles)).ravel()
        x, y = positions.real, positions.imag
        if jitter_mm:
            x, y = ((axis + rng.normal(0, jitter_mm, len(axis))).round(3) for axis in (x, y))
        frame = (start_s * FPS + np.arange(len(bouts))).repeat(len(WELLS))
        yield TrackArrays(np.tile(wells, len(bouts)), frame, frame / FPS, x, y, frame < 0).to_table(
            WELLS
        )


def write_study(directory, path, seconds):
    sheets = {
        "recordings": [["recording", "path", "arena", "fps"], ["long", path, "plate96", FPS]],
        "animals": [["recording", "animal", "genotype"]]
        + [["long", well, ("wt", "mutant")[n % 2]] for n, well in enumerate(WELLS)],
        "events": [["time_s", "stimulus"]]
        + [
            [time_s, ("light_off", "light_on")[n % 2]]
            for n, time_s in enumerate(range(60, seconds, 1800))
        ],
        "corrections": [
            ["recording", "action", "animal", "other", "from_s", "to_s"],
            ["long", "swap", "A1", "A2", 100, ""],
            ["long", "blank", "B1", "", 10, 20],
        ],
    }
    (directory / "config").mkdir()
    (directory / "config/config.yaml").write_text(CONFIG)
    for name, rows in sheets.items():
        pd.DataFrame(rows).to_csv(
            directory / f"config/{name}.tsv", sep="\t", header=False, index=False
        )


def create_export_study(directory, seconds):
    write_study(directory, "long.csv", seconds)
    with (directory / "long.csv").open("wb") as file:
        for n, chunk in enumerate(simulate_tracks(seconds, 0.02)):
            table = chunk.select(["animal", "frame", "x", "y"])
            csv.write_csv(table, file, csv.WriteOptions(include_header=n == 0))


def create_video_study(directory, seconds):
    write_study(directory, "long.mp4", seconds)
    activity_table = pd.DataFrame(
        {"animal": WELLS, "start_s": 0.0, "width_s": 2.0, "activity": 0.5}
    )
    simulate_plate_video(directory / "long.mp4", activity_table, arena="plate96", fps=FPS)
    info_path = directory / "results/recordings/long.json"
    events = directory / "config/events.tsv"
    full_schedule = events.read_text()
    events.write_text("time_s\tstimulus\n1\tlight_off\n")  # events after the end are an error
    time_command([*RUN[:2], "results/recordings/long.json", *RUN[2:]], directory)
    events.write_text(full_schedule)
    write_json(
        info_path, replace(read_json(info_path, RecordingInfo), duration_s=seconds, flags={})
    )
    write_chunks(
        directory / "results/tracking/long.parquet", simulate_tracks(seconds, 0), TRACKS_SCHEMA
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export", action="store_true")
    parser.add_argument("--hours", type=float, default=6.5)
    options = parser.parse_args()
    seconds = CHUNK_S * round(options.hours * 3600 / CHUNK_S)
    print(f"{seconds * FPS * len(WELLS):,} rows\n")
    print("| Stage | CPU s | Wall s | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        (create_export_study if options.export else create_video_study)(Path(directory), seconds)
        for stage, target in STAGES.items():
            cpu_s, wall_s, peak_mb = time_command([*RUN[:2], target, *RUN[2:]], directory)
            print(f"| {stage} | {cpu_s:.0f} | {wall_s:.0f} | {peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
