"""Tracking of real clips with default settings, as published and as transformed copies.

    python benchmarks/real_clips.py [--clips NAME ...] [--transforms NAME ...] [--copies DIRECTORY]

The clips are in ../shared/data and ../clips; docs/tanks.md and docs/tracking.md list their sources.
tests/tracking/test_real_clips.py asserts the limits of each `Clip`.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
from peers import DATA, ROOT, report_skipped
from scipy.io import loadmat
from scipy.optimize import linear_sum_assignment

from danioflow import read_tracks
from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingSource
from danioflow.tracking.pipeline import track_recording
from danioflow.tracking.settings import TrackingSettings
from danioflow.video.encoding import write_video
from danioflow.video.source import probe_video, read_frames

CLIP_DIRECTORY = ROOT.parent / "clips"  # of the clips whose licence allows no redistribution


class Clip(NamedTuple):
    path: Path  # its name may be a glob of images
    arena: str
    animal_counts: range  # acceptable numbers of animals with a position
    body_length_px: float
    read_reference: Callable[[], pd.DataFrame] | None  # frame, x, y
    fps: float | None = None
    min_recall: float = 0.95
    max_false_fraction: float = 0.05
    is_reference_complete: bool = True  # whether it has every animal in each of its frames
    light_event_count: int = 0
    emptied_wells: tuple[int, ...] = ()  # of the 48-well plate, whose larvae are painted out

    def list_paths(self):
        paths = self.path.parent.glob(self.path.name)
        return tuple(sorted(map(str, paths), key=lambda path: (len(path), path)))


class Transform(NamedTuple):
    is_mirrored: bool = False
    trimmed_fraction: float = 0.0  # of the frames, from the start
    scale: float = 1.0
    crf: int = 12


class ClipScore(NamedTuple):
    animal_count: int
    recall: float  # the fraction of reference positions with a position within half a body length
    false_fraction: float  # of the positions in reference frames, those that match none
    false_count: int
    unmarked_false_count: int  # false positions that are not `uncertain`
    uncertain_fraction: float
    light_event_count: int
    has_shift: bool


def read_deeplabcut(path):
    table = pd.read_csv(path, header=[1, 2], index_col=0)["body1"]
    return table.rename_axis("frame").reset_index()


def read_yolo_boxes(directory, width=640, height=480):
    return pd.DataFrame(
        (frame, x * width, y * height)
        for frame, path in enumerate(sorted(directory.glob("*.txt")))
        for _, x, y, *_ in np.loadtxt(path, ndmin=2)
    ).set_axis(["frame", "x", "y"], axis=1)


def read_matlab_centroids(path):
    frames = enumerate(loadmat(path)["pts"][0])
    rows = [(frame, x - 1, y - 1) for frame, points in frames for x, y in points.T]
    return pd.DataFrame(rows, columns=["frame", "x", "y"])


def create_csv_reader(name):
    return partial(pd.read_csv, DATA / name)


ONE = range(1, 2)
CLIPS = {
    "larva_top": Clip(
        DATA / "pheno3d/top.mp4", "tank", ONE, 170,
        partial(read_deeplabcut, DATA / "pheno3d/top_dlc.csv"),
    ),
    "larva_side": Clip(
        DATA / "pheno3d/side.mp4", "tank", ONE, 160,
        partial(read_deeplabcut, DATA / "pheno3d/side_dlc.csv"),
    ),
    "touch": Clip(
        DATA / "marigold/touch-evoked-response-movie.mov", "tank", ONE, 145,
        create_csv_reader("marigold/touch_positions_derived.csv"),
    ),
    "fast_start": Clip(
        DATA / "tracktor/fast_start.mp4", "tank", ONE, 120,
        create_csv_reader("tracktor/fast_start_positions_derived.csv"),
    ),
    "dish": Clip(
        DATA / "larval-tracker/one_larva_derived.mkv", "tank", ONE, 100,
        create_csv_reader("larval-tracker/one_larva_positions_derived.csv"),
    ),
    "juveniles": Clip(
        DATA / "fasttrack/juveniles_derived.mp4", "tank", range(14, 15), 42,
        create_csv_reader("fasttrack/juveniles_positions_derived.csv"),
        is_reference_complete=False,
    ),
    "shoal": Clip(
        CLIP_DIRECTORY / "test_B.avi", "tank", range(8, 9), 58,
        lambda: read_tracks(DATA / "aniread/idtrackerai/trajectories.h5").dropna(subset="x"),
        is_reference_complete=False,
    ),
    "side_view": Clip(
        CLIP_DIRECTORY / "side_view/*.png", "tank", range(5, 6), 25,
        partial(read_yolo_boxes, CLIP_DIRECTORY / "side_view"), fps=30, min_recall=0.9,
    ),
    "four_larvae": Clip(
        CLIP_DIRECTORY / "four_larvae/*.jpg", "tank", range(4, 5), 105,
        partial(read_matlab_centroids, CLIP_DIRECTORY / "four_larvae/01_CentroidLocation.mat"),
        fps=14,
    ),
    "school": Clip(CLIP_DIRECTORY / "school.mp4", "tank", range(92, 103), 30, None),
    "plate16": Clip(
        DATA / "marigold/visuomotor-response-movie.mov", "4x4", range(16, 17), 56,
        create_csv_reader("marigold/positions_derived.csv"), light_event_count=1,
    ),
    "plate48": Clip(
        CLIP_DIRECTORY / "plate48.mp4", "plate48", range(48, 49), 28,
        create_csv_reader("labels/plate48_positions.csv"),
    ),
}  # fmt: skip
# B8 and D5 hold the motionless larvae, and that of B7 never uncovers its background. Each other
# well is emptied in one of two clips.
_MOVING_WELLS = [well for well in range(48) if well not in (14, 15, 28)]
CLIPS |= {
    f"plate48_emptied_{parity}": CLIPS["plate48"]._replace(
        animal_counts=range(25 + parity, 26 + parity), emptied_wells=tuple(_MOVING_WELLS[parity::2])
    )
    for parity in (0, 1)
}
CLIPS |= {
    f"{name}_well": CLIPS[name]._replace(arena="1x1")
    for name in ("larva_top", "larva_side", "touch", "dish")
}
TRANSFORMS = {
    "original": None,
    "mirrored": Transform(is_mirrored=True),
    "trimmed": Transform(trimmed_fraction=0.2),
    "rescaled": Transform(scale=0.6),
    "recompressed": Transform(crf=30),
}


def locate_plate48_wells(x, y):
    """Return the index of the well at each position in the real 48-well plate, or -1."""
    column, row = np.floor((x - 83) / 100), np.floor((y - 62) / 100)
    is_inside = (column >= 0) & (column < 8) & (row >= 0) & (row < 6)
    return np.where(is_inside, 8 * row + column, -1)


def paint_out_larvae(source, wells, path):
    """Return a copy of `source` at `path`, with the larvae of `wells` replaced by background."""
    if not path.exists():
        frames = np.array([frame.luma for frame in read_frames(source)])
        maxima = np.max([cv2.blur(frame, (3, 3)) for frame in frames[::3]], axis=0)
        total, count = np.zeros((2, *maxima.shape), np.float32)
        for frame in frames[::3]:
            is_uncovered = cv2.blur(frame, (3, 3)) + 6.0 >= maxima
            total, count = total + frame * is_uncovered, count + is_uncovered
        is_emptied = np.isin(locate_plate48_wells(*np.indices(maxima.shape)[::-1]), wells)
        background = np.rint(total / count).astype(np.uint8)
        painted = (
            np.where(is_emptied & (frame + 4.0 < background), background, frame) for frame in frames
        )
        write_video(path, painted, fps=probe_video(source).fps, crf=12)
    return RecordingSource((str(path),), source.arena)


def prepare_clip(name, transform_name, directory):
    """Return the source and the reference of a clip. A copy is written once to `directory`."""
    clip, transform = CLIPS[name], TRANSFORMS[transform_name]
    source = RecordingSource(clip.list_paths(), clip.arena, fps=clip.fps)
    reference = clip.read_reference() if clip.read_reference else None
    if clip.emptied_wells:
        wells = locate_plate48_wells(reference["x"], reference["y"])
        reference = reference[~np.isin(wells, clip.emptied_wells)]
        source = paint_out_larvae(source, clip.emptied_wells, directory / f"{name}.mp4")
    if transform is None:
        return source, reference
    metadata = probe_video(source)
    path = directory / f"{name.removesuffix('_well')}_{transform_name}.mp4"
    first_frame = round(transform.trimmed_fraction * metadata.duration_s * metadata.fps)
    old_size = np.array([metadata.width, metadata.height])
    size = (old_size * transform.scale // 2 * 2).astype(int)

    def transform_frame(frame):
        luma = cv2.resize(frame.luma, size.tolist(), interpolation=cv2.INTER_AREA)
        return luma[:, ::-1] if transform.is_mirrored else luma

    if not path.exists():
        frames = map(transform_frame, islice(read_frames(source), first_frame, None))
        partial_path, options = path.with_suffix(".partial.mp4"), {"preset": "superfast"}
        write_video(partial_path, frames, fps=metadata.fps, crf=transform.crf, options=options)
        partial_path.rename(path)
    if reference is not None:
        x, y = ((reference[["x", "y"]].to_numpy() + 0.5) * size / old_size - 0.5).T
        x = size[0] - 1 - x if transform.is_mirrored else x
        frame = reference["frame"].to_numpy() - first_frame
        reference = pd.DataFrame({"frame": frame, "x": x, "y": y}).query("frame >= 0")
    return RecordingSource((str(path),), clip.arena), reference


def track_clip(source, **settings):
    """Return the tracks, as a data frame, and the `RecordingInfo`. Lengths are in px."""
    chunks = []
    info = track_recording(source, TrackingSettings(**settings), chunks.extend)
    tracks = pa.concat_tables(chunks).to_pandas()
    tracks[["x", "y"]] *= info.px_per_mm or 1
    return tracks, info


def score_clip(tracks, info, reference, max_distance_px, is_reference_complete=True):
    """Match `tracks` one to one with `reference` in each of its frames.

    Unless `is_reference_complete`, positions are false only in frames that list every animal.
    """
    tracks = tracks.dropna(subset="x")
    animal_count, by_frame = tracks["animal"].nunique(), dict(list(tracks.groupby("frame")))
    matched_count = position_count = false_count = unmarked_count = 0
    for frame, expected in () if reference is None else reference.groupby("frame"):
        actual = by_frame.get(frame, tracks[:0])
        offsets = expected[["x", "y"]].to_numpy()[:, None] - actual[["x", "y"]].to_numpy()
        is_near = np.linalg.norm(offsets, axis=2) <= max_distance_px
        rows, columns = linear_sum_assignment(is_near, maximize=True)
        is_false = ~np.isin(np.arange(len(actual)), columns[is_near[rows, columns]])
        matched_count += (~is_false).sum()
        if is_reference_complete or len(expected) >= animal_count:
            position_count, false_count = position_count + len(actual), false_count + is_false.sum()
            unmarked_count += (is_false & ~actual["uncertain"].to_numpy()).sum()
    return ClipScore(
        animal_count,
        np.nan if reference is None else matched_count / len(reference),
        false_count / max(position_count, 1),
        int(false_count),
        int(unmarked_count),
        float(tracks["uncertain"].mean()),
        len(info.events),
        any(word in note for word in ("shifted", "moved at", "nudged") for note in info.notes),
    )


def evaluate_clip(name, transform_name, directory, with_body_length=False):
    """Return the `ClipScore`, the `RecordingInfo` and the CPU seconds of tracking."""
    clip, scale = CLIPS[name], (TRANSFORMS[transform_name] or Transform()).scale
    source, reference = prepare_clip(name, transform_name, directory)
    length_px, start_s = scale * clip.body_length_px, time.process_time()
    tracks, info = track_clip(source, body_length_px=length_px if with_body_length else None)
    cpu_s = time.process_time() - start_s
    score = score_clip(tracks, info, reference, length_px / 2, clip.is_reference_complete)
    return score, info, cpu_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", nargs="+", choices=CLIPS, default=CLIPS)
    parser.add_argument("--transforms", nargs="+", choices=TRANSFORMS, default=TRANSFORMS)
    parser.add_argument("--copies", type=Path, help="keeps the transformed copies between runs")
    parser.add_argument("--with-body-length", action="store_true")
    options = parser.parse_args()
    columns = "Animals | Recall | False | Unmarked | Uncertain | Light events | Body, px | CPU s"
    print(f"| Clip | Copy | {columns} |")
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = options.copies or Path(temporary_directory)
        for name in options.clips:
            if not CLIPS[name].list_paths():
                report_skipped(f"the clip {name}, which needs {CLIPS[name].path}")
                continue
            for transform_name in options.transforms:
                try:
                    score, info, cpu_s = evaluate_clip(
                        name, transform_name, directory, options.with_body_length
                    )
                except InputError as error:
                    print(f"| {name} | {transform_name} | Refused: {error} |", flush=True)
                    continue
                print(
                    f"| {name} | {transform_name} | {score.animal_count} | {score.recall:.1%} "
                    f"| {score.false_fraction:.1%} "
                    f"| {score.unmarked_false_count} of {score.false_count} "
                    f"| {score.uncertain_fraction:.1%} "
                    f"| {score.light_event_count}{', shift' * score.has_shift} "
                    f"| {info.measured.get('body_length_px')} | {cpu_s:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
