"""Splitting of a merged blob, by fitting one silhouette per fish from several initial poses."""

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.tank.body import CELLS_PER_LENGTH, BodyModel
from danioflow.tracking.tank.kalman import POSE, compute_pose_cost, wrap_angle
from danioflow.tracking.tank.silhouette import (
    COLUMN,
    COVERAGE,
    GRADIENT,
    LAYER_WIDTH,
    ROW,
    CellGrid,
    render_fish,
)

# A fit's error is the sum of squared coverage residuals per fish, in body areas. Its cost is
# logarithmic, so that motion has more weight where the silhouette fits poorly, as in a sharp turn.
_ERROR_WEIGHT, _ERROR_OFFSET = 8.0, 0.02
_GOOD_FIT_ERROR, _POOR_FIT_ERROR = 0.025, 0.1  # above each, more initial poses are tried
_BEND_SD, _MAX_BEND = 1.5, 4.5  # radians from head to tail
_MAX_RETRIED_FISH = 4  # per blob, so that the time is proportional to its number of fish


@kernel
def split_blob(
    blob: np.record, pixels: np.ndarray, shoal: np.ndarray, body: BodyModel
) -> np.ndarray:
    """Return the POSE of each FISH of `shoal`, which are the fish assigned to `blob`."""
    image, grid = _bin_coverage(blob, pixels, body.length)
    best = np.empty(len(shoal), POSE)
    for i, fish in enumerate(shoal):
        best[i].x, best[i].y, best[i].heading, best[i].bend = (
            fish.x,
            fish.y,
            fish.heading,
            fish.bend,
        )
        if fish.missed_count < 0 or not _is_near_blob(image, grid, fish, 0.4 * body.length):
            _reset_pose(best[: i + 1], i, shoal, image, grid, body)
    cost, error = _fit_poses(best, shoal, image, grid, body)
    retried = _select_unsupported_fish(best, shoal, image, grid, body)
    for attempt in range(4 * len(retried)):
        strategy, i = attempt // len(retried), retried[attempt % len(retried)]
        if error < _GOOD_FIT_ERROR or (strategy >= 2 and error <= _POOR_FIT_ERROR):
            break
        trial = best.copy()
        if strategy < 2:  # relocated, head first and then tail first
            _reset_pose(trial, i, shoal, image, grid, body)
            trial[i].heading += np.pi * strategy
        elif len(shoal) == 1 and not _is_near_blob(image, grid, shoal[i], 0.4 * body.length):
            continue  # the fish has darted, and would be fitted to empty water
        else:  # in a sharp turn, to each side
            side = 2 * strategy - 5
            trial[i].x, trial[i].y = shoal[i].x, shoal[i].y
            trial[i].heading, trial[i].bend = shoal[i].heading + 0.5 * side, 3.0 * side
        trial_cost, trial_error = _fit_poses(trial, shoal, image, grid, body)
        if trial_cost < cost:
            best, cost, error = trial, trial_cost, trial_error
    if len(shoal) == 1 and not _is_near_blob(image, grid, best[0], body.width / 2 + grid.cell_px):
        _reset_pose(best, 0, shoal, image, grid, body)  # the motion prior held it off the blob
    return best


@kernel
def _select_unsupported_fish(
    poses: np.ndarray, shoal: np.ndarray, image: np.ndarray, grid: CellGrid, body: BodyModel
) -> np.ndarray:
    """Return the indices of the `_MAX_RETRIED_FISH` `poses` that alone cover least of `image`."""
    indices = np.arange(min(len(poses), _MAX_RETRIED_FISH))
    if len(poses) == len(indices):
        return indices
    layers, uncovered = _allocate_layers(shoal, body), np.ones(image.shape)
    cell_counts, supports = np.zeros(len(poses), np.int64), np.zeros(len(poses))
    for i, pose in enumerate(poses):
        cell_counts[i] = render_fish(pose, shoal[i].area, grid, body, uncovered, layers[i])
    for i, fish in enumerate(shoal):
        for cell in layers[i][: cell_counts[i]]:
            row, column, coverage = int(cell[ROW]), int(cell[COLUMN]), cell[COVERAGE]
            visibility = uncovered[row, column] / (1 - coverage)
            supports[i] += coverage * visibility * image[row, column] / fish.area
    for rank in range(len(indices)):
        indices[rank] = np.argmin(supports)
        supports[indices[rank]] = np.inf
    return indices


