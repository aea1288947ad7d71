from danioflow.response import outputs as response_outputs


rule response_windows:
    input:
        activity=get_selected_files("response", ACTIVITY_PATH),
        tracks=get_selected_files("response", TRACKS_PATH),
        infos=get_selected_files("response", RECORDING_INFO_PATH),
    output:
        windows="results/response/{name}/windows.parquet",
        animals="results/response/{name}/animals.csv",
        summary="results/response/{name}/summary.json",
        endpoints="results/response/{name}/endpoints.csv",
    log:
        "logs/response/{name}/windows.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.response),
    group:
        "response"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        selection=get_selection("response"),
        settings=get_settings("response"),
        code=describe_code("response_windows"),
    script:
        "../scripts/response_windows.py"


rule response_fit:
    input:
        windows=rules.response_windows.output.windows,
    output:
        fits="results/response/{name}/fits.json",
    log:
        "logs/response/{name}/fit.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.response.keys() - LME4),
    group:
        "response"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        settings=get_settings("response"),
        code=describe_code("response_fit"),
    script:
        "../scripts/response_fit.py"


use rule response_fit as response_fit_lme4 with:
    wildcard_constraints:
        name=build_constraint(LME4),
    conda:
        "../../envs/lme4.yaml"


rule response_contrasts:
    input:
        windows=rules.response_windows.output.windows,
        fits="results/response/{name}/fits.json",
    output:
        contrasts="results/response/{name}/contrasts.csv",
        interactions="results/response/{name}/interactions.csv",
        factorial="results/response/{name}/factorial.csv",
        replicates="results/response/{name}/replicates.csv",
        groups="results/response/{name}/groups.csv",
        amounts="results/response/{name}/amounts.csv",
    log:
        "logs/response/{name}/contrasts.log",
    group:
        "response"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        settings=get_settings("response"),
        code=describe_code("response_contrasts"),
    script:
        "../scripts/response_contrasts.py"


rule response_multivariate:
    input:
        windows=rules.response_windows.output.windows,
        summary=rules.response_windows.output.summary,
    output:
        hotelling="results/response/{name}/hotelling.csv",
        manova="results/response/{name}/manova.csv",
    log:
        "logs/response/{name}/multivariate.log",
    group:
        "response"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("response_multivariate"),
    script:
        "../scripts/response_multivariate.py"


rule response_curves:
    input:
        windows=rules.response_windows.output.windows,
        fits="results/response/{name}/fits.json",
    output:
        curves="results/response/{name}/response.csv",
    log:
        "logs/response/{name}/curves.log",
    group:
        "response"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        settings=get_settings("response"),
        code=describe_code("response_curves"),
    script:
        "../scripts/response_curves.py"


rule response_figure:
    input:
        curves=rules.response_curves.output.curves,
        summary=rules.response_windows.output.summary,
    output:
        figure=declare_figure(
            response_outputs.RESPONSE_FIGURE, "results/response/{name}"
        ),
    log:
        "logs/response/{name}/figure.log",
    group:
        "response"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("response_figure"),
    script:
        "../scripts/response_figure.py"


rule response_effect_figures:
    input:
        contrasts=rules.response_contrasts.output.contrasts,
        interactions=rules.response_contrasts.output.interactions,
        groups=rules.response_contrasts.output.groups,
        amounts=rules.response_contrasts.output.amounts,
        summary=rules.response_windows.output.summary,
    output:
        contrasts=declare_figure(
            response_outputs.CONTRASTS_FIGURE, "results/response/{name}"
        ),
        amounts=declare_figure(
            response_outputs.AMOUNTS_FIGURE, "results/response/{name}"
        ),
    log:
        "logs/response/{name}/effect_figures.log",
    group:
        "response"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("response_effect_figures"),
    script:
        "../scripts/response_effect_figures.py"


use rule overview_trace as response_trace with:
    input:
        activity=get_selected_files("response", ACTIVITY_PATH),
        tracks=get_selected_files("response", TRACKS_PATH),
        infos=get_selected_files("response", RECORDING_INFO_PATH),
    output:
        trace="results/response/{name}/trace.csv",
        summary="results/response/{name}/trace.json",
    log:
        "logs/response/{name}/trace.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.response),
    group:
        "response"
    params:
        selection=get_selection("response"),
        code=describe_code("activity_trace"),


use rule overview_figure as response_trace_figure with:
    input:
        **rules.response_trace.output,
    output:
        figure=declare_figure(ACTIVITY_TRACE, "results/response/{name}"),
    log:
        "logs/response/{name}/trace_figure.log",
    group:
        "response"


rule response:
    input:
        expand(
            [
                *rules.response_windows.output,
                *rules.response_fit.output,
                *rules.response_contrasts.output,
                *rules.response_multivariate.output,
                *rules.response_figure.output,
                *rules.response_effect_figures.output,
                *rules.response_trace_figure.output,
            ],
            name=CONFIG.response,
        ),
