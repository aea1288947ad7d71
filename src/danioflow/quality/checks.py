"""The checks of one recording, which depend on no group and on no other recording."""

from collections.abc import Iterable
from math import nan
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.quality.activity import summarise_activity
from danioflow.quality.flags import flag_animals
from danioflow.quality.light import check_light
from danioflow.quality.tracks import check_tracks
from danioflow.study.events import expand_events
from danioflow.study.model import Recording

_COLUMNS = (
    *("animal", "flags", "activity", "lost_percent", "longest_gap_s", "uncertain_percent"),
    *("jumps", "jumps_percent", "first_jump_s", "slow_step", "last_moved_s"),
)


class RecordingChecks(NamedTuple):
    animals: pd.DataFrame  # checks.csv
    timeline: pd.DataFrame
    light: pd.DataFrame


def check_recording(
    tracks: Iterable[pa.Table],
    activity: Iterable[pa.Table],
    info: RecordingInfo,
    recording: Recording,
) -> RecordingChecks:
    """Return the checks of `recording`, from its `tracks` and `activity` (`store.read_chunks`)."""
    animals, timeline, mean_activity = summarise_activity(activity, info)
    if info.length_unit:
        animals = animals.assign(**check_tracks(tracks, info, info.movement_threshold or 0.0))
    animals = animals.assign(animal=list(info.animals)).reindex(columns=_COLUMNS)
    animals["flags"] = flag_animals(animals, info)
    light = check_light(expand_events(recording, info), info, mean_activity)
    if recording.events is None:  # the events are then those detected in the video
        light = light.assign(planned_s=nan, verdict="taken as the event")
    # Four significant digits are enough for the figure, and cut the file to a third of its size.
    timeline = timeline.map(lambda value: float(f"{value:.4g}"))
    return RecordingChecks(animals.round(9), timeline.reset_index(), light)
