"""The accuracy of a plate's tracks against the ground truth."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class PlateScore(NamedTuple):
    within_1_mm: float  # the fraction of true positions; a missing position counts as an error
    median_error_mm: float
    distance_ratio: float  # tracked distance divided by true distance, over all wells
    spurious_position_count: int  # the number of positions in empty wells
    spurious_distance_mm: float  # the tracked distance of larvae that never moved
    spurious_step_fraction: (
        float  # the fraction of steps with movement, from a larva's third resting frame on
    )


def score_plate(tracks: pd.DataFrame, truth: pd.DataFrame) -> PlateScore:
    """Compare `tracks` with `truth`. Both have `animal, frame, x, y`, in mm."""
    tracked, true = pivot_positions(tracks).to_numpy(), pivot_positions(truth).to_numpy()
    errors = np.abs(tracked - true)[~np.isnan(true)]
    steps, true_steps = (np.abs(np.diff(positions, axis=0)) for positions in (tracked, true))
    is_resting = np.lib.stride_tricks.sliding_window_view(true_steps == 0, 3, axis=0).all(axis=2)
    return PlateScore(
        float(np.mean(errors < 1)),
        float(np.nanmedian(errors)),
        float(np.nansum(steps) / np.nansum(true_steps)),
        int((np.isnan(true) & ~np.isnan(tracked)).sum()),
        float(np.nansum(steps[:, np.nansum(true_steps, axis=0) == 0])),
        float(np.mean(steps[2:][is_resting] > 0)),
    )


def pivot_positions(tracks: pd.DataFrame) -> pd.DataFrame:
    """Return the positions in `tracks` as x + iy, with a row per frame and a column per well."""
    tracks = tracks.assign(animal=tracks["animal"].astype(str), z=tracks["x"] + 1j * tracks["y"])
    return tracks.pivot(index="frame", columns="animal", values="z")
