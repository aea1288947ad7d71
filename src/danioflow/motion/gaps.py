"""The gap model: which gaps are filled, and with what.

Dropping a gap cuts rests and bouts in two, and a straight line through it lengthens bouts and
shortens the path. So a short gap takes the values of a donor: the most similar observed interval
of the same animal, close in time (nearest-neighbour hot-deck imputation). A gap within a rest is
rest. A long gap, or one across a jump, stays missing.
"""

from typing import NamedTuple

import numpy as np

MAX_GAP_S = 30.0  # half of the rest that counts as sleep
MIN_MAX_GAP_SAMPLES = 3  # the limit for samples or bins that are longer than MAX_GAP_S / 3
# A gap up to this long is filled first, so that it invalidates no donor of a longer one. Between
# positions, it is a straight line if it has no donor.
BRIEF_GAP_S = 0.5
_MAX_HIDDEN_BOUT_S = 0.125  # up to this long between two steps of movement, it hides no pause
# A jump is faster than _JUMP_FACTOR times this quantile of the observed speeds of movement.
_SPEED_QUANTILE, _JUMP_FACTOR = 0.99, 3.0
_MIN_SPEED_COUNT = 20
_CANDIDATE_COUNT = 64  # the donors that are compared for one gap
_ADJACENT_OFFSETS = np.outer(np.arange(1, 9), [-1, 1]).ravel()  # in lengths of the gap
_CONTEXT_BINS = 8  # on each side of a gap in activity


class Gaps(NamedTuple):
    """Runs of missing values in a series."""

    start: np.ndarray
    size: np.ndarray

    def take(self, index: np.ndarray) -> Gaps:
        """Return the gaps that the integer array or mask `index` selects."""
        return Gaps(self.start[index], self.size[index])

    def list_indices(self) -> np.ndarray:
        """Return the index of every value in the gaps."""
        offsets = np.cumsum(self.size) - self.size
        return np.repeat(self.start - offsets, self.size) + np.arange(self.size.sum())


def count_max_gap_samples(interval_s: float) -> int:
    """Return the largest number of consecutive missing samples, `interval_s` apart, to fill."""
    return max(MIN_MAX_GAP_SAMPLES, round(MAX_GAP_S / max(interval_s, 1e-3)))


def find_gaps(is_missing: np.ndarray) -> Gaps:
    """Return the runs of true values in `is_missing`."""
    edges = np.flatnonzero(np.diff(is_missing, prepend=False, append=False))
    return Gaps(edges[::2], edges[1::2] - edges[::2])


def is_jump(speeds: np.ndarray, moving_speeds: np.ndarray) -> np.ndarray:
    """Return the mask of `speeds` that an animal with the observed `moving_speeds` cannot reach."""
    if len(moving_speeds) < _MIN_SPEED_COUNT:
        return np.zeros(len(speeds), bool)
    return speeds > _JUMP_FACTOR * np.quantile(moving_speeds, _SPEED_QUANTILE)


def fill_step_gaps(
    positions: np.ndarray, lengths: np.ndarray, gaps: Gaps, threshold: float, interval_s: float
) -> None:
    """Replace the straight lines in `gaps` by the steps of donors, in place.

    Step i of `lengths` leads from `positions[i]` to the next, and is 0 at rest. A gap whose ends
    are no further apart than `threshold` is left as it is. A donor matches the gap's net
    displacement and the steps on both sides, and is scaled to that displacement. A gap without a
    donor becomes NaN unless it is brief.
    """
    chords = np.abs(positions[gaps.start + gaps.size] - positions[gaps.start])
    gaps, chords = gaps.take(chords > threshold), chords[chords > threshold]
    lengths[gaps.list_indices()] = np.repeat(chords / gaps.size, gaps.size)
    levels = _compute_levels(np.where(lengths <= threshold, 0, lengths))
    hidden_s = (gaps.size - 1) * interval_s
    is_in_bout = (hidden_s <= _MAX_HIDDEN_BOUT_S) & _is_within_movement(lengths > threshold, gaps)
    lines, is_brief = lengths.copy(), hidden_s <= BRIEF_GAP_S
    lengths[gaps.take(~is_in_bout).list_indices()] = np.nan
    for selected, fallback in ((is_brief & ~is_in_bout, lines), (~is_brief, None)):
        if not selected.any():
            continue
        batch = gaps.take(selected)
        # Each candidate overlaps or adjoins a step of movement, at a varying offset.
        anchors = _list_nearest(np.flatnonzero(lengths > 0), batch)
        shifts = np.arange(anchors.shape[1]) * 0.618034 % 1 * (batch.size[:, None] + 1)
        # An animal also drifts at rest, so the intervals next to the gap are candidates too.
        adjacent = batch.start[:, None] + (batch.size[:, None] + 1) * _ADJACENT_OFFSETS
        starts = np.hstack([anchors + 1 - shifts.astype(int), adjacent])
        starts = starts.clip(0, len(lengths) - batch.size[:, None])
        donor_chords = np.abs(positions[starts + batch.size[:, None]] - positions[starts])
        with np.errstate(divide="ignore", invalid="ignore"):
            scales = chords[selected, None] / donor_chords
            costs = np.log(scales) ** 2 + _compare_edges(levels, batch, starts)
        donors, has_donor = _select_donors(costs, lengths, batch, starts)
        if fallback is not None:
            lengths[batch.list_indices()] = fallback[batch.list_indices()]
        rows, batch = np.flatnonzero(has_donor), batch.take(has_donor)
        source = Gaps(starts[rows, donors], batch.size).list_indices()
        lengths[batch.list_indices()] = lengths[source] * scales[rows, donors].repeat(batch.size)


