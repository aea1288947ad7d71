from pathlib import Path

import av
import cv2
import numpy as np
import pyarrow as pa
import pytest

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingSource
from danioflow.simulate.tank import Tank, TankPoses, render_tank_frames, simulate_tank_poses
from danioflow.simulate.tank_score import score_tank
from danioflow.tracking.pipeline import preview_recording, track_recording
from danioflow.tracking.settings import TrackingSettings
from danioflow.tracking.tank import tracker as tank_tracker
from danioflow.tracking.tank.registration import TankRegistration
from danioflow.tracking.tank.settings import Compartment, TankSettings
from danioflow.video.encoding import write_video

TANK = Tank(320, 240, 30)
FPS = 30
DEFAULT_SETTINGS = TrackingSettings()


@pytest.fixture
def encode_video(tmp_path):
    def encode_frames(frames, name="tank é.mp4", fps=FPS, **options):
        write_video(tmp_path / name, frames, fps=fps, **options)
        return str(tmp_path / name)

    return encode_frames


def run_tracking(path, settings=DEFAULT_SETTINGS, threads=1, **source_fields):
    """Return the positions (frames × fish, as x + iy), the `RecordingInfo` and the tracks table."""
    chunks = []
    info = track_recording(
        RecordingSource((path,), "tank", **source_fields), settings, chunks.extend, threads=threads
    )
    table = pa.concat_tables(chunks)
    positions = table["x"].to_numpy() + 1j * table["y"].to_numpy()
    return positions.reshape(-1, len(info.animals)), info, table


def get_true_positions(motion):
    return motion.x + 1j * motion.y


def create_motion(positions, heading):
    positions = np.array(positions, complex)
    zeros = np.zeros(positions.shape)
    return TankPoses(
        positions.real, positions.imag, zeros + heading, zeros, np.ones(positions.shape[1])
    )


def insert_rest(motion, fish, frames=slice(None)):
    """Hold `fish` still during `frames`, after which its motion resumes. Modifies `motion`."""
    start, stop, _ = frames.indices(len(motion.x))
    for column in motion[:4]:
        column[stop:, fish] = column[start : start + len(column) - stop, fish].copy()
        column[start:stop, fish] = column[start, fish]
    return motion


def assert_tracks_match(motion, positions, tolerance_px=3.0, min_idf1=0.99):
    assert positions.shape == motion.x.shape
    assert score_tank(get_true_positions(motion), positions, tolerance_px).idf1 >= min_idf1


def test_one_fish_is_located_with_subpixel_accuracy(encode_video):
    motion = simulate_tank_poses(TANK, 1, 90)
    positions, info, table = run_tracking(
        encode_video(render_tank_frames(TANK, motion)), px_per_mm=2.0
    )
    assert np.abs(2 * positions - get_true_positions(motion)).max() < 0.6
    assert (info.animals, info.length_unit, info.duration_s) == (("1",), "mm", 3)
    assert (info.flags, info.events, info.missing) == ({}, (), 0)
    assert info.measured["body_length_px"] == pytest.approx(30, rel=0.1)
    assert table["frame"].to_pylist() == list(range(90))


@pytest.mark.parametrize("taper", [0, 0.6])
def test_four_fish_that_cross_keep_their_identities(encode_video, taper):
    tank = Tank(taper=taper)
    motion = simulate_tank_poses(tank, 4, 450, seed=11)
    distances = np.abs(
        get_true_positions(motion)[:, :, None] - get_true_positions(motion)[:, None]
    ) + 99 * np.eye(4)
    assert (distances.min(axis=(1, 2)) < tank.length_px / 3).sum() > 20
    assert_tracks_match(
        motion,
        run_tracking(encode_video(render_tank_frames(tank, motion)))[0],
        tank.length_px / 2,
        0.95,
    )


@pytest.mark.parametrize("angle", [0.5, np.pi / 2, np.pi])
def test_two_fish_that_cross_are_uncertain_only_where_they_overlap(encode_video, angle):
    path = 2.0 * np.arange(-45, 45)[:, None] * np.exp([0, 1j * angle])
    motion = create_motion(path + 160 + 120j, [0, angle])
    positions, info, table = run_tracking(encode_video(render_tank_frames(TANK, motion)))
    assert_tracks_match(motion, positions, 6)
    assert info.notes[-1].endswith("see the overlay at 1 s.")
    is_uncertain = table["uncertain"].to_numpy().reshape(-1, 2)
    assert is_uncertain[45].all() and not is_uncertain[:30].any() and not is_uncertain[60:].any()


