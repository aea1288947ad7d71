import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit

from danioflow.core.errors import InputError
from danioflow.stats import laplace
from danioflow.stats.glmm.api import fit_glmm
from danioflow.stats.laplace import fit_matrix

PAPER = "y ~ group*(t + I(t**2)) + (1|well)"
seeds = st.integers(0, 10**6)


def simulate_study(seed=0, plate_count=4, well_count=12, duration_s=10, larva_sd=0.8):
    rng = np.random.default_rng(seed)
    larva = np.repeat(np.arange(plate_count * well_count), duration_s)
    data = pd.DataFrame({"larva": larva, "plate": larva // well_count, "well": larva % well_count})
    data["group"] = np.array(list("ABC"))[rng.permutation(plate_count * well_count) % 3][larva]
    data["t"] = np.tile(np.linspace(-0.25, 0.25, duration_s), plate_count * well_count)
    log_odds = 0.7 * (data.group == "B") - 2 * data.t - 0.3
    for name, sd in (("larva", larva_sd), ("plate", 0.5), ("well", 0.5)):
        log_odds += rng.normal(0, sd, plate_count * well_count)[data[name]]
    return data.assign(y=(rng.random(len(data)) < expit(log_odds)).astype(int))


def assert_same_fit(fit, other, terms=slice(None)):
    se = other.standard_errors.to_numpy()
    assert fit.converged
    assert np.abs((fit.coefficients[terms].to_numpy() - other.coefficients) / se).max() < 1e-3
    np.testing.assert_allclose(fit.standard_errors[terms], se, rtol=2e-3)
    assert fit.loglik == pytest.approx(other.loglik, abs=1e-6)


def evaluate_dense_laplace(data, fixed, sds):
    """Return the Laplace log-likelihood and each row's random effect, from dense matrices."""
    z = np.hstack([pd.get_dummies(data[name]).to_numpy(float) * sd for name, sd in sds.items()])
    y, u = data.y.to_numpy(), np.zeros(z.shape[1])
    for _ in range(12):
        p = expit(fixed + z @ u)
        precision = np.eye(len(u)) + (z.T * (p * (1 - p))) @ z
        u += np.linalg.solve(precision, z.T @ (y - p) - u)
    loglik = np.log(np.where(y, p, 1 - p)).sum() - u @ u / 2 - np.linalg.slogdet(precision)[1] / 2
    return loglik, z @ u


@given(seeds, st.lists(st.sampled_from(["larva", "plate", "well", "t"]), min_size=1, unique=True))
def test_fit_maximizes_a_dense_implementation_of_the_likelihood(seed, names):
    data = simulate_study(seed, well_count=8, duration_s=6).sample(frac=0.9, random_state=seed)
    design = pd.DataFrame({"one": 1.0, "b": data.group == "B", "t": data.t}, dtype=float)
    fit = fit_matrix(design, data.y.to_numpy(), {name: data[name].to_numpy() for name in names})
    best = np.concatenate([fit.coefficients, np.sqrt([fit.variances[name] for name in names])])

    def evaluate_reference(point):
        sds = dict(zip(names, point[3:], strict=True))
        return evaluate_dense_laplace(data, design.to_numpy() @ point[:3], sds)

    loglik, intercepts = evaluate_reference(best)
    assert fit.converged
    assert fit.loglik == pytest.approx(loglik, abs=1e-6)
    fitted_intercepts = sum(fit.modes[name].loc[data[name]].to_numpy() for name in names)
    np.testing.assert_allclose(fitted_intercepts, intercepts, atol=1e-6)
    for step in 0.01 * np.vstack([np.eye(len(best)), -np.eye(len(best))]):
        assert evaluate_reference(best + step)[0] < loglik


@pytest.mark.parametrize("sd", [0.0, 0.3, 3.0])
def test_variance_reaches_the_maximum_far_from_its_initial_value(sd):
    data = simulate_study(3, larva_sd=sd)
    fit = fit_glmm("y ~ 1 + (1|larva)", data)
    level = fit.coefficients["Intercept"]
    best = minimize_scalar(
        lambda s: -evaluate_dense_laplace(data, level, {"larva": s})[0], bounds=(0, 6)
    )
    assert fit.variances["larva"] == pytest.approx(best.x**2, rel=1e-3, abs=1e-8)


@given(seeds)
def test_fit_is_invariant_to_row_order_labels_and_outcome_coding(seed):
    data = simulate_study(seed)
    other = data.sample(frac=1, random_state=1).assign(well=lambda d: "w" + d.well.astype(str))
    fit, swapped = fit_glmm(PAPER, data), fit_glmm(PAPER, other.assign(y=other.y == 0))
    swapped.coefficients[:] *= -1
    assert_same_fit(swapped, fit)


@pytest.mark.parametrize("minutes", [10, 600])
def test_time_far_from_zero_gives_the_same_curves(minutes):
    data = simulate_study()
    near, far = fit_glmm(PAPER, data), fit_glmm(PAPER, data.assign(t=data.t + minutes))
    level = pd.Series({"Intercept": 1, "t": minutes, "I(t ** 2)": minutes**2})
    estimate, variance = far.contrast(level.reindex(far.coefficients.index, fill_value=0))
    assert estimate[0] == pytest.approx(near.coefficients["Intercept"], abs=1e-4)
    assert variance[0, 0] == pytest.approx(near.covariance.iloc[0, 0], rel=1e-3)
    assert far.loglik == pytest.approx(near.loglik, abs=1e-5)


@pytest.mark.parametrize(
    "random", ["(1|plate/well)", "(1 | plate) + (1|well:plate)", "(1|plate) + (1|`the larva`)"]
)
def test_nested_terms_mean_one_level_for_each_combination(random):
    data = simulate_study().assign(**{"the larva": lambda d: d.larva})
    assert_same_fit(
        fit_glmm(f"y ~ {random} + t", data), fit_glmm("y ~ t + (1|larva) + (1|plate)", data)
    )


def test_first_used_category_is_the_reference():
    data = simulate_study()
    data["group"] = pd.Categorical(data.group, ["unused", "C", "A", "B"])
    names = fit_glmm("y ~ group + (1|well)", data).coefficients.index
    assert list(names) == ["Intercept", "group[T.A]", "group[T.B]"]
    names = fit_glmm("y ~ group + (1|well) - 1", data).coefficients.index
    assert list(names) == ["group[C]", "group[A]", "group[B]"]


def test_formula_may_transform_its_columns():
    data = simulate_study().assign(activity=lambda d: 0.3 * d.y, dose=lambda d: np.exp(d.t))
    fit = fit_glmm("I(activity > 0) ~ C(plate) + np.log(dose) + (1|well)", data)
    assert_same_fit(fit, fit_glmm("y ~ C(plate) + t + (1|well)", data))
    curve = fit_glmm("y ~ poly(t, 2) + (1|well)", data)
    assert curve.loglik == pytest.approx(fit_glmm("y ~ t + I(t^2) + (1|well)", data).loglik)


@pytest.mark.parametrize("outcome", [0, 1])
@pytest.mark.parametrize("minutes", [0, 300])
def test_a_separated_group_does_not_change_the_other_estimates(outcome, minutes):
    data = simulate_study().assign(
        y=lambda d: d.y.mask(d.group == "C", outcome), t=lambda d: d.t + minutes
    )
    fit = fit_glmm(PAPER, data)
    is_separated = fit.coefficients.index.str.contains("T.C")
    assert np.isinf(fit.standard_errors[is_separated]).all()
    assert "group[T.C]" in fit.notes[0]
    assert_same_fit(fit, fit_glmm(PAPER, data[data.group != "C"]), ~is_separated)


def test_other_groups_can_be_contrasted_when_the_reference_never_moves():
    data = simulate_study().assign(y=lambda d: d.y.mask(d.group == "A", 0))
    fit = fit_glmm("y ~ group + (1|well)", data)
    without_reference = fit_glmm("y ~ group + (1|well)", data[data.group != "A"])
    estimate, covariance = fit.contrast([[0, -1, 1], [1, 0, 0]])
    assert np.isinf(fit.standard_errors).all()
    assert estimate[0] == pytest.approx(without_reference.coefficients.iloc[1], abs=1e-4)
    assert covariance[0, 0] == pytest.approx(without_reference.covariance.iloc[1, 1], rel=1e-3)
    assert expit(estimate[1]) < 1e-9
    assert np.isinf(covariance[1, 1])


@given(seeds, st.integers(0, 9))
def test_a_group_that_moves_in_one_second_only_is_quasi_separated(seed, second):
    data = simulate_study(seed)
    data["y"] = data.y.mask((data.group == "C") & (data.t != data.t[second]), 0)
    fit = fit_glmm(PAPER, data)
    assert fit.converged
    assert list(np.isinf(fit.standard_errors)) == list(fit.coefficients.index.str.contains("T.C"))


def test_complete_separation_makes_every_standard_error_infinite():
    data = simulate_study().assign(size=lambda d: np.random.default_rng(0).normal(size=len(d)))
    fit = fit_glmm("y ~ size + (1|well)", data.assign(y=data["size"] > 0.2))
    assert np.isinf(fit.standard_errors).all()
    assert "480 of the 480" in fit.notes[0]


def test_larvae_with_constant_responses_give_infinite_standard_errors():
    data = simulate_study().assign(y=lambda d: d.larva % 4 == 0)
    fit = fit_glmm("y ~ group + (1|larva)", data)
    assert not fit.converged
    assert np.isinf(fit.standard_errors).all()
    assert "never or always" in fit.notes[-1]


def test_the_spurious_maximum_under_rare_movement_is_not_converged():
    # 4% of the seconds move, but Laplace's maximum has log odds near -8.
    movement_counts = np.repeat([0, 1, 2, 3], [90, 3, 3, 4])
    y = (np.arange(5) < movement_counts[:, None]).ravel()
    fit = fit_glmm("y ~ 1 + (1|larva)", pd.DataFrame({"y": y, "larva": np.arange(500) // 5}))
    assert not fit.converged
    assert np.isinf(fit.standard_errors).all()


def test_reaching_the_iteration_limit_gives_infinite_standard_errors(monkeypatch):
    monkeypatch.setattr(laplace, "MAX_ITERATIONS", 0)
    fit = fit_glmm(PAPER, simulate_study())
    assert not fit.converged
    assert np.isinf(fit.standard_errors).all()
    assert "did not converge" in fit.notes[-1]


@pytest.mark.parametrize(
    ("name", "reason"),
    [("plate", "fewer than two"), ("larva", "as well does"), ("row", "single response")],
)
def test_an_unidentifiable_variance_is_set_to_zero_with_a_note(name, reason):
    data = simulate_study(plate_count=1, well_count=24).reset_index(names="row")
    fit = fit_glmm(f"{PAPER} + (1|{name})", data)
    assert_same_fit(fit, fit_glmm(PAPER, data))
    assert fit.variances[name] == 0
    assert reason in fit.notes[0]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ t + (t|well)", "random slopes"),
        ("y ~ t + (1 + t|well)", "random slopes"),
        ("y ~ t + (1||well)", "random intercept"),
        ("y ~ t + 1|well", "in brackets"),
        ("y ~ t * (1|well)", "formula"),
        ("y ~ t + (1|well", "formula"),
        ("t + (1|well)", "response ~ terms"),
        ("y ~ 0 + (1|well)", "one fixed term"),
        ("y ~ gruop + (1|well)", "did you mean 'group'"),
        ("y ~ t + (1|Well)", "did you mean 'well'"),
        ("t ~ group", "row 1: the response is '-0.25'"),
        ("group ~ t", "0 and 1"),
        ("y ~ gap", "row 4: gap is missing"),
        ("y ~ t + (1|gap)", "row 4: gap is missing"),
        ("y ~ I(1 / plate)", "row 1: the term .* infinite"),
        ("y ~ group + t + I(2 * t)", r"terms t, I\(2 \* t\) are aliased"),
    ],
)
def test_invalid_formulas_and_data_raise_specific_errors(formula, message):
    data = simulate_study().assign(gap=lambda d: d.t.mask(d.index == 3))
    with pytest.raises(InputError, match=message):
        fit_glmm(formula, data)


def test_too_many_levels_raise_an_error():
    rows = np.arange(20_000)
    with pytest.raises(InputError, match="too large"):
        fit_matrix(pd.DataFrame({"x": rows}), rows % 3 == 0, {"a": rows // 2, "b": rows % 5_000})
