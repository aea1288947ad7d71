from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from msgspec.structs import replace

from danioflow import InputError
from danioflow.states.diagnostics import decode_speeds, summarize_residuals
from danioflow.states.models import (
    build_model_table,
    build_parameter_table,
    fit_models,
    select_model,
)
from danioflow.states.occupancy import build_occupancy_tables
from danioflow.states.refits import refit_subsamples, run_permutation_tests
from danioflow.states.series import label_segments
from danioflow.states.settings import StatesSettings
from danioflow.states.simulate import (
    GUPPY,
    STICKLEBACK,
    build_study,
    interpolate_frames,
    simulate_shoal,
)
from danioflow.states.speeds import measure_speeds, select_analysed_rows
from danioflow.states.step_sensitivity import refit_at_other_steps
from danioflow.states.summary import SelectedModel
from danioflow.states.surrogates import CircularShifter
from danioflow.study.model import Animal, Stimulus

FAST_SETTINGS = StatesSettings(permutations=20, refits=20, starts=2)
TRUSTING_SETTINGS = replace(FAST_SETTINGS, trust_identities=True)
# Three fish swim along y at 1, 2 and 3 cm/s, in lanes that put fish2 nearest to both others.
LANES = np.array([0, 100, 250]) + 1j * np.arange(11)[:, None] * [1, 2, 3]


def simulate_shoals(truth, tank_count=4, fish_count=3, step_count=100, seed=0):
    rng = np.random.default_rng(seed)
    return [simulate_shoal(truth, step_count, fish_count, rng)[0] for _ in range(tank_count)]


def measure_shoals(positions, settings=FAST_SETTINGS, selection_fields=(), **recording_fields):
    selection, infos, read = build_study(positions)
    recordings = tuple(replace(recording, **recording_fields) for recording in selection.recordings)
    selection = replace(selection, recordings=recordings, **dict(selection_fields))
    return measure_speeds(selection, infos, read, settings)


def get_speed_pairs(speeds):
    rows = select_analysed_rows(speeds.table)
    return set(zip(rows["speed"], rows["neighbour_speed"], strict=True))


def run_model_selection(table, settings=FAST_SETTINGS):
    fits, tests = fit_models(table, settings, 1), run_permutation_tests(table, settings, 1)[0]
    return select_model(
        build_model_table(fits), build_parameter_table(fits), tests, settings
    ), tests


def test_each_speed_is_paired_with_the_nearest_neighbours_speed():
    assert get_speed_pairs(measure_shoals([LANES])) == {(1, 2), (2, 1), (3, 2)}


def test_a_replica_is_a_neighbour_and_an_excluded_track_is_not():
    assert get_speed_pairs(measure_shoals([LANES], animals={"fish2": Animal(role="replica")})) == {
        (1, 2),
        (3, 2),
    }
    assert get_speed_pairs(
        measure_shoals([LANES], animals={"fish2": Animal(exclude="a reflection")})
    ) == {
        (1, 3),
        (3, 1),
    }


def test_a_lag_takes_the_neighbours_earlier_speed():
    table = measure_shoals(
        simulate_shoals(GUPPY[2], 1, 2), replace(FAST_SETTINGS, lag_steps=2)
    ).table
    wide = table.pivot(index="tick", columns="animal")
    np.testing.assert_array_equal(wide["neighbour_speed", "fish1"], wide["speed", "fish2"].shift(2))


def test_a_gap_starts_a_segment_and_is_counted():
    positions = LANES.copy()
    positions[5, 2] = np.nan
    speeds = measure_shoals([positions])
    rows = select_analysed_rows(speeds.table)
    assert list(np.bincount(label_segments(rows))) == [10, 10, 4, 4]
    assert set(rows.loc[~rows["all_tracked"], "tick"]) == {4, 5}
    assert "2 of 30 steps" in speeds.summary.notes[0]


