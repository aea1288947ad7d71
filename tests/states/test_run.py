import json

import numpy as np
import pandas as pd

from danioflow.simulate.demo_states import SEDATED
from danioflow.states.simulate import STICKLEBACK, build_shoal_tracks, simulate_shoal
from danioflow.tables import read_csv

CONFIG = """
recordings: recordings.tsv
animals: animals.tsv
states:
  main: {compare: drug, reference: 'off', permutations: 20, refits: 5}
"""


def test_the_workflow_analyses_a_shoal_from_tracks_to_the_report(write, danioflow, tmp_path):
    rng = np.random.default_rng(0)
    positions = np.hstack(
        [simulate_shoal(truth, 200, 4, rng)[0] for truth in (STICKLEBACK[3], SEDATED)]
    )
    positions[:, 4:] += 1000
    drugs = ["off"] * 4 + ["=1+1 $\\x$"] * 4
    write(
        {
            "config/config.yaml": CONFIG,
            "recordings.tsv": "recording|path|arena\ntank|tank.csv|tank",
            "tank.csv": build_shoal_tracks(positions).to_csv(index=False),
            "animals.tsv": "animal|drug\n"
            + "\n".join(f"fish{n}|{drug}" for n, drug in enumerate(drugs, 1)),
        }
    )
    danioflow("run")
    directory = tmp_path / "results/states/main"
    assert read_csv(directory / "models.csv")["aic"].is_monotonic_decreasing
    assert list(read_csv(directory / "tests.csv")["method"]) == ["default", "paper"]
    slow = read_csv(directory / "contrasts.csv").query("endpoint == 'share_slow'").iloc[0]
    assert (slow["a"], slow["b"], slow["unit"]) == (drugs[-1], "off", "animal")
    assert (
        slow["ci_low"]
        < SEDATED.stationary_distribution[1] - STICKLEBACK[3].stationary_distribution[1]
        < slow["ci_high"]
    )
    dropped = json.loads((directory / "summary.json").read_text("utf-8"))["swap_fraction"]
    assert 0 < dropped < 0.1
    assert len(pd.read_parquet(directory / "states.parquet")) == round(1600 * (1 - dropped))
    assert len(figures := list(directory.glob("*.png"))) == 8
    assert all(figure.with_suffix(".csv").exists() for figure in figures)
    page = (tmp_path / "results/report.html").read_text("utf-8")
    assert "spends more of its time in the slow state" in page
    assert page.count(f"{dropped:.1%} of the steps") >= 2  # in the notes and the methods
    assert "At 0.5 s: Not checked" in page
