"""Each animal's fraction of time and dwell time in each state, and group comparisons of them.

Both come from the posterior state probabilities. The Viterbi path omits brief visits: it recovers
only a small part of the guppies' social state.
"""

import pandas as pd

from danioflow.states.summary import STATE_NAMES
from danioflow.study.confounding import compare_unless_confounded, join_quality

_MIN_EXIT_COUNT = 0.5  # expected exits; with fewer, the animal probably never left
_ENDPOINT_TEMPLATES = (  # name, unit, definition
    ("share_{}", "fraction of time", "The mean probability of the {} state."),
    ("dwell_{}_s", "s", "Time in the {} state for each departure from it."),
)


def build_occupancy_tables(
    decoded: pd.DataFrame, trials: pd.DataFrame, model: int, step_s: float
) -> dict[str, pd.DataFrame]:
    """Return the result tables for the states of `model` in `decoded`, by name.

    `endpoints` has each animal's values, `occupancy` each individual's mean over its `trials` in
    each group, `groups` their means, and `contrasts` the tests. Dwell times are in seconds.
    """
    states = STATE_NAMES[model] if model > 1 else ()
    definitions = pd.DataFrame(
        [
            (name.format(state), unit, definition.format(state))
            for name, unit, definition in _ENDPOINT_TEMPLATES
            for state in states
        ],
        columns=["endpoint", "unit", "definition"],
    ).astype({"endpoint": object})
    endpoints, factors = list(definitions["endpoint"]), list(trials.filter(["group", "second"]))
    animals = _compute_occupancy(decoded, ["recording", "animal"], states, step_s).reset_index()
    animals = animals.melt(["recording", "animal"], endpoints, "endpoint")
    trials = trials.join(_compute_occupancy(decoded, ["trial"], states, step_s), how="inner")
    means = trials.groupby(["individual", *factors], observed=True)[endpoints].mean().reset_index()
    occupancy = means.melt(["individual", *factors], endpoints, "endpoint")
    by_group = occupancy.groupby(["endpoint", *factors], observed=True, sort=False)["value"]
    return {
        "endpoints": join_quality(animals.astype({"endpoint": object}).merge(definitions), trials),
        "occupancy": occupancy,
        "groups": by_group.agg(n="count", mean="mean", sd="std").reset_index(),
        "contrasts": compare_unless_confounded(trials, endpoints),
    }


def _compute_occupancy(
    decoded: pd.DataFrame, keys: list[str], states: tuple[str, ...], step_s: float
) -> pd.DataFrame:
    """Return the endpoints of `states` for each combination of `keys`.

    A gap is not an exit. An animal that probably never enters a state, or never leaves it, has no
    dwell time there.
    """
    groups = decoded.groupby(keys, observed=True)
    totals = groups[[f"steps_{state}" for state in states]].sum()
    table = pd.DataFrame(index=groups.size().index)
    for state in states:
        step_count = groups[f"at_risk_{state}"].sum()
        exit_count = groups[f"leave_{state}"].sum()
        table[f"share_{state}"] = totals[f"steps_{state}"] / totals.sum(axis=1)
        is_defined = (step_count >= 1) & (exit_count >= _MIN_EXIT_COUNT)
        table[f"dwell_{state}_s"] = (step_s * step_count / exit_count.clip(lower=1)).where(
            is_defined
        )
    return table
