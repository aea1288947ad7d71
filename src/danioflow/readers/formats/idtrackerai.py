"""idtracker.ai's trajectories, as npy, h5, csv, tidy csv or Parquet: positions in pixels.

The csv files have their attributes, and the wide one its identity probabilities, in sidecar files.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from danioflow.core.number_parsing import MM_PER_UNIT
from danioflow.io.spreadsheets import translate_parse_errors
from danioflow.readers.binary_files import decode_strings, open_hdf5, read_npy, validate_dataset
from danioflow.readers.header import Header
from danioflow.readers.model import Labels, Request, Tracks
from danioflow.readers.numbers import is_number_or_gap
from danioflow.readers.sidecars import list_sidecars
from danioflow.readers.table import File
from danioflow.readers.text import TextTable
from danioflow.readers.timestamps import resolve_time_fields
from danioflow.readers.validation import MAX_ROWS

_TIME_KEYS = ("seconds", "time", "frame")
_TIDY_KEYS = ("frame", "time", "individual", "x", "y", "probability")
# With one animal, idtracker.ai names the columns of x and y like this.
_SINGLE_ANIMAL_KEYS = ("trajectories1", "trajectories2")
_WIDE_CHOICES = (*zip(("x1", "y1"), _SINGLE_ANIMAL_KEYS, strict=True), _TIME_KEYS)
_ATTRIBUTE_KEYS = ("frames_per_second", "identities_labels", "length_unit")
_MIN_PROBABILITY = 0.5
_MAX_ATTRIBUTES_BYTES = 20_000_000


def recognises(file: File, request: Request) -> bool:
    if file.container == "hdf5":
        with open_hdf5(file) as root:
            return "trajectories" in root
    if file.container == "npy" or _find_tidy_header(file):
        return True
    header = file.header(*_WIDE_CHOICES)
    # Beside other columns, x1, y1, x2 and y2 may be the corners of a bounding box.
    return bool(
        header and ("x1" not in header.keys or header.has_only(r"seconds|time|frame|[xy]\d+"))
    )


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    if file.container == "npy":
        with translate_parse_errors(file.path, "npy file"), file.path.open("rb") as stream:
            saved = read_npy(file, stream, 2 * MAX_ROWS)
            saved = saved if isinstance(saved, dict) else {"trajectories": saved}
            tracks = _build_tracks(file, request, saved)
        yield tracks
    elif file.container == "hdf5":
        with open_hdf5(file) as root:
            keys = (key for key in ("trajectories", "id_probabilities") if key in root)
            arrays = {key: validate_dataset(file, root[key]) for key in keys}
            attributes = {key: root.attrs.get(key) for key in _ATTRIBUTE_KEYS}
            tracks = _build_tracks(file, request, arrays | attributes)
        yield tracks
    elif header := _find_tidy_header(file):
        yield from _read_tidy_table(file, request, header, batch_rows)
    else:
        yield _read_wide_table(file, request)


def _build_tracks(file: File, request: Request, saved: Mapping[str, Any]) -> Tracks:
    """Validate and convert the `saved` arrays and attributes. An array alone has no unit."""
    positions = saved.get("trajectories")
    shape: Any = getattr(positions, "shape", ())
    if positions is None or len(shape) != 3 or shape[2] != 2 or positions.dtype.kind not in "fiu":
        raise file.create_format_error("an array of frames × animals × 2 positions")
    file.check_grid_size(shape[0], shape[1])
    x, y = np.asarray(positions).T
    return Tracks.from_grid(
        _get_labels(saved, shape[1]) or [str(number + 1) for number in range(shape[1])],
        x,
        y,
        uncertain=_find_uncertain(file, saved.get("id_probabilities"), shape[:2]),
        fps=_get_positive_number(file, saved, "frames_per_second"),
        unit="px" if len(saved) > 1 else None,
        **_resolve_scale(file, request, saved),
    )


def _get_labels(attributes: Mapping[str, Any], count: int | None = None) -> list[str]:
    """Return the user's names of the animals if they are unique, and are `count` if it is given."""
    labels = attributes.get("identities_labels")
    names = decode_strings(labels) if np.iterable(labels) else []
    return names if len(set(names)) == len(names) == (count or len(names)) else []


def _get_positive_number(file: File, attributes: Mapping[str, Any], key: str) -> float | None:
    """Return the attribute `key`, or None if it is absent or, as the h5 writes it, -1."""
    try:
        number = float(attributes.get(key) or 0)
    except TypeError, ValueError, OverflowError:
        raise file.create_format_error(f"a trajectories file with a number in `{key}`") from None
    return number if 0 < number < np.inf else None


