"""Both engines against the reference results from R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix

from danioflow.stats.glmm.api import fit_glmm
from danioflow.stats.laplace import fit_matrix
from danioflow.stats.lme4 import fit_matrix_lme4

ORACLE = Path(__file__).parents[1] / "oracle" / "glmm"
CASES = ["case1_paper", "case2_crossed", "case3_near_separation", "case4_singular"]
FIXED = "group*(t + I(t**2))"


def load_case(case):
    data = pd.read_csv(ORACLE / f"{case}.csv.gz").eval("t = (second - 15.5) / 60")
    return data, json.loads((ORACLE / f"{case}.json").read_text())


def assert_agrees(fit, expected, *, max_error_in_se, se_rtol, loglik_atol):
    names = [n.replace("[T.", "").replace("]", "").replace(" ** ", "^") for n in fit.covariance]
    assert names[1:] == expected["terms"][1:]
    se = np.array(expected["se"])
    assert fit.converged
    assert np.abs((fit.coefficients - expected["beta"]) / se).max() < max_error_in_se
    assert np.abs(fit.standard_errors / se - 1).max() < se_rtol
    assert np.abs((fit.covariance.to_numpy() - expected["vcov"]) / np.outer(se, se)).max() < (
        2 * se_rtol
    )
    assert fit.loglik == pytest.approx(expected["loglik"], abs=loglik_atol)


@pytest.mark.parametrize("case", CASES)
def test_default_engine_agrees_with_glmmtmb(case):
    data, oracle = load_case(case)
    fit = fit_glmm(oracle["formula"].replace("^", "**"), data)
    assert_agrees(fit, oracle["glmmTMB"], max_error_in_se=0.001, se_rtol=0.001, loglik_atol=1e-5)
    assert fit.variances == pytest.approx(oracle["glmmTMB"]["variances"], abs=1e-4)
    assert any("estimated as zero" in note for note in fit.notes) == (case == "case4_singular")


@pytest.mark.parametrize("case", CASES)
def test_no_random_term_agrees_with_glm(case):
    data, oracle = load_case(case)
    fit, expected = fit_glmm(f"y ~ {FIXED}", data), oracle["glm_no_random"]
    assert list(fit.coefficients) == pytest.approx(expected["beta"], rel=1e-7)
    assert list(fit.standard_errors) == pytest.approx(expected["se"], rel=1e-5)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-7)


@pytest.mark.parametrize("case", CASES)
def test_lme4_engine_agrees_with_glmer(case):
    pytest.importorskip("pymer4")
    data, oracle = load_case(case)
    expected = oracle["glmer_tight"]
    factors = {name: data[name].to_numpy() for name in expected["variances"]}
    fit = fit_matrix_lme4(pd.DataFrame(model_matrix(FIXED, data)), data.y.to_numpy(), factors)
    assert_agrees(fit, expected, max_error_in_se=0.01, se_rtol=0.002, loglik_atol=1e-4)
    assert fit.variances == pytest.approx(expected["variances"], abs=1e-3)
    default_fit = fit_glmm(oracle["formula"].replace("^", "**"), data)
    for name, modes in fit.modes.items():
        pd.testing.assert_series_equal(modes, default_fit.modes[name], atol=1e-3)


def test_lme4_engine_treats_separation_and_labels_as_the_default_does():
    pytest.importorskip("pymer4")
    data = load_case("case1_paper")[0].assign(y=lambda d: d.y.mask(d.group == "TL", 0))
    wells = {"well (A1) ~ `x`": ("w" + data.well.astype(str)).to_numpy()}
    arguments = pd.get_dummies(data.group), data.y.to_numpy(), wells
    fit, default = fit_matrix_lme4(*arguments), fit_matrix(*arguments)
    assert list(np.isinf(fit.standard_errors)) == [False, True, False]
    assert fit.coefficients["AB"] == pytest.approx(default.coefficients["AB"], abs=1e-4)
    assert fit.variances == pytest.approx(default.variances, abs=1e-4)
    assert fit.notes == default.notes