@pytest.mark.parametrize(
    ("tank", "fish", "fps"),
    [
        (Tank(640, 480, 30), 10, 30),
        (Tank(320, 240, 14), 3, 30),
        (Tank(480, 360, 100), 1, 30),
        (TANK._replace(contrast=0.15, noise=4), 2, 30),
        (TANK, 1, 2),
        (TANK, 2, 120),
    ],
)
def test_fish_are_counted_and_detected_at_any_size_contrast_and_rate(encode_video, tank, fish, fps):
    motion = simulate_tank_poses(tank, fish, 120, fps=fps, seed=2)
    positions, info, _ = run_tracking(encode_video(render_tank_frames(tank, motion), fps=fps))
    assert info.measured["animals"] == fish
    assert (
        score_tank(get_true_positions(motion), positions, tank.length_px / 4).matched_fraction
        > 0.98
    )


def test_fish_are_numbered_from_the_left_in_the_order_that_they_appear(encode_video):
    motion = create_motion(
        [[200, 50, 270, 120]] + 1j * (40 + 2 * np.arange(60)[:, None]), np.pi / 2
    )
    motion.x[:10, 1] = np.nan
    np.testing.assert_allclose(
        run_tracking(encode_video(render_tank_frames(TANK, motion)))[0][-1].real,
        [120, 200, 270, 50],
        atol=1,
    )


def test_fish_of_very_different_sizes_are_one_animal_each(encode_video):
    motion = simulate_tank_poses(Tank(), 3, 150, seed=4)._replace(size=np.array([0.6, 1, 1.4]))
    assert_tracks_match(
        motion,
        run_tracking(encode_video(render_tank_frames(Tank(), motion)), animals=3)[0],
        10,
        0.98,
    )


def test_a_fish_without_pigment_is_detected_among_dark_ones(encode_video):
    motion = simulate_tank_poses(Tank(), 3, 120, seed=4)
    dark, faint = (
        render_tank_frames(tank, TankPoses(*(column[..., fish] for column in motion)))
        for tank, fish in [(Tank(contrast=0.8), [0, 1]), (Tank(contrast=0.25), [2])]
    )
    assert_tracks_match(
        motion,
        run_tracking(encode_video(map(np.minimum, dark, faint, strict=True)), animals=3)[0],
        10,
        0.98,
    )


def test_an_occluded_fish_is_not_assigned_to_the_blob_of_two_that_cross(encode_video):
    path = 2.0 * np.arange(-45, 45)[:, None] * [1, 1j, 0.3] + [0, 0, -100 - 80j]
    motion = create_motion(path + 160 + 120j, [0, np.pi / 2, 0])
    motion.x[15:75, 2] = np.nan
    positions, _, _ = run_tracking(encode_video(render_tank_frames(TANK, motion)), animals=3)
    assert (np.isnan(positions[15:75]).sum(axis=1) == 1).all()
    assert_tracks_match(motion, positions, 6)


def test_a_passing_hand_is_neither_a_fish_nor_a_light_switch(encode_video):
    motion = create_motion(40 + 2.0 * np.arange(120)[:, None] + 190j, 0)
    frames = list(render_tank_frames(TANK, motion))
    for n in range(40, 70):
        cv2.circle(frames[n], (10 * (n - 40), 60), 65, 60, -1)
    positions, info, _ = run_tracking(encode_video(frames))
    assert_tracks_match(motion, positions)
    assert not info.events


def test_a_flickering_lamp_is_neither_movement_nor_a_switch(encode_video):
    motion = insert_rest(simulate_tank_poses(TANK, 2, 120, seed=1), 0, slice(20, 100))
    light = 1 + 0.03 * np.sin(2.7 * np.arange(120))
    positions, info, _ = run_tracking(encode_video(render_tank_frames(TANK, motion, light=light)))
    assert_tracks_match(motion, positions)
    assert min(len(set(track)) for track in positions[22:100].T) == 1 and not info.events


