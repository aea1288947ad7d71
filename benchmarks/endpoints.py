"""Endpoints from files on disk, beside movement (tracks) and ethoscopy (sleep).

python benchmarks/endpoints.py [--long]

Each tool runs in a separate process. `work` excludes its imports, and `total` includes them.
The cost of a further row is the growth in `work` from the small tracks to the large.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from peers import find_peer
from timing import time_command

FPS = 25
TRACKS = {"24 wells, 2 min": (24, 120), "96 wells, 30 min": (96, 1800)}
LONG = {"96 wells, 6.5 h": (96, 23400)}
NIGHTS = {
    "96 wells, 3 days in minutes": (96, 3 * 1440, 60),
    "96 wells, 1 day in seconds": (96, 86400, 1),
}


def write_tracks(directory: Path, wells: int, seconds: int) -> None:
    from danioflow.core.recording import Arena, RecordingInfo
    from danioflow.io.store import (
        ACTIVITY_SCHEMA,
        TRACKS_SCHEMA,
        read_chunks,
        write_chunks,
        write_json,
    )
    from danioflow.motion.activity import calibrate_movement, compute_burst_duration
    from danioflow.motion.track_arrays import TrackArrays

    names, rng = tuple(map(str, range(wells))), np.random.default_rng(0)

    def iter_chunks() -> Iterator[pa.Table]:
        for first in range(0, seconds * FPS, 10_000):
            frames = np.arange(first, min(first + 10_000, seconds * FPS))
            darting = np.repeat(rng.random((wells, len(frames) // 5)) < 0.2, 5, axis=1)
            x, y = 2 * np.sin(np.cumsum(darting * rng.normal(0, 0.2, (2, *darting.shape)), axis=2))
            animal, frame = np.repeat(np.arange(wells), len(frames)), np.tile(frames, wells)
            yield TrackArrays(animal, frame, frame / FPS, x.ravel(), y.ravel(), frame < 0).to_table(
                names
            )

    arenas = tuple(Arena(name, "circle", 0, 0, 3.2) for name in names)
    info = RecordingInfo("video", names, seconds, FPS, "mm", arenas=arenas)
    write_chunks(directory / "tracks", iter_chunks(), TRACKS_SCHEMA)
    info = calibrate_movement(read_chunks(directory / "tracks"), info)
    activity = compute_burst_duration(read_chunks(directory / "tracks"), info)
    write_chunks(directory / "activity", activity, ACTIVITY_SCHEMA)
    write_json(directory / "info", info)


def write_nights(directory: Path, wells: int, bins: int, bin_s: int) -> None:
    from danioflow.core.recording import RecordingInfo
    from danioflow.io.store import ACTIVITY_SCHEMA, write_chunks, write_json
    from danioflow.motion.track_arrays import create_animal_column

    names, rng = tuple(map(str, range(wells))), np.random.default_rng(0)
    awake = np.repeat(rng.random(wells * bins * bin_s // 180) < 0.6, 180 // bin_s)
    level = awake * rng.poisson(bin_s**0.5, len(awake)) / 10
    animal, step = np.divmod(np.arange(len(awake)), bins)
    columns = [create_animal_column(animal, names), step * bin_s, np.full(len(step), bin_s), level]
    write_chunks(
        directory / "activity", [pa.table(columns, ACTIVITY_SCHEMA.names)], ACTIVITY_SCHEMA
    )
    unit = f"s of middur per {bin_s} s"
    write_json(
        directory / "info", RecordingInfo("", names, bins * bin_s, activity_unit=unit, bin_s=bin_s)
    )


def run_danioflow(directory: Path) -> Iterator[object]:
    """Measure every endpoint, in every phase. Each tool yields once its imports are done."""
    import danioflow.motion.wells  # noqa: F401
    from danioflow.core.recording import RecordingInfo
    from danioflow.endpoints.measure import measure_endpoints
    from danioflow.io.store import read_chunks, read_json
    from danioflow.study.model import Stimulus

    yield None
    info = read_json(directory / "info", RecordingInfo)
    events = [
        Stimulus(info.duration_s * n / 6, ("light_on", "light_off")[n % 2]) for n in range(1, 6)
    ]
    activity, tracks = directory / "activity", directory / "tracks"
    result = measure_endpoints(read_chunks(activity), lambda: read_chunks(tracks), info, events)
    yield result.values["distance" if info.length_unit else "sleep"].mean()


def run_movement(directory: Path) -> Iterator[object]:
    """Measure distance, speed and time active, over the entire recording."""
    from movement.io.load_poses import from_numpy
    from movement.kinematics import compute_path_length, compute_speed

    yield None
    table = pd.read_parquet(
        directory / "tracks", columns=["animal", "frame", "x", "y"], read_dictionary=["animal"]
    )
    positions = np.empty((table["frame"].max() + 1, 2, 1, table["animal"].nunique()))
    positions[table["frame"], :, 0, table["animal"].cat.codes] = table[["x", "y"]]
    position = from_numpy(positions, fps=FPS).position
    speed = compute_speed(position)
    _ = speed.mean("time"), (speed > 0).mean("time")
    yield compute_path_length(position).mean().item()


def run_ethoscopy(directory: Path) -> Iterator[object]:
    """Measure sleep alone, over the entire recording."""
    import ethoscopy

    yield None
    table = pd.read_parquet(directory / "activity")
    data = pd.DataFrame({"id": table["animal"], "t": table["start_s"].astype(int)})
    data = data.assign(moving=table["activity"] > 0).set_index("id")
    behaviour = ethoscopy.behavpy(data, pd.DataFrame(index=data.index.unique()), check=True)
    bin_s = int(table["width_s"].iloc[0])
    scored = behaviour.sleep_contiguous(time_window_length=bin_s, min_time_immobile=60)
    yield 60 * scored["asleep"].mean()


def compare_tools(title: str, directory: Path, peer: str, python: Path | None) -> dict[str, float]:
    """Print each tool's fastest run, and return its `work`. Tracks get three interleaved runs."""
    tools = {"danioflow": sys.executable} | ({peer: python} if peer and python else {})
    runs: dict[str, list] = {name: [] for name in tools}
    for _ in range(3 if peer == "movement" else 1):
        for name, program in tools.items():
            total = time_command([program, __file__, "--run", name, str(directory)])
            runs[name].append((*map(float, (directory / "result").read_text().split()), total))
    print(title)
    for name, timings in runs.items():
        work_s, mean, total = min(timings)
        print(
            f"  {name:10} mean {mean:.6g}, work {work_s:.2f} CPU s, total {total.cpu_s:.2f} CPU s, "
            f"{total.wall_s:.1f} s, {total.peak_mb:.0f} MB",
            flush=True,
        )
    return {name: min(timings)[0] for name, timings in runs.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="also 56 million rows, with no peer")
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        steps = globals()[f"run_{options.run[0]}"](Path(options.run[1]))
        next(steps)
        start, mean = time.process_time(), next(steps)
        Path(options.run[1], "result").write_text(f"{time.process_time() - start} {mean}")
        sys.exit()
    python = find_peer("movement", "bin/python")
    with tempfile.TemporaryDirectory() as scratch:
        work = []
        for title, size in (TRACKS | LONG if options.long else TRACKS).items():
            write_tracks(Path(scratch), *size)
            work.append(
                compare_tools(title, Path(scratch), "" if title in LONG else "movement", python)
            )
        if python:
            danioflow_s, movement_s = (
                work[1][name] - work[0][name] for name in ("danioflow", "movement")
            )
            print(f"For each further row, {movement_s / danioflow_s:.1f} times as fast as movement")
        for title, size in NIGHTS.items():
            write_nights(Path(scratch), *size)
            compare_tools(title, Path(scratch), "ethoscopy", python)
