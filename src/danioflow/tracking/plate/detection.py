"""Selection of the blob in a well, if any, that is its larva."""

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.plate.blobs import (
    MIN_MASS_FRACTION,
    MIN_NEIGHBOUR_CONTRAST,
    MIN_WALL_CONTRAST,
    NEAR_WALL_RADIUS,
    NO_BLOB,
    Blob,
    BlobCriteria,
    find_blob,
)
from danioflow.tracking.plate.state import DetectionParameters, WellArrays, Workspace
from danioflow.tracking.plate.verification import MAX_UNCHALLENGED_MISMATCH, measure_mismatch


@kernel
def find_candidate(
    well: np.record,
    arrays: WellArrays,
    rows: tuple[int, int],
    parameters: DetectionParameters,
    workspace: Workspace,
) -> Blob:
    """Return the best blob in `rows` of `workspace.difference`, or NO_BLOB.

    The thresholds are scaled to the contrast of this well's larva and to the current illumination.
    """
    larva, noise = parameters.larva, parameters.noise
    relative_contrast = well.contrast / larva.contrast if well.contrast else 1.0
    min_peak = max(parameters.threshold * relative_contrast * well.gain, 5 * noise)
    mass = larva.mass * relative_contrast * well.gain
    # Motion blur lowers the peak of a darting larva, but preserves its mass.
    criteria = BlobCriteria(
        min_peak=max(0.25 * min_peak, 4 * noise) if well.is_present else min_peak,
        min_mass=MIN_MASS_FRACTION * mass,
        larva_mass=0.0 if well.is_present or well.contrast else mass,
        noise=noise,
        body_length_px=larva.length_px,
        stride=parameters.stride,
    )
    blob = find_blob(
        workspace.difference,
        arrays.search_weights,
        arrays.radial_distance,
        parameters.box_width,
        rows,
        criteria,
        workspace.blob_buffers,
    )
    has_darted = 0.3 * mass < blob.mass < 2 * mass and (
        np.hypot(blob.x - well.x, blob.y - well.y) > 0.5 * larva.length_px
    )
    return blob if blob.peak >= min_peak or has_darted else NO_BLOB


@kernel
def is_larva(
    blob: Blob, well: np.record, wells: np.ndarray, parameters: DetectionParameters
) -> bool:
    """Return whether `blob` is the larva of `well`, which is one of `wells`.

    The test is stricter if the calibration or the previous frame had no larva in the well, and
    strictest if neither had.
    """
    if well.is_present and well.contrast:
        return True
    larva, noise = parameters.larva, parameters.noise
    expected_peak = (well.contrast or larva.contrast) * well.gain
    is_faint = blob.peak < MIN_NEIGHBOUR_CONTRAST * expected_peak
    if is_faint and _is_neighbour_reflection(blob, well, wells, larva.length_px):
        return False
    if well.contrast or well.is_present:
        return True
    if (
        measure_mismatch(blob, well, parameters, np.bool_(False)) > MAX_UNCHALLENGED_MISMATCH
        or blob.peak < 7 * noise
    ):
        return False
    has_contrast = blob.peak > MIN_WALL_CONTRAST * expected_peak
    is_distinct = has_contrast and blob.mass > 0.5 * larva.mass * well.gain
    if blob.peak < 12 * noise + 10 and not is_distinct:  # in the range of compression artefacts
        return False
    is_interior = blob.radial_distance < NEAR_WALL_RADIUS and np.isnan(well.settling_until_s)
    return is_interior or (has_contrast and blob.length_px < 2 * larva.length_px)


@kernel
def _is_neighbour_reflection(
    blob: Blob, well: np.record, wells: np.ndarray, body_length_px: float
) -> bool:
    """Return whether another well has a larva near `blob` with a clearly higher peak."""
    for other in wells:
        x, y = other.left + other.x - well.left, other.top + other.y - well.top
        is_near = np.hypot(x - blob.x, y - blob.y) < 2 * body_length_px
        is_other_well = other.left != well.left or other.top != well.top
        is_stronger = other.is_present and blob.peak < MIN_NEIGHBOUR_CONTRAST * other.peak
        if is_near and is_other_well and is_stronger:
            return True
    return False
