"""Storage of rows in a temporary file during an import, to bound its memory.

The animal of a row is known only after every file has been read. Until then, the rows of a batch
that have the same labels form a segment, and an index table holds the first row of each segment.
Joining files and naming animals work on the index table exactly as on a complete table.
"""

import math
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from io import SEEK_END
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from danioflow.io import store
from danioflow.readers.model import Activity, Labels, ParsedTable, RowLocator
from danioflow.readers.timestamps import find_animal_bounds

MAX_IN_MEMORY_BYTES = 1 << 26


class Segment(NamedTuple):
    """Consecutive records in a `Spool`."""

    offset_bytes: int
    size: int
    dtype: np.dtype


class Spool:
    """An append-only file of records. It is anonymous, so a killed job leaks no file."""

    def __init__(self) -> None:
        self.file = SpooledTemporaryFile(MAX_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def write(self, columns: Mapping[str, np.ndarray], rows: np.ndarray) -> Segment:
        """Append the `rows` of `columns`, and return their segment."""
        records = np.empty(len(rows), [(name, column.dtype) for name, column in columns.items()])
        for name, column in columns.items():
            records[name] = column.take(rows)
        segment = Segment(self.file.seek(0, SEEK_END), len(rows), records.dtype)
        self.file.write(records.view(np.uint8).data)
        return segment

    def read(self, segments: Sequence[Segment]) -> dict[str, Any]:
        """Return the concatenated columns of `segments`, by name."""
        arrays = []
        for offset_bytes, size, dtype in segments:
            self.file.seek(offset_bytes)
            arrays.append(np.frombuffer(self.file.read(size * dtype.itemsize), dtype))
        return {
            name: np.concatenate([records[name] for records in arrays])
            for name in segments[0].dtype.names or ()
        }


class SpillBuffer:
    """Stores batches in a `Spool`, and loads their rows again grouped by animal."""

    def __init__(self) -> None:
        self.spool = Spool()
        self.segments: list[Segment] = []
        self.locators: list[RowLocator] = []  # of each segment's batch

    def store(self, batch: ParsedTable) -> ParsedTable:
        """Store the rows of `batch`, and return its index table."""
        keys, *other_labels = (getattr(batch, name) for name in batch.list_columns(Labels))
        for labels in other_labels:
            keys = labels.pair_with(keys, "{}\0{}")
        order, sizes = keys.sort_indices(), np.bincount(keys.codes)
        sizes = sizes[sizes > 0]
        starts = sizes.cumsum() - sizes
        columns = {name: getattr(batch, name) for name in batch.list_columns(np.ndarray)}
        columns["row"] = np.arange(len(batch), dtype=np.int32)
        offset_bytes, _, dtype = self.spool.write(columns, order)

        file_order = order[starts].argsort()  # of the segments, by their first rows
        index = batch.select(order[starts[file_order]])
        index.segment = len(self.segments) + np.arange(len(sizes))
        index.segment_size = sizes[file_order]
        self.segments += [
            Segment(offset_bytes + start * dtype.itemsize, size, dtype)
            for start, size in zip(
                starts[file_order].tolist(), index.segment_size.tolist(), strict=True
            )
        ]
        self.locators += [batch.get_locator()] * len(sizes)
        # Rows may be unsorted, so a segment's first row does not give its time range.
        if isinstance(index, Activity) and "bin" in columns:
            index.bin = np.minimum.reduceat(columns["bin"][order], starts)[file_order]
        if isinstance(index, Activity) and "start_s" in columns:
            start_s = columns["start_s"][order]
            index.start_s = np.fmin.reduceat(start_s, starts)[file_order]
            index.max_start_s = np.fmax.reduceat(start_s, starts)[file_order]
        return index

    def iter_groups[T: ParsedTable](self, index: T) -> Iterator[T]:
        """Yield the rows that `index` refers to, in groups of complete, consecutive animals.

        A group has about CHUNK_ROWS rows. The group of the animal with the most rows is first.
        """
        assert index.segment is not None
        sizes, order = index.count_rows_by_animal(), index.animal.sort_indices()
        group_by_animal = (sizes.cumsum() - sizes) // store.CHUNK_ROWS
        group_by_row = group_by_animal[index.animal.codes[order]]
        for group in dict.fromkeys([group_by_animal[sizes.argmax()], *np.unique(group_by_row)]):
            rows = order[group_by_row == group]
            yield self._load_group(index, index.segment[rows], index.animal.codes[rows])

    def _load_group[T: ParsedTable](
        self, index: T, segment_ids: np.ndarray, codes: np.ndarray
    ) -> T:
        """Return the rows of `segment_ids` as a table. `codes` holds each segment's animal."""
        segments = [self.segments[segment_id] for segment_id in segment_ids]
        columns, sizes = self.spool.read(segments), [segment.size for segment in segments]
        source_rows = columns.pop("row")
        columns = dict.fromkeys(index.list_columns()) | columns  # without the index's own columns
        columns["animal"] = Labels(codes.repeat(sizes), index.animal.names)
        return replace(
            index,
            **columns,
            notes=[],
            where=lambda row: self.locators[segment_ids.repeat(sizes)[row]](int(source_rows[row])),
        )


class ChunkBuffer:
    """Spools the normalized rows of `index`, and iterates over them as output chunks, repeatably.

    Each chunk holds an interval of every animal's rows, so the first is a representative sample.
    """

    def __init__(self, schema: pa.Schema, index: ParsedTable) -> None:
        self.schema, self.spool = schema, Spool()
        self.animals = pa.array(index.animal.names, pa.string())
        self.row_count = index.count_rows()
        has_heading = "heading" in index.list_columns()  # otherwise it is NaN, and not spooled
        self.stored_names = [key for key in schema.names[1:] if has_heading or key != "heading"]
        self.segments: dict[int, list[Segment]] = {}  # by a group's first animal, then by chunk

    def store_each[T: ParsedTable](self, groups: Iterable[T]) -> Iterator[T]:
        """Yield each of the sorted `groups`, after distributing its rows over the chunks."""
        chunk_count = math.ceil(self.row_count / store.CHUNK_ROWS)
        for group in groups:
            codes = group.animal.codes
            columns = {"animal": codes} | {key: getattr(group, key) for key in self.stored_names}
            first_rows, last_rows = find_animal_bounds(codes[1:] == codes[:-1])
            offsets = (
                (last_rows + 1 - first_rows) * np.arange(chunk_count + 1)[:, None] // chunk_count
            )
            self.segments[int(codes[0])] = [
                self.spool.write(
                    columns, np.concatenate(list(map(np.arange, starts, stops, strict=True)))
                )
                for starts, stops in pairwise(first_rows + offsets)
            ]
            yield group

    def __iter__(self) -> Iterator[pa.Table]:
        for segments in zip(*(self.segments[code] for code in sorted(self.segments)), strict=True):
            columns = self.spool.read(segments)
            codes = columns["animal"].astype(np.int32)
            columns["animal"] = pa.DictionaryArray.from_arrays(codes, self.animals)
            yield store.cast_chunk(pa.table(columns), self.schema)
