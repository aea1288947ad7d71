from danioflow.influence.links import build_link_tables
from danioflow.influence.reference_method import build_surrogate_table
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.summary import InfluenceSummary, Scale
from danioflow.influence.trajectories import load_trials
from danioflow.io.store import create_track_loader
from danioflow.runner.job import run_job
from danioflow.tables import write_tables

with run_job(snakemake) as job:
    summary = job.read_json("summary", InfluenceSummary)
    settings = job.decode_param("settings", InfluenceSettings)
    read_tracks, scale = (
        create_track_loader(job.get_recording_paths("tracks")),
        job.read_json("scale", Scale),
    )
    trials = load_trials(summary.trials, read_tracks, settings, job.create_progress_callback())
    tables = build_link_tables(trials, summary.step_s, settings, scale, job.params.seed)
    tables["surrogates"] = build_surrogate_table(
        summary, read_tracks, settings, scale, job.params.seed
    )
    write_tables(tables, job.output)
