from danioflow.influence.expansion import build_expansion_table
from danioflow.influence.reference_method import choose_scale
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.summary import InfluenceSummary
from danioflow.influence.trajectories import load_trials
from danioflow.io.store import create_track_loader
from danioflow.runner.job import run_job
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    summary = job.read_json("summary", InfluenceSummary)
    settings = job.decode_param("settings", InfluenceSettings)
    trials = load_trials(
        summary.trials, create_track_loader(job.get_recording_paths("tracks")), settings
    )
    write_csv(build_expansion_table(trials, choose_scale(summary, settings)), job.output.expansion)
