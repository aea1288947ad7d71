"""Body parts: which one to track, the heading from two of them, and instances without a track."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from danioflow.core.errors import format_list, format_suggestion
from danioflow.readers.model import Labels, Request
from danioflow.readers.table import File

UNTRACKED = ""  # the label of an instance without a track that is alone in its frame
UNTRACKED_AMONG_OTHERS = "\0"

# Selected by name, so that all recordings of a study use the same point.
_TRUNK_PARTS = (
    "wcentroid centroid center centre centerpoint bodycenter bodycentre body midbody swimbladder "
    "bladder pcentroid trunk thorax shoulder"
)
_HEAD_PARTS = "head snout nose nosepoint mouth rostrum"
# The trunk is rigid, whereas the tail beats, so it is the better origin of a heading.
_REAR_PARTS = f"{_TRUNK_PARTS} body1 spine1 tailbase tail1 tail tailtip caudalfin tailfin"
_MAX_LANDMARK_SPREAD_PX = 10.0
_MAX_LANDMARK_SPREAD_RATIO = 0.05  # to the part with the largest spread


def select_body_part(file: File, request: Request, parts: Sequence[str]) -> tuple[str, list[str]]:
    """Return the one of `parts` to track, and the notes that report the selection.

    That is the setting `body_part`, or else the most central part, or else the first.
    """
    if not parts:
        raise file.create_format_error("a file of positions")
    if len(set(map(_normalize_name, parts))) == 1:
        return parts[0], []
    if name := request.settings.body_part:
        selected = _require_part(file, name, parts)
    else:
        selected = _find_part(f"{_TRUNK_PARTS} head", parts) or parts[0]
    return selected, [f"The body part is {selected}, of {format_list(dict.fromkeys(parts))}."]


def sort_parts(parts: Iterable[str]) -> list[str]:
    """Sort `parts` by name, with the head first and the tail last, for files of either order."""

    def get_key(part: str) -> tuple[bool, bool, str]:
        is_tail = re.search("tail|caudal|fin", part, re.IGNORECASE)
        return _find_part(_HEAD_PARTS, [part]) is None, bool(is_tail), part

    return sorted(parts, key=get_key)


def exclude_landmarks(
    file: File, request: Request, parts: Sequence[str], samples: Iterable[np.ndarray]
) -> Sequence[str]:
    """Return the `parts` that may be tracked by default: none of them is a static landmark.

    `samples` are consecutive blocks of positions in px, by part, animal, axis and frame. They are
    consumed only until the default part has moved. If that is a landmark, and no moving part has
    an anatomical name, this raises an InputError.
    """
    if request.settings.body_part or len(parts) < 2:
        return parts
    default, spreads = parts.index(select_body_part(file, request, parts)[0]), np.zeros(len(parts))
    for sample in samples:
        spreads = np.fmax(spreads, _compute_spreads(sample))
        if spreads[default] > _MAX_LANDMARK_SPREAD_PX:
            return parts
    is_static = spreads < _MAX_LANDMARK_SPREAD_RATIO * spreads.max()
    if not is_static[default]:
        return parts
    moving = sort_parts(part for part, static in zip(parts, is_static, strict=True) if not static)
    if not _find_part(f"{_TRUNK_PARTS} {_HEAD_PARTS}", moving):
        raise file.create_error(
            f"the point {parts[default]} does not move, so it may be a landmark; set `body_part` "
            f"to the point to track (these move: {format_list(moving)})"
        )
    return moving


def select_heading_parts(
    request: Request, parts: Sequence[str], file: File | None = None
) -> tuple[str, str] | None:
    """Return the rear and the front one of `parts`, from the setting `heading_parts` or by name.

    With `file`, a part in the setting that is not in `parts` is an InputError.
    """
    if not (names := request.settings.heading_parts) or len(set(parts)) < 2:
        rear, front = _find_part(_REAR_PARTS, parts), _find_part(_HEAD_PARTS, parts)
    elif file:
        rear, front = (_require_part(file, name, parts) for name in names)
    else:
        rear, front = (_find_part(_normalize_name(name), parts) for name in names)
    return (rear, front) if rear and front else None


def compute_heading(rear_x: Any, rear_y: Any, front_x: Any, front_y: Any) -> np.ndarray:
    """Return the direction from the rear to the front point, or NaN where they coincide."""
    dx, dy = np.subtract(front_x, rear_x, dtype=float), np.subtract(front_y, rear_y, dtype=float)
    is_coincident = (dx == 0) & (dy == 0)
    heading = np.arctan2(dy, dx, out=dx)
    heading[is_coincident] = np.nan
    return heading


def label_untracked(track: Labels, frame: np.ndarray) -> Labels:
    """Return `track`, with UNTRACKED_AMONG_OTHERS where an UNTRACKED instance shares its frame."""
    if UNTRACKED not in track.names:
        return track
    _, inverse, counts = np.unique(frame, return_inverse=True, return_counts=True)
    is_shared = track.is_in([UNTRACKED]) & (counts[inverse] > 1)
    names = [*track.names, UNTRACKED_AMONG_OTHERS]
    codes = np.where(is_shared, len(track.names), track.codes.astype(np.int32))
    used, codes = np.unique(codes, return_inverse=True)
    return Labels(codes.astype(np.int32), [names[code] for code in used])


def _compute_spreads(sample: np.ndarray) -> np.ndarray:
    """Return each part's largest range from the 5th to the 95th percentile, in any animal or axis.

    It is NaN for a part without positions.
    """
    ordered, last = np.sort(sample), np.maximum(np.isfinite(sample).sum(-1, keepdims=True) - 1, 0)
    low, high = (
        np.take_along_axis(ordered, np.rint(quantile * last).astype(int), -1)
        for quantile in (0.05, 0.95)
    )
    return np.fmax.reduce((high - low).reshape(len(sample), -1), axis=1)


def _find_part(keys: str, parts: Sequence[str]) -> str | None:
    """Return the part named by the first possible of the space-separated, normalized `keys`."""
    part_by_key = {_normalize_name(part): part for part in reversed(parts)}
    return next((part_by_key[key] for key in keys.split() if key in part_by_key), None)


def _require_part(file: File, name: str, parts: Sequence[str]) -> str:
    if not (part := name if name in parts else _find_part(_normalize_name(name), parts)):
        raise file.create_error(f"it has no body part '{name}'; {format_suggestion(name, parts)}")
    return part


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
