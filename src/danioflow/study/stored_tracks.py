"""A video's uncorrected tracks as the user's data, which outlive the video and the tracker.

Snakemake deletes a job's outputs before it runs and after it fails. So the latest complete tracks
of each video are also linked into a directory that no rule declares.
"""

import ast
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from danioflow.core.errors import InputError, format_list
from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingInfo, RecordingSource
from danioflow.io.atomic import link_atomically, write_atomically
from danioflow.io.paths import (
    RAW_TRACKS_PATH,
    RECORDING_INFO_PATH,
    STORED_ORIGIN_PATH,
    STORED_TRACKS_PATH,
    TRACKING_ORIGIN_PATH,
)

ABSENT_VIDEO_NOTE = "The video is absent, so the tracks stored from it are in use."
UNVERIFIED_NOTE = (
    "The stored tracks are unverified: the path of their video and their `tracking` settings were "
    "not recorded. Restore the video to track it again."
)


class TrackingOrigin(Struct, frozen=True):
    """What a video's uncorrected tracks were made from, and their metadata."""

    source: RecordingSource  # inferred, and without `paths`, if `settings` is None
    settings: dict[str, Any] | None  # the `tracking` keys that were set; None if unknown
    checksums: list[str]  # of the video's files
    info: RecordingInfo
    format_version: int = 2

    @property
    def absence_note(self) -> str:
        """The message for a run that uses these tracks without their video."""
        return ABSENT_VIDEO_NOTE + f" {UNVERIFIED_NOTE}" * (self.settings is None)

    def list_paths(self, pattern: str) -> tuple[str, ...]:
        """Return a path for each checksum, numbered after the row's `pattern` where unknown."""
        numbered = tuple(f"{pattern} ({index + 1})" for index in range(len(self.checksums)))
        return self.source.paths or (numbered if len(numbered) > 1 else (pattern,))


class _ChecksumRecordV1(Struct):
    """`TRACKING_ORIGIN_PATH` in format version 1, which kept the rest in Snakemake's metadata."""

    stamp: str
    checksums: list[str]


def write_origin(
    recording: str,
    source: RecordingSource,
    settings: Struct,
    checksums: list[str],
    info: RecordingInfo,
) -> None:
    """Describe the newly written `RAW_TRACKS_PATH` of `recording`, and store both files."""
    origin = TrackingOrigin(source, _drop_unset(msgspec.to_builtins(settings)), checksums, info)
    _store_tracks(recording, origin)
    link_atomically(
        _get_path(STORED_ORIGIN_PATH, recording), _get_path(TRACKING_ORIGIN_PATH, recording)
    )


def read_origin(recording: str, source: RecordingSource) -> TrackingOrigin | None:
    """Return the origin of the stored tracks of `recording`, or None if there are none.

    Tracks in format version 1 are migrated first, which adds files and changes none. `source` is
    the recording's row, and supplies the cells that version 1 did not store. Those are never saved.
    """
    path = _get_path(STORED_ORIGIN_PATH, recording)
    if not path.exists() and (origin := _read_origin_v1(recording)):
        completed = _complete_origin(origin, source)
        is_contradicted = completed.source != replace(source, paths=completed.source.paths)
        # If the video is present, it is tracked again, and these tracks must outlive that job.
        if is_contradicted and not Path(source.paths[0]).exists():
            return completed
        _store_tracks(recording, origin)
    if not (path.exists() and _get_path(STORED_TRACKS_PATH, recording).exists()):
        return None
    try:
        return _complete_origin(msgspec.json.decode(path.read_bytes(), type=TrackingOrigin), source)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{path} is damaged ({error}); restore it from a backup, or delete it to track again"
        ) from None


def is_video_absent(origin: TrackingOrigin, pattern: str, present: Sequence[str]) -> bool:
    """Whether the row's `pattern` names the tracked video, of which only `present` files exist."""
    tracked = set(origin.source.paths)
    is_subset = len(present) < len(origin.checksums) and (not tracked or tracked >= set(present))
    return is_subset and all(
        PurePath(pattern) in (path, path.parent) or path.full_match(pattern)
        for path in map(PurePath, tracked)
    )


