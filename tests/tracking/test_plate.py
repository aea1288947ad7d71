import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from danioflow.core.plates import get_plate
from danioflow.core.recording import Event, RecordingSource
from danioflow.motion.activity import compute_burst_duration
from danioflow.simulate.plate_motion import simulate_plate_poses
from danioflow.simulate.plate_rendering import (
    RenderSettings,
    compute_well_centres_px,
    render_plate_frames,
)
from danioflow.simulate.plate_score import pivot_positions, score_plate
from danioflow.simulate.plate_video import build_true_tracks
from danioflow.tracking.pipeline import preview_recording, track_recording
from danioflow.tracking.plate import tracker as plate_tracker
from danioflow.tracking.plate.registration import ChangeDetector
from danioflow.tracking.plate.well_grid import find_wells
from danioflow.tracking.settings import TrackingSettings
from danioflow.video.encoding import write_video
from danioflow.video.source import read_frames

EMPTY, STILL = "A2", "B3"
APPEARANCE = RenderSettings()


def simulate_larvae(arena="plate24", *, fps=10, seconds=6, seed=0, activity=0.3, body_mm=4.0):
    plate = get_plate(arena)
    wells = [well for well in plate.wells if well != EMPTY]
    activity_table = pd.MultiIndex.from_product(
        [wells, range(seconds)], names=["animal", "start_s"]
    )
    activity_table = activity_table.to_frame(index=False).assign(width_s=1)
    bouts = np.random.default_rng(seed).random(len(activity_table)) < 0.7
    activity_table["activity"] = activity * (bouts & (activity_table["animal"] != STILL))
    return simulate_plate_poses(activity_table, plate, fps=fps, seed=seed, body_mm=body_mm)


def run_tracking(path, arena="plate24", *, threads=1, fps=None, **settings):
    chunks = []
    source = RecordingSource((str(path),), arena, fps=fps)
    info = track_recording(source, TrackingSettings(**settings), chunks.extend, threads=threads)
    return pa.concat_tables(chunks).to_pandas(), info


@pytest.fixture
def encode_video(tmp_path):
    def encode_frames(frames, name="plate.mp4", fps=10, **encoding):
        write_video(tmp_path / name, frames, fps=fps, **encoding)
        return tmp_path / name

    return encode_frames


def assert_accurate(tracks, truth):
    score = score_plate(tracks, truth)
    assert score.within_1_mm >= 0.995
    assert score.median_error_mm < 0.2
    assert score.distance_ratio == pytest.approx(1, abs=0.05)
    assert (score.spurious_position_count, score.spurious_distance_mm) == (0, 0)


def compute_distances(tracks):
    return pivot_positions(tracks).diff().abs().sum()


@pytest.mark.parametrize(
    ("arena", "fps", "appearance", "codec"),
    [
        ("plate24", 25, RenderSettings(), "libx264"),
        ("plate96", 25, RenderSettings(px_per_mm=6), "libx264"),
        ("plate96", 10, RenderSettings(px_per_mm=4, body_mm=3.5, contrast=0.35), "libx264"),
        ("plate96", 15, RenderSettings(shape="square", tilt_deg=-4, noise=4), "mjpeg"),
        ("plate48", 5, RenderSettings(vignette=0.5, plastic_brightness=0.3, margin=0), "mpeg4"),
        ("plate12", 60, RenderSettings(px_per_mm=4, body_mm=6), "libx264"),
        ("plate6", 10, RenderSettings(px_per_mm=3.5, rim_brightness=0.8), "libx264"),
    ],
)
def test_plates_are_tracked_with_no_settings(encode_video, arena, fps, appearance, codec):
    larvae = simulate_larvae(arena, fps=fps, seconds=4, seed=fps, body_mm=appearance.body_mm)
    events = (Event(2.0, "light_off"),)
    path = encode_video(
        render_plate_frames(larvae, appearance, events=events), "plate.mkv", fps, codec=codec
    )
    tracks, info = run_tracking(path, arena)
    assert_accurate(tracks, build_true_tracks(larvae, appearance))
    assert info.px_per_mm == pytest.approx(appearance.px_per_mm, rel=0.002)
    assert (info.events, info.measured["well_shape"]) == (events, appearance.shape)
    assert (info.flags[EMPTY], info.flags[STILL]) == ("empty", "still")


