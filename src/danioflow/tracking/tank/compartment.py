"""Tracking within one compartment, or within an undivided tank."""

from collections.abc import Sequence

import cv2
import numpy as np

from danioflow.core.errors import InputError
from danioflow.core.jit import kernel
from danioflow.tracking.hypotheses import CalibrationError
from danioflow.tracking.results import format_measured_settings
from danioflow.tracking.settings import TrackingSettings
from danioflow.tracking.tank.assignment import IdentityTracker
from danioflow.tracking.tank.background import BackgroundModel
from danioflow.tracking.tank.blobs import BlobFinder
from danioflow.tracking.tank.calibration import calibrate_tank, smooth_frame
from danioflow.tracking.tank.clutter import split_clutter
from danioflow.tracking.tank.detection import MISSING_DETECTION
from danioflow.tracking.tank.features import FeatureExtractor
from danioflow.tracking.tank.reflections import remove_reflections
from danioflow.tracking.tank.verification import FrameVerifier
from danioflow.video.frames import Frame

_SETTLING_S = 0.3  # after a light switch or a shift, until the encoder has converged
_NOISY_STEP_BODY_LENGTHS = 0.12  # the minimum step while settling, and within a merged blob
_MIN_EDGE_CONTRAST_RATIO = 0.7  # to the body, of a new blob on an edge, whose jitter is fainter
_REST_STATE = np.dtype(
    [
        *[(name, "f8") for name in ("x", "y")],  # the last reported position
        *[(name, "f8") for name in ("reference_x", "reference_y")],  # steps are measured from here
        ("is_moving", "?"),
    ]
)


