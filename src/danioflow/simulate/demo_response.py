"""The demo's recordings: larvae that follow the fitted models of Liu et al. 2017."""

import numpy as np
import pandas as pd

from danioflow.core.plates import get_plate
from danioflow.core.recording import Event, RecordingSource
from danioflow.response.simulate import AGES, LIGHTS, STRAINS, draw_activity, evaluate_curve
from danioflow.simulate.export import write_export
from danioflow.simulate.plate_video import simulate_plate_video
from danioflow.stats.seeds import create_rng
from danioflow.study.model import EMPTY_WELL_REASON, Recording

DURATION_S = 75
_RESTING_LOG_ODDS = -3.0
_LARVA_SD, _PLATE_SD = 0.5, 0.2


def write_recording(recording: Recording, source: RecordingSource, seed: int) -> None:
    """Write the simulated plate of `recording` to the path of `source`, as video or activity."""
    plate = get_plate(source.arena)
    assert plate and source.arena
    activity, path = _simulate_activity(recording, plate.wells, seed), source.paths[0]
    if source.is_video:
        events = _list_events(recording)
        simulate_plate_video(path, activity, arena=source.arena, fps=10, events=events, seed=seed)
    else:
        write_export(activity, path)


def _simulate_activity(recording: Recording, wells: list[str], seed: int) -> pd.DataFrame:
    """Return burst durations that depend on strain and dpf. An empty well has no rows."""
    # Seeded by plate, so that a larva keeps its random intercept from one day to the next.
    plate_rng = create_rng(seed, recording.plate)
    levels = plate_rng.normal(0, _PLATE_SD) + plate_rng.normal(0, _LARVA_SD, len(wells))
    seconds = np.arange(DURATION_S)
    log_odds = {}
    for well, level in zip(wells, levels, strict=True):
        animal = recording.animals.get(well)
        if animal and animal.exclude == EMPTY_WELL_REASON:
            continue
        factors = recording.factors | (animal.factors if animal else {})
        strain = factors.get("strain", "AB")
        light_on = AGES.get(factors.get("dpf", "")) if strain == "AB" else STRAINS.get(strain)
        curve_values = np.full(DURATION_S, _RESTING_LOG_ODDS)
        for event in _list_events(recording):
            curve = light_on if event.stimulus == "light_on" else LIGHTS["light_off"]
            since_event_s = seconds[seconds >= event.time_s] - event.time_s
            minutes = (np.minimum(since_event_s, 29) - 14.5) / 60
            curve_values[seconds >= event.time_s] = evaluate_curve(curve or STRAINS["AB"], minutes)
        log_odds[well] = curve_values + level
    rng = create_rng(seed, recording.name, 1)
    return pd.DataFrame(
        {
            "animal": np.repeat(list(log_odds), DURATION_S),
            "start_s": np.tile(seconds, len(log_odds)),
            "width_s": 1,
            "activity": draw_activity(np.array(list(log_odds.values())), rng).ravel().round(3),
        }
    )


def _list_events(recording: Recording) -> list[Event]:
    """Return the events of `recording` in time order."""
    return [
        Event(event.time_s, event.stimulus)
        for event in sorted(recording.events or (), key=lambda event: event.time_s)
    ]
