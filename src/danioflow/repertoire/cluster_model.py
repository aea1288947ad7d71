"""A classifier that models each cluster as a multivariate Student-t distribution.

scikit-learn's classifiers have neither these heavy tails nor an outlier class. Saved repertoires
store this model's parameters, so it must keep labelling windows as it does.
"""

from typing import NamedTuple

import numpy as np

OUTLIER_LABEL = -1
_OUTLIER_DISTANCE = 6.0  # the Mahalanobis distance, in SDs
_DEGREES_OF_FREEDOM = 8.0  # heavy tails, since clusters are skewed
_PRIOR_ROWS, _PRIOR_SD = 3.0, 0.2  # keep a small cluster's covariance from becoming singular


class ClusterModel(NamedTuple):
    """Each cluster's weight, mean and covariance in the derived features."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray) -> ClusterModel:
        """Return a component for each distinct value in `labels` but OUTLIER_LABEL, ascending."""
        values, sizes = np.unique(labels[labels != OUTLIER_LABEL], return_counts=True)
        clusters = [features[labels == label] for label in values]
        means = np.array([rows.mean(axis=0) for rows in clusters])
        prior = _PRIOR_ROWS * _PRIOR_SD**2 * np.eye(features.shape[1])
        covariances = [
            ((rows - mean).T @ (rows - mean) + prior) / (len(rows) + _PRIOR_ROWS)
            for rows, mean in zip(clusters, means, strict=True)
        ]
        return cls(sizes / sizes.sum(), means, np.array(covariances))

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Return each row's most probable component, or OUTLIER_LABEL if it is far from all."""
        factors, columns = np.linalg.cholesky(self.covariances), np.ascontiguousarray(features.T)
        squared_distances = np.array(
            [
                np.square(whitening @ (columns - mean[:, None])).sum(axis=0)
                for whitening, mean in zip(np.linalg.inv(factors), self.means, strict=True)
            ]
        )
        offsets = np.log(self.weights) - np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        power = (_DEGREES_OF_FREEDOM + features.shape[1]) / 2
        log_densities = offsets[:, None] - power * np.log1p(squared_distances / _DEGREES_OF_FREEDOM)
        is_outlier = squared_distances.min(axis=0) > _OUTLIER_DISTANCE**2
        return np.where(is_outlier, OUTLIER_LABEL, log_densities.argmax(axis=0))
