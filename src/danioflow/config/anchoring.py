"""Anchoring of new corrections, which must precede any job that replaces the tracks."""

from contextlib import suppress
from pathlib import Path

from danioflow.config.study import Study
from danioflow.core.errors import InputError
from danioflow.io.paths import CORRECTION_ANCHORS_PATH, STORED_TRACKS_PATH
from danioflow.motion.corrections.anchor_file import has_unanchored_rows


def anchor_new_corrections(study: Study) -> None:
    """Anchor each new row of the corrections sheet to the stored tracks that its author saw."""
    for name, origin in study.tracking_origins.items():
        rows, locations = study.corrections.get(name, []), study.correction_locations.get(name, [])
        anchors = Path(CORRECTION_ANCHORS_PATH.format(recording=name))
        # The recording's own job reports the error, without blocking the other recordings.
        with suppress(InputError):
            if rows and has_unanchored_rows(rows, anchors):
                from danioflow.motion.corrections.anchors import verify_and_anchor_corrections

                tracks = Path(STORED_TRACKS_PATH.format(recording=name))
                verify_and_anchor_corrections(tracks, origin.info, rows, locations, anchors)
