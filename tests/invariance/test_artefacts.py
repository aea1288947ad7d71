"""Each artefact changes a recording as its name says, and leaves the behaviour alone."""

import numpy as np
import pytest

from danioflow.simulate.adults import simulate_adult_tracks
from danioflow.simulate.artefacts import ARTEFACTS, find_crossings
from danioflow.simulate.larvae import DIURNAL_LARVA, simulate_larva_activity, simulate_larva_tracks
from danioflow.study.model import Stimulus

EVENTS = (Stimulus(10.0, "tap"), Stimulus(30.0, "light_off"))


@pytest.fixture(scope="module")
def recordings():
    rng = np.random.default_rng(1)
    return {
        "larvae": simulate_larva_tracks(rng, 60, events=EVENTS),
        "seconds": simulate_larva_activity(rng, 120, events=EVENTS),
        "minutes": simulate_larva_activity(rng, 12 * 3600, 60, (), DIURNAL_LARVA, "plate24"),
        "shoal": simulate_adult_tracks(rng, 120),
    }


def apply_artefact(name, recording):
    return ARTEFACTS[name].apply(recording, np.random.default_rng(2))


def compute_jitter(recording):
    return recording.samples - recording.sample_truth(recording.time_s)


@pytest.mark.parametrize("name", ARTEFACTS)
def test_an_artefact_is_seeded_and_changes_only_a_copy(name, recordings):
    recording = next(filter(ARTEFACTS[name].applies, recordings.values()))
    table, info = recording.build_table(), recording.build_info()
    original = recording.samples.copy()
    first, second = apply_artefact(name, recording), apply_artefact(name, recording)
    np.testing.assert_array_equal(first.samples, second.samples)
    np.testing.assert_array_equal(recording.samples, original)
    assert not first.build_table().equals(table) or first.build_info() != info


@pytest.mark.parametrize("condition", ["at_random", "at_rest", "at_speed"])
@pytest.mark.parametrize("pattern", ["single", "runs"])
def test_missing_samples_have_their_fraction_and_condition(condition, pattern, recordings):
    larvae = recordings["larvae"]
    is_lost = np.isnan(apply_artefact(f"missing_10_{pattern}_{condition}", larvae).samples)
    is_moving = np.abs(np.gradient(larvae.sample_truth(larvae.time_s), axis=1)) > 1e-3
    expected = {"at_random": is_moving.mean(), "at_rest": 0, "at_speed": 1}[condition]
    assert is_lost.mean() == pytest.approx(0.1, abs=0.02)
    assert is_moving[is_lost].mean() == pytest.approx(expected, abs=0.03)


def test_only_crossings_are_lost_at_crossings(recordings):
    is_lost = np.isnan(apply_artefact("missing_10_runs_at_crossings", recordings["shoal"]).samples)
    assert is_lost.any() and find_crossings(recordings["shoal"])[is_lost].all()


def test_jitter_doubles_in_the_dark_only(recordings):
    larvae = apply_artefact("jitter_in_dark_2x", recordings["larvae"])
    jitter, is_dark = compute_jitter(larvae).real, larvae.time_s >= 30
    assert jitter[:, ~is_dark].std() == pytest.approx(0.03, rel=0.03)
    assert jitter[:, is_dark].std() == pytest.approx(0.06, rel=0.03)


def test_another_frame_rate_records_the_same_paths(recordings):
    doubled = apply_artefact("frame_rate_double", recordings["larvae"])
    difference = doubled.samples[:, ::2] - recordings["larvae"].samples
    assert doubled.build_info().fps == 50
    assert difference.real.std() == pytest.approx(0.03 * 2**0.5, rel=0.03)


def test_wider_bins_hold_the_same_activity(recordings):
    minutes = apply_artefact("bin_width_60x", recordings["seconds"])
    assert minutes.build_info().activity_unit == "s of movement per 60 s"
    np.testing.assert_allclose(minutes.samples, minutes.sample_truth(np.array([0.0, 60, 120])))


def test_a_later_start_moves_the_events_with_the_behaviour(recordings):
    delayed = apply_artefact("events_inside_bins", recordings["larvae"])
    assert [event.time_s for event in delayed.events] == pytest.approx([9.98, 29.98])
    np.testing.assert_allclose(
        delayed.sample_truth(np.array([10.08])), recordings["larvae"].sample_truth(np.array([10.1]))
    )


@pytest.mark.parametrize("name", ["swaps_at_crossings", "swaps_anywhere"])
def test_swaps_keep_the_positions_of_every_frame(name, recordings):
    swapped, original = (
        apply_artefact(name, recordings["shoal"]).samples,
        recordings["shoal"].samples,
    )
    assert (swapped != original).any()
    np.testing.assert_array_equal(np.sort(swapped, axis=0), np.sort(original, axis=0))
