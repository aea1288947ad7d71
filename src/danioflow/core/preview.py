"""The result of calibrating a tracker on sampled frames, before the recording is tracked."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from danioflow.core.recording import Arena, RecordingInfo


class Detection(NamedTuple):
    """An animal that is detected in the preview frame."""

    name: str  # empty if its identity is unknown in this frame
    x: float  # px
    y: float


class Preview(NamedTuple):
    image: NDArray[np.uint8]  # one upright greyscale frame
    arenas: tuple[Arena, ...]  # in px, whereas those of `info` are in the unit of the tracks
    animals: tuple[Detection, ...]
    info: RecordingInfo
