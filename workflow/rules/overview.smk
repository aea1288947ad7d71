# Activity over time. A study with no analysis shows it, and analyses reuse these rules.

from danioflow.report.specs import ACTIVITY_TRACE


rule overview_trace:
    input:
        activity=expand(ACTIVITY_PATH, recording=STUDY.entries),
        tracks=expand(TRACKS_PATH, recording=STUDY.entries),
        infos=expand(RECORDING_INFO_PATH, recording=STUDY.entries),
    output:
        trace="results/overview/trace.csv",
        summary="results/overview/trace.json",
    log:
        "logs/overview/trace.log",
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        selection=get_study_selection,
        code=describe_code("activity_trace"),
    script:
        "../scripts/activity_trace.py"


rule overview_figure:
    input:
        **rules.overview_trace.output,
    output:
        figure=declare_figure(ACTIVITY_TRACE, "results/overview"),
    log:
        "logs/overview/figure.log",
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("trace_figure"),
    script:
        "../scripts/trace_figure.py"
