"""EthoVision and DanioVision raw data: a text file or worksheet for each trial, arena and subject.

All text may be localized, so the reader relies on the layout: key-value lines, the first of which
gives their count, then the column names, then their units.
"""

import re
from glob import escape
from itertools import dropwhile

import numpy as np

from danioflow.core.number_parsing import is_number
from danioflow.readers.header import Header
from danioflow.readers.model import Activity, Factors, Labels, Request, RowLocator, Tracks
from danioflow.readers.poses import compute_heading, select_body_part, select_heading_parts
from danioflow.readers.table import File

_INTEGER = re.compile(r"(\d{1,6})([.,]0+)?", re.ASCII)
_ACTIVITY_KEYS = ("activity", "activity_within_arena")
_AXIS = re.compile(r"(?<![a-z])[xy](?![a-z])", re.IGNORECASE)


def recognises(file: File, request: Request) -> bool:
    return _parse_layout(file) is not None


def get_sibling_glob(file_name: str) -> str | None:
    """Return Track-Exp-Trial 1-*.txt for Track-Exp-Trial 1-A1-Subject 1.txt."""
    match = re.fullmatch(r"(.+-)[^-]+-[^-]+(\.(?:txt|csv))", file_name, re.IGNORECASE)
    return f"{escape(match[1])}*{match[2]}" if match else None


def read_factors(file: File, request: Request) -> Factors:
    """Return the variables of the trial list, which follow their heading in the metadata."""
    metadata = layout[0] if (layout := _parse_layout(file)) else []
    trial, arena, _ = _parse_names(metadata)
    rows = dropwhile(lambda row: "user-defined independent" not in str(row).casefold(), metadata)
    variables = {row[0]: row[1] for row in rows if len(row) > 1 and row[0][0] != "<"}
    return {(trial, arena): variables} if variables else {}


def read(file: File, request: Request) -> Tracks | Activity:
    if not (layout := _parse_layout(file)):
        raise file.create_format_error("an EthoVision export of raw data with X and Y columns")
    metadata, header = layout
    time = header.find("trial_time") or next(c for c, cell in enumerate(header.cells) if cell)
    # Empty rows may precede the units, and the units may be absent.
    start = next((row for row in range(header.row + 1, len(file.rows)) if file.rows[row]), 0)
    if not start:
        raise file.create_error("it ends above the row of units, so it is truncated")
    header = Header(file.name, start - 1, header.cells, file.rows[start])
    header.start = start + (not is_number((file.rows[start][time:] or [""])[0]))
    names, measure = _parse_names(metadata), request.settings.ethovision_measure
    if measure == "activity" or not (measure or _find_point_columns(header)):
        return _read_activity(file, request, header, time, names)
    return _read_tracks(file, request, header, time, names)


def _read_tracks(
    file: File, request: Request, header: Header, time: int, names: list[str]
) -> Tracks:
    """Return the positions of the subject with `names`. EthoVision's y axis points up."""
    points = _find_point_columns(header)
    point, notes = select_body_part(file, request, list(points))
    x, y = points[point]
    ends = [
        c for end in select_heading_parts(request, list(points), file) or () for c in points[end]
    ]
    if header.find(*_ACTIVITY_KEYS) is not None and not request.settings.ethovision_measure:
        notes.append("Positions were read. For the Activity column, set `ethovision_measure`.")
    numbers, where = _read_numbers(file, header, [time, x, y, *ends])
    trial, arena, subject = (Labels.repeat([name], len(numbers[time])) for name in names)
    return Tracks(
        animal=arena,
        tank=arena,
        subject=subject,
        part=trial,
        time_s=header.to_seconds(time, numbers[time]),
        x=numbers[x],
        y=numbers[y],
        heading=compute_heading(*(numbers[column] for column in ends)) if ends else None,
        y_direction="up",
        unit=header.get_length_unit([x, y]),
        notes=notes,
        where=where,
    )


