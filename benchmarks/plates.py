"""Plate tracking: accuracy, speed relative to decoding and to ZebraZoom, and memory.

python benchmarks/plates.py [accuracy] [distractors] [stills] [speed] [cores] [memory]

Every video is freshly simulated. `stills` uses real images; real_clips.py has the real videos.
`memory` tracks 6.5 hours of video, takes some minutes, and runs only when named.
"""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from peers import DANIOFLOW, DATA, find_peer, report_skipped
from timing import Timing, time_call, time_command

from danioflow.core.errors import InputError
from danioflow.core.plates import get_plate
from danioflow.core.recording import Event, RecordingSource
from danioflow.io.store import TRACKS_SCHEMA, write_chunks
from danioflow.simulate.plate_distractors import Distractors, add_distractors
from danioflow.simulate.plate_motion import get_pitch_mm, simulate_plate_poses
from danioflow.simulate.plate_rendering import (
    RenderSettings,
    compute_well_centres_px,
    render_plate_frames,
)
from danioflow.simulate.plate_score import pivot_positions, score_plate
from danioflow.simulate.plate_video import build_true_tracks
from danioflow.tracking.pipeline import track_recording
from danioflow.tracking.settings import TrackingSettings
from danioflow.video.encoding import write_video

SEED = secrets.randbelow(10_000)
CLIP_S = 20
HIGH_RESOLUTION = RenderSettings(px_per_mm=10, noise=3)
CAMERA_ENCODING = {"crf": 18}  # keeps much of the noise, as live encoding does
ARCHIVE_ENCODING = {"options": {"preset": "veryfast"}}  # a far smaller file, which decodes faster
MJPEG_ENCODING = {"codec": "mjpeg"}


def simulate_video(
    path, arena, appearance, *, fps=25, seconds=CLIP_S, seed=SEED, distractors=None, **encoding
):
    """Write a video to `path`, and return its true tracks.

    Larvae move in 15% of frames. It has two static larvae, two empty wells and a light step.
    """
    plate, rng = get_plate(arena), np.random.default_rng(seed)
    wells = rng.permutation(plate.wells)[2:]
    activity_table = pd.MultiIndex.from_product(
        [wells, range(seconds)], names=["animal", "start_s"]
    )
    activity_table = activity_table.to_frame(index=False).assign(width_s=1)
    bouts = (rng.random(len(activity_table)) < 0.6) & ~activity_table["animal"].isin(wells[:2])
    larvae = simulate_plate_poses(
        activity_table.assign(activity=0.25 * bouts),
        plate,
        fps=fps,
        seed=seed,
        body_mm=appearance.body_mm,
    )
    frames = render_plate_frames(
        larvae, appearance, events=[Event(seconds / 2, "light_off")], seed=seed
    )
    if distractors:
        frames = add_distractors(frames, plate, appearance, distractors, seed=seed)
    write_video(path, frames, fps=fps, **encoding)
    return build_true_tracks(larvae, appearance)


def repeat_video(clip: Path, repeat_count: int) -> Path:
    path = clip.with_stem("long")
    with av.open(clip) as source, av.open(path, "w") as output:
        stream = source.streams.video[0]
        target, period = output.add_stream_from_template(stream), round(CLIP_S / stream.time_base)
        for repeat in range(repeat_count):
            source.seek(0)
            for packet in source.demux(stream):
                if packet.size:
                    packet.pts, packet.dts = (
                        packet.pts + repeat * period,
                        packet.dts + repeat * period,
                    )
                    packet.stream = target
                    output.mux(packet)
    return path


def decode_video(path: Path) -> None:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for frame in container.decode(video=0):
            np.frombuffer(frame.planes[0], np.uint8)


def track_to_file(path: Path, arena: str, threads: int = 1) -> Path:
    tracks = path.with_suffix(f".{threads}.parquet")
    write = partial(write_chunks, tracks, schema=TRACKS_SCHEMA)
    track_recording(
        RecordingSource((str(path),), arena), TrackingSettings(), write, threads=threads
    )
    return tracks