@pytest.mark.parametrize("chunk_size", [7, 1000])
@pytest.mark.parametrize("drop_rows", [False, True])
def test_only_short_gaps_without_a_jump_or_uncertainty_are_interpolated(chunk_size, drop_rows):
    positions = interpolate_frames(LANES, 10)
    expected = measure_speeds(*build_study([positions], 10), FAST_SETTINGS).table
    positions[[13, 28, 29, 30, 31, 32], :] = np.nan  # within a step, and at its end
    positions[42:48, 2] = positions[75, 2] = np.nan
    positions[75:, 2] += 100j
    selection, infos, read = build_study([positions], 10)
    tracks = read("tank1")[0].to_pandas().sort_values("frame", kind="stable")
    tracks["uncertain"] = (tracks["frame"] == 95) & (tracks["animal"] == "fish3")
    table = pa.Table.from_pandas(tracks.dropna() if drop_rows else tracks)
    chunks = [table.slice(start, chunk_size) for start in range(0, len(table), chunk_size)]
    actual = measure_speeds(selection, infos, lambda _: chunks, FAST_SETTINGS).table
    is_retained = ~((expected["animal"] == "fish3") & expected["tick"].isin([4, 7, 9]))
    np.testing.assert_allclose(
        actual[["tick", "speed"]], expected.loc[is_retained, ["tick", "speed"]]
    )


def test_wells_and_solitary_fish_get_two_models_and_exclude_no_animal():
    positions = simulate_shoals(GUPPY[2], 2)
    for speeds in (
        measure_shoals(positions, vessel="plate"),
        measure_shoals([positions[0], positions[1][:, :1]]),
    ):
        assert [fit.model for fit in fit_models(speeds.table, FAST_SETTINGS, 1)] == [1, 2]
        assert (speeds.selected.animals["left_out"] == "").all()
        selected, tests = run_model_selection(speeds.table)
        assert selected.model == 2 and tests.empty
    assert "tank2 have no neighbour" in speeds.summary.notes[0]


def test_a_stimulus_selects_the_time_up_to_the_next_event():
    events = (Stimulus(2, "light_off"), Stimulus(6, "light_on"), Stimulus(8, "light_off"))
    dark = {"where": {"stimulus": ("light_off",)}, "event_columns": ("stimulus",)}
    rows = select_analysed_rows(measure_shoals([LANES], selection_fields=dark, events=events).table)
    assert set(rows["time_s"]) == {2, 3, 4, 5, 8, 9}
    assert rows["trial"].nunique() == 6


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"length_unit": "px"}, {}, "units differ"),
        ({"duration_s": 1e8}, {}, "more than the limit"),
        ({}, {"from_s": 50}, "no speed can be measured"),
        ({}, {"step_s": 0.2}, "tank1: a step of 0.2 s is shorter"),
        ({}, {"model": 3, "neighbours": False}, "needs every animal to have a neighbour"),
    ],
)
def test_invalid_study_raises_input_error(change, settings, message):
    selection, infos, read = build_study([LANES, LANES])
    infos["tank2"] = replace(infos["tank2"], **change)
    with pytest.raises(InputError, match=message):
        measure_speeds(selection, infos, read, StatesSettings(**settings))


def test_a_shift_stays_within_its_recording_and_period_and_keeps_pairs_mutual():
    table = measure_shoals(
        simulate_shoals(STICKLEBACK[2], 2, 2), TRUSTING_SETTINGS, events=(Stimulus(40, "tap"),)
    ).table
    table["shifted"] = CircularShifter(table, 0).draw_neighbour_speeds(np.random.default_rng(0))
    assert (table["shifted"] != table["neighbour_speed"]).mean() > 0.7
    for _, rows in table.groupby(["recording", table["time_s"] < 40, "animal"]):
        real = rows["neighbour_speed"].to_numpy()
        assert any((np.roll(real, offset) == rows["shifted"]).all() for offset in range(len(real)))
    pairs = set(zip(table["speed"], table["shifted"], strict=True))
    assert pairs == {pair[::-1] for pair in pairs}