@pytest.mark.parametrize("pale", [False, True])
def test_a_light_switch_and_a_black_frame_are_not_movement(encode_video, pale):
    motion = insert_rest(simulate_tank_poses(TANK, 2, 120, seed=1), 0, slice(20, 100))
    light = np.where((np.arange(120) >= 40) & (np.arange(120) < 80), 0.35, 1.0)
    light[90] = 0
    frames = (255 - frame if pale else frame for frame in render_tank_frames(TANK, motion))
    illuminated = (np.uint8(level * frame) for frame, level in zip(frames, light, strict=True))
    positions, info, _ = run_tracking(encode_video(illuminated))
    assert np.isnan(positions[90]).all()
    assert_tracks_match(motion, positions)
    still = positions[22:100, np.argmin(np.abs(positions[30] - get_true_positions(motion)[30, 0]))]
    assert len(set(still[np.isfinite(still)])) == 1
    assert [(round(event.time_s * FPS), event.stimulus) for event in info.events] == [
        (40, "light_off"),
        (80, "light_on"),
    ]


@pytest.mark.parametrize("pale", [False, True])
@pytest.mark.parametrize("is_count_specified", [False, True])
@pytest.mark.parametrize("fish", [1, 3])
def test_a_fish_that_never_moves_is_detected_and_flagged(
    encode_video, fish, is_count_specified, pale
):
    motion = insert_rest(simulate_tank_poses(TANK, fish, 90, seed=3), 0)
    frames = (
        255 - frame if pale else frame
        for frame in render_tank_frames(TANK._replace(noise=4), motion)
    )
    positions, info, _ = run_tracking(
        encode_video(frames), animals=fish if is_count_specified else None
    )
    assert_tracks_match(motion, positions, min_idf1=0.98)
    assert list(info.flags.values()) == ["still"]


def test_a_fish_that_rests_for_most_of_the_time_leaves_no_background_artefact(encode_video):
    motion = insert_rest(simulate_tank_poses(TANK, 1, 150), 0, slice(0, 120))
    positions, info, _ = run_tracking(encode_video(render_tank_frames(TANK, motion)))
    assert_tracks_match(motion, positions)
    assert len(set(positions[:120, 0])) == 1 and not info.flags


@pytest.mark.parametrize("animals", [None, 2])
def test_an_empty_tank_has_no_positions(encode_video, animals):
    positions, info, _ = run_tracking(
        encode_video(render_tank_frames(TANK, create_motion(np.empty((30, 0)), 0))), animals=animals
    )
    assert np.isnan(positions).all() and positions.shape == (30, animals or 1)
    assert set(info.flags.values()) == {"empty"} and info.missing == 1


@pytest.mark.parametrize("fish", [1, 3])
def test_a_fish_missing_from_the_first_frames_is_nan_there(encode_video, fish):
    motion = simulate_tank_poses(TANK, fish, 90, seed=5)
    motion.x[:30, 0] = np.nan
    positions, _, _ = run_tracking(encode_video(render_tank_frames(TANK, motion)))
    assert (np.isnan(positions[:30]).sum(axis=1) == 1).all()
    assert_tracks_match(motion, positions, 6)


def test_pale_fish_on_a_dark_background_give_the_same_tracks(encode_video):
    frames = list(render_tank_frames(TANK, simulate_tank_poses(TANK, 2, 90)))
    dark, _, _ = run_tracking(encode_video(frames))
    pale, info, _ = run_tracking(encode_video(255 - frame for frame in frames))
    assert info.measured["polarity"] == "pale"
    assert score_tank(dark, pale, 1).idf1 > 0.98


@pytest.mark.parametrize("strength", [0.4, 0.65])
def test_the_fish_is_selected_over_its_reflection(encode_video, strength):
    frame = np.arange(90)[:, None]
    motion = create_motion(30 + 8 * np.cos(frame / 9) + 1j * (40 + 1.8 * frame), np.pi / 2)
    assert_tracks_match(
        motion,
        run_tracking(encode_video(render_tank_frames(TANK._replace(reflection=strength), motion)))[
            0
        ],
    )


