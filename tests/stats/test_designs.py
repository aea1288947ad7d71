"""The unit, error rate and power of the design model in common designs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import danioflow
from danioflow.core.errors import InputError
from danioflow.stats.factorial import run_factorial_tests
from danioflow.stats.groups import (
    compare_groups,
    describe_designs,
    estimate_replicates,
    share_reference,
)
from danioflow.stats.means import estimate_group_means
from danioflow.stats.outliers import replace_outliers
from danioflow.stats.simulate import (
    build_plates,
    build_random_layout,
    join_values,
    repeat_recordings,
    sample_responders,
    sample_with_outlier,
    simulate_values,
)

STUDY_COUNT = 1000
POSITION_SDS = {"row": 0.3, "column": 0.3}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def build_random(rng, plate_count=1, **counts):
    return build_plates(build_random_layout(counts, rng), plate_count)


def build_shoals(rng, count):
    shoals = build_random(rng, count, a=8).assign(vessel="tank")
    return repeat_recordings(shoals, "group", "ab")


def split_labels(animals):
    """Split two-letter groups into the group and the second factor."""
    group, second = (animals["group"].str[index].astype("category") for index in (0, 1))
    return animals.assign(group=group, second=second)


def add_endpoint(animals, rng, sds=None, effect=0.0):
    values = simulate_values(animals, 1, rng, sds or {})[:, 0]
    return animals.assign(y=values + effect * (animals["group"] == "b"))


def run_studies(animals, values, effect=0.0):
    """Return the test of b minus a for each column of `values`, with `effect` added to b."""
    values = values + effect * (animals["group"] == "b").to_numpy()[:, None]
    return compare_groups(*join_values(animals, values), pairs=[("b", "a")])


def compute_rate(tests):
    assert tests["p"].notna().all()
    return (tests["p"] < 0.05).mean()


def test_shoals_in_both_conditions_give_the_paired_t_test_on_shoals(rng):
    animals = add_endpoint(build_shoals(rng, 4), rng, {"recording": 1})
    test = compare_groups(animals, ["y"]).iloc[0]
    means = animals.groupby(["group", "plate"])["y"].mean()
    assert (test["unit"], test["n_a"], test["df"]) == ("tank", 4, pytest.approx(3))
    assert test["p"] == pytest.approx(stats.ttest_rel(means["b"], means["a"]).pvalue)


def test_shoals_are_paired_whether_or_not_their_tracks_keep_their_names(rng):
    animals = add_endpoint(build_shoals(rng, 4), rng, {"recording": 1})
    renamed = animals.assign(individual=animals["recording"] + animals["well"])
    assert compare_groups(renamed, ["y"])["p"][0] == pytest.approx(
        compare_groups(animals, ["y"])["p"][0]
    )


def test_a_shoal_is_the_unit_for_two_stimuli_of_one_recording(rng):
    animals = add_endpoint(build_shoals(rng, 4), rng)
    assert compare_groups(animals.assign(recording=animals["plate"]), ["y"])["unit"][0] == "tank"


def test_paired_shoals_hold_the_error_rate(rng):
    animals = build_shoals(rng, 6)
    tests = run_studies(animals, simulate_values(animals, STUDY_COUNT, rng, {"recording": 1}))
    assert 0.03 < compute_rate(tests) <= 0.07
    assert not (tests["p_adjusted"] < 0.05).any()


def test_one_plate_before_and_after_gives_an_estimate_only(rng):
    animals = repeat_recordings(build_random(rng, a=96), "group", "ab")
    animals = add_endpoint(animals, rng, {"recording": 0.3})
    test, means = compare_groups(animals, ["y"]).iloc[0], animals.groupby("group")["y"].mean()
    assert test["estimate"] == pytest.approx(means["b"] - means["a"])
    assert (test["unit"], test["n_a"]) == ("plate", 1)
    assert np.isnan(test["p"])
    assert "single plate" in test["note"]
    assert describe_designs(animals.drop(columns="y"))[0].note == test["note"]
    assert estimate_group_means(animals, ["y"])["ci_low"].isna().all()


def test_a_control_group_on_one_plate_allows_the_difference_of_differences(rng):
    animals = repeat_recordings(build_random(rng, a=48, b=48), "second", "xy")
    animals = add_endpoint(animals, rng, {"recording": 1, "individual": 1})
    wide = animals.pivot(index=["group", "well"], columns="second", values="y")
    changes = wide["y"] - wide["x"]
    expected = stats.ttest_ind(changes["b"], changes["a"]).pvalue
    assert compare_groups(animals, ["y"])["p"].iloc[-1] == pytest.approx(expected)
    _, time, interaction = run_factorial_tests(animals, ["y"])["p"]
    assert np.isnan(time)
    assert interaction == pytest.approx(expected)

    # The same plate, with every animal labelled as a control before the treatment.
    relabelled = animals.assign(group=animals["group"].where(animals["second"] == "y", "a"))
    test = compare_groups(relabelled.drop(columns="second"), ["y"]).iloc[0]
    assert (test["unit"], test["p"]) == ("animal", pytest.approx(expected))


@pytest.mark.parametrize("vessel", ["plate", "tank"])
def test_group_by_time_has_the_unit_of_the_groups(rng, vessel):
    animals = build_plates(lambda plate, row, column: "ab"[plate % 2], 6, "plate12")
    animals = repeat_recordings(animals.assign(vessel=vessel), "second", "xy")
    animals = add_endpoint(animals, rng, {"recording": 1}).assign(recording=animals["plate"])
    means = animals.groupby(["second", "group", "plate"])["y"].mean()
    changes = means["y"] - means["x"]
    test = run_factorial_tests(animals, ["y"]).iloc[2]
    assert test["unit"] == vessel
    assert test["p"] == pytest.approx(stats.ttest_ind(changes["a"], changes["b"]).pvalue)


def test_single_fish_in_two_trials_are_paired(rng):
    animals = repeat_recordings(build_random(rng, 8, a=1).assign(vessel="tank"), "group", "ab")
    animals = add_endpoint(animals.assign(plate=animals["recording"]), rng, {"individual": 2})
    test, values = compare_groups(animals, ["y"]).iloc[0], animals.set_index("group")["y"]
    assert test["unit"] == "animal"
    assert test["p"] == pytest.approx(stats.ttest_rel(values["a"], values["b"]).pvalue)


@pytest.mark.parametrize(
    ("layout", "sds", "limit"),
    [
        (lambda plate, row, column: "ab"[row // 4], {"row": 0.3}, 0.07),
        (lambda plate, row, column: "ab"[row // 4], POSITION_SDS, 0.07),
        (lambda plate, row, column: "abcdefgh"[(row + 3 * plate) % 8], {"plate:row": 0.3}, 0.07),
        (lambda plate, row, column: "acdbefgh"[row], POSITION_SDS, 0.12),
        (lambda plate, row, column: "acdefbghijkl"[column], POSITION_SDS, 0.12),
    ],
)
def test_groups_in_rows_or_columns_hold_the_error_rate(rng, layout, sds, limit):
    animals = build_plates(layout)
    tests = run_studies(animals, simulate_values(animals, STUDY_COUNT, rng, sds, edge_effect=0.5))
    assert 0.02 < compute_rate(tests) <= limit
    assert "allows for edge, row and column effects" in tests["design"][0]


def test_four_rows_against_four_keep_two_thirds_of_the_power(rng):
    animals = build_plates(lambda plate, row, column: "ab"[row // 4])
    tests = run_studies(animals, simulate_values(animals, STUDY_COUNT, rng, {}), effect=0.33)
    assert compute_rate(tests) > 2 / 3 * 0.8  # the t test's power for this effect is 0.8


def test_randomised_layouts_get_the_t_test(rng):
    for _ in range(10):
        animals = add_endpoint(build_random(rng, a=48, b=48), rng, POSITION_SDS)
        values = animals.set_index("group")["y"]
        expected = stats.ttest_ind(values["a"], values["b"]).pvalue
        assert compare_groups(animals, ["y"])["p"][0] == pytest.approx(expected)


def test_a_group_with_a_small_variance_keeps_a_narrow_interval_in_rows(rng):
    animals = add_endpoint(build_plates(lambda plate, row, column: "ab"[row // 4], 1), rng)
    animals["y"] *= np.where(animals["group"] == "a", 0.1, 1)
    narrow, wide = estimate_group_means(animals, ["y"])["se"]
    assert narrow < wide / 3


def test_skewed_values_in_a_small_group_hold_the_error_rate(rng):
    animals = build_random(rng, a=84, b=12)
    values = simulate_values(animals, STUDY_COUNT, rng, {}, sampler=sample_responders)
    tests = run_studies(animals, values)
    assert 0.015 < compute_rate(tests) <= 0.07
    assert not (tests["p_adjusted"] < 0.05).any()
    assert ((tests["p"] < 0.05) == (tests["ci_low"] * tests["ci_high"] > 0)).all()


@pytest.mark.parametrize("ratio", [0.2, 5])
def test_a_clear_effect_in_a_small_skewed_group_is_found(rng, ratio):
    animals = build_random(rng, a=84, b=12)
    values = rng.lognormal(0, 1, (96, 200)) * np.where(animals["group"] == "b", ratio, 1)[:, None]
    assert compute_rate(run_studies(animals, values)) > 0.9


def test_a_small_group_with_a_larger_variance_holds_the_error_rate(rng):
    animals = build_random(rng, a=12, b=6)
    sds = np.where(animals["group"] == "b", 4, 1)[:, None]
    assert compute_rate(run_studies(animals, sds * rng.normal(size=(18, STUDY_COUNT)))) <= 0.07


def test_one_outlier_neither_hides_an_effect_nor_makes_one(rng):
    animals = build_random(rng, a=12, b=12)
    values = simulate_values(animals, 200, rng, {}, sampler=sample_with_outlier)
    assert compute_rate(run_studies(animals, values)) <= 0.07
    tests = run_studies(animals, values, effect=2.5)
    assert compute_rate(tests) > 0.97
    names = "p0 " + animals["well"].to_numpy()[values.argmax(axis=0)]
    assert (tests["outliers"] == names)[values.max(axis=0) > 20].all()


def test_ordinary_values_and_subgroups_are_not_outliers(rng):
    animals = build_random(rng, a=12, b=12)
    values = simulate_values(animals, 200, rng, {})
    values[np.flatnonzero(animals["group"] == "b")[:3], :100] += 50
    assert replace_outliers(*join_values(animals, values))[1] == []


def test_plates_that_disagree_are_flagged_and_each_is_estimated(rng):
    animals = add_endpoint(build_random(rng, 2, a=48, b=48), rng, {"plate": 5})
    is_b, on_first = animals["group"] == "b", animals["plate"] == "p0"
    animals = animals.assign(
        agreeing=animals["y"] + is_b, y=animals["y"] + is_b * np.where(on_first, -1, 4)
    )
    tests = compare_groups(animals, ["agreeing", "y"])
    assert list(tests["heterogeneity_p_adjusted"] < 0.05) == [False, True]
    assert list(tests["sd"]) == pytest.approx([1, 1], abs=0.15)  # within plates
    replicates, means = (
        estimate_replicates(animals, tests),
        animals.groupby(["group", "plate"])["y"].mean(),
    )
    assert list(replicates["block"]) == ["p0", "p1"]
    assert list(replicates["estimate"]) == pytest.approx(list(means["b"] - means["a"]))


def test_clutches_that_disagree_are_flagged(rng):
    animals = add_endpoint(build_random(rng, 2, a=48, b=48), rng)
    animals["clutch"] = np.resize(["c1", "c2", "c3"], len(animals))
    animals["y"] += 3 * ((animals["clutch"] == "c2") & (animals["group"] == "b"))
    test = compare_groups(animals, ["y"]).iloc[0]
    assert (test["heterogeneity_factor"], test["heterogeneity_p"] < 1e-4) == ("clutch", True)


def test_means_differ_by_the_estimate_on_unbalanced_plates(rng):
    animals = build_plates(lambda plate, row, column: "ab"[((row + column) % 4 > 0) ^ plate], 2)
    animals = add_endpoint(animals, rng, {"plate": 5})
    test, means = compare_groups(animals, ["y"]).iloc[0], estimate_group_means(animals, ["y"])
    assert means["mean"].diff().iloc[1] == pytest.approx(test["estimate"])
    assert list(means["units"]) == [test["n_b"], test["n_a"]]


def test_a_vehicle_serves_each_compound_on_its_own_plate(rng):
    animals = build_random(rng, 2, a=48, b=48)
    compounds = animals["plate"].map({"p0": "x", "p1": "y"}).where(animals["group"] == "b", "dmso")
    animals = add_endpoint(animals.assign(second=compounds.astype("category")), rng, {"plate": 5})
    tests = compare_groups(animals, ["y"])
    means = animals.groupby(["group", "plate"])["y"].mean()
    x, y = means["b"] - means["a"]
    assert list(tests["within"]) == ["", "x", "y", "y"]
    assert list(tests["estimate"]) == pytest.approx([(x + y) / 2, x, y, y - x])
    assert tests["p"].notna().all()
    assert share_reference(animals).groupby("second").size().to_dict() == {"x": 144, "y": 144}


def test_a_reference_under_another_drug_is_confounded_and_is_no_shared_vehicle(rng):
    animals = add_endpoint(split_labels(build_random(rng, ax=9, by=9)), rng)
    test = compare_groups(animals, ["y"]).iloc[0]
    assert np.isnan(test["estimate"])
    assert "confounded with the second factor" in test["note"]


def test_a_group_with_an_empty_cell_is_left_out_of_the_factorial_table(rng):
    animals = split_labels(build_random(rng, ax=9, ay=9, bx=9, by=9, cx=9))
    animals = add_endpoint(animals, rng)
    tests = run_factorial_tests(animals, ["y"])
    expected = run_factorial_tests(animals[animals["group"] != "c"], ["y"])
    assert list(tests["p"]) == pytest.approx(list(expected["p"]))
    assert tests["note"].str.endswith("empty cell: c.").all()


@pytest.mark.filterwarnings("error")
def test_degenerate_designs_give_a_p_value_or_a_note(rng):
    """Small random tables have saturated clusters, empty cells and every kind of confounding."""
    for _ in range(30):
        size = rng.integers(2, 16)
        columns = {
            "group": "abc",
            "second": "xy",
            "plate": "pqr",
            "day": "12",
            "clutch": ["", "c", "d"],
        }
        animals = pd.DataFrame(
            {name: rng.choice([*x][: rng.integers(1, 4)], size) for name, x in columns.items()}
        )
        animals["well"] = rng.choice(["A1", "A2", "A3", "B1", "B2", "B3"], size)
        animals = animals.astype({"group": "category", "second": "category"}).assign(
            individual=animals["plate"] + animals["well"],
            recording=animals["plate"] + animals["day"],
            vessel=rng.choice(["plate", "tank"]),
            y=np.where(rng.random(size) < 0.1, np.nan, rng.normal(size=size)),
        )
        for tests in (compare_groups(animals, ["y"]), run_factorial_tests(animals, ["y"])):
            assert (tests["p"].notna() | (tests["note"] != "")).all()
        means = estimate_group_means(animals, ["y"])
        assert (means["mean"].notna() == (means["units"] > 0)).all()


def test_the_public_function_reads_the_design_from_the_table(rng):
    animals = add_endpoint(repeat_recordings(build_random(rng, 3, a=96), "group", "ab"), rng)
    table = animals[["recording", "plate", "y"]].assign(
        well=animals["well"].str.lower(), phase=animals["group"].map({"a": "control", "b": "after"})
    )
    result = danioflow.compare_groups(table, value="y", compare="phase")
    assert list(result.loc[0, ["a", "b", "endpoint", "unit"]]) == ["after", "control", "y", "plate"]
    assert result["p"][0] == pytest.approx(compare_groups(animals, ["y"])["p"][0])


def test_the_public_function_finds_rows_among_numbered_wells(rng):
    animals = add_endpoint(build_plates(lambda plate, row, column: "ab"[row // 4], 1), rng)
    table = animals[["group", "y"]].assign(well=range(1, 97))
    result = danioflow.compare_groups(table, value="y", compare="group")
    assert result["p"][0] == pytest.approx(compare_groups(animals, ["y"])["p"][0])
    assert "fill rows" in result["design"][0]


def test_fish_that_are_recorded_alone_in_one_tank_are_the_unit(rng):
    animals = add_endpoint(build_random(rng, a=6, b=6).assign(vessel="tank", well="fish"), rng)
    test = compare_groups(animals.assign(recording=animals["individual"]), ["y"]).iloc[0]
    assert (test["unit"], test["n_a"], test["df"]) == ("animal", 6, pytest.approx(10))


def test_the_public_function_needs_no_design_column():
    table = pd.DataFrame({"dose": [0, 0, 0, 1, 1, 1], "y": [1, 2, 3, 3, 4, 5]}, index=[7] * 6)
    result = danioflow.compare_groups(table, value="y", compare="dose", reference=1).iloc[0]
    assert (result["a"], result["b"], result["estimate"]) == ("0", "1", pytest.approx(-2))
    assert result["p"] == pytest.approx(stats.ttest_ind([1, 2, 3], [3, 4, 5]).pvalue)


@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        ({}, {"value": "z"}, "needs one column 'z'"),
        ({}, {"reference": "wt"}, "no group is 'wt'"),
        ({"y": [1, "dead", 3, 4]}, {}, "'dead' in row 1"),
        ({"group": ["a", None, "b", "b"]}, {}, "'group' is blank in rows 1"),
        ({"group": "a"}, {}, "has 1 groups"),
    ],
)
def test_the_public_function_names_bad_input(columns, arguments, message):
    table = pd.DataFrame({"group": [*"aabb"], "y": [1, 2, 3, 4]}).assign(**columns)
    with pytest.raises(InputError, match=message):
        danioflow.compare_groups(table, **{"value": "y", "compare": "group"} | arguments)
