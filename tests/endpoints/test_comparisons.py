import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from statsmodels.stats.power import TTestIndPower

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.contrasts import (
    build_comparison_tables,
    compare_endpoints,
)
from danioflow.endpoints.definitions import validate_endpoint_names
from danioflow.endpoints.group_statistics import describe_groups
from danioflow.endpoints.measure import measure_endpoints
from danioflow.endpoints.power_analysis import (
    estimate_variance_components,
    plan_sample_sizes,
    solve_sample_sizes,
)
from danioflow.endpoints.settings import EndpointSettings
from danioflow.endpoints.simulate import build_layout, simulate_endpoints
from danioflow.endpoints.units import Unit
from danioflow.study.model import Stimulus


def simulate_study(batch_count, size, is_shared, count=1, difference=0.0, sd=0.0, vessel="plate"):
    layout = build_layout(batch_count, size, is_shared, vessel)
    return simulate_endpoints(layout, count, difference, sd, np.random.default_rng(0))


def list_endpoints(trials):
    return list(trials.filter(regex=r"^e\d"))


def build_tables(trials, **settings):
    columns = [EndpointColumn(name, name, Unit("mm"), "") for name in list_endpoints(trials)]
    settings = EndpointSettings(**settings)
    tables = build_comparison_tables(trials, columns, settings)
    plan = plan_sample_sizes(trials, tables["groups"], tables["comparisons"], settings)
    return tables | {"plan": plan}


def test_one_plate_gives_welchs_test_hedges_g_and_one_family():
    trials = simulate_study(1, 40, True, 3, 0.8)
    trials.loc[:1, "e1"] = np.nan
    result = compare_endpoints(trials, list_endpoints(trials))
    control, treated = (rows[list_endpoints(trials)] for _, rows in trials.groupby("group"))
    welch = stats.ttest_ind(treated, control, nan_policy="omit")  # equal sizes: Student's t
    assert result["p"].tolist() == pytest.approx(welch.pvalue)
    assert result["p_adjusted"].tolist() == pytest.approx(
        stats.false_discovery_control(welch.pvalue)
    )
    sizes = np.array([20, 19, 20])
    g = welch.statistic * np.sqrt(2 / sizes) * (1 - 3 / (8 * sizes - 9))
    assert result["effect_size"].tolist() == pytest.approx(g)


@pytest.mark.parametrize("difference", [0, 2])
def test_intervals_of_effect_sizes_cover_the_true_value(difference):
    trials = simulate_study(1, 24, True, 600, difference)
    result = compare_endpoints(trials, list_endpoints(trials))
    covered = (result["effect_low"] < difference) & (difference < result["effect_high"])
    assert 0.92 < covered.mean() < 0.98
    assert ((result["effect_low"] > 0) == (result["ci_low"] > 0)).all()


def test_the_tank_is_the_unit_for_a_shoal():
    trials = simulate_study(8, 6, False, sd=1, vessel="tank")
    means = trials.groupby(["group", "plate"], observed=True)["e0"].mean()
    result = compare_endpoints(trials, ["e0"]).iloc[0]
    assert (result["unit"], result["n_a"]) == ("tank", 4)
    assert result["p"] == pytest.approx(stats.ttest_ind(means["treated"], means["control"]).pvalue)
    single_group = describe_groups(trials.assign(group=pd.Categorical(["all"] * 48)), ["e0"]).iloc[
        0
    ]
    interval = stats.ttest_1samp(means, 0).confidence_interval()
    assert [single_group["ci_low"], single_group["ci_high"]] == pytest.approx(interval)


def test_one_plate_a_group_gets_an_estimate_and_no_test():
    tables = build_tables(simulate_study(2, 24, False, difference=3))
    assert tables["comparisons"]["p"].isna().all() and tables["groups"]["ci_low"].isna().all()
    assert tables["comparisons"]["effect_size"][0] > 2
    assert tables["plan"]["batches_per_group"].isna().all()


@pytest.mark.parametrize(("groups", "pairs", "count"), [(4, None, 6), (6, None, 5), (6, "all", 15)])
def test_many_groups_are_compared_with_the_reference_only(groups, pairs, count):
    trials = simulate_study(1, 48, True).assign(group=pd.Categorical(np.arange(48) % groups))
    assert len(compare_endpoints(trials, ["e0"], pairs)) == count


def test_an_unknown_endpoint_is_an_error_with_a_suggestion():
    validate_endpoint_names(["sleep_dark", "states_main_share_fast"], ["states"])
    with pytest.raises(InputError, match="did you mean 'sleep'"):
        validate_endpoint_names(["slep"], [])
    with pytest.raises(InputError, match="no endpoint is 'states_main_share_fast'"):
        validate_endpoint_names(["states_main_share_fast"], ["response"])
    with pytest.raises(InputError, match="no 'sleep_dark' to compare"):
        build_tables(simulate_study(1, 8, True), endpoints=("sleep_dark",))


@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_with_a_known_variance_sample_sizes_equal_those_of_statsmodels(alpha):
    effects = np.array([0.2, 0.5, 1.0, 2.0])
    expected = [TTestIndPower().solve_power(d, alpha=alpha, power=0.9) for d in effects]
    result = solve_sample_sizes(effects, np.full(4, 1e9), np.full(4, alpha), 0.9)
    assert result.tolist() == np.ceil(expected).tolist()


