"""A result is current exactly if its inputs' content, its settings and its code are."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from danioflow import snakefile
from danioflow.core.plates import STANDARD_PLATES
from danioflow.io import checksums
from danioflow.tables import read_csv

ROOT = Path(__file__).parents[2]
WELLS = STANDARD_PLATES["plate6"].wells
FIRST, SECOND = (f"results/endpoints/{name}/comparisons.csv" for name in ("p1", "p2"))


def format_animals(genotypes):
    rows = (f"{plate}|{well}|{genotypes[well < 'B']}" for plate in ("p1", "p2") for well in WELLS)
    return "\n".join(["recording|animal|genotype", *rows])


@pytest.fixture
def study(write):
    """Two exports of one size. In row B of p1 activity is higher by 2, and in that of p2 by 4."""
    settings = "compare: genotype, reference: wt, endpoints: [activity]"
    write(
        {
            "config/config.yaml": f"""
                recordings: recordings.tsv
                animals: animals.tsv
                endpoints:
                  p1: {{{settings}, where: {{recording: p1}}}}
                  p2: {{{settings}, where: {{recording: p2}}}}
                """,
            "recordings.tsv": "recording|path|arena\np1|p1.csv|plate6\np2|p2.csv|plate6",
            "animals.tsv": format_animals(["hom", "wt"]),
        }
    )
    for name, effect in ("p1", 2), ("p2", 4):
        activity = np.repeat([1, 2, 3, 1 + effect, 2 + effect, 3 + effect], 20)
        table = {"animal": np.repeat(WELLS, 20), "start_s": [*range(20)] * 6, "activity": activity}
        pd.DataFrame(table).to_csv(f"{name}.csv", index=False)
        os.utime(f"{name}.csv", (1e9, 1e9))


def read_estimate(path):
    return read_csv(path)["estimate"].item()


def run_snakemake(*arguments, python=sys.executable, workflow=None, env=None):
    command = [python, "-m", "snakemake", *arguments, "-s", workflow or snakefile(), "-c1"]
    process = subprocess.run(command, capture_output=True, text=True, env=env)
    assert process.returncode == 0, process.stderr
    return process.stdout + process.stderr


def test_a_lost_snakemake_directory_hides_no_change(study, write, danioflow):
    danioflow("run", FIRST, SECOND)
    assert (read_estimate(FIRST), read_estimate(SECOND)) == pytest.approx((2, 4))
    shutil.rmtree(".snakemake")
    assert "Nothing to be done" in run_snakemake(FIRST, SECOND)

    write({"animals.tsv": format_animals(["wt", "hom"])})
    danioflow("run", FIRST)  # a partial run, after which Snakemake has some records again
    assert "endpoints_measure" not in run_snakemake(FIRST, SECOND)
    assert (read_estimate(FIRST), read_estimate(SECOND)) == pytest.approx((-2, -4))


def test_only_the_content_of_a_file_counts(study, danioflow):
    danioflow("run", FIRST)
    first_result = Path(FIRST).read_bytes()
    Path("p1.csv").rename("temporary")
    Path("p2.csv").rename("p1.csv")
    Path("temporary").rename("p2.csv")
    danioflow("run", FIRST)
    assert read_estimate(FIRST) == pytest.approx(4)

    Path(FIRST).write_bytes(first_result)  # as restored from an older backup
    danioflow("run", FIRST)
    assert read_estimate(FIRST) == pytest.approx(4)

    shutil.rmtree(".snakemake")
    for path in ["p1.csv", *Path("results/tracks").iterdir()]:
        Path(path).touch()
    assert "Nothing to be done" in danioflow("run", FIRST)


def test_a_cached_checksum_is_not_taken_for_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checksums, "_MIN_CACHED_AGE_NS", -1e18)
    for name in "ab":
        Path(name).write_bytes(name.encode() * 1_000_000)
        os.utime(name, (1e9, 1e9))
    expected = checksums.get_checksum("b")
    assert checksums.get_checksum("a") != expected
    Path("b").replace("a")
    assert checksums.get_checksum("a") == expected
    monkeypatch.setattr(checksums, "hash_file", None)
    assert checksums.get_checksum("a") == expected


def test_the_database_backend_rebuilds_nothing(study, danioflow):
    arguments = ["run", FIRST, "--persistence-backend", "db"]
    danioflow(*arguments)
    assert "Nothing to be done" in danioflow(*arguments)


def test_an_install_path_with_a_space_works_and_comments_rerun_nothing(study, tmp_path):
    installation = tmp_path / "My Projects"
    for name in ("src", "workflow", "envs"):
        shutil.copytree(ROOT / name, installation / name)
    (installation / "venv").symlink_to(sys.prefix)
    options = {
        "python": installation / "venv/bin/python",
        "workflow": installation / "workflow/Snakefile",
        "env": os.environ | {"PYTHONPATH": str(installation / "src")},
    }
    target = "results/activity/p1.parquet"
    run_snakemake(target, **options)
    module = installation / "src/danioflow/core/errors.py"
    module.write_text(module.read_text().replace('"""', '"""Edited. ', 1) + "# Edited.\n")
    with (installation / "workflow/scripts/import_export.py").open("a") as script:
        script.write("# Edited.\n")
    command = [options["python"], "-m", "snakemake", target, "-s", options["workflow"], "-c1"]
    assert (
        b"Nothing to be done"
        in subprocess.run(command, capture_output=True, env=options["env"]).stderr
    )

    with module.open("a") as file:
        file.write("EDITED = True\n")
    assert "Code has changed" in run_snakemake(target, "--dry-run", **options)
    command = [options["python"], Path(sys.executable).with_name("danioflow"), "run", target]
    process = subprocess.run(command, capture_output=True, text=True, env=options["env"])
    assert "1 of 1 steps" in process.stderr


def test_the_report_and_the_archive_name_the_versions_that_made_the_results(
    small_study, write, danioflow, tmp_path
):
    for name in ("scipy", "av"):
        write({f"old/{name}-0.1.dist-info/METADATA": f"Name: {name}\nVersion: 0.1\n"})
    paths = [str(tmp_path / "old"), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    fits = Path("results/response/main/fits.json")
    danioflow("run", "tracks", fits, env=env)
    fitted_ns = fits.stat().st_mtime_ns

    danioflow("archive", "study.zip")
    assert fits.stat().st_mtime_ns > fitted_ns
    report = Path("results/report.html").read_text()
    assert f"SciPy {version('scipy')}," in report
    assert "av 0.1," in report  # an upgrade of a library tracks nothing again
    archive = zipfile.ZipFile("study.zip")
    assert (
        f"scipy=={version('scipy')}\n" in archive.read("study/software/requirements.txt").decode()
    )
    versions = pd.read_csv(archive.open("study/software/versions.csv"), dtype=str, index_col=0)
    assert versions.loc[fits.as_posix(), "scipy"] == version("scipy")
    assert versions.loc["archive-data/recordings/filmed/tracks.parquet", "av"] == "0.1"
