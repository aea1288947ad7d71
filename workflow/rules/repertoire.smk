from danioflow.config.archived import locate_file
from danioflow.repertoire import outputs as repertoire_outputs
from danioflow.repertoire.rule_inputs import require_saved_file

SAVED_REPERTOIRES = {
    name: locate_file(analysis.saved)
    for name, analysis in CONFIG.repertoire.items()
    if analysis.saved
}


rule repertoire_features:
    input:
        tracks=get_selected_files("repertoire", TRACKS_PATH),
        infos=get_selected_files("repertoire", RECORDING_INFO_PATH),
        saved=lambda wildcards: require_saved_file(
            wildcards.name, SAVED_REPERTOIRES.get(wildcards.name)
        ),
    output:
        features="results/repertoire/{name}/features.csv",
        distributions="results/repertoire/{name}/distributions.csv",
        wells="results/repertoire/{name}/wells.csv",
        animals="results/repertoire/{name}/animals.csv",
        windows="results/repertoire/{name}/windows.parquet",
        moving="results/repertoire/{name}/moving.parquet",
        trials="results/repertoire/{name}/trials.parquet",
        summary="results/repertoire/{name}/summary.json",
    log:
        "logs/repertoire/{name}/features.log",
    wildcard_constraints:
        name=build_constraint(CONFIG.repertoire),
    group:
        "repertoire"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **LONG_JOB,
    params:
        selection=get_selection("repertoire"),
        arenas=lambda wildcards: to_json(
            {
                name: STUDY.entries[name].source.arena
                for name in get_selected_files("repertoire", "{recording}")(wildcards)
            }
        ),
        settings=lambda wildcards: to_json(
            CONFIG.repertoire[wildcards.name].select_fields(
                "window_s",
                "wells",
                "jitter",
                "least_tracked",
                "saved",
                "from_s",
                "to_s",
            )
        ),
        code=describe_code("repertoire_features"),
    script:
        "../scripts/repertoire_features.py"


rule repertoire_clusterers:
    input:
        moving=rules.repertoire_features.output.moving,
    output:
        sample="results/repertoire/{name}/sample.npz",
        mixtures="results/repertoire/{name}/mixtures.csv",
    log:
        "logs/repertoire/{name}/clusterers.log",
    group:
        "repertoire"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **LONG_JOB,
    params:
        settings=lambda wildcards: to_json(
            CONFIG.repertoire[wildcards.name].select_fields("sample_windows")
        ),
        seed=CONFIG.seed,
        code=describe_code("repertoire_clusterers"),
    script:
        "../scripts/repertoire_clusterers.py"


rule repertoire_validation:
    input:
        sample=rules.repertoire_clusterers.output.sample,
    output:
        validation="results/repertoire/{name}/validation.csv",
        internal="results/repertoire/{name}/internal.csv",
        stability="results/repertoire/{name}/stability.csv",
    log:
        "logs/repertoire/{name}/validation.log",
    group:
        "repertoire"
    conda:
        "../../envs/analysis.yaml"
    threads: allocate_threads(len(CONFIG.repertoire))
    resources:
        **LONG_JOB,
    params:
        seed=CONFIG.seed,
        code=describe_code("repertoire_validation"),
    script:
        "../scripts/repertoire_validation.py"


rule repertoire_default:
    """Select the candidate with the most separated and stable clusters."""
    input:
        moving=rules.repertoire_features.output.moving,
        summary=rules.repertoire_features.output.summary,
        sample=rules.repertoire_clusterers.output.sample,
    output:
        fit="results/repertoire/{name}/fit.json",
        candidates="results/repertoire/{name}/candidates.csv",
    log:
        "logs/repertoire/{name}/default.log",
    group:
        "repertoire"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **LONG_JOB,
    params:
        seed=CONFIG.seed,
        code=describe_code("repertoire_default"),
    script:
        "../scripts/repertoire_default.py"


rule repertoire_ranks:
    input:
        validation=rules.repertoire_validation.output.validation,
        sample=rules.repertoire_clusterers.output.sample,
        fit=lambda wildcards: SAVED_REPERTOIRES.get(
            wildcards.name, f"results/repertoire/{wildcards.name}/fit.json"
        ),
    output:
        ranking="results/repertoire/{name}/ranking.csv",
        aggregation="results/repertoire/{name}/aggregation.csv",
        top_ranked="results/repertoire/{name}/top_ranked.csv",
        dendrogram="results/repertoire/{name}/dendrogram.csv",
    log:
        "logs/repertoire/{name}/ranks.log",
    group:
        "repertoire"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        seed=CONFIG.seed,
        code=describe_code("repertoire_ranks"),
    script:
        "../scripts/repertoire_ranks.py"