def test_a_motion_blurred_dart_is_tracked(encode_video):
    frame = np.arange(60)[:, None]
    motion = create_motion(40 + frame + 90 * np.clip(frame - 29, 0, 2) + 120j, 0)
    frames = list(render_tank_frames(TANK, motion))
    blur_poses = create_motion(
        get_true_positions(motion)[30] + np.linspace(-20, 20, 15)[:, None], 0
    )
    frames[30] = np.mean(list(render_tank_frames(TANK, blur_poses)), axis=0).astype(np.uint8)
    assert_tracks_match(motion, run_tracking(encode_video(frames))[0], 8, 1.0)


@pytest.mark.parametrize("fish", [1, 2])
def test_a_fish_in_several_blobs_is_one_animal(encode_video, fish):
    motion = simulate_tank_poses(TANK, fish, 90, seed=1)
    assert_tracks_match(
        motion,
        run_tracking(encode_video(render_tank_frames(TANK._replace(clear_band=0.15), motion)))[0],
        5,
        0.98,
    )


def test_times_are_the_frame_timestamps(encode_video):
    times_s = np.cumsum(np.tile([1, 1, 3], 20)) - 1
    motion = simulate_tank_poses(TANK, 2, 100)
    motion = TankPoses(*(column[times_s] for column in motion[:4]), motion.size)
    positions, _, table = run_tracking(
        encode_video(render_tank_frames(TANK, motion), times_s=times_s / FPS)
    )
    assert_tracks_match(motion, positions)
    np.testing.assert_allclose(table["time_s"].to_numpy()[::2], times_s / FPS, atol=1e-4)


