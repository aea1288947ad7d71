"""The update of the wells in one frame. `state` describes their status transitions."""

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.plate.background import (
    is_well_empty,
    measure_floor,
    subtract_background,
    update_background,
)
from danioflow.tracking.plate.blobs import BORDER_PX, NO_BLOB, Blob
from danioflow.tracking.plate.detection import find_candidate, is_larva
from danioflow.tracking.plate.heading import measure_heading
from danioflow.tracking.plate.movement import capture_template, has_moved, is_template_unchanged
from danioflow.tracking.plate.state import (
    LIGHT_CHANGED,
    MISSING,
    OCCLUDED,
    REFITTED,
    RESTING,
    TRACKING,
    DetectionParameters,
    WellArrays,
    Workspace,
)
from danioflow.tracking.plate.verification import (
    MAX_CERTAIN_MISMATCH,
    MAX_CHALLENGER_MISMATCH,
    MAX_UNCHALLENGED_MISMATCH,
    MIN_MISMATCH_MARGIN,
    erase_blob,
    is_separate_object,
    measure_jump,
    measure_mismatch,
)
from danioflow.video.frames import Frame

_GLIDE_S = 0.15  # after a step, a smaller shift counts as movement for this long
_MAX_CANDIDATE_COUNT = 3  # of blobs that are compared in one well and frame


@kernel
def step_changed_wells(
    frame: Frame,
    wells: np.ndarray,
    arrays: WellArrays,
    parameters: DetectionParameters,
    workspace: Workspace,
    positions: np.ndarray,
) -> bool:
    """Run `step_wells` on the `wells` that may have changed, and set the others RESTING.

    Most larvae rest in most frames, which their templates show without segmentation. Return
    whether all wells are TRACKING.
    """
    image, values, is_changed = frame.luma, workspace.pixel_values, np.empty(len(wells), np.bool_)
    for index, well in enumerate(wells):
        template, background = arrays.template[index], arrays.background[index]
        is_changed[index] = (
            _is_update_due(frame.number, index, parameters)
            or frame.time_s >= well.gliding_until_s
            or not _is_stable(well)
            or not is_template_unchanged(image, well, template, background, parameters, values)
        )
    positions[:] = RESTING
    step_wells(np.flatnonzero(is_changed), frame, wells, arrays, parameters, workspace, positions)
    return (wells["status"] == TRACKING).all()


@kernel
def step_wells(
    indices: np.ndarray,
    frame: Frame,
    wells: np.ndarray,
    arrays: WellArrays,
    parameters: DetectionParameters,
    workspace: Workspace,
    positions: np.ndarray,
) -> None:
    """Update the `wells` at `indices` from `frame`, whose luma must be contiguous.

    Set their `positions` to x + iy in the box if the larva moved, else to RESTING or MISSING.
    A well that is not TRACKING afterwards must have its background refitted.
    """
    for index in indices:
        well_arrays = WellArrays(
            arrays.background[index],
            arrays.search_weights[index],
            arrays.radial_distance[index],
            arrays.floor_pixels[index],
            arrays.template[index],
        )
        positions[index] = _step_well(index, frame, wells, well_arrays, parameters, workspace)


@kernel
def _step_well(
    index: int,
    frame: Frame,
    wells: np.ndarray,
    arrays: WellArrays,
    parameters: DetectionParameters,
    workspace: Workspace,
) -> complex:
    """Check the illumination, detect the larva, and update its template and the background."""
    well, image = wells[index], frame.luma
    well.offset, floor_level = measure_floor(
        image, well, arrays, parameters, workspace.pixel_values
    )
    if well.status == TRACKING and _has_light_changed(well, floor_level, parameters):
        well.status = LIGHT_CHANGED
    if well.status in (LIGHT_CHANGED, OCCLUDED):
        return MISSING

    is_update_due = _is_update_due(frame.number, index, parameters)
    is_settling = not np.isnan(well.settling_until_s)
    needs_search = well.is_present or well.contrast or is_settling or is_update_due
    if not needs_search and is_well_empty(image, well, arrays.background, parameters):
        return MISSING
    blob = _search_well(image, well, arrays, parameters, workspace, is_update_due)
    if _is_oversized(blob, well, parameters):
        if well.status == TRACKING:
            well.status = LIGHT_CHANGED
            return MISSING
        blob = NO_BLOB
    well.is_present = blob.peak > 0 and is_larva(blob, well, wells, parameters)

    position = MISSING
    if well.is_present:
        position = _update_larva(blob, frame.time_s, well, arrays.template, parameters, workspace)
    if frame.time_s >= well.settling_until_s:
        well.settling_until_s = np.nan
    # A larva that is missed while the illumination settles must not become background.
    may_be_missed = is_settling and well.contrast and not well.is_present
    if (is_update_due or well.status == REFITTED) and not may_be_missed:
        rate_shift = 0 if well.status == REFITTED else 2
        update_background(well, arrays.background, workspace.difference, parameters, rate_shift)
    if well.status == REFITTED:
        well.status, well.floor_level = TRACKING, floor_level
    return position


@kernel
def _is_update_due(frame_number: int, index: int, parameters: DetectionParameters) -> bool:
    """Return whether to update the background of well `index`. The wells are staggered in time."""
    return (frame_number + index) % parameters.update_interval == 0


