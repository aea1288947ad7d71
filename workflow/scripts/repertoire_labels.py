import pandas as pd

from danioflow.io.store import create_track_loader, write_json
from danioflow.repertoire.labels import build_label_tables, rename_clusters
from danioflow.repertoire.sample import Sample
from danioflow.repertoire.serialization import Repertoire
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.runner.job import run_job
from danioflow.tables import read_csv, write_tables

with run_job(snakemake) as job:
    names = job.decode_param("settings", RepertoireSettings).names
    repertoire = rename_clusters(job.read_json("fit", Repertoire), names)
    moving, sample = pd.read_parquet(job.input.moving), Sample.read(job.input.sample)
    ranking, wells = read_csv(job.input.ranking), read_csv(job.input.wells)
    read = create_track_loader(job.get_recording_paths("tracks"))
    write_tables(build_label_tables(moving, repertoire, sample, ranking, wells, read), job.output)
    write_json(job.output.repertoire, repertoire)
