"""The tracks of each cluster's most typical windows."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from danioflow.io.store import TrackLoader
from danioflow.repertoire.constants import WINDOW_KEYS
from danioflow.repertoire.derived_features import standardize_features

_EXAMPLE_COUNT, _SHORTLIST_SIZE = 5, 200  # windows per cluster
_COLUMNS = ["cluster", "example", *WINDOW_KEYS, "time_s", "x", "y", "radius"]


def extract_example_tracks(
    moving: pd.DataFrame,
    labellings: list[pd.Categorical],
    wells: pd.DataFrame,
    read_tracks: TrackLoader,
    window_s: float,
) -> list[pd.DataFrame]:
    """Return a table of example tracks for each of the `labellings` of the `moving` windows.

    Positions are relative to the centres in `wells`, and NaN in a gap. Each recording is read once.
    """
    z_scores = standardize_features(moving)
    rows = [
        (index, cluster, number, row)
        for index, labels in enumerate(labellings)
        for cluster in labels.remove_unused_categories().categories
        for number, row in enumerate(_select_typical(moving, z_scores, labels == cluster), 1)
    ]
    examples = pd.DataFrame(rows, columns=["labelling", "cluster", "example", "row"])
    examples = examples.join(moving[WINDOW_KEYS], on="row").merge(wells.drop(columns="origin"))
    segments: dict[int, list[pd.DataFrame]] = {index: [] for index in examples.index}
    for recording, recording_examples in examples.groupby("recording", observed=True):
        for chunk in read_tracks(recording):
            times_s = chunk["time_s"].to_numpy()
            for example in recording_examples.itertuples():
                in_window = np.abs(times_s - example.start_s - window_s / 2) <= window_s / 2 + 1e-6
                if in_window.any():
                    segment = chunk.filter(in_window).filter(pc.field("animal") == example.animal)
                    segments[example.Index].append(segment.to_pandas())
    tracks: list[list[pd.DataFrame]] = [[] for _ in labellings]
    for index, example in examples.iterrows():
        track = _to_well_coordinates(pd.concat(segments[index]), example["x"], example["y"])
        tracks[example["labelling"]].append(track.assign(**example.drop(["x", "y"]))[_COLUMNS])
    return [pd.concat(tables) if tables else pd.DataFrame(columns=_COLUMNS) for tables in tracks]


def _select_typical(moving: pd.DataFrame, z_scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the rows nearest to the median of `mask`, from different animals where possible."""
    rows = np.flatnonzero(mask)
    distances = np.abs(z_scores[rows] - np.median(z_scores[rows], axis=0)).sum(axis=1)
    rows = rows[np.argsort(distances, kind="stable")[:_SHORTLIST_SIZE]]
    is_repeated = moving["individual"].iloc[rows].duplicated().to_numpy()
    return rows[np.argsort(is_repeated, kind="stable")[:_EXAMPLE_COUNT]]


def _to_well_coordinates(track: pd.DataFrame, centre_x: float, centre_y: float) -> pd.DataFrame:
    positions = (track[["x", "y"]] - (centre_x, centre_y)).mask(track["uncertain"], axis=0)
    frame_steps = track["frame"].diff()
    # A row of NaN marks absent frames, so that the plotted line breaks there too.
    gaps = track.loc[frame_steps > frame_steps.min(), ["time_s"]] - 1e-6
    return pd.concat([positions.assign(time_s=track["time_s"]), gaps]).sort_values("time_s")
