"""From a recording's uncorrected tracks to its final tracks and activity."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from danioflow.core.recording import PIXEL_ACTIVITY_UNIT, RecordingInfo
from danioflow.io import store
from danioflow.io.atomic import replace_atomically
from danioflow.io.paths import ACTIVITY_PATH, CORRECTION_ANCHORS_PATH, TRACKS_PATH
from danioflow.motion.activity import calibrate_movement, compute_burst_duration
from danioflow.motion.corrections.anchors import verify_and_anchor_corrections
from danioflow.motion.corrections.apply import apply_corrections
from danioflow.motion.corrections.row import Correction
from danioflow.motion.pixel_activity import compute_pixel_activity
from danioflow.motion.settings import ActivitySettings


def finalize_tracks(
    recording: str,
    raw_tracks: Path,
    info: RecordingInfo,
    corrections: Sequence[Correction],
    locations: Sequence[str],
    settings: ActivitySettings,
) -> RecordingInfo:
    """Correct `raw_tracks`, and write the tracks and activity of `recording`.

    `locations` holds the sheet and row of each correction. Return `info` with the movement
    thresholds that were measured.
    """
    tracks, activity, anchors = (
        Path(path.format(recording=recording))
        for path in (TRACKS_PATH, ACTIVITY_PATH, CORRECTION_ANCHORS_PATH)
    )
    verify_and_anchor_corrections(raw_tracks, info, corrections, locations, anchors)
    chunks = store.read_chunks(raw_tracks)
    if corrections:
        info = replace(info, correction_count=len(corrections))
        chunks = apply_corrections(chunks, corrections, info, locations)
    if corrections or raw_tracks != tracks:
        with replace_atomically(tracks) as temporary:
            store.write_chunks(temporary, store.attach_metadata(chunks, info), store.TRACKS_SCHEMA)
    info = calibrate_movement(store.read_chunks(tracks), info, settings)
    if settings.signal == "changed_pixels" and info.format == "video":
        measured = info.measured | {"pixel_threshold": settings.pixel_threshold}
        info = replace(info, activity_unit=PIXEL_ACTIVITY_UNIT, measured=measured)
        bins = compute_pixel_activity(store.read_chunks(tracks), info, settings.pixel_threshold)
    else:
        bins = compute_burst_duration(store.read_chunks(tracks), info)
    store.write_chunks(activity, store.attach_metadata(bins, info), store.ACTIVITY_SCHEMA)
    return info
