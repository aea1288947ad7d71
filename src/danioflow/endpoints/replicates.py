"""Each plate's or clutch's own estimate, where they disagree beyond chance."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from danioflow.endpoints.columns import EndpointColumn
from danioflow.stats.effect_size import EFFECT_COLUMNS
from danioflow.stats.fdr import ALPHA
from danioflow.stats.groups import estimate_replicates

_MIN_OPPOSITE_FRACTION = 0.2  # of the blocks; among many, a few have the other sign by chance
COMPARISON_KEYS = ["a", "b", "within", "endpoint"]
_ESTIMATE_COLUMNS = ["estimate", "ci_low", "ci_high", *EFFECT_COLUMNS, "n_a", "n_b"]
_SHARED_COLUMNS = ["heterogeneity_factor", "heterogeneity_p_adjusted"]
_COLUMNS = [*COMPARISON_KEYS, "block", *_ESTIMATE_COLUMNS, *_SHARED_COLUMNS, "opposite"]


def build_replicates(
    trials: pd.DataFrame, tests: pd.DataFrame, columns: Mapping[str, EndpointColumn]
) -> pd.DataFrame:
    """Return replicates.csv: the heterogeneous rows of `tests`, each after a row for each block.

    The pooled row has an empty `block`. `opposite` says whether the blocks' signs differ. Those
    comparisons come first, then the smaller p-values, and single periods come last.
    """
    pooled = tests[(tests["heterogeneity_p_adjusted"] < ALPHA) & (tests["minus_within"] == "")]
    if pooled.empty:
        return pd.DataFrame(columns=_COLUMNS)
    blocks = estimate_replicates(trials, pooled).astype({"block": str})
    table = pd.concat([blocks, pooled.assign(block="")], ignore_index=True)
    comparisons = table.groupby(COMPARISON_KEYS, sort=False)
    table["heterogeneity_p_adjusted"] = comparisons["heterogeneity_p_adjusted"].transform("last")
    estimates = table["estimate"].where(table["block"] != "").groupby(comparisons.ngroup())
    table["opposite"] = estimates.transform(_have_opposite_signs).astype(bool)
    is_period = [bool(columns[name].phase.pooled) for name in table["endpoint"]]
    order = np.lexsort(
        [comparisons.ngroup(), table["heterogeneity_p_adjusted"], ~table["opposite"], is_period]
    )
    return table.iloc[order][_COLUMNS].reset_index(drop=True)


def _have_opposite_signs(estimates: pd.Series) -> bool:
    minority_count = min((estimates < 0).sum(), (estimates > 0).sum())
    return bool(minority_count >= max(1, _MIN_OPPOSITE_FRACTION * estimates.count()))
