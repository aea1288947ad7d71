"""The result of one hypothesis test, and the table that a family of results is written as."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from danioflow.stats.effect_size import EFFECT_COLUMNS, compute_hedges_g
from danioflow.stats.fdr import adjust_p_values


@dataclass(frozen=True)
class Labels:
    """What a test compares. Each field is a column of result tables, and empty if not applicable.

    A subclass can add columns.
    """

    a: str = ""  # the estimate is group `a` minus group `b`
    b: str = ""
    within: str = ""  # the level of the second factor that the test is restricted to
    minus_within: str = ""  # in an interaction, the level whose difference is subtracted
    endpoint: str = ""
    term: str = ""  # of a model
    test: str = ""  # the type of test, in a table that has several
    method: str = ""


@dataclass(frozen=True)
class TestResult:
    """One row of a table of tests. A statistic that is not available is NaN; `note` says why."""

    __test__ = False  # not a test class for pytest

    labels: Labels = field(default_factory=Labels)
    estimate: float = np.nan
    se: float = np.nan
    ci_low: float = np.nan  # of the 95% confidence interval
    ci_high: float = np.nan
    df: float = np.nan
    p: float = np.nan
    unit: str = ""  # the experimental unit, such as animal or plate
    n_a: int | None = None  # the number of units in each group
    n_b: int | None = None
    design: str = ""  # why this is the unit
    note: str = ""
    sd: float = np.nan  # between animals of one group and block, for effect sizes
    sd_df: float = np.nan
    outliers: str = ""  # the names of the animals whose values are winsorised
    heterogeneity_factor: str = ""  # plate, tank or clutch
    heterogeneity_p: float = np.nan  # of the test that the levels of that factor agree
    f: float = np.nan  # in a test of several contrasts, which has no estimate
    df_effect: float = np.nan  # the numerator df of `f`

    def withhold(self, reason: str) -> TestResult:
        """Return a copy with the estimate alone and the note `reason`, unless that is empty."""
        names = ("se", "ci_low", "ci_high", "df", "p", "heterogeneity_p", "f", "df_effect")
        changes: dict[str, Any] = dict.fromkeys(names, np.nan)
        return replace(self, note=reason, **changes) if reason else self

    def add_t_test(self, estimate: float, se: float, df: float) -> TestResult:
        """Return a copy with the 95% interval and two-sided p-value of `estimate` / `se`.

        `df` may be fractional or infinite. The tests in `scipy.stats` take samples, and none takes
        an estimate with its standard error, so this calls scipy's t distribution directly.
        """
        half_width = special.stdtrit(df, 0.975) * se
        return replace(
            self,
            estimate=estimate,
            se=se,
            ci_low=estimate - half_width,
            ci_high=estimate + half_width,
            df=df,
            p=2 * special.stdtr(df, -abs(estimate / se)),
        )


def tabulate_results(results: Iterable[TestResult], columns: Sequence[str]) -> pd.DataFrame:
    """Return a row for each of `results`, with the fields and labels named in `columns`.

    `p_adjusted` and `heterogeneity_p_adjusted` are Benjamini-Hochberg adjustments over all rows,
    and the `EFFECT_COLUMNS` are Hedges' g with its interval. Any other column is NaN.
    """
    rows = [vars(result.labels) | vars(result) for result in results]

    def get_numbers(name: str) -> np.ndarray:
        return np.array([row[name] for row in rows], float)

    estimate, ci_high, sd, sd_df = map(get_numbers, ("estimate", "ci_high", "sd", "sd_df"))
    effects = compute_hedges_g(estimate, ci_high - estimate, sd, sd_df)
    derived = {
        **dict(zip(EFFECT_COLUMNS, effects.T, strict=True)),
        **{
            f"{name}_adjusted": adjust_p_values(get_numbers(name))
            for name in ("p", "heterogeneity_p")
        },
        **{name: pd.array([row[name] for row in rows], "Int64") for name in ("n_a", "n_b")},
    }
    return pd.DataFrame(
        {
            name: derived[name]
            if name in derived
            else [row.get(name, np.nan) for row in rows] or np.empty(0, object)
            for name in columns
        }
    )
