"""The recipe for an analysis in docs/architecture.md, and Snakemake with changed internals."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
NEW_ANALYSIS = {
    "src/danioflow/census/__init__.py": "",
    "src/danioflow/census/spec.py": """
        from danioflow.stats.settings import AnalysisSettings
        from danioflow.study.analysis_spec import AnalysisSpec

        SPEC = AnalysisSpec(AnalysisSettings, "Counts of animals.")
        """,
    "src/danioflow/census/report.py": """
        from danioflow.report.model import Section
        from danioflow.tables import read_csv

        def build_section(directory, settings):
            count = len(read_csv(directory / "animals.csv"))
            return Section("Census", [f"{count} animals by {settings.compare}."])
        """,
    "workflow/scripts/census.py": """
        from danioflow.runner.job import run_job
        from danioflow.study.model import Selection
        from danioflow.study.selection import select_animals
        from danioflow.tables import write_csv

        with run_job(snakemake) as job:
            selected = select_animals(job.decode_param("selection", Selection), job.read_metadata())
            write_csv(selected.animals, job.output.animals)
        """,
    "workflow/rules/census.smk": """
        rule census_animals:
            input:
                infos=get_selected_files("census", RECORDING_INFO_PATH),
            output:
                animals="results/census/{name}/animals.csv",
            log:
                "logs/census/{name}.log",
            params:
                selection=get_selection("census"),
                code=describe_code("census"),
            script:
                "../scripts/census.py"

        rule census:
            input:
                expand(rules.census_animals.output, name=CONFIG.census),
        """,
}


def test_an_analysis_takes_a_package_a_rule_file_and_a_line(
    small_study, write, danioflow, tmp_path
):
    for name in ("src", "workflow", "envs"):
        shutil.copytree(ROOT / name, tmp_path / "checkout" / name)
    write({f"checkout/{path}": text for path, text in NEW_ANALYSIS.items()})
    registry = Path("checkout/src/danioflow/config/registry.py")
    registry.write_text(registry.read_text().replace('"dose",\n', '"dose",\n    "census",\n'))
    write(
        {
            "config/config.yaml": """
                recordings: recordings.tsv
                animals: animals.tsv
                census: {main: {compare: genotype}}
                """,
            "recordings.tsv": "recording|path|arena\nexported|data/exported.csv|plate24",
        }
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path / "checkout/src")}
    assert "census.main: wt (n = 12), ko (n = 12)" in danioflow("check", env=env)
    danioflow("run", env=env)
    assert "24 animals by genotype." in Path("results/report.html").read_text()


def test_the_workflow_runs_if_snakemakes_private_methods_are_renamed(
    small_study, danioflow, tmp_path
):
    import snakemake

    package = tmp_path / "libraries/snakemake"
    shutil.copytree(Path(snakemake.__file__).parent, package)
    private_names = ["update_needrun", "output_mintime", "execute_script", "_execute_cmd"]
    for path in package.rglob("*.py"):
        source = original = path.read_text("utf-8")
        for name in private_names:
            source = source.replace(name, f"{name}_renamed")
        if source != original:
            path.write_text(source, "utf-8")
    paths = [str(package.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    output = danioflow("run", "results/activity/exported.parquet", env=env)
    assert "Snakemake's own records decide what runs" in output
    assert "1 of 1 steps finished" in output
