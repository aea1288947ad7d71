"""How many animals, or plates, the next experiment needs.

The variance in one experiment is an estimate, and a plan that treats it as known is underpowered.
So the power here is averaged over the uncertainty of the variance.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize.elementwise import find_root

from danioflow.endpoints.duplicates import sort_by_p_value
from danioflow.endpoints.group_statistics import list_cell_keys
from danioflow.endpoints.pairs import find_controls, get_reference
from danioflow.endpoints.scales import SCALE_COLUMNS, scale_endpoints
from danioflow.endpoints.settings import EndpointSettings
from danioflow.stats.fdr import ALPHA
from danioflow.stats.outliers import winsorize_outliers

PLANNED_PERCENTS = (10, 20, 50)  # of the reference's mean
PLANNED_SDS = (0.5, 1.0)  # of the controls, for z-scores
MAX_SAMPLE_SIZE = 100_000  # a plan that needs more is left blank
PLAN_COLUMNS = [
    *("endpoint", "basis", "difference", "value_unit", "power", "tests", "units_per_group", "unit"),
    *("animals_per_group", "batches_per_group", "batch", "animals_per_batch"),
    *("sd_animals", "sd_batches"),
]
_VARIANCE_QUANTILES = (np.arange(24) + 0.5) / 24

# The endpoint, basis and size of a difference, and the group that showed it, if any.
type PlannedDifference = tuple[str, str, float, str]


class VarianceComponents(NamedTuple):
    """Each series is by endpoint. A batch is the plate, tank or clutch that animals share."""

    within: pd.Series  # the variance between animals of one batch and group
    within_df: pd.Series
    between: pd.Series  # the variance between batches
    between_df: pd.Series
    batch: str
    batch_size: int  # the median number of animals


def plan_sample_sizes(
    trials: pd.DataFrame,
    groups: pd.DataFrame,
    comparisons: pd.DataFrame,
    settings: EndpointSettings,
) -> pd.DataFrame:
    """Return sample_size.csv, from `trials` and the tables of `build_comparison_tables`.

    It plans for the design of this study, for two groups that share their batches, and for two in
    separate batches. Each difference is planned for one prespecified test, and for one of as many
    as `comparisons` has.
    """
    groups = groups[groups["mean"].notna()]
    names = list(groups["endpoint"].unique())
    if not names:
        return pd.DataFrame(columns=PLAN_COLUMNS)
    trials = winsorize_outliers(scale_endpoints(trials, names, settings).trials, names)[0]
    controls = find_controls(trials)
    is_against_control = comparisons["b"].isin(controls.values()) & (comparisons["within"] == "")
    tests = comparisons[is_against_control & comparisons["p"].notna()]
    differences = [
        *((name, "asked for", size, "") for name, size in settings.differences.items()),
        *_list_significant_differences(tests),
        *_list_default_differences(groups[groups["group"] == get_reference(trials)]),
    ]
    test_counts = sorted({1, max(1, int(comparisons["p"].count()))})
    plan = (
        pd.DataFrame(differences, columns=[*PLAN_COLUMNS[:3], "a"])
        .astype({"difference": float})
        .query("difference > 0")
        .merge(pd.DataFrame({"tests": test_counts}), how="cross")
    )

    def plan_for_variance(variance: np.ndarray, df: np.ndarray, *df_per_unit: np.ndarray) -> Any:
        with np.errstate(divide="ignore"):
            effect = plan["difference"].to_numpy() / np.sqrt(variance)
        alpha = ALPHA / plan["tests"].to_numpy()
        return pd.array(
            solve_sample_sizes(effect, df, alpha, settings.power, *df_per_unit), dtype="Int64"
        )

    pilots = _match_pilot_tests(plan, tests)
    se, df, n_a, n_b = pilots[["se", "df", "n_a", "n_b"]].to_numpy(float, na_value=np.nan).T
    unit_count = 2 / (1 / n_a + 1 / n_b)

    components = estimate_variance_components(trials, names, (groups["unit"] == "clutch").any())
    within, within_df, between, between_df = (
        series.reindex(plan["endpoint"]).to_numpy(float) for series in components[:4]
    )
    # Fish in a tank influence one another, so only tanks with several groups give their variance.
    is_mixed = trials.groupby("plate", observed=True)["group"].nunique().max() > 1
    animal_variance = within if is_mixed or components.batch != "tank" else within * np.nan
    if trials["plate"].nunique() == trials["individual"].nunique():  # one animal in each batch
        animal_variance, within_df = between, between_df
    batch_variance = between + np.nan_to_num(within) / components.batch_size
    return plan.assign(
        value_unit=plan["endpoint"].map(groups.groupby("endpoint")["value_unit"].first()),
        power=settings.power,
        # The test's standard error holds whatever the design gains from pairing, blocks and
        # covariates, and loses to clustering.
        units_per_group=plan_for_variance(
            se**2 * unit_count / 2, df, np.minimum(2, df / np.maximum(1, unit_count - 1))
        ),
        unit=pilots["unit"].fillna("").to_numpy(),
        animals_per_group=plan_for_variance(animal_variance, within_df),
        batches_per_group=plan_for_variance(batch_variance, between_df),
        batch=components.batch,
        animals_per_batch=components.batch_size,
        sd_animals=np.sqrt(within),
        sd_batches=np.sqrt(between),
    )[PLAN_COLUMNS]


def _list_significant_differences(tests: pd.DataFrame) -> Iterator[PlannedDifference]:
    for row in sort_by_p_value(tests[tests["p_adjusted"] < ALPHA]).itertuples():
        yield row.endpoint, f"found for {row.a}", abs(row.estimate), row.a


def _list_default_differences(reference_rows: pd.DataFrame) -> Iterator[PlannedDifference]:
    """Yield percentages of the means in `reference_rows` of groups.csv, or SDs for a z-score."""
    for (name, transform, normalise), rows in reference_rows.groupby(
        ["endpoint", *SCALE_COLUMNS], sort=False
    )["mean"]:
        if normalise == "z_score":
            yield from ((name, f"{size:g} SD", size, "") for size in PLANNED_SDS)
            continue
        for percent in PLANNED_PERCENTS:
            size = np.log1p(percent / 100) if transform else abs(rows.mean()) * percent / 100
            yield name, f"{percent}% of the mean", size, ""


def _match_pilot_tests(plan: pd.DataFrame, tests: pd.DataFrame) -> pd.DataFrame:
    """Return a row of `tests` for each row of `plan`: that of its group, or with the most df."""
    tests = tests.sort_values("df", ascending=False, kind="stable").astype({"a": str})
    candidates = pd.concat([tests, tests.assign(a="")]).drop_duplicates(["endpoint", "a"])
    return candidates.set_index(["endpoint", "a"]).reindex(
        pd.MultiIndex.from_frame(plan[["endpoint", "a"]])
    )


def estimate_variance_components(
    trials: pd.DataFrame, names: list[str], by_clutch: bool = False
) -> VarianceComponents:
    """Estimate those of the columns `names` within groups, by the method of moments.

    The batch is the clutch if `by_clutch`, and otherwise the plate or tank.
    """
    vessel = "tank" if (trials["vessel"] == "tank").all() else "plate"
    batch, batch_column = ("clutch", "clutch") if by_clutch else (vessel, "plate")
    keys = list_cell_keys(trials)
    animals = trials.groupby([*keys, batch_column, "individual"], observed=True)[names].mean()
    within, within_df = _pool_variances(animals, [*keys, batch_column])
    cells = animals.groupby([*keys, batch_column], observed=True)
    variance_of_means, df = _pool_variances(cells.mean(), keys)
    counts = cells.count().replace(0, np.nan)
    between = (variance_of_means - within.fillna(0) * (1 / counts).mean()).clip(lower=0)
    # Groups that share batches observe the same batch effects, which adds no degrees of freedom.
    batch_count = (counts.groupby(batch_column, observed=True).count() > 0).sum()
    size = int(trials.groupby(batch_column, observed=True)["individual"].nunique().median())
    return VarianceComponents(
        within, within_df, between, df.clip(None, batch_count - 1), batch, size
    )


def _pool_variances(values: pd.DataFrame, keys: list[str]) -> tuple[pd.Series, pd.Series]:
    cells = values.groupby(keys, observed=True)
    df = (cells.count() - 1).clip(lower=0)
    return (cells.var() * df).sum() / df.sum().replace(0, np.nan), df.sum()


def solve_sample_sizes(
    effect: np.ndarray,
    df: np.ndarray,
    alpha: np.ndarray,
    power: float,
    df_per_unit: np.ndarray | float = 2.0,
) -> np.ndarray:
    """Return the smallest size of each of two groups that gives a two-sided t test `power`.

    `effect` is the difference over an SD that was estimated with `df` degrees of freedom. The size
    is NaN where there is no such estimate, or above MAX_SAMPLE_SIZE. `df_per_unit` is what the
    test gains from one more unit in each group: 2 for independent groups, and 1 for pairs.
    """
    sd_ratios = np.sqrt(special.chdtri(df[:, None], _VARIANCE_QUANTILES) / df[:, None])
    effects = effect[:, None] * sd_ratios
    df_slopes = np.broadcast_to(df_per_unit, effect.shape)

    def compute_excess_power(log_size: np.ndarray, row: np.ndarray) -> np.ndarray:
        size = np.exp(log_size)[:, None]
        test_df = np.maximum(1, df_slopes[row, None] * (size - 1))
        powers = _compute_power(effects[row] * np.sqrt(size / 2), test_df, alpha[row, None])
        return powers.mean(axis=1) - power

    rows, sizes = np.flatnonzero(np.isfinite(effect) & (df > 0)), np.full(len(effect), np.nan)
    bracket = np.log(2), np.log(MAX_SAMPLE_SIZE)
    root = find_root(compute_excess_power, bracket, args=(rows,), tolerances={"xatol": 1e-9})
    # There is no root, and `x` is NaN, if the smallest size suffices or the largest does not.
    sizes[rows] = np.where(~root.success & (root.f_bracket[0] > 0), 2, np.ceil(np.exp(root.x)))
    return sizes


def _compute_power(noncentrality: np.ndarray, df: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    critical = special.stdtrit(df, 1 - alpha / 2)
    # Far beyond the critical value the power is 1, and nctdtr is slow or returns NaN.
    type_2_error = special.nctdtr(df, np.minimum(noncentrality, 3 * critical + 3), critical)
    return 1 - np.nan_to_num(type_2_error)
