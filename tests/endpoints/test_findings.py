"""From a table of trials to the tables, figures and sentences that a user reads."""

import re
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from statsmodels.stats.power import TTestPower

from danioflow import read_activity
from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.contrasts import build_comparison_tables
from danioflow.endpoints.figures.results import draw_figures
from danioflow.endpoints.findings import FindingWriter
from danioflow.endpoints.power_analysis import plan_sample_sizes
from danioflow.endpoints.report import build_section
from danioflow.endpoints.scales import scale_columns
from danioflow.endpoints.settings import EndpointSettings
from danioflow.endpoints.table import build_definitions
from danioflow.endpoints.units import Unit
from danioflow.io.store import write_json
from danioflow.study.summary import SelectionSummary

WELLS = [f"{row}{column}" for row in "ABCDEFGH" for column in range(1, 13)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def build_plate(name, counts, rng, plate=None, **factors):
    """Return the trials of a recording with `counts` animals by group, in random wells."""
    groups = np.repeat(list(counts), list(counts.values()))
    wells = rng.permutation(WELLS)[: len(groups)]
    return pd.DataFrame({"group": groups, "animal": wells, "well": wells}).assign(
        recording=name,
        plate=plate or name,
        individual=[f"{plate or name}/{well}" for well in wells],
        vessel="plate",
        clutch="",
        **factors,
    )


def stack_plates(plates):
    """Concatenate `plates`. The first group and the first level are the references."""
    trials = pd.concat(plates, ignore_index=True)
    labels = trials.filter(["group", "second"])
    return trials.assign(**{key: pd.Categorical(x, x.unique()) for key, x in labels.items()})


class Analysis:
    """The tables, report section and figures for the float columns of `trials`."""

    def __init__(self, directory, trials, withheld=None, **settings):
        self.columns = [
            EndpointColumn(name, name, Unit("mm"), "", withheld=(withheld or {}).get(name, ""))
            for name in trials.select_dtypes(float)
        ]
        second = "drug" if "second" in trials else None
        settings = EndpointSettings(compare="genotype", second_factor=second, **settings)
        order = tuple(trials["group"].cat.categories)
        counts = trials.groupby("group")["individual"].nunique().to_dict()
        self.summary = SelectionSummary("genotype", second, order, order[0], (), counts, ())
        self.directory, self.trials, self.settings = directory, trials, settings
        self.tables = build_comparison_tables(trials, self.columns, settings)
        self.tests = self.tables["comparisons"]

    @cached_property
    def plan(self):
        return plan_sample_sizes(self.trials, self.tables["groups"], self.tests, self.settings)

    @cached_property
    def section(self):
        tables = self.tables | {
            "sample_size": self.plan,
            "definitions": build_definitions(self.columns),
            "animals": self.trials[["recording", "animal"]].assign(left_out=""),
        }
        for name, table in tables.items():
            table.to_csv(self.directory / f"{name}.csv", index=False)
        write_json(self.directory / "columns.json", self.columns)
        write_json(self.directory / "summary.json", self.summary)
        return build_section(self.directory, self.settings)

    @cached_property
    def text(self):
        """The sentences on the tests, without the rest of the section."""
        columns = scale_columns(self.columns, self.tables["groups"])
        return "\n".join(FindingWriter(self.tables, columns, self.summary).list_findings())

    def get_figure_texts(self):
        return {
            name: " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())
            for name, figure in draw_figures(self.tables, self.columns, self.summary)
        }


def simulate_two_experiments(rng):
    """Plates far apart at baseline: g is 1 by night, and the effects by day are opposite."""
    trials = stack_plates([build_plate(name, {"scr": 48, "ko": 48}, rng) for name in ("p1", "p2")])
    is_mutant, on_second = trials["group"] == "ko", trials["plate"] == "p2"
    noise = pd.DataFrame(rng.normal(size=(len(trials), 2)))
    cells = noise.groupby([is_mutant, on_second])
    noise = (noise - cells.transform("mean")) / cells.transform("std")
    return trials.assign(
        night=20 + 3 * on_second + is_mutant + noise[0],
        day=10 + is_mutant * np.where(on_second, 3, -1) + noise[1],
    )


def test_pooled_experiments_keep_their_effect_size_and_show_a_disagreement(tmp_path, rng):
    analysis = Analysis(tmp_path, simulate_two_experiments(rng))
    assert analysis.tests["effect_size"][0] == pytest.approx(1, abs=0.01)
    replicates = analysis.tables["replicates"]
    assert replicates[["endpoint", "block"]].to_numpy().tolist() == [
        ["day", "p1"],
        ["day", "p2"],
        ["day", ""],
    ]
    assert replicates["estimate"].tolist() == pytest.approx([-1, 3, 1])
    assert "night is higher" in analysis.text and "day is higher" not in analysis.text
    assert "opposite directions for day (difference in mm: -1 in p1, 3 in p2;" in analysis.text
    texts = analysis.get_figure_texts()
    assert all(x in texts["replicates"] for x in ("p1 (48, 48)", "p2 (48, 48)", "pooled (96, 96)"))
    assert "replicates disagree" in texts["fingerprint"]


def test_a_disagreement_in_size_qualifies_the_finding(tmp_path, rng):
    trials = simulate_two_experiments(rng)
    trials["day"] += 2 * (trials["group"] == "ko")
    assert "the plates disagree in size: 1 in p1, 5 in p2" in Analysis(tmp_path, trials).text


def test_one_plate_in_ten_with_the_other_sign_does_not_cancel_the_finding(tmp_path, rng):
    trials = stack_plates([build_plate(f"p{n}", {"wt": 8, "hom": 8}, rng) for n in range(10)])
    effect = (trials["group"] == "hom") * np.where(trials["plate"] == "p3", -2, 4)
    text = Analysis(tmp_path, trials.assign(speed=effect + rng.normal(size=160))).text
    assert "speed is higher" in text and re.search(r"in size: from -[\d.]+ in p3 to", text)


def test_the_two_real_scn1lab_f0_experiments_agree_by_night_and_not_by_day(tmp_path, shared):
    """Kroll et al. 2021, over two complete days and nights. Sleep is minutes without movement."""
    plates, first_dawn_s = [], 52762
    for box in ("06", "07"):
        activity = read_activity(shared / f"data/f0knockout/190813_{box}_DATA.txt")
        time_s = activity["start_s"] - first_dawn_s
        phase = np.where(time_s % 86400 < 14 * 3600, "day", "night")
        activity = activity.assign(phase=phase, sleep=60.0 * (activity["activity"] == 0))
        sleep = activity[time_s.between(0, 2 * 86400)].pivot_table("sleep", "animal", "phase")
        lists = pd.read_csv(
            shared / f"data/f0knockout/080819_{box}genotype.txt", sep="\t", header=1
        )
        listed = lists[["scr", "scn1lab"]].melt(var_name="group").dropna()
        wells = np.array(WELLS)[listed["value"].astype(int) - 1]
        names = activity["animal"].unique()[listed["value"].astype(int) - 1]
        plates.append(
            sleep.loc[names]
            .reset_index(drop=True)
            .assign(group=listed["group"].to_numpy(), animal=wells, well=wells, recording=box)
            .assign(plate=box, individual=box + wells, vessel="plate", clutch="")
        )
    analysis = Analysis(tmp_path, stack_plates(plates))
    assert 0.93 < analysis.tests.set_index("endpoint").loc["night", "effect_size"] < 1.12
    replicates = analysis.tables["replicates"]
    assert set(replicates["endpoint"]) == {"day"}
    assert replicates["estimate"][:2].tolist() == pytest.approx([-1.05, 4.42], abs=0.05)
    assert "opposite directions for day" in analysis.text
    assert "night is higher" in analysis.text and "day is higher" not in analysis.text


def test_plotted_means_differ_by_the_tests_estimate_on_unbalanced_plates(tmp_path, rng):
    counts = ({"wt": 30, "hom": 6}, {"wt": 6, "hom": 30}, {"wt": 10})
    trials = stack_plates([build_plate(f"p{n}", each, rng) for n, each in enumerate(counts)])
    trials["speed"] = rng.normal(20, 1, len(trials)) - 6 * (trials["plate"] == "p1")
    trials["speed"] += 2 * (trials["group"] == "hom")
    assert trials.groupby("group")["speed"].mean().diff()["hom"] < -1
    analysis = Analysis(tmp_path, trials)
    groups, test = analysis.tables["groups"], analysis.tests.iloc[0]
    assert groups["mean"].diff()[1] == pytest.approx(test["estimate"])
    assert test["ci_low"] < 2 < test["ci_high"]
    assert groups["units"].tolist() == [test["n_b"], test["n_a"]] == [36, 36]
    texts = analysis.get_figure_texts()
    assert "wt (n = 36)" in texts["values"] and "wt (n = 36)" in texts["fingerprint"]


def test_figures_and_findings_name_the_tank_where_it_is_the_unit(tmp_path, rng):
    tanks = [build_plate(f"t{n}", {("wt", "hom")[n % 2]: 4}, rng) for n in range(10)]
    trials = stack_plates(tanks).assign(vessel="tank", speed=rng.normal(20, 1, 40))
    analysis = Analysis(tmp_path, trials)
    assert (
        "The reference is wt, and the unit of replication is the tank." in analysis.section.findings
    )
    texts = analysis.get_figure_texts()
    assert "hom (n = 5 tanks)" in texts["values"] and "hom (n = 5 tanks)" in texts["fingerprint"]


def test_near_duplicates_are_one_finding_and_independent_endpoints_are_not(tmp_path, rng):
    trials = stack_plates([build_plate("p", {"wt": 30, "hom": 30}, rng)])
    # So large an effect makes all four correlate by over 0.9 across the groups.
    speed, sleep, noise = rng.normal(size=(3, 60)) + 8 * (trials["group"] == "hom").to_numpy()
    trials = trials.assign(speed=speed, distance=60 * speed + noise, rest=-speed, sleep=sleep)
    analysis = Analysis(tmp_path, trials)
    duplicate_of = analysis.tests.set_index("endpoint")["duplicate_of"]
    assert duplicate_of["sleep"] == "" and (duplicate_of != "").sum() == 2
    assert analysis.text.count(" is higher") + analysis.text.count(" is lower") == 2
    assert all(name in analysis.text for name in duplicate_of.index)


def test_correlated_endpoints_that_change_in_opposite_directions_are_two_findings(tmp_path, rng):
    trials = stack_plates([build_plate("p", {"wt": 30, "hom": 30}, rng)])
    noise, effect = rng.normal(size=60), 2 * (trials["group"] == "hom")
    analysis = Analysis(tmp_path, trials.assign(day=noise + effect, night=noise - effect))
    assert "day is higher" in analysis.text and "night is lower" in analysis.text


def simulate_factorial(rng, is_repeated=False):
    """PTZ raises speed by 2, and by 3 more in mutants. Repeated, each plate gets both drugs."""
    plates = []
    for name in ("p1", "p2", "p3"):
        plate = build_plate(name, {"wt": 12, "hom": 12}, rng)
        if is_repeated:
            plate["speed"] = rng.normal(0, 5, 24)
            plates += [plate.assign(second=drug, recording=name + drug) for drug in ("dmso", "ptz")]
        else:
            plates.append(plate.assign(second=["dmso", "ptz"] * 12, speed=0.0))
    trials = stack_plates(plates)
    effect = (trials["second"] == "ptz") * (2 + 3 * (trials["group"] == "hom"))
    return trials.assign(speed=trials["speed"] + effect + rng.normal(30, 1, len(trials)))


@pytest.mark.parametrize("is_repeated", [False, True])
def test_a_factorial_design_gets_its_table_and_figures_for_each_level(tmp_path, rng, is_repeated):
    analysis = Analysis(tmp_path, simulate_factorial(rng, is_repeated))
    factorial = analysis.tables["factorial"].set_index("term")
    assert list(factorial.index) == ["genotype", "drug", "genotype:drug"]
    interaction = analysis.tests.query("minus_within == 'dmso'").iloc[0]
    assert interaction["ci_low"] < 3 < interaction["ci_high"]
    assert factorial.loc["genotype:drug", "p"] == pytest.approx(interaction["p"], rel=0.01)
    assert "The genotype by drug interaction is significant in 1 of 1 tests" in analysis.text
    assert "How hom differs from wt depends on drug (ptz against dmso)" in analysis.text
    assert analysis.tables["fingerprint"]["within"].tolist() == ["dmso", "ptz"]
    assert len(analysis.tables["groups"]) == 4
    assert "drug: dmso" in analysis.get_figure_texts()["fingerprint"]


def test_a_shared_vehicle_is_drawn_beside_each_compound(tmp_path, rng):
    trials = stack_plates([build_plate("p", {"0": 12, "1": 24, "10": 24}, rng)])
    compounds = np.where(trials["group"] == "0", "0", np.resize(["a", "b"], 60))
    trials = trials.assign(second=pd.Categorical(compounds), speed=rng.normal(20, 1, 60))
    analysis = Analysis(tmp_path, trials)
    figure = dict(draw_figures(analysis.tables, analysis.columns, analysis.summary))["values"]
    assert len(figure.axes[0].collections[0].get_offsets()) == 60 + 12
    assert len(analysis.tables["fingerprint"]) == 4


def test_an_outlier_is_named_by_recording_and_well_and_does_not_stretch_the_axis(tmp_path, rng):
    trials = stack_plates([build_plate("monday", {"wt": 24, "hom": 24}, rng)])
    trials["speed"] = rng.normal(20, 1, 48) + 2 * (trials["group"] == "hom")
    trials.loc[5, "speed"] = 900
    analysis = Analysis(tmp_path, trials)
    well = trials["animal"][5]
    outliers = analysis.tables["outliers"][["recording", "animal", "value"]]
    assert outliers.to_numpy().tolist() == [["monday", well, 900]]
    assert (
        f"monday {well} (speed)" in analysis.section.findings[1]
        and "speed is higher" in analysis.text
    )
    figure = dict(draw_figures(analysis.tables, analysis.columns, analysis.summary))["values"]
    assert figure.axes[0].get_ylim()[1] < 30


def test_an_experiment_with_its_own_control_is_compared_with_that_control(tmp_path, rng):
    plates = [build_plate("stable", {"wt": 12, "het": 12, "hom": 12}, rng)]
    plates += [build_plate(name, {"ko": 12, "scr": 12}, rng) for name in ("f0_1", "f0_2")]
    trials = stack_plates(plates)
    trials["speed"] = rng.normal(20, 1, len(trials)) + 2 * trials["group"].isin(["hom", "ko"])
    analysis = Analysis(tmp_path, trials)
    pairs = analysis.tables["fingerprint"][["a", "b"]].to_numpy().tolist()
    assert pairs == [["het", "wt"], ["hom", "wt"], ["ko", "scr"]]
    assert (
        "Against scr, ko differs" in analysis.text
        and "The control of ko is scr" in analysis.section.findings[-1]
    )


@pytest.mark.parametrize("names", [["freezing"], ["speed", "freezing"]])
def test_the_reason_for_withholding_is_in_the_report_and_both_figures(tmp_path, rng, names):
    trials = stack_plates([build_plate("p", {"wt": 12, "hom": 12}, rng)])
    trials[names] = rng.normal(size=(24, len(names)))
    trials["freezing"] += 5 * (trials["group"] == "hom")
    reason = "Over 20% of the frames of hom are missing."
    analysis = Analysis(tmp_path, trials, {"freezing": reason})
    assert (
        f"Not compared: freezing. {reason}" in analysis.section.findings
        and "is higher" not in analysis.text
    )
    texts = analysis.get_figure_texts()
    assert reason in texts["values"] and reason in texts["fingerprint"]
    assert "freezing" not in set(analysis.plan["endpoint"])


def test_terminal_immobility_is_named_in_the_finding_that_it_drives(tmp_path, rng):
    trials = stack_plates([build_plate("p", {"wt": 30, "hom": 30}, rng)])
    is_dead = np.isin(trials.index, [0, *range(30, 42)])
    trials["speed"] = np.tile(rng.normal(20, 2, 30), 2) * np.where(is_dead, 0.2, 1)
    trials["sleep"] = rng.normal(20, 1, 60) + 3 * (trials["group"] == "hom")
    analysis = Analysis(
        tmp_path, trials.assign(terminal_immobility=80.0 * is_dead), transform="log1p"
    )
    notes = analysis.tests.set_index("endpoint")["note"]
    assert "Terminal immobility" in notes["speed"] and not notes["sleep"]
    assert "For speed: Terminal immobility" in analysis.text
    alive = Analysis(tmp_path, trials.assign(terminal_immobility=0.0))
    assert alive.tests["endpoint"].tolist() == ["speed", "sleep"]


def test_a_log_scale_gives_a_ratio_and_a_log_axis_in_the_original_unit(tmp_path, rng):
    trials = stack_plates([build_plate("p", {"wt": 24, "hom": 24}, rng)])
    speeds = rng.lognormal(3, 0.5, 24)
    trials = trials.assign(speed=[*speeds, *2 * speeds], sleep=np.arange(48.0) % 24)
    analysis = Analysis(tmp_path, trials, transform="log")
    assert "speed is higher (ratio 2, 95% CI" in analysis.text
    assert any("a value is 0 or less" in x and x.endswith("sleep.") for x in analysis.section.notes)
    figure = dict(draw_figures(analysis.tables, analysis.columns, analysis.summary))["values"]
    scales = [(axes.get_yscale(), axes.get_ylabel()) for axes in figure.axes]
    assert scales == [("log", "mm"), ("linear", "mm")]


def test_the_plan_for_paired_shoals_counts_tanks_and_gains_from_the_pairing(tmp_path, rng):
    shoals = [
        build_plate(f"t{n}", {"before": 3}, rng).assign(speed=rng.normal(50, 10)) for n in range(60)
    ]
    after = [each.assign(group="after", recording=each["recording"] + "b") for each in shoals]
    trials = stack_plates(shoals + after).assign(vessel="tank")
    trials["speed"] += np.repeat(rng.normal(0, 1, 120), 3) + rng.normal(0, 0.1, 360)
    plan = Analysis(tmp_path, trials, differences={"speed": 0.7}).plan.iloc[0]
    means = trials.pivot_table("speed", "plate", "group")
    expected = TTestPower().solve_power(
        0.7 / (means["after"] - means["before"]).std(), alpha=0.05, power=0.8
    )
    assert plan["unit"] == "tank" and expected <= plan["units_per_group"] < expected + 3
    assert plan["batches_per_group"] > 50 * plan["units_per_group"]
