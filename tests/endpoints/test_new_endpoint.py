"""The recipe of docs/architecture.md: an endpoint is one entry of ENDPOINT_DEFINITIONS."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import danioflow as package
from danioflow.tables import read_csv

DEFINITION = """
    EndpointDefinition(
        "time_fast",
        label="time swimming fast",
        unit=units.PERCENT_OF_TIME,
        description="Time at more than 20 {length_unit}/s.",
        inputs=(Sum(Steps, lambda steps: steps.speed > 20), Sum(Steps)),
        compute=compute_percent,
    ),
"""
WELLS = ["A1", "B2", "A3", "B1", "A2", "B3"]  # a checkerboard of the two genotypes
# The seconds at 30 mm/s, of 20 s of light and 20 s of dark. The rest is at 10 mm/s.
FAST_LIGHT_S, FAST_DARK_S = np.array([1, 2, 3, 1, 2, 3]), np.array([2, 3, 4, 12, 13, 14])


def simulate_tracks():
    second, tables = np.arange(400) // 10, []
    for well, light_s, dark_s in zip(WELLS, FAST_LIGHT_S, FAST_DARK_S, strict=True):
        is_fast = second % 20 < np.where(second < 20, light_s, dark_s)
        x = np.append(0, np.where(is_fast, 3, 1).cumsum())
        tables.append(pd.DataFrame({"animal": well, "frame": range(401), "x": x, "y": 0}))
    return pd.concat(tables)


def copy_package_with_definition(directory):
    """Copy the package and its workflow into `directory`, and return the copy's import path."""
    root = Path(package.__file__).parents[2]
    for name in ("src", "workflow", "envs"):
        shutil.copytree(root / name, directory / name)
    path, opening = directory / "src/danioflow/endpoints/definitions.py", "ENDPOINT_DEFINITIONS = ["
    path.write_text(path.read_text("utf-8").replace(opening, opening + DEFINITION), "utf-8")
    return str(directory / "src")


def test_one_definition_is_measured_compared_drawn_and_reported(write, danioflow, tmp_path_factory):
    import_path = copy_package_with_definition(tmp_path_factory.mktemp("package"))
    write(
        {
            "config/config.yaml": """
                recordings: recordings.tsv
                animals: animals.tsv
                events: events.tsv
                activity: {threshold: 0}
                endpoints:
                  main: {compare: genotype, reference: wt, endpoints: [time_fast]}
            """,
            "recordings.tsv": "recording|path|arena|fps|px_per_mm\nbox|box.csv|plate6|10|1",
            "box.csv": simulate_tracks().to_csv(index=False),
            "animals.tsv": "animal|genotype\nA1|wt\nB2|wt\nA3|wt\nB1|hom\nA2|hom\nB3|hom",
            "events.tsv": "time_s|stimulus\n20|light_off",
        }
    )
    danioflow("run", "--cores", "1", env=os.environ | {"PYTHONPATH": import_path})

    animals = read_csv("results/endpoints/animals.csv").set_index("animal").loc[WELLS]
    assert animals["time_fast"].tolist() == pytest.approx(2.5 * (FAST_LIGHT_S + FAST_DARK_S))
    assert animals["time_fast_light"].tolist() == pytest.approx(5 * FAST_LIGHT_S)
    assert animals["time_fast_dark"].tolist() == pytest.approx(5 * FAST_DARK_S)
    definitions = read_csv("results/endpoints/definitions.csv").set_index("column")
    assert definitions.loc["time_fast_dark", ["label", "unit", "definition"]].tolist() == [
        "time swimming fast in the dark",
        "% of time",
        "Time at more than 20 mm/s. In the dark.",
    ]
    tests = read_csv("results/endpoints/main/comparisons.csv").set_index("endpoint")
    assert tests["estimate"].to_dict() == pytest.approx(
        {"time_fast": 25, "time_fast_light": 0, "time_fast_dark": 50}, abs=1e-9
    )
    assert set(tests["value_unit"]) == {"% of time"}
    for figure in ("values", "fingerprint"):
        assert "ime swimming fast" in Path(f"results/endpoints/main/{figure}.svg").read_text(
            "utf-8"
        )
    report = Path("results/report.html").read_text("utf-8")
    assert "time swimming fast in the dark is higher (difference 50 % of time" in report
    assert "Time swimming fast (% of time): time at more than 20 mm/s." in report
