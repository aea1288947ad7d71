import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from danioflow.core.plates import STANDARD_PLATES
from danioflow.response.contrasts import (
    build_contrast_tables,
    compute_default_contrasts,
    compute_paper_contrasts,
)
from danioflow.response.model import METHODS, TERMS, build_model_layout, fit_model
from danioflow.response.multivariate import run_hotelling_tests, run_manova_tests
from danioflow.response.scores import compute_animal_scores
from danioflow.response.settings import ResponseSettings
from danioflow.response.simulate import STRAINS, Variation, assign_larvae, simulate_windows

CURVES = {"wt": STRAINS["TL"], "hom": STRAINS["TLAB"]}
NULL_CURVES = {"wt": CURVES["wt"], "hom": CURVES["wt"]}
DESIGNS = ("shared", "nested", "repeated")
REALISTIC = Variation(
    well=0, larva=1, plate=0.5, larva_slope=2, plate_slope=1, repeat_probability=0.4
)


def simulate_study(curves=CURVES, design="shared", plate_count=4, variation=REALISTIC, seed=0):
    larvae = assign_larvae(list(curves), plate_count, STANDARD_PLATES["plate24"], design, seed)
    return simulate_windows(larvae, curves, variation, seed)


def compute_tables(windows, **overrides):
    settings = ResponseSettings(**overrides)
    fits = {method: fit_model(windows, settings, method) for method in METHODS}
    return build_contrast_tables(windows, fits, settings)


def compute_contrasts(windows, method="default", **overrides):
    table = compute_tables(windows, **overrides)["contrasts"]
    return table[table["method"] == method].set_index("term")


def test_the_papers_contrasts_agree_with_glmmtmb():
    stem = Path(__file__).parents[1] / "oracle/glmm/case1_paper"
    data = pd.read_csv(f"{stem}.csv.gz", dtype={"group": "category"})
    expected = json.loads(Path(f"{stem}.json").read_text())["glmmTMB"]
    windows = data.drop(columns="second").assign(
        individual=data["larva"],
        step=data["second"],
        t=(data["second"] - 15.5) / 60,
        moved=data["y"] > 0,
        activity=data["y"],
    )
    result = compute_contrasts(windows, "paper").query("a == 'TL' and b == 'AB'")
    for term, name in zip(TERMS, ("groupTL", "groupTL:t", "groupTL:I(t^2)"), strict=True):
        index = expected["terms"].index(name)
        assert result["estimate"][term] == pytest.approx(
            expected["beta"][index], abs=0.01 * expected["se"][index]
        )
        assert result["se"][term] == pytest.approx(expected["se"][index], rel=0.02)


def test_the_default_recovers_the_true_difference_when_larvae_differ():
    result = compute_contrasts(
        simulate_study(plate_count=80, variation=Variation(0, larva=1, plate=0.5))
    )
    truth = np.subtract(CURVES["hom"], CURVES["wt"])
    assert (abs(result["estimate"][list(TERMS)] - truth) < 3 * result["se"][list(TERMS)]).all()
    assert result["se"]["level"] < 0.08
    assert result["odds_ratio"]["level"] == pytest.approx(np.exp(result["estimate"]["level"]))


@pytest.fixture(scope="module")
def null_p_values():
    """The default method's p-values in 405 independent studies without an effect."""
    settings, p_values = ResponseSettings(), {}
    for seed in range(405):
        design = DESIGNS[seed % 3]
        windows = simulate_study(NULL_CURVES, design, 6, seed=seed)
        layout = build_model_layout(windows, settings, "default")
        scores = compute_animal_scores(windows, fit_model(windows, settings, "default"), layout)
        p_values[design, seed] = compute_default_contrasts(scores, layout.terms).set_index("term")[
            "p"
        ]
    return pd.DataFrame(p_values).T


def assert_false_positive_rate_is_5_percent(p_values):
    """The count must be in the binomial's central 98%, which a rate of 10% misses 9 times in 10."""
    low, high = binom.interval(0.98, p_values.size, 0.05)
    assert binom.sf(high, p_values.size, 0.10) > 0.9
    assert np.isfinite(p_values).all()
    assert low <= (p_values < 0.05).sum() <= high


