"""The span of time in which the recordings of one analysis are compared."""

import math
from collections.abc import Mapping
from statistics import median

from msgspec import Struct

from danioflow.core.errors import format_list
from danioflow.core.recording import RecordingInfo

MIN_LENGTH_FRACTION = 1 / 3  # of the median length; a shorter recording was aborted
_TIME_TOLERANCE = 0.005  # of the shortest length; closer starts or ends are equal


class CommonSpan(Struct, frozen=True):
    """The limits on the recordings' times. Each is None if the recordings agree in it."""

    from_s: float | None = None
    to_s: float | None = None
    length_s: float | None = None  # from each recording's start, if they hardly overlap

    def get_limits(
        self, info: RecordingInfo, from_s: float | None = None, to_s: float | None = None
    ) -> tuple[float | None, float | None]:
        """Return the start and end for the recording `info`, or else an analysis's own."""
        if self.length_s:
            return from_s, max(info.start_s, from_s or 0.0) + self.length_s
        return self.from_s or from_s, self.to_s or to_s


def find_common_span(
    infos: Mapping[str, RecordingInfo], from_s: float | None, to_s: float | None
) -> tuple[CommonSpan, list[str], list[str]]:
    """Return the span of `infos` within `from_s` and `to_s`, the aborted recordings, and notes."""
    spans = {
        name: (max(info.start_s, from_s or 0.0), min(info.duration_s, to_s or math.inf))
        for name, info in infos.items()
    }
    lengths_s = {
        name: end_s - start_s for name, (start_s, end_s) in spans.items() if end_s > start_s
    }
    if not lengths_s:
        return CommonSpan(), [], []
    median_s, notes = median(lengths_s.values()), []
    if aborted := [name for name in lengths_s if lengths_s[name] < MIN_LENGTH_FRACTION * median_s]:
        notes.append(
            f"Excluded as aborted, with under a third of the median length ({median_s:g} s): "
            f"{format_list(f'{name} ({lengths_s[name]:g} s)' for name in aborted)}."
        )
    names = [name for name in lengths_s if name not in aborted]
    shortest_s = min(lengths_s[name] for name in names)
    tolerance_s = _TIME_TOLERANCE * shortest_s
    starts_s, ends_s = ({name: spans[name][side] for name in names} for side in (0, 1))
    last, first = max(names, key=starts_s.__getitem__), min(names, key=ends_s.__getitem__)
    if ends_s[first] - starts_s[last] < MIN_LENGTH_FRACTION * shortest_s:
        # Parts of one session, such as before and after a drug.
        if max(lengths_s.values()) - shortest_s <= tolerance_s:
            return CommonSpan(), aborted, notes
        notes.append(
            f"The recordings cover different times, so the first {shortest_s:g} s of each are "
            "compared."
        )
        return CommonSpan(length_s=shortest_s), aborted, notes
    start_s = starts_s[last] if starts_s[last] - min(starts_s.values()) > tolerance_s else None
    end_s = ends_s[first] if max(ends_s.values()) - ends_s[first] > tolerance_s else None
    if start_s:
        notes.append(
            f"The recordings start at different times, so all are compared from {start_s:g} s, "
            f"where {last} starts."
        )
    if end_s:
        notes.append(
            f"The recordings differ in length, so all are compared up to {end_s:g} s, where "
            f"{first} ends. Later phases are not compared, and a later stimulus only among the "
            "recordings that have it. To compare more, leave out short ones with `where`."
        )
    return CommonSpan(start_s, end_s), aborted, notes
