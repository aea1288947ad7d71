"""Run the repertoire's stages in memory on one plate's tracks, for tests and benchmarks."""

import pandas as pd
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.io.store import CHUNK_ROWS, TRACKS_SCHEMA, cast_chunk
from danioflow.motion.activity import calibrate_movement
from danioflow.repertoire.labels import label_windows
from danioflow.repertoire.model_selection import select_repertoire
from danioflow.repertoire.prepare import PreparedWindows, prepare_windows
from danioflow.repertoire.sample import Sample, fit_candidates
from danioflow.repertoire.serialization import Repertoire
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.study.model import Recording, Selection


def prepare_plate(
    tracks: pd.DataFrame,
    settings: RepertoireSettings | None = None,
    chunk_rows: int = CHUNK_ROWS,
) -> PreparedWindows:
    """Return the windows of a 24-well plate's `tracks` in mm, read `chunk_rows` at a time."""
    table = cast_chunk(pa.table(tracks.assign(uncertain=False)), TRACKS_SCHEMA)
    end_s = float(tracks["time_s"].max())
    fps = float(tracks["frame"].max()) / end_s
    info = RecordingInfo("tracks", tuple(tracks["animal"].unique()), end_s + 1 / fps, fps, "mm")
    info = calibrate_movement([table], info)
    return prepare_windows(
        Selection("simulated", (Recording("plate", "plate"),)),
        {"plate": info},
        {"plate": "plate24"},
        lambda _: (table.slice(start, chunk_rows) for start in range(0, len(table), chunk_rows)),
        settings or RepertoireSettings(),
    )


def run_default_method(
    prepared: PreparedWindows, seed: int = 1
) -> tuple[pd.DataFrame, Repertoire, Sample]:
    """Return the moving windows with their `cluster`, the repertoire, and the fitted sample."""
    sample, _ = fit_candidates(prepared.moving, RepertoireSettings().sample_windows, seed)
    repertoire, _ = select_repertoire(prepared.moving, sample, prepared.summary, seed)
    labels = label_windows(prepared.moving, repertoire)
    return prepared.moving.assign(cluster=labels), repertoire, sample
