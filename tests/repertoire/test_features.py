"""Features against the geometry of simple paths, in a well of radius 10 about the origin."""

import msgspec
import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from danioflow import InputError
from danioflow.motion.well_settings import WellSettings
from danioflow.repertoire.constants import FEATURES
from danioflow.repertoire.serialization import Repertoire
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.repertoire.simulate import BEHAVIOURS, simulate_tracks
from danioflow.repertoire.simulated_study import prepare_plate

SETTINGS = RepertoireSettings(wells=WellSettings(10.0, {"A1": (0.0, 0.0)}), jitter=0.0)
INNER = 10 / np.sqrt(2)


def build_track(path, fps=10, windows=1):
    frames = np.arange(round(5.2 * windows * fps) + 1)
    positions = path(frames / fps) + 0j
    columns = {"frame": frames, "time_s": frames / fps, "x": positions.real, "y": positions.imag}
    return pd.DataFrame({"animal": "A1"} | columns)


def measure_features(tracks, window=0, settings=SETTINGS):
    return dict(prepare_plate(tracks, settings).moving.loc[window, list(FEATURES)])


def build_expected(**values):
    """All other features are expected to be 0."""
    return pytest.approx(dict.fromkeys(FEATURES, 0) | values, abs=1e-6)


@pytest.mark.parametrize("fps", [10, 25, 50])
def test_a_straight_line_from_the_centre_has_its_geometric_features(fps):
    assert measure_features(build_track(lambda t: 1.5 * t, fps)) == build_expected(
        total_distance=7.8, burst_distance=7.8, inner_distance=INNER, inner_time_s=INNER / 1.5
    )


@pytest.mark.parametrize(("radius", "direction"), [(4, 1), (9, -1)])
def test_a_circle_has_its_geometric_features(radius, direction):
    circle = build_track(lambda t: radius * np.exp(direction * 1j * t), windows=2)
    distance, turn = 52 * 2 * radius * np.sin(0.05), np.degrees(5.2)
    assert measure_features(circle, window=1) == build_expected(
        total_distance=distance,
        burst_distance=distance,
        total_turn_deg=turn,
        burst_turn_deg=direction * turn,
        burst_abs_turn_deg=turn,
        inner_time_s=5.2 * (radius < INNER),
        inner_distance=distance * (radius < INNER),
        meander=turn / distance,
    )


@pytest.mark.parametrize("fps", [10, 25, 50])
def test_darts_between_rests_have_their_geometric_features(fps):
    # A move too short for a burst, then three bursts that turn by 90, -30 and 120 degrees.
    moves = np.array([1, 3, 4, 5]) * np.exp(1j * np.radians([0, 90, 60, 180]))
    corners = np.cumsum([-3j, *moves]).repeat(2)[1:-1]
    times_s = [0.2, 0.6, 1.0, 1.4, 2.0, 2.4, 4.0, 4.4]
    assert measure_features(
        build_track(lambda t: np.interp(t, times_s, corners), fps)
    ) == build_expected(
        total_distance=13,
        burst_distance=4,
        burst_distance_sd=1,
        total_turn_deg=240,
        burst_turn_deg=60,
        burst_turn_sd_deg=np.std([90, -30, 120], ddof=1),
        burst_abs_turn_deg=80,
        burst_abs_turn_sd_deg=np.std([90, 30, 120], ddof=1),
        inner_time_s=5.2,
        inner_distance=13,
        freeze_time_s=3.6,
        meander=240 / 13,
    )


def test_without_a_burst_its_features_are_zero():
    assert measure_features(build_track(lambda t: 8 + 1.5j * t.clip(0, 1))) == build_expected(
        total_distance=1.5, freeze_time_s=4.2
    )


@pytest.mark.parametrize("missing", [np.nan, np.inf, "absent"])
def test_no_step_or_turn_spans_a_gap(missing):
    tracks = build_track(lambda t: np.where(t < 2.5, t, -5 + 1j * (t - 3)), fps=50)
    gap = tracks["frame"].between(122, 127)
    tracks = (
        tracks[~gap] if missing == "absent" else tracks.assign(x=tracks["x"].mask(gap, missing))
    )
    features = measure_features(tracks)
    assert features["total_turn_deg"] == features["freeze_time_s"] == 0
    assert features["total_distance"] == pytest.approx(5.2)


