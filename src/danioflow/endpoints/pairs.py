"""The pairs of groups that an analysis compares, and the control of each group."""

import pandas as pd
from scipy.sparse.csgraph import connected_components

from danioflow.endpoints.settings import MAX_GROUPS_IN_ALL_PAIRS
from danioflow.stats.groups import list_pairs
from danioflow.study.labels import list_controls


def get_reference(trials: pd.DataFrame) -> str:
    """Return the reference group: the first category of `group` that has animals."""
    return trials["group"].cat.remove_unused_categories().cat.categories[0]


def find_controls(trials: pd.DataFrame) -> dict[str, str]:
    """Return the control of each group but the reference.

    That is the reference, except in an experiment whose plates hold no group that leads to it, and
    a control of their own, such as scrambled controls beside a study's wild types.
    """
    groups = trials["group"].cat.remove_unused_categories()
    labels = groups.cat.categories
    controls = dict.fromkeys(labels[1:], labels[0])
    if len(labels) < 3:
        return controls
    is_present = pd.crosstab(groups, trials["plate"]).to_numpy() > 0
    experiments = connected_components(is_present @ is_present.T)[1]
    for experiment in set(experiments) - {experiments[0]}:
        members = list(labels[experiments == experiment])
        if candidates := list_controls(list(map(str, members))):
            control = candidates[0].label
            controls |= {group: control for group in members if group != control}
    return controls


def list_compared_pairs(trials: pd.DataFrame, pairs: str | None) -> list[tuple[str, str]]:
    """Return (a, b) for the setting `pairs`, and for each group against its control."""
    has_many_groups = trials["group"].nunique() > MAX_GROUPS_IN_ALL_PAIRS
    candidates = list_pairs(
        trials["group"], pairs == "reference" or (not pairs and has_many_groups)
    )
    controls = find_controls(trials)
    oriented = [(b, a) if controls.get(b) == a else (a, b) for a, b in candidates]
    return list(dict.fromkeys([*oriented, *controls.items()]))


def has_repeated_measures(table: pd.DataFrame) -> bool:
    """Whether an animal of `table` occurs at several levels of the second factor."""
    cells = table.filter(["individual", "second"]).drop_duplicates()
    return bool(cells["individual"].duplicated().any())
