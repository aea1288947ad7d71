"""The 14 forms of a mixture's covariances (Celeux and Govaert 1995), named as in mclust.

The three letters are volume, shape and orientation: Equal in all components, Variable, or that of
the Identity matrix.
"""

import numpy as np

FORMS = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE"),
    *("VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
_MIN_SUM_OF_SQUARES = 1e-300  # keeps logarithms finite


def count_free_parameters(form: str, k: int, dimensions: int) -> int:
    """Return the number of free weights, means and covariance terms of `k` components."""
    sizes = 1, dimensions - 1, dimensions * (dimensions - 1) // 2
    copies = {"I": 0, "E": 1, "V": k}
    covariance_terms = sum(copies[letter] * size for letter, size in zip(form, sizes, strict=True))
    return k - 1 + k * dimensions + covariance_terms


def estimate_covariances(
    form: str,
    scatters: np.ndarray,
    sizes: np.ndarray,
    previous: tuple[np.ndarray, np.ndarray] | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the principal axes (as columns), and each component's variances along them.

    `scatters` and `sizes` hold each component's scatter matrix and total responsibility. A form
    with no closed solution takes one ascent step from the `previous` result, which suffices for EM.
    """
    volumes = np.ones(len(sizes)) if previous is None else previous[1].sum(axis=1)
    if form[2] == "V":
        sums_of_squares, axes = np.linalg.eigh(scatters)
    elif form[2] == "I":
        sums_of_squares, axes = scatters.diagonal(axis1=1, axis2=2), np.eye(scatters.shape[1])
    else:
        if form[1] == "E" or previous is None:
            axes = np.linalg.eigh((scatters / volumes[:, None, None]).sum(axis=0))[1]
        else:
            axes = _rotate_common_axes(scatters, *previous)
        sums_of_squares = (scatters @ axes * axes).sum(axis=1)
    sums_of_squares = np.maximum(sums_of_squares, _MIN_SUM_OF_SQUARES)
    return axes, _estimate_variances(form[:2], sums_of_squares, sizes[:, None], volumes[:, None])


def _estimate_variances(
    constraint: str, sums: np.ndarray, sizes: np.ndarray, volumes: np.ndarray
) -> np.ndarray:
    """Convert `sums` of squares (component by axis) to variances of a given volume and shape."""
    if constraint[1] == "I":
        sums = sums.mean(axis=1, keepdims=True).repeat(sums.shape[1], axis=1)
    if constraint in ("VV", "VI"):
        return sums / sizes
    if constraint == "EV":
        volumes = np.exp(np.log(sums).mean(axis=1, keepdims=True))
        return sums / volumes * (volumes.sum() / sizes.sum())
    if constraint == "VE":
        shape = (sums / volumes).sum(axis=0)
        return shape * (sums / shape).mean(axis=1, keepdims=True) / sizes
    return (sums.sum(axis=0, keepdims=True) / sizes.sum()).repeat(len(sizes), axis=0)


def _rotate_common_axes(
    scatters: np.ndarray, axes: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Rotate each pair of `axes` by its optimal angle, backtracking until the loss decreases."""
    projected, weights = axes.T @ scatters @ axes, 1 / variances
    diagonals = projected.diagonal(axis1=1, axis2=2)
    differences = weights[:, :, None] - weights[:, None]
    curvature = (differences * (diagonals[:, None] - diagonals[:, :, None])).sum(axis=0)
    angles = np.triu(np.arctan2(2 * (differences * projected).sum(axis=0), curvature), 1) / 2
    identity, loss = np.eye(len(axes)), (diagonals * weights).sum()
    for step_size in (1 / 2, 1 / 4, 1 / 16):
        skew = (angles - angles.T) * step_size
        rotation = np.linalg.solve(identity - skew, identity + skew)  # the Cayley transform
        if ((projected @ rotation * rotation).sum(axis=1) * weights).sum() < loss:
            return axes @ rotation
    return axes
