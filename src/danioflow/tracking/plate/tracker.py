"""The `Tracker` for plates."""

from typing import ClassVar, Literal

import numpy as np

from danioflow.core.errors import format_list
from danioflow.core.plates import Plate, get_plate
from danioflow.core.recording import Arena, RecordingSource
from danioflow.tracking.plate.grid_selection import calibrate_plate
from danioflow.tracking.plate.state import DETECTION
from danioflow.tracking.plate.well_tracker import WellTracker
from danioflow.tracking.results import (
    Positions,
    SampleDetections,
    TrackStatistics,
    format_measured_settings,
)
from danioflow.tracking.settings import TrackingSettings
from danioflow.video.frames import Frame, VideoMetadata

CHUNK_ROW_COUNT = 250_000
_MIN_STEP_BODY_LENGTHS = 0.04
_DEFAULT_SENSITIVITY = 20  # grey levels, as is usual in ZebraBox


class PlateTracker:
    """Tracks one larva per well. `pipeline.Tracker` documents the attributes and methods."""

    SAMPLE_COUNT: ClassVar[int] = 9
    MIN_KEY_FRAMES: ClassVar[int | None] = 3
    DETECTION_DTYPE: ClassVar[np.dtype] = DETECTION
    ROW_ORDER: ClassVar[Literal["C", "F"]] = "F"

    def __init__(
        self,
        source: RecordingSource,
        settings: TrackingSettings,
        metadata: VideoMetadata,
        samples: list[Frame],
    ) -> None:
        plate = get_plate(source.arena)
        assert plate is not None
        self._calibration = calibration = calibrate_plate(samples, plate, settings, source.paths[0])
        body_length_px = calibration.larva.length_px
        min_step_px = settings.min_step_px or max(_MIN_STEP_BODY_LENGTHS * body_length_px, 0.5)
        sensitivity = settings.sensitivity or _DEFAULT_SENSITIVITY
        self._well_tracker = WellTracker(calibration, metadata.fps, min_step_px, sensitivity)
        self._last_positions = np.full(len(plate.wells), np.nan, complex)
        self.animals = tuple(plate.wells)
        self.lookahead_frame_count = 0
        self.tanks: dict[str, str] = {}
        self.chunk_frame_count = CHUNK_ROW_COUNT // len(self.animals)
        self.measured_px_per_mm = _measure_scale(calibration.grid.centres, plate)
        self.measured_settings = format_measured_settings(
            calibration.is_bright,
            calibration.threshold,
            settings.body_length_px or body_length_px,
            min_step_px,
        ) | {
            "sensitivity": sensitivity,
            "well_shape": calibration.grid.shape,
            "well_radius_px": round(calibration.wall_radius_px, 1),
        }
        self.calibration_notes = (
            []
            if source.px_per_mm or self.measured_px_per_mm
            else ["Positions are in pixels. For mm, give px_per_mm in the recordings sheet."]
        )

    def get_arenas(self, px_per_unit: float) -> tuple[Arena, ...]:
        grid, radius = self._calibration.grid, self._calibration.wall_radius_px / px_per_unit
        diagonals = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) * radius * np.exp(1j * grid.tilt)
        arenas = []
        for name, centre in zip(self.animals, (grid.centres / px_per_unit).tolist(), strict=True):
            corners = (centre + diagonals).tolist() if grid.shape == "square" else []
            outline = tuple((corner.real, corner.imag) for corner in corners)
            arenas.append(Arena(name, grid.shape, centre.real, centre.imag, radius, outline))
        return tuple(arenas)

    def sample_brightness(self, luma: np.ndarray) -> np.ndarray:
        return luma

    def track_frame(self, frame: Frame, detections: np.ndarray) -> None:
        self._well_tracker.track_frame(frame, detections)

    def revise_detections(self, detections: np.ndarray, frame_count: int) -> None:
        """A larva's identity is its well, so there is nothing to revise."""

    def convert_detections(self, detections: np.ndarray, px_per_unit: float) -> Positions:
        """Forward-fill `detections`, so that a resting larva retains exactly its last position."""
        is_missing = np.isnan(detections["position"])
        history = np.vstack([self._last_positions, detections["position"]])
        last_moves = np.maximum.accumulate(np.isfinite(history) * np.arange(len(history))[:, None])
        filled = np.take_along_axis(history, last_moves, axis=0)
        self._last_positions = filled[-1]
        points = np.where(is_missing, complex(np.nan, np.nan), filled[1:]) / px_per_unit
        return Positions(
            points.real,
            points.imag,
            detections["is_uncertain"] & ~is_missing,
            np.where(is_missing, np.nan, detections["heading"]),
            detections["changed_pixels"].astype(float),
        )

    def summarize(self, statistics: TrackStatistics) -> list[str]:
        counts, frame_count, notes = statistics.detection_counts, statistics.frame_count, []
        shifts = self._well_tracker.plate_shifts
        if times_s := sorted({int(time_s) for time_s, shift_px in shifts if shift_px >= 1}):
            notes.append(
                f"The plate was nudged at {format_list(times_s)} s. The wells followed it, and "
                "positions are given as if it had stayed."
            )
        if incomplete := self._select_wells((counts > 0) & (counts < 0.95 * frame_count)):
            notes.append(
                f"The larva was lost in over 5% of the frames in {format_list(incomplete)}."
            )
        return notes if counts.any() else [*notes, "No larva was found in any well."]

    def detect_in_samples(self, samples: list[Frame]) -> SampleDetections:
        """Use the calibration's reference frame, in which the wells were located."""
        frame, detections = self._calibration.frame, np.empty(len(self.animals), DETECTION)
        self.track_frame(frame, detections)
        positions = detections["position"]
        empty = self._select_wells(np.isnan(positions) & (self._calibration.well_contrasts == 0))
        return SampleDetections(frame.luma, self.animals, positions, dict.fromkeys(empty, "empty"))

    def _select_wells(self, mask: np.ndarray) -> list[str]:
        return [self.animals[index] for index in np.flatnonzero(mask)]


def _measure_scale(centres: np.ndarray, plate: Plate) -> float | None:
    """Return px per mm from the square grid, mirrored or not, that best fits the well `centres`.

    Return None if `plate` has no standard pitch.
    """
    rows, columns = np.indices((plate.rows, plate.columns)).reshape(2, -1)
    grid = columns + 1j * rows
    grid -= grid.mean()
    projection = max(abs(np.vdot(grid, centres)), abs(grid @ centres))
    return float(projection / np.vdot(grid, grid).real) / plate.pitch_mm if plate.pitch_mm else None
