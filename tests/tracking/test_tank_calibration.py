"""A tank's calibration among distractors, its outlines, and the verification of positions."""

from functools import cache

import cv2
import numpy as np
import pyarrow as pa
import pytest

from danioflow.cli.check import check_study
from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingSource
from danioflow.simulate.tank import Tank, TankPoses, render_tank_frames, simulate_tank_poses
from danioflow.simulate.tank_distractors import DISTRACTORS
from danioflow.simulate.tank_score import score_tank
from danioflow.tracking import pipeline
from danioflow.tracking.hypotheses import CalibrationError
from danioflow.tracking.settings import TrackingSettings
from danioflow.tracking.tank.registration import TankRegistration
from danioflow.tracking.tank.settings import Compartment, TankOutline, TankSettings
from danioflow.video.encoding import write_video

TANK = Tank(320, 240, 30)
EMPTY_FRAMES = tuple(render_tank_frames(TANK, TankPoses(*np.empty((4, 90, 0)), np.empty(0))))


@cache
def simulate(fish_count, seed=1, tank=TANK):
    """Return the true positions and the frames of 6 s at 15 fps."""
    poses = simulate_tank_poses(tank, fish_count, 90, fps=15, seed=seed)
    return poses.x + 1j * poses.y, tuple(render_tank_frames(tank, poses))


@pytest.fixture
def track_frames(tmp_path):
    def track_encoded_frames(frames, animals=None, **settings):
        """Return the positions, the `uncertain` flags and the `RecordingInfo`."""
        write_video(tmp_path / "tank.mp4", frames, fps=15)
        source, chunks = RecordingSource((str(tmp_path / "tank.mp4"),), "tank", animals=animals), []
        info = pipeline.track_recording(source, TrackingSettings(**settings), chunks.extend)
        table = pa.concat_tables(chunks)
        x, y, uncertain = (
            table[name].to_numpy().reshape(-1, len(info.animals))
            for name in ("x", "y", "uncertain")
        )
        return x + 1j * y, uncertain, info

    return track_encoded_frames


def render_two_classes(other_tank, is_pale):
    """Return the frames of a fish with those of `other_tank`, which may be inverted to pale."""
    frames, empty = simulate(1)[1], EMPTY_FRAMES
    others = simulate(1, 2, other_tank)[1]
    sign = 1 if is_pale else -1
    return [
        (frame - 60.0 + sign * (base - other.astype(float)) * 0.9).clip(0, 255).astype(np.uint8)
        for frame, base, other in zip(frames, empty, others, strict=True)
    ]


@pytest.mark.parametrize("fish_count", [1, 3])
@pytest.mark.parametrize("name", DISTRACTORS)
def test_a_distractor_is_no_fish(track_frames, name, fish_count):
    truth, frames = simulate(fish_count)
    positions, _, info = track_frames(DISTRACTORS[name](frames, TANK.length_px))
    assert len(info.animals) == fish_count
    assert score_tank(truth, positions, TANK.length_px / 2).matched_fraction >= 0.95
    assert not info.events and not any("shifted" in note for note in info.notes)


@pytest.mark.parametrize("name", ["counter", "dark counter", "ribs"])
def test_a_distractor_in_an_empty_tank_has_no_positions(track_frames, name):
    positions, _, info = track_frames(DISTRACTORS[name](EMPTY_FRAMES, TANK.length_px))
    assert np.isnan(positions).all() and info.flags == {"1": "empty"}


@pytest.mark.parametrize("name", ["counter", "bubbles"])
def test_a_true_body_length_changes_nothing(track_frames, name):
    frames = list(DISTRACTORS[name](simulate(3)[1], TANK.length_px))
    np.testing.assert_array_equal(
        track_frames(frames, body_length_px=TANK.length_px)[0], track_frames(frames)[0]
    )


def test_equally_likely_polarities_raise_until_one_is_set(track_frames):
    frames = render_two_classes(TANK, is_pale=True)
    with pytest.raises(CalibrationError, match=r"tank.mp4: .*1 pale object of \d+ px.*`polarity`"):
        track_frames(frames)
    assert np.abs(track_frames(frames, polarity="dark")[0] - simulate(1)[0]).max() < 6


def test_equally_likely_sizes_raise_until_one_is_set(track_frames):
    frames = render_two_classes(TANK._replace(length_px=75, contrast=0.18), is_pale=False)
    with pytest.raises(CalibrationError, match="`body_length_px`"):
        track_frames(frames)
    positions = track_frames(frames, body_length_px=30)[0]
    assert score_tank(simulate(1)[0], positions, 15).idf1 > 0.95


