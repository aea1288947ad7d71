from danioflow.io.store import create_track_loader, write_json
from danioflow.response.endpoints import compute_response_endpoints
from danioflow.response.prepare import prepare_windows
from danioflow.response.settings import ResponseSettings
from danioflow.runner.job import run_job
from danioflow.study.model import Selection
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    selection, settings = (
        job.decode_param("selection", Selection),
        job.decode_param("settings", ResponseSettings),
    )
    windows, animals, summary = prepare_windows(
        selection,
        job.read_metadata(),
        create_track_loader(job.get_recording_paths("activity")),
        create_track_loader(job.get_recording_paths("tracks")),
        settings,
    )
    windows.to_parquet(job.output.windows)
    write_csv(animals, job.output.animals)
    write_json(job.output.summary, summary)
    write_csv(compute_response_endpoints(windows, selection, summary), job.output.endpoints)
