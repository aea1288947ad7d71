"""Tables of positions that have a row for each frame, and an x and a y column for each point."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from danioflow.core.errors import InputError
from danioflow.readers.clock_times import find_time_parsers
from danioflow.readers.header import Header
from danioflow.readers.model import Labels, Request, Tracks, flatten_rows
from danioflow.readers.poses import compute_heading, select_body_part, select_heading_parts
from danioflow.readers.table import Columns, File, RowFilter

_AXIS_PATTERNS = (
    re.compile(r"(?P<name>.*[^\W_])[\W_]+(?P<axis>[xy])\W*", re.IGNORECASE),
    re.compile(r"(?P<axis>[xy])[\W_]+(?P<name>[^\W_].*)", re.IGNORECASE),
    re.compile(r"(?P<name>.*[a-z\d])(?P<axis>[XY])"),
)
_MAX_NAME_LENGTH = 200


class Point(NamedTuple):
    """The columns of one body part of one animal. A name is empty if the file has none."""

    animal: str
    part: str
    x: int
    y: int
    heading: int | None = None  # a column in radians from +x towards +y
    tank: str = ""


def find_column_pairs(header: Header) -> dict[str, tuple[int, int]]:
    """Return the x and y index by name, for columns such as fish1_x, X_fish1 or Fish 1 X (mm).

    It is an InputError if a column is repeated, or if other names have both axes and one does not.
    """
    columns: dict[str, dict[str, int]] = {}
    names: dict[str, str] = {}
    for column, cell in enumerate(header.cells):
        text = cell[:_MAX_NAME_LENGTH]
        if header.units[column] and header.keys[column].count("_") < len(_split_words(text)) - 1:
            text = re.sub(r"[\W_]+[^\W_]+\W*$", "", text)
        if match := next(filter(None, (form.fullmatch(text) for form in _AXIS_PATTERNS)), None):
            axes = columns.setdefault(names.setdefault(match["name"].casefold(), match["name"]), {})
            if axes.setdefault(match["axis"].lower(), column) != column:
                raise InputError(f"{header.location}: two columns are named {cell}; rename one")
    for name, axes in columns.items():
        if len(axes) == 1:
            raise InputError(
                f"{header.location}: {name} has a column for {''.join(axes)} only; "
                "name its x and y columns alike, or delete that column"
            )
    return {name: (axes["x"], axes["y"]) for name, axes in columns.items()}


def read_points(
    file: File,
    request: Request,
    header: Header,
    points: Sequence[Point],
    batch_rows: float,
    *,
    frame: int | None = None,
    time: int | None = None,
    row_filter: RowFilter | None = None,
    fit_rate: Callable[[np.ndarray, np.ndarray], float | None] | None = None,
    notes: Sequence[str] = (),
    **fields: Any,
) -> Iterator[Tracks]:
    """Yield the tracks of one body part of each animal in `points`.

    `frame` and `time` are columns. Without both, the row index is the frame. `fit_rate` gives
    the frame rate from the values of both, and replaces the times. `fields` are those of `Tracks`.
    """
    animals: dict[str, dict[str, Point]] = {}
    for point in points:
        animals.setdefault(point.animal, {})[point.part] = point
    if not animals:
        raise file.create_format_error("a table with an x and a y column for each animal")
    selected, heading_points, all_notes = [], [], list(notes)
    for parts in animals.values():
        part, part_notes = select_body_part(file, request, list(parts))
        selected.append(parts[part])
        heading_parts = select_heading_parts(request, list(parts), file) or ()
        heading_points.append([parts[name] for name in heading_parts])
        all_notes += [note for note in part_notes if note not in all_notes]
    positions = [c for group in (selected, *heading_points) for p in group for c in (p.x, p.y)]
    headings = [point.heading for point in selected]
    has_heading = any(heading_points) or any(column is not None for column in headings)
    fields["unit"] = header.get_length_unit(positions) or fields.get("unit")
    parsers = find_time_parsers(file, request, header, time)
    last_time_s = np.array([-np.inf])
    for batch in file.iter_batches(
        header.start,
        len(header.cells),
        [frame, time, *positions, *headings],
        (),
        batch_rows,
        rows_are_time=frame is None and time is None,
        animals_per_row=len(selected),
        row_filter=row_filter,
        parsers=parsers,
    ):
        frames = batch.row_indices if frame is None and time is None else None
        time_s = None if time is None else batch.numbers[time]
        if time is not None and parsers:
            _check_clock_advances(batch, batch.numbers[time], last_time_s)
            last_time_s = batch.numbers[time][-1:]
        elif time is not None:
            time_s = header.to_seconds(time, batch.numbers[time])
        if fit_rate and frame is not None and time_s is not None:
            fields["fps"], time_s = fit_rate(batch.numbers[frame], time_s), None
        tracks = Tracks.from_grid(
            [name or "1" for name in animals],
            [batch.numbers[point.x] for point in selected],
            [batch.numbers[point.y] for point in selected],
            frame=frames if frame is None else batch.numbers[frame],
            time_s=time_s,
            named_by_file=list(animals) == [""],
            notes=list(all_notes),
            where=batch.grid_locator,
            **fields,
        )
        if has_heading:
            pairs = zip(headings, heading_points, strict=True)
            tracks.heading = flatten_rows([_get_heading(batch, *pair) for pair in pairs], float)
        if selected[0].tank:
            tracks.tank = Labels.repeat([point.tank for point in selected], batch.size)
        yield tracks


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)


def _get_heading(batch: Columns, column: int | None, tail_and_head: list[Point]) -> np.ndarray:
    """Return the heading from `column`, or else from `tail_and_head`, or else NaN."""
    if column is not None:
        return batch.numbers[column]
    if not tail_and_head:
        return np.full(batch.size, np.nan)
    return compute_heading(*(batch.numbers[c] for p in tail_and_head for c in (p.x, p.y)))


def _check_clock_advances(batch: Columns, time_s: np.ndarray, last_time_s: np.ndarray) -> None:
    """Raise an InputError if `time_s` falls by over half an hour, which sorting would conceal."""
    if time_s[0] >= last_time_s[0] and not np.any(time_s[1:] < time_s[:-1]):
        return
    if (is_reset := np.diff(time_s, prepend=last_time_s) < -1800).any():
        raise InputError(
            f"{batch.where(int(is_reset.argmax()))}: the time goes back, as a clock does at "
            "midnight; export the time since the start of the test, or sort the rows by time"
        )
