"""Selection among competing positions of the wells, by how well each tracks the samples."""

from danioflow.core.plates import Plate
from danioflow.core.preview import Detection
from danioflow.tracking.hypotheses import CalibrationError
from danioflow.tracking.plate.calibration import PlateCalibration, calibrate_grid
from danioflow.tracking.plate.samples import select_reference_frame
from danioflow.tracking.plate.well_grid import iter_well_grids
from danioflow.tracking.settings import TrackingSettings
from danioflow.video.frames import Frame

_MIN_TRACKED_FRACTION = 0.75  # of the samples of the wells that have a larva
_MIN_GAIN = 1.25  # in detections, for which the clearest outline is rejected


def calibrate_plate(
    samples: list[Frame], plate: Plate, settings: TrackingSettings, path: str
) -> PlateCalibration:
    """Measure what `settings` omits from `samples` of `plate`. Errors name the video's `path`.

    The grid with the clearest outlines is used if its larvae stay in their wells. Otherwise it
    competes with the others. Raise CalibrationError if the outlines and the larvae disagree.
    """
    frame = select_reference_frame(samples, path)
    grids = iter_well_grids(frame.luma, plate, settings, path)
    first = calibrate_grid(samples, frame, next(grids), settings)
    has_larva = first.is_detected.any(axis=0)
    if has_larva.any() and first.is_detected[:, has_larva].mean() >= _MIN_TRACKED_FRACTION:
        return first
    best, min_count = first, _MIN_GAIN * first.is_detected.sum()
    for grid in grids if len(samples) > 1 else ():
        other = calibrate_grid(samples, frame, grid, settings)
        if other.is_moving and (count := other.is_detected.sum()) > min_count:
            best, min_count = other, count
    if best is not first and not has_larva.any():
        error = CalibrationError(
            "larvae move only outside the wells that were found, whose centres are marked, so the "
            "video is not tracked; set `wells_px` and `well_radius_px` under `tracking`"
        )
        error.image = first.frame.luma
        error.candidates = tuple(
            Detection(well, centre.real, centre.imag)
            for well, centre in zip(plate.wells, first.grid.centres.tolist(), strict=True)
        )
        raise error
    return best
