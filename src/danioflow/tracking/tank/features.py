"""The heading and the appearance features of each detected fish."""

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.heading import measure_body_axis, measure_trunk_heading
from danioflow.tracking.tank.blobs import Blobs
from danioflow.tracking.tank.body import BodyModel
from danioflow.tracking.tank.detection import PROFILE_BIN_COUNT

# The evidence that an end is the head is a sum: up to 2 from shape, and up to 1.5 from travel.
_MIN_HEAD_EVIDENCE, _MAX_SHAPE_EVIDENCE = 0.6, 2.0
_CLEAR_SKEW, _CLEAR_ASYMMETRY = 0.2, 0.03  # each gives 1; the asymmetry is in blob lengths
_MIN_BODY_SKEW = 0.1  # shape counts less for fish whose typical skew is below this
_TRAVEL_WEIGHT, _MAX_TRAVEL = 3.0, 0.5  # per body length, and in body lengths
_MIN_AXIS_COSINE = 0.5  # between frames; after a sharper turn, the ends cannot be matched
_MAX_CENTROID_OFFSET = 0.25  # in body lengths; a blob that is further off holds more than the fish
_PROFILE_LENGTH = 0.8  # in blob lengths, around the centroid

_AXIS_STATE = np.dtype(
    [
        ("position", "c16"),
        ("direction", "c16"),  # a unit vector along the body; 0 if unknown
        ("travel", "f8"),  # the net displacement along `direction`, in body lengths
        ("shape_evidence", "f8"),  # that `direction` points to the head, in the last solo frame
    ]
)


class FeatureExtractor:
    """Measures `fish_count` fish like `body` in consecutive frames."""

    def __init__(self, fish_count: int, body: BodyModel) -> None:
        self._states = np.zeros(fish_count, _AXIS_STATE)
        self._parameters = body.length, min(body.skew / _MIN_BODY_SKEW, 1.0)

    def measure_detections(self, blobs: Blobs, detections: np.ndarray) -> None:
        """Set `heading` and `features` of `detections`, which were assigned to `blobs`."""
        _measure_detections(*blobs, self._states, *self._parameters, detections)


@kernel
def _measure_detections(
    table: np.ndarray,
    pixels: np.ndarray,
    states: np.ndarray,
    body_length_px: float,
    shape_weight: float,
    detections: np.ndarray,
) -> None:
    fish_counts = np.zeros(len(table) + 1, np.int64)  # the last is for missing fish
    for detection in detections:
        fish_counts[detection.blob_row] += 1
    for index, detection in enumerate(detections):
        state, position = states[index], complex(detection.x, detection.y)
        fitted_heading, detection.heading = detection.heading, np.nan
        detection.features[:] = np.nan
        if detection.blob_row < 0 or np.isnan(detection.x):
            state.direction = 0
            continue
        blob = table[detection.blob_row]
        centroid = complex(blob.x, blob.y)
        is_centred = abs(centroid - position) < _MAX_CENTROID_OFFSET * body_length_px
        if fish_counts[detection.blob_row] > 1 or not is_centred:
            direction = np.exp(1j * fitted_heading)
            sign = _select_head_end(state, position, direction, np.nan, body_length_px)
            if sign and not detection.is_uncertain:
                detection.heading = np.angle(sign * direction)
            continue
        offsets = np.empty(blob.stop - blob.start, np.complex128)
        contrasts, weights = np.empty(len(offsets)), np.empty(len(offsets))
        for i, pixel in enumerate(pixels[blob.start : blob.stop]):
            offsets[i], contrasts[i] = complex(pixel.x, pixel.y) - centroid, pixel.contrast
            weights[i] = (pixel.contrast - 1) ** 2  # low at the outline, and in a reflection
        direction, asymmetry_px = measure_body_axis(offsets, contrasts)
        skew = blob.skew * (direction * np.exp(-1j * blob.heading)).real
        evidence = skew / _CLEAR_SKEW + asymmetry_px / blob.length / _CLEAR_ASYMMETRY
        evidence = min(max(shape_weight * evidence, -_MAX_SHAPE_EVIDENCE), _MAX_SHAPE_EVIDENCE)
        direction *= _select_head_end(state, centroid, direction, evidence, body_length_px)
        if direction:
            detection.heading = measure_trunk_heading(offsets, weights, direction, blob.length)
            if len(detections) > 1 and not (detection.is_uncertain or detection.is_fitted):
                _measure_features(blob, offsets, contrasts, weights, direction, detection.features)


@kernel
def _select_head_end(
    state: np.record,
    position: complex,
    direction: complex,
    shape_evidence: float,
    body_length_px: float,
) -> int:
    """Update `state`. Return 1 if `direction` points to the head, -1 if to the tail, or else 0.

    `shape_evidence` is NaN in a merged blob, where that of the previous frame stands in.
    """
    cosine = (direction * state.direction.conjugate()).real
    continuity = np.sign(cosine) * (abs(cosine) > _MIN_AXIS_COSINE)
    if np.isnan(shape_evidence):
        shape_evidence = continuity * state.shape_evidence
    elif continuity * state.shape_evidence * shape_evidence < -0.5:  # a turn between the frames
        continuity = 0.0
    step = ((position - state.position) * direction.conjugate()).real / body_length_px
    travel = (continuity * state.travel + step) * (continuity != 0)
    state.position, state.direction, state.shape_evidence = position, direction, shape_evidence
    state.travel = min(max(travel, -_MAX_TRAVEL), _MAX_TRAVEL)
    evidence = shape_evidence + _TRAVEL_WEIGHT * state.travel
    return int(evidence > _MIN_HEAD_EVIDENCE) - int(evidence < -_MIN_HEAD_EVIDENCE)


@kernel
def _measure_features(
    blob: np.record,
    offsets: np.ndarray,
    contrasts: np.ndarray,
    weights: np.ndarray,
    direction: complex,
    features: np.ndarray,
) -> None:
    """Set `features` to the logarithms of the contrast profile along `direction`, and the size."""
    sums = np.zeros((2, PROFILE_BIN_COUNT))
    scale = direction * (PROFILE_BIN_COUNT / _PROFILE_LENGTH / blob.length)
    for index, offset in enumerate(offsets):
        axial = offset.real * scale.real + offset.imag * scale.imag + PROFILE_BIN_COUNT / 2
        bin_index = min(max(int(axial), 0), PROFILE_BIN_COUNT - 1)
        sums[0, bin_index] += weights[index] * contrasts[index]
        sums[1, bin_index] += weights[index]
    for bin_index in range(PROFILE_BIN_COUNT):
        mean = (sums[0, bin_index] + 1e-6) / (sums[1, bin_index] + 1e-6)
        features[bin_index] = np.log(mean)
    for index, size in enumerate((blob.area, blob.length, blob.width)):
        features[PROFILE_BIN_COUNT + index] = np.log(size)