def test_check_draws_the_candidates_of_an_ambiguous_video(write, tmp_path):
    write(
        {
            "config/config.yaml": "recordings: config/recordings.tsv",
            "config/recordings.tsv": "recording|path|arena\nboth|both.mp4|tank\n",
        }
    )
    write_video(tmp_path / "both.mp4", render_two_classes(TANK, is_pale=True), fps=15)
    with pytest.raises(InputError, match=r"A: 1 .*B: 1 .*not tracked; set `polarity`.*both.png"):
        list(check_study(tmp_path / "check"))
    assert cv2.imread(tmp_path / "check/both.png").std() > 10


def test_a_position_that_matches_the_image_poorly_is_uncertain(track_frames):
    truth, frames = simulate(1)
    frames = [frame.copy() for frame in frames]
    for frame, position in zip(frames[40:46], truth[40:46, 0], strict=True):
        cv2.circle(frame, (round(position.real), round(position.imag)), 17, 90, -1)
    positions, uncertain, info = track_frames(frames)
    is_marked = (uncertain | np.isnan(positions))[:, 0]
    assert is_marked[40:46].all() and is_marked.sum() <= 7
    assert any("does not match a fish" in note for note in info.notes)


def test_registration_ignores_edges_that_vary():
    reference = np.full((240, 320), 170, np.uint8)
    for x, y in np.ndindex(8, 6):
        cv2.circle(reference, (20 + 40 * x, 20 + 40 * y), 5, 40, -1)
    moved, spread = np.roll(reference, 4, axis=1), 170 - reference
    assert TankRegistration(reference).locate(moved) == (4, 0)
    assert TankRegistration(reference, spread).locate(moved) == (0, 0)


def test_the_top_of_a_side_view_is_the_water_line(track_frames):
    def add_air(frame):
        """The walls continue for 60 px above the surface, which is the frame's upper wall."""
        air = np.tile(EMPTY_FRAMES[0][30], (60, 1))
        air[8:11, 12:308] = 100
        return np.vstack([air, frame])

    (arena,) = track_frames(map(add_air, simulate(1)[1]))[2].arenas
    expected = [(14, 74), (306, 74), (306, 286), (14, 286)]
    np.testing.assert_allclose(arena.corners, expected, atol=3)


@pytest.mark.parametrize("animals", [None, 3])
def test_tanks_side_by_side_are_separate_arenas(track_frames, animals):
    (left, left_frames), (right, right_frames) = simulate(1), simulate(2, 2)
    frames = map(np.hstack, zip(left_frames, right_frames, strict=True))
    positions, _, info = track_frames(frames, animals)
    assert info.tanks == {"1": "tank 1", "2": "tank 2", "3": "tank 2"}
    assert [(arena.name, round(arena.x, -1)) for arena in info.arenas] == [
        ("tank 1", 160),
        ("tank 2", 480),
    ]
    assert score_tank(np.hstack([left, right + 320]), positions, 15).matched_fraction > 0.98


def test_a_given_outline_is_the_arena_and_excludes_the_rest(track_frames):
    frames = map(np.hstack, zip(simulate(1)[1], simulate(2, 2)[1], strict=True))
    outlines = {"dish": TankOutline(((-10, -50), (330, 290)), shape="circle")}
    positions, _, info = track_frames(frames, tank=TankSettings(outlines=outlines))
    (arena,) = info.arenas
    assert (arena.name, arena.shape, arena.x, arena.y, arena.radius) == (
        "dish",
        "circle",
        160,
        120,
        170,
    )
    assert np.abs(positions - simulate(1)[0]).max() < 1.5 and not info.tanks


def test_outlines_together_with_compartments_raise(track_frames):
    corners = (0, 0), (319, 239)
    tank = TankSettings({"a": Compartment(corners)}, outlines={"b": TankOutline(corners)})
    with pytest.raises(InputError, match="both `compartments` and `outlines`"):
        track_frames(simulate(1)[1], tank=tank)


def test_a_fish_that_barely_shifts_is_counted_beside_one_that_swims(track_frames):
    poses = simulate_tank_poses(TANK, 2, 90, fps=15, seed=1)
    poses.x[:, 0], poses.y[:, 0] = np.linspace(60, 63, 90), np.linspace(50, 54, 90)
    poses.heading[:, 0] = poses.bend[:, 0] = 0
    positions = track_frames(render_tank_frames(TANK, poses))[0]
    assert score_tank(poses.x + 1j * poses.y, positions, 5).idf1 > 0.95


def test_a_number_of_fish_that_varies_raises_until_it_is_set(track_frames):
    poses = simulate_tank_poses(TANK, 6, 90, fps=15, seed=1)
    poses.x[:65, 1:] = np.nan
    frames = list(render_tank_frames(TANK, poses))
    with pytest.raises(CalibrationError, match=r"from 1 to \d in the sampled frames.*`animals`"):
        track_frames(frames)
    assert (np.isfinite(track_frames(frames, 6)[0][:65]).sum(axis=1) == 1).all()
