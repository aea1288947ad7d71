"""What each animal's track lost to gaps, swaps and jitter, and the comparisons that this confounds.

An analysis stores the losses that bias its endpoints in its trials and in its endpoints.csv. So a
comparison by any column, there or in the endpoints analysis, can check its own groups.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from danioflow.stats.groups import compare_groups
from danioflow.study.artefacts import (
    MAX_MISSING_DIFFERENCE,
    compute_group_means,
    describe_missing_data,
)
from danioflow.study.model import TRACK_ID_COLUMNS
from danioflow.study.selection import SelectedAnimals


class TrackQuality(NamedTuple):
    lost_fraction: float = 0.0  # of the time, in gaps
    swap_fraction: float = 0.0  # of the time, dropped at suspected swaps
    is_mixed: float = 0.0  # 1 if the track evidently jumps onto another animal, else 0
    jitter: float = 0.0  # in the unit of the tracks


QUALITY_COLUMNS = list(TrackQuality._fields)
# The largest differences between groups that leave a bias under 0.2 SD.
_MAX_JITTER_RATIO = 2.5
_SWAP_LIMITS = {
    "swap_fraction": (0.25, "suspected swaps take {:.0%} of the time"),
    "is_mixed": (1 / 3, "{:.0%} of the tracks jump onto another animal"),
}


def attach_quality(
    selected: SelectedAnimals, qualities: Mapping[tuple[str, str], TrackQuality]
) -> SelectedAnimals:
    """Return `selected` with QUALITY_COLUMNS in its trials. `qualities` is by track."""
    keys = selected.trials[TRACK_ID_COLUMNS].itertuples(index=False, name=None)
    table = pd.DataFrame(
        [qualities[key] for key in keys], selected.trials.index, QUALITY_COLUMNS, float
    )
    return replace(selected, trials=selected.trials.join(table))


def join_quality(endpoints: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of an endpoints.csv, with each animal's QUALITY_COLUMNS from `trials`."""
    quality = trials.filter([*TRACK_ID_COLUMNS, *QUALITY_COLUMNS]).drop_duplicates(TRACK_ID_COLUMNS)
    as_text = dict.fromkeys(TRACK_ID_COLUMNS, str)
    return endpoints.astype(as_text).merge(quality.astype(as_text), "left", TRACK_ID_COLUMNS)


def describe_confounding(trials: pd.DataFrame) -> str:
    """Return the reason to withhold a comparison of the groups in `trials`, or ""."""
    means = compute_group_means(trials, trials.reindex(columns=QUALITY_COLUMNS))
    for column, (limit, phrase) in _SWAP_LIMITS.items():
        if (values := means[column]).max() - values.min() > limit:
            return (
                f"Not tested because of identity swaps: {phrase.format(values.max())} in "
                f"{values.idxmax()}, and {values.min():.0%} in {values.idxmin()}. Correct the "
                "tracks, or set `trust_identities: true` if they are right."
            )
    if (jitter := means["jitter"]).max() > _MAX_JITTER_RATIO * jitter.min():
        return (
            f"Not tested because of jitter, which is {jitter.max() / jitter.min():.1f} times as "
            f"large in {jitter.idxmax()} as in {jitter.idxmin()}."
        )
    return describe_missing_data(means["lost_fraction"], MAX_MISSING_DIFFERENCE)


def compare_unless_confounded(trials: pd.DataFrame, endpoints: Sequence[str]) -> pd.DataFrame:
    """Return `compare_groups`, or its rows with no estimate and a note that names the artefact."""
    if not (reason := describe_confounding(trials)):
        return compare_groups(trials, endpoints)
    withheld = trials.assign(**dict.fromkeys(endpoints, np.nan))
    return compare_groups(withheld, endpoints).assign(note=reason)
