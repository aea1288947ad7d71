"""Each group's mean, median and SD in every endpoint."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from danioflow.endpoints.columns import EndpointColumn
from danioflow.stats.groups import split_by_second_factor
from danioflow.stats.means import estimate_group_means

_STATISTICS = ["mean", "ci_low", "ci_high", "median", "sd", "animals", "unit", "units"]


def describe_groups(trials: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return a row for each group, level of any second factor, and column in `names`.

    The mean, its 95% interval, `animals` and `units` are adjusted and counted as in the tests. The
    median and the SD describe the animals' values as they are.
    """
    keys, tables = list_cell_keys(trials), []
    for level, level_rows in split_by_second_factor(trials):
        for group, rows in level_rows.groupby("group", observed=True):
            animals = rows.groupby("individual", observed=True)[names].mean()
            statistics = {"median": animals.median(), "sd": animals.std()}
            tables.append(
                pd.DataFrame({"group": group, "second": level, "endpoint": names} | statistics)
            )
    means = estimate_group_means(trials, names).astype(dict.fromkeys([*keys, "endpoint"], object))
    table = pd.concat(tables).astype(dict.fromkeys([*keys, "endpoint"], object))
    table = table.merge(means, how="left", on=[*keys, "endpoint"])
    # The leadership of a shoal's fish sums to 0, apart from rounding error.
    rounding_error = 1e-9 * table["endpoint"].map(trials[names].abs().max()).astype(float)
    for name in ("mean", "ci_low", "ci_high"):
        table[name] = table[name].mask(table[name].abs() < rounding_error, 0.0)
    return table[[*keys, "endpoint", *_STATISTICS]]


def clip_intervals(groups: pd.DataFrame, columns: Mapping[str, EndpointColumn]) -> pd.DataFrame:
    """Clip the intervals of `groups` to the range of each unit, such as 0 to 100%."""
    minimum, maximum = np.transpose([columns[name].unit.bounds for name in groups["endpoint"]])
    return groups.assign(
        ci_low=np.maximum(groups["ci_low"], minimum), ci_high=np.minimum(groups["ci_high"], maximum)
    )


def list_cell_keys(trials: pd.DataFrame) -> list[str]:
    """Return the columns of `trials` that hold the compared factors."""
    return [name for name in ("group", "second") if name in trials]
