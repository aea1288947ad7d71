"""ZebraLab's raw export: the count of changed pixels for each well and frame, in many files.

Rows may be out of order or duplicated. They are streamed and summed into bins, so memory is
proportional to the bin count. Older versions add 1 to every count, so that no count is 0.
"""

import re
from collections.abc import Iterable, Iterator
from glob import escape

import numpy as np

from danioflow.core.errors import InputError
from danioflow.readers.model import Activity, Request, split_range
from danioflow.readers.table import Columns, ColumnSpec, File, RowFilter
from danioflow.readers.validation import check_bin_count, check_limit

_REQUIRED_KEYS = (("time",), ("type",), ("location",), ("data1",))
_FRAME_ROW_TYPES = ("101", "101.0", "101,0")
_MIN_REST_FRACTION = 0.1  # of the first rows, to identify a baseline of 1
_MAX_WELLS = 2048
_MAX_TIME_US = 10**14
_MAX_DELAY_US = 5_000_000  # of a row that is out of order or duplicated


def recognises(file: File, request: Request) -> bool:
    return file.header(*_REQUIRED_KEYS) is not None


def get_sibling_glob(file_name: str) -> str:
    """Return run_*.xls for run_12.xls."""
    return "*".join(map(escape, re.split(r"\d+(?=\D*$)", file_name)))


def read_run(files: Iterable[File], request: Request, batch_rows: float) -> Iterator[Activity]:
    accumulator = _BinAccumulator(request.source.bin_s or 1.0, request.source.paths[0])
    for file in files:
        header = file.need_header(*_REQUIRED_KEYS)
        time, row_type, well, pixels = (header.need(*keys) for keys in _REQUIRED_KEYS)
        spec = ColumnSpec(
            header.start,
            len(header.cells),
            [time, pixels],
            [row_type, well],
            row_filter=RowFilter(row_type, _FRAME_ROW_TYPES),
        )
        for block in file.iter_blocks(spec):
            if block.size:
                accumulator.add_block(block, time, well, pixels)
        if file.head_only:
            break
    return accumulator.iter_batches(batch_rows)


