"""The default method: select the candidate with the most separated and stable clusters."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from danioflow.repertoire.candidates import Candidate, CandidateFitter
from danioflow.repertoire.cluster_model import OUTLIER_LABEL, ClusterModel
from danioflow.repertoire.constants import MIN_RECOVERY, RESAMPLE_COUNT
from danioflow.repertoire.derived_features import derive_features
from danioflow.repertoire.sample import Sample
from danioflow.repertoire.separation import merge_unseparated
from danioflow.repertoire.serialization import Cluster, Repertoire
from danioflow.repertoire.summary import RepertoireSummary
from danioflow.stats.seeds import create_rng

_DITHER_DRAWS = 20
_FOLD_COUNT, _MAX_RESAMPLE_ROWS = 3, 1500
_MIN_ANIMALS, _SEGMENT_COUNT = 6, 24  # with fewer animals, time segments are resampled
_MAX_RESAMPLED_CANDIDATES = 3  # for each number of separated clusters
_MIN_STABLE_FRACTION = 0.9  # of the clustered windows, that must be in stable clusters
_COLUMNS = [
    *("algorithm", "k", "apart", "agreement"),
    *("least_apartness", "joined_apartness", "stable", "least_recovery"),
]


class _Solution(NamedTuple):
    """A candidate's stable clusters. `candidate` is None if they are fewer than two."""

    score: tuple[int, bool]  # their count, and whether the unstable ones' windows become outliers
    candidate: Candidate | None
    labels: np.ndarray
    recovery: np.ndarray | None = None


def select_repertoire(
    moving: pd.DataFrame, sample: Sample, summary: RepertoireSummary, seed: int
) -> tuple[Repertoire, pd.DataFrame]:
    """Select among the candidates that were fitted to a `sample` of the `moving` windows.

    Return the repertoire, and the table of candidates.csv with the selected candidate first.
    """
    windows, rng = moving.iloc[sample.rows], create_rng(seed, "blur")
    dithered = np.array(
        [
            derive_features(windows, summary.window_s, summary.step_s, rng)
            for _ in range(_DITHER_DRAWS)
        ]
    )
    units, animals = pd.factorize(windows["individual"])
    if len(animals) < _MIN_ANIMALS:
        units = np.arange(len(units)) * _SEGMENT_COUNT // max(len(units), 1)
    with threadpool_limits(1):
        solution, rows = _search_candidates(sample, dithered, units, seed)
    algorithm, k = solution.candidate or (None, None)
    repertoire = Repertoire(
        unit=summary.unit,
        radius=summary.radius,
        threshold_radius=summary.threshold_radius,
        window_s=summary.window_s,
        step_s=summary.step_s,
        jitter=summary.jitter,
        algorithm=algorithm,
        k=k,
        fitted_windows=len(windows),
        resampled="animals" if len(animals) >= _MIN_ANIMALS else "stretches of time",
        clusters=tuple(_build_clusters(dithered[0], solution)) if len(windows) else (),
    )
    rows.sort(key=lambda row: (row["algorithm"], row["k"]) != solution.candidate)
    return repertoire, pd.DataFrame(rows, columns=_COLUMNS).astype({"stable": "Int64"})


