import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from danioflow import InputError, fit_speed_model
from danioflow.states.decode import Decoder
from danioflow.states.fit import _iter_warnings
from danioflow.states.forward_backward import allocate_workspace
from danioflow.states.likelihood import THETA_SIZE, compute_log_likelihood
from danioflow.states.parameters import Parameters
from danioflow.states.search import find_best_maximum, maximize_each
from danioflow.states.series import SpeedSeries
from danioflow.states.simulate import GUPPY, STICKLEBACK, simulate_speeds
from danioflow.states.starting_points import build_starting_points

ORACLE = Path(__file__).parents[1] / "oracle/hmm"


def simulate_data(species, model, step_count=400, animal_count=20, seed=0):
    return simulate_speeds(species, model, step_count, animal_count, np.random.default_rng(seed))


def test_the_fit_and_decoded_states_match_movehmm():
    steps, decoded = (pd.read_csv(ORACLE / f"{name}.csv.gz") for name in ("steps", "decoded"))
    oracle = json.loads((ORACLE / "expected.json").read_text())["stationary"]
    fit = fit_speed_model(steps["step"], model=2, segment=steps["ID"])
    assert fit.loglik == pytest.approx(oracle["loglik"], abs=1e-4)
    assert fit.aic == pytest.approx(oracle["aic"], abs=1e-4)
    # moveHMM has the slow state first.
    expected = Parameters(
        *(np.flip(oracle[key]) for key in ("mean", "sd", "zero_mass", "transition"))
    )
    assert fit.parameters == pytest.approx(expected.to_dict(has_zeros=True), rel=1e-4)
    np.testing.assert_array_equal(3 - fit.viterbi(), decoded["viterbi_stationary"])
    np.testing.assert_allclose(
        fit.state_probabilities()[:, 1], decoded["p_state1_stationary"], atol=1e-4
    )


