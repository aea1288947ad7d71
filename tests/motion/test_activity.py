import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import median_filter

from danioflow import read_tracks
from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TRACKS_SCHEMA, cast_chunk
from danioflow.motion.activity import calibrate_movement, compute_burst_duration
from danioflow.motion.settings import ActivitySettings

DEFAULT_SETTINGS = ActivitySettings()


def create_tracks(paths, fps=25.0, stride=1):
    """Return tracks sorted by frame, from one array of x + iy for each animal."""
    positions = np.array(paths, complex).T
    frame = np.repeat(np.arange(len(positions)), len(paths)) * stride
    return pd.DataFrame(
        {
            "animal": np.tile([f"A{n + 1}" for n in range(len(paths))], len(positions)),
            "frame": frame,
            "time_s": frame / fps,
            "x": positions.real.ravel(),
            "y": positions.imag.ravel(),
            "uncertain": False,
        }
    )


def compute_activity(tracks, fps=25.0, settings=DEFAULT_SETTINGS, chunk_rows=10**6, **info_fields):
    info_fields = {
        "format": "table",
        "animals": tuple(sorted(set(tracks.animal))),
        "duration_s": tracks.time_s.max() + 1 / fps,
        "length_unit": "mm",
    } | info_fields
    table = cast_chunk(pa.table(tracks), TRACKS_SCHEMA)
    chunks = [table.slice(start, chunk_rows) for start in range(0, len(table), chunk_rows)]
    info = calibrate_movement(chunks, RecordingInfo(fps=fps, **info_fields), settings)
    return pa.concat_tables(compute_burst_duration(chunks, info)).to_pandas()


def to_animal_matrix(activity):
    return activity.activity.to_numpy().reshape(activity.animal.nunique(), -1)


def simulate_jitter(sd, frames, seed=0):
    return np.random.default_rng(seed).normal(0, sd, (frames, 2)) @ [1, 1j]


def test_activity_is_the_fraction_of_frames_with_a_step():
    steps = np.zeros(25)
    steps[[10, 11, 12, 24]] = 1e-3
    activity = compute_activity(create_tracks([steps.cumsum()], 10), 10, format="video")
    assert activity.activity.tolist() == [0, 0.3, 0.2]
    assert activity.start_s.tolist() == [0, 1, 2]
    assert activity.width_s.tolist() == pytest.approx([1, 1, 0.5])


@pytest.mark.parametrize("gap", ["nan", "inf", "absent", "pause"])
def test_a_second_without_a_position_is_stored_as_missing(gap):
    tracks = create_tracks([np.zeros(30)], 10)
    is_missing = tracks.frame.between(10, 19)
    if gap == "absent":
        tracks = tracks[~is_missing]
    elif gap == "pause":
        tracks = tracks[~is_missing].assign(frame=range(20))
    else:
        tracks.loc[is_missing, "x"] = float(gap)
    np.testing.assert_equal(to_animal_matrix(compute_activity(tracks, 10)), [[0, np.nan, 0]])


def test_an_undetected_animal_has_rows_of_nan():
    activity = compute_activity(create_tracks([np.zeros(50)]), animals=("A1", "A2"))
    np.testing.assert_equal(to_animal_matrix(activity), [[0, 0], [np.nan, np.nan]])


def test_a_step_longer_than_a_second_fills_the_seconds_that_it_spans():
    activity = compute_activity(create_tracks([[0, 5, 5, 9]], 0.5), 0.5)
    np.testing.assert_equal(to_animal_matrix(activity), [[np.nan, 1, 1, 0, 0, 1, 1, np.nan]])


def test_an_export_of_every_fifth_frame_has_no_gaps():
    assert compute_activity(create_tracks([np.arange(50)], stride=5)).activity.eq(1).all()


@pytest.mark.parametrize(("unit", "scale"), [("mm", 1), ("px", 20), ("unknown", 0.1)])
@pytest.mark.parametrize("fps", [1, 5, 25, 200])
def test_jitter_is_rest_and_steady_swimming_is_not(unit, scale, fps):
    frames = 2000
    circling = 3 * np.exp(0.2j * np.arange(frames)) + 9 + simulate_jitter(0.02, frames, 1)
    tracks = create_tracks([scale * simulate_jitter(0.02, frames), scale * circling], fps)
    resting, swimming = to_animal_matrix(compute_activity(tracks, fps, length_unit=unit))[:, 1:]
    assert (resting == 0).all() and (swimming == 1).all()


@pytest.mark.parametrize("fps", [1, 25])
@pytest.mark.parametrize("noise", [0, 0.005])
@pytest.mark.parametrize("path_type", ["crawl", "circle", "walk", "oscillation"])
def test_a_single_steady_swimmer_is_not_classified_as_jitter(path_type, noise, fps):
    frame = np.arange(1500)
    path = {
        "crawl": 0.01 * frame,
        "circle": 3 * np.exp(0.7j * frame),
        "walk": simulate_jitter(0.3, len(frame), 2).cumsum(),
        "oscillation": frame % 2,
    }[path_type]
    activity = compute_activity(
        create_tracks([path + simulate_jitter(noise, len(frame))], fps), fps
    )
    assert activity.activity[1:].eq(1).all()


