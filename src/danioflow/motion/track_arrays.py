"""Chunks of tracks as NumPy arrays."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
import pyarrow as pa

CACHE_BLOCK_ROWS = 1 << 16


class TrackArrays(NamedTuple):
    """The columns of a tracks table. `animal` holds indices into the recording's `animals`."""

    animal: np.ndarray
    frame: np.ndarray
    time_s: np.ndarray
    x: np.ndarray
    y: np.ndarray
    uncertain: np.ndarray

    @property
    def is_valid(self) -> np.ndarray:
        """The mask of rows whose position is finite and whose identity is not uncertain."""
        return np.isfinite(self.x) & np.isfinite(self.y) & ~self.uncertain

    def take(self, index: np.ndarray | slice) -> TrackArrays:
        """Return the rows that the integer array, mask or slice `index` selects."""
        return TrackArrays(*(column[index] for column in self))

    def sort_by_animal(self) -> TrackArrays:
        """Return the rows sorted by animal, preserving the order of each animal's rows."""
        if np.all(self.animal[1:] >= self.animal[:-1]):
            return self
        return self.take(np.argsort(self.animal, kind="stable"))

    def iter_blocks(self) -> Iterator[TrackArrays]:
        """Yield blocks of a few complete animals: arrays that fit the cache are twice as fast."""
        rows = self.sort_by_animal()
        starts = rows.animal.searchsorted(np.unique(rows.animal[::CACHE_BLOCK_ROWS]))
        return map(rows.take, starmap(slice, pairwise([*starts, None])))

    def prepend(self, earlier: TrackArrays | None) -> TrackArrays:
        """Return the rows sorted by animal, each animal's preceded by its rows in `earlier`.

        `earlier` must be sorted by animal.
        """
        rows = self.sort_by_animal()
        if earlier is None:
            return rows
        indices = rows.animal.searchsorted(earlier.animal)
        return TrackArrays(
            *(
                np.insert(column, indices, earlier_column)
                for column, earlier_column in zip(rows, earlier, strict=True)
            )
        )

    def to_table(self, animals: Sequence[str]) -> pa.Table:
        """Return the rows as an Arrow table, with each animal's name from `animals`."""
        return pa.table(self._asdict() | {"animal": create_animal_column(self.animal, animals)})


def to_track_arrays(chunk: pa.Table, animals: Sequence[str]) -> TrackArrays:
    """Convert the tracks table `chunk` to arrays, with each animal as its index in `animals`."""
    columns = (chunk[name].to_numpy() for name in TrackArrays._fields[1:])
    return TrackArrays(encode_animals(chunk, animals), *columns)


def encode_animals(chunk: pa.Table, animals: Sequence[str]) -> np.ndarray:
    """Return the index in `animals` of each row of `chunk`."""
    index_by_name = {name: index for index, name in enumerate(animals)}
    dtype = np.min_scalar_type(len(animals))  # numpy sorts short integers in linear time
    codes = [np.empty(0, dtype)]
    for names in chunk["animal"].dictionary_encode().chunks:
        indices = np.array([index_by_name[name] for name in names.dictionary.to_pylist()], dtype)
        codes.append(indices[names.indices.to_numpy()])
    return np.concatenate(codes)


def concatenate_tracks(parts: Iterable[TrackArrays]) -> TrackArrays:
    """Concatenate the rows of `parts`, of which there must be at least one."""
    return TrackArrays(*map(np.concatenate, zip(*parts, strict=True)))


def create_animal_column(indices: np.ndarray, animals: Sequence[str]) -> pa.DictionaryArray:
    """Return a dictionary-encoded column of the names at `indices` in `animals`."""
    return pa.DictionaryArray.from_arrays(indices.astype(np.int32), pa.array(animals, pa.string()))
