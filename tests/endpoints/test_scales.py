import numpy as np
import pandas as pd
import pytest
from scipy import stats

from danioflow.core.errors import InputError
from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.contrasts import build_comparison_tables, build_comparisons
from danioflow.endpoints.power_analysis import plan_sample_sizes
from danioflow.endpoints.settings import EndpointSettings
from danioflow.endpoints.simulate import build_layout, simulate_endpoints
from danioflow.endpoints.units import Unit

COLUMNS = [EndpointColumn(name, name, Unit("mm", 0), "") for name in ("e0", "e1")]


def simulate_plates(plate_count=3, is_shared=True, endpoint_count=2, difference=-2.5):
    """The treated mean is 75% of the control's, and each plate's gain is twice the last one's."""
    layout = build_layout(plate_count, 24, is_shared)
    trials = simulate_endpoints(layout, endpoint_count, difference, 0, np.random.default_rng(0))
    return trials.assign(**trials.filter(regex=r"^e\d").mul(2.0 ** trials["plate"], axis=0))


def build_tables(trials, **settings):
    return build_comparison_tables(trials, COLUMNS, EndpointSettings(**settings))


def test_percent_of_control_is_relative_to_the_controls_of_the_same_plate():
    trials = simulate_plates()
    tables = build_tables(trials, normalise="percent_of_control")
    means = trials.groupby(["group", "plate"])["e0"].mean()
    expected = (100 * means["treated"] / means["control"]).mean()
    assert tables["groups"].query("endpoint == 'e0'")["mean"].tolist() == pytest.approx(
        [100, expected]
    )
    test = tables["comparisons"].iloc[0]
    assert (test["estimate"], test["value_unit"]) == (pytest.approx(expected - 100), "% of control")
    assert test["ci_low"] < -25 < test["ci_high"]
    assert tables["replicates"].empty and not build_tables(trials)["replicates"].empty


def test_z_scores_give_the_controls_of_each_plate_mean_0_and_sd_1():
    values = build_tables(simulate_plates(), normalise="z_score")["values"]
    controls = values.query("group == 'control'").groupby("plate")["e0"].agg(["mean", "std"])
    np.testing.assert_allclose(controls, [[0, 1]] * 3, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("normalise", ["percent_of_control", "z_score"])
def test_normalising_keeps_the_false_positive_rate(normalise):
    trials = simulate_plates(endpoint_count=1000, difference=0)
    columns = [EndpointColumn(f"e{n}", "", Unit("mm"), "") for n in range(1000)]
    tests = build_comparisons(trials, columns, EndpointSettings(normalise=normalise))
    assert 0.03 < (tests["p"] < 0.05).mean() < 0.07


def test_with_a_second_factor_the_control_is_the_reference_at_its_first_level():
    trials = simulate_plates(1)
    trials["second"] = pd.Categorical(np.resize(["dmso", "dmso", "ptz", "ptz"], 24))
    trials.loc[trials["second"] == "ptz", "e0"] *= 3
    groups = build_tables(trials, normalise="percent_of_control")["groups"]
    means = (
        groups.set_index(["endpoint", "group", "second"]).sort_index().loc["e0", "control"]["mean"]
    )
    assert means["dmso"] == pytest.approx(100) and means["ptz"] == pytest.approx(300, rel=0.15)


def test_an_outlier_among_the_controls_does_not_rescale_its_plate():
    trials = simulate_plates()
    trials.loc[0, "e0"] = 1000
    test = build_tables(trials, normalise="percent_of_control")["comparisons"].iloc[0]
    assert test["outliers"] and test["ci_low"] < -25 < test["ci_high"] < -20


def test_a_plate_without_controls_is_an_error_that_names_it():
    with pytest.raises(InputError, match=r"control animals \(control\).* none on 1, 3"):
        build_tables(simulate_plates(4, is_shared=False), normalise="z_score")


def test_a_log_scale_tests_the_ratio_of_geometric_means():
    trials = simulate_plates(1)
    control, treated = (np.log(rows) for _, rows in trials.groupby("group")["e0"])
    test = build_tables(trials, transform="log")["comparisons"].iloc[0]
    assert (test["estimate"], test["p"]) == pytest.approx(
        (treated.mean() - control.mean(), stats.ttest_ind(treated, control).pvalue)
    )
    assert (test["value_unit"], test["transform"]) == ("ln(mm)", "log")
    groups = build_tables(trials, transform="log", normalise="percent_of_control")["groups"]
    assert np.exp(groups["mean"][0]) == pytest.approx(100)


@pytest.mark.parametrize(
    ("value", "settings"),
    [
        (0.0, {"transform": "log"}),
        (-0.5, {"transform": "log1p"}),
        (-0.5, {"normalise": "percent_of_control"}),
    ],
)
def test_an_endpoint_that_cannot_be_scaled_keeps_its_unit_and_every_animal(value, settings):
    trials = simulate_plates(1)
    trials.loc[3, "e1"] = value
    tests = build_tables(trials, **settings)["comparisons"].set_index("endpoint")
    expected = build_tables(trials)["comparisons"].set_index("endpoint")
    compared = ["estimate", "p", "n_a", "n_b", "value_unit"]
    assert tests.loc["e1", compared].tolist() == expected.loc["e1", compared].tolist()
    assert tests.loc["e1", "n_a"] == 12 and "because a value is" in tests.loc["e1", "note"]
    assert tests.loc["e0", "value_unit"] != "mm" and not tests.loc["e0", "note"]


def test_log1p_takes_a_zero():
    trials = simulate_plates(1)
    trials.loc[3, "e1"] = 0
    values = build_tables(trials, transform="log1p")["values"].sort_values("individual")
    assert values["e1"].tolist() == pytest.approx(np.log1p(trials["e1"]).tolist())


@pytest.mark.parametrize(
    ("settings", "basis", "difference"),
    [
        ({"transform": "log"}, "20% of the mean", np.log(1.2)),
        ({"normalise": "percent_of_control"}, "20% of the mean", 20),
        ({"normalise": "z_score"}, "1 SD", 1),
    ],
)
def test_the_plan_is_on_the_scale_of_the_test(settings, basis, difference):
    trials = simulate_plates()
    tables = build_tables(trials, **settings)
    plan = plan_sample_sizes(
        trials, tables["groups"], tables["comparisons"], EndpointSettings(**settings)
    )
    row = plan[(plan["basis"] == basis) & (plan["tests"] == 1)].iloc[0]
    assert row["difference"] == pytest.approx(difference)
    assert abs(row["animals_per_group"] - row["units_per_group"]) <= 1
