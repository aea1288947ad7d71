"""Larvae that never move, and so are part of the background that the samples give.

A static object is a larva only if it has the shape and the contrast of the `LarvaModel`, lies where
larvae can be, and no larva moves elsewhere in its well.
"""

from typing import NamedTuple

import numpy as np

from danioflow.tracking.plate.appearance import (
    Matches,
    compute_evidence,
    compute_local_contrast,
    match_larvae,
)
from danioflow.tracking.plate.boxes import WellBoxes
from danioflow.tracking.plate.larva_model import CLEAR_OPACITY, LarvaModel

_CONTRAST_RANGE = 0.45, 2.2  # relative to the model's
_MIN_SIMILARITY, _MIN_CLEAR_SIMILARITY = 0.75, 0.85
_SIMILARITY_MARGIN = 0.12  # below the model's
_MIN_MOVER_SIMILARITY, _MIN_MOVER_CONTRAST = 0.8, 0.3  # in its best sample
_MIN_SCORE, _MIN_CLEAR_MARGIN = 0.38, 0.2  # relative to the score of a typical larva
_WALL_SCORE = 0.9  # added to the minimum where only 2% of the known larvae lie further out
_MIN_KNOWN_COUNT = 8  # of larvae, to measure their typical score and how far they reach
_DEFAULT_WALL_RANGE = 1.15, 1.55  # the radial distances over which `_WALL_SCORE` is added


class StaticLarvae(NamedTuple):
    """Each array has one entry per well."""

    matches: Matches  # the most larva-like object in the reference frame, which may be moving
    is_larva: np.ndarray
    is_uncertain: np.ndarray  # whether the evidence for `is_larva` is weak


def match_model(
    images: np.ndarray, differences: np.ndarray, search_weights: np.ndarray, model: LarvaModel
) -> Matches:
    """Match `model` to what is both dark in `images` and positive in `differences`."""
    (evidence,) = compute_evidence(images, differences, np.array([model.length_px]))
    return match_larvae(evidence, search_weights, model.length_px, model.template)


def match_static_objects(
    images: np.ndarray, anomalies: np.ndarray, boxes: WellBoxes, model: LarvaModel
) -> Matches:
    """Return the best match to what is dark in each of `images`, and differs from other wells.

    `anomalies` understate a larva that lies where other wells have a rim, so the object is also
    measured in its image alone.
    """
    prior = boxes.compute_static_prior()
    matches = match_model(images, anomalies, prior, model)
    y, x = np.ogrid[: boxes.shape[0], : boxes.shape[1]]
    for weights, head in zip(prior, matches.head, strict=True):
        weights *= (x - head.real) ** 2 + (y - head.imag) ** 2 < (0.2 * model.length_px) ** 2
    others = match_model(images, np.full_like(images, 255), prior, model)
    is_better = others.score > matches.score
    matches.assign(is_better, Matches(*(field[is_better] for field in others)))
    return matches


def find_foreign_movers(
    stack: np.ndarray, blobs: np.ndarray, matches: Matches, boxes: WellBoxes, model: LarvaModel
) -> np.ndarray:
    """Return for each well whether its moving `blobs` have a larva's shape in no sample of `stack`.

    Those are bubbles, probes or reflections. `matches` are those of the first sample.
    """

    def has_shape(matches: Matches) -> np.ndarray:
        has_tail = matches.contrast > 0.5 * matches.peak
        has_contrast = matches.peak > _MIN_MOVER_CONTRAST * model.contrast
        return has_tail & has_contrast & (matches.similarity > _MIN_MOVER_SIMILARITY)

    def has_larva(well: int) -> bool:
        images, weights = stack[:, well], boxes.search_weights[well, None]
        matches = match_model(images, images.max(axis=0) - images, weights, model)
        return bool(has_shape(matches).any())

    distance = np.hypot(blobs["x"][0] - matches.head.real, blobs["y"][0] - matches.head.imag)
    is_confirmed = has_shape(matches) & (distance < 0.6 * model.length_px)
    is_foreign = blobs["peak"].any(axis=0) & ~is_confirmed
    is_foreign[is_foreign] = [not has_larva(well) for well in np.flatnonzero(is_foreign).tolist()]
    return is_foreign