class _BinAccumulator:
    """Sums rows into bins once they are older than `_MAX_DELAY_US`.

    A row's key is `time_us * _MAX_WELLS + well_index`, so sorting makes duplicates adjacent.
    """

    def __init__(self, bin_s: float, name: str) -> None:
        self.bin_s, self.bin_us, self.name = bin_s, max(round(bin_s * 1e6), 1), name
        self.well_indices: dict[str, int] = {}
        self.us_per_unit = self.frame_us = 0.0
        # The keys and pixels of the rows from `watermark_us` on, which may still get duplicates.
        self.pending: tuple[np.ndarray, np.ndarray] = np.empty(0, np.int64), np.empty(0)
        self.baseline = 0  # the count of a frame without movement
        self.watermark_us = -_MAX_TIME_US
        self.last_time_us = self.row_count = self.duplicate_count = 0
        self.partial_sums: list[tuple[int, np.ndarray]] = []  # first bin, sums by well and bin

    def add_block(
        self, block: Columns, time_column: int, well_column: int, pixel_column: int
    ) -> None:
        """Add the rows of `block`, and sum those that can no longer be duplicated."""
        times, wells = np.asarray(block.numbers[time_column]), block.labels[well_column]
        self.row_count += block.size
        for name in wells.names:
            self.well_indices.setdefault(name, len(self.well_indices))
        check_limit(self.name, len(self.well_indices), _MAX_WELLS, "wells")
        pixels = np.asarray(block.numbers[pixel_column])
        if not self.us_per_unit:
            self.baseline = int(
                not np.any(pixels < 1) and np.mean(pixels == 1) > _MIN_REST_FRACTION
            )
            self._infer_time_unit(times[wells.codes == wells.codes[0]])
        times_us = np.rint(times * self.us_per_unit)
        if not (times_us.min() >= self.watermark_us and times_us.max() < _MAX_TIME_US):
            row = int(((times_us >= self.watermark_us) & (times_us < _MAX_TIME_US)).argmin())
            raise InputError(
                f"{block.where(block.offset + row)}: the time is missing, or does not follow the "
                "earlier rows; make `path` match the files of one run, numbered in their order"
            )
        keys = times_us.astype(np.int64) * _MAX_WELLS
        keys += wells.rename(wells.names, list(self.well_indices)).codes
        pixels = np.maximum(pixels - self.baseline, 0) if self.baseline else pixels
        keys, pixels = self._merge_with_pending(keys, pixels)
        self.last_time_us = int(keys[-1] // _MAX_WELLS)
        self.watermark_us = self.last_time_us - _MAX_DELAY_US
        final_count = np.searchsorted(keys, self.watermark_us * _MAX_WELLS)
        self._sum_into_bins(keys[:final_count], pixels[:final_count])
        self.pending = keys[final_count:], pixels[final_count:]

    def iter_batches(self, batch_rows: float) -> Iterator[Activity]:
        """Sum the pending rows, and yield all bins in tables of about `batch_rows` rows."""
        self._sum_into_bins(*self.pending)
        if not self.partial_sums:
            raise InputError(f"{self.name}: it has no frames (rows of type 101); export it again")
        first_bin = self.partial_sums[0][0]
        bin_count = self.last_time_us // self.bin_us + 1 - first_bin
        grid = np.full((len(self.well_indices), bin_count), np.nan)
        while self.partial_sums:
            start, sums = self.partial_sums.pop()
            view = grid[: len(sums), start - first_bin : start - first_bin + sums.shape[1]]
            view[:] = np.where(np.isnan(view), sums, view + np.nan_to_num(sums))
        start_s = (first_bin + np.arange(bin_count)) * self.bin_us / 1e6
        end_s = (self.last_time_us + self.frame_us) / 1e6
        notes = []
        if self.duplicate_count:
            notes.append(f"{self.duplicate_count:,} repeated rows were counted once.")
        if self.baseline:
            notes.append("The file has 1 for no movement, so 1 was subtracted from every frame.")
        for bins in split_range(bin_count, batch_rows / len(grid)):
            yield Activity.from_grid(
                list(self.well_indices),
                grid[:, bins],
                start_s=start_s[bins],
                width_s=np.round(np.minimum(self.bin_s, end_s - start_s[bins]), 6),
                unit="changed pixels",
                fps=round(1e6 / self.frame_us, 2) if self.frame_us else None,
                plates_only=True,
                notes=notes,
            )

    def _infer_time_unit(self, times: np.ndarray) -> None:
        """Infer the unit from one well's frame interval: older systems use s, and newer ones µs."""
        intervals = np.diff(np.unique(times[np.isfinite(times)]))
        if not len(intervals):
            raise InputError(f"{self.name}: it has only one frame; export the whole run")
        interval = float(np.median(intervals))
        self.us_per_unit = 1e6 if interval < 2 else 1e3 if interval < 1000 else 1.0
        self.frame_us = interval * self.us_per_unit
        if self.frame_us > 1.01 * self.bin_us:
            raise InputError(f"{self.name}: `bin_s` is shorter than a frame; increase it")

    def _merge_with_pending(
        self, keys: np.ndarray, pixels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the pending and the new rows, sorted by key and without duplicates."""
        keys, pixels = map(np.concatenate, zip(self.pending, (keys, pixels), strict=True))
        if np.all(keys[1:] > keys[:-1]):
            return keys, pixels
        unique_keys, first_rows = np.unique(keys, return_index=True)
        self.duplicate_count += len(keys) - len(unique_keys)
        return unique_keys, pixels[first_rows]

    def _sum_into_bins(self, keys: np.ndarray, pixels: np.ndarray) -> None:
        """Append the sums of sorted rows to `partial_sums`, with NaN for a bin without values."""
        if not len(keys):
            return
        bins = keys // (_MAX_WELLS * self.bin_us)
        first_bin = int(bins[0])
        shape = (len(self.well_indices), int(bins[-1]) + 1 - first_bin)
        run_first_bin = self.partial_sums[0][0] if self.partial_sums else first_bin
        total_bin_count = shape[0] * (self.last_time_us // self.bin_us - run_first_bin)
        check_bin_count(self.name, self.row_count, total_bin_count, self.last_time_us / 1e6)
        indices = (keys & (_MAX_WELLS - 1)) * shape[1] + (bins - first_bin)
        if not (is_finite := np.isfinite(pixels)).all():
            indices, pixels = indices[is_finite], pixels[is_finite]
        sums = np.full(shape[0] * shape[1], np.nan)
        sums[indices] = 0
        sums += np.bincount(indices, pixels, len(sums))
        self.partial_sums.append((first_bin, sums.reshape(shape)))
