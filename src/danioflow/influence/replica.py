"""A replica's path, fitted on its first seconds and extrapolated, as in Butail et al. 2014."""

import numpy as np

from danioflow.influence.series import get_positions
from danioflow.influence.summary import Replica
from danioflow.motion.sampling import SampledPositions

FIT_DURATION_S = 10.0
_MAX_FOURIER_ORDER, _CYCLE_ORDER = 20, 3
_MIN_POSITIONS = 10
_MIN_EXPLAINED_FRACTION = 0.9


def fit_replica(frames: SampledPositions, animal: str, axis: str | None = None) -> Replica | None:
    """Fit a sinusoid along `axis`, and a Fourier series across it, to the track of `animal`.

    `axis` defaults to the one of larger variance. Return None if the first `FIT_DURATION_S` of the
    track have too few positions, or are not sinusoidal.
    """
    positions = get_positions(frames, animal)
    is_tracked = np.isfinite(positions[:, 0])
    rows = is_tracked & (
        frames.time_s <= frames.time_s[is_tracked].min(initial=np.inf) + FIT_DURATION_S
    )
    if rows.sum() < _MIN_POSITIONS:
        return None
    time_s, x, y = frames.time_s[rows], positions[rows, 0], positions[rows, 1]
    axis = axis or ("x" if x.var() > y.var() else "y")
    along, across = (x, y) if axis == "x" else (y, x)
    if not np.ptp(along):
        return None
    period_s, explained = _fit_period(time_s, along)
    if explained < _MIN_EXPLAINED_FRACTION:
        return None
    centre, sine, cosine = np.linalg.lstsq(_build_harmonics(time_s, period_s, 1), along)[0]
    # Harmonics beyond the frame rate, or over an unobserved part of the cycle, would diverge.
    resolvable_order = int(period_s * (len(time_s) - 1) / np.ptp(time_s) / 3)
    order = min(_MAX_FOURIER_ORDER if period_s <= np.ptp(time_s) else 2, resolvable_order)
    coefficients = np.linalg.lstsq(_build_harmonics(time_s, period_s, order), across)[0]
    amplitude, phase = float(np.hypot(sine, cosine)), float(np.arctan2(cosine, sine))
    return Replica(
        axis, period_s, amplitude, phase, float(centre), explained, tuple(coefficients.tolist())
    )


def _fit_period(time_s: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Return the least-squares sinusoid's period in seconds, and its R squared."""
    from scipy.optimize import minimize_scalar  # slow to import, and only one job fits replicas

    def compute_mean_squared_error(frequency_hz: float) -> float:
        terms = _build_harmonics(time_s, 1 / frequency_hz, 1)
        return float(np.mean((values - terms @ np.linalg.lstsq(terms, values)[0]) ** 2))

    # A local search can converge on a side lobe, so a grid search first locates the main one.
    spacing_hz = 1 / (4 * np.ptp(time_s))
    grid_hz = spacing_hz * np.arange(1, min(200, 2 * len(time_s) - 2))
    best_hz = min(grid_hz, key=compute_mean_squared_error)
    bounds = best_hz - 0.9 * spacing_hz, best_hz + spacing_hz
    result = minimize_scalar(compute_mean_squared_error, bounds=bounds, options={"xatol": 1e-10})
    return float(1 / result.x), float(1 - result.fun / values.var())


def apply_fitted_path(
    frames: SampledPositions, animal: str, replica: Replica, phase_shift: float = 0.0
) -> SampledPositions:
    """Return `frames` with the path `replica`, `phase_shift` radians ahead, as `animal`'s track."""
    time_s = frames.time_s + phase_shift / (2 * np.pi) * replica.period_s
    angle = 2 * np.pi * time_s / replica.period_s + replica.phase
    along = replica.centre + replica.amplitude * np.sin(angle)
    coefficients = replica.cross_axis_coefficients
    across = _build_harmonics(time_s, replica.period_s, len(coefficients) // 2) @ coefficients
    x, y, lost_s = frames.x.copy(), frames.y.copy(), frames.cumulative_gap_s.copy()
    column = frames.animals.index(animal)
    x[:, column], y[:, column] = (along, across) if replica.axis == "x" else (across, along)
    lost_s[:, column] = 0
    return frames._replace(x=x, y=y, cumulative_gap_s=lost_s)


def build_cycle_terms(sampled: SampledPositions, animal: str, replica: Replica) -> np.ndarray:
    """Return regressors for the phase of the replica `animal`, with a row for each `sampled` time.

    Without them a close follower appears to lead, as a second measurement of a noisy replica track.
    """
    along = getattr(sampled, replica.axis)[:, sampled.animals.index(animal)]
    fft_size = 16 * len(along)
    peak = 1 + np.argmax(np.abs(np.fft.rfft(np.nan_to_num(along - replica.centre), fft_size))[1:])
    harmonics = _build_harmonics(np.arange(len(along)), float(fft_size / peak), _CYCLE_ORDER)[:, 1:]
    # The linear ramps absorb the remaining error in the period.
    return np.column_stack([harmonics, harmonics * np.linspace(-1, 1, len(along))[:, None]])


def _build_harmonics(times: np.ndarray, period: float, order: int) -> np.ndarray:
    """Return the design matrix of a Fourier series: a constant, `order` sines, `order` cosines."""
    angles = np.outer(2 * np.pi * times / period, np.arange(1, order + 1))
    return np.column_stack([np.ones(len(times)), np.sin(angles), np.cos(angles)])