def benchmark_accuracy(directory: Path, has_distractors: bool = False) -> None:
    print(
        "| Wells | px/mm | Body, mm | Contrast | Noise | fps | Codec | Within 1 mm | Median, mm "
        "| Distance | Invented positions | Invented mm | False steps |"
    )
    rng, scores = np.random.default_rng(SEED), []
    for case in range(12):
        arena, fps = ("plate24", "plate96")[case % 2], int(rng.choice([5, 10, 15, 25, 30, 60]))
        low, high = (4, 3.2, 0.3, 1, 0.1), (8, 4.8, 0.8, 5, 0.5)
        appearance = RenderSettings(*rng.uniform(low, high).round(2), tilt_deg=rng.uniform(-4, 4))
        codec, path = ("libx264", "libx264", "mjpeg")[case % 3], directory / f"{case}.mov"
        distractors = None
        if has_distractors:
            bubbles, probes, counters = map(
                tuple, rng.choice(get_plate(arena).wells, (3, 2), False)
            )
            distractors = Distractors(
                drifting_bubble_wells=bubbles, probe_wells=probes, counter_wells=counters
            )
        options = {"seed": SEED + case, "distractors": distractors, "codec": codec}
        truth = simulate_video(path, arena, appearance, fps=fps, seconds=8, **options)
        score = score_plate(pd.read_parquet(track_to_file(path, arena)), truth)
        row = (
            "| {} | {} | {} | {} | {} | {} | {} | {:.2%} | {:.3f} | {:.3f} | {} | {:.2f} | {:.3%} |"
        )
        print(row.format(arena[5:], *appearance[:4], fps, codec, *score), flush=True)
        scores.append(score)
    matched, median, distance, false_positions, invented_mm, false_steps = np.transpose(scores)
    print(
        f"Worst of the twelve: {matched.min():.2%} within 1 mm, median {median.max():.3f} mm, "
        f"distance {max(distance - 1, key=abs):+.1%}, {false_positions.max():.0f} positions and "
        f"{invented_mm.max():.2f} mm invented, {false_steps.max():.3%} false steps\n"
    )


def benchmark_stills(directory: Path) -> None:
    """Track each of Marigold's labelled single-well images as a recording of one frame."""
    if not (archive := DATA / "marigold/well_stills.tar.gz").exists():
        report_skipped(f"the stills, which need {archive}")
        return
    shutil.unpack_archive(archive, directory, filter="data")
    outcomes = Counter()
    for path in sorted(directory.glob("*.png")):
        try:
            (actual,) = pd.read_parquet(track_to_file(path, "1x1")).itertuples()
        except InputError:
            outcomes["refused"] += 1
            continue
        (expected,) = pd.read_csv(path.with_suffix(".csv")).itertuples()
        error_px = np.hypot(actual.x - expected.x, actual.y - expected.y)
        outcome = "missing" if np.isnan(error_px) else "right" if error_px < 28 else "wrong"
        outcomes[outcome + ", uncertain" * actual.uncertain] += 1
    print(*(f"{outcome}: {count}" for outcome, count in sorted(outcomes.items())), sep="; ")


def benchmark_speed(directory: Path) -> None:
    zebrazoom = find_peer("zebrazoom", "bin/python")
    print(
        "| Video | Decoding alone | danioflow | To decoding | ZebraZoom | To ZebraZoom "
        "| Wall s (ZebraZoom) | Within 2 mm (ZebraZoom) |"
    )
    for name, arena, encoding, minutes in [
        ("24 wells, H.264", "plate24", CAMERA_ENCODING, 2),
        ("96 wells, H.264", "plate96", CAMERA_ENCODING, 2),
        ("96 wells, MJPEG", "plate96", MJPEG_ENCODING, 2),
        ("96 wells, MJPEG", "plate96", MJPEG_ENCODING, 20),
        ("96 wells, small H.264", "plate96", ARCHIVE_ENCODING, 2),
        ("96 wells, small H.264", "plate96", ARCHIVE_ENCODING, 20),
    ]:
        truth = pivot_positions(
            simulate_video(clip := directory / "clip.mov", arena, HIGH_RESOLUTION, **encoding)
        )
        repeat_count = 60 * minutes // CLIP_S
        path, frames = repeat_video(clip, repeat_count), repeat_count * len(truth)
        track_to_file(clip, arena)  # loads the kernels
        calls = partial(decode_video, path), partial(track_to_file, path, arena)
        decoding, tracking = (time_call(call, 1) for call in calls)
        positions = pivot_positions(pd.read_parquet(path.with_suffix(".1.parquet")))
        rates = f"{frames / decoding.cpu_s:,.0f} | {frames / tracking.cpu_s:,.0f}"
        peer, wall, matched = (
            " | ",
            f"{tracking.wall_s:.1f}",
            f"{compute_matched_fraction(positions, truth):.1%}",
        )
        if zebrazoom and arena == "plate96" and minutes == 2:
            peer_timing, peer_positions = run_zebrazoom(zebrazoom, path, arena)
            peer = f"{frames / peer_timing.cpu_s:,.0f} | {peer_timing.cpu_s / tracking.cpu_s:.1f}×"
            wall += f" ({peer_timing.wall_s:.1f})"
            matched += f" ({compute_matched_fraction(peer_positions, truth):.1%})"
        print(
            f"| {name}, {path.stat().st_size * 200 / frames / 1e6:.1f} Mbit/s, {minutes} min "
            f"| {rates} | {decoding.cpu_s / tracking.cpu_s:.0%} | {peer} | {wall} | {matched} |",
            flush=True,
        )


