"""Keep each correction row tied to the same fish when a recording is tracked again."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.io.checksums import hash_file
from danioflow.motion.corrections.anchor_file import (
    AnchorFile,
    RowAnchor,
    read_anchor_file,
    write_anchor_file,
)
from danioflow.motion.corrections.anchor_positions import PositionTable, get_scale, read_positions
from danioflow.motion.corrections.anchor_sampling import (
    estimate_body_length,
    sample_row,
    sample_video,
)
from danioflow.motion.corrections.anchor_verification import (
    list_samples,
    verify_recording,
    verify_row,
)
from danioflow.motion.corrections.apply import describe_row, find_unknown_animal_errors
from danioflow.motion.corrections.row import Correction

# Intervals this close count as overlapping, so that an edited single-frame row keeps its anchor.
EDIT_MARGIN_S = 1.0


def verify_and_anchor_corrections(
    raw_tracks: Path,
    info: RecordingInfo,
    corrections: Sequence[Correction],
    locations: Sequence[str],
    anchor_path: Path,
) -> None:
    """Verify `corrections` if `raw_tracks` changed since `anchor_path` was written, then update it.

    Raise InputError, with one problem per row and `anchor_path` unchanged, if a row may no longer
    refer to the same fish. `locations[i]` names the file and row of `corrections[i]`.
    """
    if not corrections:
        anchor_path.unlink(missing_ok=True)
        return
    stored = read_anchor_file(anchor_path)
    tracks_sha256 = hash_file(raw_tracks)
    if stored and stored.tracks_sha256 != tracks_sha256:
        _verify_corrections(raw_tracks, info, corrections, locations, stored)
    table = read_positions(raw_tracks, info, corrections)
    body_length = estimate_body_length(table)
    anchors = []
    for index, row in enumerate(corrections):
        if not find_unknown_animal_errors([row], info):
            anchors.append(sample_row(table, row, corrections[:index], body_length))
            table.apply_correction(row)
    anchor_file = AnchorFile(
        version=1,
        tracks_sha256=tracks_sha256,
        length_unit=info.length_unit,
        scale=get_scale(info),
        body_length=body_length,
        animal_count=len(info.animals),
        video_samples=sample_video(table, body_length),
        anchors=tuple(anchors),
    )
    write_anchor_file(anchor_path, anchor_file)


def _verify_corrections(
    raw_tracks: Path,
    info: RecordingInfo,
    corrections: Sequence[Correction],
    locations: Sequence[str],
    stored: AnchorFile,
) -> None:
    """Raise InputError for each of `corrections` whose `stored` anchor contradicts `raw_tracks`."""
    sampled_frames = {sample.frame for sample in list_samples(stored)}
    table = read_positions(raw_tracks, info, (), sampled_frames)
    recording_cause = verify_recording(table, stored)
    anchors = _match_anchors(table, corrections, stored.anchors)
    problems = []
    for row, location, anchor in zip(corrections, locations, anchors, strict=True):
        if anchor and (cause := recording_cause or verify_row(table, anchor, stored)):
            # The row is not applied, so the rows below are verified as they are after its removal.
            problems.append(
                f"{location}: {describe_row(row)}: the tracks changed since this row was written, "
                f"and {cause}; remove the row, run, check the overlay, and add the row again if it "
                "is still needed"
            )
        elif not find_unknown_animal_errors([row], info):
            table.apply_correction(row)
    if problems:
        raise InputError(*problems)


def _match_anchors(
    table: PositionTable, corrections: Sequence[Correction], anchors: Sequence[RowAnchor]
) -> list[RowAnchor | None]:
    """Return each row's anchor: one with equal content, or else that of the row before an edit."""
    unmatched = list(anchors)
    matches = []
    for row in corrections:
        matches.append(match := next((anchor for anchor in unmatched if anchor.row == row), None))
        if match:
            unmatched.remove(match)
    return [
        match or _find_edited_anchor(table, row, unmatched)
        for row, match in zip(corrections, matches, strict=True)
    ]


def _find_edited_anchor(
    table: PositionTable, row: Correction, anchors: Sequence[RowAnchor]
) -> RowAnchor | None:
    """Return the nearest of the overlapping `anchors` with the action and animals of `row`."""
    start_s, end_s = _get_interval_s(table, row)
    candidates = []
    for anchor in anchors:
        old_start_s, old_end_s = _get_interval_s(table, anchor.row)
        if (
            anchor.row.action == row.action
            and set(anchor.row.animals) == set(row.animals)
            and max(start_s, old_start_s) <= min(end_s, old_end_s) + EDIT_MARGIN_S
        ):
            candidates.append((abs(start_s - old_start_s) + abs(end_s - old_end_s), anchor))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _get_interval_s(table: PositionTable, row: Correction) -> tuple[float, float]:
    """Return the interval of `row` in seconds, clipped to the frames of `table`."""
    if not table.frame.size:
        return 0.0, 0.0
    start_s, end_s = (
        time_s if frame is None else np.interp(float(frame), table.frame, table.time_s)
        for time_s, frame in ((row.from_s, row.from_frame), (row.to_s, row.to_frame))
    )
    if end_s is None:
        end_s = start_s if row.action == "set" else np.inf
    start_s, end_s = np.clip([start_s or 0.0, end_s or 0.0], table.time_s[0], table.time_s[-1])
    return float(start_s), float(end_s)
