"""Agreement of the design model with lmerTest, emmeans and clubSandwich."""

import json
from pathlib import Path

import pandas as pd
import pytest

from danioflow.stats.factorial import run_factorial_tests
from danioflow.stats.groups import compare_groups
from danioflow.stats.means import estimate_group_means

DIRECTORY = Path(__file__).parents[1] / "oracle/design"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
# lmerTest differentiates numerically, which limits its degrees of freedom to about this precision.
TOLERANCE = 1e-4


def read_animals(name):
    table = pd.read_csv(
        DIRECTORY / f"{name}.csv", dtype={"group": "category", "second": "category"}
    )
    return table.rename(columns={"length": "covariate:length"})


def get_statistics(name, within="", minus_within=""):
    tests = compare_groups(read_animals(name), ["y"]).set_index(["within", "minus_within"])
    return tests.loc[(within, minus_within), ["estimate", "se", "df", "p"]].to_dict()


@pytest.mark.parametrize(
    ("name", "key", "levels"),
    [
        *((name, "main", ()) for name in ("factorial", "repeated", "split_plot", "paired_plates")),
        *((name, "interaction", "yx") for name in ("factorial", "repeated", "split_plot")),
    ],
)
def test_contrasts_agree_with_emmeans(name, key, levels):
    assert get_statistics(name, *levels) == pytest.approx(EXPECTED[name][key], rel=TOLERANCE)


@pytest.mark.parametrize(
    ("name", "key", "levels"),
    [
        ("factorial", "within_x", "x"),
        ("repeated", "clustered", "yx"),
        ("unbalanced", "main", ()),
        ("repeated_layout", "main", ()),
    ],
)
def test_robust_contrasts_agree_with_clubsandwich(name, key, levels):
    assert get_statistics(name, *levels) == pytest.approx(EXPECTED[name][key], rel=1e-9)


@pytest.mark.parametrize("name", ["factorial", "repeated", "split_plot"])
def test_terms_of_two_levels_agree_with_lmertest(name):
    tests = run_factorial_tests(read_animals(name), ["y"]).to_dict("records")
    for test, expected in zip(tests, EXPECTED[name]["terms"], strict=True):
        assert test["term"] == expected["term"]
        for key in ("f", "df_effect", "df", "p"):
            assert test[key] == pytest.approx(expected[key], rel=TOLERANCE)


@pytest.mark.parametrize("name", ["factorial_3x3", "time_course"])
def test_terms_of_more_levels_have_lmertests_f_and_its_df_times_one_correction(name):
    tests = run_factorial_tests(read_animals(name), ["y"])
    expected = pd.DataFrame(EXPECTED[name]["terms"])
    assert list(tests["f"]) == pytest.approx(list(expected["f"]), rel=TOLERANCE)
    correction = tests["df_effect"] / expected["df_effect"]
    assert list(tests["df"]) == pytest.approx(list(correction * expected["df"]), rel=TOLERANCE)
    assert correction.between(0.5, 1).all()


def test_time_has_the_huynh_feldt_p_value():
    _, time, interaction = run_factorial_tests(read_animals("time_course"), ["y"])["p"]
    expected_time, expected_interaction = EXPECTED["time_course"]["huynh_feldt_p"]
    assert time == pytest.approx(expected_time, rel=TOLERANCE)
    # R pools the groups' covariances for this correction, and the design model does not.
    assert interaction == pytest.approx(expected_interaction, rel=0.01)


def test_means_agree_with_emmeans():
    means = estimate_group_means(read_animals("factorial"), ["y"])["mean"]
    assert list(means) == pytest.approx(EXPECTED["factorial"]["means"])


def test_rows_against_rows_are_near_the_reml_fit():
    """The edge makes the layout unbalanced, so mean squares and REML are close but not equal."""
    result, expected = get_statistics("rows"), EXPECTED["rows"]["main"]
    assert result["estimate"] == pytest.approx(expected["estimate"])
    assert (result["se"], result["df"]) == pytest.approx((expected["se"], expected["df"]), rel=0.1)