def test_a_sample_size_is_at_least_two_and_missing_beyond_the_limit_or_without_a_variance():
    effects, df = np.array([100, 1e-4, np.nan, 1.0]), np.array([50.0, 50, 50, 0])
    sizes = solve_sample_sizes(effects, df, np.full(4, 0.05), 0.8)
    np.testing.assert_equal(sizes, [2, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("is_shared", [True, False])
def test_variation_between_animals_and_plates_is_recovered(is_shared):
    trials = simulate_study(8, 12, is_shared, 400, difference=3, sd=0.7)
    result = estimate_variance_components(trials, list_endpoints(trials))
    assert (result.within.mean(), result.between.mean()) == pytest.approx((1, 0.49), rel=0.07)


@pytest.mark.parametrize("is_shared", [True, False])
def test_plans_from_small_pilots_reach_the_requested_power(is_shared):
    """Each endpoint is an independent pilot. The true power of its plan follows from the t test."""
    pilots = simulate_study(10, 4, is_shared, 300, sd=0.7)
    result = estimate_variance_components(pilots, list_endpoints(pilots))
    if is_shared:
        variance, df, true_variance = result.within, result.within_df, 1.0
    else:
        variance, df, true_variance = (
            result.between + result.within / 4,
            result.between_df,
            0.49 + 1 / 4,
        )
    count = solve_sample_sizes(
        0.6 / variance.to_numpy() ** 0.5, df.to_numpy(), np.full(300, 0.05), 0.8
    )
    power = TTestIndPower().power(0.6 / true_variance**0.5, count, 0.05)
    assert 0.78 < np.nan_to_num(power, nan=1).mean() < 0.85


def test_the_plan_covers_significant_differences_and_percentages_of_the_mean():
    plan = build_tables(simulate_study(4, 24, True, 2, np.array([1.5, 0]), sd=0.5))["plan"]
    assert plan.loc[plan["basis"] == "found for treated", "endpoint"].tolist() == ["e0", "e0"]
    tenth = plan[(plan["basis"] == "10% of the mean") & (plan["endpoint"] == "e1")]
    single, among = tenth["animals_per_group"]
    assert 12 < single < among < 30  # 1 SD needs 17 animals


def test_shoals_are_planned_in_tanks():
    plan = build_tables(simulate_study(8, 6, False, sd=1, vessel="tank"))["plan"]
    assert plan["animals_per_group"].isna().all() and plan["batches_per_group"].notna().all()


@pytest.mark.parametrize(
    ("activity_unit", "scale", "maximum"),
    [
        ("% of time", 100, 100),
        ("% of bins", 100, 100),
        ("min per h", 60, 60),
        ("0 to 1", 1, 1),
        ("counts", 100, np.inf),
    ],
)
def test_an_interval_is_clipped_to_the_maximum_of_the_activity_unit(activity_unit, scale, maximum):
    levels = pd.Series(scale * np.array([1, 0.2, 1, 0.21, 0.7, 0.22]), list("abcdef"))
    bins = pd.DataFrame({"animal": levels.index.repeat(60), "start_s": np.tile(range(60), 6)})
    bins = bins.assign(width_s=1.0, activity=bins["animal"].map(levels))
    info = RecordingInfo("activity", tuple(levels.index), 60, activity_unit=activity_unit)
    taps = [Stimulus(time_s, "tap") for time_s in (10, 25, 40)]
    values, columns = measure_endpoints([pa.Table.from_pandas(bins)], list, info, taps)
    # Habituation is a difference of two signed responses, so it can exceed the maximum.
    trials = build_layout(1, 6, True).join(values).assign(habituation_tap=values["activity"])
    settings = EndpointSettings(endpoints=("activity", "habituation"))
    groups = build_comparison_tables(trials, columns, settings)["groups"]
    ci_high = groups.set_index(["group", "endpoint"])["ci_high"]
    unclipped = scale * (0.9 + 4.302653 * 0.1)  # mean + t(0.975, 2) * standard error
    assert ci_high["control", "activity"] == pytest.approx(min(unclipped, maximum))
    assert ci_high["control", "habituation_tap"] == pytest.approx(unclipped)
    assert ci_high["treated", "activity"] == pytest.approx(scale * 0.234841, rel=1e-5)


def test_a_withheld_column_gets_no_estimate_and_is_not_in_the_family():
    trials, reason = simulate_study(1, 40, True, 3, 0.8), "Frames are missing in one group."
    columns = [EndpointColumn(name, name, Unit("mm"), "") for name in ("e0", "e1")]
    expected = build_comparison_tables(trials, columns, EndpointSettings())["comparisons"]
    columns.insert(1, EndpointColumn("e2", "e2", Unit("mm"), "", withheld=reason))
    tables = build_comparison_tables(trials, columns, EndpointSettings())
    tests = tables["comparisons"].set_index("endpoint")
    assert tests.loc["e2", ["estimate", "ci_low", "effect_size", "p", "p_adjusted"]].isna().all()
    assert tests.loc["e2", "note"] == reason
    assert tests.loc[["e0", "e1"], "p_adjusted"].tolist() == expected["p_adjusted"].tolist()
    assert tables["groups"].query("endpoint == 'e2'")["mean"].isna().all()


def test_the_columns_of_another_analysis_join_the_family_only_on_request():
    trials = simulate_study(1, 40, True, 3, 0.8)
    columns = [
        EndpointColumn(name, name, Unit("mm"), "", analysis=analysis)
        for name, analysis in (("e0", ""), ("e1", "states.main"), ("e2", "states.main"))
    ]
    for requested, expected in (
        ((), ["e0"]),
        (("e0", "e2"), ["e0", "e2"]),
        (("states_main",), ["e1", "e2"]),
    ):
        tables = build_comparison_tables(trials, columns, EndpointSettings(endpoints=requested))
        assert tables["comparisons"]["endpoint"].tolist() == expected
