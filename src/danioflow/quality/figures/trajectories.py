"""The figure of each animal's trajectory in a recording."""

import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from danioflow.core.recording import RecordingInfo
from danioflow.figures.arenas import compute_outline, draw_arenas
from danioflow.figures.layout import draw_placeholder, fill_grid
from danioflow.figures.theme import WIDTH_IN, assign_colours, create_figure
from danioflow.io.store import TRACKS_SCHEMA
from danioflow.motion.steps import estimate_cadence
from danioflow.motion.track_arrays import TrackArrays, concatenate_tracks, to_track_arrays

MAX_POINTS = 100_000  # more would only be overplotted
MAX_PANELS = 12


def draw_trajectories(chunks: Iterable[pa.Table], info: RecordingInfo) -> tuple[Figure, pa.Table]:
    """Return the figure of the track `chunks` of the recording `info`, and the plotted points.

    A plate is one panel. In a tank, each of up to `MAX_PANELS` fish has a panel.
    """
    rows, stride = _subsample_rows(chunks, info)
    rows = _insert_line_breaks(rows)
    points, is_tracked = np.column_stack([rows.x, rows.y]), np.isfinite(rows.x + rows.y)
    table = rows.to_table(info.animals).drop_columns("uncertain")
    if not is_tracked.any():
        return draw_placeholder("This recording has no positions"), table
    offsets = np.searchsorted(rows.animal, np.arange(1, len(info.animals)))
    paths = dict(zip(info.animals, np.split(points, offsets), strict=True))
    in_wells = {arena.name for arena in info.arenas} >= set(info.animals)
    is_combined = in_wells or len(paths) > MAX_PANELS
    panels = [paths] if is_combined else [{name: path} for name, path in paths.items()]

    width, height = np.ptp(
        np.vstack([points[is_tracked], *map(compute_outline, info.arenas)]), axis=0
    )
    aspect = float(np.clip(height / (width or 1), 0.3, 1.2))
    column_count = min(math.ceil(math.sqrt(len(panels))), 4)
    row_count = math.ceil(len(panels) / column_count)
    figure = create_figure(row_count * ((WIDTH_IN - 0.6) / column_count * aspect + 0.25) + 0.6)
    grid = fill_grid(figure, len(panels), column_count, sharex=True, sharey=True)
    for index, (axes, panel_paths) in enumerate(zip(grid, panels, strict=True)):
        _draw_paths(axes, panel_paths, info, in_wells)
        draw_arenas(axes, info.arenas, "0.5", info.flags if is_combined else None)
        axes.tick_params(labelbottom=index + column_count >= len(panels))
        if not is_combined:
            name = info.animals[index]
            axes.set_title(f"Animal {name} {info.flags.get(name, '')}".strip())
    grid[0].autoscale()
    grid[0].yaxis.set_inverted(info.y_direction == "down")  # as filmed
    unit = info.length_unit if info.length_unit in ("mm", "px") else "unit unknown"
    figure.supxlabel(f"x ({unit})", size="medium")
    figure.supylabel(f"y ({unit})", size="medium")
    sampling = f", one position in {stride}" if stride > 1 else ""
    figure.suptitle(
        f"Trajectories over {info.duration_s:,.0f} s{sampling}; a dot marks the start",
        size="medium",
    )
    return figure, table


def _draw_paths(
    axes: Axes, paths: dict[str, np.ndarray], info: RecordingInfo, in_wells: bool
) -> None:
    """Draw `paths`, by animal, each with a dot at its start. If `in_wells`, all have one colour."""
    palette = assign_colours(info.animals)
    line_colours = [palette[info.animals[0] if in_wells else name] for name in paths]
    axes.add_collection(LineCollection(list(paths.values()), colors=line_colours, linewidths=0.4))
    starts = np.vstack([path[np.isfinite(path).all(axis=1)][:1] for path in paths.values()])
    axes.scatter(starts[:, 0], starts[:, 1], s=4, color="black", linewidths=0, zorder=3)
    axes.set_aspect("equal")
    axes.xaxis.set_major_locator(MaxNLocator(5))


def _subsample_rows(chunks: Iterable[pa.Table], info: RecordingInfo) -> tuple[TrackArrays, int]:
    """Return every n-th row of each animal, sorted by animal, and n.

    n doubles whenever the rows would exceed `MAX_POINTS`, so `chunks` are read only once.
    """
    retained = to_track_arrays(TRACKS_SCHEMA.empty_table(), info.animals)
    totals = np.zeros(len(info.animals), np.int64)
    retained_ranks, stride = np.empty(0, np.int64), 1  # a rank is a row's index within its animal
    for chunk in chunks:
        rows = to_track_arrays(chunk, info.animals).sort_by_animal()
        counts = np.bincount(rows.animal, minlength=len(totals))
        ranks = np.arange(len(rows.animal)) + np.repeat(totals - counts.cumsum() + counts, counts)
        totals += counts
        while totals.sum() > MAX_POINTS * stride:
            stride *= 2
        old_mask, new_mask = retained_ranks % stride == 0, ranks % stride == 0
        retained = concatenate_tracks([retained.take(old_mask), rows.take(new_mask)])
        retained_ranks = np.append(retained_ranks[old_mask], ranks[new_mask])
    return retained.sort_by_animal(), stride


def _insert_line_breaks(rows: TrackArrays) -> TrackArrays:
    """Insert a row with NaN coordinates wherever an animal's `rows` skip frames."""
    is_gap = np.diff(rows.frame) >= 2 * estimate_cadence(rows).frames
    gaps = np.flatnonzero(is_gap & (rows.animal[:-1] == rows.animal[1:]))
    breaks = rows.take(gaps)._replace(x=np.full(len(gaps), np.nan), y=np.full(len(gaps), np.nan))
    return TrackArrays(
        *(np.insert(old, gaps + 1, new) for old, new in zip(rows, breaks, strict=True))
    )
