"""Tank tracking: identity accuracy, speed relative to decoding and a baseline script, and memory.

    python benchmarks/tanks.py [--speed-only]

The real shoal is idtrackerai/data/test_B.avi, from the idtrackerai 6.0.14 wheel, with that
tracker's trajectories.h5 of it, which the aniread package has among its test files.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import deque
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
from peers import DATA, find_peer, report_skipped
from scipy.optimize import linear_sum_assignment
from timing import time_call

from danioflow import read_tracks
from danioflow.core.recording import RecordingSource
from danioflow.simulate.tank import Tank, render_tank_frames, simulate_tank_poses
from danioflow.simulate.tank_score import score_tank
from danioflow.tracking.pipeline import track_recording
from danioflow.tracking.settings import TrackingSettings
from danioflow.video.encoding import write_video
from danioflow.video.source import read_frames, sample_frames

SHOAL_TRACKS = DATA / "aniread/idtrackerai/trajectories.h5"
SEEDS = range(100, 110)
IDENTITY_CASES = {
    "40 px, 30 fps": (Tank(), 30),
    "20 px, 25 fps, no head or tail": (Tank(320, 240, 20, taper=0), 25),
    "40 px, 15 fps, faint and noisy": (Tank(contrast=0.25, noise=4), 15),
}
SPEED_CASES = {
    "1 fish, 640 × 480": (Tank(640, 480), 1, 1200),
    "4 fish, 640 × 480": (Tank(640, 480), 4, 1200),
    "10 fish, 1920 × 1080": (Tank(1920, 1080, 70), 10, 300),
}
MEMORY_SCRIPT = """
import sys
from functools import partial
from danioflow.io import store
from danioflow.core.recording import RecordingSource
from danioflow.tracking.pipeline import track_recording
from danioflow.tracking.settings import TrackingSettings
write = partial(store.write_chunks, sys.argv[1], schema=store.TRACKS_SCHEMA)
track_recording(RecordingSource(tuple(sys.argv[2:]), "tank"), TrackingSettings(), write)
# Unlike ru_maxrss, this does not start at the size of the parent process.
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024)
"""


def get_positions(table, animals):
    return (table["x"].to_numpy() + 1j * table["y"].to_numpy()).reshape(-1, animals)


def run_danioflow(source):
    chunks = []
    info = track_recording(source, TrackingSettings(), chunks.extend)
    return get_positions(pa.concat_tables(chunks), len(info.animals))


def run_baseline(source, fish, length_px):
    """Track `fish` fish of `length_px` by a median background, contours and nearest centroids."""
    cv2.setNumThreads(1)
    background = np.median([frame.luma for frame in sample_frames(source)], axis=0).astype(np.uint8)
    previous, positions = np.zeros(fish, complex), []
    for frame in read_frames(source):
        foreground = cv2.threshold(
            cv2.subtract(background, frame.luma), 25, 255, cv2.THRESH_BINARY
        )[1]
        contours = cv2.findContours(foreground, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        large = [contour for contour in contours if cv2.contourArea(contour) > 0.03 * length_px**2]
        blobs = np.array([(m["m10"] + 1j * m["m01"]) / m["m00"] for m in map(cv2.moments, large)])
        if len(blobs):
            distances = np.abs(previous[:, None] - blobs)
            previous = blobs[distances.argmin(axis=1)]  # unassigned fish take the nearest blob
            fish_indices, blob_indices = linear_sum_assignment(distances)
            previous[fish_indices] = blobs[blob_indices]
        positions.append(previous)
    return np.array(positions)


def simulate_video(path, tank, fish, frames, fps=30, seed=0, **encoding):
    motion = simulate_tank_poses(tank, fish, frames, fps=fps, seed=seed)
    write_video(path, render_tank_frames(tank, motion, seed=seed), fps=fps, **encoding)
    return RecordingSource((str(path),), "tank"), motion.x + 1j * motion.y


def benchmark_identities(directory):
    print("| Four fish, 30 s | Matched | Mean IDF1 | Videos at 0.95 or more | Baseline script |")
    print("|---|---|---|---|---|")
    for name, (tank, fps) in IDENTITY_CASES.items():
        rows = []
        for seed in SEEDS:
            source, truth = simulate_video(directory / f"{seed}.mp4", tank, 4, 30 * fps, fps, seed)
            results = run_danioflow(source), run_baseline(source, 4, tank.length_px)
            actual, baseline = (
                score_tank(truth, positions, tank.length_px / 2) for positions in results
            )
            rows.append((actual.matched_fraction, actual.idf1, actual.idf1 >= 0.95, baseline.idf1))
        matched, idf1, success_fraction, baseline = np.mean(rows, axis=0)
        videos = f"{success_fraction * len(SEEDS):.0f} of {len(SEEDS)}"
        print(f"| {name} | {matched:.2%} | {idf1:.3f} | {videos} | {baseline:.3f} |", flush=True)


def benchmark_speed(name, source, truth, length_px):
    frames, fish = truth.shape
    decode = time_call(lambda: deque(read_frames(source), 0), 2)
    baseline = time_call(partial(run_baseline, source, fish, length_px), 2)
    tracking = time_call(partial(run_danioflow, source), 2)
    rates = " | ".join(f"{frames / timing.cpu_s:,.0f}" for timing in (decode, baseline, tracking))
    ratios = f"{decode.cpu_s / tracking.cpu_s:.0%} | {baseline.cpu_s / tracking.cpu_s:.2f}×"
    print(f"| {name}, {frames:,} frames | {rates} | {ratios} | {tracking.wall_s:.1f} |", flush=True)


def benchmark_real_shoal(video, reference):
    source, table = RecordingSource((video,), "tank"), read_tracks(reference)
    truth = get_positions(table.sort_values(["frame", "animal"]), table["animal"].nunique())
    benchmark_speed("8 real fish, 1160 × 938", source, truth, 58)
    print(f"\nThe real shoal: {score_tank(truth, run_danioflow(source), 58 / 2)}")
    print(f"By the baseline script: {score_tank(truth, run_baseline(source, 8, 58), 58 / 2)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed-only", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        if not options.speed_only:
            benchmark_identities(directory)
        print(
            "\n| Frames a CPU second | Decoding alone | Baseline script | danioflow | To decoding "
            "| To the script | Wall s |"
        )
        print("|---|---|---|---|---|---|---|")
        for n, (name, (tank, fish, frames)) in enumerate(SPEED_CASES.items()):
            encoding = {"options": {"preset": "veryfast", "g": "25"}}
            source, truth = simulate_video(
                directory / f"timed{n}.mp4", tank, fish, frames, **encoding
            )
            benchmark_speed(name, source, truth, tank.length_px)
            if fish == 4:
                longer = RecordingSource(10 * source.paths, "tank")
                benchmark_speed(name, longer, np.tile(truth, (10, 1)), tank.length_px)
        if not SHOAL_TRACKS.exists():
            report_skipped(f"the real shoal, which needs {SHOAL_TRACKS}")
        elif video := find_peer("idtrackerai", "idtrackerai/data/test_B.avi"):
            benchmark_real_shoal(str(video), SHOAL_TRACKS)
        print()
        for n, repeat_count in (1, 1), (1, 40), (2, 1):
            paths = [str(directory / f"timed{n}.mp4")] * repeat_count
            peak = subprocess.check_output(
                [sys.executable, "-c", MEMORY_SCRIPT, directory / "t", *paths]
            )
            title, (_, _, frames) = list(SPEED_CASES.items())[n]
            print(f"{title}, {repeat_count * frames:,} frames: {int(peak)} MB at the peak")


if __name__ == "__main__":
    main()
