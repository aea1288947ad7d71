"""The demo's repertoire tracks: four behaviours, in proportions that differ between strains."""

from danioflow.core.plates import STANDARD_PLATES
from danioflow.core.recording import RecordingSource
from danioflow.repertoire.simulate import BEHAVIOURS, draw_plan, simulate_tracks
from danioflow.simulate.export import write_export
from danioflow.stats.seeds import create_rng
from danioflow.study.model import EMPTY_WELL_REASON, Animal, Recording

WINDOW_COUNT = 30
# The fractions of stillness, then of BEHAVIOURS. Other strains have those of AB.
TIME_BUDGETS = {"AB": (0.3, 0.3, 0.2, 0.15, 0.05), "TL": (0.3, 0.05, 0.2, 0.15, 0.3)}


def write_recording(recording: Recording, source: RecordingSource, seed: int) -> None:
    """Write the tracks of `recording` in mm to the path of `source`. Empty wells have no rows."""
    assert source.arena
    rng, behaviours, plans = create_rng(seed, recording.name), [None, *BEHAVIOURS.values()], {}
    for well in STANDARD_PLATES[source.arena].wells:
        factors = recording.factors | recording.animals.get(well, Animal()).factors
        time_budget = TIME_BUDGETS.get(factors.get("strain", ""), TIME_BUDGETS["AB"])
        plans[well] = [behaviours[index] for index in draw_plan(time_budget, WINDOW_COUNT, rng)]
    tracks = simulate_tracks(plans, rng, arena=source.arena).round(3)
    empty_wells = [
        well for well, animal in recording.animals.items() if animal.exclude == EMPTY_WELL_REASON
    ]
    tracks = tracks[~tracks["animal"].isin(empty_wells)]
    write_export(tracks.rename(columns={"x": "x_mm", "y": "y_mm"}), source.paths[0])
