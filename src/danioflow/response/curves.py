"""The data of the paper's three panels."""

import pandas as pd
from scipy.special import expit

from danioflow.response.model import Fit, Layout, predict_log_odds
from danioflow.stats.groups import share_reference


def compute_response_curves(windows: pd.DataFrame, fit: Fit, layout: Layout) -> pd.DataFrame:
    """Return a row for each group and bin of `windows`, from the default `fit` and `layout`.

    It has the proportion moving and the mean activity, with standard errors over animals, and the
    quartiles of the animals' predicted probabilities.
    """
    keys = [*windows.filter(["second", "group"]), "step"]
    values = windows[[*keys, "individual", "time_s", "moved", "activity"]].assign(
        predicted=expit(predict_log_odds(fit, layout))
    )
    # An animal counts once, whatever its number of trials.
    animals = values.groupby([*keys, "individual"], observed=True).mean()
    bins = animals.groupby(keys, observed=True)
    means, standard_errors = bins.mean(), bins.sem()
    return share_reference(
        pd.DataFrame(
            {
                "time_s": means["time_s"],
                "animals": bins.size(),
                "proportion": means["moved"],
                "proportion_se": standard_errors["moved"],
                "predicted": bins["predicted"].median(),
                "predicted_q1": bins["predicted"].quantile(0.25),
                "predicted_q3": bins["predicted"].quantile(0.75),
                "activity": means["activity"],
                "activity_se": standard_errors["activity"],
            }
        )
        .reset_index()
        .drop(columns="step")
    )