def test_switches_and_black_frames_are_not_movement(encode_video):
    larvae = simulate_larvae(activity=0)
    events = (Event(2.0, "light_off"), Event(4.0, "light_on"))
    frames = list(render_plate_frames(larvae, RenderSettings(light_off_level=50), events=events))
    for blank_index in 0, 13, 31:
        frames[blank_index] = np.zeros_like(frames[0])
    tracks, info = run_tracking(encode_video(frames))
    positions = pivot_positions(tracks).drop(columns=EMPTY)
    assert positions.index[positions.isna().any(axis=1)].tolist() == [0, 13, 31]
    assert (positions.nunique() == 1).all()
    assert info.events == events


def test_tracking_resumes_after_seconds_of_darkness(encode_video):
    larvae = simulate_larvae(seconds=9)
    events = (Event(3.0, "light_off"), Event(6.0, "light_on"))
    tracks, info = run_tracking(
        encode_video(render_plate_frames(larvae, RenderSettings(light_off_level=0), events=events))
    )
    truth = build_true_tracks(larvae, APPEARANCE)
    truth.loc[truth["frame"].between(30, 59), ["x", "y"]] = np.nan
    assert_accurate(tracks, truth)
    assert info.events == events


def test_fading_and_flickering_light_gives_no_movement_and_no_event(encode_video):
    larvae = simulate_larvae(seconds=12)
    gains = np.linspace(1, 0.7, 120) * (1 + 0.02 * np.sin(2.1 * np.arange(120)))
    frames = map(
        lambda frame, gain: np.uint8(frame * gain),
        render_plate_frames(larvae, APPEARANCE),
        gains,
        strict=False,
    )
    tracks, info = run_tracking(encode_video(frames))
    assert_accurate(tracks, build_true_tracks(larvae, APPEARANCE))
    assert info.events == ()


def test_an_occlusion_gives_no_false_positions(encode_video):
    larvae = simulate_larvae()
    frames = list(render_plate_frames(larvae, APPEARANCE))
    for number in range(20, 30):
        cv2.ellipse(frames[number], (15 * number - 200, 40), (110, 120), 0, 0, 360, 60, -1)
    tracks, _ = run_tracking(encode_video(frames))
    truth = build_true_tracks(larvae, APPEARANCE)
    clear = ~tracks["frame"].between(20, 29)
    assert_accurate(tracks[clear], truth[clear])
    assert (pivot_positions(tracks) - pivot_positions(truth)).abs().max().max() < 2
    assert pivot_positions(tracks)[EMPTY].isna().all()


@pytest.mark.parametrize(("noise", "codec"), [(3, "libx264"), (6, "libx264"), (6, "mjpeg")])
def test_resting_larvae_have_no_distance_and_no_activity(encode_video, noise, codec):
    frames = render_plate_frames(
        simulate_larvae(activity=0, seconds=10), RenderSettings(noise=noise)
    )
    tracks, info = run_tracking(encode_video(frames, "plate.mkv", codec=codec))
    assert tracks.loc[tracks["animal"] != EMPTY, "x"].notna().all()
    assert compute_distances(tracks).sum() == 0
    activity = pa.concat_tables(compute_burst_duration([pa.table(tracks)], info))
    assert np.nansum(activity["activity"]) == 0
    assert info.flags == dict.fromkeys(info.animals, "still") | {EMPTY: "empty"}


def test_a_larva_that_rests_after_the_first_frame_is_not_absorbed_into_the_background(encode_video):
    larvae = simulate_larvae()
    larvae.offsets_mm[1:], larvae.headings[1:] = larvae.offsets_mm[-1], larvae.headings[-1]
    assert_accurate(
        run_tracking(encode_video(render_plate_frames(larvae, APPEARANCE)))[0],
        build_true_tracks(larvae, APPEARANCE),
    )


def test_a_plate_without_larvae_has_no_positions(encode_video):
    larvae = simulate_larvae()
    larvae.offsets_mm[:] = np.nan
    tracks, info = run_tracking(
        encode_video(
            render_plate_frames(larvae, RenderSettings(noise=4), events=[Event(3, "light_off")])
        )
    )
    assert tracks["x"].isna().all()
    assert info.flags == dict.fromkeys(info.animals, "empty")
    assert "No larva was found in any well." in info.notes


def test_specks_of_dirt_are_not_detected_as_larvae(encode_video):
    larvae = simulate_larvae()
    centres = compute_well_centres_px(larvae.plate, APPEARANCE)[0] + complex(9, -5)
    frames = list(render_plate_frames(larvae, APPEARANCE))
    for frame in frames:
        for centre in centres:
            cv2.circle(frame, (round(centre.real), round(centre.imag)), 1, 60, -1)
    assert_accurate(run_tracking(encode_video(frames))[0], build_true_tracks(larvae, APPEARANCE))


