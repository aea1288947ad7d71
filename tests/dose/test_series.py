from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from danioflow.dose.figures import draw_curves, draw_potencies
from danioflow.dose.series import fit_series
from danioflow.dose.settings import DoseSettings
from danioflow.dose.simulate import (
    CONTROL_MEAN,
    DOSES,
    Noise,
    TrueCurve,
    compute_true_potency,
    simulate_series,
)
from danioflow.dose.summary import DoseSummary
from danioflow.dose.trend import estimate_replicate_trends, run_dose_tests
from danioflow.stats.simulate import build_plates

FALLING, DEFAULT_NOISE = TrueCurve(), Noise()


def simulate_animals(curve=FALLING, noise=DEFAULT_NOISE, seed=0, **layout):
    return simulate_series(curve, noise, np.random.default_rng(seed), **layout)


def fit_endpoint(animals, **settings):
    tests = run_dose_tests(animals, ["value"])
    return fit_series(animals, tests, DoseSettings(**settings))[0].iloc[0]


def test_on_one_plate_the_tests_are_welchs():
    animals = simulate_animals(plate_count=1)
    tests, groups = run_dose_tests(animals, ["value"]), animals.groupby("dose")["value"]
    welch = stats.ttest_ind(groups.get_group(3), groups.get_group(0), equal_var=False)
    row = tests[tests["a"] == "3"].iloc[0]
    assert row["estimate"] / row["se"] == pytest.approx(welch.statistic)
    line = stats.linregress(range(len(DOSES)), groups.mean())
    ranks = np.arange(8) - 3.5
    se = np.sqrt((ranks**2 * groups.sem().to_numpy() ** 2).sum()) / (ranks @ ranks)
    assert tests.loc[0, ["test", "estimate", "se"]].tolist() == pytest.approx(
        ["trend", line.slope, se]
    )


def test_the_curve_is_that_of_least_squares():
    animals = simulate_animals(plate_count=1)

    def compute_hill(dose, base, effect, ec50, slope):
        return base + effect * dose**slope / (ec50**slope + dose**slope)

    (_, effect, ec50, slope), _ = optimize.curve_fit(
        compute_hill, *animals[["dose", "value"]].T.values, [10, -6, 2, 1]
    )
    result = fit_endpoint(animals)
    assert (result["ec50"], result["slope"]) == pytest.approx((ec50, slope), rel=0.01)
    sd = animals.loc[animals["dose"] == 0, "value"].std()
    assert compute_hill(result["bmc"], 0, effect, ec50, slope) == pytest.approx(-sd, rel=0.01)


@pytest.mark.parametrize(
    ("curve", "shape"),
    [
        (TrueCurve(), "falling"),
        (TrueCurve(8, 5, 2), "rising"),
        (TrueCurve(8, 0.7, 2, 25, -5), "rise then fall"),
        (TrueCurve(2.5, 0.2, 2, 10, -8), "rise then fall"),  # the EC50 is that of the fall
        (TrueCurve(-8, 0.7, 2, 25, 0), "fall then rise"),
    ],
)
def test_each_shape_is_fitted_as_such(curve, shape):
    noise = Noise(animal=1.0)
    result = fit_endpoint(simulate_animals(curve, noise))
    assert result["shape"] == shape
    expected = compute_true_potency(curve, noise)
    assert result["ec50"] == pytest.approx(expected["ec50"], rel=0.3)
    assert result["bmc_low"] < expected["bmc"] < result["bmc_high"]


@pytest.mark.parametrize("curve", [TrueCurve(8, 0.7, 2, 25, -5), TrueCurve(-60, 1000, 1)])
def test_the_fit_converges_on_data_with_little_noise(curve):
    animals = simulate_animals(curve, Noise(animal=0.01, plate=0))
    points = fit_series(animals, run_dose_tests(animals, ["value"]), DoseSettings())[1]
    fitted = points[points["kind"] == "curve"]
    expected = CONTROL_MEAN + curve.predict(fitted["dose"].to_numpy())
    assert fitted["value"].to_numpy() == pytest.approx(expected, abs=0.02)


def test_intervals_cover_the_true_potency():
    table = pd.DataFrame(
        [fit_endpoint(simulate_animals(seed=seed, plate_count=1)) for seed in range(30)]
    )
    for name, value in compute_true_potency(FALLING, DEFAULT_NOISE).items():
        assert ((table[f"{name}_low"] < value) & (value < table[f"{name}_high"])).sum() >= 26
        assert (table[f"{name}_high"] / table[f"{name}_low"]).median() < 10


def test_no_response_gets_no_potency_even_beside_strong_ones():
    animals = simulate_animals(plate_count=1)
    rng = np.random.default_rng(1)
    flat = pd.DataFrame(rng.normal(size=(len(animals), 20))).add_prefix("flat")
    animals = animals.join(flat).assign(constant=3.0)
    tests = run_dose_tests(animals, ["value", "constant", *flat])
    potency = fit_series(animals, tests, DoseSettings())[0].set_index("endpoint")
    assert potency.loc[["value", "constant"], "shape"].tolist() == ["falling", "not tested"]
    unresponsive = potency[potency["shape"] == "no response"]
    assert len(unresponsive) >= 19
    assert unresponsive.filter(regex="ec50|bmc").isna().all(axis=None)


