"""EthoVision and DanioVision trial statistics: a row for each trial, arena and time bin.

The leading columns have no names. They hold the result, the trial, the arena (if there are
several) and the bin, such as Start-0:01:00. A measure's name spans four header rows, or one.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from danioflow.core.errors import format_list, format_suggestion
from danioflow.core.number_parsing import MM_PER_UNIT, is_number, parse_unit
from danioflow.readers.clock_times import parse_clock_times
from danioflow.readers.model import Activity, Factors, Labels, Request
from danioflow.readers.numbers import NumberParseError
from danioflow.readers.table import Columns, File

_CLOCK = r"(?:\d+ days?, )?\d+:\d\d:\d\d(?:[.,]\d+)?"
_WORD = r"[^\d\s:-]+"  # Start or End, in any language
_INTERVAL_PATTERN = rf"(?:(?P<start>{_CLOCK})|{_WORD}) ?- ?(?:(?P<end>{_CLOCK})|{_WORD})"
_TRIAL = re.compile(r"trial +\d+|[^\W\d]+ {2,}\d+", re.IGNORECASE)  # in any language, padded
_RESULT = re.compile(r"result \d+", re.IGNORECASE)
_DISTANCE = re.compile(r"distance moved\b.*\btotal\b.*", re.IGNORECASE)
_VARIABLE = re.compile(r"(?:independent variable )+(.+)", re.IGNORECASE)
_HEADER_ROW_COUNT = 4
_MIN_COMPLETE_FRACTION = 0.9  # of a trial's last bin


class _Layout(NamedTuple):
    start: int  # the first data row
    names: list[str]  # of the columns, joined over the header rows
    trial: int
    interval: int | None

    @property
    def animal_columns(self) -> range:
        """The columns of the arena and the subject."""
        return range(self.trial + 1, self.interval or 0)


def recognises(file: File, request: Request) -> bool:
    return _parse_layout(file) is not None


def read_factors(file: File, request: Request) -> Factors:
    """Return the independent variables, and the name of each animal's result if it has one."""
    if not (layout := _parse_layout(file)) or layout.interval is None:
        return {}
    matches = enumerate(map(_VARIABLE.fullmatch, layout.names))
    columns = {match[1]: column for column, match in matches if match}
    if layout.trial and (result := file.rows[layout.start][layout.trial - 1]):
        columns |= {} if _RESULT.fullmatch(result) else {"result": layout.trial - 1}
    labels = [layout.trial, *layout.animal_columns, *columns.values()]
    table = file.columns(layout.start, len(layout.names), [], labels)
    keys = _get_trials(table, layout).pair_with(_get_animals(table, layout), "{}\0{}")
    first_rows = np.unique(keys.codes, return_index=True)[1]
    factors = {
        key.partition("\0")[::2]: {
            name: table.labels[c].names[table.labels[c].codes[row]] for name, c in columns.items()
        }
        for key, row in zip(keys.names, first_rows, strict=True)
    }
    return factors if columns else {}


def read(file: File, request: Request) -> Activity:
    if not (layout := _parse_layout(file)):
        raise file.create_format_error("an EthoVision export of trial statistics")
    if layout.interval is None:
        raise file.create_error(
            "these EthoVision statistics have no time bins; add them to the data profile and "
            "export again, or export the raw data"
        )
    value, unit = _select_measure(file, request, layout.names)
    velocity = _find_velocity(layout.names, value, unit)
    intervals = _IntervalParser()
    (table,) = file.iter_batches(
        layout.start,
        len(layout.names),
        [value, velocity, layout.interval],
        [layout.trial, *layout.animal_columns],
        parsers={layout.interval: intervals},
    )
    start_s, width_s = intervals.get_bin_times(table.numbers[layout.interval])
    bins = Activity(
        animal=_get_animals(table, layout),
        part=_get_trials(table, layout),
        activity=table.numbers[value],
        start_s=start_s,
        width_s=width_s,
        unit=unit,
        notes=[f"The activity is {layout.names[value]}."],
        where=table.where,
    )
    bins.reject_rows(np.isnan(start_s), "the time bin is missing")
    _correct_last_bins(bins, None if velocity is None else table.numbers[velocity])
    return bins


def _parse_layout(file: File) -> _Layout | None:
    """Return the layout, from the first row that has a trial and then a time bin or a number."""
    for start, cells in enumerate(file.rows[:20]):
        trial = next((c for c, cell in enumerate(cells[:4]) if _TRIAL.fullmatch(cell)), None)
        if trial is None or len(cells) < trial + 3:
            continue
        header_rows = list(filter(None, file.rows[:start]))[-_HEADER_ROW_COUNT:]
        names = [
            " ".join(
                word for row in header_rows for cell in row[c : c + 1] for word in cell.split()
            )
            for c in range(max(map(len, header_rows), default=0))
        ]
        intervals = (c for c in range(trial + 1, len(cells)) if _match_interval(cells[c]))
        interval = next(intervals, None)
        has_distance = any(map(_DISTANCE.fullmatch, names))
        # A lab's own table may have such labels too, but it names their columns.
        if has_distance or (interval and names[interval + 1 :] and not names[trial]):
            return _Layout(start, names, trial, interval) if any(map(_is_value, cells)) else None
        return None
    return None


def _is_value(cell: str) -> bool:
    return cell == "-" or is_number(cell)


