from danioflow.io.paths import REPORT_PATH


rule report:
    input:
        [getattr(rules, analysis).input for analysis in ANALYSES],
        rules.quality.input,
        # A study with no analysis yet still shows its activity.
        [] if STUDY.selections else rules.overview_figure.output,
        infos=expand(RECORDING_INFO_PATH, recording=STUDY.entries),
    output:
        page=report(
            REPORT_PATH,
            caption="../report/report.rst",
            category="Findings",
            labels={"file": "the report"},
        ),
        workbook=report(
            "results/tables.xlsx",
            caption="../report/tables.rst",
            category="Findings",
            labels={"file": "the tables"},
        ),
        animals="results/qc/animals.csv",
    log:
        "logs/report.log",
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        config=to_json(CONFIG),
        code=describe_code("report"),
    script:
        "../scripts/report.py"
