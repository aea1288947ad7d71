"""The outlines of the tanks in a frame: the innermost circle or four lines around the fish.

From the side, the upper line is the water line. Points are x + iy.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from danioflow.tracking.tank.outlines import create_mask, is_circle
from danioflow.tracking.tank.settings import Outline, TankOutline
from danioflow.tracking.transforms import downsample_image

_MAX_SIDE_CELLS = 320  # of the downsampled image, whose pixels are the unit of lengths here
_MIN_GRADIENT, _MIN_GRADIENT_RATIO = 0.45, 3.0  # grey levels per cell, and the ratio to the median
_MIN_SUPPORT = 0.7  # the fraction of a wall's length that must be an edge
_MAX_OUTSIDE_FRACTION = 0.03  # of the positions, since a few may be reflections
_SLOPES = np.linspace(-0.14, 0.14, 29)  # of a straight wall against the frame's axes
_ANGLE_BINS = 72


class DetectedTank(NamedTuple):
    outline: TankOutline  # in px
    region: Outline  # the corners in px of its share of the frame
    fish_count: int


def detect_tanks(
    background: np.ndarray, positions: Sequence[np.ndarray], length_px: float
) -> list[DetectedTank]:
    """Return the tanks around `positions`, the fish of `length_px` in each sample, along rows.

    The list is empty unless every group of fish has a clear outline in `background`.
    """
    if not sum(map(len, positions)):
        return []
    finder = _WallFinder(background, positions, length_px)
    tanks = finder.find_tanks(np.arange(len(finder.points)), 0j, complex(*background.shape[::-1]))
    if len(tanks) < 2:
        return tanks
    corners = [np.array(tank.outline.corners) for tank in tanks]
    row_height = min(np.ptp(points[:, 1]) for points in corners)
    centres = np.array([points.mean(axis=0) for points in corners])
    rows = np.rint((centres[:, 1] - centres[:, 1].min()) / row_height)
    return [tanks[index] for index in np.lexsort((centres[:, 0], rows))]


class _WallFinder:
    def __init__(
        self, background: np.ndarray, positions: Sequence[np.ndarray], length_px: float
    ) -> None:
        self._cell_px = -(-max(background.shape) // _MAX_SIDE_CELLS)
        small = downsample_image(background, self._cell_px).astype(np.float32)
        gradient_y, gradient_x = np.gradient(cv2.GaussianBlur(small, (0, 0), 0.8))
        gradient = gradient_x + 1j * gradient_y
        self._length, self._sample_count = length_px / self._cell_px, len(positions)
        self.points = (np.concatenate(positions) + 0.5 + 0.5j) / self._cell_px - 0.5 - 0.5j
        self._samples = np.repeat(np.arange(len(positions)), list(map(len, positions)))
        magnitude = np.abs(gradient)
        texture = max(
            np.median(magnitude[::3, ::3]), np.median(_sample_image(magnitude, self.points)) / 2
        )
        self._edges = gradient * (magnitude > max(_MIN_GRADIENT, _MIN_GRADIENT_RATIO * texture))

    def find_tanks(self, indices: np.ndarray, low: complex, high: complex) -> list[DetectedTank]:
        """Return the tanks of the points at `indices`, within the corners `low` and `high` (px)."""
        if cut := self._find_cut(indices):
            axis, coordinate = cut
            is_before = (self.points[indices] / axis).real < coordinate
            cut_px = coordinate * self._cell_px
            first = self.find_tanks(
                indices[is_before], low, high + axis * (cut_px - (high / axis).real)
            )
            second = self.find_tanks(
                indices[~is_before], low + axis * (cut_px - (low / axis).real), high
            )
            if first and second and self._are_separate(first + second):
                return first + second
        points = self.points[indices]
        outlines = filter(
            None, (self._fit_circle(points, low, high), self._fit_quadrilateral(points))
        )
        if not (outline := min(outlines, key=lambda item: self._fill(item).sum(), default=None)):
            return []
        count = np.quantile(np.bincount(self._samples[indices]), 0.85, method="higher")
        return [DetectedTank(outline, ((low.real, low.imag), (high.real, high.imag)), int(count))]

    def _find_cut(self, indices: np.ndarray) -> tuple[complex, float] | None:
        """Return the axis and coordinate of a gap, with an edge in it, between lasting groups."""
        points, gaps = self.points[indices], []
        for axis in 1 + 0j, 1j:
            ordered = np.sort((points / axis).real)
            widths = np.diff(ordered)
            wide = np.flatnonzero(widths > self._length / 2)
            gaps += [(widths[i], axis, ordered[i] + widths[i] / 2) for i in wide]
        for _, axis, coordinate in sorted(gaps, key=lambda gap: -gap[0]):
            is_before = (points / axis).real < coordinate
            sides = is_before, ~is_before
            if (
                min(len(set(self._samples[indices[side]])) for side in sides)
                < 0.4 * self._sample_count
            ):
                continue
            offsets = points[is_before, None] - points[~is_before]
            start, _ = index = np.unravel_index(np.abs(offsets).argmin(), offsets.shape)
            path = points[is_before][start] - offsets[index] * np.linspace(0, 1, _MAX_SIDE_CELLS)
            if _sample_image(self._edges, path).any():
                return axis, coordinate
        return None

    def _are_separate(self, tanks: list[DetectedTank]) -> bool:
        """Return whether `tanks` are disjoint, and some fish moves enough to be held by a wall."""
        masks = np.array([self._fill(tank.outline) for tank in tanks])
        groups = [self.points[_sample_image(mask, self.points)] for mask in masks]
        is_roaming = any(
            len(group) and np.std(group) > 0.12 * np.sqrt(mask.sum())
            for group, mask in zip(groups, masks, strict=True)
        )
        return is_roaming and (masks.sum(axis=0) > 1).sum() < 0.01 * masks.sum(axis=(1, 2)).min()

    def _fill(self, outline: TankOutline) -> np.ndarray:
        corners = tuple((x / self._cell_px, y / self._cell_px) for x, y in outline.corners)
        return create_mask(corners, self._edges.shape, is_circle(outline))

    def _create_outline(self, corners: Sequence[complex], is_round: bool) -> TankOutline:
        points = (np.array(corners) + 0.5 + 0.5j) * self._cell_px - 0.5 - 0.5j
        pairs = tuple((round(point.real, 1), round(point.imag, 1)) for point in points.tolist())
        return TankOutline(pairs, shape="circle" if is_round else "polygon")

    def _fit_circle(self, points: np.ndarray, low: complex, high: complex) -> TankOutline | None:
        """Return the smallest circle of edges around `points`, by a Hough transform.

        Only the edges within the corners `low` and `high` (px) vote for its centre.
        """
        rows, columns = np.nonzero(self._edges)
        if len(rows) < _ANGLE_BINS:
            return None
        edges, normals = columns + 1j * rows, np.sign(self._edges[rows, columns])
        relative, (height, width) = edges * self._cell_px - low, self._edges.shape
        size = high - low
        is_voter = (np.minimum(relative.real, relative.imag) >= 0) & (relative.real < size.real)
        voters = np.flatnonzero(is_voter & (relative.imag < size.imag))
        voters = voters[:: len(voters) // 1500 + 1]
        # Each edge votes for the centres along its normal.
        max_radius = 0.7 * max(size.real, size.imag) / self._cell_px
        distances = np.arange(-max_radius, max_radius, 2)
        centres = edges[voters, None] + normals[voters, None] * distances
        reach = np.quantile(np.abs(points - points.mean()), 0.9)
        is_valid = np.abs(centres - points.mean()) + reach / 2 < np.abs(distances)
        x, y = (
            (centres[is_valid].real + 0.5).astype(int),
            (centres[is_valid].imag + 0.5).astype(int),
        )
        is_inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        votes = np.bincount((y * width + x)[is_inside], minlength=height * width)
        density = cv2.GaussianBlur(votes.reshape(height, width).astype(np.float32), (0, 0), 2)
        centre = complex(*cv2.minMaxLoc(density)[3])
        if not (radius := self._find_radius(centre, edges, normals, points)):
            return None
        is_near = np.abs(np.abs(edges - centre) - radius) < 4 + 0.05 * radius
        for _ in range(2):  # the centre that the normals of the wall point at, by least squares
            is_radial = is_near & (np.abs((normals / np.sign(edges - centre)).real) > 0.97)
            tangents = 1j * normals[is_radial]
            design = np.column_stack([tangents.real, tangents.imag])
            centre = complex(*np.linalg.lstsq(design, (edges[is_radial] / tangents).real)[0])
        radius = self._find_radius(centre, edges, normals, points) or radius
        for tolerance in 3, 2:  # a least-squares circle through the edges near the current one
            offsets = edges - centre
            is_near = np.abs(np.abs(offsets) - radius) < tolerance * (0.5 + 0.008 * radius)
            is_near &= np.abs((normals / np.sign(offsets)).real) > 0.9
            directions = np.sign(offsets[is_near])
            design = np.column_stack([directions.real, directions.imag, np.ones(len(directions))])
            dx, dy, radius = np.linalg.lstsq(design, np.abs(offsets[is_near]))[0]
            centre += complex(dx, dy)
        return self._create_outline([centre + side * radius * (1 + 1j) for side in (-1, 1)], True)

    def _find_radius(
        self, centre: complex, edges: np.ndarray, normals: np.ndarray, points: np.ndarray
    ) -> float | None:
        """Return the smallest radius around `centre` that has edges and encloses `points`."""
        offsets = edges - centre + 1e-9
        offsets = offsets[np.abs((normals / np.sign(offsets)).real) > 0.95]
        radii = 1.01 ** np.arange(700)  # so that the tolerance is relative
        polar = np.zeros((len(radii), _ANGLE_BINS), np.uint8)
        angle_bins = np.rint(np.angle(offsets) / (2 * np.pi) * _ANGLE_BINS).astype(int)
        polar[radii.searchsorted(np.abs(offsets)), angle_bins] = 1
        edge_counts = cv2.dilate(polar, np.ones((5, 1), np.uint8)).sum(axis=1)
        ring = centre + radii[:, None] * np.exp(2j * np.pi * np.arange(_ANGLE_BINS) / _ANGLE_BINS)
        height, width = self._edges.shape
        is_visible = (
            (ring.real > 1) & (ring.real < width - 2) & (ring.imag > 1) & (ring.imag < height - 2)
        )
        support = edge_counts / np.maximum(is_visible.sum(axis=1), 0.8 * _ANGLE_BINS)
        min_radius = max(
            np.quantile(np.abs(points - centre), 1 - _MAX_OUTSIDE_FRACTION), 0.7 * self._length, 8
        )
        support *= radii > min_radius
        if not len(supported := np.flatnonzero(support > _MIN_SUPPORT)):
            return None
        return float(radii[supported[0] + support[supported[0] :][:5].argmax()])

    def _fit_quadrilateral(self, points: np.ndarray) -> TankOutline | None:
        """Return the innermost straight edges on the four sides of `points`.

        Each side must span the distance between its neighbours, so the fit is iterated.
        """
        centre, (height, width) = np.mean(points), self._edges.shape
        # In the order top, left, bottom, right, as seen when that side is turned to the top.
        views = [
            (self._edges, points),
            (1j * self._edges.T.conj(), 1j * points.conj()),
            (self._edges[::-1], points.conj() + 1j * (height - 1)),
            (1j * self._edges.T.conj()[::-1], (1j * points.conj()).conj() + 1j * (width - 1)),
        ]
        strengths = [
            np.abs(edges.imag) * (np.abs(edges.imag) > 2 * np.abs(edges.real)) for edges, _ in views
        ]
        spans = [
            np.quantile(np.append(values, middle + self._length * np.array([-1, 1])), [0, 1])
            for values, middle in ((points.real, centre.real), (points.imag, centre.imag))
        ]
        for _ in range(3):
            previous_spans = spans
            lines = [
                _fit_upper_line(strengths[side], views[side][1], spans[side % 2], self._length)
                for side in range(4)
            ]
            corners = _intersect_sides([line or (0.0, 0.0) for line in lines], width, height)
            x, y = np.sort(corners.real), np.sort(corners.imag)
            if lines[0] and np.ptp(y[1:3]) < min(1.5 * self._length, np.ptp(x) / 6):
                # From the side, fish at the bottom are between the floor's front and back edges.
                above = np.real(corners[:2]) + 1j * (np.imag(corners[:2]) - 2 * self._length)
                lines[0] = _fit_upper_line(strengths[0], above, spans[0], self._length) or lines[0]
                corners = _intersect_sides([line or (0.0, 0.0) for line in lines], width, height)
                x, y = np.sort(corners.real), np.sort(corners.imag)
            spans = [values[1:3] + np.array([0.1, -0.1]) * np.ptp(values[1:3]) for values in (x, y)]
            if np.allclose(spans, previous_spans, atol=0.1 * min(map(np.ptp, spans))):
                break
        # A side outside the frame is the frame's border, if the fish reach that.
        is_known = [
            line or view[1].imag.min() < self._length
            for line, view in zip(lines, views, strict=True)
        ]
        if not all(is_known) or lines.count(None) > 2 or min(map(np.ptp, spans)) < self._length / 2:
            return None
        return self._create_outline(corners.tolist(), False)


def _fit_upper_line(
    strength: np.ndarray, points: np.ndarray, span: np.ndarray, length: float
) -> tuple[float, float] | None:
    """Return the intercept and slope of the lowest line of edges above `points`, over `span`."""
    height, width = strength.shape
    columns = np.linspace(span[0], span[1], 40).clip(0, width - 1).astype(int)
    middle = columns.mean()
    shifts = np.rint(_SLOPES[:, None] * (columns - middle)).astype(int)
    # The centroid of a fish at a wall can be slightly beyond the wall's inner edge.
    heights = np.sort(points.imag - _SLOPES[:, None] * (points.real - middle))
    limits = heights[:, round(_MAX_OUTSIDE_FRACTION * (len(points) - 1))] + 0.05 * length
    if (row_count := min(int(limits.max()) + 1, height)) < 1:
        return None
    margin = np.abs(shifts).max()
    padded = np.pad(np.sqrt(strength[:, columns].T), ((0, 0), (margin, margin)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, row_count, axis=1)
    values = windows[np.arange(len(columns)), shifts + margin]  # slopes × columns × rows
    is_supported = (values > 0).sum(axis=1, dtype=np.uint8) > _MIN_SUPPORT * len(columns)
    is_supported &= np.arange(row_count) < limits[:, None]
    if not is_supported.any():
        return None
    depth = max(round(0.15 * length), 3)  # of a wall, in which the strongest line is chosen
    is_supported[:, : max(np.flatnonzero(is_supported.any(axis=0))[-1] - depth, 0)] = False
    scores = is_supported * values.sum(axis=1)
    index, row = np.unravel_index(scores.argmax(), scores.shape)
    return float(row - _SLOPES[index] * middle), float(_SLOPES[index])


def _intersect_sides(lines: list[tuple[float, float]], width: int, height: int) -> np.ndarray:
    """Return the corners of `lines`, each an intercept and a slope measured from its own border."""
    top, left = lines[:2]
    bottom, right = (
        (size - 1 - a, -b) for size, (a, b) in zip((height, width), lines[2:], strict=True)
    )
    corners = []
    for (y0, dy), (x0, dx) in (top, left), (top, right), (bottom, right), (bottom, left):
        x = (x0 + dx * y0) / (1 - dx * dy)
        corners.append(complex(x, y0 + dy * x))
    return np.array(corners)


def _sample_image(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    rows, columns = np.rint(points.imag).astype(int), np.rint(points.real).astype(int)
    return image[rows.clip(0, len(image) - 1), columns.clip(0, image.shape[1] - 1)]


class OutlineMonitor:
    """Checks a detected `outline` against all positions of its fish, which are `length_px` long."""

    def __init__(self, outline: TankOutline, shape: tuple[int, ...], length_px: float) -> None:
        size = 2 * round(length_px / 4) + 1
        mask = create_mask(outline.corners, shape, is_circle(outline)).view(np.uint8)
        self.outline, self.mask = outline, cv2.dilate(mask, np.ones((size, size), np.uint8)) > 0
        self._inside_count = self._position_count = 0

    def add_positions(self, points: np.ndarray) -> None:
        points = points[np.isfinite(points)]
        self._inside_count += int(_sample_image(self.mask, points).sum())
        self._position_count += len(points)

    @property
    def is_confirmed(self) -> bool:
        return self._inside_count >= (1 - _MAX_OUTSIDE_FRACTION) * self._position_count
