from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.collect import build_study_table, pivot_provided, select_endpoints
from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.contrasts import build_comparison_tables
from danioflow.endpoints.outputs import LABEL_COLUMNS
from danioflow.endpoints.phases import LIGHT, make_period
from danioflow.endpoints.power_analysis import plan_sample_sizes
from danioflow.endpoints.report import build_section
from danioflow.endpoints.rule_inputs import Provider
from danioflow.endpoints.settings import EndpointSettings
from danioflow.endpoints.table import build_definitions, build_table, list_names, stack_recordings
from danioflow.endpoints.units import Unit
from danioflow.endpoints.withholding import withhold_provided
from danioflow.io.store import write_json
from danioflow.study.analysis_spec import ProvidedEndpoint
from danioflow.study.model import Animal, Recording, Selection
from danioflow.tables import read_csv, write_csv


def make_plate(name, speeds, unit="mm", seconds=60, plate=None, **factors):
    """Return a recording, its info and its endpoints. The labels of each factor are cycled."""
    names = [f"A{n + 1}" for n in range(len(speeds))]
    animals = {
        well: Animal({key: labels[n % len(labels)] for key, labels in factors.items()})
        for n, well in enumerate(names)
    }
    speeds = np.array(speeds, float)
    measures = [
        (
            EndpointColumn("distance", "distance", Unit(unit, 0), "Path.", rate_endpoint="speed"),
            speeds * seconds,
        ),
        (EndpointColumn("speed", "speed", Unit(f"{unit}/s", 0), "Speed."), speeds),
    ]
    info = RecordingInfo("tracks", tuple(names), seconds)
    return Recording(name, plate or name, animals=animals), info, build_table(names, measures)


def make_arguments(plates, **columns):
    selection = Selection("endpoints.main", tuple(each[0] for each in plates), columns=columns)
    infos, measured = ({each[0].name: each[part] for each in plates} for part in (1, 2))
    return selection, infos, [measured]


def build_report(directory, plates, **columns):
    selected, settings = select_endpoints(*make_arguments(plates, **columns)), EndpointSettings()
    tables = build_comparison_tables(selected.values, selected.columns, settings)
    for name, table in tables.items():
        write_csv(table, directory / f"{name}.csv")
    stored = (
        read_csv(directory / f"{name}.csv", LABEL_COLUMNS) for name in ("groups", "comparisons")
    )
    write_csv(plan_sample_sizes(selected.values, *stored, settings), directory / "sample_size.csv")
    write_json(directory / "columns.json", selected.columns)
    write_csv(build_definitions(selected.columns), directory / "definitions.csv")
    write_csv(selected.animals, directory / "animals.csv")
    write_json(directory / "summary.json", selected.summary)
    return build_section(directory, settings)


def draw_speeds(count, seed=0):
    return np.random.default_rng(seed).normal(10, 1, count)


def test_different_units_get_a_column_each_and_are_never_pooled():
    plates = [make_plate("a", [1, 2]), make_plate("b", [30], "px")]
    table = build_study_table(*make_arguments(plates)).values
    assert table["distance_in_mm"].tolist()[:2] == [60, 120] and table["distance_in_px"][2] == 1800
    with pytest.raises(InputError, match="different units cannot be pooled"):
        select_endpoints(*make_arguments(plates))


def test_distances_over_unequal_times_are_not_compared():
    selected = select_endpoints(
        *make_arguments([make_plate("a", [1, 2]), make_plate("b", [3], seconds=90)])
    )
    assert list_names(selected.columns) == ["speed"]


def test_an_analysis_adds_its_columns_and_an_animal_without_data_is_counted():
    selection, infos, sources = make_arguments([make_plate("a", [1, 2, np.nan])])
    row = {"recording": "a", "animal": "A2", "endpoint": "fast", "value": 7.0}
    provider = Provider("states", "s", (ProvidedEndpoint("fast", "time fast"),))
    sources.append(pivot_provided(pd.DataFrame([row | {"unit": "%", "definition": "x"}]), provider))
    selected = select_endpoints(selection, infos, sources)
    np.testing.assert_equal(selected.values["states_s_fast"].to_numpy(), [np.nan, 7])
    assert selected.animals["left_out"].tolist() == ["", "", "no data in the time range"]


def test_a_difference_is_reported_with_a_sample_size(tmp_path):
    plates = [make_plate("a", draw_speeds(24) + [0, 3] * 12, genotype=["wt", "=1+1"])]
    section = build_report(tmp_path, plates, group="genotype")
    assert section.findings[0].startswith("Against wt, =1+1 differs in 2 of 2 tests: ")
    assert "distance is higher" in section.findings[0] and "as higher speed" in section.findings[0]
    assert "animals a group" in section.notes[-1]


def test_no_interval_reaches_below_zero_speed(tmp_path):
    section = build_report(tmp_path, [make_plate("a", [0, 0, 9])])
    assert "speed 3 mm/s, 95% CI 0 to 15.9" in section.findings[0]


def test_an_effect_that_depends_on_the_second_factor_is_reported(tmp_path):
    factors = {"genotype": ["wt", "hom"], "drug": ["dmso", "dmso", "ptz", "ptz"]}
    plates = [make_plate("a", draw_speeds(48) + [0, 0, 0, 4] * 12, **factors)]
    section = build_report(tmp_path, plates, group="genotype", second="drug")
    assert any("depends on drug (ptz against dmso)" in text for text in section.findings)
    assert any(text.startswith("Within drug ptz") for text in section.findings)