def test_model_1_matches_scipys_gamma_fit():
    speed = simulate_data(GUPPY, 2)["speed"]
    shape, _, scale = stats.gamma.fit(speed, floc=0)
    fit = fit_speed_model(speed, model=1)
    assert fit.parameters == pytest.approx(
        {"mean_1": shape * scale, "sd_1": shape**0.5 * scale}, rel=1e-5
    )
    assert fit.aic == pytest.approx(4 - 2 * stats.gamma.logpdf(speed, shape, scale=scale).sum())


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3]), st.booleans())
def test_the_likelihood_matches_hmmlearn_and_the_gradient_matches_finite_differences(
    seed, model, has_zeros
):
    rng, data = np.random.default_rng(seed), simulate_data(STICKLEBACK, 2, 150, 3, seed)
    data["speed"][rng.random(450) < 0.1] = np.nan
    data["speed"][rng.random(450) < 0.2 * has_zeros] = data["neighbour"][:20] = 0
    series = SpeedSeries.from_arrays(**data)
    start = build_starting_points(series, model, 10, seed)[-1]
    theta, observations = start.to_theta(), series.to_observations(model)

    def evaluate_at(theta):
        return compute_log_likelihood(theta, model, observations, allocate_workspace(observations))

    decoder = Decoder(start.to_dict(series.has_zeros), series)
    assert evaluate_at(theta)[0] == pytest.approx(
        decoder.hmm.score(decoder.X, np.diff(series.segment_edges))
    )
    central_differences = [
        (evaluate_at(theta + step)[0] - evaluate_at(theta - step)[0]) / 2e-6
        for step in 1e-6 * np.eye(THETA_SIZE)
    ]
    np.testing.assert_allclose(evaluate_at(theta)[1], central_differences, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("species", [GUPPY, STICKLEBACK], ids=["guppy", "stickleback"])
@pytest.mark.parametrize("model", [1, 2, 3])
def test_the_papers_parameters_are_recovered_and_aic_rejects_smaller_models(species, model):
    data = simulate_data(species, model, 1000, 80)
    fits = [fit_speed_model(**data, model=other_model) for other_model in species]
    # AIC is expected to prefer a larger model occasionally, but only by a few units.
    delta_aic = np.array([fit.aic for fit in fits]) - fits[model - 1].aic
    assert (delta_aic[: model - 1] > 1000).all() and (delta_aic > -10).all()
    for name, value in species[model].to_dict().items():
        tolerance = {"abs": 0.03} if name.startswith("p") else {"rel": 0.04}
        assert fits[model - 1].parameters[name] == pytest.approx(value, **tolerance), name


def test_intervals_have_95_percent_coverage():
    fits = [
        fit_speed_model(**simulate_data(STICKLEBACK, 3, 300, 10, seed), model=3, starts=1)
        for seed in range(60)
    ]
    is_covered = [
        fit.intervals[name][0] <= value <= fit.intervals[name][1]
        for fit in fits
        for name, value in STICKLEBACK[3].to_dict().items()
    ]
    assert 0.92 < np.mean(is_covered) < 0.98


def test_the_papers_random_starts_reach_the_same_optimum_with_the_fast_state_first():
    fit, rng = fit_speed_model(**simulate_data(GUPPY, 2), model=2), np.random.default_rng(0)
    assert fit.parameters["mean_1"] > 10 * fit.parameters["mean_2"]
    transition = np.array([[0.85, 0.1], [0.1, 0.85]])
    starts = [
        Parameters(*rng.uniform(0.001, 4, (2, 2)), np.zeros(2), transition) for _ in range(10)
    ]
    estimate = find_best_maximum(fit.series, starts)
    assert estimate.starts_agreeing >= 8
    assert estimate.parameters.to_dict(has_zeros=False) == pytest.approx(fit.parameters, rel=0.01)


def test_screening_on_a_subsample_finds_the_same_maximum_as_the_full_search():
    series = SpeedSeries.from_arrays(**simulate_data(STICKLEBACK, 3, 1000, 65))
    starts = build_starting_points(series, 3, 10, 1)
    max_loglik = max(maximum.loglik for maximum in maximize_each(series, starts, 1e-3, 1))
    assert find_best_maximum(series, starts).loglik == pytest.approx(max_loglik, abs=0.01)


@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_the_unit_of_speed_changes_only_the_scale(factor):
    data = simulate_data(STICKLEBACK, 3, 300, 10)
    scaled = data | {name: factor * data[name] for name in ("speed", "neighbour")}
    fit, other = (fit_speed_model(**inputs, model=3).parameters for inputs in (data, scaled))
    assert other == pytest.approx(
        {name: value * (1 if name[0] in "pz" else factor) for name, value in fit.items()}, rel=1e-3
    )


def test_mostly_zeros_and_a_motionless_neighbour_get_a_finite_fit():
    rng, data = np.random.default_rng(1), simulate_data(STICKLEBACK, 2)
    for name in ("speed", "neighbour"):
        data[name][rng.random(8000) < 0.74] = 0
    two_state, social = (fit_speed_model(**data, model=model) for model in (2, 3))
    assert two_state.converged and social.converged and social.loglik >= two_state.loglik > -np.inf
    assert [two_state.parameters[f"zero_{state}"] for state in "12"] == pytest.approx(
        [0.74] * 2, abs=0.03
    )
    assert stats.kstest(two_state.pseudo_residuals(), "norm").pvalue > 0.05


def test_a_segment_restarts_the_chain_and_a_nan_does_not():
    data = simulate_data(GUPPY, 2, 50, 40)
    fit = fit_speed_model(data["speed"], model=2, segment=data["segment"])
    reordered = data["speed"].reshape(40, 50)[::-1].ravel()
    other = fit_speed_model(reordered, model=2, segment=data["segment"])
    assert other.loglik == pytest.approx(fit.loglik, abs=1e-6)
    np.testing.assert_allclose(
        other.pseudo_residuals().reshape(40, 50)[::-1].ravel(), fit.pseudo_residuals(), atol=1e-3
    )
    segmented = fit_speed_model(data["speed"], model=2, segment=np.arange(2000) // 5)
    with_nans = np.insert(data["speed"], np.arange(5, 2000, 5), np.nan)
    assert fit_speed_model(with_nans, model=2).loglik > segmented.loglik + 20


def test_residuals_are_independent_normals_only_under_the_correct_model():
    data = simulate_data(STICKLEBACK, 3)
    misspecified, correct = (
        fit_speed_model(**data, model=model).pseudo_residuals() for model in (1, 3)
    )
    assert stats.kstest(correct, "norm").pvalue > 0.05 > stats.kstest(misspecified, "norm").pvalue
    assert abs(pd.Series(correct).autocorr()) < 0.03 < pd.Series(misspecified).autocorr()


def test_a_duplicated_track_is_reported_as_not_converged():
    speed = simulate_data(STICKLEBACK, 2, 100, 10)["speed"]
    fit = fit_speed_model(speed, model=3, neighbour=speed)
    assert not fit.converged
    assert "did not converge" in fit.notes[0]


def test_discretized_speeds_get_a_note():
    fit = fit_speed_model(simulate_data(GUPPY, 2, 100, 10)["speed"].round(), model=2)
    assert "above zero are 1," in " ".join(fit.notes)


def test_an_unoccupied_state_gets_a_note():
    data = simulate_data(STICKLEBACK, 2, 200, 10)
    data["neighbour"] += 1e4
    series = SpeedSeries.from_arrays(**data)
    estimate = find_best_maximum(series, [Parameters.from_dict(STICKLEBACK[3].to_dict())], 1e-8)
    assert "Nothing occupies state 3" in " ".join(_iter_warnings(estimate, series))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"speed": [1, -2.0] * 50}, "speed is -2 at position 1"),
        ({"speed": [np.inf] * 100}, "speed is inf"),
        ({"speed": ["fast"] * 100}, "must be numbers"),
        ({"speed": np.ones((50, 2))}, "one column"),
        ({"speed": []}, "only 0 speeds"),
        ({"speed": np.zeros(100)}, "only 0 speeds"),
        ({"speed": np.ones(100)}, "no states"),
        ({"model": 4}, "1, 2 or 3"),
        ({"model": 3}, "needs `neighbour`"),
        ({"neighbour": np.ones(99)}, "neighbour has 99 values"),
        ({"segment": [None] * 100}, "segment has missing values"),
    ],
)
def test_invalid_arguments_raise_an_error_that_names_the_problem(change, message):
    with pytest.raises(InputError, match=message):
        fit_speed_model(**{"speed": np.arange(100.0), "model": 2} | change)
