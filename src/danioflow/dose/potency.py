"""The curve of one endpoint, its EC50 and benchmark concentration, and their intervals.

The intervals are profile intervals: the range of the potency over all curves whose loss is within
a threshold of the best. That threshold follows from the design's variance along the line between
the interval's ends, so it allows for unequal variances and for heterogeneity between plates.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from danioflow.dose.curves import (
    MAX_EXTRAPOLATION,
    ConfidenceRegion,
    CurveModel,
    Curves,
    Statistic,
)
from danioflow.dose.effects import DoseEffects
from danioflow.dose.settings import DoseSettings

SECOND_PHASE_P = 0.02
_FLAT_LINE_P = 0.05
_POOR_FIT_P = 0.01
_GRID_DOSE_COUNT = 80
_SHAPE_NAMES = {1: ("rising", "falling"), 2: ("rise then fall", "fall then rise")}  # by phase count


class Benchmark(NamedTuple):
    """The change that counts as a response, which is itself estimated from the controls."""

    size: float
    variance: float
    covariance: float  # with the control's mean


class Estimate(NamedTuple):
    """A dose with its 95% interval. 0 or infinity means that the tested doses set no limit."""

    value: float
    low: float
    high: float


class Potency(NamedTuple):
    """The fitted curve of an endpoint, and the statistics of potency.csv."""

    shape: str
    curve: Curves
    ec50: Estimate
    bmc: Estimate
    effect: float  # the largest within the tested doses
    peak_dose: float  # at which a curve of two phases turns
    is_poor_fit: bool


def estimate_benchmark(values: np.ndarray, plates: pd.Series, settings: DoseSettings) -> Benchmark:
    """Return the benchmark response, from the control animals' `values` and `plates`.

    The variance is that within plates, if they average two or more controls each.
    """
    codes = pd.factorize(plates)[0]
    codes = codes if 2 * (codes.max() + 1) <= len(codes) else np.zeros_like(codes)
    errors = values - (np.bincount(codes, values) / np.bincount(codes))[codes]
    count, df = len(values), max(len(values) - codes.max() - 1, 1)
    if settings.benchmark_percent:
        fraction = settings.benchmark_percent / 100
        size, influence = fraction * abs(values.mean()), fraction * np.sign(values.mean()) * errors
    elif (sd := np.sqrt(errors @ errors / df)) > 1e-9 * np.abs(values).max():
        size = settings.benchmark_sd * sd
        influence = settings.benchmark_sd * (errors**2 * count / df - sd**2) / (2 * sd)
    else:
        return Benchmark(0.0, 0.0, 0.0)
    return Benchmark(size, influence @ influence / count / df, influence @ errors / count / df)


def build_dose_grid(doses: np.ndarray, count: int) -> np.ndarray:
    """Return the control's dose, then `count` log-spaced doses up to the highest of `doses`."""
    lowest = doses[0] or doses[1] / MAX_EXTRAPOLATION
    return np.append(doses[0], np.geomspace(lowest, doses[-1], count))


def fit_potency(effects: DoseEffects, benchmark: Benchmark) -> Potency | None:
    """Fit the single endpoint of `effects`. Return None if a flat line fits as well as a curve."""
    fit, differences = _select_curve(effects), effects.differences[:, 0]
    flat_loss = differences @ effects.precision @ differences / fit.model.residual_variance
    if fit.test_improvement(flat_loss - fit.loss, fit.fitted, 1) > _FLAT_LINE_P:
        return None

    def compute_bmc(curves: Curves) -> np.ndarray:
        return _find_crossings(
            np.abs(curves.predict(fit.grid)), np.array([benchmark.size]), fit.grid[1:]
        )

    phase_count = fit.model.phase_count
    lack_of_fit_df = max(len(differences) - 3 * phase_count, 1)
    return Potency(
        _SHAPE_NAMES[phase_count][int(fit.direction < 0)],
        fit.curve,
        fit.profile(fit.compute_ec50),
        fit.profile(compute_bmc, benchmark) if benchmark.size else Estimate(np.nan, np.nan, np.nan),
        fit.effect,
        fit.grid[1 + np.argmax(fit.direction * fit.path)] if phase_count == 2 else np.nan,
        not fit.test_improvement(fit.loss, differences - fit.fitted, lack_of_fit_df) > _POOR_FIT_P,
    )


