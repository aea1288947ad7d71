"""Detection and measurement of shifts of the plate."""

import cv2
import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.plate.well_grid import WellGrid
from danioflow.tracking.transforms import RigidTransform, downsample_image
from danioflow.video.frames import get_padded_view

_MIN_SHIFT_PX = 0.3
_TILES_PER_SIDE = 11
_VOTING_TILES, _MIN_VOTE_FRACTION = 8, 0.7  # per side; of the tiles, to confirm a shift


class ChangeDetector:
    """Detects changes of illumination or position from a few hundred edge pixels of `image`.

    None is chosen where `mask`, which hides the larvae, is 0.
    """

    def __init__(self, image: np.ndarray, grid: WellGrid, mask: np.ndarray | None = None) -> None:
        left, top, width, height = _get_plate_bounds(grid, image.shape)
        crop = image[top : top + height, left : left + width]
        gradient_x, gradient_y = cv2.spatialGradient(crop)
        strength = cv2.add(
            cv2.convertScaleAbs(gradient_x, alpha=0.5), cv2.convertScaleAbs(gradient_y, alpha=0.5)
        )
        strength = _limit_to_periodic_edges(strength, grid)
        if mask is not None:
            strength = np.minimum(strength, mask[top : top + height, left : left + width])
        # In a plate, the wells' interiors are excluded too. A single well may fill the frame.
        for centre in grid.centres - complex(left, top) if len(grid.centres) > 1 else ():
            position = round(centre.real), round(centre.imag)
            cv2.circle(strength, position, round(0.9 * grid.radius_px), (0,), cv2.FILLED)
        y, x = _locate_tile_maxima(strength)
        # A pixel on either side of each edge distinguishes a change of illumination from a shift.
        normals = np.exp(1j * np.arctan2(gradient_y[y, x], gradient_x[y, x]))
        points = (x + 1j * y + normals * np.array([[-2], [0], [2]])).ravel()
        x = np.clip(np.rint(points.real), 0, width - 1).astype(int)
        y = np.clip(np.rint(points.imag), 0, height - 1).astype(int)
        self._pixels = np.column_stack([y + top, x + left]).astype(np.uint32)
        values, dx, dy = crop[y, x].astype(float), gradient_x[y, x] / 8, gradient_y[y, x] / 8
        rotation = (dy * (x - width / 2) - dx * (y - height / 2)) / (np.hypot(width, height) / 2)
        self._design = np.column_stack([values, np.ones_like(values), dx, dy, rotation])
        self._std = float(values.std())
        self._pseudoinverse = np.linalg.pinv(self._design).T.copy()

    def compare(self, image: np.ndarray) -> tuple[bool, bool]:
        """Return whether the illumination of `image` differs, and whether it may have moved."""
        gain, shift_px, residual = _fit_edge_pixels(
            get_padded_view(image), self._pixels, self._design, self._pseudoinverse
        )
        light_changed = abs(gain - 1) > 0.15
        # The linear model does not hold for a large shift, which instead gives a poor fit.
        fit_failed = gain < 0.1 or (light_changed and residual > 0.25 * gain * self._std)
        return light_changed, fit_failed or shift_px > 0.8 * _MIN_SHIFT_PX * max(gain, 0.5)


def _limit_to_periodic_edges(strength: np.ndarray, grid: WellGrid) -> np.ndarray:
    """Clip the edge `strength` to its value in an adjacent well.

    Otherwise a larva at the wall would be a stronger edge than the wall.
    """
    if len(grid.centres) == 1:
        return strength
    steps = np.diff(grid.centres)  # the median step is along a row
    x, y = (round(np.quantile(part, 0.5, method="lower")) for part in (steps.real, steps.imag))
    dilated = np.pad(cv2.dilate(strength, np.ones((3, 3), np.uint8)), [[abs(y)], [abs(x)]])
    before, after = (
        dilated[abs(y) + sign * y :, abs(x) + sign * x :][: len(strength), : strength.shape[1]]
        for sign in (-1, 1)
    )
    return np.minimum(strength, np.maximum(before, after))


