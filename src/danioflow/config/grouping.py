"""The cells of the sheets that quality control depends on."""

from danioflow.config.study import Study
from danioflow.io.spreadsheets import normalize_column_name
from danioflow.study.model import Selection
from danioflow.study.resolve_selection import create_study_selection


def select_group_columns(study: Study) -> Selection:
    """Select all animals of `study`, with the grouping columns within which checks compare."""
    columns = {"arena", normalize_column_name(study.config.plate_map_column)}
    for selection in study.selections.values():
        columns.update(
            selection.where, (selection.columns.get(role, "") for role in ("group", "second"))
        )
    recordings = [entry.recording for entry in study.entries.values()]
    return create_study_selection(recordings, columns - {"recording", "plate", "animal"})
