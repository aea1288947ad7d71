"""Simulated trajectories of larvae in wells, which reproduce a given table of activity."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from danioflow.core.plates import Plate

WELL_RADIUS_PITCHES = 0.4  # as a fraction of the pitch, as in commercial plates
_MIN_STEP_MM = 0.4  # so that every frame of movement is detectable in low-resolution video


class PlatePoses(NamedTuple):
    """Poses, with a row per frame and a column per well. An empty well's offsets are NaN."""

    plate: Plate
    times_s: np.ndarray
    offsets_mm: np.ndarray  # x + iy, from the well's centre
    headings: np.ndarray  # radians


def get_pitch_mm(plate: Plate) -> float:
    """Return the distance between the wells of `plate`; for a custom grid, a 24-well plate's."""
    return plate.pitch_mm or 19.3


def simulate_plate_poses(
    activity: pd.DataFrame, plate: Plate, *, fps: float, seed: int, body_mm: float = 4.0
) -> PlatePoses:
    """Simulate one bout in each bin of `activity`, and return the poses at `fps`.

    `activity` has `animal, start_s, width_s, activity`, where the last is the fraction of the
    bin's frames with movement. A well of `plate` that has no row is empty. `body_mm`, the body
    length, keeps the larvae from the wall.
    """
    rng, well_count = np.random.default_rng(seed), len(plate.wells)
    speeds = _draw_speeds_mm_s(activity, plate, fps, rng)
    radius_mm = WELL_RADIUS_PITCHES * get_pitch_mm(plate) - 0.3 * body_mm
    steps_mm = np.where(speeds > 0, np.clip(speeds / fps, _MIN_STEP_MM, radius_mm), 0)
    offset = (
        radius_mm * np.sqrt(rng.random(well_count)) * np.exp(2j * np.pi * rng.random(well_count))
    )
    heading = rng.uniform(-np.pi, np.pi, well_count)
    is_bout_start = np.diff(steps_mm > 0, axis=0, prepend=False) & (steps_mm > 0)
    turns = rng.normal(size=steps_mm.shape) * np.where(is_bout_start, 0.7, 0.08) * (steps_mm > 0)
    offsets, headings = np.empty(steps_mm.shape, complex), np.empty(steps_mm.shape)
    for frame, step_mm in enumerate(steps_mm):
        headings[frame] = heading = _clamp_heading(
            heading + turns[frame], offset, step_mm, radius_mm
        )
        offsets[frame] = offset = offset + step_mm * np.exp(1j * heading)
    offsets[:, ~np.isin(plate.wells, activity["animal"].unique())] = np.nan
    return PlatePoses(plate, np.arange(len(offsets)) / fps, offsets, headings)


def _clamp_heading(
    heading: np.ndarray, offset: np.ndarray, step_mm: np.ndarray, radius_mm: float
) -> np.ndarray:
    """Return the angle nearest to `heading` at which a step from `offset` stays in the well."""
    outward, distance_mm = np.angle(offset), np.abs(offset)
    cosine = (radius_mm**2 - distance_mm**2 - step_mm**2) / np.maximum(
        2 * distance_mm * step_mm, 1e-9
    )
    min_angle = np.arccos(np.clip(cosine, -1, 1)) * (step_mm > 0)
    angle = np.angle(np.exp(1j * (heading - outward)))
    return np.where(np.abs(angle) < min_angle, outward + np.copysign(min_angle, angle), heading)


def _draw_speeds_mm_s(
    activity: pd.DataFrame, plate: Plate, fps: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a speed per frame and well. A bout has a random start and an exponential decay."""
    wells = pd.Index(plate.wells).get_indexer(activity["animal"].astype(str))
    if (wells < 0).any():
        raise ValueError(f"{activity['animal'].iloc[wells.argmin()]} is not on {plate}")
    edges_s = np.array([activity["start_s"], activity["start_s"] + activity["width_s"]])
    first, stop = np.ceil(edges_s * fps - 1e-6).astype(int)
    speeds, fractions = np.zeros((stop.max(), len(plate.wells))), activity["activity"].to_numpy()
    for row in np.flatnonzero((fractions > 0) & (stop > first)):
        bin_frames = stop[row] - first[row]
        bout_frames = int(np.clip(round(fractions[row] * bin_frames), 1, bin_frames))
        start = first[row] + rng.integers(bout_frames < bin_frames, bin_frames - bout_frames + 1)
        decay = np.exp(-np.arange(bout_frames) / fps / 0.25)
        speeds[start : start + bout_frames, wells[row]] = rng.lognormal(np.log(20), 0.3) * decay
    speeds[0] = 0  # no step leads to the first frame
    return speeds
