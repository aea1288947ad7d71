"""The motion model of a fish: a constant-velocity Kalman filter (Butail et al. 2014).

Costs are negative log likelihoods. Fish dart, so the errors are Student's t with 3 degrees of
freedom. Slip is the component of a step that is perpendicular to the heading.
"""

import numpy as np

from danioflow.core.jit import kernel

FISH = np.dtype(
    [
        *[(name, "f8") for name in ("x", "y", "vx", "vy")],  # the filter's state, in px and px/s
        *[(name, "f8") for name in ("var_x", "cov_xv", "var_v")],  # equal along both axes
        *[(name, "f8") for name in ("last_x", "last_y", "heading", "bend")],  # the last POSE
        *[(name, "f8") for name in ("area", "contrast")],  # running means of its blobs
        ("solo_count", "f8"),  # frames with a blob to itself, which those means are based on
        *[(name, "f8") for name in ("step_sd", "turn_sd", "slip_sd")],  # of the next innovation
        ("missed_count", "i8"),  # frames since the last detection; -1 before the first
    ]
)
# `heading` is in radians, and `bend` is the change of direction from tail to head.
POSE = np.dtype([(name, "f8") for name in ("x", "y", "heading", "bend")])


@kernel
def predict_states(
    shoal: np.ndarray, dt_s: float, process_noise: np.ndarray, error_px: float
) -> None:
    """Advance each FISH of `shoal` by `dt_s`, for a measurement error of SD `error_px`.

    `process_noise` holds the SDs of acceleration (px/s²), turning (radians/s) and slip (px/s).
    """
    acceleration_sd, turn_rate_sd, slip_rate_sd = process_noise
    added_variance = (acceleration_sd * dt_s) ** 2
    for fish in shoal:
        if fish.missed_count > 0:  # the velocity of a missing fish decays
            fish.vx, fish.vy = 0.7 * fish.vx, 0.7 * fish.vy
        fish.x, fish.y = fish.x + fish.vx * dt_s, fish.y + fish.vy * dt_s
        fish.var_v += added_variance
        fish.var_x += dt_s * (2 * fish.cov_xv + dt_s * fish.var_v)
        fish.cov_xv += dt_s * fish.var_v
        fish.step_sd = np.sqrt(fish.var_x + error_px**2)
        fish.slip_sd = error_px + slip_rate_sd * dt_s * (1 + max(fish.missed_count, 0)) ** 2
        fish.turn_sd = 0.03 + turn_rate_sd * dt_s * (1 + max(fish.missed_count, 0))


@kernel
def correct_state(fish: np.record, x: float, y: float, error_px: float) -> None:
    """Update `fish` with the measured position (`x`, `y`), whose SD is `error_px`."""
    innovation_variance = fish.var_x + error_px**2
    position_gain, velocity_gain = (
        fish.var_x / innovation_variance,
        fish.cov_xv / innovation_variance,
    )
    dx, dy = x - fish.x, y - fish.y
    fish.x, fish.y = fish.x + position_gain * dx, fish.y + position_gain * dy
    fish.vx, fish.vy = fish.vx + velocity_gain * dx, fish.vy + velocity_gain * dy
    fish.var_v -= velocity_gain * fish.cov_xv
    fish.var_x, fish.cov_xv = fish.var_x * (1 - position_gain), fish.cov_xv * (1 - position_gain)


@kernel
def wrap_angle(angle: float) -> float:
    """Return `angle` in the range [-π, π)."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


@kernel
def measure_slip(fish: np.record, x: float, y: float, heading: float) -> float:
    """Return the slip in px of the step from the last pose of `fish` to (`x`, `y`, `heading`)."""
    direction = fish.heading + wrap_angle(heading - fish.heading) / 2
    dx, dy = x - fish.last_x, y - fish.last_y
    return abs(dy * np.cos(direction) - dx * np.sin(direction))


@kernel
def compute_step_cost(fish: np.record, distance: float) -> float:
    """Return the cost of a position `distance` px from the prediction for `fish`."""
    return 2.5 * np.log1p((distance / fish.step_sd) ** 2 / 3)


@kernel
def compute_heading_cost(fish: np.record, x: float, y: float, heading: float) -> float:
    """Return the cost of the turn and the slip that take `fish` to (`x`, `y`, `heading`)."""
    turn = wrap_angle(heading - fish.heading) / fish.turn_sd
    slip = measure_slip(fish, x, y, heading) / fish.slip_sd
    return 2.0 * np.log1p(turn**2 / 3) + 2.0 * np.log1p(slip**2 / 3)


@kernel
def compute_pose_cost(fish: np.record, pose: np.record) -> float:
    """Return the cost of the step, turn and slip to `pose`; 0 if `fish` was never detected."""
    if fish.missed_count < 0:
        return 0.0
    step_cost = compute_step_cost(fish, np.hypot(pose.x - fish.x, pose.y - fish.y))
    return step_cost + compute_heading_cost(fish, pose.x, pose.y, pose.heading)
