"""A simulated plate video and its ground truth, from a table of activity."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from danioflow.core.plates import get_plate
from danioflow.core.recording import Event
from danioflow.simulate.plate_motion import PlatePoses, simulate_plate_poses
from danioflow.simulate.plate_rendering import (
    RenderSettings,
    compute_well_centres_px,
    render_plate_frames,
)
from danioflow.video.encoding import write_video


def simulate_plate_video(
    path: str | Path,
    activity: pd.DataFrame,
    *,
    arena: str,
    fps: float,
    events: Sequence[Event] = (),
    seed: int = 0,
) -> None:
    """Write a video of the plate `arena` to `path`, with the default appearance and encoding.

    `activity` has `animal, start_s, width_s, activity`, where the last is the fraction of the
    bin's frames with movement. A well that has no row is empty. `events` switch the light.
    """
    if (plate := get_plate(arena)) is None:
        raise ValueError(f"arena '{arena}' is not a plate")
    poses = simulate_plate_poses(
        activity, plate, fps=fps, seed=seed, body_mm=RenderSettings().body_mm
    )
    write_video(
        path, render_plate_frames(poses, RenderSettings(), events=events, seed=seed), fps=fps
    )


def build_true_tracks(poses: PlatePoses, settings: RenderSettings) -> pd.DataFrame:
    """Return `poses` as tracks of every well, in mm from the centre of the top-left pixel."""
    positions = (
        poses.offsets_mm + compute_well_centres_px(poses.plate, settings)[0] / settings.px_per_mm
    )
    frame_count, well_count = positions.shape
    return pd.DataFrame(
        {
            "animal": np.repeat(poses.plate.wells, frame_count),
            "frame": np.tile(np.arange(frame_count), well_count),
            "time_s": np.tile(poses.times_s, well_count),
            "x": positions.real.T.ravel(),
            "y": positions.imag.T.ravel(),
        }
    )
