"""Numeric columns of the sheets as endpoints. Planning imports this module."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from danioflow.core.errors import InputError
from danioflow.core.number_parsing import (
    MISSING_VALUE_TOKENS,
    detect_decimal_separators,
    parse_number,
)
from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.columns import EndpointColumn, format_name
from danioflow.endpoints.settings import SHEET_SUFFIX
from danioflow.endpoints.units import Unit
from danioflow.study.model import Selection

if TYPE_CHECKING:
    from danioflow.endpoints.table import EndpointTable

_TRIAL_COLUMNS = {
    *("recording", "animal", "individual", "plate", "vessel", "well", "clutch"),
    *("group", "second", "event_s"),
}


def parse_sheet_values(selection: Selection, column: str) -> dict[tuple[str, str], float]:
    """Return the numbers in the sheets' `column`, by recording and animal. NA is NaN.

    A cell of the recordings sheet has an empty animal. Raise InputError if a cell is no number.
    """
    cells = {
        (recording.name, name): factors[column]
        for recording in selection.recordings
        for name, factors in [
            ("", recording.factors),
            *((name, each.factors) for name, each in recording.animals.items() if not each.exclude),
        ]
        if column in factors
    }
    separators, values = detect_decimal_separators(cells.values()), {}
    for key, cell in cells.items():
        try:
            is_missing = cell.casefold() in MISSING_VALUE_TOKENS
            values[key] = math.nan if is_missing else parse_number(cell, separators)
        except InputError as error:
            raise InputError(
                f"`endpoints` names the column {column}, but for {' '.join(key).strip()} {error}; "
                "correct or blank that cell"
            ) from error
    return values


def build_sheet_source(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    sources: Sequence[Mapping[str, EndpointTable]],
) -> dict[str, EndpointTable]:
    """Return the `value_columns` of `selection` as endpoints, by recording, if there are any.

    A name that a column of `sources` has too gets `SHEET_SUFFIX`.
    """
    import numpy as np

    from danioflow.endpoints.table import build_table

    reserved_names = _TRIAL_COLUMNS | {
        name
        for source in sources
        for table in source.values()
        for column in table.columns
        for name in (column.name, column.endpoint)
    }
    values_by_column = {
        _describe_column(name, reserved_names): parse_sheet_values(selection, sheet_column)
        for name, sheet_column in selection.value_columns.items()
    }
    source = {}
    for recording in (each.name for each in selection.recordings if values_by_column):
        animals, measurements = infos[recording].animals, []
        for column, values in values_by_column.items():
            default = values.get((recording, ""), math.nan)
            numbers = [values.get((recording, animal), default) for animal in animals]
            measurements.append((column, np.array(numbers)))
        source[recording] = build_table(animals, measurements)
    return source


def _describe_column(name: str, reserved_names: Collection[str]) -> EndpointColumn:
    endpoint = name + SHEET_SUFFIX * (name in reserved_names)
    return EndpointColumn(
        endpoint, format_name(endpoint), Unit(""), f"The column {name} of the sheets."
    )
