import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent


def install_package(requirement, directory):
    """Only danioflow itself, built as a wheel, and with new dates."""
    uv = pytest.importorskip("uv").find_uv_bin()
    options = ["--quiet", "--no-deps", "--reinstall", "--link-mode=copy", "--target", directory]
    subprocess.run(
        [uv, "pip", "install", "--python", sys.executable, *options, requirement], check=True
    )
    for file in directory.rglob("*"):
        file.touch()
    return os.environ | {"PYTHONPATH": str(directory)}


def test_an_installed_package_runs_a_study_and_a_new_copy_tracks_nothing(
    small_study, danioflow, tmp_path_factory
):
    directory = tmp_path_factory.mktemp("installed")
    env = install_package(ROOT, directory)
    assert str(directory / "danioflow/bundled") in danioflow(
        "run", "activity", "--verbose", env=env
    )
    env = install_package(ROOT, tmp_path_factory.mktemp("again"))
    assert "Nothing to be done" in danioflow("run", "activity", env=env)


@pytest.mark.slow
def test_the_package_installs_from_a_git_url(small_study, danioflow, tmp_path_factory):
    env = install_package(f"git+{ROOT.as_uri()}", tmp_path_factory.mktemp("installed"))
    assert "The report is" in danioflow("run", env=env)


def test_another_workflow_imports_this_one_as_a_module(small_study, write):
    manual, config = (ROOT / "docs/running.md").read_text("utf-8"), Path("config/config.yaml")
    config.write_text("its_own: 1\nzebrafish:\n" + textwrap.indent(config.read_text(), "  "))
    write({"Snakefile": manual.split("```python\n")[1].partition("```")[0]})
    subprocess.run([BIN / "snakemake", "--cores", "1"], check=True, capture_output=True)
    assert "default,ko,wt,level" in Path("summary.csv").read_text()
