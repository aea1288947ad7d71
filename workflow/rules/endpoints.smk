from danioflow.endpoints.rule_inputs import (
    DEFAULT_SCOPE_NAME,
    MEASURES_PATTERN,
    RuleInputs,
)
from danioflow.study.model import Selection

ENDPOINT_INPUTS = RuleInputs(STUDY.selections, CONFIG, ANALYSES)


rule endpoints_measure:
    input:
        tracks=TRACKS_PATH,
        activity=ACTIVITY_PATH,
        info=RECORDING_INFO_PATH,
    output:
        measures=MEASURES_PATTERN,
    log:
        "logs/recordings/{recording}/endpoints_{scope}.log",
    wildcard_constraints:
        scope=build_constraint(ENDPOINT_INPUTS.scopes),
    group:
        "recording"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        recording=get_ungrouped_recording,
        scope=lambda wildcards: to_json(ENDPOINT_INPUTS.scopes[wildcards.scope]),
        code=describe_code("endpoints_measure"),
    script:
        "../scripts/endpoints_measure.py"


rule endpoints_table:
    input:
        measures=expand(
            MEASURES_PATTERN, scope=DEFAULT_SCOPE_NAME, recording=STUDY.entries
        ),
        provided=[provider.path for provider in ENDPOINT_INPUTS.providers],
        infos=expand(RECORDING_INFO_PATH, recording=STUDY.entries),
    output:
        animals="results/endpoints/animals.csv",
        definitions="results/endpoints/definitions.csv",
    log:
        "logs/endpoints/table.log",
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        study=lambda _: to_json(
            Selection("study", tuple(e.recording for e in STUDY.entries.values()))
        ),
        providers=to_json(ENDPOINT_INPUTS.providers),
        code=describe_code("endpoints_table"),
    script:
        "../scripts/endpoints_table.py"


rule endpoints_select:
    """One analysis's animals with their endpoints. Other sections can `use` it."""
    input:
        measures=lambda w: ENDPOINT_INPUTS.list_measure_paths("endpoints", w.name),
        provided=lambda w: ENDPOINT_INPUTS.list_provider_paths("endpoints", w.name),
        activity=get_selected_files("endpoints", ACTIVITY_PATH),
        tracks=get_selected_files("endpoints", TRACKS_PATH),
        infos=get_selected_files("endpoints", RECORDING_INFO_PATH),
    output:
        trials="results/endpoints/{name}/trials.parquet",
        columns="results/endpoints/{name}/columns.json",
        definitions="results/endpoints/{name}/definitions.csv",
        animals="results/endpoints/{name}/animals.csv",
        summary="results/endpoints/{name}/summary.json",
    log:
        "logs/endpoints/{name}/select.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.endpoints),
    group:
        "endpoints"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        selection=get_selection("endpoints"),
        providers=lambda w: to_json(ENDPOINT_INPUTS.list_providers("endpoints", w.name)),
        measure=lambda w: to_json(ENDPOINT_INPUTS.get_settings("endpoints", w.name)),
        code=describe_code("endpoints_select"),
    script:
        "../scripts/endpoints_select.py"


use rule overview_trace as endpoints_trace with:
    input:
        activity=get_selected_files("endpoints", ACTIVITY_PATH),
        tracks=get_selected_files("endpoints", TRACKS_PATH),
        infos=get_selected_files("endpoints", RECORDING_INFO_PATH),
    output:
        trace="results/endpoints/{name}/trace.csv",
        summary="results/endpoints/{name}/trace.json",
    log:
        "logs/endpoints/{name}/trace.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.endpoints),
    group:
        "endpoints"
    params:
        selection=get_selection("endpoints"),
        code=describe_code("activity_trace"),


use rule overview_figure as endpoints_trace_figure with:
    input:
        **rules.endpoints_trace.output,
    output:
        figure=declare_figure(ACTIVITY_TRACE, "results/endpoints/{name}"),
    log:
        "logs/endpoints/{name}/trace_figure.log",
    group:
        "endpoints"


include: "endpoint_comparisons.smk"
