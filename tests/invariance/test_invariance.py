"""A seeded subset of the invariance grid. `make calibration ONLY=invariance` runs all of it."""

import dataclasses
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from danioflow.endpoints.definitions import list_endpoint_names
from danioflow.simulate.artefacts import ARTEFACTS, Artefact
from danioflow.simulate.invariance.bias import assess_bias, is_inconclusive, list_clean_endpoints
from danioflow.simulate.invariance.pipeline import GROUPS
from danioflow.simulate.invariance.pool import concatenate_pools, measure_artefact_pool
from danioflow.simulate.invariance.scenarios import SCENARIOS, simulate_recordings
from danioflow.simulate.invariance.studies import (
    count_findings,
    count_unpooled_findings,
    create_study_sampler,
    list_analyses,
)
from danioflow.stats.seeds import create_rng

RECORDING_COUNTS = {
    "larva_tracks": 1,
    "larva_activity": 1,
    "zebrabox_measures": 1,
    "shoal_tracks": 4,
    "sleep_minutes": 1,
}
QUICK_CELLS = [
    ("larva_tracks", "missing_10_single_at_random"),
    ("larva_tracks", "missing_20_single_at_speed"),
    ("larva_tracks", "jitter_in_dark_2x"),
    ("larva_tracks", "rounded"),
    ("larva_tracks", "frame_rate_half"),
    ("larva_tracks", "excluded_wells"),
    ("larva_activity", "missing_10_runs_at_rest"),
    ("zebrabox_measures", "bin_width_2x"),
    ("larva_activity", "events_inside_bins"),
    ("larva_activity", "length_half"),
    ("shoal_tracks", "missing_10_runs_at_crossings"),
    ("shoal_tracks", "uncertain_crossings"),
    ("shoal_tracks", "swaps_anywhere"),
    ("shoal_tracks", "arena_smaller_than_frame"),
    ("sleep_minutes", "missing_10_single_at_random"),
    ("sleep_minutes", "deaths_midway"),
]


@cache
def get_recordings(scenario):
    return simulate_recordings(scenario, 1, RECORDING_COUNTS[scenario])


@cache
def get_clean_endpoints(scenario):
    return list_clean_endpoints(get_recordings(scenario)[0])


@cache
def get_pool(scenario, name):
    rng, stimulus = create_rng(1, scenario, name), SCENARIOS[scenario].response_stimulus
    return measure_artefact_pool(get_recordings(scenario), ARTEFACTS[name], rng, stimulus)


def find_failures(pool, artefact, clean_endpoints=()):
    table = assess_bias(pool, artefact, clean_endpoints)
    return table.loc[table["failure"] != "", "failure"].to_dict()


def replace_column(pool, name, **fields):
    columns = [replace(each, **fields) if each.name == name else each for each in pool.columns]
    return pool._replace(columns=columns)


@pytest.fixture
def pool():
    """A pool whose two versions of each animal are equal."""
    return get_pool("larva_activity", "length_half")


def shift_treated(pool, name, shift_sd):
    values, is_treated = pool.trials[name], pool.trials["group"] == GROUPS[1]
    shift = shift_sd * values[~is_treated].std() * is_treated
    return pool._replace(trials=pool.trials.assign(**{name: values + shift}))


def test_a_scenario_measures_every_endpoint():
    measured = {name for scenario in RECORDING_COUNTS for name in get_clean_endpoints(scenario)}
    assert set(list_endpoint_names()) - measured == set()


def test_every_artefact_has_a_scenario_and_every_kind_a_quick_cell():
    recordings = [get_recordings(scenario)[0] for scenario in RECORDING_COUNTS]
    assert [
        name for name, each in ARTEFACTS.items() if not any(map(each.applies, recordings))
    ] == []
    assert {ARTEFACTS[name].kind for _, name in QUICK_CELLS} == {a.kind for a in ARTEFACTS.values()}


@pytest.mark.parametrize(("scenario", "name"), QUICK_CELLS)
def test_an_artefact_leaves_no_bias_or_withholds_the_comparison(scenario, name):
    pool = get_pool(scenario, name)
    assert find_failures(pool, ARTEFACTS[name], get_clean_endpoints(scenario)) == {}


@pytest.mark.parametrize("analysis", ["endpoints", "response", "dose"])
def test_null_studies_rarely_have_a_finding(analysis):
    pool = get_pool("larva_activity", "missing_10_single_at_random")
    assert analysis in list_analyses(pool)
    assert count_findings(pool, analysis, 8, create_rng(1, analysis)) <= 2


def test_studies_that_are_measured_singly_find_a_real_change():
    def double_activity(recording, rng):
        return dataclasses.replace(recording, samples=2 * recording.samples)

    change = Artefact("gain", double_activity, lambda recording: True, is_per_animal=True)
    assert count_unpooled_findings(get_recordings("larva_activity"), change, 2, create_rng(1)) == 2


@pytest.mark.parametrize("analysis", ["endpoints", "dose"])
def test_pooled_studies_find_a_large_bias(analysis, pool):
    assert count_findings(shift_treated(pool, "freezing", 3), analysis, 3, create_rng(1)) == 3


def test_the_limit_is_in_sds_between_control_animals(pool):
    artefact = ARTEFACTS["length_half"]
    assert find_failures(shift_treated(pool, "bouts", 0.19), artefact) == {}
    biased = shift_treated(pool, "bouts", -0.21)
    assert find_failures(biased, artefact) == {"bouts": "biased"}
    table = assess_bias(concatenate_pools([biased, biased]), artefact, ())
    assert table.loc["bouts", "bias"] == pytest.approx(-0.21, abs=0.005)
    assert not is_inconclusive(table)


def test_withholding_must_name_the_artefact_and_spare_the_required_endpoints(pool):
    artefact = ARTEFACTS["length_half"]
    assert find_failures(replace_column(pool, "bouts", withheld="Unequal length."), artefact) == {}
    assert find_failures(replace_column(pool, "bouts", withheld="Jitter."), artefact) == {
        "bouts": "the reason does not name the artefact"
    }
    assert find_failures(
        replace_column(pool, "freezing", withheld="Unequal length."), artefact
    ) == {"freezing": "must stay tested"}
    assert find_failures(pool, artefact, ["distance"]) == {"distance": "must stay tested"}


def test_a_study_has_each_subject_once_with_its_own_groups_values(pool):
    trials = pool.trials.assign(version=pool.trials["group"].astype(str))
    study = create_study_sampler(trials, GROUPS)(np.random.default_rng(1))
    assert study["subject"].is_unique and study["well"].is_unique
    assert study["group"].value_counts().tolist() == [24, 24]
    assert study["version"].tolist() == study["group"].tolist()
