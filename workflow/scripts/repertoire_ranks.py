from danioflow.repertoire.dendrogram import build_dendrogram_table
from danioflow.repertoire.rank_aggregation import (
    aggregate_ranks,
    build_ranking_table,
    build_top_ranked_table,
)
from danioflow.repertoire.sample import Sample
from danioflow.repertoire.serialization import Repertoire
from danioflow.runner.job import run_job
from danioflow.stats.seeds import create_rng
from danioflow.tables import read_csv, write_csv

with run_job(snakemake) as job:
    validation = read_csv(job.input.validation)
    aggregation = aggregate_ranks(validation, create_rng(job.params.seed, "ranks"))
    ranking = build_ranking_table(aggregation, job.read_json("fit", Repertoire))
    write_csv(aggregation, job.output.aggregation)
    write_csv(ranking, job.output.ranking)
    write_csv(build_top_ranked_table(validation), job.output.top_ranked)
    linkage = Sample.read(job.input.sample).linkage
    write_csv(build_dendrogram_table(linkage, ranking), job.output.dendrogram)
