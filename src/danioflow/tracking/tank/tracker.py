"""The `Tracker` for tanks."""

from functools import partial
from itertools import accumulate, pairwise
from typing import ClassVar, Literal

import numpy as np
from msgspec.structs import replace

from danioflow.core.errors import InputError, format_list
from danioflow.core.recording import Arena, RecordingSource
from danioflow.tracking.results import Positions, SampleDetections, TrackStatistics
from danioflow.tracking.settings import TrackingSettings
from danioflow.tracking.tank.compartment import CompartmentTracker
from danioflow.tracking.tank.detection import DETECTION
from danioflow.tracking.tank.illumination import BrightnessSampler
from danioflow.tracking.tank.outlines import create_arena, create_mask, is_circle
from danioflow.tracking.tank.recognition import (
    LOOKAHEAD_BLOCK_COUNT,
    IdentityCorrector,
    get_block_frame_count,
)
from danioflow.tracking.tank.settings import Compartment
from danioflow.tracking.tank.walls import OutlineMonitor, detect_tanks
from danioflow.video.frames import Frame, VideoMetadata

MAX_FISH = 150  # per compartment
CHUNK_FRAME_COUNT, _CHUNK_ROW_COUNT = 20_000, 200_000  # a chunk ends at either
_OUTLINE_HINT = "For distances to the wall or the surface, give `tracking.tank.outlines`."


