"""TRex's file for each individual, as npz or csv. A missing position is infinity.

Positions are multiplied by `cm_per_pixel`, which only the npz of TRex 2 records. Without a
calibration it is 1 in TRex 2, and in TRex 1 it makes the image 30 cm wide.
"""

import re
from collections.abc import Container
from glob import escape
from zipfile import ZipFile

import numpy as np

from danioflow.readers.binary_files import open_npz, read_npy
from danioflow.readers.header import parse_column_name
from danioflow.readers.model import Request, Tracks
from danioflow.readers.poses import select_body_part
from danioflow.readers.table import File
from danioflow.readers.timestamps import resolve_time_fields
from danioflow.readers.validation import MAX_ROWS

_CENTROID_KEYS = ("x_wcentroid", "x_centroid", "x_pcentroid")
_PER_FRAME_KEYS = ("frame", "time", "missing", "angle")
_SCALE_KEY = parse_column_name("cm_per_pixel")[0]
_NUMBERED_FILE_NAME = re.compile(r"(.*(?:id|fish))(\d+)(\.\w+)", re.IGNORECASE)

_Contents = tuple[dict[str, np.ndarray], str | None, list[str]]  # arrays by role, unit and notes


def recognises(file: File, request: Request) -> bool:
    if file.container == "npz":
        with open_npz(file) as archive:
            return not _list_members(archive).keys().isdisjoint(("x", *_CENTROID_KEYS))
    return file.header(_CENTROID_KEYS) is not None


def get_sibling_glob(file_name: str) -> str | None:
    """Return video_id*.npz for video_id3.npz."""
    match = _NUMBERED_FILE_NAME.fullmatch(file_name)
    return f"{escape(match[1])}*{match[3]}" if match else None


def read(file: File, request: Request) -> Tracks:
    arrays, unit, notes = (_read_npz if file.container == "npz" else _read_table)(file, request)
    if "frame" not in arrays and "time" not in arrays:
        raise file.create_format_error("a TRex export with `frame` or `time`")
    match = _NUMBERED_FILE_NAME.fullmatch(file.path.name)
    names = [f"{number:.0f}" for number in arrays.get("id", ())[:1]] or (match and [match[2]])
    fps = next((float(rate) for rate in arrays.get("frame_rate", ()) if 0 < rate < np.inf), None)
    x = np.where(arrays["missing"] > 0, np.nan, arrays["x"]) if "missing" in arrays else arrays["x"]
    return Tracks.from_grid(
        names or ["1"],
        x[None],
        arrays["y"][None],
        **resolve_time_fields(arrays.get("frame"), arrays.get("time"), fps),
        heading=arrays.get("angle"),
        named_by_file=not names,
        unit=unit,
        notes=notes,
    )


def _list_members(archive: ZipFile) -> dict[str, str]:
    """Return the member names of `archive` by their normalized keys."""
    return {parse_column_name(name.removesuffix(".npy"))[0]: name for name in archive.namelist()}


def _select_keys(
    file: File, request: Request, available: Container[str], optional_keys: tuple[str, ...]
) -> tuple[dict[str, str], list[str]]:
    """Return the keys to read by role, and the notes. X and Y without a suffix are the head."""
    suffixes = {key[2:] or "head": key[1:] for key in (*_CENTROID_KEYS, "x") if key in available}
    point, notes = select_body_part(file, request, list(suffixes))
    keys = {axis: axis + suffixes[point] for axis in "xy"}
    return keys | {key: key for key in optional_keys if key in available}, notes


def _read_npz(file: File, request: Request) -> _Contents:
    """Return the arrays by role, the unit and the notes. A scale of 1 means pixels."""
    with open_npz(file) as archive:
        members, arrays = _list_members(archive), {}
        optional_keys = (*_PER_FRAME_KEYS, "id", "frame_rate", _SCALE_KEY)
        keys, notes = _select_keys(file, request, members, optional_keys)
        for role, key in keys.items():
            if key not in members:
                raise file.create_format_error(f"a TRex export with an array `{key}`")
            with archive.open(members[key]) as stream:
                array = np.ravel(read_npy(file, stream, MAX_ROWS))
            if array.dtype.kind not in "biuf":
                raise file.create_format_error(f"a TRex export with numbers in `{key}`")
            arrays[role] = array.astype(np.float64)
    if len({len(arrays[role]) for role in ("x", "y", *_PER_FRAME_KEYS) if role in arrays}) > 1:
        raise file.create_format_error("a TRex export with arrays of equal length")
    scale = arrays.get(_SCALE_KEY, np.empty(0))
    if len(scale):
        return arrays, "px" if scale[0] == 1 else "cm", notes
    is_from_trex = not members.keys().isdisjoint(("missing", *_CENTROID_KEYS))
    return arrays, _resolve_unit(file, request, "cm" if is_from_trex else None, notes), notes


def _resolve_unit(file: File, request: Request, unit: str | None, notes: list[str]) -> str | None:
    """Return the setting `length_unit`, or else the `unit` of a file that records no scale."""
    if request.settings.length_unit or unit != "cm":
        return request.settings.length_unit or unit
    if request.source.px_per_mm:
        raise file.create_error(
            "TRex wrote its positions as cm, and without a calibration TRex 1 assumes an image 30 "
            "cm wide, so `px_per_mm` does not apply; remove it if TRex was calibrated, or export "
            "again with `meta_real_width`, or set `length_unit: px` if `cm_per_pixel` was 1"
        )
    notes.append(
        "The file is in cm and records no scale. Without a calibration, TRex 1 assumes an image "
        "30 cm wide, and TRex 2 writes pixels."
    )
    return unit


def _read_table(file: File, request: Request) -> _Contents:
    header = file.need_header(("x", *_CENTROID_KEYS), ("frame", "time"))
    keys, notes = _select_keys(file, request, header.keys, _PER_FRAME_KEYS)
    columns = {role: header.need(key) for role, key in keys.items()}
    unit = _resolve_unit(file, request, header.get_length_unit([columns["x"], columns["y"]]), notes)
    if not any(file.rows[header.start :]):  # an individual that was never detected
        return dict.fromkeys(columns, np.empty(0)), unit, notes
    stamp = header.find("timestamp") if "time" in columns else None
    table = file.columns(header.start, len(header.cells), [*columns.values(), stamp])
    arrays = {role: table.numbers[column] for role, column in columns.items()}
    if stamp is not None:
        # `time` has two decimals, whereas `timestamp` is in µs, from an arbitrary origin.
        time_s = table.numbers[stamp] / 1e6
        if abs(origin_s := time_s[0] - arrays["time"][0]) > 0.01:
            time_s -= origin_s
        if np.all(np.abs(time_s - arrays["time"]) <= 0.011):
            arrays["time"] = time_s
    return arrays, unit, notes
