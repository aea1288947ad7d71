import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from danioflow.core.plates import STANDARD_PLATES
from danioflow.response.simulate import assign_larvae
from danioflow.stats.compare import estimate_difference
from danioflow.stats.design import infer_design
from danioflow.stats.groups import compare_groups
from danioflow.stats.multivariate import hotelling
from danioflow.stats.results import Labels, TestResult, tabulate_results


def simulate_animals(design, plate_count=6, seed=0):
    animals = assign_larvae(["a", "b"], plate_count, STANDARD_PLATES["plate24"], design, seed)
    rng = np.random.default_rng(seed)
    return animals.assign(y=rng.normal(size=len(animals)), length=rng.normal(size=len(animals)))


def estimate_a_minus_b(animals, columns, covariates=()):
    in_a = (animals["group"] == "a").to_numpy()
    return estimate_difference(animals[columns].to_numpy(), animals, in_a, animals[[*covariates]])


def run_test(animals, covariates=()):
    return estimate_a_minus_b(animals, ["y"], covariates).compute_test(0, Labels())


def split_groups(table):
    return (table.loc[table["group"] == group, "y"].to_numpy() for group in "ab")


@given(st.integers(0, 1000))
def test_on_one_plate_the_standard_error_is_welchs(seed):
    animals = simulate_animals("shared", 1, seed)[5:]
    animals = animals.assign(y=animals.groupby("group")["y"].rank())  # without skewness
    result, expected = run_test(animals), stats.ttest_ind(*split_groups(animals), equal_var=False)
    assert result.estimate / result.se == pytest.approx(expected.statistic)


def test_shared_plates_are_blocks_with_leverage_corrected_errors():
    animals = simulate_animals("shared").sample(frac=0.7, random_state=1)
    expected = smf.ols("y ~ C(group, Treatment('b')) + plate + length", animals).fit(cov_type="HC2")
    result, term = run_test(animals, ["length"]), "C(group, Treatment('b'))[T.a]"
    assert result.unit == "animal"
    assert result.estimate == pytest.approx(expected.params[term])
    assert result.se == pytest.approx(expected.bse[term])


def test_one_group_per_plate_gives_the_t_test_on_plate_means():
    animals = simulate_animals("nested", 7)
    means = animals.groupby(["group", "plate"])["y"].mean().reset_index()
    result, expected = run_test(animals), stats.ttest_ind(*split_groups(means))
    assert (result.unit, result.n_a, result.n_b) == ("plate", 4, 3)
    assert result.p == pytest.approx(expected.pvalue)
    assert (result.ci_low, result.ci_high) == pytest.approx(expected.confidence_interval())


def test_the_joint_test_on_plate_means_is_hotellings():
    animals = simulate_animals("nested", 8)
    means = animals.groupby(["group", "plate"])[["y", "length"]].mean()
    result = estimate_a_minus_b(animals, ["y", "length"]).compute_joint_test(Labels())
    assert result.p == pytest.approx(hotelling(means.loc["a"], means.loc["b"]).p)


def test_the_same_animals_in_both_groups_give_the_paired_t_test():
    animals = simulate_animals("repeated", 2)
    assert run_test(animals).p == pytest.approx(stats.ttest_rel(*split_groups(animals)).pvalue)


def test_repeated_recordings_of_the_same_animals_do_not_change_the_test():
    animals = simulate_animals("shared")
    assert vars(run_test(pd.concat([animals] * 3))) == pytest.approx(
        vars(run_test(animals)), nan_ok=True
    )


def test_a_single_plate_per_group_gives_an_estimate_and_no_p_value():
    animals = simulate_animals("nested", 2)
    a, b = split_groups(animals)
    result = run_test(animals)
    assert result.estimate == pytest.approx(a.mean() - b.mean())
    assert np.isnan(result.p)
    assert "single plate" in result.note


