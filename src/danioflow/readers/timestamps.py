"""The order of rows, and the frame and time of each position."""

from typing import Any

import numpy as np

from danioflow.core.errors import InputError
from danioflow.readers.model import ParsedTable, Tracks, allocate_array, flatten_rows

_ROUNDING_ERROR_S = 0.005001  # of a time with two decimals
MAX_FRAME = 10**12
MAX_TIME_S = 10**8  # three years; a larger value is a date or in another unit

_MAX_IRREGULAR_INTERVAL = 2.5  # in frames: with irregular sampling, only a longer one is a gap
_EVENT_TIMES_H = {"light_on": 0, "light_off": 14}
_DAY_S = 86_400


def assign_frame_times(tracks: Tracks, fps: float | None, interval_s: float | None) -> float | None:
    """Sort `tracks` in place, and complete their `frame`, `time_s` and `fps`.

    The file's times take precedence over `fps`. Without frames, these are counted in steps of
    `interval_s`, which is estimated if None. Return `interval_s`, for use with the next group.
    """
    _validate_time_columns(tracks)
    same_animal_as_next = sort_rows(tracks, "time_s" if tracks.frame is None else "frame")
    if tracks.time_s is None:
        _derive_times(tracks, fps)
        return interval_s

    first_rows, last_rows = find_animal_bounds(same_animal_as_next)
    if tracks.frame is None:
        interval_s = interval_s or _estimate_interval(tracks, first_rows, last_rows)
        tracks.frame = _count_frames(tracks, first_rows, last_rows, interval_s)
    elif (is_stalled := same_animal_as_next & (tracks.time_s[1:] <= tracks.time_s[:-1])).any():
        tracks.reject_rows(np.append(False, is_stalled), "the time does not advance")
    longest = (tracks.frame[last_rows] - tracks.frame[first_rows]).argmax()
    rows = slice(first_rows[longest], last_rows[longest] + 1)
    tracks.fps = _estimate_fps(tracks.frame[rows], tracks.time_s[rows]) or fps
    if fps and tracks.fps and abs(tracks.fps / fps - 1) > 0.01:
        tracks.notes.append(f"The file's times ({tracks.fps:g} fps) are used, not {fps:g} fps.")
    return interval_s


def resolve_time_fields(
    frame: np.ndarray | None, time_s: np.ndarray | None, fps: float | None = None
) -> dict[str, Any]:
    """Return the time fields of `Tracks` for a tracker that writes frames, times or both.

    If `time_s` is only `frame / fps` after rounding, it is replaced by the exact frame rate.
    """
    if frame is not None and time_s is not None:
        rate = fps or _estimate_fps(frame, time_s)
        if rate and (exact_rate := _fit_rate_to_rounded_times(frame, time_s, rate, bool(fps))):
            return {"frame": frame, "fps": exact_rate}
        if rate and np.all(np.abs(frame - time_s * rate) < 0.25):
            return {"frame": frame, "fps": rate}
    return {"frame": frame, "time_s": time_s, "fps": fps}


def list_day_night_events(time_s: float, clock_h: float) -> list[dict[str, str]]:
    """Return the events of a 14 h light period, if `time_s` is `clock_h` hours after lights-on."""
    events = sorted(
        ((time_s + 3600 * (h - clock_h)) % _DAY_S, name) for name, h in _EVENT_TIMES_H.items()
    )
    return [{"time_s": f"{at_s:.0f}", "stimulus": name, "every_s": "24 h"} for at_s, name in events]


