"""A matrix of activity: a row for each bin, and a column for each animal."""

from collections.abc import Iterator, Sequence

import numpy as np

from danioflow.core.plates import STANDARD_PLATES, get_plate
from danioflow.readers import column_roles as roles
from danioflow.readers.clock_times import find_time_parsers
from danioflow.readers.header import Header
from danioflow.readers.matrix_layout import (
    BIN_KEYS,
    increases_like_time,
    is_data_row,
    is_text_column,
    list_animal_columns,
    list_unidentified_columns,
    parse_layout,
    resembles_positions,
    sample_numbers,
)
from danioflow.readers.model import Activity, Request
from danioflow.readers.numbers import is_number_or_gap
from danioflow.readers.resemblance import MATRIX_WELLS_HINT, TIME_COLUMN_HINT
from danioflow.readers.table import File

DETECTION_ORDER = 3


def recognises(file: File, request: Request) -> bool:
    """Accept a header that names wells or animals, or no header and a column for each well."""
    if not (layout := parse_layout(file)):
        return False
    start, header = layout
    rows = list(filter(None, file.rows[start:]))
    is_numeric = any(all(map(is_number_or_gap, cells)) for cells in rows[:2])
    if header is None:
        titles = [cells for cells in file.rows[:start] if cells and not is_data_row(cells)]
        is_matrix = is_numeric and len(rows) > 1 and len(rows[0]) > 1
        return is_matrix and not any(c[2:] for c in titles) and _fits_wells(file, request, start)
    has_times = header.find(*roles.list_keys(request, "start_s"), "bin") is not None
    columns = [c for c in list_animal_columns(header) if not is_text_column(file, start, c)]
    return (
        header.find(*roles.list_keys(request, "animal")) is None
        and (bool(columns) if has_times else is_numeric and len(columns) > 1)
        and not list_unidentified_columns(file, header, request)
    )


def _fits_wells(file: File, request: Request, first_row: int) -> bool:
    """Return whether the columns of a headerless table may be wells."""
    if request.settings.matrix_wells:
        return True
    values, arena = sample_numbers(file, first_row), request.source.arena
    plates = [get_plate(arena)] if arena else STANDARD_PLATES.values()
    fills_plate = any(plate and len(plate.wells) == values.shape[1] for plate in plates)
    # Only `init` reads the head alone, and it compares the column count with the plate maps.
    is_other_table = resembles_positions(values) or increases_like_time(values[:, 0])
    return (fills_plate or file.head_only) and not is_other_table


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Activity]:
    if not (layout := parse_layout(file)):
        raise file.create_format_error("a matrix of numbers")
    start, header = layout
    if header is None:
        return _read_headerless(file, request, start, batch_rows)
    return _read_with_header(file, request, start, header, batch_rows)


def _read_with_header(
    file: File, request: Request, first_row: int, header: Header, batch_rows: float
) -> Iterator[Activity]:
    """Yield the bins of a matrix whose `header` names the animals. Text columns are skipped."""
    start = roles.find_column(header, request, "start_s")
    end, width = (None if start is None else header.find(key) for key in ("end", "width"))
    bin_label = header.find(*BIN_KEYS) if start is None else None
    ignored = [c for c in list_animal_columns(header) if is_text_column(file, first_row, c)]
    animals = [c for c in list_animal_columns(header) if c not in (start, *ignored)]
    if not animals:
        raise file.create_format_error("a matrix with a column for each animal")
    notes = [f"The column {header.cells[column]} is text and was not read." for column in ignored]
    for batch in file.iter_batches(
        first_row,
        len(header.cells),
        [start, end, width, *animals],
        [bin_label],
        batch_rows,
        rows_are_time=start is None and bin_label is None,
        animals_per_row=len(animals),
        parsers=find_time_parsers(file, request, header, start),
    ):
        start_s, width_s = roles.get_bin_times(header, batch, start, width, end)
        bins = batch.row_indices if bin_label is None else roles.parse_bin_numbers(batch, bin_label)
        yield Activity.from_grid(
            [header.cells[column] for column in animals],
            [batch.numbers[column] for column in animals],
            start_s=start_s,
            width_s=width_s,
            bin=bins if start is None else None,
            notes=notes,
            where=batch.grid_locator,
        )


def _read_headerless(
    file: File, request: Request, first_row: int, batch_rows: float
) -> Iterator[Activity]:
    """Yield the bins of a matrix of numbers only, whose row index is the bin number."""
    width = max(map(len, file.rows[first_row:]), default=0) or 1
    columns = range(file.find_first_column(first_row), width)
    names: Sequence[str] = []
    for batch in file.iter_batches(
        first_row, width, columns, (), batch_rows, rows_are_time=True, animals_per_row=len(columns)
    ):
        values = list(batch.numbers.values())
        names = names or _derive_column_names(file, request, values)
        yield Activity.from_grid(
            names, values, bin=batch.row_indices, headerless=True, where=batch.grid_locator
        )


def _derive_column_names(file: File, request: Request, values: list[np.ndarray]) -> Sequence[str]:
    """Return `matrix_wells` or else column numbers, for the headerless columns `values`."""
    if increases_like_time(values[0]):
        raise file.create_error(TIME_COLUMN_HINT)
    wells, plate = request.settings.matrix_wells, get_plate(request.source.arena)
    if len(values) != len(wells or (plate.wells if plate else values)):
        raise file.create_error(
            f"it has {len(values)} columns and no header, for "
            + (f"the {len(wells)} wells in `matrix_wells`" if wells else str(plate))
            + f"; {MATRIX_WELLS_HINT}"
        )
    return wells or [str(column + 1) for column in range(len(values))]
