"""Terminal immobility: a rest that lasts to the end, and far longer than any rest that ended.

It is death, paralysis or sedation, and not sleep.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from danioflow.motion.bouts import Intervals
from danioflow.motion.track_arrays import encode_animals
from danioflow.stats.fdr import ALPHA

MIN_IMMOBILITY_S = 600.0
MIN_REST_RATIO = 3.0  # to the animal's longest earlier rest
# Activity between rests of this mean length is noise if it is one second long, or if the rests fill
# nearly all of more than a night. Topping up the water moves even an empty well for some minutes.
_MIN_NOISE_INTERVAL_S, _MAX_NOISE_BIN_S = 3600.0, 1.5
_MIN_NOISY_SPAN_S, _MIN_REST_FRACTION = 14 * 3600.0, 0.98


def read_bin_intervals(
    chunk: pa.Table, animals: Sequence[str], still_activity: float = 0.0
) -> tuple[Intervals, np.ndarray]:
    """Return the finite bins of the activity `chunk`, sorted by animal, and their row indices.

    A bin is movement if its activity exceeds `still_activity`.
    """
    animal = encode_animals(chunk, animals)
    start_s, width_s, level = (chunk[key].to_numpy() for key in ("start_s", "width_s", "activity"))
    rows = np.argsort(animal, kind="stable")
    rows = rows[(np.isfinite(level) & (width_s > 0))[rows]]
    return Intervals(animal, start_s, start_s + width_s, level > still_activity).take(rows), rows


class ImmobilityDetector:
    """Finds the onset of terminal immobility in bins of activity. Only long rests are retained."""

    def __init__(self, animal_count: int) -> None:
        self.last_moved_s = np.full(animal_count, np.nan)  # initially, the first observed time
        self.last_observed_s = np.full(animal_count, np.nan)
        self.rests = [np.empty((0, 3))]  # animal, from_s and to_s, of those that ended

    def add(self, bins: Intervals) -> None:
        """Take the next `bins`, which are sorted by animal."""
        if not len(bins.animal):
            return
        first, last = _find_animal_bounds(bins.animal)
        new = first[np.isnan(self.last_moved_s[bins.animal[first]])]
        self.last_moved_s[bins.animal[new]] = bins.from_s[new]
        self.last_observed_s[bins.animal[last]] = bins.to_s[last]
        animal, from_s, to_s, _ = bins.take(np.flatnonzero(bins.moving))
        if len(animal):
            first, last = _find_animal_bounds(animal)
            previous_s = np.roll(to_s, 1)
            previous_s[first] = self.last_moved_s[animal[first]]
            self.last_moved_s[animal[last]] = to_s[last]
            long = np.flatnonzero(from_s - previous_s >= MIN_IMMOBILITY_S / MIN_REST_RATIO)
            self.rests.append(np.column_stack([animal[long], previous_s[long], from_s[long]]))

    def find_onsets_s(self) -> np.ndarray:
        """Return the time at which each animal's terminal immobility begins, or infinity."""
        ended = np.concatenate(self.rests)
        final = np.column_stack([self.last_moved_s, self.last_observed_s])
        return np.array(
            [
                self._find_onset_s(*np.vstack([ended[ended[:, 0] == animal, 1:], rest]).T)
                for animal, rest in enumerate(final)
            ]
        )

    def _find_onset_s(self, from_s: np.ndarray, to_s: np.ndarray) -> float:
        """`from_s` and `to_s` are one animal's long rests. The last, of any length, did not end."""
        lengths_s, remaining_counts = to_s - from_s, np.arange(len(from_s), 0, -1)
        longest_before_s = np.maximum.accumulate(np.append(0, lengths_s[:-1]))
        spans_s, rested_s = to_s[-1] - from_s, np.cumsum(lengths_s[::-1])[::-1]
        is_brief = np.append(from_s[1:] - to_s[:-1] < _MAX_NOISE_BIN_S, True)
        is_noise = np.logical_and.accumulate(is_brief[::-1])[::-1]
        is_noise |= (spans_s >= _MIN_NOISY_SPAN_S) & (rested_s >= _MIN_REST_FRACTION * spans_s)
        mean_s = rested_s / remaining_counts
        is_onset = (
            ((remaining_counts == 1) | (is_noise & (mean_s >= _MIN_NOISE_INTERVAL_S)))
            & (lengths_s >= MIN_IMMOBILITY_S)
            & (np.minimum(lengths_s, mean_s) >= MIN_REST_RATIO * longest_before_s)
        )
        return float(from_s[is_onset.argmax()]) if is_onset.any() else np.inf


def _find_animal_bounds(animal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last index of each animal in the sorted, non-empty `animal`."""
    changes = np.flatnonzero(animal[1:] != animal[:-1])
    return np.append(0, changes + 1), np.append(changes, len(animal) - 1)


def format_animal_counts(trials: pd.DataFrame) -> str:
    """Return the number of animals in `trials`, with their groups: "3 animals (wt: 1, hom: 2)"."""
    counts = trials.groupby("group", observed=True)["individual"].nunique()
    total = trials["individual"].nunique()
    groups = ", ".join(f"{group}: {count}" for group, count in counts.items())
    has_groups = len(trials["group"].astype("category").cat.categories) > 1
    return f"{total} animal{'s' * (total > 1)}" + f" ({groups})" * has_groups


def describe_driven_findings(
    trials: pd.DataFrame,
    is_immobile: pd.Series,
    tests: pd.DataFrame,
    run_tests: Callable[[pd.DataFrame], pd.DataFrame],
    keys: Sequence[str],
) -> pd.Series:
    """Return a sentence for each finding in `tests` that terminal immobility drives, or else "".

    It drives a finding if `run_tests`, given the `trials` that are not `is_immobile`, does not
    reproduce it. The columns `keys` identify a test.
    """
    is_driven = tests["p_adjusted"] < ALPHA
    if not (is_driven.any() and is_immobile.any()):
        return pd.Series("", tests.index)
    retained = trials[~is_immobile]
    if retained["group"].nunique() > 1:
        repeated = run_tests(retained)
        confirmed = repeated.loc[repeated["p_adjusted"] < ALPHA, list(keys)]
        is_driven &= ~pd.MultiIndex.from_frame(tests[list(keys)]).isin(
            pd.MultiIndex.from_frame(confirmed)
        )
    sentences = pd.Series("", tests.index)
    for index, test in tests[is_driven].iterrows():
        immobile = trials[is_immobile]
        if {"a", "b"} <= set(keys):
            immobile = immobile[immobile["group"].isin([test["a"], test["b"]])]
        if len(immobile):
            sentences[index] = (
                "Terminal immobility (death, paralysis or sedation) drives this finding: it is not "
                f"shown without the {format_animal_counts(immobile)} that stopped moving."
            )
    return sentences