@pytest.mark.parametrize("late", [np.s_[:3], np.s_[:]])
def test_larvae_that_appear_late_are_missing_until_then(encode_video, late):
    larvae = simulate_larvae()
    larvae.offsets_mm[:25, late] = np.nan
    assert_accurate(
        run_tracking(encode_video(render_plate_frames(larvae, APPEARANCE)))[0],
        build_true_tracks(larvae, APPEARANCE),
    )


def test_pale_larvae_give_the_tracks_of_dark_ones(tmp_path):
    larvae = simulate_larvae()
    frames = list(render_plate_frames(larvae, APPEARANCE, events=[Event(3, "light_off")]))
    cv2.imwritemulti(str(tmp_path / "dark.tif"), frames)
    cv2.imwritemulti(str(tmp_path / "pale.tif"), [~frame for frame in frames])
    dark, pale = (run_tracking(tmp_path / name, fps=10) for name in ("dark.tif", "pale.tif"))
    assert (dark[1].measured["polarity"], pale[1].measured["polarity"]) == ("dark", "pale")
    assert_accurate(pale[0], build_true_tracks(larvae, APPEARANCE))
    np.testing.assert_allclose(pale[0][["x", "y"]], dark[0][["x", "y"]], atol=0.01)


def test_the_larva_is_selected_over_its_reflection(encode_video):
    larvae, appearance = simulate_larvae(), RenderSettings(reflection=0.8)
    along_wall = np.exp(0.08j * np.arange(60))[:, None] * np.exp(1j * np.arange(24))
    larvae.offsets_mm[:, 3:], larvae.headings[:] = (
        6.8 * along_wall[:, 3:],
        np.angle(1j * along_wall),
    )
    assert_accurate(
        run_tracking(encode_video(render_plate_frames(larvae, appearance)))[0],
        build_true_tracks(larvae, appearance),
    )


def test_a_motion_blurred_larva_is_detected(encode_video):
    larvae = simulate_larvae()
    larvae.offsets_mm[:, 0] = np.where(np.arange(60) < 30, -5, 5)
    larvae.offsets_mm[30, 0], larvae.headings[:, 0] = 0, 1.0
    appearance = RenderSettings(exposure_fraction=1)
    errors = pivot_positions(
        run_tracking(encode_video(render_plate_frames(larvae, appearance)))[0]
    ) - pivot_positions(build_true_tracks(larvae, appearance))
    assert (errors["A1"].abs() < 1).all()


def test_a_body_split_by_a_bright_band_is_one_larva(encode_video):
    appearance = RenderSettings(px_per_mm=7, body_mm=5, reflection=0)
    larvae = simulate_larvae("plate12", seconds=4, body_mm=5)
    truth, frames = (
        build_true_tracks(larvae, appearance),
        list(render_plate_frames(larvae, appearance)),
    )
    empty_frame = next(
        render_plate_frames(larvae._replace(offsets_mm=larvae.offsets_mm * np.nan), appearance)
    )
    positions = pivot_positions(truth)[larvae.plate.wells].to_numpy() * appearance.px_per_mm
    for frame, row, headings in zip(frames, positions, larvae.headings, strict=True):
        band = np.zeros_like(frame)
        for position, heading in zip(row[~np.isnan(row)], headings[~np.isnan(row)], strict=True):
            ends = position + np.array([6j, -6j]) * np.exp(1j * heading)
            cv2.line(band, *[(round(end.real), round(end.imag)) for end in ends], 1, 3)
        np.copyto(frame, empty_frame, where=band > 0)
    score = score_plate(run_tracking(encode_video(frames), "plate12")[0], truth)
    assert score.within_1_mm >= 0.995
    assert score.distance_ratio == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("frame", "dx", "dy", "degrees"), [(40, 2.5, -1.5, 0), (8, -9, 6, 0), (25, 4, 3, 1)]
)
def test_a_plate_shift_is_noted_and_is_not_movement(encode_video, frame, dx, dy, degrees):
    larvae = simulate_larvae()
    frames = list(render_plate_frames(larvae, APPEARANCE))
    matrix = cv2.getRotationMatrix2D((280, 190), degrees, 1) + np.array([[0, 0, dx], [0, 0, dy]])
    size, border = frames[0].shape[::-1], cv2.BORDER_REPLICATE
    frames[frame:] = [
        cv2.warpAffine(image, matrix, size, borderMode=border) for image in frames[frame:]
    ]
    tracks, info = run_tracking(encode_video(frames))
    assert_accurate(tracks, build_true_tracks(larvae, APPEARANCE))
    assert f"nudged at {frame // 10} s" in " ".join(info.notes)


