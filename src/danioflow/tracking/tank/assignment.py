"""Assignment of each frame's blobs to fish identities."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from danioflow.core.jit import kernel
from danioflow.tracking.tank.blobs import Blobs
from danioflow.tracking.tank.body import BodyModel
from danioflow.tracking.tank.kalman import (
    FISH,
    POSE,
    compute_heading_cost,
    compute_pose_cost,
    compute_step_cost,
    correct_state,
    measure_slip,
    predict_states,
    wrap_angle,
)
from danioflow.tracking.tank.splitting import split_blob

# Costs are negative log likelihoods.
_COVERAGE_REWARD = 22.0  # for explaining the blob area of one fish
_MISSING_COST = 7.0
_JUMP_COST = 18.0  # approximately the cap on a move's cost, so that a missing fish is recovered
_MIN_SWAP_COST = 3.0  # identities are uncertain if a swap costs less: odds of 20 to 1
# Appearance may overrule motion where a swap costs less. In a shared blob it always does, since a
# wrong fit can exchange two fish gradually.
_MAX_SWAP_COST, _MAX_SHARED_SWAP_COST = 10.0, 8.0
_FAR_BODY_LENGTHS = 6.0  # from a fish; beyond it, the turn and the slip to a blob are not computed

_MAX_SINGLE_AREA_RATIO = 1.35  # a blob this much larger than its fish holds something else too
_CENTROID_ERROR, _FITTED_ERROR = 0.01, 0.025  # the SD of a position, in body lengths


class IdentityTracker:
    """Maintains the identities of the `fish_count` fish in one compartment."""

    def __init__(self, fish_count: int, body: BodyModel) -> None:
        self._body, self._time_s = body, 0.0
        self._shoal = np.zeros(fish_count, FISH)
        self._shoal[["missed_count", "area", "contrast"]] = -1, body.area, body.contrast
        self._undetected = np.arange(fish_count)
        # Typical of zebrafish (see `predict_states`), and then adapted to the observed motion.
        self._process_noise = np.array([20 * body.length, 3.0, 0.3 * body.length])

    def assign_blobs(self, blobs: Blobs, time_s: float, detections: np.ndarray) -> None:
        """Fill `detections` with one DETECTION per fish from `blobs`; NaN for a missing fish."""
        dt_s, self._time_s = max(time_s - self._time_s, 1e-6), time_s
        state = self._shoal, *blobs, self._body, self._process_noise
        costs, slot_blobs = _predict_and_compute_costs(*state, dt_s)
        _apply_assignment(*state, slot_blobs[linear_sum_assignment(costs)[1]], detections)
        # New fish are numbered from the left, so that sheets remain valid after tracking again.
        if len(new := self._undetected) > 1:
            order = new[np.lexsort((detections["y"][new], detections["x"][new]))]
            self._shoal[new], detections[new] = self._shoal[order], detections[order]
            self._undetected = np.flatnonzero(self._shoal["missed_count"] < 0)


@kernel
def _predict_and_compute_costs(
    shoal: np.ndarray,
    table: np.ndarray,
    pixels: np.ndarray,
    body: BodyModel,
    process_noise: np.ndarray,
    dt_s: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Advance `shoal` by `dt_s`. Return the costs (fish × slots) and each slot's row in `table`.

    A blob has one slot per fish that it may hold. The first slots, of row -1, are for missing fish.
    """
    predict_states(shoal, dt_s, process_noise, _CENTROID_ERROR * body.length)
    slot_count = len(shoal)
    for blob in table:
        slot_count += _count_slots(blob, body, len(shoal))
    slot_blobs = np.full(slot_count, -1)
    costs = np.full((len(shoal), len(slot_blobs)), _MISSING_COST)
    move_costs, slot = np.empty(len(shoal)), len(shoal)
    for row, blob in enumerate(table):
        if not _count_slots(blob, body, len(shoal)):
            continue
        for i, fish in enumerate(shoal):
            # The longer a fish is missing, the less likely is any particular position.
            missing_cost = min(max(fish.missed_count - 1, 0), _MISSING_COST)
            move_costs[i] = _compute_move_cost(fish, blob, pixels, body) + missing_cost
        # A reflection or a shadow has less contrast than a fish.
        reward = _COVERAGE_REWARD * _clip_ramp(blob.contrast / body.min_contrast, 0.55, 0.8)
        capacity = blob.area / body.area  # in fish
        for rank in range(_count_slots(blob, body, len(shoal))):
            for i, fish in enumerate(shoal):
                if rank == 0:
                    costs[i, slot] = _compute_first_slot_cost(
                        fish, blob, body, move_costs[i], reward
                    )
                else:  # the last term prefers separate blobs for fish that are new
                    cost = move_costs[i] - reward * _clip_ramp(capacity, 0.15, 0.7)
                    costs[i, slot] = cost + rank * (fish.missed_count < 0)
            capacity -= 0.85 if rank else shoal[np.argmin(move_costs)].area / body.area
            slot_blobs[slot], slot = row, slot + 1
    return costs, slot_blobs