def test_a_truncated_file_raises(encode_video):
    path = encode_video(
        render_tank_frames(TANK, simulate_tank_poses(TANK, 1, 60)), "tank.avi", codec="mjpeg"
    )
    with Path(path).open("r+b") as file:
        file.truncate(file.seek(0, 2) // 2)
    with pytest.raises(InputError, match="truncated at"):
        run_tracking(path)


def test_a_wrong_frame_count_in_the_header_loses_no_frame(encode_video):
    motion = simulate_tank_poses(TANK, 1, 60)
    path = Path(encode_video(render_tank_frames(TANK, motion), "tank.avi", codec="mjpeg"))
    content = bytearray(path.read_bytes())
    for chunk, offset in (b"avih", 24), (b"strh", 40):
        index = content.index(chunk) + offset
        assert content[index] == 60
        content[index] = 45
    path.write_bytes(content)
    positions, info, _ = run_tracking(str(path))
    assert_tracks_match(motion, positions)
    assert info.duration_s == 2


def test_a_rotation_tag_is_applied(encode_video):
    motion = simulate_tank_poses(TANK, 1, 40)
    path = encode_video(render_tank_frames(TANK, motion))
    with av.open(path) as source, av.open(path + ".mov", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(180)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    assert_tracks_match(motion, 319 + 239j - run_tracking(path + ".mov")[0])


def test_a_camera_shift_is_noted_and_is_not_movement(encode_video):
    motion = insert_rest(simulate_tank_poses(TANK, 2, 90, seed=1), 0, slice(20, 70))
    matrix = np.array([[1, 0, 5.4], [0, 1, -3.0]])
    frames = (
        cv2.warpAffine(frame, matrix * [1, 1, n >= 30], (320, 240), borderMode=cv2.BORDER_REPLICATE)
        for n, frame in enumerate(render_tank_frames(TANK, motion))
    )
    positions, info, _ = run_tracking(encode_video(frames))
    assert_tracks_match(motion, positions)
    assert min(len(set(track)) for track in positions[22:70].T) == 1
    assert "The picture shifted at 1 s; the tracks allow for it." in info.notes


def test_a_fish_on_a_few_edges_is_not_a_shift():
    reference = np.full((130, 140), 170, np.uint8)
    reference[0] = reference[-1] = reference[:, 0] = 125
    frame = reference.copy()
    frame[30:54, 2] = 30
    assert TankRegistration(reference).locate(frame) == (0, 0)


@pytest.fixture
def divided_tank(encode_video):
    """Two fish that meet at a wall at x = 160 and turn back, which resembles a crossing."""
    wall_distance = 5 + 2 * np.abs(np.arange(-40, 40))[:, None]
    motion = create_motion(160 + wall_distance * [1, -1] + 120j, np.pi / 2)
    return motion, encode_video(render_tank_frames(TANK, motion))


def test_fish_stay_in_their_compartments_and_are_numbered_through_them(divided_tank):
    motion, path = divided_tank
    compartments = {
        "focal": Compartment(((160, 0), (319, 239))),
        "stimulus": Compartment(((0, 0), (159, 0), (159, 239), (0, 239)), 1),
    }
    settings = TrackingSettings(tank=TankSettings(compartments))
    positions, info, _ = run_tracking(path, settings)
    assert np.abs(positions - get_true_positions(motion)).max() < 1.5
    assert [arena.name for arena in info.arenas] == ["focal", "stimulus"]
    with pytest.raises(InputError, match="says 1 animals, but the compartments hold at least 2"):
        run_tracking(path, settings, animals=1)


def test_a_masked_fish_is_ignored(divided_tank):
    motion, path = divided_tank
    positions, _, _ = run_tracking(
        path, TrackingSettings(tank=TankSettings(masks=(((0, 0), (159, 239)),)))
    )
    assert np.abs(positions - get_true_positions(motion)[:, :1]).max() < 1.5


def test_a_compartment_outside_the_frame_raises(divided_tank):
    settings = TrackingSettings(tank=TankSettings({"left": Compartment(((900, 0), (999, 99)))}))
    with pytest.raises(InputError, match=r"'left'.*320 × 240 px"):
        run_tracking(divided_tank[1], settings)


def test_more_than_150_fish_raise(divided_tank):
    with pytest.raises(InputError, match=r"has 151 fish.*at most 150"):
        run_tracking(divided_tank[1], animals=151)


def test_measured_settings_can_be_overridden(divided_tank):
    settings = TrackingSettings(polarity="dark", threshold=50, body_length_px=30, min_step_px=9)
    positions, info, _ = run_tracking(divided_tank[1], settings)
    assert (info.measured["threshold"], info.measured["min_step_px"]) == (50, 9)
    steps = np.abs(np.diff(positions, axis=0))
    assert 4 < steps[steps > 0].min() < 11


def test_tracks_do_not_depend_on_thread_count_or_chunk_size(encode_video, monkeypatch):
    path = encode_video(render_tank_frames(TANK, simulate_tank_poses(TANK, 3, 90)))
    _, info, table = run_tracking(path)
    monkeypatch.setattr(tank_tracker, "CHUNK_FRAME_COUNT", 30)
    _, chunked_info, chunked = run_tracking(path, threads=3)
    assert chunked_info == info and chunked.to_pandas().equals(table.to_pandas())


def test_progress_increases_from_zero_to_one(divided_tank):
    fractions = []
    track_recording(
        RecordingSource((divided_tank[1],), "tank"),
        DEFAULT_SETTINGS,
        list,
        progress=fractions.append,
    )
    assert fractions == pytest.approx([0, 50 / 80, 1])


def test_the_preview_shows_each_fish_where_it_is(divided_tank):
    result = preview_recording(RecordingSource((divided_tank[1],), "tank"), DEFAULT_SETTINGS)
    assert [animal.name for animal in result.animals] == ["1", "2"]
    assert all(result.image[round(y), round(x)] < 120 for _, x, y in result.animals)


@pytest.mark.parametrize("appears_late", [False, True])
def test_preview_labels_match_the_tracks_or_are_empty(encode_video, appears_late):
    motion = simulate_tank_poses(TANK, 3, 90, seed=5)
    motion.x[: 30 * appears_late, 0] = np.nan
    path = encode_video(render_tank_frames(TANK, motion))
    result, first = (
        preview_recording(RecordingSource((path,), "tank"), DEFAULT_SETTINGS).animals,
        run_tracking(path)[0][0],
    )
    assert [animal.name for animal in result] == (["", "", ""] if appears_late else ["1", "2", "3"])
    assert appears_late or np.abs([x + 1j * y for _, x, y in result] - first).max() < 0.5