@pytest.mark.parametrize("term", [*TERMS, "overall", "amount"])
def test_the_default_false_positive_rate_is_5_percent_for_each_term(null_p_values, term):
    assert_false_positive_rate_is_5_percent(null_p_values[term].to_numpy())


@pytest.mark.parametrize("design", DESIGNS)
def test_the_default_false_positive_rate_is_5_percent_in_each_design(null_p_values, design):
    # The three terms of a study are close enough to independent to count as three trials.
    assert_false_positive_rate_is_5_percent(null_p_values.loc[design, list(TERMS)].to_numpy())


@pytest.mark.parametrize("design", DESIGNS)
def test_the_papers_false_positive_rate_exceeds_10_percent(design):
    settings, tables = ResponseSettings(), []
    for seed in range(60):
        windows = simulate_study(NULL_CURVES, design, 6, seed=seed)
        fit, layout = (
            fit_model(windows, settings, "paper"),
            build_model_layout(windows, settings, "paper"),
        )
        tables.append(compute_paper_contrasts(fit, layout).set_index("term"))
    is_significant = pd.concat(tables)["p"] < 0.05
    assert is_significant.mean() > 0.1
    assert is_significant["overall"].sum() > binom.ppf(0.99, 60, 0.05)


def test_a_group_that_never_moves_has_no_log_odds_and_is_tested_on_proportions():
    windows = simulate_study(CURVES | {"paralysed": (-50.0, 0.0, 0.0)})
    for method in METHODS:
        result = compute_contrasts(windows, method)
        assert (
            result.loc[result["a"] == "paralysed", "estimate"]
            .drop("amount", errors="ignore")
            .isna()
            .all()
        )
        assert np.isfinite(result.query("a == 'hom'")["se"]["level"])
    result = compute_contrasts(windows).query("a == 'paralysed' and b == 'wt'")
    assert result["p"]["level"] < 1e-4
    assert "share of bins" in result["note"]["level"]
    assert result["ci_high"]["amount"] < 0


def test_movement_in_the_first_second_alone_gives_no_test_of_the_time_course():
    windows = simulate_study()
    windows["moved"] &= (windows["group"] == "wt") | (windows["step"] == 0)
    for method in METHODS:
        assert compute_contrasts(windows, method)["p"][["slope", "curvature"]].isna().all()


def test_only_the_amount_is_tested_when_every_animal_always_moves():
    windows = simulate_study()
    windows["activity"] += 1 + (windows["group"] == "hom")
    result = compute_contrasts(windows.assign(moved=True))
    assert result["p"].drop("amount").isna().all()
    assert result["estimate"]["amount"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("bin_count", "terms"), [(1, ["level"]), (2, ["level", "slope"])])
def test_one_or_two_bins_give_only_the_estimable_terms(bin_count, terms):
    windows = simulate_study(variation=Variation()).query(f"step < {bin_count}")
    result = compute_contrasts(windows.assign(t=windows["t"] - windows["t"].mean()))
    assert list(result.index) == [*terms, "overall", "amount"]
    assert result["p"].notna().all()


def test_a_spline_detects_a_brief_peak_in_one_group():
    windows = simulate_study(
        {"wt": (-2.0, 0.0, 0.0), "hom": (-2.0, 0.0, 0.0)}, variation=Variation()
    )
    in_peak = (windows["group"] == "hom") & windows["step"].between(6, 8)
    windows["moved"] |= in_peak & (np.random.default_rng(0).random(len(windows)) < 0.5)
    result = compute_contrasts(windows, time="spline", spline_df=6)
    assert list(result.index) == ["level", "overall", "amount"]
    assert result["p"]["overall"] < 1e-4


