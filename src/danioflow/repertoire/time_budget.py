"""Each animal's time budget: the fraction of its windows in each cluster, or still."""

import numpy as np
import pandas as pd

from danioflow.repertoire.constants import MOVING, OUTLIER, STILL, UNTRACKED
from danioflow.study.confounding import compare_unless_confounded, join_quality
from danioflow.study.model import TRACK_ID_COLUMNS


def build_time_budget_tables(
    windows: pd.DataFrame, labels: pd.Categorical, trials: pd.DataFrame, window_s: float
) -> dict[str, pd.DataFrame]:
    """Return the time budgets of the animals in `trials`, and their group statistics, by name.

    `labels` holds the cluster of each of the `windows` whose state is `moving`.
    """
    states = [STILL, *labels.categories, UNTRACKED]
    codes = np.where(windows["state"] == STILL, 0, len(states) - 1).astype(np.int8)
    codes[windows["state"] == MOVING] = labels.codes + 1
    windows = windows.assign(state=pd.Categorical.from_codes(codes, states))
    budgets = _compute_time_budgets(windows, trials)
    groups = budgets.groupby([k for k in ("state", "second", "group") if k in budgets], sort=False)
    return {
        "shares": budgets,
        "ethogram": _build_ethogram(windows, trials, window_s),
        "groups": groups["share"].agg(n="size", mean="mean", sd="std").reset_index(),
        "comparisons": _compare_time_budgets(budgets, trials),
        "endpoints": join_quality(_build_endpoints(budgets), trials),
    }


def _build_ethogram(windows: pd.DataFrame, trials: pd.DataFrame, window_s: float) -> pd.DataFrame:
    """Return a row for each run of consecutive windows in one state."""
    changes = [
        np.diff(windows[name].cat.codes, prepend=-1) for name in (*TRACK_ID_COLUMNS, "state")
    ]
    starts = np.flatnonzero(np.any(changes, axis=0))
    last_start_s = windows["start_s"].to_numpy()[np.append(starts[1:], len(windows)) - 1]
    runs = windows.iloc[starts].assign(end_s=(last_start_s + window_s).round(6))
    return runs.merge(trials[[*TRACK_ID_COLUMNS, "group"]])[
        [*TRACK_ID_COLUMNS, "group", "start_s", "end_s", "state"]
    ]


def _compute_time_budgets(windows: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Return each animal's fraction of tracked windows by state, with `outlier` if it occurs."""
    counts = (
        windows.groupby([*TRACK_ID_COLUMNS, "state"], observed=True).size().unstack(fill_value=0)
    )
    states = [
        state
        for state in windows["state"].cat.categories
        if state != UNTRACKED and (state != OUTLIER or state in counts)
    ]
    counts = counts.set_axis(list(counts), axis=1).reindex(columns=states, fill_value=0)
    budgets = counts.rename_axis(columns="state").stack().rename("windows").reset_index()
    budgets["share"] = budgets["windows"] / budgets.groupby(TRACK_ID_COLUMNS)["windows"].transform(
        "sum"
    )
    return trials.filter([*TRACK_ID_COLUMNS, "group", "second"]).merge(budgets)


def _build_endpoints(budgets: pd.DataFrame) -> pd.DataFrame:
    """Return `budgets` in the format that the endpoints analysis reads."""
    phrases = budgets["state"].map(
        lambda state: {STILL: "still", OUTLIER: "an outlier"}.get(state, f"in cluster {state}")
    )
    return budgets[TRACK_ID_COLUMNS].assign(
        endpoint="share_" + budgets["state"],
        value=budgets["share"],
        unit="fraction",
        definition="The share of tracked windows in which the animal is " + phrases + ".",
    )


def _compare_time_budgets(budgets: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Test every pair of groups in every state, with the experimental unit of the design."""
    # States are passed by index, since a cluster may have the name of a column of `trials`.
    codes, states = pd.factorize(budgets["state"])
    wide = budgets.assign(state=codes.astype(str)).pivot(
        index=TRACK_ID_COLUMNS, columns="state", values="share"
    )
    names = {str(code): state for code, state in enumerate(states)}
    tests = compare_unless_confounded(trials.join(wide, on=TRACK_ID_COLUMNS), list(names))
    return tests.assign(endpoint=tests["endpoint"].map(names)).rename(columns={"endpoint": "state"})
