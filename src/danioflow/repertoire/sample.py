"""The random sample of moving windows on which the candidates are fitted."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from danioflow.repertoire.candidates import CandidateFitter, Partitions, drop_incomplete_partitions
from danioflow.repertoire.constants import ALGORITHMS, CLUSTER_COUNTS
from danioflow.repertoire.derived_features import standardize_features
from danioflow.stats.seeds import create_rng


class Sample(NamedTuple):
    """The sampled windows, with every candidate's labels. It is stored as an .npz file."""

    rows: np.ndarray  # indices into the moving windows
    matrix: np.ndarray  # their standardised features
    linkage: np.ndarray  # the UPGMA tree
    partitions: Partitions

    def write(self, path: str | Path) -> None:
        arrays = {f"{name} {k}": labels for (name, k), labels in self.partitions.items()}
        arrays = {"rows": self.rows, "matrix": self.matrix, "linkage": self.linkage} | arrays
        np.savez(path, allow_pickle=False, **arrays)

    @classmethod
    def read(cls, path: str | Path) -> Sample:
        with np.load(path) as file:
            keys = [name.split() for name in file.files if " " in name]
            partitions = {(name, int(k)): file[f"{name} {k}"] for name, k in keys}
            return cls(file["rows"], file["matrix"], file["linkage"], partitions)


def fit_candidates(
    moving: pd.DataFrame, max_windows: int, seed: int
) -> tuple[Sample, pd.DataFrame]:
    """Fit all 49 candidates to at most `max_windows` of the `moving` windows.

    Return the sample, and a table of the mixtures' covariance forms and BIC.
    """
    rows = np.sort(create_rng(seed, "sample").permutation(len(moving))[:max_windows])
    fitter = CandidateFitter(standardize_features(moving)[rows], CLUSTER_COUNTS, seed)
    with threadpool_limits(1):
        partitions = drop_incomplete_partitions(fitter.fit(list(ALGORITHMS)))
    fits = [(k, fit.form, fit.loglik, fit.bic) for k, fit in fitter.mixtures.items()]
    mixtures = pd.DataFrame(fits, columns=["k", "form", "loglik", "bic"])
    return Sample(rows, fitter.matrix, fitter.linkage, partitions), mixtures
