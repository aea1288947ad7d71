"""The request that a reader receives, and the tables that it returns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingSource, YDirection
from danioflow.io.store import MEASURE_COLUMNS
from danioflow.readers.settings import ImportSettings
from danioflow.readers.validation import MAX_ANIMALS

Factors = dict[tuple[str, str], dict[str, str]]  # {(part, animal): {column name: value}}
RowLocator = Callable[[int], str]  # from a row index to its file and row number, for errors
RowTransform = Callable[[np.ndarray], np.ndarray]  # selects or permutes the rows of a column

_TIME_COLUMNS = ("frame", "time_s", "start_s", "width_s", "bin")


class Request(NamedTuple):
    """The files of a recording, and the settings with which to read them."""

    source: RecordingSource
    settings: ImportSettings


class Labels(NamedTuple):
    """A dictionary-encoded text column: `codes` holds each row's index into `names`."""

    codes: np.ndarray
    names: Sequence[str]

    @classmethod
    def repeat(cls, names: Sequence[str], count: int) -> Labels:
        """Return a column with `count` consecutive rows for each of `names`."""
        unique = cls(np.arange(len(names), dtype=np.int32), names).rename(names)
        return cls(np.repeat(unique.codes, count), unique.names)

    @classmethod
    def from_numbers(cls, numbers: np.ndarray) -> Labels:
        """Encode numeric identities. 3 and 3.0 get the same name, and NaN an empty one."""
        return cls.from_cells(pa.array(numbers), lambda n: "" if n != n else f"{n:.15g}")

    @classmethod
    def from_cells(cls, cells: pa.Array, format_cell: Callable[[Any], str]) -> Labels:
        """Encode `cells`, and name each distinct value with `format_cell`.

        Most label columns are periodic, and verifying that is faster than hashing every cell.
        """
        period = cells[1 : 1 + MAX_ANIMALS].index(cells[0]).as_py() + 1 if len(cells) else 0
        is_periodic = period and cells[period:].equals(cells[:-period])
        encoded = (cells[:period] if is_periodic else cells).dictionary_encode()
        raw_names = list(map(format_cell, encoded.dictionary.to_pylist()))
        codes, names = cls(encoded.indices.to_numpy(), raw_names).rename(raw_names)
        if is_periodic:
            codes = np.tile(codes, len(cells) // period + 1)[: len(cells)]
        return cls(codes, names)

    @classmethod
    def concatenate(cls, columns: Sequence[Labels]) -> Labels:
        """Return the rows of all `columns`, encoded with the union of their names."""
        names = list(dict.fromkeys(name for column in columns for name in column.names))
        codes = [column.rename(column.names, names).codes for column in columns]
        return cls(codes[0] if len(codes) == 1 else np.concatenate(codes), names)

    def rename(self, names: Sequence[str], order: Sequence[str] | None = None) -> Labels:
        """Replace the names by `names`, and merge duplicates. `order` sets the new codes."""
        index = {name: code for code, name in enumerate(dict.fromkeys(order or names))}
        # The narrowest dtype, as in a pandas Categorical. It also speeds up every later pass.
        codes = np.array([index[name] for name in names], np.min_scalar_type(-len(index) - 2))
        if np.array_equal(codes, np.arange(len(codes))):
            return Labels(self.codes.astype(codes.dtype, copy=False), list(index))
        return Labels(codes.take(self.codes), list(index))

    def select(self, rows: np.ndarray) -> Labels:
        """Select `rows` (indices or a mask), and drop the names that only other rows had."""
        codes, keep_mask = self.codes[rows], np.ones(len(self.names), bool)
        keep_mask[self.codes] = False
        keep_mask[codes] = True
        if keep_mask.all():
            return Labels(codes, self.names)
        names = [self.names[code] for code in np.flatnonzero(keep_mask).tolist()]
        return Labels((np.cumsum(keep_mask, dtype=np.int32) - 1).take(codes), names)

    def sort_indices(self) -> np.ndarray:
        """Return the row indices that group the rows by name, in their original order."""
        return np.argsort(self.codes, kind="stable")  # a radix sort for 8- and 16-bit codes

    def is_in(self, names: Iterable[str]) -> np.ndarray:
        """Return the mask of the rows that have one of `names`."""
        name_set = set(names)
        return np.array([name in name_set for name in self.names], bool).take(self.codes)

    def pair_with(self, other: Labels, template: str) -> Labels:
        """Label each row with its names in both columns, formatted by `template`."""
        base = len(other.names)
        pairs = Labels.from_numbers(self.codes.astype(np.int64) * base + other.codes)
        indices = (divmod(int(pair), base) for pair in pairs.names)
        return pairs.rename([template.format(self.names[a], other.names[b]) for a, b in indices])


@dataclass(kw_only=True)
class ParsedTable:
    """The rows of a batch, a file or a recording. Every array has one value for each row."""

    animal: Labels
    part: Labels | None = None  # the plate or trial
    unit: str | None = None
    fps: float | None = None
    notes: list[str] = field(default_factory=list)
    named_by_file: bool = False  # the file holds one unnamed animal
    where: RowLocator | None = None
    # Readers leave the remaining fields unset.
    name: str = ""  # of the file or recording, for errors
    # In an index table of a SpillBuffer: the segment that each row represents, and its row count.
    segment: np.ndarray | None = None
    segment_size: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.animal.codes)

    def list_columns(self, types: Any = Labels | np.ndarray) -> list[str]:
        """Return the names of the fields that hold a column of one of `types`."""
        return [name for name, value in vars(self).items() if isinstance(value, types)]

    def count_rows(self) -> int:
        """Return the row count, including rows in a SpillBuffer."""
        return len(self) if self.segment_size is None else int(self.segment_size.sum())

    def count_rows_by_animal(self) -> np.ndarray:
        """Return each animal's row count, including rows in a SpillBuffer."""
        return np.bincount(self.animal.codes, self.segment_size, len(self.animal.names)).astype(int)

    def reorder(self, transform: RowTransform) -> None:
        """Apply `transform` in place to one column at a time, so that the table is not copied."""
        self.where = self._transform_locator(transform)
        for name in self.list_columns():
            if isinstance(column := getattr(self, name), Labels):
                setattr(self, name, Labels(transform(column.codes), column.names))
            else:
                setattr(self, name, transform(column))

    def select(self, rows: np.ndarray) -> Self:
        """Return a table of `rows` (indices or a mask)."""
        columns = {name: getattr(self, name)[rows] for name in self.list_columns(np.ndarray)}
        columns |= {name: getattr(self, name).select(rows) for name in self.list_columns(Labels)}
        return replace(self, **columns, where=self._transform_locator(lambda values: values[rows]))

    def get_locator(self) -> RowLocator:
        """Return `where`, or a locator that gives only `name`. Neither references the columns."""
        name = self.name
        return self.where or (lambda _: name)

    def locate_first(self, mask: np.ndarray) -> str:
        """Return the source location of the first row in `mask`, or `name` if there is none."""
        return self.get_locator()(int(mask.argmax())) if mask.any() else self.name

    def reject_rows(self, mask: np.ndarray, problem: str) -> None:
        """Raise an InputError that reports `problem` for the first row in `mask`, if any."""
        if mask.any():
            raise InputError(f"{self.locate_first(mask)}: {problem}; correct it")

    def _transform_locator(self, transform: RowTransform) -> RowLocator | None:
        """Return the locator for the rows that result from `transform`."""
        where, size = self.where, len(self)
        return (lambda row: where(int(transform(np.arange(size))[row]))) if where else None


