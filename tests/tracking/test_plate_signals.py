"""Headings and changed pixels of plates, and the activity that is computed from the latter."""

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from danioflow.core.errors import InputError
from danioflow.core.plates import get_plate
from danioflow.core.recording import Event, RecordingSource
from danioflow.io import store
from danioflow.motion.corrections.apply import apply_corrections
from danioflow.motion.corrections.row import Correction
from danioflow.motion.finalize import finalize_tracks
from danioflow.motion.resolution import Resolution
from danioflow.motion.settings import ActivitySettings
from danioflow.motion.streams import iter_activity
from danioflow.simulate.plate_motion import simulate_plate_poses
from danioflow.simulate.plate_rendering import (
    RenderSettings,
    compute_well_centres_px,
    render_plate_frames,
)
from danioflow.tracking.pipeline import track_recording
from danioflow.tracking.settings import TrackingSettings

PLATE, APPEARANCE, SWITCH_FRAME = get_plate("plate24"), RenderSettings(), 20
PIXEL_SETTINGS = ActivitySettings(signal="changed_pixels")


@pytest.fixture(scope="module")
def tracked_plate(tmp_path_factory):
    activity = pd.MultiIndex.from_product([PLATE.wells, range(3)], names=["animal", "start_s"])
    activity = activity.to_frame(index=False).assign(width_s=1, activity=0.3)
    poses = simulate_plate_poses(activity, PLATE, fps=10, seed=0)
    frames = list(render_plate_frames(poses, APPEARANCE, events=[Event(2, "light_off")]))
    path = tmp_path_factory.mktemp("plate") / "plate.tif"
    cv2.imwritemulti(str(path), frames)
    chunks, source = [], RecordingSource((str(path),), "plate24", fps=10)
    info = track_recording(source, TrackingSettings(sensitivity=18), chunks.extend)
    return poses, np.array(frames), chunks, info


def pivot_column(chunks, name):
    table = pa.concat_tables(chunks).to_pandas().astype({"animal": str})
    return table.pivot(index="frame", columns="animal", values=name)[PLATE.wells].to_numpy()


def test_changed_pixels_are_counted_in_each_well(tracked_plate):
    _, frames, chunks, _ = tracked_plate
    y, x = np.indices(frames.shape[1:])
    distances = np.abs((x + 1j * y)[..., None] - compute_well_centres_px(PLATE, APPEARANCE)[0])
    is_changed = np.abs(np.diff(frames.astype(int), axis=0, prepend=0)) > 18
    is_changed &= distances.min(axis=2) < 0.5 * PLATE.pitch_mm * APPEARANCE.px_per_mm
    expected = np.array([np.bincount(distances[mask].argmin(1), None, 24) for mask in is_changed])
    expected = expected.astype(float)
    expected[[0, SWITCH_FRAME]] = np.nan
    assert np.nanmax(expected) > 30
    np.testing.assert_allclose(pivot_column(chunks, "changed_pixels"), expected, atol=2)


def test_the_heading_points_from_tail_to_head(tracked_plate):
    poses, _, chunks, _ = tracked_plate
    errors = np.angle(np.exp(1j * (pivot_column(chunks, "heading") - poses.headings)), deg=True)
    assert np.mean(np.abs(errors) < 10) > 0.95


def test_corrections_keep_changed_pixels_but_for_blanked_frames(tracked_plate):
    *_, chunks, info = tracked_plate
    corrections = [
        Correction(recording="plate", action="blank", animal="A1", from_frame=3, to_frame=5),
        Correction(recording="plate", action="set", animal="A2", from_frame=4, x=1, y=1),
    ]
    expected = pivot_column(chunks, "changed_pixels").copy()
    expected[3:6, 0] = np.nan
    corrected = apply_corrections(chunks, corrections, info)
    np.testing.assert_array_equal(pivot_column(corrected, "changed_pixels"), expected)


def finalize_chunks(chunks, info, directory):
    for name in "tracks", "activity":
        (directory / "results" / name).mkdir(parents=True)
    store.write_chunks(directory / "raw.parquet", chunks, store.TRACKS_SCHEMA)
    return finalize_tracks("plate", directory / "raw.parquet", info, [], [], PIXEL_SETTINGS)


def test_activity_is_taken_from_changed_pixels(tracked_plate, tmp_path, monkeypatch):
    *_, chunks, info = tracked_plate
    monkeypatch.chdir(tmp_path)
    info = finalize_chunks(chunks, info, tmp_path)
    activity = iter_activity(
        lambda: store.read_chunks("results/activity/plate.parquet"),
        lambda: chunks,
        info,
        Resolution(interval_s=0.2),
    )
    counts = pivot_column(store.read_chunks("results/tracks/plate.parquet"), "changed_pixels")
    counts = counts.T.reshape(24, 3, 10)
    expected = (counts > 3).sum(axis=2) / np.isfinite(counts).sum(axis=2)
    assert pa.concat_tables(activity)["activity"].to_pylist() == pytest.approx(expected.ravel())
    assert info.activity_unit == "fraction of frames with changed pixels"


def test_activity_from_absent_changed_pixels_is_an_error(tracked_plate, tmp_path, monkeypatch):
    *_, chunks, info = tracked_plate
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="set `signal: movement`"):
        finalize_chunks([chunk.drop_columns("changed_pixels") for chunk in chunks], info, tmp_path)
