"""ZebraZoom's results, as JSON (results_NAME.txt) or h5.

Positions are of the head, in pixels from the top left of each well. The JSON, and an h5 that was
converted from it, have them only within bouts. Between bouts the animal was tracked and at rest, so
those frames hold its last position, marked uncertain. As gaps, they would make it always active.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from danioflow.core.plates import Plate, get_plate
from danioflow.io.spreadsheets import read_head, translate_parse_errors
from danioflow.readers.binary_files import open_hdf5, read_json, validate_dataset
from danioflow.readers.model import Labels, Request, Tracks
from danioflow.readers.sidecars import list_sidecars
from danioflow.readers.table import File
from danioflow.readers.timestamps import MAX_FRAME
from danioflow.readers.validation import MAX_ANIMALS, MAX_ROWS, check_limit

MAX_JSON_BYTES = 1_000_000_000

_TAIL_SAMPLE_FRAMES = 500
_MAX_FRAMES_PER_POSITION = 1000
_Frame = Annotated[int, msgspec.Meta(ge=0, lt=MAX_FRAME)]
_FrameLimit = Annotated[int, msgspec.Meta(ge=-1, lt=MAX_FRAME)]
_Series = list[float | None]


class _Bout(msgspec.Struct, rename="pascal"):
    bout_start: _Frame
    bout_end: _Frame
    head_x: _Series
    head_y: _Series
    heading: _Series = []
    tail_x: msgspec.Raw = msgspec.field(name="TailX_VideoReferential", default=msgspec.Raw(b"[]"))
    tail_y: msgspec.Raw = msgspec.field(name="TailY_VideoReferential", default=msgspec.Raw(b"[]"))


class _Well(msgspec.Struct, rename="camel"):
    top_left_x: float
    top_left_y: float


class _Config(msgspec.Struct, rename="camel", kw_only=True):
    video_fps: float = msgspec.field(name="videoFPS", default=0)
    video_pixel_size: float = 0  # in mm; 0 if unknown
    bout_edges_where_zeros: float = 0  # if set, a "bout" is a run of frames with a position


class _Results(_Config, rename="camel", kw_only=True):
    bouts: list[list[list[_Bout]]] = msgspec.field(name="wellPoissMouv")  # by well and animal
    well_positions: list[_Well] = []
    first_frame: _FrameLimit = 0
    last_frame: _FrameLimit = 0


class _Animal(NamedTuple):
    well: int  # counted from 0, as `number` is
    number: int
    frame: np.ndarray
    x: np.ndarray
    y: np.ndarray
    heading: np.ndarray
    is_at_rest: np.ndarray  # and without a position


def recognises(file: File, request: Request) -> bool:
    if file.container == "hdf5":
        with open_hdf5(file) as root:
            return "dataForWell0" in root
    return file.container == "json" and b'"wellPoissMouv"' in read_head(file.path)


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    if file.container == "json":
        results = read_json(file.path, _Results, MAX_JSON_BYTES)
        animals = _iter_json_animals(file, results)
        counts = list(map(len, results.bouts))
        for config_path in list_sidecars(file.path):
            config = read_json(config_path, _Config, MAX_JSON_BYTES)
            results.video_fps = results.video_fps or config.video_fps
            results.video_pixel_size = results.video_pixel_size or config.video_pixel_size
            results.bout_edges_where_zeros = config.bout_edges_where_zeros
        yield from _build_tracks(file, request, animals, counts, results)
    elif recognises(file, request):
        with open_hdf5(file) as root:
            wells = [dict(group.attrs) for group in _list_groups(root, "wellPositions/well")]
            attributes = _to_builtins(root.get("configurationFileUsed", root).attrs)
            attributes |= _to_builtins(root.attrs) | {"wellPoissMouv": []}
            attributes["wellPositions"] = list(map(_to_builtins, wells))
            results = msgspec.convert(attributes, _Results)
            groups = [_list_groups(w, "dataForAnimal") for w in _list_groups(root, "dataForWell")]
            animals = _iter_hdf5_animals(file, groups, max(results.first_frame, 0))
            yield from _build_tracks(file, request, animals, list(map(len, groups)), results)
    else:
        raise file.create_format_error("a ZebraZoom file of results")


def _build_tracks(
    file: File,
    request: Request,
    animals: Iterator[_Animal],
    animal_counts: list[int],
    results: _Results,
) -> Iterator[Tracks]:
    """Yield a table for each of `animals`. `animal_counts` are by well."""
    check_limit(file.name, sum(animal_counts), MAX_ANIMALS, "animals")
    if not any(animal_counts):
        raise file.create_error("it holds no animals; track the video again")
    wells, plate = results.well_positions, get_plate(request.source.arena)
    is_plate = plate is not None and set(animal_counts) == {1} and len(wells) == len(animal_counts)
    well_names = _name_wells(wells, plate) if plate and is_plate else None
    fps, mm_per_px = results.video_fps, results.video_pixel_size
    row_count = 0
    for animal in animals:
        check_limit(file.name, row_count := row_count + len(animal.x), MAX_ROWS, "positions")
        tank = well_names[animal.well] if well_names else f"well{animal.well}"
        name = f"{tank}_animal{animal.number}" if max(animal_counts) > 1 else tank
        origin = wells[animal.well] if well_names else _Well(0, 0)  # a plate has one origin
        x, y = np.where((animal.x == 0) & (animal.y == 0), np.nan, [animal.x, animal.y])
        is_valid = np.isfinite(x + y)
        is_filled = animal.is_at_rest & bool(is_valid.any() and not results.bout_edges_where_zeros)
        if len(rows := np.flatnonzero(is_filled)):
            valid_rows = np.flatnonzero(is_valid)
            source_rows = valid_rows[np.maximum(valid_rows.searchsorted(rows) - 1, 0)]
            x[rows], y[rows] = x[source_rows], y[source_rows]
        yield Tracks(
            animal=Labels.repeat([name], len(animal.x)),
            tank=Labels.repeat([tank], len(animal.x)),
            frame=animal.frame,
            x=x + origin.top_left_x,
            y=y + origin.top_left_y,
            uncertain=is_filled,
            heading=animal.heading,
            unit="px",
            fps=fps if 1e-3 < fps < 1e6 else None,
            px_per_mm=1 / mm_per_px if 1e-6 < mm_per_px < 1e6 else None,
            arbitrary_names=True,
            notes=["Between bouts, each animal is taken to rest in place."] if len(rows) else [],
        )


def _name_wells(wells: Sequence[_Well], plate: Plate) -> list[str] | None:
    """Return the names of `wells` on `plate`, or None if their corners do not form its grid."""
    if len(wells) != len(plate.wells):
        return None
    column_ranks, row_ranks = (
        np.array(list(map(msgspec.structs.astuple, wells))).T.argsort().argsort()
    )
    indices = row_ranks // plate.columns * plate.columns + column_ranks // plate.rows
    return [plate.wells[i] for i in indices] if len(set(indices)) == len(wells) else None


def _iter_json_animals(file: File, results: _Results) -> Iterator[_Animal]:
    """Yield each animal's bouts within all frames of the recording."""
    frame = _list_frames(file, results)
    for well, animals in enumerate(results.bouts):
        for number, bouts in enumerate(animals):
            series, is_at_rest = np.full((3, len(frame)), np.nan), np.ones(len(frame), bool)
            for bout in bouts:
                rows = slice(bout.bout_start - frame[0], bout.bout_end + 1 - frame[0])
                sizes, size = {len(bout.head_x), len(bout.head_y)}, rows.stop - rows.start
                if sizes == {size}:
                    heading = bout.heading if len(bout.heading) == size else [None] * size
                    series[:, rows] = np.array([bout.head_x, bout.head_y, heading], float)
                elif sizes != {1}:  # a bout in which the head was lost has a single 0
                    raise file.create_error(
                        f"in well {well}, the bout from frame {bout.bout_start} to {bout.bout_end} "
                        f"has {len(bout.head_x)} HeadX and {len(bout.head_y)} HeadY; "
                        "track the video again"
                    )
                is_at_rest[rows] = False
            tail_frames, tail_x, tail_y = _decode_tails(file, bouts)
            x, y, stored = series
            sample = tail_frames.astype(int) - frame[0]
            offset = _find_heading_offset(x[sample], y[sample], stored[sample], tail_x, tail_y)
            yield _Animal(well, number, frame, x, y, stored + offset, is_at_rest)


