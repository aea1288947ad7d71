"""SLEAP's project file (.slp), with tables as compound datasets or, from format 3, as groups.

A user's instance replaces the prediction that it corrects. Each video is a part.
"""

from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath
from typing import Any

import msgspec
import numpy as np

from danioflow.io import store
from danioflow.readers.binary_files import decode_strings, open_hdf5, validate_dataset
from danioflow.readers.formats.sleap import finalize_table as finalize_table
from danioflow.readers.model import Labels, Request, Tracks, split_range
from danioflow.readers.poses import (
    compute_heading,
    exclude_landmarks,
    label_untracked,
    select_body_part,
    select_heading_parts,
    sort_parts,
)
from danioflow.readers.table import File
from danioflow.readers.validation import MAX_ANIMALS, MAX_ROWS, check_limit

MAX_FRAMES = 20_000_000

_MAX_FORMAT_ID = 4  # exclusive
_SAMPLE_TRACK_COUNT = 10
_SAMPLE_POINT_COUNT = 50_000
_POINT_TABLES = ("points", "pred_points")  # by instance_type
_INSTANCE_COLUMNS = ("instance_type", "skeleton", "track", "point_id_start", "from_predicted")
_FRAME_COLUMNS = ("video", "frame_idx", "instance_id_start", "instance_id_end")
_DEFAULTS = {"track": -1, "from_predicted": -1, "score": np.nan, "visible": False}


class _Node(msgspec.Struct):
    id: int = -1  # in a skeleton: the index into the file's nodes
    name: str = ""


class _Graph(msgspec.Struct):
    nodes: list[_Node | str] = []
    nx_graph: _Graph | None = None  # SLEAP 1.3.2 and later nest the graph


class _Metadata(msgspec.Struct):
    skeletons: list[_Graph] = []
    nodes: list[_Node] = []


class _Video(msgspec.Struct):
    filename: str | list[str] = ""
    backend: _Video | None = None


def recognises(file: File, request: Request) -> bool:
    if file.container != "hdf5":
        return False
    with open_hdf5(file) as root:
        return all(name in root for name in ("metadata", "videos_json", "frames", "instances"))


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    if not recognises(file, request):
        raise file.create_format_error("a SLEAP project file")
    with open_hdf5(file) as root:
        format_id = root["metadata"].attrs.get("format_id", 1.0)
        if not (isinstance(format_id, float | np.number) and format_id < _MAX_FORMAT_ID):
            raise file.create_error(
                f"SLP format {format_id} is not supported; export an analysis file from SLEAP"
            )
        frames, instance_count = _read_frames(file, root)
        videos = _label_videos(frames["video"], _decode_rows(file, root, "videos_json", _Video))
        tracks = [name for _, name in _decode_rows(file, root, "tracks_json", tuple[Any, str])]
        track_names, skeleton, names, notes = (
            ["", *_make_unique(tracks)],
            None,
            list[str](),
            list[str](),
        )
        # A frame has several instances, and each has several points in memory.
        frames_per_batch = batch_rows / 2 * len(frames["video"]) / instance_count
        for frame_rows in split_range(len(frames["video"]), frames_per_batch):
            instances = _read_instances(file, root, frames, frame_rows)
            if not len(instances["track"]):
                continue
            if skeleton is None:
                nodes = _read_node_names(file, root, skeleton := int(instances["skeleton"][0]))
                names, notes = _select_nodes(file, request, root, instances, nodes)
            if (instances["skeleton"] != skeleton).any():
                raise file.create_error("it has several skeletons; export an analysis file")
            x, y, score = _read_points(file, root, instances, list(map(nodes.index, names)))
            if format_id < 1.1:  # its origin is the corner of the first pixel, not the centre
                x, y = x - 0.5, y - 0.5
            if cutoff := request.settings.min_likelihood:
                x[1:][score[1:] < cutoff] = np.nan
            _check_indices(file, instances["track"] + 1, len(track_names), "track")
            animal, rows = Labels(instances["track"] + 1, track_names), instances["frame_row"]
            yield Tracks(
                animal=label_untracked(_drop_unused_names(animal), rows),
                part=videos and _drop_unused_names(Labels(videos.codes[rows], videos.names)),
                frame=frames["frame_idx"][rows],
                x=x[0],
                y=y[0],
                heading=compute_heading(x[1], y[1], x[2], y[2]) if names[1:] else None,
                likelihood=score[0],
                unit="px",
                arbitrary_names=True,
                notes=list(notes),
            )
        if skeleton is None:
            raise file.create_error("it has no instances of a known type; export an analysis file")


