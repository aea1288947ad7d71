from danioflow.endpoints.collect import read_measures, read_provided
from danioflow.endpoints.measure_settings import MeasureSettings
from danioflow.endpoints.rule_inputs import Provider
from danioflow.endpoints.selection import measure_selection
from danioflow.endpoints.sheet_values import build_sheet_source
from danioflow.endpoints.table import build_definitions
from danioflow.io.store import create_track_loader, write_json
from danioflow.runner.job import run_job
from danioflow.study.model import Selection
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    selection, infos = job.decode_param("selection", Selection), job.read_metadata()
    measured = read_measures(job.get_recording_paths("measures"))
    provided = read_provided(job.decode_param("providers", list[Provider]))
    selected = measure_selection(
        selection,
        infos,
        create_track_loader(job.get_recording_paths("activity")),
        create_track_loader(job.get_recording_paths("tracks")),
        job.decode_param("measure", MeasureSettings),
        measured=measured,
        sources=[*provided, build_sheet_source(selection, infos, [measured, *provided])],
    )
    selected.values.to_parquet(job.output.trials)
    write_json(job.output.columns, selected.columns)
    write_csv(build_definitions(selected.columns), job.output.definitions)
    write_csv(selected.animals, job.output.animals)
    write_json(job.output.summary, selected.summary)