def _list_frames(file: File, results: _Results) -> np.ndarray:
    """Return the frames from the first to the last, including those of every bout."""
    animals = [animal for well in results.bouts for animal in well]
    bounds = [max(results.first_frame, 0), max(results.last_frame, results.first_frame, 0)]
    bounds += [end for bouts in animals for b in bouts for end in (b.bout_start, b.bout_end)]
    frame_count = max(bounds) + 1 - min(bounds)
    file.check_grid_size(frame_count, len(animals))
    position_count = sum(len(bout.head_x) for bouts in animals for bout in bouts)
    if frame_count * len(animals) > 10**6 + _MAX_FRAMES_PER_POSITION * position_count:
        raise file.create_error(
            f"it spans {frame_count:,} frames, but has only {position_count:,} positions; "
            "check its firstFrame and lastFrame, and that bouts were detected"
        )
    return np.arange(min(bounds), max(bounds) + 1)


def _decode_tails(file: File, bouts: Sequence[_Bout]) -> np.ndarray:
    """Return the frame, and the mean x and y of the tail's points, in the first of `bouts`."""
    samples, frame_count = [np.empty((3, 0))], 0
    for bout in bouts:
        with translate_parse_errors(file.path, "JSON file"):
            axes = [msgspec.json.decode(r, type=list[_Series]) for r in (bout.tail_x, bout.tail_y)]
        size, point_counts = len(bout.head_x), {len(points) for axis in axes for points in axis}
        is_complete = set(map(len, axes)) == {size} == {bout.bout_end + 1 - bout.bout_start}
        if is_complete and len(point_counts) == 1 and 0 not in point_counts:
            means = _average_tail_points(np.array(axes, float))
            samples.append(np.vstack([bout.bout_start + np.arange(size), means]))
        if (frame_count := frame_count + size) >= _TAIL_SAMPLE_FRAMES:
            break
    return np.hstack(samples)


