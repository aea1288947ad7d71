import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from collections import defaultdict
from pathlib import Path

import pandas as pd
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.version import Version

from danioflow.core.fingerprint import list_dependencies
from danioflow.readers.api import read_activity
from danioflow.simulate.export import write_export

ROOT = Path(__file__).parents[2]
RULES = [
    rule
    for file in (ROOT / "workflow/rules").glob("*.smk")
    for rule in re.split(r"(?m)^(?=rule |use rule )", file.read_text("utf-8"))
    if rule.startswith("rule") and "    script:" in rule
]
CONDA_PREFIX = Path(os.environ.get("SNAKEMAKE_CONDA_PREFIX", ROOT / ".snakemake/conda"))
ENVIRONMENTS = sorted(file.stem for file in (ROOT / "envs").glob("*.yaml"))
DISTRIBUTIONS = {
    "charset_normalizer": "charset-normalizer",
    "cv2": "opencv-python-headless",
    "python_calamine": "python-calamine",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
ONLY_FOR_LME4 = {"pymer4", "polars", "rpy2"}


def list_imported_libraries():
    """By environment, all that its scripts can come to import."""
    libraries = defaultdict(set)
    for rule in RULES:
        script = ROOT / "workflow" / re.search(r"scripts/\w+\.py", rule)[0]
        names = set()
        for path in (path for path in list_dependencies(script) if path.suffix == ".py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Import):
                    names |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    names.add(node.module.partition(".")[0])
        names -= {"danioflow", *sys.stdlib_module_names}
        libraries[re.search(r"envs/(\w+)", rule)[1]] |= names - ONLY_FOR_LME4
        if script.stem == "response_fit":
            libraries["lme4"] |= names
    return libraries


def test_every_rule_has_a_log_an_environment_resources_and_its_scripts_fingerprint():
    assert len(RULES) > 30
    for rule in RULES:
        script = re.search(r"scripts/(\w+)\.py", rule)[1]
        for line in ("log:", "conda:", "resources:", f'code=describe_code("{script}"'):
            assert line in rule, rule


def read_pins(environment):
    """The version of each conda and pip package in envs/`environment`.yaml."""
    definition = yaml.safe_load((ROOT / f"envs/{environment}.yaml").read_text())
    assert definition["channels"] == ["conda-forge"]
    lines = [
        line
        for entry in definition["dependencies"]
        for line in (entry["pip"] if isinstance(entry, dict) else [entry])
    ]
    pins = [re.fullmatch(r"([\w.-]+) ?==?(\d+\.[\d.]+)", line) for line in lines]
    assert all(pins), lines
    versions = {pin[1].removesuffix("-base"): Version(pin[2]) for pin in pins}
    assert len(versions) == len(lines), "a package is pinned twice"
    return versions


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_an_environment_pins_all_that_its_scripts_import(environment):
    imported = {DISTRIBUTIONS.get(name, name) for name in list_imported_libraries()[environment]}
    assert imported <= read_pins(environment).keys()


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_every_pin_meets_the_projects_minimum(environment):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = map(
        Requirement, [f"python{project['requires-python']}", *project["dependencies"]]
    )
    pins = read_pins(environment)
    assert pins["python"] == Version((ROOT / ".python-version").read_text())
    unmet = {
        str(requirement): pins[requirement.name]
        for requirement in requirements
        if requirement.name in pins and pins[requirement.name] not in requirement.specifier
    }
    assert not unmet


def test_the_demo_has_a_reproducible_xlsx_export(tmp_path):
    assert pd.read_csv(ROOT / "config/recordings.tsv", sep="\t").path.str.endswith(".xlsx").any()
    table = pd.DataFrame({"animal": "A1", "start_s": [0, 2, 4], "activity": [0.1, 7.23, 0]})
    text, workbook = tmp_path / "export.tsv", tmp_path / "export.xlsx"
    write_export(table, text)
    write_export(table, workbook)
    pd.testing.assert_frame_equal(read_activity(workbook), read_activity(text), check_exact=True)
    with zipfile.ZipFile(workbook) as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
        assert set(re.findall(rb">(\d{4})-", archive.read("docProps/core.xml"))) == {b"2000"}


@pytest.fixture
def demo(tmp_path, danioflow):
    """The demo in the study directory, and its results from a local run on one core in `local`."""
    shutil.copytree(ROOT / "config", tmp_path / "config")
    shutil.copytree(ROOT / "resources", tmp_path / "resources")
    danioflow("run", "--cores", "1")
    shutil.rmtree(tmp_path / ".snakemake")
    return (tmp_path / "results").rename(tmp_path / "local")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("conda"), reason="needs conda")
def test_each_conda_environment_stands_alone_and_gives_the_same_tables(demo, danioflow, tmp_path):
    danioflow("run", "--sdm", "conda", "--conda-prefix", CONDA_PREFIX)
    for environment in list_imported_libraries().keys() - {"lme4"}:
        assert_imports_resolve(environment)
    assert_close(tmp_path / "results", demo)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("conda"), reason="needs conda")
def test_the_lme4_environment_gives_the_default_engines_estimates(small_study, danioflow):
    with Path("config/config.yaml").open("a") as config:
        config.write("  glmer: {compare: genotype, where: {recording: exported}, engine: lme4}\n")
    targets = [f"results/response/{name}/contrasts.csv" for name in ("glmer", "main")]
    danioflow("run", *targets, "--sdm", "conda", "--conda-prefix", CONDA_PREFIX)
    assert_imports_resolve("lme4")
    actual, expected = (pd.read_csv(target).estimate for target in targets)
    pd.testing.assert_series_equal(actual, expected, rtol=0, atol=1e-3)


def assert_imports_resolve(environment):
    """In isolated mode: a job has the host's sys.path appended, which hides a missing library."""
    text = (ROOT / f"envs/{environment}.yaml").read_text()
    built = next(file for file in CONDA_PREFIX.glob("*.yaml") if file.read_text() == text)
    # numpy first, as in the jobs: it loads conda's libstdc++, which R needs, whereas the pyarrow
    # wheel loads the system's.
    code = f"import numpy, {', '.join(sorted(list_imported_libraries()[environment]))}"
    command = ["conda", "run", "--prefix", built.with_suffix(""), "python", "-I", "-c", code]
    subprocess.run(command, check=True)


def assert_close(results, expected):
    """To the tolerance of docs/running.md."""
    for table in expected.rglob("*.csv"):
        name = table.relative_to(expected)
        libraries, expected_table = pd.read_csv(results / name), pd.read_csv(table)
        assert list(libraries) == list(expected_table)
        for key, column in expected_table.items():
            sizes = column.abs() if column.dtype.kind in "fi" else pd.Series([0.0])
            tolerance = 1e-5 * max([0, *sizes[sizes < float("inf")]])
            pd.testing.assert_series_equal(
                libraries[key],
                column,
                rtol=0,
                atol=tolerance,
                check_exact=False,
                obj=f"{name}: {key}",
            )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("slurmctld"), reason="needs Slurm")
def test_slurm_and_all_cores_give_the_same_files_as_one_core(demo, danioflow, digests, tmp_path):
    subprocess.run([ROOT / "tools/slurm_demo.sh"], cwd=tmp_path, check=True)
    assert digests(tmp_path / "results") == digests(demo)
    danioflow("run", "--forceall")
    assert digests(tmp_path / "results") == digests(demo)