def _select_curve(effects: DoseEffects) -> _CurveFit:
    """Return the fit of two phases if it is significantly better, and turns within the doses."""
    variance = float((effects.residuals**2).sum() / effects.df)
    grid = build_dose_grid(effects.doses, _GRID_DOSE_COUNT)
    models = (
        CurveModel(count, effects.doses, effects.differences[:, 0], effects.precision, variance)
        for count in (1, 2)
    )
    monotonic, biphasic = (_CurveFit(effects, grid, model, *model.fit()) for model in models)
    path = biphasic.direction * biphasic.path
    p = biphasic.test_improvement(
        monotonic.loss - biphasic.loss, biphasic.fitted - monotonic.fitted, 3
    )
    return biphasic if p < SECOND_PHASE_P and 0 < 0.9 * path.max() > path[-1] else monotonic


@dataclass(frozen=True)
class _CurveFit:
    """The best `curve` of `model`, which is evaluated at the doses of `grid`."""

    effects: DoseEffects
    grid: np.ndarray
    model: CurveModel
    curve: Curves
    loss: float

    @property
    def direction(self) -> float:
        """The sign of the first phase."""
        return np.sign(self.curve.heights[0, 0])

    @property
    def fitted(self) -> np.ndarray:
        """The curve at the tested doses."""
        return self.curve.predict(self.effects.doses)[0]

    @property
    def path(self) -> np.ndarray:
        """The curve at the doses of `grid`."""
        return self.curve.predict(self.grid)[0]

    @cached_property
    def effect(self) -> float:
        """The value of `path` that is furthest from 0."""
        return self.path[np.abs(self.path).argmax()]

    @cached_property
    def initial_region(self) -> ConfidenceRegion:
        """The 95% region under the assumption of equal variances."""
        threshold = special.stdtrit(self.effects.df, 0.975) ** 2
        return self.model.find_region(self.curve, self.loss + threshold)

    def test_improvement(self, reduction: float, change: np.ndarray, term_count: int) -> float:
        """Return the p-value of an F test of a `reduction` in loss from `term_count` terms.

        The statistic is scaled to the design's variance along `change`, that of the fitted values.
        """
        contrast = self.effects.precision @ change
        if reduction <= 0 or not (pooled := self.model.residual_variance * (contrast @ change)):
            return 1.0
        (variance,), (df,) = self.effects.compute_variance(contrast)
        statistic = reduction * pooled / max(variance, 1e-9 * pooled) / term_count
        return special.fdtrc(term_count, df, statistic)

    def compute_ec50(self, curves: Curves) -> np.ndarray:
        """Return the midpoint of one phase, or the first dose with half of the larger of two."""
        if self.model.phase_count == 1:
            log_midpoint, (low, high) = curves.shapes[:, 0], self.model.bounds[:, 0]
            midpoint = np.where(log_midpoint > high - 0.01, np.inf, np.exp(log_midpoint))
            return np.where(log_midpoint < low + 0.01, 0, midpoint)
        paths = np.sign(self.effect) * curves.predict(self.grid)
        return _find_crossings(paths, paths.max(axis=1) / 2, self.grid[1:])

    def profile(self, statistic: Statistic, benchmark: Benchmark | None = None) -> Estimate:
        """Return `statistic` with its interval, which includes the error of any `benchmark`."""
        value, extremes = statistic(self.curve)[0], self.initial_region.find_extremes(statistic)
        change = np.subtract(*extremes.predict(self.effects.doses))
        change = change if change.any() else self.fitted
        contrast = self.effects.precision @ change
        variance, df = self.effects.compute_plate_robust_variance(contrast)
        doses = np.array([self.grid[0], np.clip(value, self.grid[1], self.grid[-1])])
        if benchmark and (
            rise := np.sign(self.curve.predict(doses).item())
            * np.subtract(*extremes.predict(doses)).item()
        ):
            # The delta method, with the contrast's change per unit of effect at that dose.
            gradient = (contrast @ change) / rise
            extra = gradient**2 * benchmark.variance
            extra += 2 * gradient * contrast.sum() * benchmark.covariance
            variance = max(variance + extra, variance / 4)
        pooled = self.model.residual_variance * (contrast @ change)
        threshold = special.stdtrit(df, 0.975) ** 2 * variance / pooled
        region = self.model.find_region(self.curve, self.loss + threshold)
        return Estimate(value, *statistic(region.find_extremes(statistic)))


def _find_crossings(paths: np.ndarray, levels: np.ndarray, doses: np.ndarray) -> np.ndarray:
    """Return the first dose at which each path reaches its level: 0 if at once, infinity if never.

    `levels` is broadcast over `paths`. The result is interpolated between the log-spaced `doses`.
    """
    has_reached = paths >= levels[:, None]
    rows, index = np.arange(len(paths)), has_reached.argmax(axis=1)
    below, above = paths[rows, index - 1], paths[rows, index]
    with np.errstate(all="ignore"):
        crossings = doses[index] * (doses[0] / doses[1]) ** ((above - levels) / (above - below))
    return np.where(has_reached[rows, index], np.where(index, crossings, 0.0), np.inf)
