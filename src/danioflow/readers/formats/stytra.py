"""Stytra's behaviour log of freely swimming fish, as csv or hdf5: f0_x, f0_y, f0_theta ..., t.

Positions are of the head, in camera pixels. `theta` points from the head to the tail.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from danioflow.readers.binary_files import decode_strings, open_hdf5, read_json, validate_dataset
from danioflow.readers.column_roles import is_mapped_table
from danioflow.readers.header import Header
from danioflow.readers.model import Request, Tracks, split_range
from danioflow.readers.sidecars import list_sidecars
from danioflow.readers.table import File
from danioflow.readers.validation import MAX_COLUMNS, check_limit
from danioflow.readers.wide_tables import Point, read_points

_REQUIRED_KEYS = (["f0_x"], ["f0_y"], ["f0_theta"], ["t"])
_X_KEY = re.compile(r"(f\d+)_x")
_BLOSC_FILTER = 32001
_SLICE_CELLS = 1 << 22
_MAX_METADATA_BYTES = 100_000_000


class _Calibration(msgspec.Struct):
    mm_px: float | None = None  # of the projector
    cam_to_proj: tuple[tuple[float, float, float], tuple[float, float, float]] | None = None


class _Stimulus(msgspec.Struct):
    calibration_params: _Calibration = msgspec.field(default_factory=_Calibration)


class _Metadata(msgspec.Struct):
    stimulus: _Stimulus = msgspec.field(default_factory=_Stimulus)


def recognises(file: File, request: Request) -> bool:
    if file.container != "hdf5":
        header = file.header(*_REQUIRED_KEYS)
        return header is not None and not is_mapped_table(header, request)
    with open_hdf5(file) as root:
        return "data/block0_items" in root and "f0_theta" in _read_names(file, root)


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    px_per_mm = None if request.source.px_per_mm else _read_scale(file)
    read = _read_hdf5 if file.container == "hdf5" else _read_table
    for tracks in read(file, request, batch_rows):
        assert tracks.heading is not None
        tracks.heading = tracks.heading - np.pi
        tracks.unit, tracks.px_per_mm, tracks.irregular_sampling = "px", px_per_mm, True
        yield tracks


def _list_points(header: Header) -> list[Point]:
    names = [match[1] for match in map(_X_KEY.fullmatch, header.keys) if match]
    return [
        Point(n, "", header.need(f"{n}_x"), header.need(f"{n}_y"), header.need(f"{n}_theta"))
        for n in names
    ]


def _read_table(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    header = file.need_header(*_REQUIRED_KEYS)
    points = _list_points(header)
    return read_points(file, request, header, points, batch_rows, time=header.need("t"))


def _read_hdf5(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    """Read pandas' fixed format, in which all float columns are one block."""
    expected = "a Stytra log of freely swimming fish"
    if not recognises(file, request):
        raise file.create_format_error(expected)
    with open_hdf5(file) as root:
        header = Header(file.name, 0, _read_names(file, root), [])
        points, time = _list_points(header), header.need("t")
        values = root["data/block0_values"]
        shape: tuple[int, ...] = getattr(values, "shape", None) or ()
        if shape[1:] != (len(header.cells),) or values.dtype.kind != "f" or not points:
            raise file.create_format_error(expected)
        file.check_grid_size(shape[0], len(points))
        columns = [time, *(c for point in points for c in (point.x, point.y, point.heading))]
        for rows in split_range(shape[0], batch_rows / len(points)):
            time_s, *series = _read_columns(values, rows, columns)
            yield Tracks.from_grid(
                [point.animal for point in points],
                series[0::3],
                series[1::3],
                heading=series[2::3],
                frame=None,
                time_s=time_s,
            )


def _read_columns(values: Any, rows: slice, columns: Sequence[int | None]) -> np.ndarray:
    """Return `values[rows, columns].T`, without holding the other columns of all `rows`."""
    slices = split_range(rows.stop - rows.start, _SLICE_CELLS / values.shape[1])
    blocks = [values[rows.start + s.start : rows.start + s.stop][:, columns].T for s in slices]
    return np.concatenate(blocks, axis=1, dtype=float)


def _read_names(file: File, root: Any) -> list[str]:
    dataset = validate_dataset(file, root["data/block0_items"])
    check_limit(file.name, dataset.size, MAX_COLUMNS, "columns")
    if _BLOSC_FILTER in dataset.filter_ids:
        import hdf5plugin  # noqa: F401  (it registers the filter)
    return decode_strings(dataset[()]) if dataset.ndim == 1 else []


def _read_scale(file: File) -> float | None:
    """Return the camera's px per mm from the session's metadata.json, if it was calibrated."""
    if not (paths := list_sidecars(file.path)):
        return None
    calibration = read_json(paths[0], _Metadata, _MAX_METADATA_BYTES).stimulus.calibration_params
    if not (calibration.cam_to_proj and calibration.mm_px):
        return None
    mm_per_px = math.hypot(*calibration.cam_to_proj[0][:2]) * calibration.mm_px
    return 1 / mm_per_px if 1e-6 < mm_per_px < 1e6 else None
