import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from danioflow import read_activity, read_tracks
from danioflow.core.recording import Arena, RecordingInfo
from danioflow.endpoints.measure import measure_endpoints
from danioflow.endpoints.measure_settings import MeasureSettings, Scope
from danioflow.endpoints.simulate import Shoal, simulate_shoal
from danioflow.io.store import ACTIVITY_SCHEMA, TRACKS_SCHEMA, cast_chunk
from danioflow.motion.activity import calibrate_movement, compute_burst_duration
from danioflow.motion.well_settings import WellSettings
from danioflow.study.events import expand_events
from danioflow.study.model import Recording, Stimulus


def split_chunks(table, schema, chunk_rows):
    table = cast_chunk(pa.table(table), schema)
    return [table.slice(start, chunk_rows) for start in range(0, len(table), chunk_rows)]


def build_events(info, events):
    return expand_events(Recording("r", "r", events=tuple(Stimulus(*e) for e in events)), info)


def measure_tracks(paths, fps, events=(), arena=None, scope=None, chunk_rows=10**7, **metadata):
    """Return the endpoints of `paths`, which hold an array of x + iy for each animal."""
    positions = np.array(paths, complex).T
    names = tuple(f"A{n + 1}" for n in range(len(paths)))
    frame = np.repeat(np.arange(len(positions)), len(names))
    tracks = pd.DataFrame({"animal": np.tile(names, len(positions)), "frame": frame}).assign(
        time_s=frame / fps, x=positions.real.ravel(), y=positions.imag.ravel(), uncertain=False
    )
    chunks = split_chunks(tracks, TRACKS_SCHEMA, chunk_rows)
    metadata = {"format": "video", "length_unit": "mm", "fps": fps} | metadata
    metadata |= {"animals": names, "duration_s": len(positions) / fps}
    info = calibrate_movement(chunks, RecordingInfo(**metadata))
    activity = compute_burst_duration(chunks, info)
    result = measure_endpoints(
        activity, lambda: chunks, info, build_events(info, events), scope, arena
    )
    return result.values.drop(columns="animal")


