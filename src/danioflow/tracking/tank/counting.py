"""The number of fish in a tank, from the blobs of its samples."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from danioflow.tracking.tank.body import BodyModel
from danioflow.tracking.tank.candidates import (
    compute_constancy,
    compute_shape_score,
    measure_vacancy,
)
from danioflow.tracking.tank.similarity import Appearance, measure_dissimilarities

_TOLERANCE_RANGE = 0.3, 0.7
_CLEAR_FRACTION = 0.7  # of the tolerance, within which a blob is surely a fish
_MIN_VACANCY = 0.2  # below which an irregular blob is text, or another object that changes in place
_MIN_CONSTANCY = 0.85  # of the count by area, if every blob holds fish
_MIN_SINGLE_FRACTION = 0.65  # of the blobs, if the fish have a constant shape
_MIN_LOG_ODDS = 2.5  # of clutter against more fish
_MIN_CLEAR_CONSTANCY = 0.5
_OUTLIER_PROBABILITY = 0.03  # of a sample's count


class FishCount(NamedTuple):
    total: int
    is_variable: bool  # whether a fish's size and contrast vary widely, as from the side
    unclear_range: tuple[int, int] | None = None  # of the samples' counts, if none predominates


def count_fish(tables: Sequence[np.ndarray], body: BodyModel) -> FishCount:
    """Estimate the number of fish from the BLOBs of each sample in `tables`.

    Two hypotheses compete: that every blob of about a fish's contrast holds fish, or that only
    blobs of a fish's shape do, and the others are clutter.
    """
    appearance = _create_appearance(body)
    masks = [measure_dissimilarities(table, appearance) < _TOLERANCE_RANGE[0] for table in tables]
    singles = np.array([mask.sum() for mask in masks])
    blobs, by_area = _count_blobs(tables, masks, body, is_variable=False)
    with_small = _count_blobs(tables, masks, body, is_variable=True)[0]
    is_variable = singles.sum() < _MIN_SINGLE_FRACTION * blobs.sum() < 0.6 * with_small.sum()
    blobs = with_small if is_variable else blobs
    # Quantiles allow for fish that are occluded or merged in some samples, and for spurious blobs.
    # In a large school, some fish are hidden in nearly every sample.
    strict, permissive = (np.quantile(values, 0.85, method="higher") for values in (singles, blobs))
    fraction = np.interp(permissive, [10, 40], [0.3, 0.85])
    permissive = max(permissive, np.quantile(by_area, fraction, method="lower"))
    has_clutter = (
        strict > 0
        and compute_constancy(by_area, permissive) < _MIN_CONSTANCY
        and _compute_log_likelihood(singles, strict) - _compute_log_likelihood(singles, permissive)
        > _MIN_LOG_ODDS
    )
    if has_clutter:
        return FishCount(int(strict), False)
    constancy = max(compute_constancy(values, permissive) for values in (blobs, by_area))
    low, high = np.quantile(blobs, [0.25, 0.9], method="nearest").astype(int).tolist()
    is_unclear = constancy < _MIN_CLEAR_CONSTANCY or singles.sum() < 0.15 * blobs.sum()
    is_unclear &= high > max(low + 1, 2)
    return FishCount(int(permissive), bool(is_variable), (low, high) if is_unclear else None)


def _count_blobs(
    tables: Sequence[np.ndarray], masks: Sequence[np.ndarray], body: BodyModel, is_variable: bool
) -> np.ndarray:
    """Return each sample's number of blobs that may hold fish, and the fish that their areas imply.

    `masks` select the blobs of a fish's shape. If that `is_variable`, as from the side, the small
    and faint blobs of fish that face the camera count too.
    """
    min_contrast, min_area, min_shape = (0.55, 0.12, 0) if is_variable else (0.72, 0.3, 0.3)
    table, is_single = np.concatenate(tables), np.concatenate(masks)
    areas = table["area"] / body.area
    is_fish = (table["contrast"] > min_contrast * body.contrast) & ~is_single
    is_fish &= (areas > min_area) & (areas < max(map(np.count_nonzero, masks)) + 5)
    is_fish &= (areas > 1.3) | (compute_shape_score(table) > min_shape)
    is_fish[is_fish] = measure_vacancy(table[is_fish], tables) > _MIN_VACANCY
    is_fish |= is_single
    samples = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    weights = is_fish, is_fish * np.maximum(np.floor(areas + 0.25), 1)
    return np.array([np.bincount(samples, values, len(tables)) for values in weights])


def _compute_log_likelihood(counts: np.ndarray, fish_count: float) -> float:
    """Return the log likelihood of `counts` if each of `fish_count` fish is counted by chance."""
    total = max(int(fish_count), 1)
    rate = np.minimum(counts, total).mean() / total
    probabilities = [
        math.comb(total, count) * rate**count * (1 - rate) ** max(total - count, 0)
        for count in counts.tolist()
    ]
    return float(np.log(np.add(probabilities, _OUTLIER_PROBABILITY)).sum())


def _create_appearance(body: BodyModel) -> Appearance:
    return Appearance(**{name: getattr(body, name, 0.0) for name in Appearance._fields})


def fit_appearance(tables: Sequence[np.ndarray], body: BodyModel, fish_count: int) -> Appearance:
    """Return the appearance of `body`, with the tolerance that `fish_count` fish need."""
    appearance = _create_appearance(body)
    nearest = [np.sort(measure_dissimilarities(table, appearance))[:fish_count] for table in tables]
    spread = np.median(np.concatenate(nearest))
    return appearance._replace(tolerance=float(np.clip(2.5 * spread, *_TOLERANCE_RANGE)))


def locate_fish(
    table: np.ndarray, appearance: Appearance, fish_count: int, mask: np.ndarray
) -> np.ndarray:
    """Return x + iy of up to `fish_count` BLOBs of `table` in `mask` that have `appearance`."""
    table = table[mask[table["y"].astype(int), table["x"].astype(int)]]
    dissimilarities = measure_dissimilarities(table, appearance)
    order = np.argsort(dissimilarities)[:fish_count]
    fish = table[order[dissimilarities[order] < _CLEAR_FRACTION * appearance.tolerance]]
    return fish["x"] + 1j * fish["y"]
