from danioflow.io.store import create_track_loader, write_json
from danioflow.repertoire.prepare import prepare_windows
from danioflow.repertoire.serialization import read_repertoire
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.runner.job import run_job
from danioflow.study.model import Selection
from danioflow.tables import write_tables

with run_job(snakemake) as job:
    selection = job.decode_param("selection", Selection)
    settings = job.decode_param("settings", RepertoireSettings)
    arenas, read = (
        job.decode_param("arenas", dict[str, str]),
        create_track_loader(job.get_recording_paths("tracks")),
    )
    saved = read_repertoire(settings.saved) if settings.saved else None
    prepared = prepare_windows(selection, job.read_metadata(), arenas, read, settings, saved)
    for name in ("windows", "moving", "trials"):
        getattr(prepared, name).to_parquet(job.output[name])
    write_tables(prepared.build_tables(), job.output)
    write_json(job.output.summary, prepared.summary)
