"""The two models of whether a larva moves, and their fits as plain data.

paper    moved ~ group*(t + t²) + (1|well)
default  moved ~ group*second_factor*curve(t) + covariates + (1|individual) + (1|plate)

Each group has separate columns, with no reference level. A contrast is then a simple difference,
and a group that never moves does not affect the other groups' estimates.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from msgspec import Struct

from danioflow.response.settings import ResponseSettings
from danioflow.stats.glmm.result import GlmmFit
from danioflow.stats.groups import get_covariates

METHODS = ("default", "paper")
TERMS = ("level", "slope", "curvature")
# The default method's standard errors are unreliable for log odds from fewer animals than this.
MIN_ANIMALS = 3


class Fit(Struct, frozen=True):
    """A fitted model, in log odds. Curves are in the order of `Layout.labels`."""

    curves: list[list[float] | None]  # each curve's coefficients, or None if not estimable
    covariates: list[float]
    covariance: list[list[float]]  # of the curves' terms, curve by curve
    variances: dict[str, float]
    modes: dict[str, list[float]]  # by random factor and level code
    loglik: float | None
    notes: list[str]


@dataclass(frozen=True)
class Layout:
    """The predictors of one model, for each row of the windows."""

    terms: tuple[str, ...]
    basis: np.ndarray  # the functions of time, by row and term
    curves: np.ndarray  # each row's index in `labels`
    labels: pd.DataFrame  # each curve's group, and its level of the second factor
    covariates: np.ndarray  # centred, by row and covariate
    factors: dict[str, np.ndarray]  # each row's level code, by random factor


def build_model_layout(windows: pd.DataFrame, settings: ResponseSettings, method: str) -> Layout:
    """Return the predictors of `windows` in the model of `method`, which is one of `METHODS`."""
    is_default = method == "default"
    keys = ["group", "second"] if is_default and "second" in windows else ["group"]
    by_curve = windows.groupby(keys, observed=True)
    bin_count = int(by_curve["step"].nunique().min())
    spline_df = (
        min(settings.spline_df, bin_count - 1) if is_default and settings.time == "spline" else 0
    )
    random_factors = ("individual", "plate") if is_default else ("well",)
    return Layout(
        *_build_time_basis(windows["t"].to_numpy(), bin_count, spline_df),
        by_curve.ngroup().to_numpy(),
        by_curve.size().index.to_frame(index=False),
        _encode_covariates(get_covariates(windows) if is_default else windows[[]]),
        {name: pd.factorize(windows[name])[0] for name in random_factors},
    )


def fit_model(windows: pd.DataFrame, settings: ResponseSettings, method: str) -> Fit:
    """Fit the model of `method` to the column `moved` of `windows`, with `settings.engine`.

    A curve whose log odds cannot be estimated is None in the result, and a note says why.
    """
    layout = build_model_layout(windows, settings, method)
    reasons = _find_inestimable_curves(windows, layout, MIN_ANIMALS if method == "default" else 1)
    notes = list(reasons.values())
    if curves := [curve for curve in layout.labels.index if curve not in reasons]:
        fit, is_adjusted = _fit_curves(windows["moved"].to_numpy(float), layout, curves, settings)
        if fit.converged:
            return _convert_fit(fit, layout, curves, is_adjusted, notes)
        reason = fit.notes[-1].partition(". ")[0]
        notes.append(f"{reason}. The model therefore gives no log odds.")
    return Fit([None] * len(layout.labels), [], [], {}, {}, None, notes)


def get_coefficients(fit: Fit, layout: Layout) -> np.ndarray:
    """Return the coefficients of `fit` by curve and term of `layout`, NaN if not estimable."""
    return np.array([curve or [np.nan] * len(layout.terms) for curve in fit.curves])


def compute_offsets(fit: Fit, layout: Layout) -> dict[str, np.ndarray]:
    """Return the log odds that each random factor, and the covariates, add to each row."""
    offsets = {name: np.array(modes)[layout.factors[name]] for name, modes in fit.modes.items()}
    slopes = fit.covariates or np.zeros(layout.covariates.shape[1])
    return offsets | {"covariates": layout.covariates @ slopes}


def predict_log_odds(fit: Fit, layout: Layout) -> np.ndarray:
    """Return the log odds of moving for each row of `layout`, with the random effects of `fit`."""
    fixed = np.einsum("ij,ij->i", layout.basis, get_coefficients(fit, layout)[layout.curves])
    return fixed + sum(compute_offsets(fit, layout).values())


def _fit_curves(
    moved: np.ndarray, layout: Layout, curves: list[int], settings: ResponseSettings
) -> tuple[GlmmFit, np.ndarray]:
    """Fit the rows of `curves`. Also return the mask of covariates that are in the model.

    The coefficients are each curve's terms, then those covariates.
    """
    # Only the fitting job imports an engine, and only the one that it uses.
    if settings.engine == "lme4":
        from danioflow.stats.lme4 import fit_matrix_lme4 as fit_matrix
    else:
        from danioflow.stats.laplace import fit_matrix

    rows = np.isin(layout.curves, curves)
    row_curves, basis, covariates = layout.curves[rows], layout.basis[rows], layout.covariates[rows]
    is_adjusted = _find_independent_covariates(covariates, row_curves)
    blocks = [basis * (row_curves == curve)[:, None] for curve in curves]
    design = pd.DataFrame(np.hstack([*blocks, covariates[:, is_adjusted]]), copy=False)
    design.columns = [f"x{index}" for index in design]
    factors = {name: codes[rows] for name, codes in layout.factors.items() if np.ptp(codes[rows])}
    return fit_matrix(design, moved[rows], factors), is_adjusted


def _convert_fit(
    fit: GlmmFit, layout: Layout, curves: list[int], is_adjusted: np.ndarray, notes: list[str]
) -> Fit:
    """Expand the result of `_fit_curves` to every curve and covariate of `layout`."""
    curve_count, term_count = len(layout.labels), len(layout.terms)
    size = len(curves) * term_count
    estimates, is_finite = fit.coefficients.to_numpy(), np.isfinite(fit.standard_errors.to_numpy())
    is_estimable = is_finite[:size].reshape(-1, term_count).all(axis=1) & is_finite[size:].all()
    coefficients = dict(zip(curves, estimates[:size].reshape(-1, term_count).tolist(), strict=True))
    for curve in np.array(curves)[~is_estimable]:
        del coefficients[curve]
        notes.append(
            f"In {_format_curve_name(layout, curve)}, time or a covariate predicts movement "
            "perfectly, so its log odds are infinite."
        )
    indices = (np.array(curves)[:, None] * term_count + np.arange(term_count)).ravel()
    covariance = np.zeros((curve_count * term_count,) * 2)
    covariance[np.ix_(indices, indices)] = fit.covariance.to_numpy()[:size, :size]
    slopes = np.zeros(len(is_adjusted))
    slopes[is_adjusted] = estimates[size:]
    return Fit(
        curves=[coefficients.get(curve) for curve in range(curve_count)],
        covariates=np.nan_to_num(slopes, posinf=0, neginf=0).tolist(),
        covariance=np.nan_to_num(covariance, posinf=0, neginf=0).tolist(),
        variances=fit.variances,
        modes={
            name: modes.reindex(range(layout.factors[name].max() + 1), fill_value=0).tolist()
            for name, modes in fit.modes.items()
        },
        loglik=float(fit.loglik),
        notes=[*notes, *fit.notes],
    )


def _format_curve_name(layout: Layout, curve: int) -> str:
    return ", ".join(layout.labels.iloc[curve])


def _build_time_basis(
    t: np.ndarray, bin_count: int, spline_df: int
) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the names and columns of a spline in `t`, or of a polynomial if `spline_df` < 3."""
    if spline_df < 3:
        terms = TERMS[:bin_count]  # two bins can show no curvature, and one no slope
        return terms, t[:, None] ** np.arange(len(terms))
    from formulaic.transforms import natural_cubic_spline

    times, time_index = np.unique(t, return_inverse=True)
    # Centred columns leave the level as the mean log odds over the window.
    columns = natural_cubic_spline(times, df=spline_df, constraints="center")
    terms = ("level", *(f"shape_{index + 1}" for index in range(spline_df)))
    return terms, np.column_stack([np.ones(len(times)), *columns.values()])[time_index]