def test_shuffled_doses_rarely_give_a_finding():
    animals, rng = (
        simulate_animals(noise=Noise(4, is_skewed=True), plate_count=1),
        np.random.default_rng(2),
    )
    shuffled = pd.DataFrame({f"v{n}": rng.permutation(animals["value"]) for n in range(400)})
    tests = run_dose_tests(animals.join(shuffled), list(shuffled))
    min_p = tests.groupby("endpoint")["p"].agg(lambda p: stats.false_discovery_control(p).min())
    assert (min_p < 0.05).mean() <= 0.07


def test_plates_that_differ_are_no_dose_effect():
    animals = simulate_animals(TrueCurve(0), Noise(plate=3), layout="separate")
    assert set(run_dose_tests(animals, ["value"])["unit"]) == {"plate"}
    assert fit_endpoint(animals)["shape"] == "no response"
    assert fit_endpoint(simulate_animals(layout="separate", plate_count=1))["shape"] == "not tested"


def test_a_response_that_has_not_levelled_off_leaves_the_ec50_open():
    result = fit_endpoint(simulate_animals(TrueCurve(-60, 1000, 1)))
    assert result["ec50_high"] == np.inf
    assert "does not clearly level off" in result["note"]
    assert result["bmc_high"] < 100


def test_two_doses_are_tested_but_not_fitted():
    result = fit_endpoint(simulate_animals(doses=(0, 3, 30)))
    assert result["shape"] == "no curve"
    assert result["p_adjusted"] < 1e-6


def test_the_benchmark_can_be_a_percentage():
    result = fit_endpoint(simulate_animals(noise=Noise(0.3, 0)), benchmark_percent=30)
    assert result["bmc"] == pytest.approx(2, rel=0.05)  # 30% of 10 is half the effect


def test_chemicals_that_share_controls_get_a_curve_each():
    parts = [
        simulate_animals(TrueCurve(ec50=ec50), Noise(1, 0), n, plate_count=1)
        for n, ec50 in enumerate((1, 10))
    ]
    animals = pd.concat(parts, keys=["x", "y"], names=["second"]).reset_index("second")
    animals = animals.reset_index(drop=True).assign(individual=range(192))
    animals["second"] = animals["second"].where(animals["dose"] > 0, "none").astype("category")
    potency = fit_series(animals, run_dose_tests(animals, ["value"]), DoseSettings())[0]
    assert potency["within"].tolist() == ["x", "y"]
    x, y = potency.itertuples()
    assert x.ec50_low < 1 < x.ec50_high < y.ec50_low < 10 < y.ec50_high


@pytest.mark.parametrize("doses", [(0, 5), (0, *0.00123 * 2.0 ** np.arange(11))])
def test_no_labels_of_the_figures_overlap_or_are_cut_off(doses):
    long_label = "a label that goes on for much longer than any label should $\\x$"
    animals = simulate_animals(TrueCurve(ec50=0.05), plate_count=1, doses=doses).rename(
        columns={"value": long_label}
    )
    potency, points = fit_series(animals, run_dose_tests(animals, [long_label]), DoseSettings())
    values = {f"{dose:g}": dose for dose in doses}
    counts = dict.fromkeys(values, 8)
    summary = DoseSummary(
        long_label,
        None,
        tuple(values),
        "0",
        (),
        counts,
        (),
        values,
        "",
        {long_label: long_label},
        {long_label: long_label},
    )
    for figure in (draw_curves(points, potency, summary), draw_potencies(potency, summary)):
        figure.draw_without_rendering()
        drawn = figure.get_tightbbox()
        assert (drawn.min >= 0).all() and (drawn.max <= figure.get_size_inches()).all()
        boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def build_rows_of_doses():
    """A 24-well plate with one dose in each row, whose EC50 is about 4.5."""
    animals = build_plates(lambda plate, row, column: ("0", "1", "10", "100")[row], 1, "plate24")
    value = np.repeat([10, 9, 4, 2], 6) + np.tile(np.linspace(-0.5, 0.5, 6), 4)
    dose = animals["group"].astype(float)
    return animals.assign(animal=animals["well"], dose=dose, value=value)


def test_one_extreme_value_is_flagged_and_leaves_the_curve_alone():
    animals = build_rows_of_doses()
    expected = fit_endpoint(animals)
    animals.loc[0, "value"] = 5700
    tests = run_dose_tests(animals, ["value"])
    potency, curves = fit_series(animals, tests, DoseSettings())
    assert (potency["shape"][0], expected["shape"]) == ("falling", "falling")
    assert (potency["ec50"][0], expected["ec50"]) == pytest.approx((4.5, 4.5), rel=0.1)
    assert "p0 A1 is an extreme outlier" in potency["note"][0]
    assert (tests["outliers"] == "p0 A1").all()
    assert curves.dropna(subset="winsorized")[["animal", "value"]].values.tolist() == [["A1", 5700]]


def test_a_withheld_endpoint_gets_no_test_and_no_curve():
    animals = build_rows_of_doses()
    tests = run_dose_tests(animals, ["value"], {"value": "The bins differ."})
    assert tests["p"].isna().all()
    result = fit_series(animals, tests, DoseSettings())[0].iloc[0]
    assert (result["shape"], result["note"]) == ("not tested", "The bins differ.")


def test_plates_that_disagree_on_the_trend_are_each_estimated():
    animals = simulate_animals()
    animals["value"] *= np.where(animals["plate"] == 2, -1, 1)
    replicates = estimate_replicate_trends(animals, run_dose_tests(animals, ["value"]))
    assert list(np.sign(replicates["estimate"])) == [-1, -1, 1]