def test_adjusting_for_a_confounder_removes_the_group_difference():
    windows = simulate_study({"small": (-2.0, 0.0, 0.0), "large": (0.0, 0.0, 0.0)}, plate_count=12)
    is_large = (windows["group"] == "large").to_numpy()
    is_flipped = (windows["trial"] % 4 == 0).to_numpy()
    windows["group"] = pd.Categorical(np.where(is_large ^ is_flipped, "hom", "wt"), ["wt", "hom"])
    assert compute_contrasts(windows)["p"]["level"] < 1e-4
    adjusted = compute_contrasts(windows.assign(**{"covariate:length": 3.0 + is_large}))
    assert adjusted["ci_low"]["level"] < 0 < adjusted["ci_high"]["level"]


def test_an_effect_in_one_level_of_the_second_factor_gives_an_interaction():
    flat = (-1.0, 0.0, 0.0)
    windows = simulate_study(
        {"wt no": flat, "hom no": flat, "wt yes": flat, "hom yes": (1.0, 0.0, 0.0)}, plate_count=12
    )
    group, second = windows["group"].astype(str).str.split(expand=True).T.to_numpy()
    windows = windows.assign(
        group=pd.Categorical(group, ["wt", "hom"]), second=pd.Categorical(second)
    )
    levels = compute_tables(windows)["interactions"].query("term == 'level'")
    for row, truth in zip(levels.itertuples(), (0, 2, 2), strict=True):
        assert abs(row.estimate - truth) < 3 * row.se < 1.2
    terms = (
        run_manova_tests(windows, "genotype", "drug").query("test == 'Pillai'").set_index("term")
    )
    assert terms["p"]["genotype:drug"] < 0.05


def test_hotelling_pools_bins_where_the_larvae_are_too_few():
    test = run_hotelling_tests(simulate_study(plate_count=1)).iloc[0]
    assert (test["bins"], test["df1"] + test["df2"]) == (15, 23)
    assert "pooled by 2" in test["note"]


def test_a_second_factor_gives_a_factorial_table_and_a_row_for_each_level():
    flat, raised = (-1.0, 0.0, 0.0), (1.0, 0.0, 0.0)
    windows = simulate_study({"ax": flat, "bx": flat, "ay": flat, "by": raised}, plate_count=6)
    group, second = (windows["group"].str[index].astype("category") for index in (0, 1))
    tables = compute_tables(windows.assign(group=group, second=second))
    interaction = tables["interactions"].query("term == 'amount' and minus_within == 'x'").iloc[0]
    factorial = tables["factorial"].set_index(["term", "effect"])
    assert factorial["p"]["amount", "group:second"] == pytest.approx(interaction["p"])
    means = tables["groups"].query("term == 'amount'")["estimate"]
    assert means @ [1, -1, -1, 1] == pytest.approx(interaction["estimate"])


def test_plates_that_disagree_each_get_an_estimate():
    windows = simulate_study(NULL_CURVES, plate_count=2)
    windows["activity"] += (windows["group"] == "hom") & (windows["plate"] == "plate2")
    replicates = compute_tables(windows)["replicates"].query("term == 'amount'")
    assert list(replicates["block"]) == ["plate1", "plate2"]
    assert list(replicates["estimate"]) == pytest.approx([0, 1], abs=0.1)


def test_a_withheld_comparison_has_estimates_and_no_tests():
    result = compute_contrasts(simulate_study(plate_count=2).assign(withheld="The bins differ."))
    assert result[["p", "p_adjusted", "ci_low", "odds_ratio_low"]].isna().all(axis=None)
    assert (result["note"] == "The bins differ.").all()
    assert np.isfinite(result["estimate"]["amount"])


def test_one_animal_that_always_moves_is_an_outlier_in_the_amount_alone():
    rare = (-4.5, 0.0, 0.0)
    windows = simulate_study({"wt": rare, "hom": rare}, plate_count=2, variation=Variation())
    windows.loc[windows["trial"] == 0, ["moved", "activity"]] = True, 1.0
    outliers = compute_contrasts(windows)["outliers"]
    assert outliers[outliers != ""].to_dict() == {"amount": "plate1 A1"}
