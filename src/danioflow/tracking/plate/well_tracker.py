"""The per-frame update of all wells, through changes of illumination and shifts of the plate."""

import cv2
import numpy as np

from danioflow.tracking.plate.blobs import allocate_blob_buffers
from danioflow.tracking.plate.boxes import WellBoxes, create_boxes
from danioflow.tracking.plate.calibration import PlateCalibration
from danioflow.tracking.plate.changed_pixels import ChangedPixelCounter
from danioflow.tracking.plate.illumination import apply_illumination, fit_illumination
from danioflow.tracking.plate.registration import ChangeDetector, PlateRegistration
from danioflow.tracking.plate.state import (
    FLOOR_PIXEL_COUNT,
    LIGHT_CHANGED,
    MAX_TEMPLATE_SIZE,
    OCCLUDED,
    REFITTED,
    TEMPLATE_PIXEL,
    TRACKING,
    WELL,
    DetectionParameters,
    WellArrays,
    Workspace,
)
from danioflow.tracking.plate.step import step_changed_wells, step_wells
from danioflow.tracking.transforms import RigidTransform
from danioflow.video.frames import Frame, get_padded_view

_SETTLING_S = 0.4  # a lamp, a camera's exposure and a codec each take several frames to settle
_MAX_OCCLUSION_S = 2.0  # after this, a well that fits its background poorly is accepted as it is


