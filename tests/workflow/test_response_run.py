import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import danioflow as package
from danioflow.core.plates import STANDARD_PLATES
from danioflow.response.simulate import draw_activity
from danioflow.tables import read_csv

WELLS = STANDARD_PLATES["plate24"].wells
FIGURE = "results/response/main/response.pdf"
CONFIG = """
recordings: recordings.tsv
animals: animals.tsv
events: events.tsv
response:
  main: {compare: genotype}
"""


def format_animals(first="wt", remark=""):
    labels = [first, *["wt"] * 11, *["0.10"] * 12]
    return "animal|genotype|remark\n" + "\n".join(
        f"{well}|{label}|{remark}" for well, label in zip(WELLS, labels, strict=True)
    )


@pytest.fixture
def study(write):
    odds = np.repeat([-2.0, 1.0], 12)[:, None] * np.ones(50)
    activity = pd.DataFrame(draw_activity(odds, np.random.default_rng(0)).T, columns=WELLS)
    table = (
        activity.rename_axis("start_s").reset_index().melt("start_s", None, "animal", "activity")
    )
    write(
        {
            "config/config.yaml": CONFIG,
            "recordings.tsv": "recording|path|arena\nété 1|my data/{é} $x.csv|plate24",
            "my data/{é} $x.csv": table.to_csv(index=False),
            "animals.tsv": format_animals(),
            "events.tsv": "time_s|stimulus\n10|light_off",
        }
    )
    return table


def list_rewritten_files(danioflow, *arguments, **options):
    """The result files that a run writes. Those of the analysis go by their name alone."""

    def get_mtimes():
        return {
            path: path.stat().st_mtime_ns
            for path in Path("results").rglob("*.*")
            if "provenance" not in path.parts
        }

    before = get_mtimes()
    danioflow("run", *arguments, **options)
    written = (path.as_posix() for path, mtime in get_mtimes().items() if before.get(path) != mtime)
    return {path.removeprefix("results/").removeprefix("response/main/") for path in written}


def test_a_study_builds_only_what_is_asked_for_and_what_changed(study, write, danioflow):
    first = list_rewritten_files(danioflow, FIGURE)
    assert {
        "activity/été 1.parquet",
        "fits.json",
        "response.pdf",
        "response.svg",
        "response.csv",
    } <= first
    assert first.isdisjoint({"contrasts.csv", "report.html", "trace.csv"})

    assert list_rewritten_files(danioflow).isdisjoint(first)
    contrast = read_csv("results/response/main/contrasts.csv").query("method == 'default'").iloc[0]
    assert (contrast["a"], contrast["b"], contrast["term"]) == ("0.10", "wt", "level")
    assert contrast["ci_low"] < 3 < contrast["ci_high"]
    assert "genotype 0.10 is more likely to move" in Path("results/report.html").read_text()
    assert list_rewritten_files(danioflow) == set()

    write({"animals.tsv": format_animals(remark="thin")})
    assert list_rewritten_files(danioflow, FIGURE) == set()

    write({"animals.tsv": format_animals(first="0.10")})
    changed = list_rewritten_files(danioflow, FIGURE)
    assert "fits.json" in changed
    assert "activity/été 1.parquet" not in changed

    # An export replaced by an older file, as a copy from a backup is.
    study[study["start_s"] < 45].to_csv("my data/{é} $x.csv", index=False)
    os.utime("my data/{é} $x.csv", (1e9, 1e9))
    assert "activity/été 1.parquet" in list_rewritten_files(danioflow, "activity")


def test_editing_the_package_reruns_the_rules_that_reach_the_edit(study, danioflow, tmp_path):
    root = Path(package.__file__).parents[2]
    for directory in ("src", "workflow", "envs"):
        shutil.copytree(root / directory, tmp_path / "copy" / directory)
    env = os.environ | {"PYTHONPATH": str(tmp_path / "copy/src")}
    danioflow("run", FIGURE, env=env)
    with (tmp_path / "copy/src/danioflow/stats/laplace.py").open("a") as file:
        file.write("EDITED = True\n")
    assert list_rewritten_files(danioflow, FIGURE, env=env) == {
        "fits.json",
        *(f"response.{suffix}" for suffix in ("csv", "pdf", "svg", "png")),
    }


def test_a_mistyped_target_is_named(study, danioflow):
    target = "results/response/mian/response.pdf"
    assert f"'{target}' is not a result of this study" in danioflow("run", target, fails=True)


def test_an_input_error_stops_the_run_before_any_job(study, write, danioflow):
    write({"animals.tsv": format_animals() + "\nI3|wt"})
    assert "animals.tsv, row 26: well I3 is not on a 24-well plate" in danioflow("run", fails=True)
    assert not Path("results").exists()


def test_the_real_video_goes_to_a_response_figure(write, danioflow, shared):
    video = shared / "data/marigold/visuomotor-response-movie.mov"
    write(
        {
            "config/config.yaml": "recordings: r.tsv\nresponse: {main: {}}",
            "r.tsv": f"recording|path|arena\nvmr|{video}|4x4",
        }
    )
    danioflow("run", FIGURE)
    activity = pd.read_parquet("results/activity/vmr.parquet")
    assert activity.groupby("animal")["activity"].max()["C4"] == 0
    assert (activity.query("start_s == 10")["activity"] > 0).mean() < 0.75
    curves = read_csv("results/response/main/response.csv")
    assert (len(curves), set(curves["animals"])) == (10, {16})


def test_knockouts_respond_far_less_to_mustard_oil(write, danioflow, shared):
    directory = shared / "data/f0knockout"
    wells = pd.read_csv(directory / "070220_07genotype.txt", sep="\t", skiprows=1).stack().dropna()
    names = [STANDARD_PLATES["plate96"].wells[int(number) - 1] for number in sorted(wells)]
    matrix = pd.read_csv(directory / "070220_07_deltapxsqsec.csv", names=names)
    table = matrix.rename_axis("start_s").reset_index().melt("start_s", None, "animal", "activity")
    settings = "{compare: genotype, from_s: 1281, to_s: 1462}"
    write(
        {
            "config/config.yaml": f"recordings: r.tsv\nresponse: {{oil: {settings}}}",
            "r.tsv": "recording|path|arena|plate_map\n"
            f"oil|oil.csv|plate96|{directory}/070220_07genotype.txt",
            "oil.csv": table.to_csv(index=False),
        }
    )
    danioflow("run", "results/response/oil/contrasts.csv")
    proportions = read_csv("results/response/oil/groups.csv").query("term == 'share'")
    assert dict(zip(proportions["group"], proportions["estimate"].round(3), strict=True)) == {
        "scr": 0.825,
        "trpa1b": 0.188,
    }
    level = read_csv("results/response/oil/contrasts.csv").iloc[0]
    assert (level["a"], level["b"]) == ("trpa1b", "scr")
    assert level["odds_ratio"] < 0.05 and level["p_adjusted"] < 0.05
    assert "row and column effects" in level["design"]  # each group fills columns of the plate
