"""The flags of an animal: their thresholds, descriptions and conditions."""

import pandas as pd

from danioflow.core.recording import RecordingInfo

MAX_LOST_PERCENT, MAX_JUMPS_PERCENT, MIN_ACTIVITY_PERCENT = 5, 1, 1
_MIN_STOP_S = 1800  # a healthy larva rests for minutes
OCCUPIED = "occupied"  # raised by the study's checks, since it depends on the sheets
FLAG_DESCRIPTIONS = {
    "empty": "no data at all",
    "still": f"no movement, or under {MIN_ACTIVITY_PERCENT}% of the recording's median activity",
    "stops": "no movement in the last tenth, and for over 30 min, unlike most others",
    "lost": f"over {MAX_LOST_PERCENT}% of its frames or bins are missing",
    "uncertain": f"its identity or location is uncertain in over {MAX_LOST_PERCENT}% of frames",
    "jumps": f"over {MAX_JUMPS_PERCENT}% of its path is jumps",
    OCCUPIED: "marked as an empty well, yet active; check the plate map",
}


def flag_animals(animals: pd.DataFrame, info: RecordingInfo) -> list[str]:
    """Return the space-separated flags of each row of `animals`, a recording's table of checks."""
    tracker_flags, activity = animals["animal"].map(info.flags), animals["activity"]
    is_empty = tracker_flags == "empty"
    min_activity = activity[activity > 0].median() * MIN_ACTIVITY_PERCENT / 100
    is_still = (tracker_flags == "still") | (activity.abs() < min_activity) | (activity == 0)
    inactive_s = info.duration_s - animals["last_moved_s"]
    has_stopped = ~is_still & (inactive_s > max(info.duration_s / 10, _MIN_STOP_S))
    masks = {
        "still": is_still,
        "stops": has_stopped & (2 * has_stopped.sum() < (~is_still & ~is_empty).sum()),
        "lost": animals["lost_percent"] > MAX_LOST_PERCENT,
        "uncertain": animals["uncertain_percent"] > MAX_LOST_PERCENT,
        "jumps": animals["jumps_percent"] > MAX_JUMPS_PERCENT,
    }
    masks = {"empty": is_empty} | {flag: mask & ~is_empty for flag, mask in masks.items()}
    return join_flags(pd.DataFrame(masks))


def join_flags(masks: pd.DataFrame) -> list[str]:
    """Return the names of the true columns in each row of `masks`, separated by spaces."""
    return [" ".join(masks.columns[row]) for row in masks.to_numpy(bool)]