class WellTracker:
    """Holds the state of all wells, which `state` describes, and updates it in each frame."""

    def __init__(
        self, calibration: PlateCalibration, fps: float, min_step_px: float, sensitivity: int
    ) -> None:
        self._calibration, larva = calibration, calibration.larva
        well_count, height, width = calibration.backgrounds.shape
        self._parameters = DetectionParameters(
            invert_mask=255 * calibration.is_bright,
            noise=calibration.noise,
            threshold=float(calibration.threshold),
            larva=larva._replace(length_px=float(larva.length_px)),
            min_step_px=float(min_step_px),
            stride=2 if larva.mass > 90 * larva.contrast else 1,
            update_interval=max(round(2 * fps), 8),
            box_height=height,
            box_width=width,
        )
        self._workspace = Workspace(
            np.zeros(height * width, np.int16),
            np.empty((2, MAX_TEMPLATE_SIZE), np.int64),
            allocate_blob_buffers(height * width),
        )
        self._registration = PlateRegistration(calibration.frame.luma, calibration.grid)
        self._change_detector = ChangeDetector(calibration.frame.luma, calibration.grid)
        self._transform, self._grid = RigidTransform(), calibration.grid
        self._wells = wells = np.zeros(well_count, WELL)
        wells[["status", "gain"]], wells["contrast"] = (
            (LIGHT_CHANGED, 1),
            calibration.well_contrasts,
        )
        wells[["x", "y", "gliding_until_s", "settling_until_s"]] = np.nan
        wells["is_unconfirmed"] = calibration.is_uncertain
        self._light_changed_at_s = np.zeros(well_count)
        self._calibrated_backgrounds = calibration.backgrounds
        self._templates = np.zeros((well_count, MAX_TEMPLATE_SIZE), TEMPLATE_PIXEL)
        self._set_boxes(calibration.boxes, calibration.backgrounds.copy())
        self._positions = np.empty(well_count, complex)
        self._pixel_counter = ChangedPixelCounter(
            calibration.boxes, calibration.frame.luma.shape, sensitivity
        )
        self.plate_shifts: list[tuple[float, float]] = []  # time in s, and displacement in px

    def track_frame(self, frame: Frame, detections: np.ndarray) -> None:
        """Fill `detections` with a `DETECTION` for each well.

        Positions and headings are in the calibration's frame, even after the plate has shifted.
        Changed pixels are NaN where the illumination changed or the plate shifted.
        """
        padded_frame = Frame(frame.number, frame.time_s, get_padded_view(frame.luma))
        light_changed, may_have_moved = self._change_detector.compare(padded_frame.luma)
        if light_changed or may_have_moved:
            self._handle_plate_change(frame, light_changed, may_have_moved)
        context = padded_frame, self._wells, self._arrays, self._parameters, self._workspace
        positions, wells = self._positions, self._wells
        detections["changed_pixels"] = self._pixel_counter.count_changes(padded_frame.luma)
        if not step_changed_wells(*context, positions):
            status = wells["status"]
            detections["changed_pixels"][status != TRACKING] = np.nan
            self._refit_backgrounds(frame, np.flatnonzero(status != TRACKING))
            step_wells(np.flatnonzero(status == REFITTED), *context, positions)
        positions += self._boxes.origins
        detections["heading"] = wells["heading"]
        detections["is_uncertain"] = wells["is_uncertain"] | wells["is_unconfirmed"]
        if self.plate_shifts:
            detections["heading"] = np.angle(
                np.exp(1j * wells["heading"]) * self._transform.rotation.conjugate()
            )
            unshifted = self._transform.apply_inverse(np.nan_to_num(positions, posinf=0))
            np.copyto(positions, unshifted, where=np.isfinite(positions))
        detections["position"] = positions

    def _set_boxes(self, boxes: WellBoxes, backgrounds: np.ndarray) -> None:
        """Store `boxes` and `backgrounds`, and derive the kernels' arrays from them."""
        self._boxes, self._backgrounds = boxes, backgrounds
        self._wells["left"], self._wells["top"] = boxes.origins.real, boxes.origins.imag
        # The floor pixels lie in three rows, so that they span few cache lines.
        offsets = np.linspace(-0.6, 0.6, FLOOR_PIXEL_COUNT // 3) + np.array([[-0.5j], [0], [0.5j]])
        points = boxes.centres[:, None] + offsets.ravel() * self._grid.radius_px
        floor_pixels = np.dstack([points.imag, points.real]).clip(0, np.array(boxes.shape) - 1)
        self._arrays = WellArrays(
            backgrounds.reshape(len(points), -1),
            boxes.search_weights.reshape(len(points), -1),
            boxes.radial_distance.reshape(len(points), -1),
            floor_pixels.astype(np.uint16),
            self._templates,
        )

    def _handle_plate_change(self, frame: Frame, light_changed: bool, may_have_moved: bool) -> None:
        """Follow a shift of the plate, and invalidate every background after a confirmed change."""
        previous, status = self._transform, self._wells["status"]
        mask = self._mask_larvae(frame.luma.shape)
        transform = (
            self._registration.locate(frame.luma, previous, mask) if may_have_moved else previous
        )
        if light_changed or transform is not previous:
            status[status == TRACKING] = LIGHT_CHANGED
        if transform is not None:
            if transform is not previous:
                self._move_boxes(transform, frame)
            self._change_detector = ChangeDetector(frame.luma, self._grid, mask)

    def _mask_larvae(self, frame_shape: tuple[int, ...]) -> np.ndarray:
        """Return an image that is 0 around the larvae's last positions, and 255 elsewhere."""
        mask = np.full(frame_shape, 255, np.uint8)
        positions = self._wells["x"] + 1j * self._wells["y"] + self._boxes.origins
        radius_px = round(0.8 * self._calibration.larva.length_px)
        for position in positions[np.isfinite(positions)]:
            position_px = round(position.real), round(position.imag)
            cv2.circle(mask, position_px, radius_px, (0,), cv2.FILLED)
        return mask

    def _move_boxes(self, transform: RigidTransform, frame: Frame) -> None:
        """Move the boxes, with their backgrounds and larvae, to the plate's new `transform`."""
        calibration, grid = self._calibration, self._calibration.grid.transform(transform)
        shift_px = float(np.abs(grid.centres - self._grid.centres).max())
        self.plate_shifts.append((frame.time_s, shift_px))
        rotation = transform.rotation / self._transform.rotation
        self._transform, self._grid = transform, grid
        # The calibration's tilt keeps the size of the boxes constant.
        boxes = create_boxes(grid._replace(tilt=calibration.grid.tilt), frame.luma.shape)
        boxes = boxes.exclude_pixels(calibration.overlays)
        self._move_larvae(boxes, rotation)
        self._pixel_counter.set_boxes(boxes)
        self._calibrated_backgrounds = boxes.align_images(
            calibration.boxes, calibration.backgrounds, transform.rotation
        )
        self._set_boxes(boxes, boxes.align_images(self._boxes, self._backgrounds, rotation))

    def _move_larvae(self, boxes: WellBoxes, rotation: complex) -> None:
        """Convert each larva's centroid, bounds and template from the current boxes to `boxes`."""
        wells, templates, (height, width) = self._wells, self._templates, boxes.shape
        before = wells["x"] + 1j * wells["y"]
        after = boxes.centres + rotation * (before - self._boxes.centres)
        wells["x"], wells["y"] = after.real, after.imag
        wells["heading"] += np.angle(rotation)
        shift = np.rint(np.nan_to_num(after - before))
        bounds = wells["bounds"] + np.column_stack([shift.real, shift.imag] * 2)
        wells["bounds"] = np.clip(bounds, 1, [width - 2, height - 2] * 2)
        templates["row"] = np.clip(templates["row"] + shift.imag[:, None], 1, height - 2)
        templates["column"] = np.clip(templates["column"] + shift.real[:, None], 1, width - 2)

    def _refit_backgrounds(self, frame: Frame, indices: np.ndarray) -> None:
        """Fit the backgrounds at `indices` to `frame`, and set each well REFITTED or OCCLUDED."""
        wells, noise = self._wells, self._calibration.noise
        observed = self._boxes.crop(frame.luma, indices) ^ np.uint8(self._parameters.invert_mask)
        calibrated, recent = self._calibrated_backgrounds[indices], self._backgrounds[indices]
        fit, recent_fit = fit_illumination(calibrated, observed), fit_illumination(recent, observed)
        # The recent background includes later changes, unless saturation or darkness erased it.
        use_recent = recent_fit.residual < 0.8 * fit.residual
        calibrated[use_recent] = recent[use_recent]
        refitted = apply_illumination(
            calibrated, np.where(use_recent[:, None], recent_fit.coefficients, fit.coefficients)
        )
        residual = np.where(use_recent, recent_fit.residual, fit.residual)
        contrast = self._calibration.larva.contrast * fit.gain
        self._light_changed_at_s[wells["status"] == LIGHT_CHANGED] = frame.time_s
        is_visible = (contrast > 5 * noise + 2) & (
            (residual < 0.25 * contrast + 8 * noise)
            | (frame.time_s - self._light_changed_at_s[indices] > _MAX_OCCLUSION_S)
        )
        wells["status"][indices] = np.where(is_visible, REFITTED, OCCLUDED)
        wells["settling_until_s"][indices] = frame.time_s + _SETTLING_S
        wells["gain"][indices[is_visible]] = fit.gain[is_visible]
        self._backgrounds[indices[is_visible]] = refitted[is_visible]
