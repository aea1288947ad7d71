"""The twelve features of a window of positions. docs/repertoire.md defines each."""

import math

import numpy as np

from danioflow.core.jit import kernel
from danioflow.core.recording import Arena
from danioflow.repertoire.constants import MEASUREMENTS

# In units of the well's radius. The first two are the paper's.
_MIN_BURST_RADII, _INNER_AREA_RADII = 1 / 5, 1 / math.sqrt(2)
_MAX_STILL_DISTANCE_RADII = 1 / 20
_MIN_SPEED_RADII_PER_S = 1 / 40
_CHORD_RANGE_RADII = np.array([1 / 100, 1 / 25])  # the path segment that defines a heading
_MAX_STILL_EXTENT_JITTERS = 1.25
# Applied to five steps, this gives the mean of three positions minus that of the previous three.
_DISPLACEMENT_WEIGHTS = np.array([1, 2, 3, 2, 1]) / 3
_MAX_GAP_STEPS = 3  # within one move


def measure_windows(
    x: np.ndarray,
    y: np.ndarray,
    is_valid: np.ndarray,
    step_s: float,
    well: Arena,
    radius: float,
    jitter: float,
    heading: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the MEASUREMENTS of one animal's consecutive windows, and a mask of the still ones.

    `x` and `y` have a row of positions for each window, `step_s` seconds apart, in the unit of
    `well` and `jitter`. `is_valid` marks the steps between them that span no gap. `heading` holds
    the end point (x, y) and direction of the last chord, NaN at first, and is updated in place.
    `radius` scales the thresholds of movement; only the inner area follows that of `well`.
    """
    x, y = x - well.x, y - well.y
    dx, dy = (np.where(is_valid, np.diff(axis), np.nan) for axis in (x, y))
    lengths = np.sqrt(dx * dx + dy * dy)
    is_moving = _detect_movement(dx, dy, lengths, jitter, _MIN_SPEED_RADII_PER_S * radius * step_s)
    # A long chord keeps jitter out of the heading, but short moves must still define one.
    min_chord = max(np.clip(20 * jitter, *_CHORD_RANGE_RADII * radius), 2 * jitter)
    turns = _compute_turns(x, y, is_valid, is_moving, min_chord, heading)
    lengths = np.where(is_moving, lengths, 0.0)
    inner = _compute_inner_fraction(x[:, :-1], y[:, :-1], dx, dy, _INNER_AREA_RADII * well.radius)
    distance, turn = lengths.sum(axis=1), np.abs(turns).sum(axis=1)
    sharpest = np.take_along_axis(turns, np.argpartition(np.abs(turns), -2)[:, -2:], axis=1)
    # Totals are scaled to the complete window, or a gap would be counted as inactivity.
    scale = 1 / np.where(is_valid.any(axis=1), is_valid.mean(axis=1), 1.0)
    columns = _measure_bursts(lengths, turns, is_valid, is_moving, _MIN_BURST_RADII * radius) | {
        "total_distance": distance * scale,
        "total_turn_deg": turn * scale,
        "inner_time_s": inner.sum(axis=1) * step_s * scale,
        "inner_distance": (inner * lengths).sum(axis=1) * scale,
        "freeze_time_s": (is_valid & ~is_moving).sum(axis=1) * step_s * scale,
        "meander": turn / np.where(distance > 0, distance, 1.0),
        "net_turn_deg": turns.sum(axis=1),
        "sharpest_turn_deg": sharpest[:, 1],
        "next_turn_deg": np.abs(sharpest[:, 0]),
    }
    extent = np.hypot(*(np.fmax.reduce(axis, 1) - np.fmin.reduce(axis, 1) for axis in (x, y)))
    is_still = distance <= _MAX_STILL_DISTANCE_RADII * radius
    is_still |= extent <= _MAX_STILL_EXTENT_JITTERS * jitter
    return np.column_stack([columns[name] for name in MEASUREMENTS]), is_still


def _detect_movement(
    dx: np.ndarray, dy: np.ndarray, lengths: np.ndarray, jitter: float, min_length: float
) -> np.ndarray:
    """Return a mask of the steps above `jitter`, and of smaller ones with a net displacement."""
    is_moving = lengths > max(jitter, min_length)
    if jitter <= min_length:
        return is_moving
    small_steps = np.pad(np.where(lengths <= jitter, dx + 1j * dy, 0), [(0, 0), (2, 2)])
    smoothed = np.lib.stride_tricks.sliding_window_view(small_steps, 5, 1) @ _DISPLACEMENT_WEIGHTS
    # Averaging three positions divides the jitter by sqrt(3).
    threshold = max(jitter / math.sqrt(3), 3 * min_length)
    return is_moving | ((np.abs(smoothed) > threshold) & (lengths > min_length))


def _compute_inner_fraction(
    x: np.ndarray, y: np.ndarray, dx: np.ndarray, dy: np.ndarray, radius: float
) -> np.ndarray:
    """Return the fraction of each step that lies within `radius` of the origin."""
    # The step crosses the circle at the roots t of a t² + 2 b t + c.
    a, b, c = dx * dx + dy * dy, x * dx + y * dy, x * x + y * y - radius**2
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.sqrt(np.maximum(b * b - a * c, 0))
        fraction = ((root - b) / a).clip(0, 1) - ((-root - b) / a).clip(0, 1)
    return np.where(a > 0, fraction, (a == 0) & (c <= 0))


@kernel
def _compute_turns(
    x: np.ndarray,
    y: np.ndarray,
    is_valid: np.ndarray,
    is_moving: np.ndarray,
    min_chord: float,
    heading: np.ndarray,
) -> np.ndarray:
    """Return the angle in degrees from each chord to the next, at the step that completes it."""
    turns = np.zeros(is_valid.shape)
    from_x, from_y, angle = heading[0], heading[1], heading[2]
    for window, step in np.ndindex(is_valid.shape):
        if not is_valid[window, step]:
            from_x = angle = np.nan
        elif is_moving[window, step]:
            if np.isnan(from_x):
                from_x, from_y = x[window, step], y[window, step]
            dx, dy = x[window, step + 1] - from_x, y[window, step + 1] - from_y
            if dx * dx + dy * dy >= min_chord * min_chord:
                previous_angle, angle = angle, math.degrees(math.atan2(dy, dx))
                if not np.isnan(previous_angle):
                    turns[window, step] = 180 - (180 - angle + previous_angle) % 360
                from_x, from_y = x[window, step + 1], y[window, step + 1]
    heading[0], heading[1], heading[2] = from_x, from_y, angle
    return turns


def _measure_bursts(
    lengths: np.ndarray,
    turns: np.ndarray,
    is_valid: np.ndarray,
    is_moving: np.ndarray,
    min_distance: float,
) -> dict[str, np.ndarray]:
    """Return each window's move count, and the mean and SD of its bursts' distance and turns."""
    (window_count, step_count), steps = is_valid.shape, np.flatnonzero(is_moving)
    rest_counts, windows = np.cumsum(is_valid & ~is_moving)[steps], steps // step_count
    is_start = (np.diff(rest_counts, prepend=-1) > 0) | (np.diff(windows, prepend=-1) > 0)
    # A short gap does not split a move, and adds nothing to it.
    is_start |= np.diff(steps, prepend=0) > _MAX_GAP_STEPS + 1
    moves = np.cumsum(is_start) - 1
    distance, turn = (np.bincount(moves, values.ravel()[steps]) for values in (lengths, turns))
    is_burst = distance > min_distance
    burst_windows = windows[is_start][is_burst]
    counts = np.bincount(burst_windows, minlength=window_count)
    columns = {"moves": np.bincount(windows[is_start], minlength=window_count)}
    for name, values in (
        ("burst_distance{}", distance[is_burst]),
        ("burst_turn{}_deg", turn[is_burst]),
        ("burst_abs_turn{}_deg", abs(turn[is_burst])),
    ):
        mean = np.bincount(burst_windows, values, window_count) / counts.clip(1)
        squares = np.bincount(burst_windows, (values - mean[burst_windows]) ** 2, window_count)
        sd = np.sqrt(squares / (counts - 1).clip(1))
        columns |= {name.format(""): mean, name.format("_sd"): sd}
    return columns
