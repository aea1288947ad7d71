"""A fitted binomial mixed model, from either engine."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

TOLERANCE = 1e-6  # a component of smaller relative size is rounding error


@dataclass(frozen=True, eq=False)
class GlmmFit:
    """A fitted model, on the scale of log odds.

    What the data cannot determine (under separation, or everything if the fit did not converge)
    has an infinite standard error, and `notes` says why. Such a coefficient is only a placeholder
    that makes `design @ coefficients` predict the observed zeros and ones. Its variance in
    `covariance` is infinite too, so combine coefficients with `contrast`.
    """

    coefficients: pd.Series
    variances: dict[str, float]
    modes: dict[str, pd.Series] = field(repr=False)  # each factor's conditional modes, by level
    loglik: float
    converged: bool
    notes: tuple[str, ...]
    # Both have one row a coefficient: a square root of the determined part of the covariance,
    # and the directions in which the coefficients are not determined.
    covariance_root: np.ndarray = field(repr=False)
    undetermined: np.ndarray = field(repr=False)

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance of the coefficients, labelled by term."""
        names = self.coefficients.index
        return pd.DataFrame(self.contrast(np.eye(len(names)))[1], index=names, columns=names)

    @property
    def standard_errors(self) -> pd.Series:
        """The standard errors of the coefficients, in log odds."""
        return pd.Series(np.sqrt(np.diag(self.covariance)), index=self.coefficients.index)

    def contrast(self, weights: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the estimates and covariance of `weights @ coefficients`, in log odds.

        An undetermined sum has infinite variance and NaN covariances. A sum can be determined
        although its terms are not, as is B minus C when the reference group A never moves.
        """
        rows = np.atleast_2d(np.asarray(weights, dtype=float))
        root = rows @ self.covariance_root
        undetermined_norms = np.linalg.norm(rows @ self.undetermined, axis=1)
        undetermined_rows = np.flatnonzero(
            undetermined_norms > TOLERANCE * np.linalg.norm(root, axis=1)
        )
        covariance = root @ root.T
        covariance[undetermined_rows, :] = covariance[:, undetermined_rows] = np.nan
        covariance[undetermined_rows, undetermined_rows] = np.inf
        return rows @ self.coefficients.to_numpy(), covariance
