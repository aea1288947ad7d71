"""Normalization of parsed rows: order, times, gaps and units.

The generators take a recording's table and its groups, each of which has all rows of some animals.
They modify the groups in place, so that no column is held twice.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from danioflow.core.errors import InputError
from danioflow.core.number_parsing import MM_PER_UNIT
from danioflow.readers.bins import assign_bin_times
from danioflow.readers.model import Activity, Request, Tracks, allocate_array
from danioflow.readers.sentinels import mask_sentinels
from danioflow.readers.timestamps import assign_frame_times


def normalize_tracks(
    recording: Tracks, groups: Iterable[Tracks], request: Request
) -> Iterator[Tracks]:
    """Yield each of `groups`, sorted, with frames, times and a unit, and with NaN in its gaps."""
    interval_s = None  # from the first group, so that all groups number their frames equally
    sentinel_count = 0
    for tracks in _apply_likelihood_cutoff(recording, groups, request.settings.min_likelihood):
        interval_s = assign_frame_times(tracks, request.source.fps, interval_s)
        tracks.x, tracks.y = _mask_infinite(tracks.x), _mask_infinite(tracks.y)
        incomplete_rows = np.flatnonzero(np.isnan(tracks.x) != np.isnan(tracks.y))
        tracks.x[incomplete_rows] = tracks.y[incomplete_rows] = np.nan
        sentinel_count += mask_sentinels(tracks)
        tracks.heading = _normalize_heading(tracks)
        if tracks.uncertain is None:
            tracks.uncertain = np.zeros(len(tracks), bool)
        tracks.unit = tracks.unit or request.settings.length_unit or "unknown"
        yield tracks
    if sentinel_count:
        recording.notes.append(
            f"{sentinel_count:,} positions of (0, 0) or (-1, -1) were read as gaps."
        )


def normalize_activity(
    recording: Activity, groups: Iterable[Activity], request: Request
) -> Iterator[Activity]:
    """Yield each of `groups`, sorted, with starts, widths and a unit, and with NaN in its gaps."""
    for table in assign_bin_times(recording, groups, request.source.bin_s):
        unit = table.unit or request.settings.activity_unit or "unstated units"
        # Totals are comparable only for equal bin widths, so the width is part of the unit.
        if not any(marker in unit for marker in ("per ", "/", "fraction", "%")):
            width_s = table.nominal_width_s
            unit += f" per {width_s:.3g} s" if width_s < 1000 else f" per {width_s:.0f} s"
        table.activity, table.unit = _mask_infinite(table.activity), unit
        for name in table.get_measure_units():
            setattr(table, name, _mask_infinite(getattr(table, name)))
        yield table


def convert_to_mm(tracks: Tracks, px_per_mm: float | None) -> Tracks:
    """Convert `tracks` to mm in place, and return them.

    Pixels are converted with `px_per_mm`, or else with the file's own scale.
    """
    if tracks.unit in MM_PER_UNIT:
        if px_per_mm:
            tracks.notes.append(f"The file is in {tracks.unit}, so `px_per_mm` is not used.")
        scale = MM_PER_UNIT[tracks.unit]
    elif px_per_mm := px_per_mm or tracks.px_per_mm:
        scale, tracks.px_per_mm = 1 / px_per_mm, px_per_mm
    else:
        return tracks
    tracks.x *= scale
    tracks.y *= scale
    tracks.unit = "mm"
    return tracks


def _apply_likelihood_cutoff(
    recording: Tracks, groups: Iterable[Tracks], min_likelihood: float | None
) -> Iterator[Tracks]:
    """Yield `groups` with gaps for the points below `min_likelihood` or the format's default.

    After the last group, the removed fraction is added as a note to `recording`. It is an
    InputError if it exceeds 0.5 with the default, or 0.9 with a specified `min_likelihood`.
    """
    cutoff = recording.get_min_likelihood(min_likelihood)
    point_count, removed_count, samples = 0, 0, []
    for tracks in groups:
        if tracks.likelihood is not None and cutoff:
            is_finite = np.isfinite(tracks.x)
            removed_rows = np.flatnonzero(is_finite & (tracks.likelihood < cutoff))
            point_count += int(np.count_nonzero(is_finite))
            removed_count += len(removed_rows)
            stride = len(tracks) // 10_007 + 1
            samples.append(tracks.likelihood[::stride][is_finite[::stride]])
            tracks.x = np.require(tracks.x, requirements="W")
            tracks.x[removed_rows] = np.nan
        tracks.likelihood = None
        yield tracks
    if removed_count:
        percent = 100 * removed_count / point_count
        report = f"likelihood cut-off of {cutoff:g} removes {percent:.3g}% of the points"
        if percent > (50 if min_likelihood is None else 90):
            raise InputError(
                f"{recording.name}: a {report} (the median is "
                f"{np.nanmedian(np.concatenate(samples)):.2g}); choose another `body_part`, or set "
                "`min_likelihood` (0 keeps them all)"
            )
        recording.notes.append(f"A {report}.")


def _normalize_heading(tracks: Tracks) -> np.ndarray:
    """Return the heading within ±π, with NaN where it or the position is unknown."""
    if tracks.heading is None:
        heading = allocate_array(len(tracks), float)
        heading.fill(np.nan)
        return heading
    heading = _mask_infinite(tracks.heading.astype(float, copy=False))
    heading[np.isnan(tracks.x)] = np.nan
    if np.fmax.reduce(heading) > np.pi or np.fmin.reduce(heading) < -np.pi:
        heading -= 2 * np.pi * np.rint(heading / (2 * np.pi))
    return heading


def _mask_infinite(column: np.ndarray) -> np.ndarray:
    """Return a writable `column` with NaN for infinity and for sentinels such as FLT_MAX."""
    column = np.require(column, requirements="W")
    if np.fmin.reduce(column) <= -1e30 or np.fmax.reduce(column) >= 1e30:
        column[np.abs(column) >= 1e30] = np.nan
    return column
