"""Diagnostic figures of the fits: intervals, permutation tests, refits and residuals.

Each function takes the result table of the figure's name.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from danioflow.figures.layout import create_panel_grid, draw_placeholder
from danioflow.figures.theme import PALETTE, create_figure
from danioflow.states.summary import StatesSummary

_REFERENCE_COLOUR, _ACCENT_COLOUR = "0.65", PALETTE[0]
_METHOD_TITLES = {
    "default": "Default: shifted within each trial",
    "paper": "Paper: shuffled over all trials",
}


def draw_parameters(parameters: pd.DataFrame, summary: StatesSummary) -> Figure:
    """Draw `parameters` with 95% intervals: speeds on the left, probabilities on the right."""
    is_speed = parameters["parameter"].str.match("mean|sd")
    panel_masks = {f"Speed ({summary.speed_unit})": is_speed, "Probability": ~is_speed}
    figure = create_figure(1.2 + 0.24 * max(5, parameters.loc[~is_speed, "parameter"].nunique()))
    for axes, (xlabel, mask) in zip(figure.subplots(1, 2), panel_masks.items(), strict=True):
        names = sorted(parameters.loc[mask, "parameter"].unique())
        for model, rows in parameters[mask].groupby("model"):
            offset = 0.22 * (model - parameters["model"].unique().mean())
            y = rows["parameter"].map(names.index) + offset
            colour = ("0.6", "black", _ACCENT_COLOUR)[model - 1]
            label = f"Model {model}" if mask is is_speed else None
            axes.plot(rows["estimate"], y, "o", color=colour, markersize=3, label=label)
            axes.hlines(y, rows["ci_low"], rows["ci_high"], color=colour)
        axes.set_yticks(range(len(names)), names)
        # The limit keeps the wide interval of an unoccupied state from compressing the others.
        maxima = parameters.loc[mask, ["estimate", "ci_high"]].max()
        max_x = min(3 * maxima["estimate"], maxima.max()) if mask is is_speed else 1
        axes.set(xlabel=xlabel, xlim=(-0.02 * max_x, 1.03 * max_x), ylim=(len(names) - 0.4, -0.6))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def draw_permutations(permutations: pd.DataFrame, tests: pd.DataFrame) -> Figure:
    """Draw the null distribution of the AIC gain in `permutations`, for each of `tests`."""
    if tests.empty:
        return draw_placeholder("No neighbours: there is no social state to test")
    tests = tests.dropna(subset="delta_aic")
    figure, panels = create_panel_grid(len(tests), 2, 2.5)
    for axes, test in zip(panels, tests.itertuples(), strict=True):
        gains = permutations.loc[permutations["method"] == test.method, "delta_aic"]
        limits = min(gains.min(), test.delta_aic) - 0.5, max(gains.max(), test.delta_aic) + 0.5
        axes.hist(gains, 60, range=limits, color=_REFERENCE_COLOUR, histtype="stepfilled")
        axes.axvline(test.delta_aic, color=_ACCENT_COLOUR, linestyle="--")
        p = "no p-value" if np.isnan(test.p) else f"p = {test.p:.2g}"
        counts = f"{test.as_large:.0f} of {test.permutations:.0f} reach the observed gain"
        axes.set_title(f"{_METHOD_TITLES[test.method]}\n{counts}; {p}", fontsize=8)
        axes.set(xlabel="AIC of model 2 minus that of model 3", ylabel="Refits")
        axes.locator_params(nbins=5)
    return figure


def draw_robustness(
    refits: pd.DataFrame, estimates: dict[str, float], summary: StatesSummary
) -> Figure:
    """Draw a histogram of each parameter in `refits`, with a line at its value in `estimates`."""
    names = [name for name in estimates if name not in ("p_11", "p_22", "p_33")]
    figure, panels = create_panel_grid(len(names), 4, 1.35)
    for axes, name in zip(panels, names, strict=True):
        values, estimate = refits[name], estimates[name]
        low = min(values.min(), estimate)
        # The range has a minimum width, because a probability at its bound varies only by rounding.
        high = max(values.max(), estimate, low + 1e-3 * (low if low > 1e-3 else 1))
        axes.hist(values, 15, range=(low, high), color=_REFERENCE_COLOUR, histtype="stepfilled")
        axes.axvline(estimate, color=_ACCENT_COLOUR, linestyle="--")
        axes.set_xlabel(
            f"{name} ({summary.speed_unit})" if name.startswith(("mean", "sd")) else name
        )
        axes.xaxis.set_major_locator(MaxNLocator(2))
        axes.yaxis.set_major_locator(MaxNLocator(2, integer=True))
        axes.ticklabel_format(useOffset=False)
    figure.supylabel("Refits", size="medium")
    return figure


def draw_residuals(residuals: pd.DataFrame) -> Figure:
    """Draw the normal Q-Q plot and the autocorrelation that `residuals` holds."""
    figure, (left, right) = create_panel_grid(2, 2, 2.5)
    quantiles, lags = (residuals[residuals["check"] == c] for c in ("quantile", "autocorrelation"))
    left.plot(quantiles["x"], quantiles["expected_low"], color=_REFERENCE_COLOUR)
    left.plot(quantiles["x"], quantiles["value"], ".", color=_ACCENT_COLOUR, markersize=3)
    left.set(xlabel="Normal quantile", ylabel="Pseudo-residual")
    right.fill_between(lags["x"], lags["expected_low"], lags["expected_high"], color="0.85", lw=0)
    right.vlines(lags["x"], 0, lags["value"], color=_ACCENT_COLOUR, linewidth=2)
    right.axhline(0, color="black", linewidth=0.6)
    right.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    right.set(xlabel="Lag (steps)", ylabel="Autocorrelation")
    return figure
