"""Groups that differ only in how they were recorded get no finding, and known responses hold."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from danioflow.core.plates import STANDARD_PLATES
from danioflow.endpoints.collect import describe_immobility_findings
from danioflow.endpoints.contrasts import compare_endpoints
from danioflow.simulate.adults import simulate_adult_tracks
from danioflow.simulate.artefacts import ARTEFACTS, drop_samples
from danioflow.simulate.invariance.pipeline import GROUPS, import_study
from danioflow.simulate.larvae import simulate_larva_tracks
from danioflow.simulate.recording import ArrayRecording, draw_jitter
from danioflow.study.model import Stimulus

DATA = Path(__file__).parent / "data"
WELLS = tuple(STANDARD_PLATES["plate96"].wells)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="module")
def larvae():
    events = [Stimulus(60.0, "light_off")]
    return simulate_larva_tracks(np.random.default_rng(0), 90, events=events, jitter_mm=0.02)


def make_bins(levels, bin_s=1.0, events=()):
    return ArrayRecording(
        animals=WELLS[: len(levels)],
        samples=np.asarray(levels, float),
        interval_s=bin_s,
        arena="plate96",
        events=tuple(Stimulus(*event) for event in events),
    )


def measure_study(recordings, groups=None):
    """Without `groups`, the first recording is the control and the others are treated."""
    named = {f"r{index}": recording for index, recording in enumerate(recordings)}
    groups = groups or [[GROUPS[index > 0]] * len(r.animals) for index, r in enumerate(recordings)]
    with import_study(named, dict(zip(named, groups, strict=True))) as study:
        return study.measure_endpoints()


def compute_biases(control, treated):
    """Return the difference of two recordings of the same animals, in SDs, by column."""
    values, columns, *_ = measure_study([control, treated])
    assert not any(column.withheld for column in columns)
    groups = values.groupby("group")[[column.name for column in columns]]
    return (groups.mean().diff().iloc[1] / groups.std().iloc[0].clip(lower=1e-9)).abs()


def measure_case(name, events):
    """Return the means by genotype of a file of 1 s bins, whose header is each well's genotype."""
    table = pd.read_csv(DATA / f"{name}.csv.gz", header=None, index_col=False, dtype=str)
    recording = make_bins(table.iloc[1:].astype(float).T.to_numpy(), events=events)
    groups = [GROUPS[genotype != "wt"] for genotype in table.iloc[0]]
    return measure_study([recording], [groups]).values.groupby("group").mean(numeric_only=True)


def test_missing_frames_change_no_endpoint(larvae, rng):
    biases = compute_biases(larvae, drop_samples(larvae, rng, 0.02))
    assert {"distance", "freezing", "bout_length"} <= set(biases.index) and biases.max() < 0.2


def test_missing_bins_change_no_sleep(rng):
    is_asleep = np.repeat(rng.random((24, 60)) < 0.4, 120, axis=1)
    complete = make_bins(~is_asleep & (rng.random(is_asleep.shape) < 0.4))
    biases = compute_biases(complete, drop_samples(complete, rng, 0.01))
    assert biases[["sleep", "sleep_bouts", "sleep_bout_length"]].max() < 0.2


def test_the_jitter_of_an_excluded_well_changes_nothing(larvae, rng):
    def add_dirt(jitter_mm):
        samples = larvae.samples.copy()
        samples[5] = samples[5, 0] + jitter_mm * draw_jitter(samples[5].shape, rng)
        return replace(larvae, samples=samples, excluded={"A6": "dirt"})

    assert compute_biases(add_dirt(0.02), add_dirt(0.036)).max() < 1e-6


def test_light_equals_dark_when_only_the_jitter_differs(larvae, rng):
    # The same 90 s of swimming in the light and again, in reverse, in the dark.
    path = larvae.sample_truth(larvae.time_s)
    samples = np.hstack([path, path[:, ::-1]])
    samples += np.repeat([0.02, 0.04], path.shape[1]) * draw_jitter(samples.shape, rng)
    recording = replace(larvae, samples=samples, events=(Stimulus(90.0, "light_off"),))
    values = measure_study([recording]).values
    for name in ("bouts", "bout_length", "distance", "freezing", "time_active"):
        light, dark = values[f"{name}_light"], values[f"{name}_dark"]
        assert abs(light.mean() - dark.mean()) < 0.2 * light.std(), name


@pytest.mark.parametrize(("bin_count", "bin_s"), [(2000, 1), (66, 60)])
def test_a_shorter_recording_or_wider_bins_change_no_endpoint(rng, bin_count, bin_s):
    rates = (0.02 + 0.1 * np.exp(-np.arange(3960) / 600)) * rng.lognormal(0, 0.3, (24, 1))
    levels = (rng.random(rates.shape) < rates) * rng.uniform(1, 5, rates.shape)
    other = make_bins(levels.reshape(24, -1, bin_s).sum(axis=2)[:, :bin_count], bin_s)
    biases = compute_biases(make_bins(levels), other)
    assert biases[["distance", "activity", "sleep"]].max() < 1e-6 and biases.max() < 0.2


def test_mixed_bins_are_compared_in_the_coarser_ones(rng):
    levels = rng.poisson(0.2, (12, 360))
    study = measure_study([make_bins(levels, 10), make_bins(levels.reshape(12, 60, 6).sum(2), 60)])
    assert study.columns[0].unit.symbol == "mm per 60 s"
    assert "compared in 60 s bins" in " ".join(study.summary.notes)
    np.testing.assert_allclose(study.values["activity"], np.tile(6 * levels.mean(axis=1), 2))