@kernel
def _allocate_layers(shoal: np.ndarray, body: BodyModel) -> np.ndarray:
    """Return a layer per fish. A cell of the image is at least 2/3 as wide as the silhouette's."""
    max_area = body.area
    for fish in shoal:
        max_area = max(max_area, fish.area)
    return np.empty((len(shoal), int(3 * body.silhouette.size * max_area / body.area), LAYER_WIDTH))


@kernel
def _bin_coverage(
    blob: np.record, pixels: np.ndarray, body_length: float
) -> tuple[np.ndarray, CellGrid]:
    """Return the coverage of `blob` at about the silhouette's resolution, and that image's grid."""
    cell = max(1, round(body_length / CELLS_PER_LENGTH))
    left = top = 1 << 30
    right = bottom = 0
    for pixel in pixels[blob.start : blob.stop]:
        left, right = min(left, pixel.x), max(right, pixel.x)
        top, bottom = min(top, pixel.y), max(bottom, pixel.y)
    margin = int(0.4 * body_length) + 1  # so that a silhouette beyond the blob is penalized
    left, top = left - margin, top - margin
    image = np.zeros(((bottom + margin - top) // cell + 1, (right + margin - left) // cell + 1))
    for pixel in pixels[blob.start : blob.stop]:
        image[(pixel.y - top) // cell, (pixel.x - left) // cell] += pixel.coverage / cell**2
    return image, CellGrid(left + (cell - 1) / 2, top + (cell - 1) / 2, float(cell))


@kernel
def _is_near_blob(image: np.ndarray, grid: CellGrid, fish: np.record, max_px: float) -> bool:
    """Return whether a covered cell of `image` is within `max_px` of `fish`, a FISH or a POSE."""
    left, top, cell_px = grid
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            squared = (left + column * cell_px - fish.x) ** 2 + (top + row * cell_px - fish.y) ** 2
            if image[row, column] > 0 and squared < max_px**2:
                return True
    return False


@kernel
def _reset_pose(
    poses: np.ndarray,
    index: int,
    shoal: np.ndarray,
    image: np.ndarray,
    grid: CellGrid,
    body: BodyModel,
) -> None:
    """Align `poses[index]` with the largest part of `image` that the other `poses` do not cover."""
    (left, top, cell_px), pose = grid, poses[index]
    uncovered, layer = np.ones(image.shape), _allocate_layers(shoal, body)[0]
    for other in range(len(poses)):
        if other != index:
            render_fish(poses[other], shoal[other].area, grid, body, uncovered, layer)
    x, y, bandwidth = pose.x, pose.y, np.inf
    xx = xy = yy = 0.0
    for _ in range(4):  # mean shift, first over the entire blob and then over one body
        total = sum_x = sum_y = xx = xy = yy = 1e-9
        for row in range(image.shape[0]):
            for column in range(image.shape[1]):
                if image[row, column] > 0:
                    dx, dy = left + column * cell_px - x, top + row * cell_px - y
                    weight = (image[row, column] * uncovered[row, column]) ** 2
                    weight /= 1 + ((dx * dx + dy * dy) / bandwidth**2) ** 3
                    total, sum_x, sum_y = total + weight, sum_x + weight * dx, sum_y + weight * dy
                    xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
        x, y, bandwidth = x + sum_x / total, y + sum_y / total, 0.45 * body.length
    angle = np.arctan2(2 * xy, xx - yy) / 2
    pose.x, pose.y, pose.bend = x, y, 0.0
    pose.heading = angle + np.pi * (abs(wrap_angle(angle - shoal[index].heading)) > np.pi / 2)


@kernel
def _fit_poses(
    poses: np.ndarray, shoal: np.ndarray, image: np.ndarray, grid: CellGrid, body: BodyModel
) -> tuple[float, float]:
    """Refine `poses` in place by damped Gauss-Newton steps. Return their cost and their error."""
    cell_weight = grid.cell_px**2 / body.area / len(poses)
    layers = _allocate_layers(shoal, body)
    cell_counts, uncovered = np.zeros(len(poses), np.int64), np.empty(image.shape)
    trial, system = poses.copy(), np.empty((4, 5))
    best_cost = best_error = np.inf
    for _ in range(10):
        uncovered.fill(1.0)
        cost = error = 0.0
        for i, pose in enumerate(trial):
            cell_counts[i] = render_fish(pose, shoal[i].area, grid, body, uncovered, layers[i])
            cost += compute_pose_cost(shoal[i], pose) + (pose.bend / _BEND_SD) ** 2 / 2
        for row in range(image.shape[0]):
            for column in range(image.shape[1]):
                error += cell_weight * (image[row, column] - 1 + uncovered[row, column]) ** 2
        cost += _ERROR_WEIGHT * len(poses) * np.log(error + _ERROR_OFFSET)
        improvement = best_cost - cost
        if improvement > 0:
            best_cost, best_error = cost, error
            for i, pose in enumerate(trial):
                poses[i] = pose
        if improvement < 0.05:
            break
        weight = _ERROR_WEIGHT * len(poses) * cell_weight / (error + _ERROR_OFFSET)
        for i, pose in enumerate(trial):
            _build_normal_equations(system, layers[i][: cell_counts[i]], image, uncovered, weight)
            _add_motion_prior(system, pose, shoal[i], body.length)
            _solve_system(system)
            pose.x, pose.y = pose.x + system[0, 4], pose.y + system[1, 4]
            pose.heading += system[2, 4]
            pose.bend = min(max(pose.bend + system[3, 4], -_MAX_BEND), _MAX_BEND)
    return best_cost, best_error


@kernel
def _build_normal_equations(
    system: np.ndarray, layer: np.ndarray, image: np.ndarray, uncovered: np.ndarray, weight: float
) -> None:
    """Set the augmented 4 × 5 `system` for the pose of the fish that `layer` renders."""
    system.fill(0.0)
    for cell in range(len(layer)):
        row, column = int(layer[cell, ROW]), int(layer[cell, COLUMN])
        visibility = uncovered[row, column] / (1 - layer[cell, COVERAGE])  # given the other fish
        residual = image[row, column] - 1 + uncovered[row, column]
        for i in range(4):
            slope = 2 * weight * visibility * layer[cell, GRADIENT + i]
            system[i, 4] += slope * residual
            for j in range(4):
                system[i, j] += slope * visibility * layer[cell, GRADIENT + j]


@kernel
def _add_motion_prior(
    system: np.ndarray, pose: np.record, fish: np.record, body_length: float
) -> None:
    """Add damping, and the motion costs as reweighted quadratic penalties, to `system`."""
    dx, dy, turn = fish.x - pose.x, fish.y - pose.y, wrap_angle(fish.heading - pose.heading)
    has_prediction = fish.missed_count >= 0
    position_weight = has_prediction * 5 / (3 * fish.step_sd**2 + dx * dx + dy * dy)
    heading_weight = has_prediction * 4 / (3 * fish.turn_sd**2 + turn * turn)
    weights = position_weight, position_weight, heading_weight, 1 / _BEND_SD**2
    residuals = dx, dy, turn, -pose.bend
    damping = 30 / body_length**2, 30 / body_length**2, 3.0, 0.1
    for i in range(4):
        system[i, i] += weights[i] + damping[i]
        system[i, 4] += weights[i] * residuals[i]


@kernel
def _solve_system(system: np.ndarray) -> None:
    """Solve in place by Gauss-Jordan elimination, which for 4 unknowns is faster than LAPACK."""
    for i in range(4):
        for j in range(4, i - 1, -1):
            system[i, j] /= system[i, i]
        for other in range(4):
            if other != i:
                for j in range(4, i - 1, -1):
                    system[other, j] -= system[other, i] * system[i, j]
