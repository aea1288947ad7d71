from danioflow.endpoints import outputs as endpoints_outputs


rule endpoints_compare:
    input:
        trials=rules.endpoints_select.output.trials,
        columns=rules.endpoints_select.output.columns,
    output:
        comparisons_table="results/endpoints/{name}/comparisons.csv",
        fingerprint_table="results/endpoints/{name}/fingerprint.csv",
        groups_table="results/endpoints/{name}/groups.csv",
        values_table="results/endpoints/{name}/values.csv",
        factorial_table="results/endpoints/{name}/factorial.csv",
        replicates_table="results/endpoints/{name}/replicates.csv",
        outliers_table="results/endpoints/{name}/outliers.csv",
    log:
        "logs/endpoints/{name}/compare.log",
    group:
        "endpoints"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        settings=get_settings("endpoints"),
        code=describe_code("endpoints_compare"),
    script:
        "../scripts/endpoints_compare.py"


rule endpoints_sample_size:
    input:
        trials=rules.endpoints_select.output.trials,
        groups=rules.endpoints_compare.output.groups_table,
        comparisons=rules.endpoints_compare.output.comparisons_table,
    output:
        plan="results/endpoints/{name}/sample_size.csv",
    log:
        "logs/endpoints/{name}/sample_size.log",
    group:
        "endpoints"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        settings=get_settings("endpoints"),
        code=describe_code("endpoints_sample_size"),
    script:
        "../scripts/endpoints_sample_size.py"


rule endpoints_figures:
    input:
        fingerprint_table=rules.endpoints_compare.output.fingerprint_table,
        values_table=rules.endpoints_compare.output.values_table,
        groups_table=rules.endpoints_compare.output.groups_table,
        outliers_table=rules.endpoints_compare.output.outliers_table,
        replicates_table=rules.endpoints_compare.output.replicates_table,
        columns=rules.endpoints_select.output.columns,
        summary=rules.endpoints_select.output.summary,
    output:
        fingerprint_figure=declare_figure(
            endpoints_outputs.FINGERPRINT_FIGURE, "results/endpoints/{name}"
        ),
        values_figure=declare_figure(
            endpoints_outputs.VALUES_FIGURE, "results/endpoints/{name}"
        ),
        replicates_figure=declare_figure(
            endpoints_outputs.REPLICATES_FIGURE, "results/endpoints/{name}"
        ),
    log:
        "logs/endpoints/{name}/figures.log",
    group:
        "endpoints"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("endpoints_figures"),
    script:
        "../scripts/endpoints_figures.py"


rule endpoints:
    input:
        rules.endpoints_table.output,
        expand(
            [
                *rules.endpoints_select.output,
                *rules.endpoints_compare.output,
                *rules.endpoints_sample_size.output,
                *rules.endpoints_figures.output,
                *rules.endpoints_trace_figure.output,
            ],
            name=CONFIG.endpoints,
        ),