def find_animal_bounds(same_animal_as_next: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each animal's first row and of its last row, in a sorted table."""
    last_rows = np.flatnonzero(~same_animal_as_next)
    return np.append(0, last_rows + 1), np.append(last_rows, len(same_animal_as_next))


def sort_rows(table: ParsedTable, time_column: str) -> np.ndarray:
    """Sort `table` in place by animal and `time_column`. A duplicate is an InputError.

    Return whether each row but the last has the same animal as the next row.
    """
    codes, animal_count = table.animal.codes, len(table.animal.names)
    if _is_interleaved(codes, animal_count):  # a transpose is faster than a sort
        table.reorder(lambda values: flatten_rows(values.reshape(-1, animal_count).T, values.dtype))
    elif np.any(codes[1:] < codes[:-1]):
        _permute_rows(table, table.animal.sort_indices())
    codes, times = table.animal.codes, getattr(table, time_column)
    same_animal_as_next = codes[1:] == codes[:-1]
    if np.any(same_animal_as_next & (times[1:] <= times[:-1])):
        _permute_rows(table, np.lexsort((times, codes)))
        times = getattr(table, time_column)
        if (is_duplicate := same_animal_as_next & (times[1:] == times[:-1])).any():
            row = int(is_duplicate.argmax()) + 1
            time = f"frame {times[row]}" if time_column == "frame" else f"{times[row]:g} s"
            raise InputError(
                f"{table.get_locator()(row)}: {table.animal.names[codes[row]]} occurs twice at "
                f"{time}; remove the duplicate, or make each plate, trial or run a separate "
                "recording"
            )
    return same_animal_as_next


def check_range(table: ParsedTable, values: np.ndarray, limit: float, noun: str) -> None:
    """Raise an InputError for the first of `values` that is missing or not within ±`limit`."""
    if not (values.min() > -limit and values.max() < limit):
        table.reject_rows(~np.isfinite(values), f"the {noun} is missing")
        table.reject_rows(np.abs(values) >= limit, f"the {noun} is beyond the limit of {limit:,}")


def _validate_time_columns(tracks: Tracks) -> None:
    """Check the range of the times and frames, and convert the frames to integers."""
    if tracks.time_s is not None:
        check_range(tracks, tracks.time_s, MAX_TIME_S, "time")
    if tracks.frame is not None:
        check_range(tracks, tracks.frame, MAX_FRAME, "frame")
        if tracks.frame.dtype != np.int64:
            integers = flatten_rows([tracks.frame], np.int64)
            tracks.reject_rows(integers != tracks.frame, "the frame is not an integer")
            tracks.frame = integers


def _derive_times(tracks: Tracks, fps: float | None) -> None:
    """Set `time_s` from the frames. `fps` takes precedence over the file's frame rate."""
    assert tracks.frame is not None
    if not (rate := fps or tracks.fps):
        raise InputError(f"{tracks.name}: it has frames but no times; specify its `fps`")
    if tracks.fps and abs(rate / tracks.fps - 1) > 0.002:
        tracks.notes.append(f"The specified {rate:g} fps replaces the file's {tracks.fps:g}.")
    tracks.time_s = np.divide(tracks.frame, rate, allocate_array(len(tracks), float))
    tracks.fps = rate


def _estimate_fps(frame: np.ndarray, time_s: np.ndarray) -> float | None:
    """Return the rate from the first to the last frame, rounded if that fits within 1 ms."""
    if len(frame) < 2:
        return None
    frame_span, span_s = float(frame[-1]) - float(frame[0]), float(time_s[-1]) - float(time_s[0])
    if not (0 < frame_span < MAX_FRAME and 1e-9 < span_s < MAX_TIME_S):
        return None
    rounded = round(fps := frame_span / span_s)
    return float(rounded) if rounded and abs(frame_span / rounded - span_s) < 0.001 else fps


def _fit_rate_to_rounded_times(
    frame: np.ndarray, time_s: np.ndarray, rate: float, is_exact: bool
) -> float | None:
    """Return the roundest rate near `rate` for which `frame / rate` rounds to `time_s`, or None.

    This applies to times with two decimals, which are too coarse for the estimate `rate`.
    """
    is_positive = time_s > _ROUNDING_ERROR_S
    if not (np.array_equal(time_s[:200], time_s[:200].round(2)) and is_positive.any()):
        return None
    low = float(np.max(frame / (np.maximum(time_s, 0) + _ROUNDING_ERROR_S)))
    high = float(np.min(frame[is_positive] / (time_s[is_positive] - _ROUNDING_ERROR_S)))
    rounded = (round(value, digits) for digits in range(7) for value in (rate, (low + high) / 2))
    return next(
        (value for value in ([rate] if is_exact else rounded) if low <= value <= high), None
    )


def _estimate_interval(
    tracks: Tracks, first_rows: np.ndarray, last_rows: np.ndarray
) -> float | None:
    """Return the mean of the frame intervals near the median, in the track with the most rows."""
    assert tracks.time_s is not None
    longest = (last_rows - first_rows).argmax()
    intervals_s = np.diff(tracks.time_s[first_rows[longest] : last_rows[longest] + 1])
    if not len(intervals_s):
        return None
    sample_s = intervals_s[:200_001]
    median_s = np.partition(sample_s, len(sample_s) // 2)[len(sample_s) // 2]
    tolerance = _MAX_IRREGULAR_INTERVAL - 1 if tracks.irregular_sampling else 0.4
    low_s, high_s = (1 - tolerance) * median_s, (1 + tolerance) * median_s
    return float(intervals_s.mean(where=(intervals_s >= low_s) & (intervals_s <= high_s)))


def _count_frames(
    tracks: Tracks, first_rows: np.ndarray, last_rows: np.ndarray, interval_s: float | None
) -> np.ndarray:
    """Return the frame number of each row, for frames that are `interval_s` apart.

    Each interval is rounded separately, so that an error in `interval_s` does not accumulate.
    """
    time_s, name = tracks.time_s, tracks.name
    assert time_s is not None
    if interval_s is None:
        return np.zeros(len(time_s), np.int64)
    if max(time_s.max(), -time_s.min()) > MAX_FRAME * interval_s:
        raise InputError(f"{name}: its times are too close together to be seconds; correct them")
    frames = allocate_array(len(time_s), np.int64)
    min_gap = _MAX_IRREGULAR_INTERVAL if tracks.irregular_sampling else 1.5
    for start, stop in zip(first_rows, last_rows + 1, strict=True):
        intervals_s, steps = np.diff(time_s[start:stop]), frames[start:stop]
        gap_rows = np.flatnonzero(intervals_s >= min_gap * interval_s)
        steps.fill(1)
        steps[0] = np.rint(time_s[start] / interval_s)
        steps[gap_rows + 1] = np.rint(intervals_s[gap_rows] / interval_s)
        steps.cumsum(out=steps)
    return frames


def _is_interleaved(codes: np.ndarray, animal_count: int) -> bool:
    """Return whether `codes` cycle through all animals in order, and there are several."""
    cycle = np.arange(animal_count).astype(codes.dtype)
    return bool(
        animal_count > 1
        and len(codes) % animal_count == 0
        and (codes[:animal_count] == cycle).all()
        and (codes.reshape(-1, animal_count) == cycle).all()
    )


def _permute_rows(table: ParsedTable, order: np.ndarray) -> None:
    table.reorder(
        lambda values: values.take(order, out=allocate_array(len(order), values.dtype), mode="clip")
    )