def test_every_window_is_counted_as_moving_still_or_untracked():
    tracks = build_track(lambda t: t.clip(0, 5.2) + 1j * (t > 12), windows=4.5)
    # The animal moves during the first gap, and rests during the second.
    tracks.loc[tracks["time_s"].between(11, 14) | tracks["time_s"].between(16, 20), "x"] = np.nan
    prepared = prepare_plate(tracks, SETTINGS)
    assert list(prepared.windows["state"]) == ["moving", "still", "untracked", "still"]
    assert list(prepared.windows["start_s"]) == [0, 5.2, 10.4, 15.6]
    assert prepared.summary.windows == {"moving": 1, "still": 2, "untracked": 1}


def test_jitter_is_still_but_steady_steps_below_the_jitter_are_movement():
    rng = np.random.default_rng(0)
    tracks = build_track(lambda t: 1.0 * (t - 52).clip(0, 5.2), windows=20)
    tracks[["x", "y"]] += rng.normal(0, 0.02, (len(tracks), 2))
    prepared = prepare_plate(tracks, replace(SETTINGS, jitter=None))
    assert prepared.summary.jitter > 0.1  # the length of one step
    assert list(prepared.moving["start_s"]) == [52]
    assert prepared.moving["total_distance"][0] == pytest.approx(5.2, rel=0.1)


def test_a_resting_larva_with_intermittent_jitter_is_still():
    rng = np.random.default_rng(0)
    tracks = build_track(lambda t: 4.0 * (t - 52).clip(0, 1), fps=25, windows=20)
    refreshes = np.cumsum(rng.random(len(tracks)) < 0.25)
    tracks[["x", "y"]] += rng.normal(0, 0.05, (len(tracks), 2))[refreshes]
    assert list(prepare_plate(tracks, replace(SETTINGS, jitter=None)).moving["start_s"]) == [52]


@pytest.mark.parametrize("behaviour", BEHAVIOURS)
def test_mean_features_at_25_and_50_fps_are_within_10_percent_plus_0_15_of_those_at_10(behaviour):
    def compute_means(fps):
        plans = {well: [BEHAVIOURS[behaviour]] * 8 for well in ("A1", "A2", "B1", "B2")}
        tracks = simulate_tracks(plans, np.random.default_rng(0), fps=fps, jitter_mm=0.005)
        return prepare_plate(tracks).moving[list(FEATURES)].abs().mean()

    expected = compute_means(10)
    for fps in (25, 50):
        np.testing.assert_allclose(compute_means(fps), expected, rtol=0.1, atol=0.15)


@pytest.mark.parametrize(
    ("chunk_rows", "fps", "interleaved"), [(31, 7, True), (52, 10, False), (333, 30, True)]
)
def test_features_are_independent_of_the_chunk_size(chunk_rows, fps, interleaved):
    rng = np.random.default_rng(chunk_rows)
    tracks = simulate_tracks(dict.fromkeys(["A1", "B2"], (*BEHAVIOURS.values(),)), rng, fps=fps)
    tracks.loc[rng.random(len(tracks)) < 0.01, "x"] = np.nan
    tracks = tracks.sort_values("frame", kind="stable") if interleaved else tracks
    settings = RepertoireSettings(jitter=0.08)
    expected, chunked = (
        prepare_plate(tracks, settings, rows).moving for rows in (10**6, chunk_rows)
    )
    pd.testing.assert_frame_equal(chunked, expected)


@pytest.mark.parametrize(
    ("fields", "measured", "expected"),
    [({}, 0.39, 0.3), ({}, 0.5, 0.5), ({"threshold_radius": 8.0}, 0.39, 0.39), ({}, 0.1, 0.3)],
)
def test_a_released_repertoire_keeps_its_jitter_unless_tracks_are_noisier(
    fields, measured, expected
):
    stored = {"unit": "mm", "radius": 8.0, "window_s": 5.2, "step_s": 0.1, "jitter": 0.3}
    stored |= {"algorithm": None, "k": None, "fitted_windows": 0, "resampled": "", "clusters": []}
    assert msgspec.convert(stored | fields, Repertoire).choose_jitter(measured) == expected


def test_from_s_and_to_s_bound_the_windows():
    settings = replace(SETTINGS, from_s=2.0, to_s=13.0)
    prepared = prepare_plate(build_track(lambda t: 0.01 * t**2 + 0.4 * t, windows=3), settings)
    assert list(prepared.moving["start_s"]) == [2, 7.2]
    assert prepared.moving["total_distance"][0] == pytest.approx(0.01 * (7.2**2 - 4) + 0.4 * 5.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"windows": 0.5}, "no recording lasts a complete window"),
        ({"fps": 0.5}, "a frame every 2 s"),
    ],
)
def test_too_short_or_too_slow_a_recording_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        prepare_plate(build_track(lambda t: t, **options), SETTINGS)