def _match_interval(cell: str) -> re.Match[str] | None:
    return re.fullmatch(_INTERVAL_PATTERN, cell) if ":" in cell[:100] else None


def _select_measure(file: File, request: Request, names: list[str]) -> tuple[int, str | None]:
    """Return the column that `columns` maps, or else that of the total distance, and its unit."""
    mapped = " ".join((request.settings.columns.activity or "").casefold().split())
    matches = [c for c, name in enumerate(names) if mapped and name.casefold() == mapped]
    matches = matches or [c for c, name in enumerate(names) if _DISTANCE.fullmatch(name)]
    if matches[1:]:
        matches = [column for column in matches if "center" in names[column].casefold()]
    if len(matches) != 1:
        measures = list(filter(None, names))
        raise file.create_error(
            "it has no single column of the total Distance moved; set `columns: {activity: ...}`: "
            + (format_suggestion(mapped, measures) if mapped else format_list(measures, 12))
        )
    last_word = names[matches[0]].split()[-1]
    return matches[0], last_word if re.search("[/%]", last_word) else parse_unit(last_word)


def _find_velocity(names: list[str], value: int, unit: str | None) -> int | None:
    """Return the column of the mean velocity, if its point and unit are those of `value`."""
    if unit not in MM_PER_UNIT or not _DISTANCE.fullmatch(name := names[value].casefold()):
        return None
    expected = name.replace("distance moved", "velocity").replace(" total ", " mean ") + "/s"
    return next((c for c, other in enumerate(names) if other.casefold() == expected), None)


def _get_trials(table: Columns, layout: _Layout) -> Labels:
    trials = table.labels[layout.trial]
    return trials.rename([" ".join(name.split()).capitalize() for name in trials.names])


def _get_animals(table: Columns, layout: _Layout) -> Labels:
    """Return the arena, followed by each further label that differs between rows."""
    animals, *others = [table.labels[c] for c in layout.animal_columns] or [
        Labels.repeat(["1"], table.size)
    ]
    for labels in others:
        animals = animals.pair_with(labels, "{} {}") if labels.names[1:] else animals
    return animals


class _IntervalParser:
    """Parses each distinct label of a time bin once, and returns indices into `bounds_s`."""

    def __init__(self) -> None:
        self.labels = pa.array([""])  # index 0 is a missing label
        self.bounds_s = np.full((2, 1), np.nan)  # the start and end; End is NaN

    def __call__(self, cells: pa.Array) -> np.ndarray:
        if (indices := pc.index_in(cells, self.labels)).null_count:
            labels = cells.filter(indices.is_null()).unique()
            starts, ends = pc.extract_regex(labels, f"^{_INTERVAL_PATTERN}$").flatten()
            try:
                if starts.null_count:
                    raise NumberParseError(starts.to_pylist().index(None), "")
                start_s, end_s = map(parse_clock_times, (starts, ends))
            except NumberParseError as error:
                label = labels[error.args[0]].as_py()
                raise NumberParseError(
                    pc.index(cells, label).as_py(),
                    f"'{label[:40]}' is not a time bin such as 0:01:00-0:02:00; export it again",
                ) from None
            self.labels = pa.concat_arrays([self.labels, labels])
            self.bounds_s = np.hstack([self.bounds_s, [np.nan_to_num(start_s), end_s]])
            indices = pc.index_in(cells, self.labels)
        values = np.asarray(indices).astype(float)
        values[values == 0] = np.nan
        return values

    def get_bin_times(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the starts and widths. The width is NaN if the bin lasts to End."""
        (start_s, end_s), rows = self.bounds_s, np.fmax(indices, 0).astype(np.intp)
        return start_s.take(rows), np.round(end_s - start_s, 6).take(rows)


def _correct_last_bins(bins: Activity, velocity: np.ndarray | None) -> None:
    """Shorten each trial's last bin to distance / `velocity`, if the trial ended within it.

    A bin that lasts to End becomes a gap if its width cannot be found in that way.
    """
    assert bins.part and bins.start_s is not None and bins.width_s is not None
    if velocity is not None:
        last_start_s = np.zeros(len(bins.part.names))
        np.maximum.at(last_start_s, bins.part.codes, bins.start_s)
        rows = np.flatnonzero(bins.start_s == last_start_s.take(bins.part.codes))
        # The best tracked arena of a trial shows how long the bin lasted.
        duration_s = np.full(len(bins.part.names), np.nan)
        tracked_s = np.where(velocity[rows] > 0, bins.activity[rows] / velocity[rows], np.nan)
        np.fmax.at(duration_s, bins.part.codes[rows], np.round(tracked_s, 2))
        duration_s = duration_s[bins.part.codes[rows]]
        is_short = (duration_s > 0) & ~(duration_s >= _MIN_COMPLETE_FRACTION * bins.width_s[rows])
        bins.width_s[rows[is_short]] = duration_s[is_short]
        if is_short.any():
            bins.notes.append("A trial's last bin was shortened to the time that was tracked.")
    if (is_open := np.isnan(bins.width_s)).any():
        bins.reject_rows(is_open & is_open.all(), "no time bin has an end")
        bins.width_s[is_open] = np.nanmedian(bins.width_s)
        bins.activity = np.where(is_open, np.nan, bins.activity)
        bins.notes.append("A bin that lasts to End has no known width, so it is a gap.")