def _read_activity(
    file: File, request: Request, header: Header, time: int, names: list[str]
) -> Activity:
    """Return the percentage of the arena's pixels that changed, by sample or averaged in bins."""
    if (column := header.find(*_ACTIVITY_KEYS)) is None:
        raise file.create_error(
            "it holds tracks, and no Activity column; use read_tracks, or remove the setting "
            "`ethovision_measure`, or export it again with activity analysis"
        )
    numbers, where = _read_numbers(file, header, [time, column])
    start_s, activity = header.to_seconds(time, numbers[time]), numbers[column]
    # Times are rounded to 1 ms, so a sample lasts until the next one unless rows are absent.
    intervals_s = np.diff(start_s)
    sample_s = float(np.nanmedian(intervals_s)) if np.isfinite(intervals_s).any() else np.nan
    width_s = np.full(len(start_s), sample_s)
    np.copyto(width_s[:-1], intervals_s, where=intervals_s < 1.5 * sample_s)
    bin_s = request.source.bin_s
    if bin_s and bin_s > 1.01 * sample_s and np.all(intervals_s > 0):
        bins, rows = np.unique(np.floor(start_s / bin_s + 1e-6), return_index=True)
        is_valid, end_s = np.isfinite(activity), start_s[-1] + sample_s
        totals = np.add.reduceat(np.where(is_valid, activity, 0), rows)
        activity, start_s = totals / np.add.reduceat(is_valid, rows, dtype=int), bins * bin_s
        width_s, where = np.minimum(bin_s, end_s - start_s), None
    trial, arena, _ = (Labels.repeat([name], len(start_s)) for name in names)
    return Activity(
        animal=arena,
        part=trial,
        start_s=start_s,
        width_s=width_s.round(6),
        activity=activity,
        unit="%",
        where=where,
    )


def _read_numbers(
    file: File, header: Header, columns: list[int]
) -> tuple[dict[int, np.ndarray], RowLocator | None]:
    """Return `columns` and their row locator. They are empty for "No samples logged"."""
    data_rows = list(filter(None, file.rows[header.start :]))
    if len(data_rows) == 1 and len(data_rows[0]) == 1 and not is_number(data_rows[0][0]):
        return {column: np.empty(0) for column in columns}, None
    table = file.columns(header.start, len(header.cells), columns)
    return table.numbers, table.where


def _parse_layout(file: File) -> tuple[list[list[str]], Header] | None:
    """Return the key-value rows and the header. Re-saving may add or remove a few empty lines."""

    def get_values(row: int) -> list[str]:
        return list(filter(None, file.rows[row]))

    for top, cells in enumerate(map(get_values, range(min(10, len(file.rows))))):
        if len(cells) == 2 and not is_number(cells[0]) and (count := _INTEGER.fullmatch(cells[1])):
            expected = top + int(count[1]) - 2
            for row in range(max(expected - 8, top + 1), min(expected + 8, len(file.rows))):
                if len(get_values(row)) > 2 and _has_raw_columns(header := file.parse_header(row)):
                    return list(map(get_values, range(top + 1, row))), header
    return None


def _has_raw_columns(header: Header) -> bool:
    has_activity = None not in (header.find("trial_time"), header.find(*_ACTIVITY_KEYS))
    return has_activity or bool(_find_point_columns(header))


def _find_point_columns(header: Header) -> dict[str, tuple[int, int]]:
    """Return the x and y column of each body point, from names such as X center and Y center."""
    columns: dict[str, dict[str, int]] = {}
    for column, cell in enumerate(header.cells):
        if axis := _AXIS.search(cell):
            point = _AXIS.sub("", cell, 1).strip(" -_")
            columns.setdefault(point, {}).setdefault(axis[0].lower(), column)
    return {point: (xy["x"], xy["y"]) for point, xy in columns.items() if point and len(xy) == 2}


def _parse_names(metadata: list[list[str]]) -> list[str]:
    """Return the names of the trial, arena and subject.

    Without English keys they are found by position: each name is followed by its integer ID.
    """
    pairs = [(row[0].casefold(), " ".join(row[1].split())) for row in metadata if len(row) > 1]
    value_types = "".join("i" if _INTEGER.fullmatch(value) else "s" for _, value in pairs)
    by_position = [pairs[match.start()][1] for match in re.finditer("[is]i", value_types)]
    by_key = [dict(pairs).get(f"{key} name") for key in ("trial", "arena", "subject")]
    names = by_key if any(by_key) else [*by_position, None, None, None][:3]
    return [name or "1" for name in names]
