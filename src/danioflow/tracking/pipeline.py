"""The tracking pipeline that plates and tanks share: calibration, frame loop and output."""

from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar, Literal, Protocol

import cv2
import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from danioflow.core.errors import format_list
from danioflow.core.plates import get_plate
from danioflow.core.preview import Detection, Preview
from danioflow.core.recording import Arena, RecordingInfo, RecordingSource, compute_missing_fraction
from danioflow.motion.track_arrays import TrackArrays
from danioflow.tracking.hypotheses import CalibrationError
from danioflow.tracking.light import LightMeter
from danioflow.tracking.results import Positions, SampleDetections, TrackStatistics
from danioflow.tracking.settings import TrackingSettings
from danioflow.video.frames import Frame, VideoMetadata
from danioflow.video.source import probe_video, read_frames, sample_frames

_PROGRESS_INTERVAL_FRAMES = 50


class Tracker(Protocol):
    """The part of tracking that depends on the type of arena."""

    SAMPLE_COUNT: ClassVar[int]  # frames to calibrate on
    MIN_KEY_FRAMES: ClassVar[int | None]  # passed to `sample_frames`
    DETECTION_DTYPE: ClassVar[np.dtype]  # of one animal in one frame
    ROW_ORDER: ClassVar[Literal["C", "F"]]  # of a chunk's rows: "C" by frame, "F" by animal

    animals: tuple[str, ...]
    tanks: dict[str, str]  # see `RecordingInfo.tanks`
    chunk_frame_count: int
    lookahead_frame_count: int  # tracked beyond a chunk before it is revised
    measured_px_per_mm: float | None  # None unless the arena has a standard size
    measured_settings: dict[str, float | str]
    calibration_notes: list[str]

    def __init__(
        self,
        source: RecordingSource,
        settings: TrackingSettings,
        metadata: VideoMetadata,
        samples: list[Frame],
    ) -> None:
        """Calibrate on `samples`, without retaining the list."""

    def get_arenas(self, px_per_unit: float) -> tuple[Arena, ...]:
        """Return the wells or compartments, with lengths in px divided by `px_per_unit`."""

    def sample_brightness(self, luma: np.ndarray) -> np.ndarray:
        """Return the pixels of `luma` from which light events are detected, as a 2-D array."""

    def track_frame(self, frame: Frame, detections: np.ndarray) -> None:
        """Fill `detections` with one `DETECTION_DTYPE` per animal. Frames arrive in order."""

    def revise_detections(self, detections: np.ndarray, frame_count: int) -> None:
        """Modify the next chunk, the first `frame_count` rows, given the frames that follow it."""

    def convert_detections(self, detections: np.ndarray, px_per_unit: float) -> Positions:
        """Convert the next chunk of `detections` (frames × animals) to the unit of the tracks."""

    def summarize(self, statistics: TrackStatistics) -> list[str]:
        """Return the notes, after the last frame."""

    def detect_in_samples(self, samples: list[Frame]) -> SampleDetections:
        """Detect the animals in one of the `samples`. The tracker cannot be run afterwards."""


def track_recording(
    source: RecordingSource,
    settings: TrackingSettings,
    write: Callable[[Iterable[pa.Table]], None],
    *,
    threads: int = 1,
    progress: Callable[[float], None] | None = None,
) -> RecordingInfo:
    """Track the video `source`, and return the recording's metadata.

    `write` receives the tracks as a lazy iterable of `TRACKS_SCHEMA` tables, and must consume it.
    `progress` is called with the completed fraction. The tracks do not depend on `threads`.
    """
    cv2.setNumThreads(threads)
    metadata = probe_video(source)
    tracker, info = _calibrate_tracker(source, settings, metadata)[:2]  # frees the samples
    frames = read_frames(source, threads=threads)
    return run_tracker(tracker, frames, metadata, info, write, progress or (lambda _: None))


def preview_recording(source: RecordingSource, settings: TrackingSettings) -> Preview:
    """Return one sampled frame of `source` with its arenas and detected animals, in px."""
    tracker, info, samples = _calibrate_tracker(source, settings, probe_video(source))
    luma, labels, positions, flags, masks = tracker.detect_in_samples(samples)
    animals = tuple(
        Detection(label, position.real, position.imag)
        for label, position in zip(labels, positions.tolist(), strict=True)
        if np.isfinite(position)
    )
    return Preview(luma, tracker.get_arenas(1) + masks, animals, replace(info, flags=flags))