def test_a_larva_that_crosses_its_well_between_slow_frames_is_swimming():
    positions = np.random.default_rng(0).uniform(-3, 3, (600, 2)) @ [1, 1j]
    for unit, scale in [("mm", 1), ("px", 10), ("unknown", 0.1)]:
        activity = compute_activity(create_tracks([scale * positions], 1), 1, length_unit=unit)
        assert activity.activity[1:].eq(1).all()


@pytest.mark.parametrize("path_type", ["white", "smoothed", "integer pixels"])
def test_a_single_resting_animal_has_no_activity(path_type):
    path = simulate_jitter(0.4, 3000)
    if path_type == "smoothed":
        path = np.convolve(path, np.ones(5) / 5, "valid")
    elif path_type == "integer pixels":
        path = path.round()
    assert compute_activity(create_tracks([path]), length_unit="px").activity.eq(0).all()


def test_bouts_are_separated_from_jitter_even_if_rests_are_short():
    steps = np.tile([0.0] * 10 + [0.5] * 15, 40)
    activity = compute_activity(create_tracks([steps.cumsum() + simulate_jitter(0.02, len(steps))]))
    assert activity.activity[1:].eq(0.6).all()


def simulate_bouts(fps, seconds, seed):
    """Return a path with a bout of 0.2 s at 15 mm/s in 70% of seconds, and its true activity."""
    rng = np.random.default_rng(seed)
    directions = np.exp(2j * np.pi * rng.random(seconds)) * (rng.random(seconds) < 0.7)
    in_bout = (np.arange(fps) >= 0.4 * fps) & (np.arange(fps) < 0.6 * fps)
    return np.outer(directions, 15 / fps * in_bout).cumsum(), 0.2 * np.abs(directions)


@pytest.mark.parametrize("sd", [0.005, 0.02, 0.05])
@pytest.mark.parametrize("fps", [10, 25, 60, 200])
def test_bout_duration_is_independent_of_frame_rate_and_noise(fps, sd):
    path, true_activity = simulate_bouts(fps, 60, 1)
    (activity,) = to_animal_matrix(
        compute_activity(create_tracks([path + simulate_jitter(sd, len(path))], fps), fps)
    )
    np.testing.assert_equal(activity > 0, true_activity > 0)
    assert activity.mean() == pytest.approx(true_activity.mean(), rel=0.1)


@pytest.mark.parametrize("fps", [60, 200])
def test_travel_is_detected_if_steps_are_shorter_than_jitter(fps):
    path = 40 * np.exp(0.2j * np.arange(20 * fps) / fps) + simulate_jitter(0.15, 20 * fps)  # 8 mm/s
    assert compute_activity(create_tracks([path], fps), fps).activity.mean() > 0.95