def validate_origin(origin: TrackingOrigin, source: RecordingSource, settings: Struct) -> None:
    """Raise InputError unless an absent video was tracked with this `source` and `settings`."""
    tracked = asdict(replace(origin.source, paths=())) | (origin.settings or {})
    current = asdict(replace(source, paths=()))
    if origin.settings is not None:
        current |= _drop_unset(msgspec.to_builtins(settings))
    changed = [
        f"`{key}` {'unset' if tracked.get(key) is None else tracked[key]}"
        for key in tracked | current
        if tracked.get(key) != current.get(key)
    ]
    if changed:
        raise InputError(
            f"the video {source.paths[0]} is absent, and its stored tracks were made with "
            f"{format_list(changed)}; restore the video, or undo the change (`per_recording` sets "
            "`tracking` for one recording)"
        )


def _get_path(template: str, recording: str) -> Path:
    return Path(template.format(recording=recording))


def _store_tracks(recording: str, origin: TrackingOrigin) -> None:
    """Link the raw tracks of `recording` to `STORED_TRACKS_PATH`, and store `origin` too."""
    link_atomically(_get_path(RAW_TRACKS_PATH, recording), _get_path(STORED_TRACKS_PATH, recording))
    content = msgspec.json.format(msgspec.json.encode(origin))
    write_atomically(_get_path(STORED_ORIGIN_PATH, recording), content)


def _drop_unset(settings: dict[str, Any]) -> dict[str, Any]:
    """Keep the keys that are set, as JSON, so that a later release's new keys change nothing."""
    nested = {
        key: _drop_unset(value) if isinstance(value, dict) else value
        for key, value in msgspec.json.decode(msgspec.json.encode(settings)).items()
    }
    return {key: value for key, value in nested.items() if value not in (None, [], {})}


def _read_origin_v1(recording: str) -> TrackingOrigin | None:
    """Reconstruct the origin of tracks in format version 1, or return None if there are none."""
    try:
        record = msgspec.json.decode(
            _get_path(TRACKING_ORIGIN_PATH, recording).read_bytes(), type=_ChecksumRecordV1
        )
        info = msgspec.json.decode(
            _get_path(RECORDING_INFO_PATH, recording).read_bytes(), type=RecordingInfo
        )
        _get_path(RAW_TRACKS_PATH, recording).stat()
    except OSError, ValueError:
        return None
    key = urlsafe_b64encode(RAW_TRACKS_PATH.format(recording=recording).encode()).decode()
    try:
        params = msgspec.json.decode(Path(".snakemake/metadata", key).read_bytes())["params"]
        source_json, settings_json = map(ast.literal_eval, params[-2:])  # sorted, after two hashes
        source = msgspec.json.decode(source_json, type=RecordingSource)
        settings = _drop_unset(msgspec.json.decode(settings_json))
    except OSError, ValueError, TypeError:
        source, settings = RecordingSource(()), None
        info = replace(info, notes=(*info.notes, UNVERIFIED_NOTE))
    return TrackingOrigin(source, settings, record.checksums, info)


def _complete_origin(origin: TrackingOrigin, source: RecordingSource) -> TrackingOrigin:
    """Return `origin`, with its source inferred from the row `source` if it was not recorded."""
    if origin.settings is not None:
        return origin
    return replace(origin, source=_infer_source_v1(source, origin.info))


def _infer_source_v1(source: RecordingSource, info: RecordingInfo) -> RecordingSource:
    """Return the row `source`, with the value in `info` for each cell that contradicts it."""
    plate = get_plate(source.arena)
    wells = tuple(plate.wells) if plate else ()
    tracked_wells = info.animals if info.animals[0] == "A1" else ()
    return replace(
        source,
        paths=(),
        arena=source.arena if wells == tracked_wells else "of another layout",
        fps=source.fps and info.fps,
        px_per_mm=info.px_per_mm if source.px_per_mm or not plate else None,
        animals=source.animals if plate else source.animals and len(info.animals),
    )