def test_larvae_leaving_the_wall_are_not_a_shift_or_a_light_change():
    frames = list(
        render_plate_frames(
            simulate_larvae("plate96", seconds=4), RenderSettings(px_per_mm=7, contrast=0.8)
        )
    )
    wells = find_wells(frames[10], get_plate("plate96"), TrackingSettings(), "plate.mp4")
    detector = ChangeDetector(frames[10], wells)
    assert {detector.compare(frame) for frame in frames} == {(False, False)}


def test_a_larva_that_glides_along_its_length_gives_no_delayed_steps(encode_video):
    appearance = RenderSettings(px_per_mm=5, body_mm=4.5, contrast=0.63, noise=3.5)
    larvae = simulate_larvae("plate96", fps=30, seconds=4, body_mm=appearance.body_mm)
    tracks, _ = run_tracking(
        encode_video(render_plate_frames(larvae, appearance), fps=30), "plate96"
    )
    assert score_plate(tracks, build_true_tracks(larvae, appearance)).spurious_step_fraction == 0


def test_tracks_do_not_depend_on_thread_count_or_chunk_size(encode_video, monkeypatch):
    path = encode_video(
        render_plate_frames(simulate_larvae(), APPEARANCE), options={"preset": "veryfast"}
    )
    tracks, info = run_tracking(path)
    monkeypatch.setattr(plate_tracker, "CHUNK_ROW_COUNT", 24 * 7)
    chunked_tracks, chunked_info = run_tracking(path, threads=3)
    assert pivot_positions(chunked_tracks).equals(pivot_positions(tracks))
    assert chunked_info == info


def test_measured_settings_can_be_overridden(encode_video):
    larvae = simulate_larvae()
    path = encode_video(render_plate_frames(larvae, APPEARANCE))
    corners = compute_well_centres_px(larvae.plate, APPEARANCE)[0][[0, 5, 18]]
    specified = {
        "polarity": "dark",
        "threshold": 25,
        "body_length_px": 16,
        "min_step_px": 0.7,
        "sensitivity": 12,
        "well_shape": "circle",
        "well_radius_px": 35,
    }
    tracks, info = run_tracking(
        path, wells_px=tuple((z.real, z.imag) for z in corners), **specified
    )
    assert info.measured == specified
    assert_accurate(tracks, build_true_tracks(larvae, APPEARANCE))
    assert run_tracking(path, threshold=200)[0]["x"].isna().all()


def test_the_preview_shows_each_larva_in_its_well(encode_video):
    larvae = simulate_larvae()
    result = preview_recording(
        RecordingSource((str(encode_video(render_plate_frames(larvae, APPEARANCE))),), "plate24"),
        TrackingSettings(),
    )
    expected = (
        pivot_positions(build_true_tracks(larvae, APPEARANCE)).iloc[0].dropna()
        * APPEARANCE.px_per_mm
    )
    assert {name: complex(x, y) for name, x, y in result.animals} == pytest.approx(
        expected.to_dict(), abs=2
    )
    assert result.info.flags == {EMPTY: "empty"}


@pytest.mark.parametrize("variant", [None, "reversed", "inverted"])
def test_real_larvae_match_the_reference_positions(shared, encode_video, variant):
    directory = shared / "data/marigold"
    path, scale = directory / "visuomotor-response-movie.mov", 2 if variant else 1
    reference = pivot_positions(pd.read_csv(directory / "positions_derived.csv"))
    if variant:
        frames = [cv2.pyrDown(frame.luma) for frame in read_frames(RecordingSource((str(path),)))]
        path = encode_video(
            frames[::-1] if variant == "reversed" else [~grey for grey in frames], fps=5
        )
    tracks, info = run_tracking(path, "4x4")
    positions = scale * pivot_positions(tracks).to_numpy()[:: -1 if variant == "reversed" else 1]
    assert (np.abs(positions - reference.to_numpy()) < 28).mean() >= 0.99
    assert info.flags == {"C4": "still"}
    assert info.events == (Event(10.0, "light_off" if variant else "light_on"),)
    radial_distances = np.abs(
        pivot_positions(tracks) - [complex(well.x, well.y) for well in info.arenas]
    )
    assert (radial_distances <= info.arenas[0].radius).to_numpy().mean() >= 0.99
