"""Sparse algebra of random intercepts.

With Z the indicators of the levels, L their standard deviations and W the cells' weights, the
standardised intercepts u have the precision H = I + L Z'WZ L. The factor with the most levels is
the major factor, and the others are minor. The major block of H is diagonal and is eliminated
first, which leaves a small dense Schur complement.
"""

from collections.abc import Sequence

import numpy as np

from danioflow.core.errors import InputError

MAX_MINOR_LEVELS = 4_000
MAX_CROSSINGS = 30_000_000


class Intercepts:
    """The sparsity pattern of Z and H. All levels share one numbering, the major factor's first.

    An edge is a major and a minor level that occur together, and so a nonzero entry in the
    off-diagonal block of H. An edge matrix has that block's pattern, and is stored by edge.
    """

    def __init__(self, levels: Sequence[np.ndarray]) -> None:
        """`levels` has each cell's level code in every factor, the major factor first."""
        sizes = [int(codes.max()) + 1 for codes in levels]
        self.starts = np.cumsum([0, *sizes])  # each factor's first level
        self.factor = np.repeat(np.arange(len(sizes)), sizes)  # of each level
        self.cell_levels = np.array(levels) + self.starts[:-1, None]  # by factor and cell
        self.major_count, self.minor_count = sizes[0], sum(sizes[1:])
        minor = self.cell_levels[1:] - self.major_count
        # The flat index in the minor block, by two minor factors and cell.
        self.minor_entries = minor[:, None] * self.minor_count + minor[None, :]

        edges, cell_edges = np.unique(levels[0] * self.minor_count + minor, return_inverse=True)
        self.cell_edges = cell_edges.reshape(minor.shape)
        self.edge_major, self.edge_minor = np.divmod(edges, max(self.minor_count, 1))
        degrees = np.bincount(self.edge_major, minlength=self.major_count)
        pair_count, dense_size = int(degrees @ degrees), self.major_count * self.minor_count
        if self.minor_count > MAX_MINOR_LEVELS or min(pair_count, dense_size) > MAX_CROSSINGS:
            raise InputError(
                "the random factors are too large to fit: besides the largest "
                f"({self.major_count:,} levels) they have {self.minor_count:,} levels. The limits "
                f"are {MAX_MINOR_LEVELS:,} such levels and {MAX_CROSSINGS:,} crossings with the "
                "largest; remove a factor"
            )
        self._is_dense = dense_size <= pair_count
        if not self._is_dense:
            # Every ordered pair of edges with one major level, and its entry in the minor block.
            edge_degrees = degrees[self.edge_major]
            first_edges = (np.cumsum(degrees) - degrees)[self.edge_major]
            self._left = np.repeat(np.arange(len(edges)), edge_degrees)
            offsets = first_edges - np.cumsum(edge_degrees) + edge_degrees
            self._right = np.arange(pair_count) + offsets[self._left]
            self._pair_entries = (
                self.edge_minor[self._left] * self.minor_count + self.edge_minor[self._right]
            )

    def sum_by_level(self, cell_values: np.ndarray) -> np.ndarray:
        """Return Z' times `cell_values`."""
        return np.bincount(self.cell_levels.ravel(), np.tile(cell_values, len(self.cell_levels)))

    def sum_by_cell(self, level_values: np.ndarray) -> np.ndarray:
        """Return Z times `level_values`."""
        return level_values[self.cell_levels].sum(axis=0)

    def compute_cross_product(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return `left`' times `right` as a dense matrix, for two edge matrices."""
        if self._is_dense:
            return self._to_dense(left).T @ self._to_dense(right)
        products, size = left[self._left] * right[self._right], self.minor_count
        return np.bincount(self._pair_entries, products, size**2).reshape(size, size)

    def compute_edge_product(self, edge_matrix: np.ndarray, symmetric: np.ndarray) -> np.ndarray:
        """Return `edge_matrix` times the dense matrix `symmetric`, at the edges only."""
        if self._is_dense:
            return (self._to_dense(edge_matrix) @ symmetric)[self.edge_major, self.edge_minor]
        return np.bincount(
            self._left, edge_matrix[self._right] * symmetric.ravel()[self._pair_entries]
        )

    def _to_dense(self, edge_matrix: np.ndarray) -> np.ndarray:
        dense = np.zeros((self.major_count, self.minor_count))
        dense[self.edge_major, self.edge_minor] = edge_matrix
        return dense


class Precision:
    """The block factorisation of H, for the factors' `sds` and the cells' `weights`."""

    def __init__(self, z: Intercepts, sds: np.ndarray, weights: np.ndarray) -> None:
        self.intercepts, self.sds, self.weights = z, sds, weights
        self.diagonal = 1 + sds[0] ** 2 * np.bincount(z.cell_levels[0], weights)
        self.log_determinant = float(np.log(self.diagonal).sum())
        if not (size := z.minor_count):
            return
        products = np.outer(sds, sds)[:, :, None] * weights
        coupling = np.bincount(z.cell_edges.ravel(), products[0, 1:].ravel())
        self.multiplier = coupling / self.diagonal[z.edge_major]
        block = np.bincount(z.minor_entries.ravel(), products[1:, 1:].ravel(), size**2)
        block[:: size + 1] += 1
        schur = block.reshape(size, size) - z.compute_cross_product(coupling, self.multiplier)
        self.log_determinant += 2 * float(np.log(np.linalg.cholesky(schur).diagonal()).sum())
        self.schur_inverse = np.linalg.inv(schur)

    def solve(self, level_values: np.ndarray) -> np.ndarray:
        """Return the inverse of H times `level_values`."""
        z = self.intercepts
        if not z.minor_count:
            return level_values / self.diagonal
        major, minor = level_values[: z.major_count], level_values[z.major_count :]
        forward = np.bincount(z.edge_minor, self.multiplier * major[z.edge_major], z.minor_count)
        minor = self.schur_inverse @ (minor - forward)
        backward = np.bincount(z.edge_major, self.multiplier * minor[z.edge_minor], z.major_count)
        return np.concatenate([major / self.diagonal - backward, minor])

    def compute_cell_covariances(self) -> np.ndarray:
        """Return, by factor and cell, the standardised intercept's covariance with Z L u."""
        z = self.intercepts
        inverse = np.empty((len(self.sds), *z.cell_levels.shape))
        variances = 1 / self.diagonal
        if z.minor_count:
            covariances = -z.compute_edge_product(self.multiplier, self.schur_inverse)
            variances -= np.bincount(z.edge_major, covariances * self.multiplier, z.major_count)
            inverse[0, 1:] = inverse[1:, 0] = covariances[z.cell_edges]
            inverse[1:, 1:] = self.schur_inverse.ravel()[z.minor_entries]
        inverse[0, 0] = variances[z.cell_levels[0]]
        return self.sds @ inverse