def _is_within_movement(is_moving: np.ndarray, gaps: Gaps) -> np.ndarray:
    """Return the mask of `gaps` whose first step and both adjacent steps are movement."""
    padded = np.pad(is_moving, 1)
    return padded[gaps.start] & padded[gaps.start + 1] & padded[gaps.start + gaps.size + 1]


def _compute_levels(values: np.ndarray) -> np.ndarray:
    """Return `values` on a scale with a mean of 1 in movement, for matching donors.

    The square root makes the difference between rest and movement count more than its size.
    """
    levels = np.sqrt(np.abs(values))
    return levels / (levels[levels > 0].mean() if np.any(levels > 0) else 1)


def fill_bin_gaps(activity: np.ndarray, gaps: Gaps, bin_s: float) -> None:
    """Fill `gaps` in one animal's `activity` from donors with the same context, in place."""
    is_brief = gaps.size <= max(2, BRIEF_GAP_S / bin_s)
    for batch in (gaps.take(is_brief), gaps.take(~is_brief)):
        if not len(batch.start):
            continue
        levels = _compute_levels(activity)
        before = _compute_trailing_means(levels)
        after = _compute_trailing_means(levels[::-1])[::-1]
        starts = _list_nearest(np.flatnonzero(np.isfinite(activity)), batch)
        starts = starts.clip(max=len(activity) - batch.size[:, None])
        stops, gap_stops = starts + batch.size[:, None], batch.start + batch.size
        costs = _compare_edges(levels, batch, starts)
        costs += np.nan_to_num((before[starts] - before[batch.start, None]) ** 2, nan=1)
        costs += np.nan_to_num((after[stops] - after[gap_stops, None]) ** 2, nan=1)
        donors, has_donor = _select_donors(costs, activity, batch, starts)
        rows, filled = np.flatnonzero(has_donor), batch.take(has_donor)
        source = Gaps(starts[rows, donors], filled.size).list_indices()
        activity[filled.list_indices()] = activity[source]
        is_in_rest = (before[batch.start] + after[gap_stops] == 0) & (batch.size <= _CONTEXT_BINS)
        activity[batch.take(is_in_rest).list_indices()] = 0


def _compute_trailing_means(values: np.ndarray) -> np.ndarray:
    """Return the mean of the finite values in the _CONTEXT_BINS before each index and the end."""
    is_finite, window = np.isfinite(values), np.ones(_CONTEXT_BINS)
    sums, counts = (
        np.convolve(np.append(0, series), window)[: len(values) + 1]
        for series in (np.where(is_finite, values, 0), is_finite)
    )
    return sums / np.where(counts > 0, counts, np.nan)


def _list_nearest(indices: np.ndarray, gaps: Gaps) -> np.ndarray:
    """Return a row of the sorted `indices` around each of `gaps`, the closest first.

    Around a long gap they are spaced, so that the candidates do not all overlap.
    """
    ranks = np.arange(min(_CANDIDATE_COUNT, 2 * len(indices)))
    spacings = (gaps.size[:, None] // 2).clip(1, max(len(indices) // _CANDIDATE_COUNT, 1))
    offsets = np.where(ranks % 2, -(ranks + 1) // 2, ranks // 2) * spacings
    return indices[(indices.searchsorted(gaps.start)[:, None] + offsets).clip(0, len(indices) - 1)]


def _compare_edges(values: np.ndarray, gaps: Gaps, starts: np.ndarray) -> np.ndarray:
    """Return the squared differences between the `values` next to `gaps` and to the candidates."""
    padded, costs = np.pad(values, 1, constant_values=np.nan), np.zeros(starts.shape)
    for offset in (0, gaps.size[:, None] + 1):
        differences = padded[starts + offset] - padded[gaps.start[:, None] + offset]
        costs += np.nan_to_num(differences**2, nan=1)
    return costs


def _select_donors(
    costs: np.ndarray, values: np.ndarray, gaps: Gaps, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the column of the cheapest complete candidate, and the mask of `gaps` with one."""
    missing_counts = np.append(0, np.cumsum(np.isnan(values)))
    is_complete = missing_counts[starts + gaps.size[:, None]] == missing_counts[starts]
    costs = np.where(is_complete & np.isfinite(costs), costs, np.inf)
    has_donor = np.isfinite(costs).any(axis=1)
    return (costs[has_donor].argmin(axis=1) if has_donor.any() else np.empty(0, int)), has_donor
