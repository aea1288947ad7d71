"""The fits of all models to one table of speeds, and the selection of one model."""

import numpy as np
import pandas as pd

from danioflow.states.fit import SpeedFit
from danioflow.states.parameters import count_free_parameters
from danioflow.states.search import estimate_parameters
from danioflow.states.series import SpeedSeries, find_run_edges
from danioflow.states.settings import MIN_CLUSTER_COUNT, StatesSettings
from danioflow.states.speeds import select_analysed_rows
from danioflow.states.summary import SelectedModel
from danioflow.stats.fdr import ALPHA


def fit_models(
    speeds: pd.DataFrame, settings: StatesSettings, seed: int, threads: int = 1
) -> list[SpeedFit]:
    """Fit models 1 and 2, and 3 if there are neighbours, to the analysed rows of `speeds`."""
    rows = select_analysed_rows(speeds)
    series, cluster_edges = SpeedSeries.from_table(rows, settings.floor), _find_cluster_edges(rows)
    search_options = settings.starts, seed, threads
    estimates = [estimate_parameters(series, model, *search_options) for model in (1, 2)]
    if series.neighbour is not None:
        estimates.append(estimate_parameters(series, 3, *search_options, estimates[1].parameters))
    return [SpeedFit.from_estimate(estimate, series, cluster_edges) for estimate in estimates]


def _find_cluster_edges(rows: pd.DataFrame) -> np.ndarray | None:
    """Return the row edges of the shoals, or else of the animals, or None if both are too few."""
    for keys in [["recording", "tank"]] * ("neighbour" in rows) + [["recording", "animal"]]:
        edges = find_run_edges(rows.groupby(keys, observed=True).ngroup().to_numpy())
        if len(edges) > MIN_CLUSTER_COUNT:
            return edges
    return None


def build_model_table(fits: list[SpeedFit]) -> pd.DataFrame:
    """Return models.csv, with a row for each of `fits`."""
    return pd.DataFrame(
        {
            "model": fit.model,
            "loglik": fit.loglik,
            "aic": fit.aic,
            "delta_aic": fit.aic - min(other.aic for other in fits),
            "parameters": count_free_parameters(fit.model, fit.series.has_zeros),
            "speeds": fit.series.observation_count,
            "floor": fit.series.floor if fit.model == 3 else None,
            "converged": fit.converged,
            "starts_agreeing": fit.starts_agreeing,
            "note": " ".join(fit.notes),
        }
        for fit in fits
    )


def build_parameter_table(fits: list[SpeedFit]) -> pd.DataFrame:
    """Return parameters.csv, with a row for each parameter of each of `fits`."""
    rows = [
        (fit.model, name, estimate, *fit.intervals[name])
        for fit in fits
        for name, estimate in fit.parameters.items()
    ]
    return pd.DataFrame(rows, columns=["model", "parameter", "estimate", "ci_low", "ci_high"])


def select_model(
    models: pd.DataFrame, parameters: pd.DataFrame, tests: pd.DataFrame, settings: StatesSettings
) -> SelectedModel:
    """Return `settings.model`, or else the eligible one of `models` with the lowest AIC.

    AIC alone often adds a spurious state. So models 2 and 3 must have converged, model 2 must have
    a lower BIC than model 1, and model 3 must be significant by the default method in `tests`.
    """
    bic = models["parameters"] * np.log(models["speeds"]) - 2 * models["loglik"]
    is_social = (tests.loc[tests["method"] == "default", "p"] < ALPHA).any()
    is_supported = np.array([True, bic.iloc[1] < bic.iloc[0], is_social][: len(models)])
    eligible = models[(models["converged"] & is_supported) | (models["model"] == 1)]
    model = settings.model or int(eligible["model"].iloc[eligible["aic"].argmin()])
    estimates = parameters[parameters["model"] == model].set_index("parameter")["estimate"]
    return SelectedModel(model, estimates.to_dict())