def test_an_aborted_recording_is_left_out_and_truncates_no_other():
    study = measure_study([make_bins(np.ones((3, length))) for length in (600, 600, 100)])
    assert study.values["distance"].tolist() == [600] * 6
    assert study.animals["left_out"].tolist()[6:] == ["in an aborted recording"] * 3


def test_dead_larvae_do_not_sleep_and_are_named_in_the_finding_that_they_drive(rng):
    is_dark, groups = np.arange(2880) % 1440 >= 840, rng.permutation(GROUPS * 48)
    probabilities = np.where(is_dark, 0.4, 0.08) * rng.lognormal(0, 0.2, (96, 1))
    levels = (rng.random((96, 2880)) > probabilities) * rng.gamma(3, 1, (96, 2880))
    dead = np.flatnonzero(groups == "treated")[::4]
    for index in dead:
        levels[index, rng.integers(25 * 60, 32 * 60) :] = 0
    events = [(50400, "light_off", {}, 86400), (86400, "light_on", {}, 86400)]
    values, _, _, summary = measure_study([make_bins(levels, 60, events)], [list(groups)])
    assert np.flatnonzero(values["terminal_immobility"]).tolist() == dead.tolist()
    assert "was found in 12 animals (treated: 12)" in " ".join(summary.notes)

    def run_tests(trials):
        return compare_endpoints(trials, ["sleep", "sleep_dark", "activity", "terminal_immobility"])

    tests = run_tests(values)
    assert (tests["p_adjusted"] < 0.05).tolist() == [False, False, True, True]
    sentences = describe_immobility_findings(values, tests, run_tests)
    assert sentences.str.contains("Terminal immobility").tolist() == [False, False, True, False]


@pytest.mark.parametrize("time_s", [1795, 1799, 1800, 1801, 1805])
def test_an_event_a_few_seconds_off_its_bin_has_the_full_response(rng, time_s):
    levels = rng.gamma(20, np.where(np.arange(60) < 30, 1, 5) / 20, (24, 60))
    values = measure_study([make_bins(levels, 60, [(time_s, "light_off")])]).values
    assert values["response_size_light_off"].mean() == pytest.approx(4.1, abs=0.15)


def test_a_train_of_taps_has_its_habituation():
    means = measure_case("tap_train", [(60, "tap", {}, 1, 30)])
    assert means["habituation_tap"].tolist() == pytest.approx([62.8, 0.8], abs=0.06)


def test_the_end_of_a_dark_flash_has_no_response():
    means = measure_case(
        "dark_flash", [(120, "light_off", {}, 60, 30), (121, "light_on", {}, 60, 30)]
    )
    assert means.filter(like="light_on").empty and (means["response_size_light_off"] > 2).all()


def test_prepulse_trials_share_the_window_of_the_pulse_and_censor_no_latency_into_a_finding():
    events = [(60, "tap", {}, 40, 10), (80, "prepulse_tap", {}, 40, 10)]
    events += [(520, "tap", {}, 2, 30), (760, "tap", {}, 20, 5)]
    means = measure_case("prepulse_windows", events)
    assert means["response_size_prepulse_tap"].tolist() == pytest.approx([30.7, 77.9], abs=0.05)
    assert (means.filter(like="response_latency") == 0).all(axis=None)


def test_positions_of_uncertain_identity_count_for_distance_neighbours_and_the_wall(rng):
    shoal = simulate_adult_tracks(rng, 30)
    uncertain = ARTEFACTS["uncertain_crossings"].apply(shoal, rng)
    assert uncertain.uncertain.mean() > 0.1
    biases = compute_biases(shoal, uncertain)
    assert biases[["distance", "neighbour_distance", "near_wall"]].max() < 1e-6


def test_long_gaps_in_one_group_withhold_the_phases_that_have_them(rng):
    levels, events = rng.poisson(1, (6, 600)).astype(float), [(300, "light_off")]
    incomplete = np.where(np.arange(600) // 150 == 2, np.nan, levels)
    study = measure_study([make_bins(each, 1, events) for each in (levels, incomplete)])
    reasons = {column.name: column.withheld for column in study.columns}
    assert "missing data: gaps take 25% of the time in treated" in reasons["activity"]
    assert reasons["activity_dark"] and not reasons["activity_light"]


def test_far_more_jitter_in_one_group_withholds_bouts_and_not_distance(larvae, rng):
    columns = measure_study([larvae, ARTEFACTS["jitter_4x"].apply(larvae, rng)]).columns
    reasons = {column.name: column.withheld for column in columns}
    assert "jitter" in reasons["bout_length"] and not reasons["distance"]


def test_loss_at_speed_withholds_bouts_and_when_heavy_everything(larvae, rng):
    def list_tested(fraction):
        columns = measure_study(
            [larvae, drop_samples(larvae, rng, fraction, 1, "at_speed")]
        ).columns
        return {column.name for column in columns if not column.withheld}

    tested = list_tested(0.1)
    assert {"distance", "activity", "freezing"} <= tested and "bout_length" not in tested
    assert not list_tested(0.2) & {"distance", "activity", "response_size_light_off"}
