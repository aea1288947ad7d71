from danioflow.io.store import create_track_loader, write_json
from danioflow.runner.job import run_job
from danioflow.study.activity_trace import compute_activity_trace
from danioflow.study.model import Selection
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    trace, summary = compute_activity_trace(
        job.decode_param("selection", Selection),
        job.read_metadata(),
        create_track_loader(job.get_recording_paths("activity")),
        create_track_loader(job.get_recording_paths("tracks")),
    )
    write_csv(trace, job.output.trace)
    write_json(job.output.summary, summary)