def _select_nodes(
    file: File, request: Request, root: Any, instances: dict[str, np.ndarray], nodes: list[str]
) -> tuple[list[str], list[str]]:
    """Return the node to track, followed by the two of the heading if any, and the notes."""
    samples = _iter_samples(file, root, instances, list(map(nodes.index, sort_parts(nodes))))
    candidates = exclude_landmarks(file, request, sort_parts(nodes), samples)
    node, notes = select_body_part(file, request, candidates)
    return [node, *(select_heading_parts(request, candidates, file) or ())], notes


def _read_frames(file: File, root: Any) -> tuple[dict[str, np.ndarray], int]:
    """Return the frames that have instances, in the order of those, and the instance count.

    A frame's range of instance rows is valid in all formats, whereas `frame_id` may be sparse.
    """
    instance_count = _count_rows(file, root["instances"], "instance_type")
    check_limit(file.name, instance_count, MAX_ROWS, "instances")
    check_limit(file.name, _count_rows(file, root["frames"], "video"), MAX_FRAMES, "frames")
    if not instance_count:
        raise file.create_error("it has no instances; run inference in SLEAP, and save it again")
    frames = _read_integers(file, root["frames"], _FRAME_COLUMNS, slice(None))
    rows = np.flatnonzero(frames["instance_id_end"] > frames["instance_id_start"])
    rows = rows[frames["instance_id_start"][rows].argsort(kind="stable")]
    starts, ends = frames["instance_id_start"][rows], frames["instance_id_end"][rows]
    if (
        not len(rows)
        or starts[0] < 0
        or ends[-1] > instance_count
        or np.any(starts[1:] < ends[:-1])
    ):
        raise file.create_error("its frames do not fit its instances; save it again from SLEAP")
    return {name: values[rows] for name, values in frames.items()}, instance_count


def _read_instances(
    file: File, root: Any, frames: dict[str, np.ndarray], frame_rows: slice
) -> dict[str, np.ndarray]:
    """Return the columns of the instances of `frame_rows`, without corrected predictions."""
    starts, ends = frames["instance_id_start"], frames["instance_id_end"]
    span = slice(starts[frame_rows][0], ends[frame_rows][-1])
    columns = _read_integers(file, root["instances"], _INSTANCE_COLUMNS, span)
    rows = span.start + np.arange(len(columns["track"]))
    frame_row = columns["frame_row"] = starts.searchsorted(rows, "right") - 1
    is_user, track = columns["instance_type"] == 0, columns["track"]
    keys = frame_row * (MAX_ANIMALS + 1) + np.clip(track + 1, 0, MAX_ANIMALS)
    is_corrected = np.isin(rows, columns["from_predicted"][is_user]) | np.isin(keys, keys[is_user])
    is_used = is_user | ((columns["instance_type"] == 1) & ~is_corrected)
    keep_mask = is_used & (rows < ends[frame_row])  # older files keep rows of deleted frames
    return {name: values[keep_mask] for name, values in columns.items()}


def _read_integers(
    file: File, table: Any, names: Sequence[str], rows: slice
) -> dict[str, np.ndarray]:
    columns = _read_columns(file, table, names, rows)
    return {name: values.astype(np.int64) for name, values in zip(names, columns, strict=True)}


def _count_rows(file: File, table: Any, column: str) -> int:
    shape = getattr(table.get(column) if hasattr(table, "keys") else table, "shape", None)
    if not shape:
        raise file.create_format_error(f"a SLEAP project file with a table at {table.name}")
    return int(shape[0])


def _read_columns(file: File, table: Any, names: Sequence[str], rows: slice) -> list[np.ndarray]:
    """Return `rows` of the numeric columns `names`, of a compound dataset or a group."""
    if hasattr(table, "keys"):
        found = {name: validate_dataset(file, table[name])[rows] for name in names if name in table}
    elif "field_names" in table.attrs:  # a matrix, from SLEAP's JavaScript library
        fields = msgspec.json.decode(
            decode_strings([table.attrs["field_names"]])[0], type=list[str]
        )
        found = dict(zip(fields, validate_dataset(file, table)[rows].T, strict=False))
    else:
        present = [name for name in names if name in (table.dtype.names or ())]
        records = table.fields(present)[rows] if present and table.ndim == 1 else {}
        found = {name: records[name] for name in present if len(records)}
    shape = np.shape(found.get(names[0], ()))
    defaults = {name: np.full(shape, _DEFAULTS[name]) for name in names if name in _DEFAULTS}
    columns = [found.get(name, defaults.get(name, np.empty(0))) for name in names]
    if any(c.shape != shape or c.ndim != 1 or c.dtype.kind not in "biuf" for c in columns):
        raise file.create_format_error(f"a SLEAP project file with a table at {table.name}")
    return columns