def test_the_same_larvae_on_two_days_are_compared_as_pairs_of_plates(tmp_path):
    days = [
        make_plate(
            f"p{plate}d{day}",
            5 * draw_speeds(12, plate) + 0.1 * draw_speeds(12, 10 * plate + day) + day,
            plate=f"p{plate}",
            dpf=[str(day)],
        )
        for plate in (1, 2, 3)
        for day in (4, 5)
    ]
    findings = build_report(tmp_path, days, group="dpf").findings
    assert "distance is higher" in findings[0]
    assert findings[-1] == "The reference is dpf 4, and the unit of replication is the plate."


def test_clutches_that_hold_one_group_are_the_unit_of_the_plan(tmp_path):
    plates = [
        make_plate(f"p{n}", draw_speeds(6, n), line=["ab"[n // 4]], clutch=[f"c{n // 2}"])
        for n in range(8)
    ]
    assert "clutches of 12 a group" in build_report(tmp_path, plates, group="line").notes[-1]


@pytest.mark.parametrize(
    ("speeds", "labels", "finding"),
    [
        ([2.0], ["wt"], "The means of 1 animal: distance 120 mm; speed 2 mm/s."),
        ([2.0, 3.0], ["wt", "hom"], "hom against wt cannot be tested. No p-value: a group has"),
        ([0.0] * 8, ["wt", "hom"], "hom against wt cannot be tested. No p-value: the animals"),
    ],
)
def test_untestable_data_are_reported_with_the_reason(tmp_path, speeds, labels, finding):
    section = build_report(tmp_path, [make_plate("a", speeds, genotype=labels)], group="genotype")
    assert section.findings[0].startswith(finding)


def test_a_screen_runs_to_its_figures_and_new_genotypes_rerun_no_measurement(write, danioflow):
    rng = np.random.default_rng(0)
    wells = [f"{row}{column}" for row in "AB" for column in range(1, 7)]
    resting = np.where(np.arange(120) < 60, 0.1, np.tile([[0.3], [0.7]], (6, 1)))
    minutes = (rng.random(resting.shape) > resting) * rng.uniform(1, 3, resting.shape)
    table = pd.DataFrame(minutes.T, 60 * np.arange(120), wells).rename_axis("start_s")
    sheet = "animal|genotype\n" + "\n".join(
        map("|".join, zip(wells, ["wt", "+/-"] * 6, strict=True))
    )
    write(
        {
            "config/config.yaml": """
                recordings: recordings.tsv
                animals: animals.tsv
                events: events.tsv
                endpoints:
                  main: {compare: genotype, differences: {sleep_dark: 5}}
            """,
            "recordings.tsv": "recording|path|arena\nbox|box.csv|plate24",
            "box.csv": table.reset_index()
            .melt("start_s", None, "animal", "activity")
            .to_csv(index=False),
            "animals.tsv": sheet,
            "events.tsv": "time_s|stimulus\n1:00:00|light_off",
        }
    )
    directory = Path("results/endpoints/main")
    danioflow(
        "run",
        f"{directory}/fingerprint.pdf",
        f"{directory}/sample_size.csv",
        "results/endpoints/animals.csv",
        "--cores",
        "1",
    )
    animals = read_csv("results/endpoints/animals.csv").set_index("animal")
    assert animals.loc[wells, "sleep_dark"].tolist() == (minutes[:, 60:] == 0).sum(axis=1).tolist()
    test = read_csv(directory / "comparisons.csv").set_index("endpoint").loc["sleep_dark"]
    assert (
        test["a"] == "+/-" and test["ci_low"] < 24 < test["ci_high"] and test["p_adjusted"] < 0.05
    )
    assert read_csv(directory / "sample_size.csv")["basis"][0] == "asked for"

    write({"animals.tsv": sheet.replace("+/-", "het")})
    planned = danioflow("run", "endpoints", "--dry-run")
    assert "endpoints_compare" in planned and "endpoints_measure" not in planned


def test_a_mean_of_zero_is_not_shown_as_its_rounding_error(tmp_path):
    assert "speed 0 mm/s" in build_report(tmp_path, [make_plate("a", [0.1, 0.2, -0.3])]).findings[0]


def test_a_single_period_is_not_repeated_when_recordings_measure_in_different_ways():
    def make_table(description, phases):
        columns = (EndpointColumn("bouts", "", Unit(""), description, phase) for phase in phases)
        return build_table(["A1"], ((column, np.ones(1)) for column in columns))

    light_1 = make_period(LIGHT, 1)
    recordings = {
        "a": make_table("In bins of 1 s.", [LIGHT, light_1]),
        "b": make_table("In bins of 0.5 s.", [LIGHT]),
        "c": make_table("Frame by frame.", [LIGHT, light_1]),
    }
    assert [column.phase for column in stack_recordings(recordings).columns] == [LIGHT] * 3


def test_provided_endpoints_are_withheld_if_the_tracks_of_one_group_are_mixed():
    selection, infos, sources = make_arguments([make_plate("a", [1, 2], line="xy")], group="line")
    rows = pd.DataFrame({"animal": ["A1", "A2"], "value": [1.0, 2.0], "is_mixed": [0.0, 1.0]})
    rows = rows.assign(recording="a", endpoint="fast", unit="%", definition="x")
    provided = pivot_provided(rows, Provider("states", "s", (ProvidedEndpoint("fast", "fast"),)))
    values, columns, *_ = select_endpoints(selection, infos, [*sources, provided])
    reasons = [column.withheld for column in withhold_provided(values, columns, provided)]
    assert reasons[:2] == ["", ""] and "identity swaps" in reasons[2]