class TankTracker:
    """Tracks each compartment of a tank. `pipeline.Tracker` documents attributes and methods."""

    SAMPLE_COUNT: ClassVar[int] = 24
    MIN_KEY_FRAMES: ClassVar[int | None] = None
    DETECTION_DTYPE: ClassVar[np.dtype] = DETECTION
    ROW_ORDER: ClassVar[Literal["C", "F"]] = "C"

    def __init__(
        self,
        source: RecordingSource,
        settings: TrackingSettings,
        metadata: VideoMetadata,
        samples: list[Frame],
    ) -> None:
        self._compartments = _resolve_compartments(source, settings, metadata)
        self._masks, self._shape = settings.tank.masks, (metadata.height, metadata.width)
        calibrate = partial(self._calibrate_compartments, source, settings, metadata, samples)
        self._trackers = calibrate()
        self._monitors: dict[str, OutlineMonitor] = {}
        self._is_outline_given = bool(settings.tank.compartments or settings.tank.outlines)
        if not self._is_outline_given and self._detect_outlines(source.animals):
            self._trackers = calibrate()
        for tracker in self._trackers:
            if (monitor := self._monitors.get(tracker.name)) and tracker.calibration.body:
                tracker.set_outline(monitor.mask)
        is_divided = bool(settings.tank.compartments) or len(self._trackers) > 1
        counts = [tracker.calibration.fish_count for tracker in self._trackers]
        if source.animals not in (None, sum(counts)):
            raise InputError(
                f"{source.paths[0]}: the sheet says {source.animals} animals, but {sum(counts)} "
                "were counted; give `animals` for each compartment"
            )
        self._slices = [slice(*bounds) for bounds in pairwise(accumulate(counts, initial=0))]
        self._brightness_sampler = BrightnessSampler([frame.luma for frame in samples])
        self.animals = tuple(str(index + 1) for index in range(sum(counts)))
        has_several_tanks = is_divided and not settings.tank.compartments
        self.tanks = {
            animal: tracker.name
            for tracker, indices in zip(self._trackers, self._slices, strict=True)
            for animal in self.animals[indices]
            if has_several_tanks
        }
        block_size = get_block_frame_count(metadata.fps)
        self._correctors = [IdentityCorrector(count, block_size) for count in counts]
        chunk_size = min(CHUNK_FRAME_COUNT, _CHUNK_ROW_COUNT // len(self.animals))
        self.chunk_frame_count = max(chunk_size // block_size, 1) * block_size
        self.lookahead_frame_count = LOOKAHEAD_BLOCK_COUNT * block_size
        self.measured_px_per_mm: float | None = None
        self.measured_settings = {
            f"{tracker.name}: {key}" if is_divided else key: value
            for tracker in self._trackers
            for key, value in tracker.measured_settings.items()
        }
        self.calibration_notes = self._describe_compartments(is_divided)

    def _calibrate_compartments(
        self,
        source: RecordingSource,
        settings: TrackingSettings,
        metadata: VideoMetadata,
        samples: list[Frame],
    ) -> list[CompartmentTracker]:
        """Return a tracker per compartment. Where compartments overlap, the first has the pixel."""
        is_available, trackers = np.ones((metadata.height, metadata.width), bool), []
        for outline in self._masks:
            is_available &= ~create_mask(outline, is_available.shape)
        for name, compartment in self._compartments.items():
            count = compartment.animals
            _validate_fish_count(source, name, count or 0)
            mask = is_available & create_mask(
                compartment.corners, self._shape, is_circle(compartment)
            )
            is_available &= ~mask
            trackers.append(
                CompartmentTracker(name, mask, count, samples, settings, metadata.black_level)
            )
            _validate_fish_count(source, name, trackers[-1].calibration.fish_count)
        return trackers

    def _detect_outlines(self, animal_count: int | None) -> bool:
        """Find the walls in the undivided frame. Return whether it was divided into tanks."""
        tracker = self._trackers[0]
        calibration, (left, top) = tracker.calibration, tracker.corner
        if calibration.body is None:
            return False
        (height, width), length_px = calibration.background.shape, calibration.body.length
        padding = (top, self._shape[0] - top - height), (left, self._shape[1] - left - width)
        background = np.pad(calibration.background, padding, "edge")
        positions = [points + complex(left, top) for points in calibration.positions]
        tanks = detect_tanks(background, positions, length_px)
        names = [f"tank {index + 1}" if len(tanks) > 1 else "tank" for index in range(len(tanks))]
        for name, tank in zip(names, tanks, strict=True):
            self._monitors[name] = OutlineMonitor(tank.outline, self._shape, length_px)
        if len(tanks) > 1:
            is_counted = sum(tank.fish_count for tank in tanks) == animal_count
            self._compartments = {
                name: Compartment(tank.region, tank.fish_count if is_counted else None)
                for name, tank in zip(names, tanks, strict=True)
            }
        return len(tanks) > 1

    def _describe_compartments(self, is_divided: bool) -> list[str]:
        """Return notes on each compartment's fish, with their numbers if the tank `is_divided`."""
        notes = []
        for tracker, indices in zip(self._trackers, self._slices, strict=True):
            name, count, last = tracker.name, tracker.calibration.fish_count, indices.stop
            if is_divided:
                numbers = (
                    f"animals {indices.start + 1} to {last}" if count > 1 else f"animal {last}"
                )
                notes.append(f"'{name}' holds {numbers}.")
            if tracker.calibration.body is None:
                notes.append(f"No fish was found in '{name}'.")
            elif self._compartments[name].animals is None:
                notes.append(f"{count} fish counted in '{name}'; if that is wrong, give `animals`.")
        if not (self._is_outline_given or self._monitors):
            notes.append(f"No tank wall was found. {_OUTLINE_HINT}")
        return notes

    def get_arenas(self, px_per_unit: float) -> tuple[Arena, ...]:
        """Without a given or a confirmed outline, the arena is the tank's share of the frame."""
        outlines = self._compartments | {
            name: monitor.outline
            for name, monitor in self._monitors.items()
            if monitor.is_confirmed
        }
        return tuple(
            create_arena(name, outline.corners, px_per_unit, is_circle(outline))
            for name, outline in outlines.items()
        )

    def sample_brightness(self, luma: np.ndarray) -> np.ndarray:
        return self._brightness_sampler.sample(luma)

    def track_frame(self, frame: Frame, detections: np.ndarray) -> None:
        for tracker, indices in zip(self._trackers, self._slices, strict=True):
            tracker.track_frame(frame, detections[indices])

    def revise_detections(self, detections: np.ndarray, frame_count: int) -> None:
        for corrector, indices in zip(self._correctors, self._slices, strict=True):
            corrector.correct_identities(detections[:, indices], frame_count)

    def convert_detections(self, detections: np.ndarray, px_per_unit: float) -> Positions:
        for tracker, indices in zip(self._trackers, self._slices, strict=True):
            if monitor := self._monitors.get(tracker.name):
                rows = detections[:, indices]
                monitor.add_positions((rows["x"] + 1j * rows["y"])[~rows["is_uncertain"]])
        x, y = detections["x"] / px_per_unit, detections["y"] / px_per_unit
        return Positions(x, y, detections["is_uncertain"], detections["heading"])

    def summarize(self, statistics: TrackStatistics) -> list[str]:
        times_s = sorted({round(t) for tracker in self._trackers for t in tracker.shift_times_s})
        note = f"The picture shifted at {format_list(times_s)} s; the tracks allow for it."
        notes = [note] if times_s else []
        if poor_count := sum(tracker.poor_count for tracker in self._trackers):
            fraction = poor_count / statistics.frame_count / len(self.animals)
            notes.append(
                f"In {fraction:.2%} of positions the image does not match a fish; "
                "they are marked uncertain, or missing."
            )
        return notes + [
            f"Fish swam outside the wall that was found for '{name}'. {_OUTLINE_HINT}"
            for name, monitor in self._monitors.items()
            if not monitor.is_confirmed
        ]

    def detect_in_samples(self, samples: list[Frame]) -> SampleDetections:
        """Use the earliest of the `samples` with the most detections."""
        detections = np.empty((len(samples), len(self.animals)), DETECTION)
        for frame, row in zip(samples, detections, strict=True):
            for tracker in self._trackers:
                tracker.reset_identities()
            self.track_frame(frame, row)
        best = int(np.isfinite(detections["x"]).sum(axis=1).argmax())
        # Fish are numbered in the first frame. In a later one, only a single fish's is certain.
        labels = [
            name if best == 0 or indices.stop - indices.start == 1 else ""
            for indices in self._slices
            for name in self.animals[indices]
        ]
        masks = tuple(create_arena(f"mask {n}", mask) for n, mask in enumerate(self._masks, 1))
        positions = detections[best]["x"] + 1j * detections[best]["y"]
        return SampleDetections(samples[best].luma, labels, positions, {}, masks)


def _resolve_compartments(
    source: RecordingSource, settings: TrackingSettings, metadata: VideoMetadata
) -> dict[str, Compartment]:
    """Return the compartments, with each fish count that follows from `source.animals` set."""
    entire_frame = Compartment(((0, 0), (metadata.width - 1, metadata.height - 1)))
    if settings.tank.compartments and settings.tank.outlines:
        raise InputError(
            f"{source.paths[0]}: `tracking.tank` has both `compartments` and `outlines`; keep "
            "`compartments` for the parts of one tank, or `outlines` for whole tanks"
        )
    compartments = {**settings.tank.compartments, **settings.tank.outlines} or {
        "tank": entire_frame
    }
    if source.animals is None:
        return compartments
    unspecified = [name for name, item in compartments.items() if item.animals is None]
    specified_count = sum(item.animals or 0 for item in compartments.values())
    remainder = source.animals - specified_count
    if remainder < len(unspecified) or (remainder and not unspecified):
        raise InputError(
            f"{source.paths[0]}: the sheet says {source.animals} animals, but the compartments "
            f"hold {'at least ' * bool(unspecified)}{specified_count + len(unspecified)}; "
            "make them agree"
        )
    for name in unspecified if len(unspecified) in (1, remainder) else ():
        compartments[name] = replace(compartments[name], animals=remainder // len(unspecified))
    return compartments


def _validate_fish_count(source: RecordingSource, name: str, count: int) -> None:
    if count > MAX_FISH:
        raise InputError(
            f"{source.paths[0]}: '{name}' has {count} fish, but identities can be kept for at most "
            f"{MAX_FISH}; correct `animals`, or import the tracks of a tracker for large shoals"
        )