def compute_matched_fraction(positions: pd.DataFrame, truth: pd.DataFrame) -> float:
    return ((positions[: len(truth)] - truth).abs() < 2).sum().sum() / truth.count().sum()


def run_zebrazoom(python: Path, path: Path, arena: str) -> tuple[Timing, pd.DataFrame]:
    plate, output_path = get_plate(arena), path.with_suffix(".npy")
    side = round(get_pitch_mm(plate) * HIGH_RESOLUTION.px_per_mm)
    corners = compute_well_centres_px(plate, HIGH_RESOLUTION)[0] - complex(side, side) / 2
    boxes = json.dumps([[round(z.real), round(z.imag), side] for z in corners])
    command = [python, "-Wignore", Path(__file__).with_name("plates_zebrazoom.py"), path, boxes]
    stdout = subprocess.check_output([*command, output_path], text=True)
    positions = pd.DataFrame(np.load(output_path) / HIGH_RESOLUTION.px_per_mm, columns=plate.wells)
    return Timing(*map(float, stdout.split()[-3:])), positions


def benchmark_cores(directory: Path) -> None:
    print("| Codec | Threads | CPU s | Wall s | Main thread's fraction | Same tracks |")
    for codec, encoding in ("H.264", CAMERA_ENCODING), ("MJPEG", MJPEG_ENCODING):
        simulate_video(clip := directory / "clip.mov", "plate96", HIGH_RESOLUTION, **encoding)
        path = repeat_video(clip, 3)
        track_to_file(clip, "plate96")  # loads the kernels
        for threads in sorted({1, 2, os.cpu_count() or 1}):
            thread_start_s = time.thread_time()
            timing = time_call(partial(track_to_file, path, "plate96", threads), 1)
            main_thread_fraction = (time.thread_time() - thread_start_s) / timing.cpu_s
            single_threaded, multithreaded = (
                path.with_suffix(f".{count}.parquet").read_bytes() for count in (1, threads)
            )
            print(
                f"| {codec} | {threads} | {timing.cpu_s:.1f} | {timing.wall_s:.1f} "
                f"| {main_thread_fraction:.0%} | {single_threaded == multithreaded} |",
                flush=True,
            )


def benchmark_memory(directory: Path) -> None:
    simulate_video(
        clip := directory / "clip.mp4", "plate96", RenderSettings(px_per_mm=3.5), **ARCHIVE_ENCODING
    )
    (directory / "config").mkdir()
    (directory / "config/config.yaml").write_text("recordings: recordings.csv")
    (directory / "recordings.csv").write_text("recording,path,arena\nlong,long.mp4,plate96\n")
    tracks = "results/tracking/long.parquet"
    run = [DANIOFLOW, "run", tracks, "--cores", "1"]
    print("| Minutes | Track rows | CPU s | Wall s | Largest process, MB |")
    for minutes in 10, 390:
        repeat_video(clip, 60 * minutes // CLIP_S)
        timing = time_command([*run, "--quiet=all"], str(directory))
        rows = pq.read_metadata(directory / tracks).num_rows
        print("| {} | {:,} | {:.0f} | {:.0f} | {:.0f} |".format(minutes, rows, *timing), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["accuracy", "distractors", "stills", "speed", "cores"]
    )
    arguments = parser.parse_args()
    print(f"Seed {SEED}")
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as directory:
            benchmarks = {
                "accuracy": benchmark_accuracy,
                "distractors": partial(benchmark_accuracy, has_distractors=True),
                "stills": benchmark_stills,
                "speed": benchmark_speed,
                "cores": benchmark_cores,
                "memory": benchmark_memory,
            }
            benchmarks[name](Path(directory))
