"""SLEAP's analysis file, as h5 or csv. SLEAP has already removed its least likely points."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from danioflow.core.errors import InputError
from danioflow.readers import poses
from danioflow.readers.binary_files import decode_strings, open_hdf5, validate_dataset
from danioflow.readers.model import Request, Tracks, split_range
from danioflow.readers.table import File

# The axes of a dataset that has no attribute `dims`.
_TRACKS_AXES = ("track", "xy", "node", "frame")
_SCORES_AXES = ("track", "node", "frame")

type _Points = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # x, y and score of a node


def recognises(file: File, request: Request) -> bool:
    if file.container == "hdf5":
        with open_hdf5(file) as root:
            return "tracks" in root and "node_names" in root
    return file.header(["track"], ["frame_idx"], ["instance_score"]) is not None


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    return (_read_hdf5 if file.container == "hdf5" else _read_table)(file, request, batch_rows)


def finalize_table(table: Tracks) -> Tracks:
    """Resolve the instances without a track, which `poses.label_untracked` has labelled.

    If no frame has two instances and there is at most one track, they are all one animal.
    Otherwise they are dropped, unless they are the majority: that is an InputError.
    """
    names, untracked = table.animal.names, (poses.UNTRACKED, poses.UNTRACKED_AMONG_OTHERS)
    tracks = [name for name in names if name not in untracked]
    if len(tracks) == len(names):
        return table
    if len(tracks) < 2 and poses.UNTRACKED_AMONG_OTHERS not in names:
        animal = table.animal.rename((tracks or ["1"]) * len(names))
        return replace(table, animal=animal, named_by_file=not tracks)
    counts = dict(zip(names, table.count_rows_by_animal(), strict=True))
    untracked_count = sum(counts.get(name, 0) for name in untracked)
    if 2 * untracked_count > table.count_rows():
        raise InputError(
            f"{table.name}: {untracked_count:,} of its {table.count_rows():,} instances have no "
            "track, and it has several animals; run tracking in SLEAP, and export it again"
        )
    table.notes.append(f"{untracked_count:,} instances that have no track were excluded.")
    return table.select(table.animal.is_in(tracks))


def _read_hdf5(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    if not recognises(file, request):
        raise file.create_format_error("a SLEAP analysis file")
    with open_hdf5(file) as root:
        nodes, tracks = decode_strings(validate_dataset(file, root["node_names"])), root["tracks"]
        sizes = _get_axis_sizes(tracks, _TRACKS_AXES)
        if (sizes.get("xy"), sizes.get("node")) != (2, len(nodes)):
            raise file.create_format_error("a SLEAP analysis file of tracks × 2 × nodes × frames")
        animal_count, frame_count = sizes["track"], sizes["frame"]
        file.check_grid_size(frame_count, animal_count)
        names = decode_strings(
            validate_dataset(file, root["track_names"]) if "track_names" in root else []
        )
        node, notes = poses.select_body_part(file, request, poses.sort_parts(nodes))
        heading_nodes = poses.select_heading_parts(request, nodes, file) or ()
        scores = root.get("point_scores") if request.settings.min_likelihood else None
        if _get_axis_sizes(scores, _SCORES_AXES) | {"xy": 2} != sizes:
            scores = None
        selected = sorted({node, *heading_nodes}, key=nodes.index)
        for frames in split_range(frame_count, batch_rows / max(animal_count, 1)):
            selection = {"node": list(map(nodes.index, selected)), "frame": frames}
            xy = _read_slice(tracks, _TRACKS_AXES, selection)
            score = None if scores is None else _read_slice(scores, _SCORES_AXES, selection)
            points = {
                name: (xy[:, 0, i], xy[:, 1, i], None if score is None else score[:, i])
                for i, name in enumerate(selected)
            }
            yield Tracks.from_grid(
                names if len(names) == animal_count else [str(i + 1) for i in range(animal_count)],
                *points[node][:2],
                frame=np.arange(frames.start, frames.stop),
                likelihood=points[node][2],
                heading=_compute_heading(points, heading_nodes, request),
                named_by_file=animal_count == 1 and not names,
                unit="px",
                notes=notes,
            )


def _get_axis_sizes(dataset: Any, default_axes: Sequence[str]) -> dict[str, int]:
    """Return the size of each axis in the stored order, or {} if these are not `default_axes`."""
    shape = getattr(dataset, "shape", None) or ()
    if len(shape) != len(default_axes):
        return {}
    dims = dataset.attrs.get("dims")
    try:
        axes = default_axes if dims is None else msgspec.json.decode(dims, type=list[str])
    except msgspec.DecodeError, TypeError:
        return {}
    return dict(zip(axes, shape, strict=True)) if sorted(axes) == sorted(default_axes) else {}


def _read_slice(dataset: Any, axes: Sequence[str], selection: Mapping[str, Any]) -> np.ndarray:
    """Return the `selection` of `dataset`, by axis name, transposed to the order of `axes`."""
    stored_axes = list(_get_axis_sizes(dataset, axes))
    values = dataset[tuple(selection.get(axis, slice(None)) for axis in stored_axes)]
    return values.transpose(list(map(stored_axes.index, axes)))


def _read_table(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    header = file.need_header(["track"], ["frame_idx"])
    keys = {
        cell[:-2]: key[:-2]
        for cell, key in zip(header.cells, header.keys, strict=True)
        if cell.lower().endswith(".x")
    }
    node, notes = poses.select_body_part(file, request, poses.sort_parts(keys))
    heading_nodes = poses.select_heading_parts(request, list(keys), file) or ()
    columns = {
        name: (
            header.need(f"{keys[name]}_x"),
            header.need(f"{keys[name]}_y"),
            header.find(f"{keys[name]}_score") if request.settings.min_likelihood else None,
        )
        for name in (node, *heading_nodes)
    }
    track, frame = header.need("track"), header.need("frame_idx")
    numbers = [frame, *(column for indices in columns.values() for column in indices)]
    for batch in file.iter_batches(header.start, len(header.cells), numbers, [track], batch_rows):
        points = {
            name: (batch.numbers[x], batch.numbers[y], batch.numbers[score] if score else None)
            for name, (x, y, score) in columns.items()
        }
        yield Tracks(
            animal=poses.label_untracked(batch.labels[track], batch.numbers[frame]),
            frame=batch.numbers[frame],
            x=points[node][0],
            y=points[node][1],
            likelihood=points[node][2],
            heading=_compute_heading(points, heading_nodes, request),
            unit="px",
            arbitrary_names=True,
            notes=notes,
            where=batch.where,
        )


def _compute_heading(
    points: Mapping[str, _Points], nodes: Sequence[str], request: Request
) -> np.ndarray | None:
    """Return the heading along `nodes`, rear and front, with NaN below `min_likelihood`."""
    if not nodes:
        return None
    rear, front = (points[name] for name in nodes)
    heading = poses.compute_heading(*rear[:2], *front[:2])
    for score in (rear[2], front[2]):
        if score is not None:
            heading[score < (request.settings.min_likelihood or 0)] = np.nan
    return heading
