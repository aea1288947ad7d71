"""Endpoints on a log scale, or relative to the control animals of their plate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace

from danioflow.core.errors import InputError, format_list
from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.settings import EndpointSettings
from danioflow.endpoints.units import Unit
from danioflow.stats.outliers import winsorize_outliers

SCALE_COLUMNS = ["transform", "normalise"]  # of result tables: those applied to each endpoint
SKIP_NOTES = {
    "log": "Not on the log scale, because a value is 0 or less; `transform: log1p` accepts 0.",
    "log1p": "Not on the log scale, because a value is negative.",
    "percent_of_control": (
        "Not in percent of control, because a value is negative, or the controls of a plate "
        "have no mean above 0."
    ),
    "z_score": "Not in z-scores, because the controls of a plate have no SD above 0.",
}
_METHODS = {
    "log": "Endpoints with only positive values were analysed as natural logarithms.",
    "log1p": "Endpoints without negative values were analysed as ln(1 + value).",
    "percent_of_control": (
        "Where defined, values were expressed in percent of the mean of the reference animals on "
        "the same plate."
    ),
    "z_score": (
        "Where defined, values were expressed as z-scores, from the mean and SD of the reference "
        "animals on the same plate."
    ),
}


class ScaledEndpoints(NamedTuple):
    """`scales` has a row for each endpoint: `SCALE_COLUMNS`, and a `note` if one was skipped."""

    trials: pd.DataFrame
    scales: pd.DataFrame


def scale_endpoints(
    trials: pd.DataFrame, names: Sequence[str], settings: EndpointSettings
) -> ScaledEndpoints:
    """Apply `settings.transform`, then `settings.normalise`, to the columns `names` of `trials`.

    No value is dropped: a column skips a step that is undefined for any of its values.
    """
    scales = pd.DataFrame("", pd.Index(names, name="endpoint"), [*SCALE_COLUMNS, "note"])
    if not (settings.transform or settings.normalise):
        return ScaledEndpoints(trials, scales)
    values = trials[list(names)]
    for step in SCALE_COLUMNS:
        if not (method := getattr(settings, step)):
            continue
        scaled = (
            _compute_logarithm(values, method)
            if step == "transform"
            else _normalise_to_controls(values, trials, method, scales["transform"] != "")
        )
        is_defined = (np.isfinite(scaled) | values.isna()).all()
        values = values.assign(**scaled.loc[:, is_defined])
        scales.loc[is_defined, step] = method
        scales.loc[~is_defined, "note"] += f" {SKIP_NOTES[method]}"
    return ScaledEndpoints(trials.assign(**values), scales.assign(note=scales["note"].str.strip()))


def _compute_logarithm(values: pd.DataFrame, method: str) -> pd.DataFrame:
    if method == "log":
        return np.log(values.where(values > 0))
    return np.log1p(values.where(values >= 0))


def _normalise_to_controls(
    values: pd.DataFrame, trials: pd.DataFrame, method: str, is_logarithm: pd.Series
) -> pd.DataFrame:
    """Return `values` relative to the controls of each plate, or NaN where that is undefined.

    The columns in the mask `is_logarithm` become the logarithm of a percentage.
    """
    plates = pd.factorize(trials["plate"])[0]
    # One outlier among the controls would otherwise rescale its whole plate.
    winsorized = winsorize_outliers(trials.assign(**values), list(values))[0][list(values)]
    controls = winsorized.where(_find_controls(trials), axis=0).groupby(plates)
    mean = controls.transform("mean")
    if method == "z_score":
        sd = controls.transform("std")
        return (values - mean) / sd.where(sd > 1e-9 * mean.abs())
    percent = 100 * values.where(values >= 0) / mean.where(mean > 0)
    return percent.assign(**(values - mean + np.log(100)).loc[:, is_logarithm])


def _find_controls(trials: pd.DataFrame) -> pd.Series:
    """Return the mask of the reference group, at the first level of any second factor.

    Raise InputError if a plate has no such row.
    """
    factors = trials.filter(["group", "second"])
    reference = factors.iloc[0].copy()
    for name, labels in factors.items():
        reference[name] = labels.cat.remove_unused_categories().cat.categories[0]
    is_control = (factors.astype(object) == reference).all(axis=1)
    if plates := sorted(set(trials["plate"]) - set(trials.loc[is_control, "plate"])):
        raise InputError(
            f"`normalise` needs control animals ({', '.join(reference)}) on every plate, and "
            f"there are none on {format_list(plates)}; remove `normalise`, change `reference`, "
            "or select the other plates with `where`"
        )
    return is_control


def scale_column(column: EndpointColumn, transform: str, normalise: str) -> EndpointColumn:
    """Return `column` with the unit that its values have after `transform` and `normalise`."""
    unit = column.unit
    if normalise == "z_score":
        return replace(column, unit=Unit("control SDs" + " of the logarithm" * bool(transform)))
    if normalise:
        unit = Unit("% of control", 0)
    if transform:
        offset = "1 + " * (transform == "log1p" and not normalise)
        unit = Unit(f"ln({offset}{unit.symbol or 'value'})")
    return replace(column, unit=unit)


def scale_columns(
    columns: Sequence[EndpointColumn], table: pd.DataFrame
) -> dict[str, EndpointColumn]:
    """Return those of `columns` in a result `table`, by name, with the units of its scales."""
    rows = table.drop_duplicates("endpoint").set_index("endpoint")[SCALE_COLUMNS].fillna("")
    return {
        column.name: scale_column(column, *rows.loc[column.name])
        for column in columns
        if column.name in rows.index
    }


def is_log_ratio(table: pd.DataFrame) -> pd.Series:
    """Return the mask of the rows of `table` whose differences are logarithms of ratios."""
    return (table["transform"] == "log") & (table["normalise"] != "z_score")


def describe_scales(settings: EndpointSettings) -> list[str]:
    """Return the sentences of the Methods on `settings.transform` and `settings.normalise`."""
    return [_METHODS[method] for method in (settings.transform, settings.normalise) if method]