def run_tracker(
    tracker: Tracker,
    frames: Iterable[Frame],
    metadata: VideoMetadata,
    info: RecordingInfo,
    write: Callable[[Iterable[pa.Table]], None],
    progress: Callable[[float], None],
) -> RecordingInfo:
    """Run a calibrated `tracker` over `frames`, and pass the tracks to `write` in chunks.

    Return `info` completed with the duration, light events, flags and notes of the run.
    """
    light_meter, statistics = LightMeter(metadata.black_level), TrackStatistics(info.animals)
    times_s = np.empty(tracker.chunk_frame_count + tracker.lookahead_frame_count)
    detections = np.empty((len(times_s), len(info.animals)), tracker.DETECTION_DTYPE)

    def flush_chunk(frame_count: int, tracked_count: int) -> pa.Table:
        tracker.revise_detections(detections[:tracked_count], frame_count)
        positions = tracker.convert_detections(detections[:frame_count], info.px_per_mm or 1)
        frame_numbers = statistics.frame_count + np.arange(frame_count)
        statistics.add_chunk(times_s[:frame_count], positions)
        columns = np.broadcast_arrays(
            np.arange(len(info.animals), dtype=np.int32),
            frame_numbers[:, None],
            times_s[:frame_count, None],
            *positions[:3],
        )
        arrays = TrackArrays(*(column.flatten(tracker.ROW_ORDER) for column in columns))
        table = arrays.to_table(info.animals)
        for name, values in zip(positions._fields[3:], positions[3:], strict=True):
            if values is not None:
                table = table.append_column(name, [values.flatten(tracker.ROW_ORDER)])
        return table

    def iter_chunks() -> Iterator[pa.Table]:
        row = 0
        for frame in frames:
            if row == len(times_s):
                yield flush_chunk(tracker.chunk_frame_count, row)
                row = tracker.lookahead_frame_count
                for buffer in times_s, detections:
                    buffer[:row] = buffer[tracker.chunk_frame_count :]
            light_meter.add_frame(frame.time_s, tracker.sample_brightness(frame.luma))
            tracker.track_frame(frame, detections[row])
            times_s[row], row = frame.time_s, row + 1
            if frame.number % _PROGRESS_INTERVAL_FRAMES == 0:
                progress(min(frame.time_s / metadata.duration_s, 1.0))
        yield flush_chunk(row, row)

    write(iter_chunks())
    progress(1.0)
    notes = tracker.summarize(statistics)
    if statistics.uncertain_count:
        fraction = statistics.uncertain_count / statistics.frame_count / len(info.animals)
        notes.append(
            f"In {fraction:.2%} of positions an animal's identity or location is uncertain; "
            f"see the overlay at {format_list(sorted(statistics.uncertain_times_s), 12)} s."
        )
    return replace(
        info,
        duration_s=round(statistics.last_time_s + 1 / metadata.fps, 6),
        missing=compute_missing_fraction(statistics.detection_counts, statistics.frame_count),
        arenas=tracker.get_arenas(info.px_per_mm or 1),
        events=light_meter.detect_events(),
        flags=statistics.get_flags(),
        notes=(*info.notes, *notes),
    )


def _select_tracker_type(source: RecordingSource) -> type[Tracker]:
    """Import only the tracker that `source.arena` needs, since each defines many kernels."""
    if get_plate(source.arena):
        from danioflow.tracking.plate.tracker import PlateTracker

        return PlateTracker
    from danioflow.tracking.tank.tracker import TankTracker

    return TankTracker


def _calibrate_tracker(
    source: RecordingSource, settings: TrackingSettings, metadata: VideoMetadata
) -> tuple[Tracker, RecordingInfo, list[Frame]]:
    """Return the calibrated tracker, the metadata before tracking, and the sampled frames."""
    tracker_type = _select_tracker_type(source)
    samples = sample_frames(
        source, tracker_type.SAMPLE_COUNT, min_keyframes=tracker_type.MIN_KEY_FRAMES
    )
    try:
        tracker = tracker_type(source, settings, metadata, samples)
    except CalibrationError as error:
        error.problems = error.args = (f"{source.paths[0]}: {error}",)
        raise
    notes, measured_scale = (
        [*metadata.notes, *tracker.calibration_notes],
        tracker.measured_px_per_mm,
    )
    px_per_mm = source.px_per_mm or measured_scale
    if px_per_mm and measured_scale and abs(px_per_mm / measured_scale - 1) > 0.1:
        notes.append(
            f"The sheet's {px_per_mm:.3g} px per mm is used, but the spacing of the wells "
            f"gives {measured_scale:.3g}."
        )
    info = RecordingInfo(
        format="video",
        animals=tracker.animals,
        duration_s=metadata.duration_s,
        fps=metadata.fps,
        length_unit="mm" if px_per_mm else "px",
        px_per_mm=px_per_mm,
        arenas=tracker.get_arenas(px_per_mm or 1),
        tanks=tracker.tanks,
        measured=tracker.measured_settings,
        notes=tuple(notes),
    )
    return tracker, info, samples
