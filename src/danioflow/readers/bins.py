"""The start time and width of each activity bin."""

from collections.abc import Iterable, Iterator

import numpy as np

from danioflow.core.errors import InputError
from danioflow.readers.model import Activity, allocate_array
from danioflow.readers.timestamps import MAX_TIME_S, check_range, find_animal_bounds, sort_rows


def assign_bin_times(
    recording: Activity, groups: Iterable[Activity], bin_s: float | None
) -> Iterator[Activity]:
    """Yield each of `groups`, sorted and with `start_s`, `width_s` and `nominal_width_s`.

    The first group sets the nominal width, unless the file has no widths and `bin_s` is given.
    Checks that need all groups follow the last one, and raise or add a note to `recording`.
    """
    if recording.start_s is None and not bin_s:
        raise InputError(f"{recording.name}: it has no times; specify `bin_s`, the bin width in s")
    has_widths = recording.width_s is not None
    first_bin = 1 if recording.bin is not None and recording.bin.min() == 1 else 0  # at time 0
    nominal_width_s = bin_s if bin_s and not has_widths else 0.0  # 0 until it is estimated
    zero_width_count, is_uneven, last_bins = 0, False, []
    for table in groups:
        if table.bin is not None and bin_s:
            table.start_s, table.bin = table.bin, None
            table.start_s -= first_bin
            table.start_s *= bin_s
        assert table.start_s is not None
        check_range(table, table.start_s, MAX_TIME_S, "time")
        zero_width_count += _drop_zero_width_bins(table)
        same_animal_as_next = sort_rows(table, "start_s")
        if table.width_s is None:
            nominal_width_s, has_short_bins = _infer_widths(
                table, same_animal_as_next, nominal_width_s
            )
            is_uneven |= has_short_bins
        else:
            nominal_width_s = nominal_width_s or _estimate_median(table.width_s)
            _, last_rows = find_animal_bounds(same_animal_as_next)
            last_bins.append((table.start_s[last_rows], table.width_s[last_rows]))
        table.nominal_width_s = nominal_width_s
        yield table

    if recording.plates_only and has_widths:
        start_s, width_s = np.hstack(last_bins)
        _check_last_bins(start_s, width_s, nominal_width_s, recording.name)
    if zero_width_count:
        recording.notes.append(f"{zero_width_count} bins of zero width were excluded.")
    if bin_s and abs(nominal_width_s / bin_s - 1) > 0.01:
        recording.notes.append(
            f"The file's bin width ({nominal_width_s:g} s) is used, not {bin_s:g} s."
        )
    if is_uneven:
        recording.notes.append(
            "The bins are uneven. A column width_s would give their true widths."
        )


def _infer_widths(
    table: Activity, same_animal_as_next: np.ndarray, nominal_width_s: float
) -> tuple[float, bool]:
    """Set each bin's width to the nominal one, or to the interval to the next bin if shorter.

    Return `nominal_width_s`, or the median interval if it is 0, and whether any bin is shorter.
    """
    assert table.start_s is not None
    if not (nominal_width_s or same_animal_as_next.any()):
        raise InputError(f"{table.name}: it has one bin of unknown width; specify `bin_s`")
    table.width_s = allocate_array(len(table), float)
    intervals_s = np.subtract(table.start_s[1:], table.start_s[:-1], out=table.width_s[:-1])
    nominal_width_s = nominal_width_s or _estimate_median(intervals_s[same_animal_as_next])
    short_rows = np.flatnonzero(same_animal_as_next & (intervals_s < 0.99 * nominal_width_s))
    short_widths_s = intervals_s[short_rows]
    table.width_s.fill(nominal_width_s)
    table.width_s[short_rows] = short_widths_s
    return nominal_width_s, len(short_rows) > 0


def _drop_zero_width_bins(table: Activity) -> int:
    """Validate the widths, drop the bins of zero width in place, and return their count."""
    if table.width_s is None:
        return 0
    check_range(table, table.width_s, MAX_TIME_S, "bin's end or width")
    if table.width_s.min() > 0:
        return 0
    table.reject_rows(table.width_s < 0, "the bin ends before it starts")
    keep_mask = table.width_s > 0
    table.reject_rows(~keep_mask & ~keep_mask.any(), "every bin has zero width")
    table.reorder(lambda values: values[keep_mask])
    return int(np.sum(~keep_mask))


def _check_last_bins(
    start_s: np.ndarray, width_s: np.ndarray, nominal_width_s: float, name: str
) -> None:
    """Detect a truncated file from each well's last bin. Only a short bin may lack some wells."""
    is_full_width = width_s[start_s.argmax()] > 0.999 * nominal_width_s
    if is_full_width and 0 < np.ptp(start_s) < 1.5 * nominal_width_s:
        raise InputError(
            f"{name}: the bin at {start_s.max():g} s lacks some wells, so the file is truncated; "
            "copy or export it again, or delete the rows of that bin"
        )


def _estimate_median(values: np.ndarray) -> float:
    """Return the median of about 10,000 of `values`, rounded to 6 significant digits."""
    sample = np.sort(values[:: len(values) // 10_007 + 1])
    return float(f"{sample[len(sample) // 2]:.6g}")