@kernel
def _count_slots(blob: np.record, body: BodyModel, fish_count: int) -> int:
    """Return the number of fish that `blob` may hold, out of `fish_count`."""
    if not 0.15 * body.min_area < blob.area < 1.5 * (fish_count + 1) * body.area:
        return 0
    return min(int(blob.area / body.area + 2.5), fish_count)


@kernel
def _compute_first_slot_cost(
    fish: np.record, blob: np.record, body: BodyModel, move_cost: float, reward: float
) -> float:
    """Return the cost of `fish` as the first in `blob`, which it may reach by a jump or a dart."""
    capped = min(move_cost, _JUMP_COST + move_cost / 20)
    cost = capped - reward * _clip_ramp(blob.area / body.min_area, 0.15, 0.7)
    return min(cost, _MISSING_COST - 1) if _is_motion_blur(blob, fish, body) else cost


@kernel
def _is_motion_blur(blob: np.record, fish: np.record, body: BodyModel) -> bool:
    """Return whether `blob` is elongated and points at `fish`, as the streak of a dart does."""
    if fish.missed_count or blob.length <= 1.1 * body.length:
        return False
    dx, dy = blob.x - fish.x, blob.y - fish.y
    lateral = abs(dy * np.cos(blob.heading) - dx * np.sin(blob.heading))
    return np.hypot(dx, dy) < 3 * blob.length and lateral < body.length / 2


@kernel
def _clip_ramp(value: float, low: float, high: float) -> float:
    """Map `value` linearly from 0 at `low` to 1 at `high`, clipped to that range."""
    return min(max((value - low) / (high - low), 0.0), 1.0)


@kernel
def _compute_move_cost(
    fish: np.record, blob: np.record, pixels: np.ndarray, body: BodyModel
) -> float:
    """Return the cost of moving `fish` to `blob`, or to the nearest pixel of a merged `blob`."""
    if fish.missed_count < 0:
        return _JUMP_COST
    distance = np.sqrt((blob.x - fish.x) ** 2 + (blob.y - fish.y) ** 2)
    if distance > max(blob.length + _FAR_BODY_LENGTHS * body.length, 30 * fish.step_sd):
        return 2 * compute_step_cost(fish, distance)  # the turn and the slip cost about as much
    if blob.area < _MAX_SINGLE_AREA_RATIO * fish.area or distance > blob.length + body.length:
        motion_cost = compute_step_cost(fish, distance) + _choose_heading(fish, blob, body)[0]
        return motion_cost + _compute_appearance_cost(fish, blob)
    min_squared = distance**2
    for pixel in pixels[blob.start : blob.stop]:
        min_squared = min(min_squared, (pixel.x - fish.x) ** 2 + (pixel.y - fish.y) ** 2)
    return 3.0 + compute_step_cost(fish, np.sqrt(min_squared))


@kernel
def _choose_heading(fish: np.record, blob: np.record, body: BodyModel) -> tuple[float, float]:
    """Return the cost of aligning `fish` with the axis of `blob`, and the resulting heading."""
    shape_cost = min(30 * blob.skew * body.skew, 6.0)  # of taking the thicker end for the tail
    forward = compute_heading_cost(fish, blob.x, blob.y, blob.heading)
    backward = compute_heading_cost(fish, blob.x, blob.y, blob.heading + np.pi) + shape_cost
    # A clear shape overrides the previous heading; otherwise a reversed heading would persist.
    is_reversed = backward < forward and shape_cost < 1.5
    return min(forward, backward), blob.heading + np.pi * is_reversed


