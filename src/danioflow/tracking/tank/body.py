"""The size, contrast and silhouette of one fish, estimated from blobs that hold a single fish."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from danioflow.tracking.tank.blobs import Blobs

CELLS_PER_LENGTH = 24  # the resolution of the silhouette
_SILHOUETTE_GRID = np.mgrid[
    -CELLS_PER_LENGTH // 3 : CELLS_PER_LENGTH // 3 + 1,
    -CELLS_PER_LENGTH * 3 // 4 : CELLS_PER_LENGTH * 3 // 4 + 1,
]


class BodyModel(NamedTuple):
    """The first five fields are medians of those of `blobs.BLOB`. Lengths are in px."""

    area: float
    length: float
    width: float
    skew: float
    contrast: float
    silhouette: np.ndarray  # coverage of a straight fish, head to the right, centroid in the middle
    min_area: float  # of the smallest fish
    min_contrast: float  # of the faintest fish


def fit_body(
    samples: Sequence[Blobs], length_px: float | None = None, *, with_silhouette: bool = False
) -> BodyModel | None:
    """Return the median single fish of `samples`, or None if they have no blob near `length_px`.

    The silhouette is all zeros unless `with_silhouette`.
    """
    table = np.concatenate([sample.table for sample in samples])
    if length_px:
        table = table[np.abs(np.log(table["length"] / length_px)) < 0.4]
    if not len(table):
        return None
    # A weighted quantile, since specks and reflections may outnumber the fish. The weights are
    # capped, so that a hand in a few samples does not dominate.
    weights = table["area"] * table["contrast"] ** 2
    weights = np.minimum(weights, np.sort(weights)[-min(len(samples) // 2 + 1, len(weights))])
    order = np.argsort(table["area"])
    typical = table["area"][order][np.searchsorted(weights[order].cumsum(), 0.4 * weights.sum())]

    def select_single_fish(blobs: np.ndarray) -> np.ndarray:
        return blobs[np.abs(np.log(blobs["area"] / typical)) < 0.35]

    area, length, width, skew, contrast = (
        float(np.median(select_single_fish(table)[name])) for name in BodyModel._fields[:5]
    )
    silhouette = np.zeros(_SILHOUETTE_GRID.shape[1:])
    if with_silhouette:
        silhouettes = [
            _extract_silhouette(blob, sample.get_pixels(blob), area, length)
            for sample in samples
            for blob in select_single_fish(sample.table)[:3]
        ]
        silhouette[:] = np.median(silhouettes, axis=0)
    return BodyModel(area, length, width, skew, contrast, silhouette, area, contrast)


def fit_lower_limits(samples: Sequence[Blobs], body: BodyModel, fish_count: int) -> BodyModel:
    """Return `body` with `min_area` and `min_contrast` from samples with `fish_count` blobs."""
    minima = []
    for table, _ in samples:
        table = table[table["area"] > 0.15 * body.area]
        fish = table[np.argsort(-table["area"] * table["contrast"])[:fish_count]]
        if len(fish) == fish_count:
            minima.append((fish["area"].min(), fish["contrast"].min()))
    if len(minima) < 0.6 * len(samples):
        # An intermittent faint blob is a reflection, but a small one of full contrast is a fish.
        minima = [(area, body.contrast) for area, value in minima if value > 0.8 * body.contrast]
    if len(minima) < 0.15 * len(samples):
        return body
    area, contrast = np.quantile(minima, 0.6, axis=0).tolist()
    return body._replace(min_area=min(area, body.area), min_contrast=min(contrast, body.contrast))


def _extract_silhouette(
    blob: np.record, pixels: np.ndarray, body_area: float, body_length: float
) -> np.ndarray:
    """Resample the coverage of `blob` along its parabolic midline, scaled to `body_area`."""
    left, top, coverage = int(pixels["x"].min()), int(pixels["y"].min()), pixels["coverage"]
    patch = np.zeros((pixels["y"].max() - top + 1, pixels["x"].max() - left + 1), np.float32)
    patch[pixels["y"] - top, pixels["x"] - left] = coverage
    rotation, variance = np.exp(1j * blob["heading"]), (blob["length"] / 4) ** 2
    local = (pixels["x"] - blob["x"] + 1j * (pixels["y"] - blob["y"])) / rotation
    parabola = local.real**2 - variance
    bend = np.sum(coverage * parabola * local.imag) / (np.sum(coverage * parabola**2) + 1e-9)
    cell_px = body_length / CELLS_PER_LENGTH * np.sqrt(blob["area"] / body_area)
    lateral, axial = cell_px * _SILHOUETTE_GRID
    offsets = (axial + 1j * (lateral + bend * (axial**2 - variance))) * rotation
    x, y = offsets.real + blob["x"] - left, offsets.imag + blob["y"] - top
    straight = cv2.remap(patch, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR)
    return cv2.GaussianBlur((straight + straight[::-1]) / 2, (0, 0), 0.5)


def compute_dissimilarity(table: np.ndarray, body: BodyModel) -> np.ndarray:
    """Return each blob's largest absolute log ratio to `body`, over its dimensions and contrast."""
    ratios = [table[name] / getattr(body, name) for name in ("length", "width", "contrast")]
    return np.abs(np.log([*ratios, np.sqrt(table["area"] / body.area)])).max(axis=0)