def test_a_shift_recomputes_neighbours_from_the_shifted_tracks():
    (positions,) = simulate_shoals(STICKLEBACK[2], 1, 4)
    table = measure_shoals([positions], TRUSTING_SETTINGS).table
    offsets = np.random.default_rng(0).integers(0, 100, 4)
    shifted = (
        CircularShifter(table, 0).draw_neighbour_speeds(np.random.default_rng(0)).reshape(4, 100)
    )
    speed = np.abs(np.diff(positions, axis=0))
    for step in range(100):
        times = (step + offsets[1:] - offsets[0]) % 100
        nearest = np.abs(positions[times, [1, 2, 3]] - positions[step, 0]).argmin()
        assert shifted[0, step] == pytest.approx(speed[times[nearest], nearest + 1])


def test_a_shift_into_a_gap_returns_an_observed_speed():
    (positions,) = simulate_shoals(STICKLEBACK[2], 1, 4)
    positions[np.random.default_rng(0).random(positions.shape) < 0.2] = np.nan
    table = measure_shoals(
        [positions], replace(FAST_SETTINGS, lag_steps=3), events=(Stimulus(40, "tap"),)
    ).table
    assert np.isin(
        CircularShifter(table, 3).draw_neighbour_speeds(np.random.default_rng(0)), table["speed"]
    ).all()


def test_tanks_of_different_speed_cause_false_positives_only_in_the_papers_test():
    positive_counts = np.zeros(2)
    for seed in range(15):
        scaled = zip(
            (0.4, 0.8, 1.3, 2.5), simulate_shoals(STICKLEBACK[2], 4, 2, 60, seed), strict=True
        )
        selected, tests = run_model_selection(
            measure_shoals([speed_factor * positions for speed_factor, positions in scaled]).table
        )
        positive_counts += [selected.model == 3, tests["p"].iloc[1] < 0.05]
    assert positive_counts[0] <= 2 and positive_counts[1] >= 10


def test_one_state_data_select_model_1_and_give_no_endpoints():
    for seed in range(10):
        speeds = measure_shoals(simulate_shoals(GUPPY[1], 1, seed=seed), vessel="plate")
        selected = run_model_selection(speeds.table, replace(FAST_SETTINGS, starts=10))[0]
        assert selected.model == 1
    decoded = decode_speeds(speeds.table, selected, FAST_SETTINGS, 1)
    assert build_occupancy_tables(decoded, speeds.selected.trials, selected.model, 1.0)[
        "endpoints"
    ].empty


def test_a_social_state_is_detected_identically_on_any_thread_count():
    table, progress = measure_shoals(simulate_shoals(STICKLEBACK[3])).table, []
    selected, tests = run_model_selection(table)
    assert selected.model == 3
    assert dict(zip(tests["method"], tests["p"], strict=True)) == {"default": 1 / 21, "paper": 0}
    aic = [fit.aic for fit in fit_models(table, FAST_SETTINGS, 1)]
    assert list(tests["delta_aic"]) == [aic[1] - aic[2]] * 2
    one, three = (
        run_permutation_tests(table, FAST_SETTINGS, 1, threads, progress.append)[1]
        for threads in (1, 3)
    )
    pd.testing.assert_frame_equal(one, three, check_exact=True)
    assert progress == 2 * [done / 40 for done in range(1, 41)]


def test_cluster_robust_intervals_cover_the_mean_of_heterogeneous_animals():
    truth, covered_count = STICKLEBACK[1], 0
    for seed in range(40):
        speed_factor = np.random.default_rng(seed).uniform(0.5, 1.5, 12)
        table = measure_shoals(
            [speed_factor * simulate_shoals(truth, 1, 12, seed=seed)[0]], vessel="plate"
        ).table
        low, high = fit_models(table, FAST_SETTINGS, 1)[0].intervals["mean_1"]
        covered_count += low < truth.mean[0] < high
        assert high - low < 0.6 * truth.mean[0]
    assert covered_count >= 35


def test_refits_have_the_standard_deviation_expected_from_dropping_30_percent():
    table = measure_shoals(simulate_shoals(STICKLEBACK[1], 1, 1, 2000)).table
    fit = fit_models(table, FAST_SETTINGS, 1)[0]
    refits = refit_subsamples(
        table, SelectedModel(1, fit.parameters), replace(FAST_SETTINGS, refits=200), 1
    )
    expected = table["speed"].std() * np.sqrt(1 / 1400 - 1 / 2000)
    assert refits["mean_1"].std() == pytest.approx(expected, rel=0.15)