@dataclass(kw_only=True)
class Tracks(ParsedTable):
    """Positions, with frames, times or both."""

    x: np.ndarray
    y: np.ndarray
    heading: np.ndarray | None = None  # tail to head, in radians from +x towards +y
    y_direction: YDirection = "down"
    subject: Labels | None = None  # set if `animal` names only the arena
    tank: Labels | None = None  # the arena, in a format that may hold several separate ones
    frame: np.ndarray | None = None
    time_s: np.ndarray | None = None
    uncertain: np.ndarray | None = None
    likelihood: np.ndarray | None = None
    default_min_likelihood: float = 0.0
    px_per_mm: float | None = None
    irregular_sampling: bool = False  # rows are timed as processed, so their intervals vary
    arbitrary_names: bool = False  # a tracker's sequential numbers, which do not identify wells

    def get_min_likelihood(self, specified: float | None) -> float:
        """Return the `specified` likelihood cut-off, or the format's default if it is None."""
        return self.default_min_likelihood if specified is None else specified

    @classmethod
    def from_grid(cls, names: Sequence[str], x: Any, y: Any, **fields: Any) -> Tracks:
        """Build tracks from values by animal and frame. `frame` and `time_s` are by frame only."""
        frame_count = len(x[0]) if len(names) else 0
        return cls(
            animal=Labels.repeat(names, frame_count),
            x=flatten_rows(x, np.float64),
            y=flatten_rows(y, np.float64),
            arbitrary_names=True,
            **_expand_grid_columns({"frame": np.arange(frame_count)} | fields, len(names)),
        )


