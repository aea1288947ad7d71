"""The per-well state and the parameters that the plate's kernels operate on.

The `status` of a well says whether its background model matches the current illumination:

    TRACKING       it matches, and the larva is tracked
    LIGHT_CHANGED  it does not match; set initially, by `step_wells`, and after a change of the
                   entire plate's illumination or position
    REFITTED       it was refitted to this frame, which is now stepped again; TRACKING follows
    OCCLUDED       the refit failed (a hand, or a black frame), and is retried in every frame
"""

from typing import NamedTuple

import numpy as np

from danioflow.tracking.plate.blobs import BlobBuffers, LarvaSize

TRACKING, LIGHT_CHANGED, REFITTED, OCCLUDED = range(4)
RESTING, MISSING = complex(np.inf), complex(np.nan)  # reported in place of a new position
FLOOR_PIXEL_COUNT = 15
MAX_TEMPLATE_SIZE = 64

# A pixel of a larva: its position in the box, its difference from the background before and after
# smoothing, and the gradient of the latter.
TEMPLATE_PIXEL = np.dtype(
    [(name, np.int16) for name in ("row", "column", "raw", "smoothed", "gradient_x", "gradient_y")]
)
DETECTION = np.dtype(
    [
        ("position", np.complex128),  # x + iy, RESTING or MISSING
        ("heading", np.float64),
        ("changed_pixels", np.float32),
        ("is_uncertain", np.bool_),
    ],
    align=True,
)
WELL = np.dtype(
    [
        ("status", np.int64),
        ("left", np.int64),  # of the well's box in the frame
        ("top", np.int64),
        ("gain", np.float64),  # current contrast, relative to the calibration
        ("floor_level", np.float64),  # the floor's brightness when `gain` was fitted
        ("offset", np.int64),  # the floor's brightness minus the background's, as last measured
        ("contrast", np.float64),  # of this well's larva in the calibration; 0 if none was detected
        ("is_present", np.bool_),
        # The larva when its template was captured:
        ("x", np.float64),  # the centroid in the box; NaN before the first detection
        ("y", np.float64),
        ("last_step", np.complex128),  # from the previous template's centroid
        ("peak", np.float64),
        ("mass", np.float64),
        ("heading", np.float64),  # at the last step
        ("is_uncertain", np.bool_),  # whether its blob is a poor match to a larva, or has a rival
        ("is_unconfirmed", np.bool_),  # whether it is a doubtful static object that has not moved
        ("bounds", np.int64, 4),  # left, top, right, bottom; inclusive
        ("template_size", np.int64),
        # Timers, NaN when inactive. The template is captured again when either expires.
        ("gliding_until_s", np.float64),  # started by each step
        ("settling_until_s", np.float64),  # started by each refit of the illumination
    ],
    align=True,
)


class DetectionParameters(NamedTuple):
    """Constant over a recording. Grey levels are those of the calibration."""

    invert_mask: int  # XORed with each pixel: 255 for bright larvae, else 0
    noise: float
    threshold: float
    larva: LarvaSize
    min_step_px: float
    stride: int  # see `BlobCriteria`
    update_interval: int  # frames between updates of a well's background
    box_height: int
    box_width: int


class WellArrays(NamedTuple):
    """The arrays of one well, or of all wells along a leading axis. Images are flattened."""

    background: np.ndarray
    search_weights: np.ndarray  # see `WellBoxes`
    radial_distance: np.ndarray
    floor_pixels: np.ndarray  # row and column of the pixels that measure the floor's brightness
    template: np.ndarray  # of TEMPLATE_PIXEL


class Workspace(NamedTuple):
    """Buffers that all wells reuse."""

    difference: np.ndarray  # background minus frame, in the current well's box
    pixel_values: np.ndarray  # 2 × MAX_TEMPLATE_SIZE
    blob_buffers: BlobBuffers