def test_occupancy_and_dwell_times_match_the_truth_despite_gaps():
    truth = STICKLEBACK[3]
    positions = simulate_shoals(truth, 1, 8, 2000)[0]
    positions[::20] = np.nan
    speeds, selected = (
        measure_shoals([positions]),
        SelectedModel(3, truth.to_dict() | {"zero_3": 0.01}),
    )
    decoded = decode_speeds(speeds.table, selected, FAST_SETTINGS, 1)
    endpoints = build_occupancy_tables(decoded, speeds.selected.trials, selected.model, 1.0)[
        "endpoints"
    ]
    means = endpoints.groupby("endpoint", sort=False)["value"].mean()
    assert len(endpoints) == 8 * 6
    np.testing.assert_allclose(means[:3], truth.stationary_distribution, atol=0.04)
    np.testing.assert_allclose(means[3:], 1 / (1 - np.diag(truth.transition)), rtol=0.12)


def test_an_animal_that_never_changes_state_has_no_dwell_time():
    positions = simulate_shoals(GUPPY[2], 1, 2)[0]
    positions[:, 0] = 5.0 * np.arange(len(positions))
    speeds, selected = (
        measure_shoals([positions], vessel="plate"),
        SelectedModel(2, GUPPY[2].to_dict()),
    )
    decoded = decode_speeds(speeds.table, selected, FAST_SETTINGS, 1)
    endpoints = build_occupancy_tables(decoded, speeds.selected.trials, 2, 1.0)["endpoints"]
    values = endpoints.query("animal == 'fish1'").set_index("endpoint")["value"]
    assert values["share_fast"] == pytest.approx(1)
    assert values[["dwell_fast_s", "dwell_slow_s"]].isna().all()


def test_an_animal_with_several_trials_counts_once_in_its_group():
    events = tuple(Stimulus(25 * n, ("light_on", "light_off")[n % 2]) for n in range(4))
    phases = {"columns": {"group": "stimulus"}, "event_columns": ("stimulus",)}
    speeds = measure_shoals(
        simulate_shoals(STICKLEBACK[2], 3), selection_fields=phases, events=events
    )
    selected = SelectedModel(2, STICKLEBACK[2].to_dict())
    decoded = decode_speeds(speeds.table, selected, FAST_SETTINGS, 1)
    tables = build_occupancy_tables(decoded, speeds.selected.trials, selected.model, 1.0)
    assert list(tables["groups"].query("endpoint == 'share_fast'")["n"]) == [9, 9]
    assert list(tables["contrasts"].loc[0, ["n_a", "n_b", "df"]]) == pytest.approx([3, 3, 2])


def test_residual_autocorrelation_excludes_pairs_across_segments():
    decoded = pd.DataFrame({"residual": [1.0, -1, -1, 1] * 50, "segment": np.arange(200) // 2})
    lags = summarize_residuals(decoded).query("check == 'autocorrelation'")
    assert list(zip(lags["x"], lags["value"], strict=True)) == [(1, -1)]


def test_other_steps_are_refitted_unless_shorter_than_a_frame():
    positions = simulate_shoals(STICKLEBACK[2])
    table = measure_shoals(positions, TRUSTING_SETTINGS).table
    selected = SelectedModel(2, STICKLEBACK[2].to_dict())
    decoded = decode_speeds(table, selected, FAST_SETTINGS, 1)
    tables = refit_at_other_steps(
        decoded, partial(measure_shoals, positions), 1.0, selected.model, TRUSTING_SETTINGS, 1
    )
    steps, curves = tables["steps"], tables["distributions"]
    assert "shorter than the 1 s between frames" in steps["note"].iloc[0]
    assert list(steps.loc[steps["step_s"] == 2, "model"]) == [1, 2, 3]
    counts = curves.drop_duplicates(["step_s", "state"]).groupby("step_s")["n"].sum()
    assert counts.to_dict() == {1: 1200, 2: 600}