@pytest.mark.parametrize(
    ("count", "sentence"),
    [
        (24, "24 animals are excluded from this test, because their plates hold only one of"),
        (1, "1 animal is excluded from this test, because its plate holds only one of"),
    ],
)
def test_unshared_plates_are_excluded_and_counted_if_others_are_shared(count, sentence):
    shared = simulate_animals("shared", 2)
    unshared = simulate_animals("nested", 1).head(count)
    unshared = unshared.assign(plate="x", individual="x" + unshared["well"], y=100.0)
    result, expected = run_test(pd.concat([shared, unshared])), run_test(shared)
    assert result.design == f"{expected.design} {sentence} the two groups."
    assert vars(result) | {"design": expected.design} == pytest.approx(vars(expected), nan_ok=True)


def test_unpaired_animals_are_excluded_and_counted_in_a_paired_design():
    result = run_test(simulate_animals("repeated", 1)[2:])
    assert (result.n_a, result.n_b) == (22, 22)
    assert "2 animals are excluded from this test, because they are in only one" in result.design


def test_clutches_of_one_group_are_the_unit_even_on_shared_plates():
    animals = simulate_animals("shared")
    animals["clutch"] = animals["group"] + (animals.index % 3).astype(str)
    result = run_test(animals)
    assert (result.unit, result.n_a, result.n_b) == ("clutch", 3, 3)
    assert result.df == pytest.approx(4, abs=0.5)


def test_plates_are_not_replicates_if_each_group_has_a_single_clutch():
    result = run_test(simulate_animals("nested").assign(clutch=lambda table: table["group"]))
    assert np.isnan(result.p)
    assert "single clutch" in result.note


@pytest.mark.parametrize(("design", "cluster_count"), [("columns", 24), ("shared", 144)])
def test_errors_are_clustered_on_well_position_only_if_the_layout_repeats(design, cluster_count):
    animals = simulate_animals(design)
    clusters = infer_design(animals, (animals["group"] == "a").to_numpy()).clusters
    assert len(set(clusters)) == cluster_count


def test_a_covariate_confounded_with_the_group_gives_no_estimate():
    result = run_test(simulate_animals("shared"), ["group"])
    assert np.isnan(result.estimate)
    assert "confounded with a covariate" in result.note


@pytest.mark.parametrize("difference", [0.0, 0.1])
def test_values_that_are_constant_within_groups_give_no_p_value(difference):
    animals = simulate_animals("shared")
    assert np.isnan(run_test(animals.assign(y=0.7 + difference * (animals["group"] == "a"))).p)


def test_the_interaction_is_the_difference_of_differences():
    animals = simulate_animals("shared", 1)
    animals["second"] = pd.Categorical(np.where(animals.groupby("group").cumcount() % 2, "x", "w"))
    table = compare_groups(animals.astype({"group": "category"}), ["y"])
    expected = smf.ols("y ~ group*second", animals).fit(cov_type="HC2")
    row = table[table["minus_within"] == "w"].iloc[0]
    assert row["estimate"] == pytest.approx(expected.params.iloc[3])
    assert row["se"] == pytest.approx(expected.bse.iloc[3])
    assert list(table["p_adjusted"]) == pytest.approx(stats.false_discovery_control(table["p"]))


def test_values_that_sum_to_zero_in_each_tank_give_no_p_value_from_rounding_error():
    """The leadership scores of a shoal's fish are such values."""
    animals = simulate_animals("shared").assign(vessel="tank")
    animals["group"] = np.where(pd.factorize(animals["plate"])[0] < 3, "a", "b")
    animals["y"] = (animals["y"] - animals.groupby("plate")["y"].transform("mean")).round(12)
    result = run_test(animals)
    assert result.estimate == 0
    assert np.isnan(result.p)


def test_a_result_without_a_p_value_is_tabulated_but_is_not_in_the_family():
    results = [
        TestResult(Labels(a="x"), p=0.01, n_a=3, n_b=4),
        TestResult(Labels(a="y"), note="No data."),
        TestResult(Labels(a="z"), p=0.5, n_a=5, n_b=4),
    ]
    table = tabulate_results(results, ["a", "p", "p_adjusted", "n_a", "n_b", "note"])
    assert table.to_csv(index=False, header=False).splitlines() == [
        "x,0.01,0.02,3,4,",
        "y,,,,,No data.",
        "z,0.5,0.5,5,4,",
    ]
