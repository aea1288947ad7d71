"""Detection of `light_on` and `light_off` events from the brightness of the frames."""

from array import array

import cv2
import numpy as np

from danioflow.core.jit import kernel
from danioflow.core.recording import Event

_MIN_LOG_STEP = 0.06  # of log brightness, over an entire ramp
_MIN_LOG_SLOPE = 0.004  # of log brightness, between consecutive frames of a ramp
_BLANK_LEVEL = 2.0  # grey levels above black, below which a frame is blank
_TRANSIENT_S = 0.5  # a shorter run of blank frames is a dropout, not a dark period
_MIN_PERSISTENCE_S = 0.2  # a level that lasts less is flicker, a splash or a passing shadow
_LEVEL_OFFSET = 10.0  # added to brightness, so that noise in dark frames gives no large ratio


class LightMeter:
    """Records the brightness of every frame above `black_level`, to detect light events."""

    def __init__(self, black_level: int = 0) -> None:
        self._black_level = black_level
        self._times_s, self._levels = array("d"), array("d")
        self._previous: tuple[float, np.ndarray] | None = None
        self._gain = 1.0  # compensates for shadows on part of the frame

    def add_frame(self, time_s: float, luma: np.ndarray) -> None:
        """Record the mean brightness of up to 11 rows of `luma`, corrected for local changes."""
        rows = luma[len(luma) // 22 :: len(luma) // 11 + 1].copy()
        level = max(cv2.mean(rows)[0] - self._black_level, 0.0)
        if self._previous:
            previous_level, previous_rows = self._previous
            ratio = (level + _LEVEL_OFFSET) / (previous_level + _LEVEL_OFFSET)
            if abs(ratio - 1) > _MIN_LOG_SLOPE and not _is_global_change(
                previous_rows, rows, self._black_level, ratio
            ):
                self._gain /= ratio
        self._previous = level, rows
        self._times_s.append(time_s)
        corrected = max((level + _LEVEL_OFFSET) * self._gain - _LEVEL_OFFSET, _BLANK_LEVEL)
        self._levels.append(level if level < _BLANK_LEVEL else corrected)

    def detect_events(self) -> tuple[Event, ...]:
        """Return the light events in the frames added so far."""
        return detect_light_events(np.array(self._times_s), np.array(self._levels))


@kernel
def _is_global_change(
    before: np.ndarray, after: np.ndarray, black_level: int, ratio: float
) -> bool:
    """Return whether most bright patches follow the brightness `ratio`. A shadow affects few."""
    old, new = _measure_patches(before, black_level), _measure_patches(after, black_level)
    brighter = np.maximum(old, new)
    is_bright = brighter > brighter.mean() / 2
    return 2 * (is_bright & (np.log(new / old) / np.log(ratio) > 0.25)).sum() > is_bright.sum()


@kernel
def _measure_patches(rows: np.ndarray, black_level: int) -> np.ndarray:
    """Return the mean brightness of each eighth of each row."""
    width, patch_count = rows.shape[1], min(rows.shape[1], 8)
    levels = np.empty((len(rows), patch_count))
    for row, index in np.ndindex(levels.shape):
        patch = rows[row, index * width // patch_count : (index + 1) * width // patch_count]
        levels[row, index] = max(patch.sum() / len(patch) - black_level, 0) + _LEVEL_OFFSET
    return levels


def detect_light_events(times_s: np.ndarray, levels: np.ndarray) -> tuple[Event, ...]:
    """Return an event for each persistent step in `levels`, the grey levels above black.

    Its time is the first of `times_s` at which a fifth of the step is exceeded.
    """
    keep_mask = np.ones(len(levels), bool)
    for start, stop in _find_runs(levels < _BLANK_LEVEL):
        keep_mask[start:stop] = times_s[stop - 1] - times_s[start] >= _TRANSIENT_S
    times_s, log_levels = times_s[keep_mask], np.log(levels[keep_mask] + _LEVEL_OFFSET)
    if len(log_levels) < 3:
        return ()
    padded = np.pad(log_levels, 1, mode="reflect")
    log_levels = np.median([padded[:-2], log_levels, padded[2:]], axis=0)  # removes outlier frames
    slopes = np.diff(log_levels)
    min_step = max(_MIN_LOG_STEP, 8 * float(np.median(np.abs(slopes))))
    ramps = sorted(_find_runs(slopes > _MIN_LOG_SLOPE) + _find_runs(slopes < -_MIN_LOG_SLOPE))
    events: list[Event] = []
    previous_end_s = -np.inf
    for start, stop in ramps:
        rise = np.abs(log_levels[start : stop + 1] - log_levels[start])
        if rise[-1] < min_step or not _is_persistent(times_s, log_levels, start, stop):
            continue
        stimulus = "light_on" if slopes[start] > 0 else "light_off"
        is_gradual = np.diff(rise).max() < rise[-1] / 2
        # A lamp warms up, and a camera's exposure adapts, directly after a switch.
        follows_switch = times_s[start] - previous_end_s < _TRANSIENT_S
        if not (follows_switch and (is_gradual or stimulus == events[-1].stimulus)):
            events.append(Event(float(times_s[start + np.argmax(rise > rise[-1] / 5)]), stimulus))
        previous_end_s = times_s[stop]
    return tuple(events)


def _is_persistent(times_s: np.ndarray, levels: np.ndarray, start: int, stop: int) -> bool:
    """Return whether the `levels` before index `start` and after `stop` each stay on their side.

    Both must do so for `_MIN_PERSISTENCE_S`, though the recording may begin less long before.
    """
    step = levels[stop] - levels[start]
    onset = start + int(np.argmax((levels[start : stop + 1] - levels[start]) / step > 0.5))
    first, last = np.searchsorted(
        times_s, [times_s[start] - _MIN_PERSISTENCE_S, times_s[onset] + _MIN_PERSISTENCE_S - 1e-6]
    )
    if last == len(times_s):
        return False
    before = (levels[first : start + 1] - levels[start]) / step
    after = (levels[stop : max(last, stop + 1)] - levels[start]) / step
    return bool(before.max() < 0.5 and after.min() > 0.2 + before.mean())


def _find_runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """Return the start and exclusive stop of each run of True in `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
