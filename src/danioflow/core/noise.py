"""The measurement error of one track."""

from msgspec import Struct


class TrackNoise(Struct, frozen=True, omit_defaults=True):
    """The apparent movement of an animal at rest, and the precision of its coordinates.

    Lengths are in the unit of the track. The defaults describe an exact track.
    """

    step: float = 0.0  # the maximum step length at rest
    travel: float = 0.0  # the maximum shift of the mean position at rest; 0 if it is not tested
    is_drift: bool = False  # `step` bounds undirected drift, since no jitter was seen
    smoothing_s: float = 0.0  # the width of the filter that the tracker applied
    quantum: float = 0.0  # the coordinates are rounded to multiples of this
