"""The columns that one analysis compares, which form its family of tests."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from danioflow.core.errors import InputError, format_list, format_suggestion
from danioflow.endpoints.columns import ALL_TIME, EndpointColumn
from danioflow.endpoints.definitions import TERMINAL_IMMOBILITY
from danioflow.endpoints.settings import EndpointSettings


def select_columns(
    trials: pd.DataFrame, columns: Sequence[EndpointColumn], settings: EndpointSettings
) -> list[EndpointColumn]:
    """Return the `columns` of `trials` that `settings` request, including any that are withheld.

    A column that another analysis provides is selected only if `settings` name it, so that adding
    that analysis to the config changes no adjusted p-value here.
    """
    _validate_names(columns, settings)
    requested = set(settings.endpoints) or {c.endpoint for c in columns if not c.analysis}
    if not settings.endpoints and _are_proportional(trials, "activity", "time_active"):
        requested.discard("activity")  # one quantity in two units would be tested twice
    if not settings.endpoints and not trials.filter([TERMINAL_IMMOBILITY]).any(axis=None):
        requested.discard(TERMINAL_IMMOBILITY)
    # `phases` does not apply to an endpoint that is named and has none, such as a body length.
    phaseless = set(settings.endpoints) - {
        column.endpoint for column in columns if column.phase_name != ALL_TIME.name
    }
    if selected := [
        column
        for column in columns
        if column.name in settings.differences
        or (
            requested.intersection(_list_selectors(column))
            and (
                not settings.phases
                or column.phase_name in settings.phases
                or column.endpoint in phaseless
            )
        )
    ]:
        return selected
    raise InputError("none of these `endpoints` is measured in these `phases`; remove one key")


def describe_withheld(columns: Iterable[EndpointColumn]) -> list[str]:
    """Return each reason for which `columns` are withheld, after the endpoints that it covers."""
    labels_by_reason: dict[str, list[str]] = {}
    for column in sorted(
        columns, key=lambda column: bool(column.phase.phrase) + bool(column.phase.pooled)
    ):
        if column.withheld:
            labels_by_reason.setdefault(column.withheld, []).append(column.label)
    return [
        f"Not compared: {format_list(labels, 6)}. {reason}"
        for reason, labels in labels_by_reason.items()
    ]


def _list_selectors(column: EndpointColumn) -> list[str]:
    """Return the values of `endpoints` that select `column`: endpoint, name, and SECTION_NAME."""
    return [column.endpoint, column.name, *filter(None, [column.analysis.replace(".", "_", 1)])]


def _validate_names(columns: Sequence[EndpointColumn], settings: EndpointSettings) -> None:
    valid_names = {
        "endpoints": [name for column in columns for name in _list_selectors(column)],
        "phases": [column.phase_name for column in columns],
        "differences": [column.name for column in columns],
    }
    if problems := [
        f"`{key}`: these recordings give no '{name}' to compare; {format_suggestion(name, valid)}"
        for key, valid in valid_names.items()
        for name in getattr(settings, key)
        if name not in valid
    ]:
        raise InputError(*problems)


def _are_proportional(trials: pd.DataFrame, first: str, second: str) -> bool:
    if first not in trials or second not in trials:
        return False
    a, b = trials[[first, second]].to_numpy().T
    return np.allclose(a * np.nansum(b), b * np.nansum(a), rtol=1e-9, atol=0, equal_nan=True)
