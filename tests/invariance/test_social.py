"""Recording artefacts in influence, states and repertoire: a subset of social_calibration.py."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from msgspec import structs
from scipy.signal import lfilter

from danioflow import InputError
from danioflow.influence.prepare import prepare_trials
from danioflow.influence.settings import InfluenceSettings
from danioflow.repertoire.prepare import prepare_windows
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.simulate.adults import simulate_adult_tracks
from danioflow.simulate.artefacts import ARTEFACTS
from danioflow.simulate.invariance import social
from danioflow.simulate.invariance.bias import MAX_BIAS_SD
from danioflow.simulate.invariance.social_scenarios import SOCIAL_SCENARIOS, simulate_follower_pair
from danioflow.simulate.recording import ArrayRecording
from danioflow.states.settings import StatesSettings
from danioflow.states.speeds import measure_speeds
from danioflow.study.confounding import compare_unless_confounded, describe_confounding


@cache
def simulate_controls(scenario, count):
    return [SOCIAL_SCENARIOS[scenario].simulate(np.random.default_rng(n)) for n in range(count)]


def build_study(scenario, count, *artefacts):
    treated = controls = simulate_controls(scenario, count)
    rng = np.random.default_rng(0)
    for name in artefacts:
        treated = [ARTEFACTS[name].apply(recording, rng) for recording in treated]
    return social.build_memory_study(controls, treated)


def prepare_repertoire(study):
    arenas = {row.name: row.factors["arena"] for row in study.selection.recordings}
    return prepare_windows(*study[:2], arenas, study.read_tracks, RepertoireSettings())


@pytest.mark.parametrize(
    ("scenario", "count", "artefacts"),
    [
        ("influence_adults", 6, ("frame_rate_half", "length_half", "jitter_2x")),
        ("influence_adults", 6, ("missing_10_runs_at_rest",)),
        ("states_larvae", 1, ("missing_10_runs_at_random", "jitter_4x")),
        ("states_larvae", 1, ("missing_10_runs_at_rest", "rounded", "length_half")),
        ("repertoire_behaviours", 1, ("missing_10_runs_at_random", "jitter_2x", "frame_rate_half")),
    ],
)
def test_the_same_animals_recorded_both_ways_are_compared_and_agree(scenario, count, artefacts):
    values = SOCIAL_SCENARIOS[scenario].measure(build_study(scenario, count, *artefacts))
    bias = values.compute_bias()["bias"].drop("share_outlier", errors="ignore")
    assert describe_confounding(values.trials) == ""
    assert len(bias) >= 3 and (bias.abs() < MAX_BIAS_SD).all(), bias


@pytest.mark.parametrize(
    ("scenario", "artefact", "reason"),
    [
        ("influence_adults", "swaps_anywhere", "identity swaps: 100% of the tracks jump"),
        ("states_adults", "uncertain_crossings", "identity swaps: suspected swaps take"),
        ("states_adults", "missing_20_runs_at_speed", "missing data"),
    ],
)
def test_a_comparison_without_the_information_is_withheld(scenario, artefact, reason):
    values = SOCIAL_SCENARIOS[scenario].measure(build_study(scenario, 2, artefact))
    tests = compare_unless_confounded(values.trials, values.endpoints)
    assert len(tests) == len(values.endpoints)
    assert tests[["estimate", "p"]].isna().all(axis=None)
    assert tests["note"].str.contains(reason).all()


def test_fourfold_jitter_withholds_the_shares_of_a_repertoire():
    prepared = prepare_repertoire(build_study("repertoire_behaviours", 1, "jitter_4x"))
    assert "because of jitter" in describe_confounding(prepared.trials)


def test_a_frame_that_is_taken_for_the_tank_changes_no_threshold_of_a_repertoire():
    moving = prepare_repertoire(build_study("states_adults", 1, "arena_smaller_than_frame")).moving
    control, treated = (
        rows[["total_distance", "burst_distance", "total_turn_deg", "freeze_time_s"]].to_numpy()
        for _, rows in moving.groupby("recording")
    )
    np.testing.assert_allclose(control, treated)


def simulate_swapped_pair(rng, fps=10, frame_count=3000):
    """Return two independent fish whose identities are exchanged four times."""
    is_fast = np.cumsum(rng.random((2, frame_count)) < 0.01, axis=1) % 2
    log_speed = lfilter([0.15], [1, -0.9], rng.normal(size=is_fast.shape))
    heading = np.cumsum(rng.normal(0, 0.12, is_fast.shape), axis=1)
    steps = np.where(is_fast, 60, 12) / fps * np.exp(log_speed + 1j * heading)
    path = np.cumsum(steps, axis=1) + rng.uniform(0, 800, (2, 1))
    positions = np.abs(path.real % 800 - 400) + 1j * np.abs(path.imag % 800 - 400)
    for frame in rng.choice(frame_count, 4):
        positions[:, frame:] = positions[::-1, frame:].copy()
    return ArrayRecording(animals=("a", "b"), samples=positions, interval_s=1 / fps, arena="tank")


def test_swaps_make_a_social_state_only_if_identities_are_trusted():
    rng = np.random.default_rng(1)
    study = social.build_memory_study([simulate_swapped_pair(rng) for _ in range(6)])
    settings = StatesSettings(starts=3, permutations=20)
    trusting = structs.replace(settings, trust_identities=True)
    assert social.run_social_test(study, 1, settings)["p"] > 0.05
    assert social.run_social_test(study, 1, trusting)["p"] < 0.05
    assert 4 / 300 <= measure_speeds(*study, settings).summary.swap_fraction < 0.03
    assert measure_speeds(*study, trusting).summary.swap_fraction == 0


def test_a_follower_is_found_between_suspected_swaps():
    rng = np.random.default_rng(0)
    pairs = [simulate_follower_pair(rng) for _ in range(3)]
    study = social.build_memory_study(
        [ARTEFACTS["uncertain_crossings"].apply(p, rng) for p in pairs]
    )
    links = social.run_link_tests(study).set_index("source")
    assert (links.loc["leader", "p"] < 0.05).all()
    assert 0.2 < prepare_trials(*study, InfluenceSettings()).summary.swap_fraction < 0.8


def test_an_aborted_recording_is_left_out_and_named():
    recordings = simulate_controls("influence_adults", 3)
    aborted = replace(recordings[0], samples=recordings[0].samples[:, :600])
    study = social.build_memory_study([aborted, *recordings[1:]])
    for summary in (
        prepare_trials(*study, InfluenceSettings()).summary,
        measure_speeds(*study, StatesSettings()).summary,
        prepare_repertoire(study).summary,
    ):
        assert summary.counts == {"control": 4}
        assert "control0 (20 s)" in summary.notes[0]


def test_only_the_animals_of_one_tank_are_neighbours_and_partners():
    study = social.build_memory_study([simulate_adult_tracks(np.random.default_rng(0), 60, 10, 4)])

    def assign_tanks(tanks):
        info = study.infos["control0"]
        info = structs.replace(info, tanks=dict(zip(info.animals, tanks, strict=True)))
        return study._replace(infos={"control0": info})

    links = social.run_link_tests(assign_tanks("1213"))
    assert set(links["source"] + links["target"]) == {"fish1fish3", "fish3fish1"}
    rows = measure_speeds(*assign_tanks("1212"), StatesSettings()).table
    wide = rows.pivot(index="tick", columns="animal")
    np.testing.assert_array_equal(wide["neighbour_speed", "fish2"], wide["speed", "fish4"])
    assert not measure_speeds(*assign_tanks("1234"), StatesSettings()).summary.social
    with pytest.raises(InputError, match="4 no partner left"):
        prepare_trials(*assign_tanks("1234"), InfluenceSettings())