def _iter_hdf5_animals(file: File, groups: list[list[Any]], first_frame: int) -> Iterator[_Animal]:
    for well, animals in enumerate(groups):
        for number, group in enumerate(animals):
            head, heading, *tails = (
                _read_dataset(file, group, name, rows)
                for name, rows in (
                    ("HeadPos", slice(None)),
                    ("Heading", slice(None)),
                    ("TailPosX", slice(100 * _TAIL_SAMPLE_FRAMES)),
                    ("TailPosY", slice(100 * _TAIL_SAMPLE_FRAMES)),
                )
            )
            if head is None or head.shape[1] != 2:
                raise file.create_error(f"{group.name} has no dataPerFrame/HeadPos; track it again")
            (x, y), oriented = head.T, np.full(len(head), np.nan)
            means = [_average_tail_points(points) for points in tails if points is not None]
            has_tail = len(means) == 2 and len(means[0]) == len(means[1]) <= len(head)
            if has_tail and heading is not None and len(heading) == len(head):
                rows = slice(len(means[0]))
                offset = _find_heading_offset(x[rows], y[rows], heading[rows, 0], *means)
                oriented = heading[:, 0] + offset
            frame, is_at_rest = first_frame + np.arange(len(x)), np.isnan(x)
            for bout in _list_groups(group, "listOfBouts/bout") if is_at_rest.any() else ():
                bounds = _to_builtins(bout.attrs)
                start, end = (bounds.get(key, np.nan) for key in ("BoutStart", "BoutEnd"))
                is_at_rest[frame.searchsorted(start) : frame.searchsorted(end, "right")] = False
            yield _Animal(well, number, frame, x, y, oriented, is_at_rest)


def _read_dataset(file: File, group: Any, name: str, rows: slice) -> np.ndarray | None:
    """Return `rows` of the dataset `name` by frame and field, or None if it is absent."""
    if (dataset := group.get(f"dataPerFrame/{name}")) is None:
        return None
    dtype = validate_dataset(file, dataset).dtype
    kinds = {dtype[field].kind for field in dtype.names} if dtype.names else {dtype.kind}
    if dataset.ndim != 1 or not kinds <= set("fiu"):
        raise file.create_format_error(f"a file with numbers by frame at {dataset.name}")
    file.check_grid_size(len(dataset), 1)
    values = dataset[rows]
    return (structured_to_unstructured(values) if dtype.names else values[:, None]).astype(float)


def _average_tail_points(points: np.ndarray) -> np.ndarray:
    """Return the mean over the last axis. It is NaN if a point is 0, which means not tracked."""
    return np.where(points == 0, np.nan, points).mean(axis=-1)


def _find_heading_offset(
    x: np.ndarray, y: np.ndarray, heading: np.ndarray, tail_x: np.ndarray, tail_y: np.ndarray
) -> float:
    """Return 0 if `heading` points from tail to head, π if the reverse, and NaN if it is unclear.

    Older versions store the opposite direction, and without tail tracking the sign is arbitrary.
    """
    dx, dy = x - tail_x, y - tail_y
    cosines = (dx * np.cos(heading) + dy * np.sin(heading)) / np.hypot(dx, dy)
    cosines = cosines[np.isfinite(cosines)]
    agreement = cosines.mean() if len(cosines) else 0.0
    return 0.0 if agreement > 0.5 else np.pi if agreement < -0.5 else np.nan


def _list_groups(parent: Any, prefix: str) -> list[Any]:
    """Return the groups `prefix`0, `prefix`1 ... of `parent`, up to the first that is absent."""
    groups: list[Any] = []
    while hasattr(group := parent.get(f"{prefix}{len(groups)}"), "keys"):
        groups.append(group)
    return groups


def _to_builtins(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value.item() for key, value in attributes.items() if isinstance(value, np.number)}
