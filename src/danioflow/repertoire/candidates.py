"""Fit candidates. A candidate is one clustering algorithm with one cluster count, k."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from danioflow.repertoire.clusterers.centroids import fit_kmeans, fit_som, fit_sota
from danioflow.repertoire.clusterers.diana import fit_diana
from danioflow.repertoire.clusterers.mixture import Mixture, fit_mixtures
from danioflow.repertoire.clusterers.pam import fit_pam
from danioflow.repertoire.clusterers.upgma import cut_linkage, fit_upgma
from danioflow.repertoire.distances import compute_distance_matrix
from danioflow.stats.seeds import create_rng

Candidate = tuple[str, int]
Partitions = dict[Candidate, np.ndarray]  # each row's cluster label, from 0 to k - 1


class CandidateFitter:
    """Clusters the rows of `matrix`, and caches the results that several algorithms need.

    Values of `ks` that exceed the distinct rows, or that leave every row alone, are skipped.
    """

    def __init__(self, matrix: np.ndarray, ks: Sequence[int], seed: int) -> None:
        self.matrix, self.seed = np.ascontiguousarray(matrix, float), seed
        max_k = min(len(np.unique(self.matrix, axis=0)), len(matrix) - 1)
        self.ks = [k for k in ks if k <= max_k]

    @cached_property
    def distances(self) -> np.ndarray:
        return compute_distance_matrix(self.matrix)

    @cached_property
    def linkage(self) -> np.ndarray:
        """The UPGMA tree, which also initialises k-means."""
        return fit_upgma(self.matrix) if len(self.matrix) > 1 else np.empty((0, 4))

    @cached_property
    def mixtures(self) -> dict[int, Mixture]:
        return fit_mixtures(self.matrix, self.ks) if self.ks else {}

    def fit(self, algorithms: Sequence[str]) -> Partitions:
        """Return the partitions of `algorithms` at each k, without those that cannot be fitted."""
        return {
            (algorithm, k): labels
            for algorithm in (algorithms if self.ks else ())
            for k, labels in self._fit_algorithm(algorithm).items()
        }

    def _fit_algorithm(self, algorithm: str) -> dict[int, np.ndarray]:
        match algorithm:
            case "kmeans":
                upgma_cuts = cut_linkage(self.linkage, self.ks)
                return {k: fit_kmeans(self.matrix, labels) for k, labels in upgma_cuts.items()}
            case "pam":
                return fit_pam(self.distances, self.ks)
            case "upgma":
                return cut_linkage(self.linkage, self.ks)
            case "diana":
                return fit_diana(self.distances, self.ks)
            case "som":
                return {
                    k: fit_som(self.matrix, k, create_rng(self.seed, "som", k)) for k in self.ks
                }
            case "sota":
                return fit_sota(self.matrix, self.ks)
        return {k: mixture.responsibilities.argmax(axis=0) for k, mixture in self.mixtures.items()}


def drop_incomplete_partitions(partitions: Partitions) -> Partitions:
    """Return the `partitions` in which none of the k clusters is empty."""
    return {
        (algorithm, k): labels
        for (algorithm, k), labels in partitions.items()
        if len(np.unique(labels)) == k
    }


def renumber_by_size(labels: np.ndarray) -> np.ndarray:
    """Return `labels` renumbered by descending cluster size."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