def find_static_larvae(
    matches: Matches, blobs: np.ndarray, is_foreign: np.ndarray, boxes: WellBoxes, model: LarvaModel
) -> StaticLarvae:
    """Classify the `matches` of the reference frame, given the moving `blobs` (samples × wells).

    In a well that `is_foreign`, the blobs can be a twitching part of a larva, but no other larva.
    """
    distance = np.hypot(blobs["x"] - matches.head.real, blobs["y"] - matches.head.imag)
    is_near = distance < model.length_px
    # The model is of a few wells, and its samples may have another illumination.
    is_known = is_near[0] & (blobs["peak"][0] > 0.6 * matches.peak) & ~is_foreign
    if is_known.sum() >= 3:
        model = model._replace(contrast=float(np.median(matches.contrast[is_known])))
    is_strong = (blobs["peak"] > 0.6 * model.contrast) & (
        blobs["length_px"] > 0.4 * model.length_px
    )
    is_elsewhere = (is_strong & ~is_near).mean(axis=0) >= 0.5
    is_elsewhere &= ~is_foreign
    # A larva that turns on the spot leaves only a part of itself in the background.
    twitches = (is_strong & is_near).any(axis=0) & (matches.contrast > 0.3 * model.contrast)
    travel_px = np.hypot(blobs["x"] - blobs["x"][0], blobs["y"] - blobs["y"][0])
    swims_away = (is_strong & (travel_px > 0.6 * model.length_px)).any(axis=0)
    twitches &= ~(is_foreign & (swims_away | (matches.similarity < _MIN_SIMILARITY)))
    swims_away &= ~is_foreign & is_near[0] & (blobs["peak"][0] > 0.8 * matches.peak)
    ratio = matches.contrast / model.contrast
    is_similar = (ratio > _CONTRAST_RANGE[0]) & (ratio < _CONTRAST_RANGE[1])
    is_similar &= matches.similarity > max(_MIN_SIMILARITY, model.similarity - _SIMILARITY_MARGIN)
    rows, columns = (
        np.rint(values).astype(int).clip(0, side - 1)
        for values, side in zip((matches.head.imag, matches.head.real), boxes.shape, strict=True)
    )
    radial_distance = boxes.radial_distance[np.arange(len(rows)), rows, columns]
    # The known larvae are those that move, or else the similar objects that most wells agree on.
    if is_known.sum() >= _MIN_KNOWN_COUNT:
        reached = blobs["radial_distance"][is_strong]
    else:
        is_known = is_similar
        reached = radial_distance[is_known]
    typical_score, wall = model.score, _DEFAULT_WALL_RANGE
    if is_known.sum() >= _MIN_KNOWN_COUNT:
        typical_score = float(np.median(matches.score[is_known]))
        inner, outer = np.quantile(reached, [0.75, 0.98]).clip(min=1)
        wall = inner, max(outer, inner + 0.1)
    # Ribs and rims are common, and larvae rare, where few of the known larvae reach.
    wall_fraction = np.maximum(radial_distance - wall[0], 0) / (wall[1] - wall[0])
    margin = matches.score / typical_score - (_MIN_SCORE + _WALL_SCORE * wall_fraction)
    is_larva = ((is_similar & (margin > 0)) | twitches) & ~is_elsewhere & ~swims_away
    is_clear = (matches.similarity > _MIN_CLEAR_SIMILARITY) & (margin > _MIN_CLEAR_MARGIN)
    if not model.is_moving and is_known.sum() < _MIN_KNOWN_COUNT:  # no other larva confirms it
        is_clear &= model.opacity > CLEAR_OPACITY and not model.has_rival
    return StaticLarvae(matches, is_larva, is_larva & ~is_clear & ~twitches)


def inpaint_larvae(
    backgrounds: np.ndarray, anomalies: np.ndarray, larvae: StaticLarvae, model: LarvaModel
) -> np.ndarray:
    """Remove the static `larvae` from `backgrounds` in place, and return the wells that changed."""
    columns, rows = (np.arange(side, dtype=np.float32) for side in backgrounds.shape[:0:-1])
    wells = []
    for well in np.flatnonzero(larvae.is_larva):
        offsets = columns + 1j * rows[:, None] - complex(larvae.matches.head[well])
        offsets /= larvae.matches.direction[well]
        x, y = offsets.real / model.length_px, offsets.imag / model.length_px
        is_body = (x > -1.1) & (x < 0.3) & (np.abs(y) < 0.2 + 0.25 * np.maximum(-x, 0))
        local_contrast = compute_local_contrast(backgrounds[well, None], model.length_px)[0]
        correction = np.clip(anomalies[well], 0, local_contrast) * is_body
        if correction.max() > 0.25 * model.contrast:
            backgrounds[well] = np.clip(backgrounds[well] + correction, 0, 255)
            wells.append(well)
    return np.array(wells, int)