@kernel
def _compute_appearance_cost(fish: np.record, blob: np.record) -> float:
    area_z = np.log(blob.area / fish.area) / 0.1
    contrast_z = np.log(blob.contrast / fish.contrast) / 0.06
    return min(fish.solo_count / 5, 1.0) * np.log1p((area_z**2 + contrast_z**2) / 2)


@kernel
def _apply_assignment(
    shoal: np.ndarray,
    table: np.ndarray,
    pixels: np.ndarray,
    body: BodyModel,
    process_noise: np.ndarray,
    assigned_rows: np.ndarray,
    detections: np.ndarray,
) -> None:
    """Fill `detections` and update `shoal`, given each fish's row in `table` (-1 if missing)."""
    for i, detection in enumerate(detections):
        detection.x = detection.y = detection.heading = np.nan
        detection.is_fitted = detection.is_uncertain = False
        detection.blob_row = assigned_rows[i]
        detection.swap_partner, detection.swap_cost = -1, _MAX_SWAP_COST
    _initialize_appearances(shoal, table, assigned_rows)
    poses = _estimate_poses(shoal, table, pixels, body, assigned_rows, detections)
    _resolve_swaps(shoal, assigned_rows, poses, detections, body)
    for i, fish in enumerate(shoal):
        if assigned_rows[i] < 0:
            fish.missed_count += fish.missed_count >= 0
            continue
        detection = detections[i]
        detection.x, detection.y, detection.heading = poses[i].x, poses[i].y, poses[i].heading
        has_jumped = _update_filter(fish, poses[i], detection.is_fitted, body, process_noise)
        detection.is_uncertain |= has_jumped and len(shoal) > 1


@kernel
def _initialize_appearances(
    shoal: np.ndarray, table: np.ndarray, assigned_rows: np.ndarray
) -> None:
    """If several new fish each have a separate blob, adopt its area and contrast."""
    is_new = len(shoal) > 1 and shoal[0].solo_count < 1
    if is_new and assigned_rows.min() >= 0 and np.bincount(assigned_rows).max() == 1:
        for i, row in enumerate(assigned_rows):
            shoal[i].area, shoal[i].contrast = table[row].area, table[row].contrast


@kernel
def _estimate_poses(
    shoal: np.ndarray,
    table: np.ndarray,
    pixels: np.ndarray,
    body: BodyModel,
    assigned_rows: np.ndarray,
    detections: np.ndarray,
) -> np.ndarray:
    """Return each fish's POSE within its blob, set `is_fitted`, and update the appearances."""
    poses = np.zeros(len(shoal), POSE)
    for row, blob in enumerate(table):
        members = np.flatnonzero(assigned_rows == row)
        if len(members) == 1 and blob.area < _MAX_SINGLE_AREA_RATIO * shoal[members[0]].area:
            pose, heading = poses[members[0]], _choose_heading(shoal[members[0]], blob, body)[1]
            pose.x, pose.y, pose.heading = blob.x, blob.y, heading
        elif len(members):
            for i, pose in enumerate(split_blob(blob, pixels, shoal[members], body)):
                poses[members[i]], detections[members[i]].is_fitted = pose, True
        if len(members) == 1:
            _update_appearance(shoal[members[0]], blob)
    return poses


