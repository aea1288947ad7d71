from pathlib import Path

import numpy as np

from danioflow.influence.simulate import (
    add_tracking_noise,
    simulate_fish_path,
    simulate_replica_path,
    to_table,
)
from danioflow.tables import read_csv

DIRECTORY = Path("results/influence/main")


def test_a_study_runs_from_tracks_to_the_report(write, danioflow):
    rng, replica = np.random.default_rng(0), simulate_replica_path(600, 5)
    paths = {"=robot": replica, "<b>x</b>": simulate_fish_path(600, 5, rng, replica, 2)}
    write(
        {
            "config/config.yaml": """
                recordings: recordings.tsv
                animals: animals.tsv
                influence:
                  main: {compare: dose, scale: expansion}
                """,
            "recordings.tsv": "recording|path|arena|dose\nt1|t1.csv|tank|0.10",
            "animals.tsv": "recording|animal|role\nt1|=robot|replica",
            "t1.csv": to_table(add_tracking_noise(paths, 5, rng)).to_csv(index=False),
        }
    )
    danioflow("run", "--cores", "1")

    links = read_csv(DIRECTORY / "trials.csv").set_index(["method", "source", "target"])
    assert len(links) == 4
    assert links.loc[("default", "=robot", "<b>x</b>"), "p"] < 0.01
    selected = read_csv(DIRECTORY / "expansion.csv").query("chosen")
    assert links.loc["paper"]["step_s"].tolist() == [selected["interval_s"].item()] * 2
    for figure in ("directions", "delays", "network", "trajectories", "series", "sweep"):
        assert {path.suffix for path in DIRECTORY.glob(f"{figure}.*")} == {
            ".csv",
            ".pdf",
            ".svg",
            ".png",
        }
    page = Path("results/report.html").read_text("utf-8")
    assert "From replica to fish, 1 of 1 links are significant" in page
    assert "<b>x</b>" not in page
