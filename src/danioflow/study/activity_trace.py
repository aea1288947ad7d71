"""The mean activity of each group over complete recordings."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec.structs import replace

from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TrackLoader
from danioflow.motion.resolution import convert_info, get_resolution
from danioflow.motion.streams import iter_activity
from danioflow.study.common_terms import harmonize
from danioflow.study.events import expand_events, find_dark_periods
from danioflow.study.model import Recording, Selection
from danioflow.study.selection import select_animals
from danioflow.study.summary import SelectionSummary

_MAX_POINTS = 480
_MAX_PANELS = 6
_SUM_TYPES = {"animal": str, "bin": int, "sum": float, "count": float}


def compute_activity_trace(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    read_activity: TrackLoader,
    read_tracks: TrackLoader,
) -> tuple[pd.DataFrame, SelectionSummary]:
    """Return the mean activity of each group of `selection` in time bins, and the groups' summary.

    `infos` holds each recording's metadata, and the loaders map its name to its chunks. Compared
    groups are at their common resolution. The columns are panel, unit, group, second (with a second
    factor), start_s, width_s, animals, activity, activity_se, dark and event.
    `dark` is the fraction of the bin that is dark in all recordings of the panel, and
    `event` is the stimulus in a bin in which all have one.
    """
    # Where events are compared, each animal is in every group in turn, so they are drawn as one.
    animal_columns = {
        role: name
        for role, name in selection.columns.items()
        if name not in selection.event_columns
    }
    reference = selection.reference if "group" in animal_columns else None
    selected = select_animals(
        replace(selection, columns=animal_columns, reference=reference), infos
    )
    resolutions = {name: get_resolution(info) for name, info in infos.items()}
    if "group" in selection.columns:
        selected, terms = harmonize(selected, infos)
        resolutions = dict.fromkeys(infos, terms.resolution)
    stored_infos = infos
    infos = {name: convert_info(info, resolutions[name]) for name, info in infos.items()}
    keys = list(selected.trials.filter(["group", "second"]))
    by_recording = selected.trials.groupby("recording", observed=True)
    recordings = [
        recording for recording in selection.recordings if recording.name in by_recording.groups
    ]
    tables = []
    for panel in _group_into_panels(recordings, infos):
        panel_infos = [infos[recording.name] for recording in panel]
        duration_s, bin_s = max(info.duration_s for info in panel_infos), panel_infos[0].bin_s
        width_s = bin_s * max(1, math.ceil(duration_s / bin_s / _MAX_POINTS))
        means = pd.concat(
            _compute_animal_means(
                iter_activity(
                    partial(read_activity, name),
                    partial(read_tracks, name),
                    stored_infos[name],
                    resolutions[name],
                ),
                by_recording.get_group(name)[["animal", "individual", *keys]],
                bin_s,
                width_s,
            )
            for name in (recording.name for recording in panel)
        )
        animals = means.groupby([*keys, "bin", "individual"], observed=True)["activity"].mean()
        table = animals.groupby([*keys, "bin"], observed=True).agg(["count", "mean", "sem"])
        table = table.set_axis(["animals", "activity", "activity_se"], axis=1).reset_index()
        table = table.join(_compute_phases(panel, infos, duration_s, width_s), on="bin")
        names = ", ".join(recording.name for recording in panel)
        short_title = f"{panel[0].name} and {len(panel) - 1} more"
        title = names if len(names) < 60 or len(panel) == 1 else short_title
        heading = {"panel": title, "unit": panel_infos[0].activity_unit, "width_s": width_s}
        tables.append(table.assign(**heading, start_s=table["bin"] * width_s))
    columns = ["panel", "unit", *keys, "start_s", "width_s", "animals", "activity", "activity_se"]
    return pd.concat(tables)[[*columns, "dark", "event"]], selected.summarize()


def _group_into_panels(
    recordings: list[Recording], infos: Mapping[str, RecordingInfo]
) -> list[list[Recording]]:
    """Group `recordings` by unit, bin width and events; by the first two if that gives too many."""
    by_unit, by_events = defaultdict(list), defaultdict(list)
    for recording in recordings:
        info = infos[recording.name]
        unit = (info.activity_unit, round(info.bin_s, 1))
        events = info.events if recording.events is None else recording.events
        schedule = [(event.stimulus, round(event.time_s / info.bin_s)) for event in events]
        by_unit[unit].append(recording)
        by_events[unit, tuple(sorted(schedule))].append(recording)
    return list(by_events.values() if len(by_events) <= _MAX_PANELS else by_unit.values())


def _compute_animal_means(
    chunks: Iterable[pa.Table], animals: pd.DataFrame, bin_s: float, width_s: float
) -> pd.DataFrame:
    """Average the activity of `animals`, in `chunks` of bins of `bin_s`, over bins of `width_s`."""
    sums = [pd.DataFrame(columns=["animal", "bin", "sum", "count"]).astype(_SUM_TYPES)]
    for activity in map(pa.Table.to_pandas, chunks):
        # A sum over a short last bin would look like a drop in activity.
        activity = activity[activity["width_s"] >= 0.9 * bin_s]
        bins = ((activity["start_s"] + activity["width_s"] / 2) // width_s).rename("bin")
        by_bin = activity.groupby(["animal", bins], observed=True)["activity"]
        sums.append(by_bin.agg(["sum", "count"]).reset_index().astype(_SUM_TYPES))
    totals = pd.concat(sums).groupby(["animal", "bin"]).sum()
    means = (totals["sum"] / totals["count"]).reset_index(name="activity")
    return animals.astype({"animal": str}).merge(means, on="animal")


def _compute_phases(
    panel: list[Recording], infos: Mapping[str, RecordingInfo], duration_s: float, width_s: float
) -> pd.DataFrame:
    """Return the columns `dark` and `event` for the display bins of `width_s`."""
    edges = np.arange(math.ceil(duration_s / width_s) + 2) * width_s
    dark = np.ones(len(edges) - 1)
    stimuli_by_bin = []
    for recording in panel:
        info = infos[recording.name]
        events = expand_events(recording, info)
        cumulative_dark_s = np.zeros(len(edges))
        for start_s, end_s in find_dark_periods(events, edges[-1]):
            cumulative_dark_s += np.clip(edges - start_s, 0, end_s - start_s)
        is_recorded = edges[:-1] < info.duration_s
        dark[is_recorded] = np.minimum(dark, np.diff(cumulative_dark_s) / width_s)[is_recorded]
        stimuli_by_bin.append({int(event.time_s // width_s): event.stimulus for event in events})
    shared_events = {
        index: stimulus
        for index, stimulus in stimuli_by_bin[0].items()
        if all(index in stimuli for stimuli in stimuli_by_bin)
    }
    return pd.DataFrame({"dark": dark.round(3)}).assign(event=pd.Series(shared_events, dtype=str))