@pytest.mark.parametrize("fps", [25, 100])
def test_slow_drift_with_jitter_is_rest(fps):
    drift = np.convolve(
        simulate_jitter(0.1, 60 * fps, 3), np.ones(fps // 4) / np.sqrt(fps // 4), "same"
    )
    activity = compute_activity(create_tracks([drift + simulate_jitter(0.03, 60 * fps)], fps), fps)
    assert activity.activity.eq(0).all()


@given(st.integers(0, 999), st.integers(7, 300), st.booleans())
def test_travel_is_the_same_in_any_chunks_and_order(seed, chunk_rows, sort_by_animal):
    tracks = create_tracks(
        [simulate_bouts(60, 4, seed + n)[0] + simulate_jitter(0.05, 240, n) for n in range(3)], 60
    )
    tracks = tracks[np.random.default_rng(seed).random(len(tracks)) > 0.03]
    info_fields = {"measured": {"movement_threshold": 0.375, "travel_threshold": 0.375}}
    expected = compute_activity(tracks, 60, **info_fields)
    if sort_by_animal:
        tracks = tracks.sort_values(["animal", "frame"])
    pd.testing.assert_frame_equal(
        compute_activity(tracks, 60, chunk_rows=chunk_rows, **info_fields), expected
    )


def test_the_threshold_can_be_set():
    tracks = create_tracks([np.tile([1, 3], 25).cumsum()], 10)
    activity = compute_activity(tracks, 10, ActivitySettings(threshold=2))
    assert activity.activity[1:].eq(0.5).all()


@pytest.mark.parametrize(("unit", "scale"), [("mm", 1), ("px", 5)])
@pytest.mark.parametrize("fps", [10, 25, 60])
@pytest.mark.parametrize("sd", [0, 0.04])
def test_intermittent_jitter_is_rest(sd, fps, unit, scale):
    path, true_activity = simulate_bouts(fps, 120, 1)
    refreshes = np.cumsum(np.random.default_rng(2).random(len(path)) < 0.2)
    flicker = simulate_jitter(sd, len(path))[refreshes]
    tracks = create_tracks([scale * (path + flicker), scale * flicker], fps)
    swimming, resting = to_animal_matrix(compute_activity(tracks, fps, length_unit=unit))
    assert not resting.any()
    np.testing.assert_equal(swimming > 0, true_activity > 0)
    assert swimming.mean() == pytest.approx(true_activity.mean(), rel=0.1)


@pytest.mark.parametrize(("unit", "px"), [("px", 1), ("unknown", 1), ("mm", 5.4)])
def test_real_larvae_with_intermittent_jitter_are_at_rest(shared, unit, px):
    tracks = pd.read_csv(shared / "data/drtracker/tidy_derived.csv")
    tracks = tracks.assign(animal=tracks.well, time_s=tracks.frame / 25, uncertain=False)
    # The median of three frames removes spikes, which are no movement.
    medians = tracks.groupby("animal")[["x", "y"]].transform(median_filter, 3, mode="nearest")
    extent_mm, filtered_extent_mm = (
        np.hypot(*(seconds.max() - seconds.min()).to_numpy().T) / 5.4
        for table in (tracks[["x", "y"]], medians)
        for seconds in [table.groupby([tracks.animal, tracks.frame // 25])]
    )
    tracks[["x", "y"]] /= px
    active = compute_activity(tracks, length_unit=unit).activity.to_numpy() > 0
    assert active[extent_mm < 0.3].mean() < 0.01
    assert active[filtered_extent_mm > 1].mean() > 0.98


@pytest.mark.parametrize("trial", ["a", "b"])
def test_real_guppies_that_freeze_are_at_rest(shared, trial):
    tracks = read_tracks(shared / "data/trackr/guppy_pairs_derived.csv", fps=30, part=trial)
    tracks = tracks.assign(animal=tracks.animal.astype(str), time_s=(tracks.frame - 10_000) / 30)
    activity = to_animal_matrix(compute_activity(tracks, 30, length_unit="unknown"))[0]
    positions = (tracks.x + 1j * tracks.y).to_numpy()[:15_000].reshape(500, 30)
    max_distance_px = np.abs(positions - positions[:, :1]).max(axis=1)  # in each second
    assert (
        activity[:500][max_distance_px < 2].mean() < 0.02
        and activity[:500][max_distance_px > 100].mean() > 0.95
    )


def test_a_small_random_walk_is_movement():
    activity = compute_activity(create_tracks([simulate_jitter(0.04, 3000).cumsum()]))
    assert activity.activity.eq(1).all()


def test_epoch_timestamps_exceed_the_bin_limit():
    tracks = create_tracks([np.zeros(5)]).assign(time_s=lambda table: table.time_s + 1.7e9)
    with pytest.raises(InputError, match="seconds from the start"):
        compute_activity(tracks)


@given(st.integers(0, 999), st.integers(3, 200), st.booleans())
def test_any_chunks_and_order_agree_with_pandas(seed, chunk_rows, sort_by_animal):
    rng = np.random.default_rng(seed)
    tracks = create_tracks(rng.choice([0, 1], (3, 40)).cumsum(axis=1), 8)
    if sort_by_animal:
        tracks = tracks.sort_values(["animal", "frame"])
    change = tracks.groupby("animal")[["frame", "x"]].diff()
    expected = change.x.where(change.frame == 1).groupby([tracks.animal, tracks.frame // 8]).mean()
    activity = compute_activity(tracks, 8, chunk_rows=chunk_rows, format="video", duration_s=5)
    np.testing.assert_allclose(to_animal_matrix(activity), expected.unstack())


def test_a_frozen_fish_that_drifts_is_at_rest():
    rng = np.random.default_rng(0)
    speeds = np.exp(rng.uniform(np.log(1.6), np.log(30), 400))
    swimming = speeds * np.exp(0.5j * rng.normal(size=400).cumsum())
    steps = np.concatenate([swimming[:200], simulate_jitter(0.25, 200, 1), swimming[200:]])
    tracks = create_tracks([steps.cumsum()], 2)
    (activity,) = to_animal_matrix(compute_activity(tracks, 2, length_unit="px"))
    assert (activity[1:100] == 1).all() and (activity[100:200] == 0).all()


@pytest.mark.parametrize("sd", [0.1, 0.15])
def test_jitter_is_rest_even_if_bouts_are_hardly_larger(sd):
    rng = np.random.default_rng(0)
    is_swimming = np.arange(300) % 5 > 0
    speeds = rng.uniform(0.3, 1.5, (6, 300, 10)) * is_swimming[:, None]
    steps = speeds * np.exp(2j * np.pi * rng.random((6, 300, 1)))
    paths = [
        animal_steps.cumsum() + simulate_jitter(sd, animal_steps.size, seed)
        for seed, animal_steps in enumerate(steps)
    ]
    activity = to_animal_matrix(compute_activity(create_tracks(paths, 10), 10))
    assert activity[:, ~is_swimming].mean() < 0.15 < 0.6 < activity[:, is_swimming].mean()


@pytest.mark.parametrize("fps", [2, 10])
@pytest.mark.parametrize("sd", [0.1, 0.15, 0.2, 0.25, 0.3, 0.4])
def test_a_long_random_walk_is_movement_despite_stationary_seconds(sd, fps):
    activity = compute_activity(create_tracks([simulate_jitter(sd, 200_000).cumsum()], fps), fps)
    assert activity.activity.mean() > 0.99