def _search_candidates(
    sample: Sample, dithered: np.ndarray, units: np.ndarray, seed: int
) -> tuple[_Solution, list[dict[str, Any]]]:
    """Return the best solution, and a row of statistics for each candidate in search order.

    Resampling is expensive, so it is applied only to candidates that could improve the solution.
    """
    separated_labels, rows = {}, list[dict[str, Any]]()
    for (algorithm, k), initial_labels in sample.partitions.items():
        labels, min_score, max_merged_score = merge_unseparated(dithered, initial_labels, units)
        separated_labels[algorithm, k] = labels
        agreement = adjusted_rand_score(labels, initial_labels)
        values = algorithm, k, labels.max() + 1, agreement, min_score, max_merged_score
        rows.append(dict(zip(_COLUMNS, values, strict=False)))
    rows.sort(key=_get_priority, reverse=True)
    labels = np.zeros(len(units), int)  # the baseline is one cluster, without its outliers
    labels = merge_unseparated(dithered, labels, units).labels if len(labels) else labels
    best, attempts = _Solution((1, False), None, labels), Counter[int]()
    for row in rows:
        candidate, count = (row["algorithm"], row["k"]), row["apart"]
        attempts[count] += 1
        if (
            count > 1
            and (count, True) > best.score
            and attempts[count] <= _MAX_RESAMPLED_CANDIDATES
        ):
            labels = separated_labels[candidate]
            recovery = _compute_recovery(candidate, labels, sample.matrix, dithered, units, seed)
            row |= {"stable": sum(recovery >= MIN_RECOVERY), "least_recovery": recovery.min()}
            solution = _drop_unstable_clusters(candidate, labels, recovery, dithered[0])
            best = solution if solution.score > best.score else best
    return best, rows


def _get_priority(row: dict[str, Any]) -> tuple[int, float]:
    """Prefer more separated clusters, then labels that changed less, with a bonus for no merge."""
    return row["apart"], row["agreement"] + 0.1 * (row["k"] == row["apart"])


def _drop_unstable_clusters(
    candidate: Candidate, labels: np.ndarray, recovery: np.ndarray, features: np.ndarray
) -> _Solution:
    """Make outliers of the clusters with a low `recovery`, and score what remains."""
    stable = np.flatnonzero(recovery >= MIN_RECOVERY)
    is_unstable = (labels != OUTLIER_LABEL) & ~np.isin(labels, stable)
    if is_unstable.sum() > (1 - _MIN_STABLE_FRACTION) * np.sum(labels != OUTLIER_LABEL):
        return _Solution((0, False), None, labels)
    labels = np.where(is_unstable, OUTLIER_LABEL, labels)
    is_absorbed = ClusterModel.fit(features, labels).predict(features)[is_unstable] != OUTLIER_LABEL
    score = len(stable), bool(is_absorbed.sum() <= is_unstable.sum() / 2)
    return _Solution(score, candidate if len(stable) > 1 else None, labels, recovery[stable])


def _compute_recovery(
    candidate: Candidate,
    labels: np.ndarray,
    matrix: np.ndarray,
    dithered: np.ndarray,
    units: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Return each cluster's mean Jaccard index with its best match in resamples (Hennig 2007).

    Every animal is absent from exactly a third of the resamples, so a cluster that is specific to
    one animal cannot reach MIN_RECOVERY.
    """
    (algorithm, k), count = candidate, labels.max() + 1
    rng, totals, clusters = create_rng(seed, "resample"), np.zeros(count), np.arange(count)[:, None]
    for _ in range(RESAMPLE_COUNT // _FOLD_COUNT):
        folds = rng.permutation(units.max() + 1)[units] % _FOLD_COUNT
        for fold in range(_FOLD_COUNT):
            rows = np.sort(rng.permutation(np.flatnonzero(folds != fold))[:_MAX_RESAMPLE_ROWS])
            if partitions := CandidateFitter(matrix[rows], [k], seed).fit([algorithm]):
                refit = merge_unseparated(
                    dithered[:, rows], partitions[candidate], units[rows], count
                )
                predicted = ClusterModel.fit(dithered[0, rows], refit.labels).predict(dithered[0])
                totals += 1 - cdist(labels == clusters, predicted == clusters, "jaccard").min(1)
    return totals / RESAMPLE_COUNT


def _build_clusters(features: np.ndarray, solution: _Solution) -> Iterator[Cluster]:
    """Yield the clusters numbered by ascending speed, so that numbers persist across samples."""
    model = ClusterModel.fit(features, solution.labels)
    for number, index in enumerate(np.argsort(model.means[:, 0]), 1):
        weight, mean, covariance = (parameter[index].tolist() for parameter in model)
        recovery = None if solution.recovery is None else float(solution.recovery[index])
        yield Cluster(str(number), weight, tuple(mean), tuple(map(tuple, covariance)), recovery)
