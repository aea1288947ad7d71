from danioflow.dose import outputs as dose_outputs


use rule endpoints_select as dose_select with:
    input:
        measures=lambda w: ENDPOINT_INPUTS.list_measure_paths("dose", w.name),
        provided=lambda w: ENDPOINT_INPUTS.list_provider_paths("dose", w.name),
        activity=get_selected_files("dose", ACTIVITY_PATH),
        tracks=get_selected_files("dose", TRACKS_PATH),
        infos=get_selected_files("dose", RECORDING_INFO_PATH),
    output:
        trials="results/dose/{name}/trials.parquet",
        columns="results/dose/{name}/columns.json",
        definitions="results/dose/{name}/definitions.csv",
        animals="results/dose/{name}/animals.csv",
        summary="results/dose/{name}/selection.json",
    log:
        "logs/dose/{name}/select.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.dose),
    params:
        selection=get_selection("dose"),
        providers=lambda w: to_json(ENDPOINT_INPUTS.list_providers("dose", w.name)),
        measure=lambda w: to_json(ENDPOINT_INPUTS.get_settings("dose", w.name)),
        code=describe_code("endpoints_select"),


rule dose_tests:
    input:
        **rules.dose_select.output,
    output:
        tests="results/dose/{name}/tests.csv",
        replicates="results/dose/{name}/replicates.csv",
        summary="results/dose/{name}/summary.json",
    log:
        "logs/dose/{name}/tests.log",
    group:
        "dose"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        settings=get_settings("dose"),
        code=describe_code("dose_tests"),
    script:
        "../scripts/dose_tests.py"


rule dose_curves:
    input:
        **rules.dose_tests.output,
        trials=rules.dose_select.output.trials,
    output:
        potency="results/dose/{name}/potency.csv",
        curves="results/dose/{name}/curves.csv",
    log:
        "logs/dose/{name}/curves.log",
    group:
        "dose"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        settings=get_settings("dose"),
        code=describe_code("dose_curves"),
    script:
        "../scripts/dose_curves.py"


rule dose_figures:
    input:
        **rules.dose_curves.output,
        summary=rules.dose_tests.output.summary,
    output:
        curves=declare_figure(dose_outputs.CURVES_FIGURE, "results/dose/{name}"),
        potency=declare_figure(dose_outputs.POTENCY_FIGURE, "results/dose/{name}"),
    log:
        "logs/dose/{name}/figures.log",
    group:
        "dose"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("dose_figures"),
    script:
        "../scripts/dose_figures.py"


rule dose:
    input:
        expand(
            [
                *rules.dose_select.output,
                *rules.dose_tests.output,
                *rules.dose_curves.output,
                *rules.dose_figures.output,
            ],
            name=CONFIG.dose,
        ),
