"""The metadata of an imported recording, accumulated over its groups of animals.

Both functions consume the normalized `groups` of `recording`. They return its `RecordingInfo`,
and the seconds from its first to its last timestamp.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingInfo, RecordingSource, compute_missing_fraction
from danioflow.readers.animals import get_tanks
from danioflow.readers.model import Activity, Tracks
from danioflow.readers.timestamps import find_animal_bounds


def summarize_tracks(
    format_name: str, recording: Tracks, groups: Iterable[Tracks], source: RecordingSource
) -> tuple[RecordingInfo, float]:
    """Summarize tracks. The frame rate is that of the longest track, which is the most precise."""
    names = recording.animal.names
    valid_counts = np.zeros(len(names), np.int64)
    frame_bounds, time_bounds_s, frame_steps, rate_estimates = [], [], [], {}
    for tracks in groups:
        assert tracks.frame is not None and tracks.time_s is not None
        codes, frame = tracks.animal.codes, tracks.frame
        valid_counts += np.bincount(codes[~np.isnan(tracks.x)], minlength=len(names))
        frame_bounds += [int(frame.min()), int(frame.max())]
        time_bounds_s += [float(tracks.time_s.min()), float(tracks.time_s.max())]
        if (same_animal_as_next := codes[1:] == codes[:-1]).any():
            frame_steps.append(int(np.diff(frame)[same_animal_as_next].min()))
        first_rows, last_rows = find_animal_bounds(same_animal_as_next)
        max_frame_span = int((frame[last_rows] - frame[first_rows]).max())
        rate_estimates[max_frame_span, -int(codes[0])] = tracks.fps, tracks.notes
    fps, group_notes = rate_estimates[max(rate_estimates)]
    frame_step = min(frame_steps, default=1)  # an export may contain only every n-th frame
    frame_count = int(np.ptp(frame_bounds)) // frame_step + 1
    notes = recording.notes + group_notes
    if source.animals and source.animals != len(names) and not get_plate(source.arena):
        notes.append(f"The file has {len(names)} tracks for {source.animals} animals.")
    return RecordingInfo(
        format=format_name,
        animals=tuple(names),
        duration_s=round(max(time_bounds_s) + (frame_step / fps if fps else 0), 9),
        start_s=min(time_bounds_s),
        fps=fps,
        length_unit=tracks.unit,  # the unit and scale are the same in all groups
        px_per_mm=tracks.px_per_mm,
        y_direction=recording.y_direction,
        missing=compute_missing_fraction(valid_counts, frame_count),
        tanks=get_tanks(recording, get_plate(source.arena)),
        flags=_flag_empty_animals(names, valid_counts),
        notes=tuple(notes),
    ), np.ptp(time_bounds_s)


def summarize_activity(
    format_name: str, recording: Activity, groups: Iterable[Activity]
) -> tuple[RecordingInfo, float]:
    """Summarize activity. The missing fraction is weighted by the widths of the bins."""
    names = recording.animal.names
    valid_durations_s, start_bounds_s, ends_s = np.zeros(len(names)), [], []
    for table in groups:
        assert table.start_s is not None and table.width_s is not None
        valid_widths_s = table.width_s * ~np.isnan(table.activity)
        valid_durations_s += np.bincount(table.animal.codes, valid_widths_s, len(names))
        start_bounds_s += [float(table.start_s.min()), float(table.start_s.max())]
        ends_s.append(float((table.start_s + table.width_s).max()))
    assert table.nominal_width_s and table.unit  # both are the same in all groups
    return RecordingInfo(
        format=format_name,
        animals=tuple(names),
        duration_s=round(max(ends_s), 9),
        start_s=min(start_bounds_s),
        fps=recording.fps,
        activity_unit=table.unit,
        measures=recording.get_measure_units(),
        bin_s=table.nominal_width_s,
        missing=round(
            compute_missing_fraction(valid_durations_s, max(ends_s) - min(start_bounds_s)), 9
        ),
        flags=_flag_empty_animals(names, valid_durations_s),
        notes=tuple(recording.notes),
    ), np.ptp(start_bounds_s)


def _flag_empty_animals(names: Sequence[str], valid_amounts: np.ndarray) -> dict[str, str]:
    """Return the flag `empty` by name, for each animal without a valid value."""
    return {names[code]: "empty" for code in np.flatnonzero(valid_amounts == 0).tolist()}