@dataclass(kw_only=True)
class Activity(ParsedTable):
    """Binned activity, with either the start times or the numbers of the bins."""

    activity: np.ndarray
    start_s: np.ndarray | None = None
    width_s: np.ndarray | None = None
    bin: np.ndarray | None = None
    # The store's MEASURE_COLUMNS, each a total for the bin, and their common unit.
    burdur: np.ndarray | None = None
    middur: np.ndarray | None = None
    small_distance: np.ndarray | None = None
    large_distance: np.ndarray | None = None
    measure_unit: str = ""
    plates_only: bool = False  # the format records only multiwell plates
    headerless: bool = False  # the animals' names are column numbers
    nominal_width_s: float = 0.0  # the width of most bins, set by normalization
    max_start_s: np.ndarray | None = None  # in an index table: the last start in each segment

    def get_measure_units(self) -> dict[str, str]:
        """Return the unit of each of the MEASURE_COLUMNS that the table has."""
        return {name: self.measure_unit for name in MEASURE_COLUMNS if name in self.list_columns()}

    @classmethod
    def from_grid(cls, names: Sequence[str], activity: Any, **fields: Any) -> Activity:
        """Build a table from `activity` by animal and bin. The time columns are by bin only."""
        return cls(
            animal=Labels.repeat(names, len(activity[0])),
            activity=flatten_rows(activity, np.float64),
            **_expand_grid_columns(fields, len(names)),
        )


def _expand_grid_columns(fields: dict[str, Any], animal_count: int) -> dict[str, Any]:
    """Repeat the time columns in `fields` for each animal, and flatten the other grids."""
    return fields | {
        name: flatten_rows([column] * animal_count, column.dtype)
        if name in _TIME_COLUMNS
        else np.ravel(column)
        for name in (*_TIME_COLUMNS, "uncertain", "likelihood", "heading", *MEASURE_COLUMNS)
        if (column := fields.get(name)) is not None
    }


def split_range(size: int, max_length: float) -> list[slice]:
    """Split `range(size)` into slices of at most `max_length`. Size 0 gives one empty slice."""
    step = max(int(min(max_length, size)), 1)
    return [slice(start, min(start + step, size)) for start in range(0, size or 1, step)]


def allocate_array(size: int, dtype: np.typing.DTypeLike) -> np.ndarray:
    """Return an uninitialized array from Arrow's memory pool.

    The parser has just freed the pool's pages, so filling them causes no page faults.
    """
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def flatten_rows(rows: Any, dtype: np.typing.DTypeLike) -> np.ndarray:
    """Concatenate `rows` (a 2-D array, or a list of arrays of equal length) as `dtype`."""
    if isinstance(rows, np.ndarray) and rows.flags.c_contiguous and rows.dtype == dtype:
        return rows.ravel()
    if len(rows) == 1 and rows[0].dtype == dtype and rows[0].flags.carray:  # writable, too
        return rows[0]
    flat = allocate_array(len(rows) * len(rows[0]) if len(rows) else 0, dtype)
    if len(flat):
        np.concatenate(rows, out=flat, casting="unsafe")
    return flat
