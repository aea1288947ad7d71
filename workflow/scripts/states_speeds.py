from danioflow.io.store import create_track_loader, write_json
from danioflow.runner.job import run_job
from danioflow.states.settings import StatesSettings
from danioflow.states.speeds import measure_speeds
from danioflow.study.model import Selection
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    selection, settings = (
        job.decode_param("selection", Selection),
        job.decode_param("settings", StatesSettings),
    )
    read_tracks = create_track_loader(job.get_recording_paths("tracks"))
    speeds = measure_speeds(selection, job.read_metadata(), read_tracks, settings)
    speeds.table.to_parquet(job.output.speeds)
    speeds.filled.to_parquet(job.output.filled)
    speeds.selected.trials.to_parquet(job.output.trials)
    write_csv(speeds.selected.animals, job.output.animals)
    write_json(job.output.summary, speeds.summary)
