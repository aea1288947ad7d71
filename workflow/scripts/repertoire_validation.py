from danioflow.repertoire.constants import INTERNAL_MEASURES, STABILITY_MEASURES
from danioflow.repertoire.sample import Sample
from danioflow.repertoire.validation import build_validation_table
from danioflow.runner.job import run_job
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    sample, seed = Sample.read(job.input.sample), job.params.seed
    table = build_validation_table(
        sample.matrix,
        sample.partitions,
        seed,
        threads=job.threads,
        report_progress=job.create_progress_callback(),
    )
    write_csv(table, job.output.validation)
    write_csv(table[table["measure"].isin(INTERNAL_MEASURES)], job.output.internal)
    write_csv(table[table["measure"].isin(STABILITY_MEASURES)], job.output.stability)