@kernel
def _is_stable(well: np.record) -> bool:
    """Return whether the larva was detected in the last frame, under settled illumination."""
    return well.is_present and well.status == TRACKING and np.isnan(well.settling_until_s)


@kernel
def _has_light_changed(
    well: np.record, floor_level: float, parameters: DetectionParameters
) -> bool:
    """Return whether the floor differs from its background, or has drifted since the last refit."""
    return (
        abs(well.offset) > 0.06 * parameters.larva.contrast * well.gain + 3 * parameters.noise + 2
        or abs(floor_level - well.floor_level) > 0.15 * well.floor_level + 6 * parameters.noise + 4
    )


@kernel
def _search_well(
    image: np.ndarray,
    well: np.record,
    arrays: WellArrays,
    parameters: DetectionParameters,
    workspace: Workspace,
    needs_all_rows: bool,
) -> Blob:
    """Search the rows near a stable larva, and then all rows unless it was clearly found there."""
    height, difference = parameters.box_height, workspace.difference
    if _is_stable(well) and not needs_all_rows:
        margin = int(0.25 * parameters.larva.length_px) + 2 * BORDER_PX
        top, bottom = max(well.bounds[1] - margin, 0), min(well.bounds[3] + margin + 1, height)
        subtract_background(image, well, arrays.background, (top, bottom), parameters, difference)
        blob = find_candidate(well, arrays, (top, bottom), parameters, workspace)
        is_truncated = (top > 0 and blob.top < top + 2 * BORDER_PX) or (
            bottom < height and blob.bottom >= bottom - 2 * BORDER_PX
        )
        is_similar = blob.peak > 0.8 * well.peak and 0.7 * well.mass < blob.mass < 2 * well.mass
        is_continuous = is_similar and not measure_jump(blob, well, parameters)
        if is_continuous and not is_truncated and not well.is_uncertain:
            mismatch = measure_mismatch(blob, well, parameters, np.bool_(False))
            if mismatch < MAX_UNCHALLENGED_MISMATCH:
                return blob
    return _select_blob(image, well, arrays, parameters, workspace)


@kernel
def _select_blob(
    image: np.ndarray,
    well: np.record,
    arrays: WellArrays,
    parameters: DetectionParameters,
    workspace: Workspace,
) -> Blob:
    """Search all rows for the blob that best matches the larva, and set `well.is_uncertain`.

    That is the blob with the highest peak, unless it is a poor match and another is a better one.
    """
    difference, width = workspace.difference, parameters.box_width
    rows = len(difference[:0]), parameters.box_height  # a literal 0 would compile callees twice
    best, best_index, best_cost, rival_cost = NO_BLOB, 0, np.inf, np.inf
    # The second pass repeats the search up to the best blob, whose pixels the buffers must hold.
    for is_repeat in (False, True):
        subtract_background(image, well, arrays.background, rows, parameters, difference)
        for index in range(best_index + 1 if is_repeat else _MAX_CANDIDATE_COUNT):
            blob = find_candidate(well, arrays, rows, parameters, workspace)
            if not blob.peak or (is_repeat and index == best_index):
                break
            jump = measure_jump(blob, well, parameters)
            cost = measure_mismatch(blob, well, parameters, index == 0 and jump > 0) + jump
            is_challenger = cost - jump < MAX_CHALLENGER_MISMATCH and is_separate_object(
                best, blob, parameters
            )
            if not is_repeat and (index == 0 or is_challenger):
                rival_cost = min(rival_cost, max(cost, best_cost))
                if cost < best_cost:
                    best, best_index, best_cost = blob, index, cost
                is_clear = cost < MAX_UNCHALLENGED_MISMATCH and not jump
                if index == 0 and (is_clear or _is_oversized(blob, well, parameters)):
                    well.is_uncertain = False
                    return blob
            erase_blob(blob, difference, width)
        if not best.peak:
            return NO_BLOB
    if best_index:
        subtract_background(image, well, arrays.background, rows, parameters, difference)
    well.is_uncertain = (
        best_cost > MAX_CERTAIN_MISMATCH or rival_cost < best_cost + MIN_MISMATCH_MARGIN
    )
    return best


@kernel
def _is_oversized(blob: Blob, well: np.record, parameters: DetectionParameters) -> bool:
    """Return whether `blob` is too large for a larva: a shadow, or light on part of the well."""
    expected_mass = parameters.larva.mass * well.gain
    return blob.mass > (3 * max(well.mass, expected_mass) if well.mass else 8 * expected_mass)


@kernel
def _update_larva(
    blob: Blob,
    time_s: float,
    well: np.record,
    template: np.ndarray,
    parameters: DetectionParameters,
    workspace: Workspace,
) -> complex:
    """Return the centroid of `blob` if the larva has moved, else RESTING, and update `template`."""
    moved = np.isnan(well.x) or has_moved(well, template, blob, parameters, workspace)
    if moved:
        well.is_unconfirmed &= np.isnan(well.x)
        well.heading = measure_heading(blob, workspace.blob_buffers, parameters.box_width)
    # Without a new template after a glide, its remainder plus noise could add up to a step.
    if moved or time_s >= well.settling_until_s or time_s >= well.gliding_until_s:
        capture_template(well, template, blob, parameters.box_width, workspace)
        well.gliding_until_s = time_s + _GLIDE_S if moved else np.nan
    return complex(blob.x, blob.y) if moved else RESTING
