"""The paper's tests of how much larvae move, with each larva's raw activity as one vector."""

import math

import numpy as np
import pandas as pd

from danioflow.stats.fdr import adjust_p_values
from danioflow.stats.groups import get_covariates, list_pairs
from danioflow.stats.multivariate import MANOVA_COLUMNS, hotelling, manova
from danioflow.stats.settings import COVARIATE_PREFIX

HOTELLING_COLUMNS = (
    *("method", "a", "b", "n_a", "n_b", "bins", "T2", "F", "df1", "df2", "p", "p_adjusted", "note"),
)
_MAX_BINS = 500  # a larger covariance matrix is mostly noise, and slow
_MIN_BIN_COVERAGE = 0.9  # the fraction of animals that must have a bin for it to be used


def run_hotelling_tests(windows: pd.DataFrame) -> pd.DataFrame:
    """Return Hotelling's test for each pair of groups in `windows`. The paper reports its F."""
    animals, values = _pivot_activity(windows)
    rows = []
    for a, b in list_pairs(animals["group"]):
        in_pair = animals["group"].isin([a, b]).to_numpy()
        pooled, is_complete, note = _pool_bins(values[in_pair], parameter_count=2)
        in_a = (animals["group"][in_pair] == a).to_numpy()[is_complete]
        test = hotelling(pooled[in_a], pooled[~in_a])
        sizes = in_a.sum(), (~in_a).sum(), pooled.shape[1]
        rows.append(("paper", a, b, *sizes, *test[:-1], np.nan, f"{note} {test.note}".strip()))
    table = pd.DataFrame(rows, columns=HOTELLING_COLUMNS)
    return table.assign(p_adjusted=adjust_p_values(table["p"]))


def run_manova_tests(
    windows: pd.DataFrame, compare: str | None, second_factor: str | None
) -> pd.DataFrame:
    """Return the MANOVA of `windows` on both factors, their interaction and the covariates.

    `compare` and `second_factor` are the factors' names in the sheets, and label the terms.
    """
    animals, values = _pivot_activity(windows)
    if not compare or animals["group"].nunique() < 2:
        return pd.DataFrame(columns=["method", *MANOVA_COLUMNS])
    factors = animals.filter(["group", "second"]).rename(
        columns={"group": compare, "second": second_factor}
    )
    covariates = get_covariates(animals).rename(
        columns=lambda name: name.removeprefix(COVARIATE_PREFIX)
    )
    if len(covariates.columns):
        covariates = pd.get_dummies(covariates, drop_first=True, prefix_sep=" = ", dtype=float)
    parameter_count = len(factors.drop_duplicates()) + covariates.shape[1]
    pooled, is_complete, note = _pool_bins(values, parameter_count)
    if not is_complete.any():
        return pd.DataFrame({"method": ["paper"], "note": "No test: every animal has a gap."})
    table = manova(pooled, factors[is_complete], covariates[is_complete])
    table.insert(0, "method", "paper")
    return table.assign(note=(note + " " + table["note"]).str.strip())


def _pivot_activity(windows: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the labels of each animal and group, and its activity by bin, averaged over events."""
    keys = ["individual", *windows.filter(["group", "second"]), *get_covariates(windows)]
    wide = windows.groupby([*keys, "step"], observed=True)["activity"].mean().unstack("step")
    return wide.index.to_frame(index=False), wide.to_numpy()


def _pool_bins(values: np.ndarray, parameter_count: int) -> tuple[np.ndarray, np.ndarray, str]:
    """Average adjacent columns of `values` until they are fewer than the residual df.

    Return the complete rows, their mask, and a note on what was pooled or excluded.
    """
    notes = []
    is_covered = (~np.isnan(values)).mean(axis=0) >= _MIN_BIN_COVERAGE
    if is_covered.any() and not is_covered.all():
        notes.append(f"{np.sum(~is_covered)} bins that many animals lack are left out.")
        values = values[:, is_covered]
    for width in range(math.ceil(values.shape[1] / _MAX_BINS), values.shape[1] + 1):
        pooled = pd.DataFrame(values.T).groupby(np.arange(values.shape[1]) // width).mean().T
        is_complete = pooled.notna().all(axis=1).to_numpy()
        if pooled.shape[1] < is_complete.sum() - parameter_count:
            break
    if width > 1:
        notes.append(
            f"Adjacent bins are pooled by {width}, as the test needs more animals than bins."
        )
    if not is_complete.all():
        notes.append(f"{np.sum(~is_complete)} animals with gaps are left out.")
    return pooled.to_numpy()[is_complete], is_complete, " ".join(notes)
