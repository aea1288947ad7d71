from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from danioflow import read_tracks
from danioflow.core.plates import STANDARD_PLATES
from danioflow.repertoire.constants import FEATURES
from danioflow.repertoire.report import build_section
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.repertoire.simulate import BEHAVIOURS, simulate_tracks
from danioflow.repertoire.simulated_study import prepare_plate, run_default_method
from danioflow.tables import read_csv

WELLS, RESULTS = STANDARD_PLATES["plate24"].wells, Path("results/repertoire/main")
CONFIG = """
recordings: recordings.tsv
animals: animals.tsv
repertoire:
  main: {compare: drug, reference: none, names: {2: '%s'}}
"""


def test_a_study_runs_from_tracks_to_findings_and_renaming_a_cluster_refits_nothing(
    write, danioflow
):
    rng = np.random.default_rng(0)
    behaviours = [None, BEHAVIOURS["slow scoot"], BEHAVIOURS["burst swim"]]
    probabilities = [(0.2, 0.7, 0.1), (0.2, 0.1, 0.7)]
    plans = {
        well: [behaviours[choice] for choice in rng.choice(3, 8, p=probabilities[index % 2])]
        for index, well in enumerate(WELLS)
    }
    tracks = simulate_tracks(plans, rng).rename(columns={"x": "x_mm", "y": "y_mm"})
    drugs = "".join(f"\n{well}|{('none', '0.10')[index % 2]}" for index, well in enumerate(WELLS))
    write(
        {
            "config/config.yaml": CONFIG % "=dart",
            "recordings.tsv": "recording|path|arena\n007|tracks.csv|plate24",
            "animals.tsv": "animal|drug" + drugs,
            "tracks.csv": tracks.to_csv(index=False),
        }
    )
    danioflow("run", "repertoire", "--cores", "1")
    features, labels = (read_csv(RESULTS / f"{n}.csv", ["cluster"]) for n in ("features", "labels"))
    assert list(features) == ["recording", "animal", "start_s", *FEATURES]
    pd.testing.assert_frame_equal(features.iloc[:, :3], labels.iloc[:, :3])
    assert set(labels["cluster"]) == {"1", "=dart"}
    assert len(read_csv(RESULTS / "validation.csv")) == 49 * 7
    assert list(read_csv(RESULTS / "ranking.csv")["method"]) == ["default", *["paper"] * 3]
    findings = " ".join(build_section(RESULTS, RepertoireSettings()).findings)
    assert "2 clusters are separated, and stable" in findings
    assert "drug 0.10 spends less time in cluster 1" in findings
    assert "more time in =dart" in findings

    write({"config/config.yaml": CONFIG % "dart"})
    plan = danioflow("run", "repertoire", "--dry-run")
    assert "repertoire_labels" in plan
    for rule in ("features", "clusterers", "validation", "default", "ranks"):
        assert f"repertoire_{rule}" not in plan

    write({"config/config.yaml": CONFIG % "dart" + "  other: {saved: missing.json}"})
    error = danioflow("run", "repertoire", "--dry-run", fails=True)
    assert "repertoire.other.saved: there is no file missing.json" in error


def test_moving_windows_of_real_larvae_match_their_extent_and_are_rarely_outliers(shared):
    tracks = read_tracks(shared / "data/drtracker/tidy_derived.csv", fps=25)
    tracks[["x", "y"]] /= 5.4
    prepared = prepare_plate(tracks.astype({"animal": str}))
    assert prepared.summary.radius == pytest.approx(7.8, rel=0.03)
    assert sum(prepared.summary.windows.values()) == 24 * 23
    positions = tracks.groupby(["animal", tracks["time_s"] // 5.2], observed=True)[["x", "y"]]
    extent = np.hypot(*(positions.max() - positions.min()).to_numpy().T)
    assert np.sum(extent > 1.5) <= prepared.summary.windows["moving"] <= np.sum(extent > 0.4)
    assert (run_default_method(prepared)[0]["cluster"] == "outlier").mean() < 0.05