def _read_points(
    file: File, root: Any, instances: dict[str, np.ndarray], nodes: Sequence[int]
) -> np.ndarray:
    """Return x, y and the score, each by node and instance. A hidden point is NaN."""
    points = np.full((3, len(nodes), len(instances["track"])), np.nan)
    for instance_type, name in enumerate(_POINT_TABLES):
        if not len(selected := np.flatnonzero(instances["instance_type"] == instance_type)):
            continue
        selected = selected[instances["point_id_start"][selected].argsort(kind="stable")]
        starts = instances["point_id_start"][selected]
        _check_indices(file, starts, _count_rows(file, root[name], "x") - max(nodes), "point")
        # One slice of the table at a time, since it has every node of every instance.
        boundaries = np.flatnonzero(np.diff(starts // store.CHUNK_ROWS)) + 1
        for targets, rows in zip(
            *(np.split(a, boundaries) for a in (selected, starts)), strict=True
        ):
            span = slice(rows[0], rows[-1] + max(nodes) + 1)
            x, y, score, visible = _read_columns(
                file, root[name], ("x", "y", "score", "visible"), span
            )
            indices = np.add.outer(nodes, rows - rows[0])
            _check_indices(file, indices, len(x), "point")
            values = [x[indices], y[indices], score[indices]]
            points[:, :, targets] = np.where(visible[indices], values, np.nan)
    return points


def _iter_samples(
    file: File, root: Any, instances: dict[str, np.ndarray], nodes: Sequence[int]
) -> Iterator[np.ndarray]:
    """Yield evenly spaced positions of each of the longest tracks, for `exclude_landmarks`."""
    tracks, counts = np.unique(instances["track"], return_counts=True)
    for track in tracks[np.argsort(-counts)[:_SAMPLE_TRACK_COUNT]]:
        rows = np.flatnonzero(instances["track"] == track)
        rows = rows[:: len(rows) * len(nodes) // _SAMPLE_POINT_COUNT + 1]
        sample = {name: values[rows] for name, values in instances.items()}
        yield _read_points(file, root, sample, nodes)[:2].swapaxes(0, 1)[:, None]


def _read_node_names(file: File, root: Any, skeleton: int) -> list[str]:
    """Return the node names of `skeleton`, in the order of an instance's points."""
    if "skeletons_json" in root:
        text = decode_strings(np.ravel(validate_dataset(file, root["skeletons_json"])[()]))
        metadata = _Metadata(msgspec.json.decode("".join(text).rstrip("\0"), type=list[_Graph]))
    else:
        (json_text,) = decode_strings([root["metadata"].attrs["json"]])
        metadata = msgspec.json.decode(json_text, type=_Metadata)
    _check_indices(file, np.array([skeleton]), len(metadata.skeletons), "skeleton")
    graph = metadata.skeletons[skeleton]
    nodes = (graph.nx_graph or graph).nodes
    if not all(isinstance(n, str) or 0 <= n.id < len(metadata.nodes) for n in nodes):
        raise file.create_format_error("a SLEAP project file whose skeleton names its nodes")
    return [node if isinstance(node, str) else metadata.nodes[node.id].name for node in nodes]


def _decode_rows(file: File, root: Any, name: str, row_type: Any) -> list[Any]:
    """Return the rows of the dataset `name`, each of which is a JSON document."""
    if name not in root:
        return []
    dataset = validate_dataset(file, root[name])
    check_limit(file.name, dataset.size, MAX_ANIMALS, name.removesuffix("_json"))
    return [msgspec.json.decode(row, type=row_type) for row in decode_strings(np.ravel(dataset))]


def _label_videos(indices: np.ndarray, videos: Sequence[_Video]) -> Labels | None:
    """Return the name of each instance's video, or None if they are all in one."""
    present, codes = np.unique(indices, return_inverse=True)
    if len(present) == 1:
        return None
    if present[0] < 0 or present[-1] >= len(videos):  # older files may number them sparsely
        return Labels(codes, list(map(str, present)))
    paths = [(videos[index].backend or videos[index]).filename for index in present]
    stems = [PureWindowsPath(p if isinstance(p, str) else "".join(p[:1])).stem for p in paths]
    return Labels(codes, _make_unique(stems))


def _make_unique(names: Sequence[str]) -> list[str]:
    """Return `names`, with their indices appended if any is empty or repeated."""
    if all(names) and len(set(names)) == len(names):
        return list(names)
    return [f"{name}_{index}".lstrip("_") for index, name in enumerate(names)]


def _drop_unused_names(labels: Labels) -> Labels:
    present, codes = np.unique(labels.codes, return_inverse=True)
    names = [labels.names[code] for code in present]
    return Labels(codes, names).rename(names)


def _check_indices(file: File, indices: np.ndarray, size: int, noun: str) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < size:
        raise file.create_error(
            f"an instance refers to a {noun} that the file lacks; save it again from SLEAP"
        )
