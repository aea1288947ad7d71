"""Plates with objects that are not larvae, and plates in which nothing moves."""

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingSource
from danioflow.simulate.plate_distractors import Distractors, add_distractors
from danioflow.simulate.plate_motion import simulate_plate_poses
from danioflow.simulate.plate_rendering import RenderSettings, render_plate_frames
from danioflow.simulate.plate_score import pivot_positions
from danioflow.simulate.plate_video import build_true_tracks
from danioflow.tracking.hypotheses import CalibrationError
from danioflow.tracking.pipeline import track_recording
from danioflow.tracking.settings import TrackingSettings

APPEARANCE = RenderSettings(px_per_mm=5)
EMPTY_WELLS, STILL_WELLS = ("A2", "B5", "C1", "D4", "D6"), ("B3", "C6")
MOVING_DISTRACTORS = Distractors(
    drifting_bubble_wells=("A1", "A2", "B3"), probe_wells=("A4", "B5"), counter_wells=("C1", "C2")
)


def simulate_poses(arena, still_wells=STILL_WELLS, seed=0):
    plate = get_plate(arena)
    wells = [well for well in plate.wells if well not in EMPTY_WELLS]
    table = pd.MultiIndex.from_product([wells, range(4)], names=["animal", "start_s"]).to_frame()
    table = table.assign(width_s=1, activity=0.3 * ~table["animal"].isin(still_wells))
    return simulate_plate_poses(table, plate, fps=10, seed=seed)


def render_frames(poses, distractors, appearance=APPEARANCE, seed=0):
    frames = render_plate_frames(poses, appearance)
    return list(add_distractors(frames, poses.plate, appearance, distractors, seed=seed))


@pytest.fixture
def track_frames(tmp_path):
    def track_stack(frames, arena="plate24", px_per_mm=None, **settings):
        cv2.imwritemulti(str(tmp_path / "plate.tif"), frames, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
        source = RecordingSource((str(tmp_path / "plate.tif"),), arena, fps=10, px_per_mm=px_per_mm)
        chunks = []
        info = track_recording(source, TrackingSettings(**settings), chunks.extend)
        return pa.concat_tables(chunks).to_pandas(), info

    return track_stack


def compute_errors_mm(tracks, poses, appearance=APPEARANCE):
    truth = pivot_positions(build_true_tracks(poses, appearance)).dropna(axis=1)
    positions = pivot_positions(tracks)
    return (positions[truth.columns] - truth[: len(positions)]).abs()


def drop_uncertain(tracks):
    return tracks.assign(x=tracks["x"].mask(tracks["uncertain"]))


@pytest.mark.parametrize("is_inverted", [False, True])
def test_distractors_are_not_larvae(track_frames, is_inverted):
    poses, appearance = simulate_poses("plate24"), APPEARANCE._replace(inverted=is_inverted)
    tracks, info = track_frames(render_frames(poses, MOVING_DISTRACTORS, appearance))
    assert info.flags == dict.fromkeys(EMPTY_WELLS, "empty") | dict.fromkeys(STILL_WELLS, "still")
    errors_mm = compute_errors_mm(tracks, poses)
    assert (errors_mm.drop(columns="C2") < 2).to_numpy().mean() > 0.99  # C2 swims under a counter
    assert not (compute_errors_mm(drop_uncertain(tracks), poses) > 2).any(axis=None)
    assert (info.events, info.measured["polarity"]) == ((), "pale" if is_inverted else "dark")
    assert "nudged" not in " ".join(info.notes)


@pytest.mark.parametrize("frame_count", [1, 12])
def test_larvae_are_found_by_their_shape_where_nothing_moves(track_frames, frame_count):
    poses = simulate_poses("plate24", get_plate("plate24").wells)
    tracks, info = track_frames(render_frames(poses, Distractors())[:frame_count])
    assert [well for well, flag in info.flags.items() if flag == "empty"] == list(EMPTY_WELLS)
    assert (compute_errors_mm(tracks, poses) < 1).all(axis=None)


def test_a_probe_and_a_counter_in_a_single_well_are_no_larva_and_no_shift(track_frames):
    appearance = RenderSettings(px_per_mm=14, rim_brightness=0.93, plastic_brightness=1)
    poses, distractors = simulate_poses("1x1"), Distractors(0, 0, 1, (), ("A1",), ("A1",))
    tracks, info = track_frames(render_frames(poses, distractors, appearance), "1x1", 14)
    assert (compute_errors_mm(tracks, poses, appearance) < 2).all(axis=None)
    assert not (compute_errors_mm(drop_uncertain(tracks), poses, appearance) > 0.5).any(axis=None)
    assert "nudged" not in " ".join(info.notes)


def test_an_outline_that_the_larva_leaves_is_rejected(track_frames):
    appearance = RenderSettings(px_per_mm=14, rim_brightness=1, plastic_brightness=1, margin=0)
    poses = simulate_poses("1x1", seed=3)
    frames = list(render_plate_frames(poses, appearance._replace(reflection=0)))
    for frame in frames:
        cv2.circle(frame, (115, 115), 62, 150, 2)
    tracks, _ = track_frames(frames, "1x1", 14)
    assert (compute_errors_mm(tracks, poses, appearance) < 1).to_numpy().mean() >= 0.95


def test_the_true_body_length_changes_no_position(track_frames):
    frames = render_frames(simulate_poses("plate12"), Distractors())[:20]
    tracks, _ = track_frames(frames, "plate12")
    assert track_frames(frames, "plate12", body_length_px=20)[0].equals(tracks)


def test_equally_good_polarities_are_an_error_that_names_the_setting(track_frames):
    appearance = APPEARANCE._replace(light_on_level=128, reflection=0)
    dark, pale = (simulate_poses("plate12", (), seed) for seed in (0, 1))
    empty = dark._replace(offsets_mm=dark.offsets_mm * np.nan)
    stacks = [np.array(list(render_plate_frames(p, appearance)), int) for p in (dark, pale, empty)]
    frames = list((stacks[0] - stacks[1] + stacks[2]).astype(np.uint8))
    with pytest.raises(CalibrationError, match=r"dark objects.*set `polarity`") as error:
        track_frames(frames, "plate12")
    assert {label for label, *_ in error.value.candidates} >= {"A", "B"}
    assert track_frames(frames, "plate12", polarity="pale")[1].measured["polarity"] == "pale"


def test_positions_are_uncertain_while_a_well_has_no_larva_like_blob(track_frames):
    poses = simulate_poses("plate12")
    truth = pivot_positions(build_true_tracks(poses, APPEARANCE))["A1"] * APPEARANCE.px_per_mm
    poses.offsets_mm[30:34, 0] = np.nan
    frames = list(render_plate_frames(poses, APPEARANCE))
    for number in range(30, 34):
        cv2.circle(frames[number], (round(truth[29].real), round(truth[29].imag)), 2, 130, -1)
    tracks, _ = track_frames(frames, "plate12")
    is_marked = tracks["uncertain"] | tracks["x"].isna()
    assert tracks.loc[is_marked & (tracks["animal"] == "A1"), "frame"].tolist() == [30, 31, 32, 33]
