"""The trajectories and time series of one trial of each group, for the figures."""

import numpy as np
import pandas as pd

from danioflow.influence.series import extract_normalised_series, extract_series, subsample_frames
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.summary import InfluenceSummary
from danioflow.influence.trajectories import load_trials
from danioflow.io.store import TrackLoader

_MAX_POINTS_PER_ANIMAL = 3000


def build_example_tables(
    summary: InfluenceSummary, read_tracks: TrackLoader, settings: InfluenceSettings
) -> dict[str, pd.DataFrame]:
    """Return the tables `trajectories` and `series`, for the first trial of each group.

    The column `after_gap` marks the rows before which a plotted line must break.
    """
    first_trials = (
        next(trial for trial in summary.trials if group in trial.groups.values())
        for group in summary.order
    )
    examples = list({trial.recording: trial for trial in first_trials}.values())
    trajectories, series = [], []
    for trial, frames in load_trials(examples, read_tracks, settings):
        step_s = max(summary.step_s, len(frames.time_s) * frames.step_s / _MAX_POINTS_PER_ANIMAL)
        sampled = subsample_frames(frames, step_s)
        for animal, role in trial.roles.items():
            keys = {"recording": trial.recording, "animal": animal, "role": role}
            rows = pd.DataFrame(keys | {"time_s": sampled.time_s.round(6)})
            xy, run_length = extract_series(sampled, animal, "position")
            trajectories.append(rows.assign(x=xy[:, 0], y=xy[:, 1], after_gap=run_length == 0))
            values, run_length = extract_normalised_series(
                frames, animal, summary.variable, summary.axis, step_s
            )
            series.append(rows.assign(normalised=np.ravel(values), after_gap=run_length == 0))
    return {"trajectories": pd.concat(trajectories), "series": pd.concat(series)}
