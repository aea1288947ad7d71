from danioflow.influence.reference_method import build_sweep_tables, choose_scale
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.summary import InfluenceSummary
from danioflow.influence.trajectories import load_trials
from danioflow.io.store import create_track_loader, write_json
from danioflow.runner.job import run_job
from danioflow.tables import read_csv, write_tables

with run_job(snakemake) as job:
    summary = job.read_json("summary", InfluenceSummary)
    settings = job.decode_param("settings", InfluenceSettings)
    scale = choose_scale(summary, settings, *map(read_csv, job.input.expansion))
    write_json(job.output.scale, scale)
    trials = load_trials(
        summary.trials, create_track_loader(job.get_recording_paths("tracks")), settings
    )
    write_tables(build_sweep_tables(trials, scale), job.output)