def _resolve_scale(file: File, request: Request, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of `Tracks` for `length_unit`, the pixels in a unit that is not named."""
    px_per_unit = _get_positive_number(file, attributes, "length_unit")
    if not px_per_unit or request.source.px_per_mm:
        return {}
    note = f"The file's `length_unit` is {px_per_unit:g} px per"
    if (unit := request.settings.length_unit) and unit in MM_PER_UNIT:
        return {"px_per_mm": px_per_unit / MM_PER_UNIT[unit], "notes": [f"{note} {unit}."]}
    return {"notes": [f"{note} unnamed unit. Set `length_unit` to mm, cm or m to apply it."]}


def _find_uncertain(file: File, probabilities: Any, shape: tuple[int, int]) -> np.ndarray | None:
    """Return the low `probabilities` by animal and frame, if they have `shape` (the reverse)."""
    if getattr(probabilities, "shape", ())[:2] != shape:
        return None
    if probabilities.size != shape[0] * shape[1] or probabilities.dtype.kind not in "biuf":
        raise file.create_format_error(
            "a trajectories file with one number for each position in `id_probabilities`"
        )
    return (np.asarray(probabilities).reshape(shape) < _MIN_PROBABILITY).T


def _read_attributes(file: File) -> Mapping[str, Any]:
    """Return the attributes of a table, from its Parquet metadata or its JSON sidecar."""
    path, encoded = file.path, file.key_values.get(b"idtrackerai_attributes", b"{}")
    for path in (sidecar for sidecar in list_sidecars(file.path) if sidecar.suffix == ".json"):
        with translate_parse_errors(path, "JSON file"), path.open("rb") as stream:
            encoded = stream.read(_MAX_ATTRIBUTES_BYTES)
    with translate_parse_errors(path, "JSON of attributes"):
        attributes = json.loads(encoded)  # unlike msgspec, it accepts NaN
    return attributes if isinstance(attributes, dict) else {}


def _find_tidy_header(file: File) -> Header | None:
    """Return the header with `_TIDY_KEYS`, if the individuals below it are numbered from 0."""
    if not (header := file.header(*([key] for key in _TIDY_KEYS))):
        return None
    column = header.need("individual")
    cells = {cell for row in file.rows[header.start :] for cell in row[column:][:1]}
    return header if cells & {"0", "0.0", "0,0"} and all(map(is_number_or_gap, cells)) else None


def _read_tidy_table(
    file: File, request: Request, header: Header, batch_rows: float
) -> Iterator[Tracks]:
    """Yield a table with a row for each frame and individual, whose numbers start at 0."""
    frame, time, individual, x, y, probability = columns = list(map(header.need, _TIDY_KEYS))
    attributes = _read_attributes(file)
    fps = _get_positive_number(file, attributes, "frames_per_second")
    labels = {str(number): name for number, name in enumerate(_get_labels(attributes), 1)}
    # Without `fps`, the rate is estimated from the times of all rows.
    for batch in file.iter_batches(
        header.start, len(header.cells), columns, (), batch_rows if fps else np.inf
    ):
        animal = Labels.from_numbers(batch.numbers[individual] + 1)
        time_s = None if fps else batch.numbers[time]
        yield Tracks(
            animal=animal.rename([labels.get(name, name) for name in animal.names]),
            x=batch.numbers[x],
            y=batch.numbers[y],
            uncertain=batch.numbers[probability] < _MIN_PROBABILITY,
            unit="px",
            arbitrary_names=True,
            where=batch.where,
            **resolve_time_fields(batch.numbers[frame], time_s, fps),
            **_resolve_scale(file, request, attributes),
        )


def _read_wide_table(file: File, request: Request) -> Tracks:
    header, attributes = file.need_header(*_WIDE_CHOICES), _read_attributes(file)
    time, frame = header.find("seconds", "time"), header.find("frame")
    names, x, y = header.find_numbered_positions()
    if not names:
        names, x, y = ["1"], *([header.need(key)] for key in _SINGLE_ANIMAL_KEYS)
    table = file.columns(
        header.start, len(header.cells), [time, frame, *x, *y], animals_per_row=len(names)
    )
    tracks = Tracks.from_grid(
        _get_labels(attributes, len(names)) or names,
        [table.numbers[column] for column in x],
        [table.numbers[column] for column in y],
        uncertain=_read_uncertain(file, len(names), table.size),
        unit=header.get_length_unit([*x, *y]) or "px",
        where=table.grid_locator,
        **resolve_time_fields(
            np.arange(table.size) if frame is None else table.numbers[frame],
            None if time is None else header.to_seconds(time, table.numbers[time]),
            _get_positive_number(file, attributes, "frames_per_second"),
        ),
        **_resolve_scale(file, request, attributes),
    )
    # If rows are missing, the row index is not the frame, which must be derived from the times.
    return replace(tracks, frame=None) if frame is None and tracks.time_s is not None else tracks


def _read_uncertain(file: File, animal_count: int, frame_count: int) -> list[np.ndarray] | None:
    """Return the low probabilities in the sidecar of `file` by animal and frame, if it has one."""
    path = file.path.with_name("id_probabilities.csv")
    if file.head_only or path not in list_sidecars(file.path):
        return None
    sidecar = TextTable(path, head_only=False)
    header = sidecar.need_header(["id_probabilities1"])
    columns = [header.need(f"id_probabilities{number + 1}") for number in range(animal_count)]
    table = sidecar.columns(header.start, len(header.cells), [header.find(*_TIME_KEYS), *columns])
    if table.size != frame_count:
        raise sidecar.create_error(
            f"it has {table.size:,} frames, but {file.path.name} has {frame_count:,}; "
            "export both again, or remove this file"
        )
    return [table.numbers[column] < _MIN_PROBABILITY for column in columns]
