"""DeepLabCut's predictions, as csv or h5: x, y and likelihood of each individual's body parts.

An individual that was not assembled has NaN or -1 in all three. The individual named `single`
holds the landmarks of a project with several animals.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from danioflow.readers import poses
from danioflow.readers.binary_files import load_pickle, open_hdf5, validate_dataset
from danioflow.readers.header import Header
from danioflow.readers.model import Request, RowLocator, Tracks, flatten_rows, split_range
from danioflow.readers.table import File

_DEFAULT_MIN_LIKELIHOOD = 0.6  # DeepLabCut's default `pcutoff`
_TRANSPOSE_BYTES = 1 << 21  # transposing is several times faster for a block in the CPU cache
_SAMPLE_POSITIONS = 1 << 14  # of each body part, in a block that is tested for movement
_COORDINATES = ("x", "y", "likelihood")

type _Label = tuple[Any, ...]  # the individual, body part and coordinate of a column
type _PartColumns = list[list[int]]  # by coordinate (x, y and optionally likelihood) and animal


class _Batch(NamedTuple):
    """Consecutive frames of the file."""

    frame: np.ndarray
    values: dict[int, np.ndarray]  # by column
    where: RowLocator | None = None


# Takes the columns to read, the frames in a batch, and the animal count.
type _BatchLoader = Callable[[list[int], float, int], Iterator[_Batch]]


def recognises(file: File, request: Request) -> bool:
    if file.container == "hdf5":
        with open_hdf5(file) as root:
            return _find_pandas_table(root) is not None
    return bool(file.header(["bodyparts"]) and file.header(["coords"]))


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    if file.container == "hdf5":
        with open_hdf5(file) as root:
            table = _find_pandas_table(root)
            labels, load = _read_column_labels(file, table), partial(_load_hdf5, file, table)
            yield from _iter_tracks(file, request, labels, load, batch_rows)
        return
    parts, header = file.need_header(["bodyparts"]), file.need_header(["coords"])
    individuals = file.header(["individuals"])
    names = individuals.cells if individuals else [""] * len(parts.cells)
    labels = list(zip(names, parts.cells, header.keys, strict=False))
    yield from _iter_tracks(file, request, labels, partial(_load_table, file, header), batch_rows)


def _iter_tracks(
    file: File, request: Request, labels: Sequence[_Label], load: _BatchLoader, batch_rows: float
) -> Iterator[Tracks]:
    """Yield the tracks of the selected body part, with the heading if two parts give one."""
    animals, columns = _index_columns(file, request, labels)
    cutoff = request.settings.min_likelihood
    cutoff = _DEFAULT_MIN_LIKELIHOOD if cutoff is None else cutoff

    def load_parts(parts: Sequence[str], position_count: float) -> Iterator[_Batch]:
        indices = sorted({c for part in parts for axis in columns[part] for c in axis})
        return load(indices, position_count / len(animals), len(animals))

    def iter_samples() -> Iterator[np.ndarray]:
        for batch in load_parts(list(columns), _SAMPLE_POSITIONS):
            stride = len(batch.frame) * len(animals) // _SAMPLE_POSITIONS or 1
            sample = batch._replace(values={c: v[::stride] for c, v in batch.values.items()})
            points = [_extract_points(sample, part, cutoff) for part in columns.values()]
            yield np.array(points).reshape(len(columns), 2, len(animals), -1).swapaxes(1, 2)

    parts = poses.exclude_landmarks(file, request, list(columns), iter_samples())
    part, notes = poses.select_body_part(file, request, parts)
    heading_parts = poses.select_heading_parts(request, parts, file) or ()
    for batch in load_parts([part, *heading_parts], batch_rows):
        x, y, *likelihood = (_flatten_columns(batch, axis) for axis in columns[part])
        if likelihood:
            x[likelihood[0] < 0] = np.nan
        ends = [
            axis
            for name in heading_parts
            for axis in (
                # A gap in the tracked part makes the heading unknown during normalization.
                (x, y) if name == part else _extract_points(batch, columns[name], cutoff)
            )
        ]
        yield Tracks.from_grid(
            [name or "1" for name in animals],
            x.reshape(len(animals), -1),
            y.reshape(len(animals), -1),
            likelihood=likelihood[0] if likelihood else None,
            heading=poses.compute_heading(*ends) if ends else None,
            default_min_likelihood=_DEFAULT_MIN_LIKELIHOOD,
            frame=batch.frame,
            named_by_file=animals == [""],
            unit="px",
            notes=notes,
            where=batch.where,
        )


def _flatten_columns(batch: _Batch, columns: list[int]) -> np.ndarray:
    return flatten_rows([batch.values[column] for column in columns], np.float64)


def _extract_points(batch: _Batch, columns: _PartColumns, cutoff: float) -> list[np.ndarray]:
    """Return x and y of a part, by animal and frame in one axis, with NaN below `cutoff`."""
    x, y, *likelihood = (_flatten_columns(batch, axis) for axis in columns)
    if likelihood:
        rows = np.flatnonzero(likelihood[0] < cutoff)
        x[rows] = y[rows] = np.nan
    return [x, y]


def _load_table(
    file: File, header: Header, columns: list[int], frame_count: float, animal_count: int
) -> Iterator[_Batch]:
    frame = header.need("coords")
    for batch in file.iter_batches(
        header.start,
        len(header.cells),
        [frame, *columns],
        batch_rows=frame_count * animal_count,
        animals_per_row=animal_count,
    ):
        yield _Batch(batch.numbers[frame], batch.numbers, batch.grid_locator)


def _load_hdf5(
    file: File, table: Any, columns: list[int], frame_count: float, animal_count: int
) -> Iterator[_Batch]:
    file.check_grid_size(len(table), animal_count)
    for batch in split_range(len(validate_dataset(file, table)), frame_count):
        frame = np.empty(batch.stop - batch.start, np.int64)
        values = np.empty((len(columns), len(frame)))
        for block in split_range(len(frame), _TRANSPOSE_BYTES / table.dtype.itemsize):
            records = table[batch.start + block.start : batch.start + block.stop]
            frame[block] = records["index"]
            values[:, block] = records["values_block_0"].T[columns]
        if not len(frame):
            raise file.create_error("it holds no frames; export it again")
        yield _Batch(frame, dict(zip(columns, values, strict=True)))


def _find_pandas_table(root: Any) -> Any:
    """Return the dataset in which pandas stores the rows of a DataFrame, or None."""
    tables = (root.get(f"{key}/table") for key in root)
    return next((t for t in tables if t is not None and "values_block_0_kind" in t.attrs), None)


def _read_column_labels(file: File, table: Any) -> list[_Label]:
    """Return the individual, body part and coordinate of each column of the pandas `table`."""
    index = None if table is None else load_pickle(file, bytes(table.attrs["values_block_0_kind"]))
    if not isinstance(index, list | tuple) or not all(
        isinstance(levels, tuple)
        and len(levels) in (3, 4)
        and all(isinstance(name, str) for name in levels[1:])
        for levels in index
    ):
        raise file.create_format_error("a DeepLabCut file of predictions")
    if not {"index", "values_block_0"} <= set(table.dtype.names or ()) or (
        table.dtype["values_block_0"].shape != (len(index),)
    ):
        raise file.create_format_error("a DeepLabCut file with a column for each label")
    return [(levels[1] if len(levels) == 4 else "", *levels[-2:]) for levels in index]


def _index_columns(
    file: File, request: Request, labels: Sequence[_Label]
) -> tuple[list[str], dict[str, _PartColumns]]:
    """Return the animals, and the columns of each body part that all of them have.

    The individual `single` is an animal only if it is alone, or if `body_part` is one of its parts.
    """
    indices = {label: column for column, label in enumerate(labels) if label[2] in _COORDINATES}
    if len(indices) < sum(label[2] in _COORDINATES for label in labels):
        raise file.create_error("a body part of one individual occurs twice; remove one")
    animal_parts = [part for name, part, _ in indices if name != "single"]
    all_parts = list(dict.fromkeys([*animal_parts, *(part for _, part, _ in indices)]))
    candidates = all_parts if request.settings.body_part else animal_parts or all_parts
    selected, _ = poses.select_body_part(file, request, candidates)
    animals = list(dict.fromkeys(name for name, part, _ in indices if part == selected))
    columns = {}
    for part in all_parts:
        axes = [[indices.get((name, part, c), -1) for name in animals] for c in _COORDINATES]
        if -1 not in axes[0] + axes[1]:
            columns[part] = [by_animal for by_animal in axes if -1 not in by_animal]
        elif part == selected:
            raise file.create_error(f"{selected} lacks its x or y column; export it again")
    return animals, columns
