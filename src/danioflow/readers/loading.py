"""Loading the batches, files and worksheets of a recording into one table."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from danioflow.core.errors import InputError
from danioflow.io import store
from danioflow.readers.detection import iter_recognised_files
from danioflow.readers.model import Labels, ParsedTable, Request, Tracks
from danioflow.readers.registry import ModuleReader
from danioflow.readers.sidecars import remove_sidecars
from danioflow.readers.spill_buffer import SpillBuffer
from danioflow.readers.table import File
from danioflow.readers.validation import MAX_ROWS, check_limit


@np.errstate(all="ignore")  # trackers write gaps as infinity or NaN
def load_recording(
    request: Request, head_only: bool = False, spill_buffer: SpillBuffer | None = None
) -> tuple[str, Sequence[File], ParsedTable]:
    """Return the format name of a recording, its files or worksheets, and their joined table.

    With a `spill_buffer`, the rows are stored in it and the table is its index table.
    """
    notes: list[str] = []
    recognised = iter_recognised_files(request, head_only, notes)
    format_name, first_file = next(recognised)
    unread_files = chain([first_file], (file for _, file in recognised))
    reader, paths = ModuleReader(format_name), remove_sidecars(request.source.paths)
    batch_rows = store.CHUNK_ROWS if spill_buffer else math.inf
    tables, row_count = {}, 0
    if (run := reader.read_run(unread_files, request, batch_rows)) is not None:
        tables[first_file] = _collect_batches(run, first_file, spill_buffer)
    else:
        for file in unread_files:
            table = _collect_batches(
                reader.read_batches(file, request, batch_rows), file, spill_buffer
            )
            row_count += table.count_rows()
            _check_row_count(paths, row_count, extrapolate=not (tables or head_only))
            tables[file] = reader.finalize_table(table)
    tables[first_file].notes += notes
    table = _join_files(list(tables), list(tables.values()))
    table.name = paths[0] + (f" and {len(paths) - 1} more files" if paths[1:] else "")
    if isinstance(table, Tracks) and request.settings.y_direction:
        table.y_direction = request.settings.y_direction
    return format_name, list(tables), table


def _collect_batches(
    batches: Iterable[ParsedTable], file: File, spill_buffer: SpillBuffer | None
) -> ParsedTable:
    """Return the concatenated `batches` of `file`, or their index table in `spill_buffer`."""
    tables = []
    for batch in batches:
        batch.name = file.name
        tables.append(spill_buffer.store(batch) if spill_buffer else batch)
    table = _concatenate_tables(tables)
    table.unit = tables[-1].unit  # the first rows may not specify it
    return table


def _check_row_count(paths: tuple[str, ...], row_count: int, extrapolate: bool) -> None:
    """Enforce MAX_ROWS on `row_count`.

    With `extrapolate`, that is the count of the first file. The total is then estimated from the
    file sizes, so that a recording far above the limit fails before the other files are read.
    """
    sizes = [path.stat().st_size for path in map(Path, paths) if extrapolate and path.is_file()]
    estimate = row_count * (sum(sizes) / sizes[0]) if len(sizes) > 1 else 0
    count = estimate if estimate > 1.5 * MAX_ROWS else row_count
    check_limit(paths[0], count, MAX_ROWS, "positions or bins")


def _join_files(files: Sequence[File], tables: Sequence[ParsedTable]) -> ParsedTable:
    """Join the `tables` of `files`, and combine arenas and subjects into animal names."""
    if len(tables) > 1:
        _label_by_file(files, tables)
        _conform_empty_tables(tables)
    for table in tables[1:]:
        _check_compatible(tables[0], table)
    table = _concatenate_tables(tables)
    if not (isinstance(table, Tracks) and table.subject):
        return table
    # An arena with one subject gives the animal its name, as a well does.
    animal, subject = table.animal, table.subject
    pairs = animal.pair_with(subject, "{} {}") if len(subject.names) > 1 else animal
    if len(pairs.names) > len(animal.names):
        animal = pairs if len(animal.names) > 1 else subject
    return replace(table, animal=animal, subject=None)


def _concatenate_tables(tables: Sequence[ParsedTable]) -> ParsedTable:
    """Concatenate `tables`, which have the same columns. If there are several, they are emptied."""
    if len(tables) == 1:
        return tables[0]
    offsets = np.cumsum([0, *map(len, tables)])
    locators = [table.get_locator() for table in tables]

    def locate_row(row: int) -> str:
        index = int(np.searchsorted(offsets, row, "right")) - 1
        return locators[index](row - int(offsets[index]))

    columns: dict[str, Any] = {}
    for name in tables[0].list_columns():
        values = [vars(table).pop(name) for table in tables]  # so that they are not held twice
        columns[name] = (Labels if isinstance(values[0], Labels) else np).concatenate(values)
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    return replace(tables[0], **columns, where=locate_row, notes=notes)


def _label_by_file(files: Sequence[File], tables: Sequence[ParsedTable]) -> None:
    """Name an unnamed animal after its file, and make each worksheet of a workbook a part."""
    sheet_counts = Counter(file.path for file in files)
    for file, table, name in zip(files, tables, _derive_animal_names(files), strict=True):
        if table.named_by_file:
            table.animal = Labels.repeat([name], len(table))
        elif sheet_counts[file.path] > 1 and table.part is None:
            table.part = Labels.repeat([file.sheet or ""], len(table))


def _conform_empty_tables(tables: Sequence[ParsedTable]) -> None:
    """Give the `tables` without rows the unit, frame rate and numeric columns of the others."""
    if (reference := next(filter(len, tables), None)) is None:
        return
    arrays = {
        name: getattr(reference, name)[:0].copy() for name in reference.list_columns(np.ndarray)
    }
    fields = arrays | {"unit": reference.unit, "fps": reference.fps}
    for table in tables:
        if not len(table):
            vars(table).update(dict.fromkeys(table.list_columns(np.ndarray)) | fields)


def _check_compatible(first: ParsedTable, table: ParsedTable) -> None:
    """Raise an InputError if `table` differs from `first` in unit, frame rate or columns."""
    if table.unit != first.unit:
        problem = f"mixed units: {table.unit or 'none'} here, and {first.unit or 'none'}"
    elif table.fps and first.fps and abs(table.fps / first.fps - 1) > 0.01:
        problem = f"mixed frame rates: {table.fps:g} here, and {first.fps:g}"
    elif table.list_columns() != first.list_columns():
        problem = "the columns differ from those"
    else:
        return
    raise InputError(
        f"{table.name}: {problem} in {first.name}; "
        "export them with the same settings, or make them separate recordings"
    )


def _derive_animal_names(files: Sequence[File]) -> list[str]:
    """Return the paths without their common affixes: A1 and A2 for fish_A1.csv and fish_A2.csv."""
    paths = [f"{file.path.with_suffix('')}/{file.sheet or ''}" for file in files]
    tokenized = [re.findall(r"[^\W_]+|[\W_]", path.replace("DLC", "_DLC")) for path in paths]
    start = _count_common_tokens(tokenized)
    suffix_length = _count_common_tokens([tokens[start:][::-1] for tokens in tokenized])
    names = ("".join(tokens[start : len(tokens) - suffix_length]) for tokens in tokenized)
    return [name.strip("/_- ") or "1" for name in names]


def _count_common_tokens(sequences: Sequence[Sequence[str]]) -> int:
    """Return the length of the common prefix of `sequences`."""
    return len(list(takewhile(lambda tokens: len(set(tokens)) == 1, zip(*sequences, strict=False))))
