from danioflow.quality import outputs as quality_outputs
from danioflow.config.grouping import select_group_columns


rule quality_checks:
    input:
        tracks=TRACKS_PATH,
        activity=ACTIVITY_PATH,
        info=RECORDING_INFO_PATH,
    output:
        animals="results/qc/{recording}/checks.csv",
        timeline="results/qc/{recording}/timeline.csv",
        light="results/qc/{recording}/light.csv",
    log:
        "logs/recordings/{recording}/checks.log",
    group:
        "recording"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        recording=get_ungrouped_recording,
        code=describe_code("quality_checks"),
    script:
        "../scripts/quality_checks.py"


rule quality_figure:
    input:
        **rules.quality_checks.output,
        info=RECORDING_INFO_PATH,
    output:
        figure=declare_figure(quality_outputs.CHECKS_FIGURE, "results/qc/{recording}"),
    log:
        "logs/recordings/{recording}/checks_figure.log",
    group:
        "recording"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        recording=get_ungrouped_recording,
        code=describe_code("quality_figure"),
    script:
        "../scripts/quality_figure.py"


rule trajectories_figure:
    input:
        tracks=TRACKS_PATH,
        info=RECORDING_INFO_PATH,
    output:
        figure=declare_figure(
            quality_outputs.TRAJECTORIES_FIGURE, "results/qc/{recording}"
        ),
        data="results/qc/{recording}/trajectories.csv",
    log:
        "logs/recordings/{recording}/trajectories.log",
    group:
        "recording"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("trajectories_figure"),
    script:
        "../scripts/trajectories_figure.py"


rule overlay_clip:
    input:
        video=get_recording_files,
        tracks=TRACKS_PATH,
        info=RECORDING_INFO_PATH,
    output:
        clip="results/qc/{recording}/overlay{start}.mp4",
    log:
        "logs/recordings/{recording}/overlay{start}.log",
    wildcard_constraints:
        recording=build_constraint(VIDEOS),
        start=r"(_\d+s)?",
    conda:
        "../../envs/recordings.yaml"
    resources:
        **VIDEO_JOB,
    params:
        source=get_source,
        code=describe_code("overlay_clip"),
    script:
        "../scripts/overlay_clip.py"


rule quality_study:
    input:
        animals=expand(rules.quality_checks.output.animals, recording=STUDY.entries),
        lights=expand(rules.quality_checks.output.light, recording=STUDY.entries),
        infos=expand(RECORDING_INFO_PATH, recording=STUDY.entries),
    output:
        animals="results/qc/checks.csv",
        recordings="results/qc/recordings.csv",
        lights="results/qc/lights.csv",
        metadata="results/recordings.csv",
    log:
        "logs/qc/study.log",
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        study=lambda wildcards: to_json(select_group_columns(STUDY)),
        code=describe_code("quality_study"),
    script:
        "../scripts/quality_study.py"


rule quality_study_figure:
    input:
        recordings=rules.quality_study.output.recordings,
    output:
        figure=declare_figure(quality_outputs.RECORDINGS_FIGURE, "results/qc"),
    log:
        "logs/qc/figure.log",
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("quality_study_figure"),
    script:
        "../scripts/quality_study_figure.py"


rule quality_pages:
    """Its inputs are few, since Snakemake records each of them once for every output."""
    input:
        **rules.quality_study.output,
    output:
        expand("results/qc/{recording}.html", recording=STUDY.entries),
    log:
        "logs/qc/pages.log",
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        simulated=CONFIG.simulated,
        code=describe_code("quality_pages"),
    script:
        "../scripts/quality_pages.py"


rule quality:
    input:
        rules.quality_study.output,
        rules.quality_study_figure.output,
        expand(rules.quality_figure.output.figure, recording=STUDY.entries),
        expand(rules.trajectories_figure.output.figure, recording=STUDY.entries),
        rules.quality_pages.output,
        rules.quality_study.input.lights,


rule overlays:
    input:
        expand(rules.overlay_clip.output.clip, recording=VIDEOS, start=""),
