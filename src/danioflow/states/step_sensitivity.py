"""The sensitivity of the fits to the duration of a step."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from msgspec.structs import replace

from danioflow.core.errors import InputError
from danioflow.states.diagnostics import MAX_CURVE_POINTS
from danioflow.states.models import build_model_table, fit_models
from danioflow.states.settings import StatesSettings
from danioflow.states.speeds import MeasuredSpeeds, select_analysed_rows
from danioflow.states.summary import STATE_NAMES


def refit_at_other_steps(
    decoded: pd.DataFrame,
    measure_speeds: Callable[[StatesSettings], MeasuredSpeeds],
    step_s: float,
    model: int,
    settings: StatesSettings,
    seed: int,
    threads: int = 1,
) -> dict[str, pd.DataFrame]:
    """Fit all models to the speeds that `measure_speeds` gives at each of `check_steps_s`.

    Return the fits as `steps`, where a step that cannot be fitted has only a note. `distributions`
    has the speeds in each state of `model`: first in `decoded`, at `step_s`, then at those steps.
    """
    tables, curves = [], [_compute_state_cdfs(decoded["speed"], decoded["state"], step_s)]
    for other_s in sorted(set(settings.check_steps_s) - {step_s}):
        try:
            speeds = measure_speeds(replace(settings, step_s=other_s)).table
            fits = fit_models(speeds, settings, seed, threads)
        except InputError as error:
            tables.append(pd.DataFrame([{"step_s": other_s, "note": f"Not checked: {error}."}]))
            continue
        rows = select_analysed_rows(speeds)
        state = pd.Categorical.from_codes(fits[model - 1].viterbi() - 1, STATE_NAMES[model])
        curves.append(_compute_state_cdfs(rows["speed"], state, other_s))
        correlation = rows["speed"].corr(rows["neighbour_speed"]) if len(fits) > 2 else np.nan
        table = build_model_table(fits).assign(step_s=other_s, neighbour_correlation=correlation)
        tables.append(table.join(pd.DataFrame(fit.parameters for fit in fits)))
    steps = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    columns = dict.fromkeys(["step_s", "model", "aic", "delta_aic", "note", *steps])
    return {"steps": steps.reindex(columns=list(columns)), "distributions": pd.concat(curves)}


def _compute_state_cdfs(
    speed: pd.Series, state: pd.Series | pd.Categorical, step_s: float
) -> pd.DataFrame:
    """Return points of the empirical distribution function of `speed` in each `state`."""
    curves = []
    for name, values in speed.groupby(state, observed=True):
        ranks = np.unique(np.linspace(0, len(values) - 1, MAX_CURVE_POINTS).round().astype(int))
        curve = {"speed": np.sort(values)[ranks], "cumulative": (ranks + 1) / len(values)}
        curves.append(pd.DataFrame({"step_s": step_s, "state": name, "n": len(values)} | curve))
    return pd.concat(curves)