class CompartmentTracker:
    """Tracks `fish_count` fish (None to count them) in the pixels where `mask` is True."""

    def __init__(
        self,
        name: str,
        mask: np.ndarray,
        fish_count: int | None,
        samples: Sequence[Frame],
        settings: TrackingSettings,
        black_level: int,
    ) -> None:
        self._left, self._top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        if min(width, height) < 8:
            raise InputError(
                f"'{name}' has under 8 px of width or height inside the frame of {mask.shape[1]} × "
                f"{mask.shape[0]} px and outside the masks; give corners in the video's pixels"
            )
        self._crop = np.s_[self._top : self._top + height, self._left : self._left + width]
        mask, lumas = mask[self._crop], [frame.luma[self._crop] for frame in samples]
        self.name, self.corner, self.poor_count = name, (self._left, self._top), 0
        try:
            self.calibration = calibrate_tank(lumas, mask, fish_count, settings, black_level)
        except CalibrationError as error:
            error.origin = self.corner
            raise
        self.shift_times_s: list[float] = []
        self.measured_settings: dict[str, float | str] = {}
        self._settling_until_s = np.nan  # NaN when settled
        self.reset_identities()
        background, polarity, threshold, _, body, fish_count, *_ = self.calibration
        if body is None:
            return
        edge_contrast = np.float32(_MIN_EDGE_CONTRAST_RATIO * body.contrast)
        self._entry_contrasts = edge_contrast * np.logical_not(self.calibration.is_open_water)
        min_step_px = settings.min_step_px or max(0.6, 0.02 * body.length)
        self._min_steps_px = min_step_px, max(_NOISY_STEP_BODY_LENGTHS * body.length, min_step_px)
        self._background = BackgroundModel(
            background, mask, polarity, threshold, body.length, black_level, self.calibration.spread
        )
        self._finder, self._body_length_px = BlobFinder(mask.shape), body.length
        min_length = body.length * (body.min_area / body.area) ** 0.5
        self._size_limits = 0.03 * body.area, body.min_area, min_length
        self.measured_settings = {
            "animals": fish_count,
            **format_measured_settings(polarity < 0, threshold, body.length, min_step_px),
        }

    def set_outline(self, is_in_tank: np.ndarray) -> None:
        """Keep tracks from jumping to objects outside `is_in_tank`, a mask of the entire frame."""
        self._entry_contrasts[~is_in_tank[self._crop]] = np.inf

    def reset_identities(self) -> None:
        """Discard the state of the fish, so that the next frame is treated as the first."""
        body, fish_count = self.calibration.body, self.calibration.fish_count
        self._identities = IdentityTracker(fish_count, body) if body else None
        self._extractor = FeatureExtractor(fish_count, body) if body else None
        appearance = self.calibration.appearance
        self._verifier = FrameVerifier(fish_count, appearance) if appearance else None
        self._origin: tuple[int, int] | None = None  # of the background, in the first frame
        self._rest_states = np.zeros(fish_count, _REST_STATE)
        self._rest_states["reference_x"] = np.nan

    def track_frame(self, frame: Frame, detections: np.ndarray) -> None:
        """Fill `detections` with one DETECTION per fish, in px of the first frame."""
        if self._identities is None or self._extractor is None or self._verifier is None:
            detections[:] = MISSING_DETECTION
            return
        luma, background = frame.luma[self._crop], self._background
        if self.calibration.needs_smoothing:
            luma = smooth_frame(luma)
        origin = self._update_background(luma, frame.time_s)
        images = luma, background.image, background.thresholds
        blobs = self._finder.find(*images, background.polarity, *self._size_limits)
        if background.shift != (0, 0):
            for records in blobs:
                records["x"] -= background.shift[0]
                records["y"] -= background.shift[1]
        blobs = remove_reflections(blobs, self.calibration.mirrors, self._body_length_px)
        blobs = split_clutter(blobs, len(detections), self._verifier.appearance)
        blobs = self._verifier.select_blobs(blobs, self._entry_contrasts)
        self._identities.assign_blobs(blobs, frame.time_s, detections)
        self.poor_count += self._verifier.verify_detections(
            blobs, images, background.shift, detections
        )
        self._extractor.measure_detections(blobs, detections)
        _remove_rest_jitter(
            detections,
            self._rest_states,
            self._min_steps_px,
            frame.time_s,
            self._settling_until_s,
            origin,
        )
        if frame.time_s >= self._settling_until_s:
            self._settling_until_s = np.nan

    def _update_background(self, luma: np.ndarray, time_s: float) -> tuple[int, int]:
        """Adapt the background to `luma`, record any change, and return the positions' origin."""
        previous_shift = self._background.shift
        if self._background.update(luma):
            self._settling_until_s = time_s + _SETTLING_S
        shift = self._background.shift
        if self._origin is None:
            self._origin = self._left + shift[0], self._top + shift[1]
            self._settling_until_s = np.nan
        elif shift != previous_shift:
            self.shift_times_s.append(time_s)
        return self._origin


@kernel
def _remove_rest_jitter(
    detections: np.ndarray,
    rest_states: np.ndarray,
    min_steps_px: tuple[float, float],
    time_s: float,
    settling_until_s: float,
    origin: tuple[int, int],
) -> None:
    """Replace each resting fish's position with its last one, and add `origin` to the others.

    `min_steps_px` are the steps that start a movement in clean and in noisy conditions. Half the
    former continues one (hysteresis).
    """
    for index, detection in enumerate(detections):
        state = rest_states[index]
        if np.isnan(detection.x):
            continue
        is_noisy = detection.is_fitted or not np.isnan(settling_until_s)
        start_px = min_steps_px[1] if is_noisy else min_steps_px[0]
        step_px = np.hypot(detection.x - state.reference_x, detection.y - state.reference_y)
        state.is_moving = step_px > (min_steps_px[0] / 2 if state.is_moving else start_px)
        has_new_position = state.is_moving or np.isnan(step_px)
        if has_new_position:
            state.x, state.y = detection.x + origin[0], detection.y + origin[1]
        # A new illumination slightly displaces the centroid of a resting fish.
        if has_new_position or (time_s >= settling_until_s and not detection.is_fitted):
            state.reference_x, state.reference_y = detection.x, detection.y
        detection.x, detection.y = state.x, state.y