@kernel
def _resolve_swaps(
    shoal: np.ndarray,
    assigned_rows: np.ndarray,
    poses: np.ndarray,
    detections: np.ndarray,
    body: BodyModel,
) -> None:
    """Swap two `poses` within a blob where that costs less, and record the plausible swaps.

    Pairs are marked uncertain where a swap is nearly as likely.
    """
    costs = np.zeros(len(shoal))
    for i, fish in enumerate(shoal):
        costs[i] = compute_pose_cost(fish, poses[i]) if assigned_rows[i] >= 0 else 0.0
    for a in range(len(shoal)):
        for b in range(a):
            row_a, row_b = assigned_rows[a], assigned_rows[b]
            if max(row_a, row_b) < 0 or min(shoal[a].missed_count, shoal[b].missed_count) < 0:
                continue
            cost = costs[a] + costs[b]
            limit = np.inf if row_a == row_b else cost + _MAX_SWAP_COST
            cost_a = _compute_bounded_cost(shoal[a], poses[b], limit) if row_b >= 0 else 0.0
            if cost_a > limit:
                continue
            limit -= cost_a
            cost_b = _compute_bounded_cost(shoal[b], poses[a], limit) if row_a >= 0 else 0.0
            swap_cost = abs(cost_a + cost_b - cost)
            is_ambiguous = swap_cost < _MIN_SWAP_COST and min(row_a, row_b) >= 0
            if row_a == row_b:
                if cost_a + cost_b < cost:
                    original = poses[a : a + 1].copy()  # a record is a view
                    poses[a], poses[b] = poses[b], original[0]
                    costs[a], costs[b] = cost_a, cost_b
                distance = np.hypot(poses[a].x - poses[b].x, poses[a].y - poses[b].y)
                is_ambiguous |= distance < body.width
                # The last term ranks the frames of a contact by the distance between the fish.
                swap_cost = min(swap_cost, _MAX_SHARED_SWAP_COST + min(distance / body.length, 1))
            for i, partner in (a, b), (b, a):
                detections[i].is_uncertain |= is_ambiguous
                if swap_cost < detections[i].swap_cost:
                    detections[i].swap_partner, detections[i].swap_cost = partner, swap_cost


@kernel
def _compute_bounded_cost(fish: np.record, pose: np.record, limit: float) -> float:
    """Return the cost of `pose` for `fish`, or infinity if its step alone exceeds `limit`."""
    distance = np.sqrt((pose.x - fish.x) ** 2 + (pose.y - fish.y) ** 2)
    return np.inf if compute_step_cost(fish, distance) > limit else compute_pose_cost(fish, pose)


@kernel
def _update_filter(
    fish: np.record, pose: np.record, is_fitted: bool, body: BodyModel, process_noise: np.ndarray
) -> bool:
    """Update `fish` and `process_noise` with `pose`. Return whether a jump restarted the filter."""
    error_px = (_FITTED_ERROR if is_fitted else _CENTROID_ERROR) * body.length
    distance = np.hypot(pose.x - fish.x, pose.y - fish.y)
    has_jumped = fish.missed_count >= 0 and distance > max(body.length, 8 * fish.step_sd)
    if has_jumped or fish.missed_count < 0:
        fish.x, fish.y, fish.vx, fish.vy = pose.x, pose.y, 0.0, 0.0
        fish.var_x, fish.cov_xv, fish.var_v = error_px**2, 0.0, (3 * body.length) ** 2
    else:
        correct_state(fish, pose.x, pose.y, error_px)
    if fish.missed_count == 0 and not is_fitted:
        turn = abs(wrap_angle(pose.heading - fish.heading))
        slip = measure_slip(fish, pose.x, pose.y, pose.heading)
        innovations = distance / 1.7 / fish.step_sd, turn / fish.turn_sd, slip / fish.slip_sd
        _adjust_process_noise(process_noise, innovations, body)
    fish.last_x, fish.last_y = pose.x, pose.y
    fish.heading, fish.bend, fish.missed_count = pose.heading, pose.bend, 0
    return has_jumped


@kernel
def _update_appearance(fish: np.record, blob: np.record) -> None:
    fish.solo_count += 1
    rate = 1 / min(fish.solo_count + 1, 40)
    fish.area *= min(max(blob.area / fish.area, 0.8), 1.25) ** rate
    fish.contrast += rate * (blob.contrast - fish.contrast)


@kernel
def _adjust_process_noise(
    process_noise: np.ndarray, innovations: tuple[float, float, float], body: BodyModel
) -> None:
    """Change each SD by 1%, towards a median of 0.45 for its standardized innovation."""
    for i, minimum in enumerate((5 * body.length, 1.0, 0.1 * body.length)):
        factor = 1.01 if innovations[i] > 0.45 else 1 / 1.01
        process_noise[i] = max(process_noise[i] * factor, minimum)
