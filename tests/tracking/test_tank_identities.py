"""Heading, large schools, and the correction of swaps by appearance."""

import numpy as np
import pyarrow as pa
import pytest

from danioflow.core.recording import RecordingSource
from danioflow.simulate.tank import Tank, TankPoses, render_tank_frames, simulate_tank_poses
from danioflow.simulate.tank_score import score_tank
from danioflow.tracking.pipeline import track_recording
from danioflow.tracking.settings import TrackingSettings
from danioflow.tracking.tank import tracker as tank_tracker
from danioflow.tracking.tank.detection import FEATURE_COUNT, MISSING_DETECTION
from danioflow.tracking.tank.recognition import IdentityCorrector
from danioflow.video.encoding import write_video

TANK = Tank(240, 160, 30)
FPS = 30


def track_frames(tmp_path, frames, **source_fields):
    """Return the positions as x + iy and the headings (both frames × fish), and the table."""
    path, chunks = tmp_path / "tank.mp4", []
    write_video(path, frames, fps=FPS)
    source = RecordingSource((str(path),), "tank", **source_fields)
    info = track_recording(source, TrackingSettings(), chunks.extend)
    table = pa.concat_tables(chunks)
    x, y, heading = (
        table[name].to_numpy().reshape(-1, len(info.animals)) for name in ("x", "y", "heading")
    )
    return x + 1j * y, heading, table


def create_poses(positions, heading):
    zeros = np.zeros(positions.shape)
    return TankPoses(positions.real, positions.imag, zeros + heading, zeros, np.ones(len(zeros.T)))


def compute_angle_errors(actual, expected):
    return np.abs(np.angle(np.exp(1j * (actual - expected)), deg=True))


@pytest.mark.parametrize("taper", [0, 0.6])
def test_heading_points_from_tail_to_head(tmp_path, taper):
    tank = TANK._replace(taper=taper)
    poses = simulate_tank_poses(tank, 2, 120, seed=1)
    positions, heading, _ = track_frames(tmp_path, render_tank_frames(tank, poses))
    order = np.argsort(poses.x[0])
    assert np.abs(positions - (poses.x + 1j * poses.y)[:, order]).max() < 8
    errors = compute_angle_errors(heading, poses.heading[:, order])
    assert (errors < 20).mean() > 0.85 and np.nanmax(errors) < 45


def test_heading_is_nan_for_a_missing_fish_and_for_a_symmetric_one_that_drifts_sideways(tmp_path):
    poses = create_poses(40 + 2.0 * np.arange(60)[:, None] + 80j, np.pi / 2)
    poses.x[:10] = np.nan
    _, heading, _ = track_frames(tmp_path, render_tank_frames(TANK, poses))
    assert np.isnan(heading[:10]).all() and compute_angle_errors(heading[10:], np.pi / 2).max() < 5
    _, heading, _ = track_frames(tmp_path, render_tank_frames(TANK._replace(taper=0), poses))
    assert np.isnan(heading).all()


def test_a_fish_that_jumps_and_appears_larger_is_followed(tmp_path):
    path = 40 + 0.5 * np.arange(80)[:, None] + 80j
    path[60:] += 110
    frames = [
        *render_tank_frames(TANK, create_poses(path[:60], 0)),
        *render_tank_frames(TANK, create_poses(path[60:], 0)._replace(size=np.array([1.3]))),
    ]
    assert np.abs(track_frames(tmp_path, frames)[0] - path).max() < 5


def test_a_school_of_150_is_tracked(tmp_path):
    rng, tank = np.random.default_rng(0), Tank(640, 400, 16)
    rows, columns = np.indices((10, 15)).reshape(2, -1)
    angles = rng.uniform(0, 2 * np.pi, 150) + 0.2 * np.arange(30)[:, None]
    expected = 54 + 38 * columns + 1j * (47 + 34 * rows) + 11 * np.exp(1j * angles)
    frames = render_tank_frames(tank, create_poses(expected, angles + np.pi / 2))
    positions, _, _ = track_frames(tmp_path, frames, animals=150)
    assert score_tank(expected, positions, 4).idf1 > 0.99


def test_fish_that_reverse_where_they_overlap_keep_their_identities_in_any_chunks(
    tmp_path, monkeypatch
):
    # They meet at frame 237, in the last block of a chunk. Motion alone takes it for a crossing.
    time = np.arange(400)[:, None] - 237
    distance = 80 * np.abs(np.sin(np.clip(time, -50, 50) / 35)) * [-1, 1]
    expected = 120 + distance + 1j * (80 + 50 * np.sin(time / 20) * (np.abs(time) > 20 * np.pi))
    poses = create_poses(expected, 0)
    frames = list(render_tank_frames(TANK._replace(taper=0), poses, pigments=np.array([0.9, 1.1])))
    positions, _, table = track_frames(tmp_path, frames)
    assert score_tank(expected, positions, 15).idf1 > 0.98

    monkeypatch.setattr(tank_tracker, "CHUNK_FRAME_COUNT", 70)
    assert track_frames(tmp_path, frames)[2].to_pandas().equals(table.to_pandas())
    monkeypatch.setattr(IdentityCorrector, "correct_identities", lambda *_: None)
    assert score_tank(expected, track_frames(tmp_path, frames)[0], 15).idf1 < 0.7


def simulate_detections(difference_sd, drift_sd, swap_fraction):
    """Return six tracks with 150 encounters. Each detection's `x` is its true identity."""
    rng, frame_count, fish_count = np.random.default_rng(0), 3300, 6
    shape = frame_count, fish_count, FEATURE_COUNT
    features = difference_sd * rng.normal(size=shape[1:]) + 0.02 * rng.normal(size=shape)
    phases = rng.uniform(0, 2 * np.pi, shape[1:])
    periods = rng.uniform(100, 1000, shape[1:])
    features += drift_sd * 2**0.5 * np.sin(np.indices(shape)[0] * 2 * np.pi / periods + phases)
    detections = np.full(shape[:2], MISSING_DETECTION)
    detections["x"], detections["features"] = np.arange(fish_count), features
    for frame in range(200, 3200, 20):
        a, b = rng.choice(fish_count, 2, replace=False)
        is_swapped = rng.random() < swap_fraction
        if is_swapped:
            detections[frame:, [a, b]] = detections[frame:, [b, a]]
        detections["swap_partner"][frame, a] = b
        detections["swap_cost"][frame, a] = rng.uniform(0, 4) if is_swapped else rng.uniform(3, 9)
    return detections


@pytest.mark.parametrize(
    ("difference_sd", "drift_sd", "swap_fraction"),
    [(0.04, 0.01, 0.2), (0, 0, 0), (0, 0.03, 0)],
    ids=["different fish", "identical fish", "identical fish whose appearance drifts"],
)
def test_swaps_are_corrected_and_none_is_introduced(difference_sd, drift_sd, swap_fraction):
    detections = simulate_detections(difference_sd, drift_sd, swap_fraction)
    assert ((detections["x"] == np.arange(6)).mean() < 0.5) == (swap_fraction > 0)
    IdentityCorrector(6, FPS).correct_identities(detections, len(detections))
    assert (detections["x"] == np.arange(6)).mean() > 0.98
    assert detections["is_uncertain"].any() == (swap_fraction > 0)