def measure_bins(
    levels, bin_s, events=(), scope=None, chunk_rows=10**7, unit="s of middur per 60 s"
):
    levels = np.atleast_2d(np.array(levels, float)).T
    names = tuple(f"A{n + 1}" for n in range(levels.shape[1]))
    table = pd.DataFrame({"animal": np.tile(names, len(levels)), "activity": levels.ravel()})
    table = table.assign(start_s=bin_s * (table.index // len(names)), width_s=bin_s)
    info = RecordingInfo("activity", names, len(levels) * bin_s, activity_unit=unit, bin_s=bin_s)
    chunks = split_chunks(table, ACTIVITY_SCHEMA, chunk_rows)
    return measure_endpoints(chunks, list, info, build_events(info, events), scope).values


def simulate_darts(fps, seconds=60):
    """Every 4 s, a dart of 0.4 s at 10 mm/s, from second 1 on."""
    frame_in_cycle = np.arange(seconds * fps) % (4 * fps)
    return np.cumsum(10 / fps * ((frame_in_cycle > fps) & (frame_in_cycle <= 1.4 * fps + 1e-9)))


def assert_values(result, **expected):
    assert {name: result[name] for name in expected} == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("fps", [5, 25, 100])
def test_a_darting_larva_has_its_known_endpoints_at_any_frame_rate(fps):
    result = measure_tracks([simulate_darts(fps)], fps, scope=Scope(4, 56)).iloc[0]
    assert_values(result, distance=52, speed=1, moving_speed=10, time_active=10)
    assert_values(result, bouts=15, bout_length=0.4, freezing=90)


def test_each_phase_is_measured_separately():
    path = np.cumsum(np.repeat([1.0, 3.0, 2.0, 0.0], 100)) / 10
    events = [(9.9, "light_off"), (19.9, "light_on"), (29.9, "light_off")]
    result = measure_tracks([path], 10, events).iloc[0]
    assert_values(result, speed_light_1=1, speed_dark_1=3, speed_light_2=2, speed_dark_2=0)
    assert_values(result, distance_dark=30, speed_dark=1.5, freezing_dark=50, freezing_light=0)


@pytest.mark.parametrize("gap", [slice(410, 412), slice(300, 750)])
def test_distance_does_not_shrink_with_a_short_or_a_long_gap(gap):
    path = np.arange(1001.0).astype(complex)
    path[gap] = np.nan
    assert_values(measure_tracks([path], 10).iloc[0], distance=1000, speed=10, freezing=0, bouts=0)


def test_an_animal_that_is_mostly_missing_has_a_speed_and_no_distance():
    path = np.arange(1001.0).astype(complex)
    path[400:] = np.nan
    result = measure_tracks([path], 10).iloc[0]
    assert result["speed"] == pytest.approx(10) and np.isnan(result["distance"])


def test_a_still_larva_has_zeros_and_an_empty_well_has_missing_values():
    result = measure_tracks([np.ones(100), np.full(100, np.nan)], 10)
    assert_values(result.iloc[0], distance=0, time_active=0, freezing=100)
    assert result.iloc[1].isna().all()


@pytest.mark.parametrize("fps", [25, 200])
def test_jitter_adds_no_distance(fps):
    noise = np.random.default_rng(0).normal(0, 0.03, (2, 60 * fps, 2)) @ [1, 1j]
    result = measure_tracks([simulate_darts(fps) + noise[0], noise[1]], fps, format="tracks")
    assert result["distance"].tolist() == pytest.approx([60, 0], rel=0.05)


@pytest.mark.parametrize(
    "arena",
    [
        Arena("A1", "circle", 5, 5, 4),
        Arena("A1", "square", 5, 5, 4),
        Arena("A1", "polygon", 5, 5, 4, ((1, 1), (9, 1), (9, 9), (1, 9))),
    ],
)
def test_time_near_the_wall_is_that_in_the_outer_half(arena):
    path = 5 + 5j + np.repeat([2.8, 2.9j], [75, 25])  # the border is at 4 / √2 = 2.83
    assert measure_tracks([path], 10, arenas=(arena,))["near_wall"][0] == 25


def test_latency_is_censored_without_a_response_and_undefined_during_movement():
    paths = [simulate_darts(25), np.zeros(1500), np.arange(1500)]
    result = measure_tracks(paths, 25, [(8.4, "tap"), (24.8, "tap")])
    np.testing.assert_allclose(result["response_latency_tap"], [0.4, np.nan, np.nan])
    assert result["response_probability_tap"].tolist() == [100, 0, 100]


def test_a_response_that_wanes_has_its_size_and_habituation():
    levels = np.ones(140)
    for repeat, size in enumerate([12, 10, 8, 6, 4, 2]):
        levels[20 + 20 * repeat : 30 + 20 * repeat] += size
    result = measure_bins(levels, 1.0, [(20.0, "tap", {}, 20.0, 6)], unit="px/s").iloc[0]
    assert_values(result, response_size_tap=7, habituation_tap=8)


def test_the_bin_that_holds_a_stimulus_is_no_baseline():
    result = measure_bins(np.arange(100) == 50, 1.0, [(50.8, "tap")], unit="px/s")
    assert result["response_size_tap"][0] == pytest.approx(1 / 30)


def test_sleep_has_its_known_amount_bouts_and_latency():
    night = [2.0] * 10 + [0] * 20 + [4] * 20 + [0] * 10
    result = measure_bins([3.0] * 59 + [0, *night], 60.0, [(3600, "light_off")]).iloc[0]
    assert_values(result, sleep_dark=30, sleep_bouts_dark=2, sleep_bout_length_dark=20)  # one ends
    assert_values(result, sleep_latency_dark=10, waking_activity_dark=10 / 3, sleep_light=1)


def test_sleep_needs_a_full_minute_wherever_it_starts():
    seconds = np.ones(3600)
    seconds[130:189] = seconds[1030:1090] = seconds[2000:2200] = 0
    seconds[2050] = np.nan  # a short gap ends no sleep
    result = measure_bins(seconds, 1.0, unit="fraction of frames").iloc[0]
    assert_values(result, sleep=260 / 60, sleep_bout_length=260 / 120)


def test_where_selects_the_time_after_the_matching_events():
    events = [(10.0, "light_off", {}, 20.0), (20.0, "light_on", {}, 20.0)]
    scope = Scope(where={"stimulus": ("light_off",), "repeat": ("2",)})
    assert measure_bins(np.arange(60), 1.0, events, scope, unit="px/s")["activity"][0] == 34.5


def test_parallel_and_crossing_shoals_have_their_known_distances_and_polarisation():
    run = np.arange(100.0)
    in_line = measure_tracks([run, run + 3j, run + 10j], 10, arena="tank")
    assert in_line["neighbour_distance"].tolist() == [3, 3, 7]
    assert in_line["polarisation"].tolist() == [1, 1, 1]
    crossing = measure_tracks([run, -run, 1j * run], 10, arena="tank")
    assert crossing["polarisation"][0] == pytest.approx(1 / 3)


def test_simulated_shoals_recover_their_parameters():
    def measure_shoal(**changes):
        tracks = simulate_shoal(Shoal(**changes), 5, 200, 5, np.random.default_rng(0))
        paths = (tracks["x"] + 1j * tracks["y"]).to_numpy().reshape(5, -1)
        return measure_tracks(paths, 5, arena="tank").mean()

    cohesive, loose = (
        measure_shoal(freezes_per_min=0),
        measure_shoal(cohesion=0, alignment=0, freezes_per_min=2),
    )
    assert cohesive["speed"] == pytest.approx(60, rel=0.1) and cohesive["freezing"] == 0
    assert loose["freezing"] == pytest.approx(100 * (1 - np.exp(-2 * 5.5 / 60)), abs=5)
    assert loose["neighbour_distance"] > cohesive["neighbour_distance"]
    assert loose["polarisation"] < 0.6 < cohesive["polarisation"]


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(20, 400))
def test_endpoints_are_independent_of_the_chunk_size(seed, chunk_rows):
    rng = np.random.default_rng(seed)
    moving = np.repeat(rng.random((2, 20)) < 0.4, 10, axis=1)
    paths = np.cumsum(moving * (rng.normal(size=(2, 200, 2)) @ [1, 1j]), axis=1)
    paths[rng.random(paths.shape) < 0.02] = np.nan
    events = [(rng.uniform(1, 19), "light_off")]
    unsplit = measure_tracks(paths, 10, events)
    pd.testing.assert_frame_equal(
        measure_tracks(paths, 10, events, chunk_rows=chunk_rows), unsplit, rtol=1e-9
    )


def count_sleep(minutes, dusk, dawn):
    """Return one larva's endpoints in one night, by counting minutes as the Rihel lab does."""
    night = minutes[dusk:dawn]
    starts = [
        index for index in range(dusk, dawn) if minutes[index] == 0 and minutes[index - 1] > 0
    ]
    lengths = [np.argmax(minutes[index:] > 0) for index in starts if minutes[index:].any()]
    return {
        "sleep": np.sum(night == 0) / 10,
        "sleep_bouts": len(starts) / 10,
        "sleep_bout_length": np.mean(lengths) if lengths else np.nan,
        "sleep_latency": np.argmax(night == 0) if not night.all() else np.nan,
        "waking_activity": night[night > 0].mean() if night.any() else np.nan,
    }


@pytest.mark.parametrize(("name", "tolerance"), [("180528_0A", 1e-9), ("190813_07", 0.03)])
def test_sleep_in_real_recordings_agrees_with_counting_minutes(shared, name, tolerance):
    """In 190813_07, eight minutes are up to 1.3 s too long or short, which counting ignores."""
    path = shared / f"data/f0knockout/{name}_DATA.txt"
    raw = pd.read_csv(path, sep="\t", skiprows=2, header=None).to_numpy()
    dusks = np.flatnonzero(np.diff((raw[:, -1] >= 14).astype(int)) == 1) + 1
    events = [(raw[index, 0], "light_off") for index in dusks]
    events += [(raw[index + 600, 0], "light_on") for index in dusks]
    table = read_activity(path)
    names = tuple(table["animal"].unique())
    info = RecordingInfo(
        "rihel", names, raw[-1, 1], activity_unit="s of middur per 60 s", bin_s=60.0
    )
    result = measure_endpoints(
        split_chunks(table, ACTIVITY_SCHEMA, 10**5), list, info, build_events(info, events)
    )
    assert len(dusks) == 3
    is_alive = result.values["terminal_immobility"].to_numpy() == 0
    assert is_alive.sum() >= 70 and (result.values["sleep"][is_alive] < 59).all()  # no empty well
    for night, index in enumerate(dusks, 1):
        counted = pd.DataFrame(count_sleep(well, index, index + 600) for well in raw[:, 2:98].T)
        measured = result.values[[f"{column}_dark_{night}" for column in counted]]
        np.testing.assert_allclose(
            measured[is_alive],
            counted[is_alive],
            rtol=1e-3 * (tolerance > 1e-6) + 1e-9,
            atol=tolerance,
        )


def test_real_guppies_agree_with_distances_between_all_fish(shared, tmp_path):
    table = pd.read_csv(shared / "data/trackr/guppy_shoals_derived.csv").query("trial == 'd1t6b'")
    table.drop(columns="trial").to_csv(tmp_path / "trial.csv", index=False)
    tracks = read_tracks(tmp_path / "trial.csv", fps=2).sort_values(["animal", "frame"])
    paths = (tracks["x"] + 1j * tracks["y"]).to_numpy().reshape(4, -1)
    result = measure_tracks(paths, 2, arena="tank", format="tracks", length_unit="px")
    frames = (rows[["X", "Y"]] for _, rows in table.groupby("frame"))
    nearest = np.mean([np.sort(cdist(xy, xy))[:, 1] for xy in frames], axis=0)
    assert result["neighbour_distance"].tolist() == pytest.approx(nearest)
    assert result["freezing"].between(15, 45).all()  # a third of their steps are under 1 px


def test_an_event_in_a_short_last_bin_makes_no_phase_and_no_repeat():
    table = pd.DataFrame({"animal": "A1", "start_s": 60.0 * np.arange(5)})
    table = table.assign(width_s=[60, 60, 60, 60, 0.6], activity=[10.0, 50, 10, 50, 0])
    info = RecordingInfo("zebrabox", ("A1",), 240.6, activity_unit="mm per 60 s", bin_s=60)
    events = [(60, "light_off"), (120, "light_on"), (180, "light_off"), (240, "light_on")]
    result = measure_endpoints(
        split_chunks(table, ACTIVITY_SCHEMA, 9), list, info, build_events(info, events)
    )
    assert "activity_light_3" not in result.values
    assert result.values["response_size_light_on"][0] == pytest.approx(-40)


@pytest.mark.parametrize("chunk_rows", [7, 10**7])
def test_an_adult_that_never_stops_has_no_bout_length_even_with_missing_frames(chunk_rows):
    swims = np.ones((3, 1201))
    swims[0, 401:501] = swims[0, 1101:] = 0  # bouts of 40 s and 60 s
    paths = swims.cumsum(axis=1).astype(complex)
    paths[2, 100:1100:100] = np.nan
    result = measure_tracks(paths, 10, chunk_rows=chunk_rows)
    np.testing.assert_allclose(result["bout_length"], [50, np.nan, np.nan])
    assert result["bouts"].tolist() == pytest.approx([0.5, 0, 0])


def test_a_15_minute_assay_has_no_sleep():
    result = measure_bins(np.arange(900) % 300 < 100, 1.0, [(200, "light_off")], unit="px/s")
    assert "freezing" in result and result.filter(regex="sleep|waking").empty


def test_a_larva_that_never_sleeps_has_a_censored_sleep_latency():
    result = measure_bins([[1] * 120, [1] * 70 + [0] * 5 + [1] * 45], 60.0, [(3600, "light_off")])
    np.testing.assert_allclose(result["sleep_latency_dark"], [np.nan, 10])


def test_terminal_immobility_is_no_sleep_whenever_it_begins():
    minute = np.arange(2880)
    is_dark = minute % 1440 >= 840
    living = np.where(minute % 10 < np.where(is_dark, 5, 1), 0.0, 2.0)
    deaths = [2880, 0, 600, 1500, 2800, 1500]
    levels = np.array([living * (minute < death) for death in deaths])
    levels[5, [1900, 1901, 1904, 2400]] = 0.1  # the water is topped up
    events = [(50400, "light_off", {}, 86400), (86400, "light_on", {}, 86400)]
    result = measure_bins(levels, 60.0, events)
    immobile = 100 * (1 - np.array(deaths) / 2880)
    np.testing.assert_allclose(result["terminal_immobility"], immobile)
    np.testing.assert_allclose(result["sleep"], [16, np.nan, np.nan, 16, 16, 16])
    np.testing.assert_allclose(result["sleep_light"], [6, np.nan, 6, 6, 6, 6])
    np.testing.assert_allclose(result["waking_activity"][3:], 2, rtol=1e-3)
    np.testing.assert_allclose(result["activity"], levels.mean(axis=1))


def test_a_last_sleep_like_the_earlier_ones_is_no_terminal_immobility():
    result = measure_bins(([1] * 20 + [0] * 30) * 2 + [1] * 20 + [0] * 60, 60.0).iloc[0]
    assert_values(result, terminal_immobility=0, sleep=40, sleep_bout_length=30)
    sleeps_all_night = [1] * 840 + [0] * 300 + [1] + [0] * 299
    assert measure_bins(sleeps_all_night, 60.0)["terminal_immobility"][0] == 0


@pytest.mark.parametrize("offset_s", [0, 15, 30, 45])
def test_a_response_is_independent_of_where_its_bin_begins(offset_s):
    time_s = 1800 + offset_s
    after = (np.arange(1, 61) - time_s / 60).clip(0, 1)  # the fraction of each bin
    sustained, brief = 1 + 4 * after, 1 + 4 * (np.arange(60) == 30)
    result = measure_bins([sustained, brief], 60.0, [(time_s, "light_off")])
    assert result["response_size_light_off"].tolist() == pytest.approx([4, 4])


FRAME = Arena("tank", "polygon", 320, 180, 320, ((0, 0), (640, 0), (640, 360), (0, 360)))


def test_the_frame_is_no_wall_unless_the_positions_fill_it():
    circle = 320 + 180j + 120 * np.exp(0.1j * np.arange(500))
    assert measure_tracks([circle], 10, arena="tank", arenas=(FRAME,))["near_wall"].isna().all()
    scope = Scope(settings=MeasureSettings(wells=WellSettings(radius=130)))
    assert measure_tracks([circle], 10, (), "tank", scope, arenas=(FRAME,))["near_wall"][0] == 100
    corners = [10 + 10j, 630 + 10j, 630 + 350j, 10 + 350j, 10 + 10j]
    perimeter = np.interp(np.linspace(0, 4, 500), range(5), corners)
    assert measure_tracks([perimeter], 10, arena="tank", arenas=(FRAME,))["near_wall"][0] == 100


def test_fish_in_separate_tanks_are_no_neighbours():
    run, tanks = np.arange(100.0), {"A1": "left", "A2": "left", "A3": "right"}
    result = measure_tracks([run, run + 5j, run + 6j], 10, arena="tank", tanks=tanks)
    np.testing.assert_allclose(result["neighbour_distance"], [5, 5, np.nan])


def test_the_further_measures_of_an_export_are_endpoints():
    bins = {"animal": ["A1"] * 2, "start_s": [0.0, 60.0], "width_s": [60.0] * 2}
    bins |= {"activity": [9.0, 9.0], "burdur": [3.0, 9.0], "large_distance": [60.0, 180.0]}
    measures = {"burdur": "s", "large_distance": "mm"}
    info = RecordingInfo("zebrabox", ("A1",), 120, bin_s=60, measures=measures)
    values, columns = measure_endpoints([pa.table(bins)], list, info, [])
    assert_values(values.iloc[0], burdur=10, large_distance=2)
    assert columns[-1].unit.symbol == "mm/s" and "middur" not in values


def test_a_jump_at_an_identity_swap_is_no_heading():
    run, is_swapped = np.arange(300.0), np.arange(300) >= 152
    paths = [run + 100j * is_swapped, run + 100j * ~is_swapped]
    assert measure_tracks(paths, 10, arena="tank")["polarisation"].tolist() == [1, 1]