def _encode_covariates(covariates: pd.DataFrame) -> np.ndarray:
    """Return `covariates` as centred columns, with categories as indicators."""
    if covariates.columns.empty:
        return np.empty((len(covariates), 0))
    matrix = pd.get_dummies(covariates, drop_first=True).to_numpy(float)
    return matrix - matrix.mean(axis=0)


def _find_independent_covariates(covariates: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Return the mask of `covariates` that are not aliased with `curves` and earlier columns."""
    within = covariates - pd.DataFrame(covariates).groupby(curves).transform("mean").to_numpy()
    residual_norms = np.abs(np.diag(np.linalg.qr(within, mode="r")))
    return residual_norms > 1e-8 * np.linalg.norm(covariates, axis=0)


def _find_inestimable_curves(
    windows: pd.DataFrame, layout: Layout, min_animals: int
) -> dict[int, str]:
    """Return a note for each curve in which fewer than `min_animals` ever move, or ever rest."""
    individuals = pd.factorize(windows["individual"])[0]
    is_observed = np.zeros((len(layout.labels), 2, individuals.max() + 1), dtype=bool)
    is_observed[layout.curves, windows["moved"].to_numpy(int), individuals] = True
    notes = {}
    for curve, (resting_count, moving_count) in enumerate(is_observed.sum(axis=2)):
        if (count := min(resting_count, moving_count)) < min_animals:
            outcome = "movement" if moving_count <= resting_count else "a whole bin of rest"
            reason = f"{outcome} is seen in {f'only {count}' if count else 'none'} of the animals"
            if is_observed[curve].any(axis=0).sum() < min_animals:
                reason = f"there are fewer than {min_animals} animals"
            name = _format_curve_name(layout, curve)
            notes[curve] = f"In {name}, {reason}, so its log odds cannot be estimated."
    return notes
