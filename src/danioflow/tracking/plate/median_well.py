"""Comparison of each well with the median well, which reveals a larva that never moves."""

import cv2
import numpy as np

from danioflow.tracking.plate.boxes import WellBoxes
from danioflow.tracking.plate.illumination import apply_illumination, fit_illumination
from danioflow.tracking.transforms import RigidTransform

_MAX_WELLS = 12  # that contribute to the median
_BAND_ROWS = 64  # sorted at once, to limit the memory for large wells


def compute_median_wells(images: np.ndarray, boxes: WellBoxes) -> np.ndarray:
    """Return the median over wells and their 90° rotations, matched to each box of `images`.

    It is matched in position and in illumination.
    """
    side = max(boxes.shape) | 1
    shifts = boxes.centres - complex(side // 2, side // 2)
    indices = np.linspace(0, len(images) - 1, min(len(images), _MAX_WELLS)).astype(int)

    def crop_centred(arrays: np.ndarray, index: int) -> np.ndarray:
        return RigidTransform(shift=-shifts[index]).warp(arrays[index], (side, side))

    centred = np.array([crop_centred(images, index) for index in indices])
    centred = _match_illumination(centred, np.broadcast_to(centred.mean(axis=0), centred.shape))
    median = np.empty((side, side), np.float32)
    for band in (np.s_[top : top + _BAND_ROWS] for top in range(0, side, _BAND_ROWS)):
        rotated = [np.rot90(centred, count, (1, 2))[:, band] for count in range(4)]
        values = np.concatenate(rotated).transpose(1, 2, 0).copy()
        values.sort()
        median[band] = values[..., 2 * len(indices)]
    # Rotation does not displace a larva at the centre, so the centre is made uniform.
    radial_distance = crop_centred(boxes.radial_distance, 0)
    median[radial_distance < 0.6] = np.median(median[radial_distance < 0.7])
    aligned = [RigidTransform(shift=shift).warp(median, boxes.shape) for shift in shifts]
    return _match_illumination(np.array(aligned), images)


def _match_illumination(images: np.ndarray, targets: np.ndarray) -> np.ndarray:
    coefficients = fit_illumination(images, targets).coefficients
    return apply_illumination(images.astype(np.float32), coefficients)


def compute_anomalies(images: np.ndarray, median_wells: np.ndarray) -> np.ndarray:
    """Return `median_wells - images` in grey levels, without shading wider than a larva."""
    side = max(images.shape[1:]) // 4 | 1
    difference = (median_wells - images).astype(np.int16).reshape(-1, images.shape[2])
    smoothed = cv2.blur(difference, (3, 3))
    shading = cv2.morphologyEx(smoothed, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    anomalies = (difference - cv2.blur(shading, (side // 2 | 1,) * 2)).reshape(images.shape)
    # An opening follows the minima of the noise, which biases the anomalies upwards.
    bias = np.median(anomalies[:, ::5, ::5], axis=(1, 2), keepdims=True)
    return anomalies - bias.astype(np.int16)