def _locate_tile_maxima(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Divide `image` into tiles, and return the rows and the columns of their maxima."""
    height, width = (max(side // _TILES_PER_SIDE, 1) for side in image.shape)
    rows, columns = image.shape[0] // height, image.shape[1] // width
    tiles = image[: rows * height, : columns * width].reshape(rows, height, columns, width)
    y, x = np.divmod(tiles.transpose(0, 2, 1, 3).reshape(rows, columns, -1).argmax(2), width)
    return (y + np.arange(rows)[:, None] * height).ravel(), (x + np.arange(columns) * width).ravel()


@kernel
def _fit_edge_pixels(
    image: np.ndarray, pixels: np.ndarray, design: np.ndarray, pseudoinverse: np.ndarray
) -> tuple[float, float, float]:
    """Regress `image` at `pixels` on `design`; return gain, shift in px and mean absolute residual.

    Huber iterations limit the influence of larvae that cross some of the pixels.
    """
    observed = np.empty(len(pixels), np.uint8)
    for i in range(len(pixels)):  # a separate loop, so that the cache misses overlap
        observed[i] = image[pixels[i, 0], pixels[i, 1]]
    gain = offset = dx = dy = rotation = total = 0.0
    for limit in (255.0, 8.0, 4.0):
        d_gain = d_offset = d_x = d_y = d_rotation = total = 0.0
        for i in range(len(pixels)):
            fitted = gain * design[i, 0] + offset + dx * design[i, 2] + dy * design[i, 3]
            residual = observed[i] - fitted - rotation * design[i, 4]
            total += abs(residual)
            residual = min(max(residual, -limit), limit)
            d_gain += pseudoinverse[i, 0] * residual
            d_offset += pseudoinverse[i, 1] * residual
            d_x, d_y = d_x + pseudoinverse[i, 2] * residual, d_y + pseudoinverse[i, 3] * residual
            d_rotation += pseudoinverse[i, 4] * residual
        gain, offset = gain + d_gain, offset + d_offset
        dx, dy, rotation = dx + d_x, dy + d_y, rotation + d_rotation
        if abs(gain - 1) < 0.05 and np.hypot(dx, dy) + abs(rotation) < 0.4 * _MIN_SHIFT_PX:
            break
    return gain, np.hypot(dx, dy) + abs(rotation), total / len(pixels)


class PlateRegistration:
    """Measures the plate's rigid transform from the reference `image` to any other frame."""

    def __init__(self, image: np.ndarray, grid: WellGrid) -> None:
        self._centres, self._bounds = grid.centres, _get_plate_bounds(grid, image.shape)
        self._downsampling = max(round(max(self._bounds[2:]) / 320), 1)
        self._blur_size = round(3 * max(grid.pitch_px / self._downsampling / 8, 2)) | 1
        self._reference = self._extract_detail(image)

    def locate(
        self, image: np.ndarray, previous: RigidTransform, mask: np.ndarray | None = None
    ) -> RigidTransform | None:
        """Return the transform to `image`, or None if the plate is not visible.

        Pixels are ignored where `mask`, which hides the larvae, is 0. Return `previous` itself
        unless a well has moved by `_MIN_SHIFT_PX`, and most of the plate has moved with it.
        """
        detail, factor = self._extract_detail(image), self._downsampling
        if detail.std() < 0.05 * self._reference.std():
            return None
        if mask is not None:
            detail *= self._crop_plate(mask) == 255
        origin = complex(*self._bounds[:2]) + complex(0.5, 0.5) * (factor - 1)
        initial_shift = (previous.rotation * origin + previous.shift - origin) / factor
        unmoved = moved = RigidTransform(previous.rotation, initial_shift)
        min_correlation, best = 0.5, None
        for is_global_search in False, True:
            if is_global_search:
                peak, _ = cv2.phaseCorrelate(self._reference.copy(), detail.copy())
                initial_shift = complex(*peak)
            try:
                correlation, matrix = cv2.findTransformECC(
                    self._reference,
                    detail,
                    RigidTransform(previous.rotation, initial_shift).matrix.astype(np.float32),
                    cv2.MOTION_EUCLIDEAN,
                    (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4),
                )
            except cv2.error:  # no convergence
                continue
            if correlation > min_correlation:
                rotation, shift = complex(*matrix[:, 0]), complex(*matrix[:, 2])
                moved = RigidTransform(rotation, shift)
                best = RigidTransform(rotation, shift * factor + origin * (1 - rotation))
                # The wells are periodic, so a global match must be clearly better than a local one.
                min_correlation = correlation + 0.1
            if min_correlation > 0.95:
                break
        if best is None:
            return None
        shift_px = np.abs(best.apply(self._centres) - previous.apply(self._centres)).max()
        has_moved = shift_px >= _MIN_SHIFT_PX and self._is_better_fit(detail, moved, unmoved)
        return best if has_moved else previous

    def _is_better_fit(
        self, detail: np.ndarray, candidate: RigidTransform, previous: RigidTransform
    ) -> bool:
        """Return whether `candidate` aligns `detail` better than `previous` does in most tiles.

        An animal or a probe affects few tiles. Those with little structure are not counted.
        """

        def sum_tiles(image: np.ndarray) -> np.ndarray:
            return cv2.resize(image, (_VOTING_TILES,) * 2, interpolation=cv2.INTER_AREA).ravel()

        # Bicubic, since linear interpolation lowers the noise and so favours any subpixel shift.
        flags, energy = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC, sum_tiles(self._reference**2)
        new, old = (
            sum_tiles(aligned * self._reference) / np.sqrt(sum_tiles(aligned**2) + 1e-9)
            for aligned in (each.warp(detail, flags=flags) for each in (candidate, previous))
        )
        return bool((new > old)[energy >= np.median(energy)].mean() > _MIN_VOTE_FRACTION)

    def _crop_plate(self, image: np.ndarray) -> np.ndarray:
        left, top, width, height = self._bounds
        return downsample_image(image[top : top + height, left : left + width], self._downsampling)

    def _extract_detail(self, image: np.ndarray) -> np.ndarray:
        """Return the plate's region of `image`, downsampled and high-pass filtered.

        The amplitude is clipped, so that a dark larva does not outweigh faint walls.
        """
        small = self._crop_plate(image).astype(np.float32)
        detail = small - cv2.blur(small, (self._blur_size, self._blur_size))
        limit = max(2 * float(np.quantile(np.abs(detail[::3, ::3]), 0.95)), 2.0)
        return detail.clip(-limit, limit)


def _get_plate_bounds(grid: WellGrid, frame_shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """Return the left, top, width and height of the plate in px, clipped to the frame."""
    x, y, margin = grid.centres.real, grid.centres.imag, 0.55 * grid.pitch_px
    left, top = max(int(x.min() - margin), 0), max(int(y.min() - margin), 0)
    right = min(int(x.max() + margin), frame_shape[1])
    bottom = min(int(y.max() + margin), frame_shape[0])
    return left, top, right - left, bottom - top
