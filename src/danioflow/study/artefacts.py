"""Differences between the groups' recordings that no correction removes, which withhold a test.

Each `describe_` function returns the sentence that names the artefact, or "" if there is none.
"""

from collections.abc import Mapping

import pandas as pd

from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TrackLoader
from danioflow.motion.gap_dependence import has_dependent_gaps
from danioflow.study.common_terms import CommonTerms

# Limits on the difference between groups in the fraction of the time that is missing.
MAX_FILLED_DIFFERENCE = 0.3  # in short gaps in tracks, or in a response window
MAX_MISSING_DIFFERENCE = 0.15  # in other gaps
_MAX_DEPENDENT_DIFFERENCE = 0.01  # in bins whose loss depends on behaviour
_MAX_HIDING_DIFFERENCE = 0.11  # in gaps that hide over _MAX_IMPUTED_FRACTION of the movement
_MAX_IMPUTED_FRACTION, _MAX_IMPUTED_DIFFERENCE = 0.5, 0.4
MAX_IMPUTED_TIME_DIFFERENCE = 0.9  # in the imputed fraction of the movement
_MAX_JITTER_RATIO = 3.0
_MAX_INTERPOLATED_INTERVAL_S = 0.085
MAX_OFFSET_DIFFERENCE = 0.15  # in the fraction of a bin that precedes a stimulus


def _list_cells(trials: pd.DataFrame) -> list[pd.Series]:
    return [trials[name] for name in ("group", "second") if name in trials]


def compute_group_means[T: (pd.Series, pd.DataFrame)](trials: pd.DataFrame, values: T) -> T:
    """Return the means of `values`, which has the index of `trials`, by each group's label."""
    means = values.groupby(_list_cells(trials), observed=True).mean()
    return means.set_axis([" ".join(map(str, labels)) for labels in means.index.to_frame().values])


def describe_missing_data(fractions: pd.Series, limit: float, cause: str = "missing data") -> str:
    """`fractions` has each group's missing fraction of the time, which may differ by `limit`."""
    if not fractions.max() - fractions.min() > limit:
        return ""
    return (
        f"Not tested because of {cause}: gaps take {fractions.max():.0%} of the time in "
        f"{fractions.idxmax()}, and {fractions.min():.0%} in {fractions.idxmin()}."
    )


def get_missing_limit(imputed_fractions: pd.Series) -> float:
    """Return the limit on missing data, given each group's imputed fraction of its movement.

    That is NaN without tracks. Positions show what happened in a gap, and bins do not.
    """
    if imputed_fractions.isna().all():
        return MAX_MISSING_DIFFERENCE
    is_hidden = imputed_fractions.max() > _MAX_IMPUTED_FRACTION
    return _MAX_HIDING_DIFFERENCE if is_hidden else MAX_FILLED_DIFFERENCE


def describe_imputed_movement(fractions: pd.Series, limit: float = _MAX_IMPUTED_DIFFERENCE) -> str:
    """`fractions` has each group's imputed fraction of its time in movement."""
    if not fractions.max() - fractions.min() > limit:
        return ""
    return (
        f"Not tested because of missing data: gaps hide {fractions.max():.0%} of the movement in "
        f"{fractions.idxmax()}, and {fractions.min():.0%} in {fractions.idxmin()}."
    )


def describe_dependent_gaps(
    trials: pd.DataFrame,
    fractions: pd.Series,
    infos: Mapping[str, RecordingInfo],
    read_activity: TrackLoader,
) -> str:
    """Test whether the groups' unequal missing `fractions` of bins depend on behaviour."""
    cause = "missing data that depend on whether the animal moves"
    if not (sentence := describe_missing_data(fractions, _MAX_DEPENDENT_DIFFERENCE, cause)):
        return ""
    for _, rows in trials.groupby(_list_cells(trials), observed=True):
        if has_dependent_gaps(
            (read_activity(name), infos[name], set(animals))
            for name, animals in rows.groupby("recording", observed=True)["animal"]
            if infos[name].missing and not infos[name].length_unit
        ):
            return sentence
    return ""


def describe_jitter(terms: CommonTerms) -> str:
    """Noise far above that of another group hides movements that the other group shows."""
    if terms.jitter_ratio <= _MAX_JITTER_RATIO:
        return ""
    return (
        f"Not tested because of tracker jitter, which is {terms.jitter_ratio:.1f} times as large "
        "in one group as in another."
    )


def describe_frame_rates(terms: CommonTerms) -> str:
    """Interpolation between slow frames blurs bouts that last only two or three of them."""
    if not terms.is_interpolated or terms.resolution.interval_s <= _MAX_INTERPOLATED_INTERVAL_S:
        return ""
    return "Not tested because the frame rates differ, and are too low to resolve single bouts."


def describe_bin_offsets(offsets: pd.Series, limit: float = MAX_OFFSET_DIFFERENCE) -> str:
    """`offsets` has each group's time of the stimuli within their bins, in bins."""
    if not offsets.max() - offsets.min() > limit:
        return ""
    return (
        "Not tested because the events fall inside bins at different times, which differ by "
        f"{offsets.max() - offsets.min():.0%} of a bin between {offsets.idxmax()} and "
        f"{offsets.idxmin()}."
    )
