"""The JSON file that ties the correction rows of a recording to the tracks they were written for.

Imported at planning time, so it depends on neither numpy nor pyarrow. Positions and lengths are
in source units: pixels where the tracks were scaled by `px_per_mm`, else the unit of the tracks.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from danioflow.core.errors import InputError
from danioflow.core.settings import Positive
from danioflow.io.atomic import write_atomically
from danioflow.motion.corrections.row import Correction

type Region = Literal["before", "inside", "after"]
type GroupType = Literal["boundary", "span", "crowded", "absent", "excluded"]


class Sample(Struct, frozen=True, array_like=True):
    """The position of one animal in one frame."""

    frame: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    time_s: float
    x: float
    y: float
    radius: float  # a position within this distance belongs to the same animal


class SampleGroup(Struct, frozen=True):
    """Samples of one animal in one region of a row's interval, evaluated together.

    boundary: ordered by distance from a boundary; the first conclusive samples decide.
    span: distributed over the region; all are evaluated.
    crowded: frames with another animal nearby; they can show a renumbering, but not a match.
    absent: frames of a region in which the animal has no position; x and y are unused.
    excluded: an animal that the row does not name, and that the named one must not replace.
    """

    animal: str
    region: Region
    kind: GroupType
    samples: tuple[Sample, ...]  # empty if the animal was never separated from the others


class RowAnchor(Struct, frozen=True):
    """A row, and its animals in the tracks that result from the rows above it."""

    row: Correction
    groups: tuple[SampleGroup, ...]
    well: tuple[float, float, float] | None  # x, y and radius, if a well fixes the identity


class AnchorFile(Struct, frozen=True):
    """The anchors of one recording, and the properties of the tracks that they describe."""

    version: Literal[1]
    tracks_sha256: str
    length_unit: str | None
    scale: Positive  # source units per unit of the tracks
    body_length: Positive
    animal_count: int
    video_samples: tuple[Sample, ...]  # of any animal, over the whole recording
    anchors: tuple[RowAnchor, ...]


def read_anchor_file(anchor_path: Path) -> AnchorFile | None:
    """Return the content of `anchor_path`, or None if it does not exist."""
    try:
        return msgspec.json.decode(anchor_path.read_bytes(), type=AnchorFile)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{anchor_path}: the file is damaged or from a later version of danioflow ({error}); "
            "restore it from a backup, or delete it, run, and check every correction of this "
            "recording in the overlay"
        ) from error


def write_anchor_file(anchor_path: Path, anchor_file: AnchorFile) -> None:
    """Write `anchor_file` to `anchor_path` atomically, unless the file already has this content."""
    content = msgspec.json.encode(anchor_file) + b"\n"
    if not anchor_path.exists() or anchor_path.read_bytes() != content:
        write_atomically(anchor_path, content)


def has_unanchored_rows(corrections: Sequence[Correction], anchor_path: Path) -> bool:
    """Whether `corrections` has a row, or a repeat of a row, that `anchor_path` lacks."""
    stored = read_anchor_file(anchor_path)
    anchored_rows = Counter(anchor.row for anchor in stored.anchors) if stored else Counter()
    return bool(Counter(corrections) - anchored_rows)