rule repertoire_labels:
    input:
        moving=rules.repertoire_features.output.moving,
        wells=rules.repertoire_features.output.wells,
        sample=rules.repertoire_clusterers.output.sample,
        ranking=rules.repertoire_ranks.output.ranking,
        fit=lambda wildcards: SAVED_REPERTOIRES.get(
            wildcards.name, f"results/repertoire/{wildcards.name}/fit.json"
        ),
        tracks=get_selected_files("repertoire", TRACKS_PATH),
    output:
        labels="results/repertoire/{name}/labels.csv",
        repertoire="results/repertoire/{name}/repertoire.json",
        clusters="results/repertoire/{name}/clusters.csv",
        paper_clusters="results/repertoire/{name}/paper_clusters.csv",
        profiles="results/repertoire/{name}/profiles.csv",
        examples="results/repertoire/{name}/examples.csv",
        paper_examples="results/repertoire/{name}/paper_examples.csv",
    log:
        "logs/repertoire/{name}/labels.log",
    group:
        "repertoire"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        settings=lambda wildcards: to_json(
            CONFIG.repertoire[wildcards.name].select_fields("names")
        ),
        code=describe_code("repertoire_labels"),
    script:
        "../scripts/repertoire_labels.py"


rule repertoire_shares:
    input:
        windows=rules.repertoire_features.output.windows,
        trials=rules.repertoire_features.output.trials,
        labels=rules.repertoire_labels.output.labels,
        repertoire=rules.repertoire_labels.output.repertoire,
    output:
        shares="results/repertoire/{name}/shares.csv",
        ethogram="results/repertoire/{name}/ethogram.csv",
        groups="results/repertoire/{name}/groups.csv",
        comparisons="results/repertoire/{name}/comparisons.csv",
        endpoints="results/repertoire/{name}/endpoints.csv",
    log:
        "logs/repertoire/{name}/shares.log",
    group:
        "repertoire"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("repertoire_shares"),
    script:
        "../scripts/repertoire_shares.py"


rule repertoire_paper_figures:
    input:
        distributions=rules.repertoire_features.output.distributions,
        summary=rules.repertoire_features.output.summary,
        internal=rules.repertoire_validation.output.internal,
        stability=rules.repertoire_validation.output.stability,
        dendrogram=rules.repertoire_ranks.output.dendrogram,
    output:
        **{
            spec.name: declare_figure(spec, "results/repertoire/{name}")
            for spec in repertoire_outputs.PAPER_FIGURES
        },
    log:
        "logs/repertoire/{name}/paper_figures.log",
    group:
        "repertoire"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("repertoire_paper_figures"),
    script:
        "../scripts/repertoire_paper_figures.py"


rule repertoire_figures:
    input:
        summary=rules.repertoire_features.output.summary,
        clusters=rules.repertoire_labels.output.clusters,
        profiles=rules.repertoire_labels.output.profiles,
        examples=rules.repertoire_labels.output.examples,
        paper_examples=rules.repertoire_labels.output.paper_examples,
        shares=rules.repertoire_shares.output.shares,
        groups=rules.repertoire_shares.output.groups,
        ethogram=rules.repertoire_shares.output.ethogram,
    output:
        **{
            spec.name: declare_figure(spec, "results/repertoire/{name}")
            for spec in repertoire_outputs.CLUSTER_FIGURES
        },
        paper_examples=declare_figure(
            repertoire_outputs.PAPER_EXAMPLES_FIGURE, "results/repertoire/{name}"
        ),
    log:
        "logs/repertoire/{name}/figures.log",
    group:
        "repertoire"
    conda:
        "../../envs/figures.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("repertoire_figures"),
    script:
        "../scripts/repertoire_figures.py"


rule repertoire:
    input:
        expand(
            [
                *rules.repertoire_features.output,
                *rules.repertoire_clusterers.output,
                *rules.repertoire_validation.output,
                *rules.repertoire_default.output,
                *rules.repertoire_ranks.output,
                *rules.repertoire_labels.output,
                *rules.repertoire_shares.output,
                *rules.repertoire_paper_figures.output,
                *rules.repertoire_figures.output,
            ],
            name=CONFIG.repertoire,
        ),
