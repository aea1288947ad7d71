from danioflow.influence import outputs as influence_outputs


rule influence_prepare:
    input:
        tracks=get_selected_files("influence", TRACKS_PATH),
        infos=get_selected_files("influence", RECORDING_INFO_PATH),
    output:
        summary="results/influence/{name}/summary.json",
        focal="results/influence/{name}/focal.parquet",
        animals="results/influence/{name}/animals.csv",
        replicas="results/influence/{name}/replicas.csv",
        trajectories="results/influence/{name}/trajectories.csv",
        series="results/influence/{name}/series.csv",
    log:
        "logs/influence/{name}/prepare.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.influence),
    group:
        "influence"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        selection=get_selection("influence"),
        settings=get_settings("influence"),
        code=describe_code("influence_prepare"),
    script:
        "../scripts/influence_prepare.py"


rule influence_expansion:
    input:
        tracks=get_selected_files("influence", TRACKS_PATH),
        summary=rules.influence_prepare.output.summary,
    output:
        expansion="results/influence/{name}/expansion.csv",
    log:
        "logs/influence/{name}/expansion.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.influence),
    group:
        "influence"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **LONG_JOB,
    params:
        settings=get_settings("influence"),
        code=describe_code("influence_expansion"),
    script:
        "../scripts/influence_expansion.py"


rule influence_sweep:
    input:
        tracks=get_selected_files("influence", TRACKS_PATH),
        summary=rules.influence_prepare.output.summary,
        expansion=lambda wildcards: (
            [f"results/influence/{wildcards.name}/expansion.csv"]
            if CONFIG.influence[wildcards.name].scale == "expansion"
            else []
        ),
    output:
        scale="results/influence/{name}/scale.json",
        sweep="results/influence/{name}/sweep.csv",
        sweeps="results/influence/{name}/sweep_trials.csv",
    log:
        "logs/influence/{name}/sweep.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.influence),
    group:
        "influence"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **LONG_JOB,
    params:
        settings=get_settings("influence"),
        code=describe_code("influence_sweep"),
    script:
        "../scripts/influence_sweep.py"


rule influence_links:
    input:
        tracks=get_selected_files("influence", TRACKS_PATH),
        summary=rules.influence_prepare.output.summary,
        scale=rules.influence_sweep.output.scale,
    output:
        trials="results/influence/{name}/trials.csv",
        estimators="results/influence/{name}/estimators.csv",
        profiles="results/influence/{name}/profiles.csv",
        surrogates="results/influence/{name}/surrogates.csv",
    log:
        "logs/influence/{name}/links.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.influence),
    group:
        "influence"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **LONG_JOB,
    params:
        settings=get_settings("influence"),
        seed=CONFIG.seed,
        code=describe_code("influence_links"),
    script:
        "../scripts/influence_links.py"


rule influence_tests:
    input:
        trials=rules.influence_links.output.trials,
        profiles=rules.influence_links.output.profiles,
        surrogates=rules.influence_links.output.surrogates,
        focal=rules.influence_prepare.output.focal,
        summary=rules.influence_prepare.output.summary,
    output:
        tests="results/influence/{name}/tests.csv",
        directions="results/influence/{name}/directions.csv",
        delays="results/influence/{name}/delays.csv",
        network="results/influence/{name}/network.csv",
        leadership="results/influence/{name}/leadership.csv",
        endpoints="results/influence/{name}/endpoints.csv",
    log:
        "logs/influence/{name}/tests.log",
    group:
        "influence"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **LONG_JOB,
    params:
        code=describe_code("influence_tests"),
    script:
        "../scripts/influence_tests.py"


rule influence_figures:
    input:
        **rules.influence_tests.output,
        trajectories=rules.influence_prepare.output.trajectories,
        series=rules.influence_prepare.output.series,
        sweep=rules.influence_sweep.output.sweep,
        scale=rules.influence_sweep.output.scale,
        summary=rules.influence_prepare.output.summary,
    output:
        **{
            spec.name: declare_figure(spec, "results/influence/{name}")
            for spec in influence_outputs.FIGURES
        },
    log:
        "logs/influence/{name}/figures.log",
    group:
        "influence"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("influence_figures"),
    script:
        "../scripts/influence_figures.py"


rule influence:
    input:
        expand(
            [
                *rules.influence_prepare.output,
                *rules.influence_sweep.output,
                *rules.influence_links.output,
                *rules.influence_tests.output,
                *rules.influence_figures.output,
            ],
            name=CONFIG.influence,
        ),
