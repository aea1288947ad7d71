"""From an export to the tracks and activity in a study's results."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from danioflow.core.recording import RecordingInfo, RecordingSource
from danioflow.io import paths, store
from danioflow.motion.corrections.row import Correction
from danioflow.motion.finalize import finalize_tracks
from danioflow.motion.settings import ActivitySettings
from danioflow.readers.api import import_recording
from danioflow.readers.settings import ImportSettings


def import_export(
    recording: str,
    source: RecordingSource,
    settings: ImportSettings,
    corrections: Sequence[Correction],
    locations: Sequence[str],
    activity_settings: ActivitySettings,
) -> RecordingInfo:
    """Read `source`, write the tracks and activity of `recording`, and return its metadata.

    Tracks go through `finalize_tracks`, which takes the last three arguments. An export of
    activity gets an empty tracks file.
    """
    tracks, activity = (
        path.format(recording=recording) for path in (paths.TRACKS_PATH, paths.ACTIVITY_PATH)
    )
    write_tracks = partial(store.write_chunks, tracks, schema=store.TRACKS_SCHEMA)
    write_activity = partial(store.write_chunks, activity, schema=store.ACTIVITY_SCHEMA)
    info = import_recording(source, settings, write_tracks, write_activity)
    if info.length_unit is None:
        write_tracks([])
        return info
    return finalize_tracks(recording, Path(tracks), info, corrections, locations, activity_settings)
