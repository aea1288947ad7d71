from danioflow.influence.examples import build_example_tables
from danioflow.influence.prepare import prepare_trials
from danioflow.influence.settings import InfluenceSettings
from danioflow.io.store import create_track_loader, write_json
from danioflow.runner.job import run_job
from danioflow.study.model import Selection
from danioflow.tables import write_tables

with run_job(snakemake) as job:
    selection = job.decode_param("selection", Selection)
    settings = job.decode_param("settings", InfluenceSettings)
    read_tracks = create_track_loader(job.get_recording_paths("tracks"))
    focal, animals, replicas, summary = prepare_trials(
        selection, job.read_metadata(), read_tracks, settings
    )
    focal.to_parquet(job.output.focal)
    write_json(job.output.summary, summary)
    examples = build_example_tables(summary, read_tracks, settings)
    write_tables({"animals": animals, "replicas": replicas} | examples, job.output)
