from danioflow.states import outputs as states_outputs


rule states_speeds:
    input:
        tracks=get_selected_files("states", TRACKS_PATH),
        infos=get_selected_files("states", RECORDING_INFO_PATH),
    output:
        speeds="results/states/{name}/speeds.parquet",
        filled="results/states/{name}/filled_speeds.parquet",
        trials="results/states/{name}/trials.parquet",
        animals="results/states/{name}/animals.csv",
        summary="results/states/{name}/summary.json",
    log:
        "logs/states/{name}/speeds.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.states),
    group:
        "states"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        selection=get_selection("states"),
        settings=get_settings("states"),
        code=describe_code("states_speeds"),
    script:
        "../scripts/states_speeds.py"


rule states_fit:
    input:
        speeds=rules.states_speeds.output.speeds,
    output:
        models="results/states/{name}/models.csv",
        parameters="results/states/{name}/parameters.csv",
    log:
        "logs/states/{name}/fit.log",
    group:
        "states"
    conda:
        "../../envs/analysis.yaml"
    threads: allocate_threads(1)
    resources:
        **LONG_JOB,
    params:
        settings=get_settings("states"),
        seed=CONFIG.seed,
        code=describe_code("states_fit"),
    script:
        "../scripts/states_fit.py"


rule states_tests:
    input:
        speeds=rules.states_speeds.output.speeds,
        models=rules.states_fit.output.models,
        parameters=rules.states_fit.output.parameters,
    output:
        tests="results/states/{name}/tests.csv",
        permutations="results/states/{name}/permutations.csv",
        choice="results/states/{name}/choice.json",
    log:
        "logs/states/{name}/tests.log",
    group:
        "states"
    conda:
        "../../envs/analysis.yaml"
    threads: allocate_threads(1)
    resources:
        **LONG_JOB,
    params:
        settings=get_settings("states"),
        seed=CONFIG.seed,
        code=describe_code("states_tests"),
    script:
        "../scripts/states_tests.py"


rule states_robustness:
    input:
        speeds=rules.states_speeds.output.speeds,
        choice=rules.states_tests.output.choice,
    output:
        robustness="results/states/{name}/robustness.csv",
    log:
        "logs/states/{name}/robustness.log",
    group:
        "states"
    conda:
        "../../envs/analysis.yaml"
    threads: allocate_threads(1)
    resources:
        **LONG_JOB,
    params:
        settings=get_settings("states"),
        seed=CONFIG.seed,
        code=describe_code("states_robustness"),
    script:
        "../scripts/states_robustness.py"


rule states_decode:
    input:
        filled=rules.states_speeds.output.filled,
        summary=rules.states_speeds.output.summary,
        speeds=rules.states_speeds.output.speeds,
        choice=rules.states_tests.output.choice,
    output:
        decoded="results/states/{name}/states.parquet",
        residuals="results/states/{name}/residuals.csv",
        tracks="results/states/{name}/tracks.csv",
        probabilities="results/states/{name}/probabilities.csv",
    log:
        "logs/states/{name}/decode.log",
    group:
        "states"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        settings=get_settings("states"),
        seed=CONFIG.seed,
        code=describe_code("states_decode"),
    script:
        "../scripts/states_decode.py"


rule states_steps:
    input:
        tracks=get_selected_files("states", TRACKS_PATH),
        infos=get_selected_files("states", RECORDING_INFO_PATH),
        summary=rules.states_speeds.output.summary,
        choice=rules.states_tests.output.choice,
        decoded=rules.states_decode.output.decoded,
    output:
        steps="results/states/{name}/steps.csv",
        distributions="results/states/{name}/distributions.csv",
    log:
        "logs/states/{name}/steps.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.states),
    group:
        "states"
    conda:
        "../../envs/analysis.yaml"
    threads: allocate_threads(1)
    resources:
        **LONG_JOB,
    params:
        selection=get_selection("states"),
        settings=get_settings("states"),
        seed=CONFIG.seed,
        code=describe_code("states_steps"),
    script:
        "../scripts/states_steps.py"


rule states_compare:
    input:
        trials=rules.states_speeds.output.trials,
        summary=rules.states_speeds.output.summary,
        choice=rules.states_tests.output.choice,
        decoded=rules.states_decode.output.decoded,
    output:
        endpoints="results/states/{name}/endpoints.csv",
        occupancy="results/states/{name}/occupancy.csv",
        groups="results/states/{name}/groups.csv",
        contrasts="results/states/{name}/contrasts.csv",
    log:
        "logs/states/{name}/compare.log",
    group:
        "states"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("states_compare"),
    script:
        "../scripts/states_compare.py"


rule states_figures:
    input:
        infos=get_selected_files("states", RECORDING_INFO_PATH),
        summary=rules.states_speeds.output.summary,
        tracks=rules.states_decode.output.tracks,
        probabilities=rules.states_decode.output.probabilities,
        distributions=rules.states_steps.output.distributions,
        occupancy=rules.states_compare.output.occupancy,
        groups=rules.states_compare.output.groups,
    output:
        occupancy=declare_figure(
            states_outputs.OCCUPANCY_FIGURE, "results/states/{name}"
        ),
        distributions=declare_figure(
            states_outputs.DISTRIBUTIONS_FIGURE, "results/states/{name}"
        ),
        tracks=declare_figure(states_outputs.TRACKS_FIGURE, "results/states/{name}"),
        probabilities=declare_figure(
            states_outputs.PROBABILITIES_FIGURE, "results/states/{name}"
        ),
    log:
        "logs/states/{name}/figures.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.states),
    group:
        "states"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("states_figures"),
    script:
        "../scripts/states_figures.py"


rule states_check_figures:
    input:
        summary=rules.states_speeds.output.summary,
        parameters=rules.states_fit.output.parameters,
        tests=rules.states_tests.output.tests,
        permutations=rules.states_tests.output.permutations,
        choice=rules.states_tests.output.choice,
        robustness=rules.states_robustness.output.robustness,
        residuals=rules.states_decode.output.residuals,
    output:
        parameters=declare_figure(
            states_outputs.PARAMETERS_FIGURE, "results/states/{name}"
        ),
        permutations=declare_figure(
            states_outputs.PERMUTATIONS_FIGURE, "results/states/{name}"
        ),
        robustness=declare_figure(
            states_outputs.ROBUSTNESS_FIGURE, "results/states/{name}"
        ),
        residuals=declare_figure(
            states_outputs.RESIDUALS_FIGURE, "results/states/{name}"
        ),
    log:
        "logs/states/{name}/check_figures.log",
    group:
        "states"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("states_check_figures"),
    script:
        "../scripts/states_check_figures.py"


rule states:
    input:
        expand(
            [
                *rules.states_speeds.output,
                *rules.states_fit.output,
                *rules.states_tests.output,
                *rules.states_robustness.output,
                *rules.states_decode.output,
                *rules.states_steps.output,
                *rules.states_compare.output,
                *rules.states_figures.output,
                *rules.states_check_figures.output,
            ],
            name=CONFIG.states,
        ),
