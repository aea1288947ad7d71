"""Selection of the larvae's polarity, length and appearance among competing hypotheses.

Each polarity and length is matched to a sample of wells, once in what moves and once in what
differs from the other wells. Evidence counts only if it is also visible in the frame itself, which
the ghost that a larva leaves in a background is not.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from danioflow.tracking.hypotheses import (
    MIN_SCORE_RATIO,
    Hypothesis,
    compute_length_weight,
    select_hypothesis,
)
from danioflow.tracking.plate.appearance import (
    Matches,
    compute_evidence,
    compute_score,
    match_larvae,
)
from danioflow.tracking.plate.blobs import INSIDE_WEIGHT
from danioflow.tracking.plate.boxes import WellBoxes
from danioflow.tracking.plate.median_well import compute_anomalies, compute_median_wells
from danioflow.tracking.plate.well_lattice import interpolate_peak
from danioflow.tracking.settings import TrackingSettings

_LENGTH_STEP = np.sqrt(2)
_MOVING_WELL_COUNT, _STATIC_WELL_COUNT = 8, 12
_MOVEMENT_WEIGHT = 5.0  # of a moving object's score, relative to a static one's
_STATIONARY_WEIGHT = 0.4  # a further factor, for objects that change in one location
_MIN_MOVING_SIMILARITY, _MIN_STATIC_SIMILARITY = 0.6, 0.75
# A larva's eyes are nearly opaque, and the plate's own features seldom are.
_MIN_OPACITY, CLEAR_OPACITY = 0.12, 0.33


class LarvaModel(NamedTuple):
    """The appearance of the larvae, from the best matches of the selected hypothesis."""

    is_bright: bool
    is_moving: bool  # whether the matches are of moving objects
    length_px: float  # of the template
    contrast: float  # grey levels
    similarity: float  # the median, to the generic template
    opacity: float  # `contrast`, relative to the brighter of larva and floor
    template: np.ndarray
    has_rival: bool = False  # whether a single well has another static object nearly as good

    @property
    def score(self) -> float:
        """The score of a typical match."""
        return float(compute_score(np.array(self.contrast), np.array(self.similarity)))


class _Evidence(NamedTuple):
    """Boxes in which larvae of `polarity` are dark, and their difference from a background."""

    polarity: int
    is_moving: bool
    images: np.ndarray  # the wells of `boxes`, repeated for each sample
    differences: np.ndarray
    boxes: WellBoxes
    weight: float  # of the score
    floor_level: float  # grey levels, not inverted


def select_larva_model(
    stack: np.ndarray,
    boxes: WellBoxes,
    radius_px: float,
    min_peak: float,
    settings: TrackingSettings,
    image: np.ndarray,
) -> LarvaModel | None:
    """Return the model that best explains the aligned samples `stack`, or None without larvae.

    Raise CalibrationError, with the candidates in the frame `image`, if none is clearly the best.
    """
    min_px = min(max(0.08 * radius_px, 9), settings.body_length_px or np.inf)
    max_px = max(1.6 * radius_px, min_px + 1, settings.body_length_px or 0)
    lengths_px = np.exp(np.arange(np.log(min_px), np.log(max_px), np.log(_LENGTH_STEP)))
    candidates = [
        candidate
        for evidence in _iter_evidence(stack, boxes, settings)
        for candidate in _iter_candidates(evidence, lengths_px, min_peak, settings.body_length_px)
    ]
    if not candidates:
        return None
    candidates.sort(key=lambda candidate: -candidate[0].score)
    (best, model), *others = candidates
    rivals = [rival for rival, _ in others if MIN_SCORE_RATIO * rival.score > best.score]
    if len(boxes.origins) == 1 and not model.is_moving:  # then another size is another position
        rivals, has_rival = (
            [each for each in rivals if each.polarity != best.polarity],
            bool(rivals),
        )
        model = model._replace(has_rival=has_rival)
    if best.contrast < 2 * min_peak and any(each.polarity != best.polarity for each in rivals):
        return None  # compression artefacts, which have both polarities
    select_hypothesis([best, *rivals], image)
    return model


def _iter_evidence(
    stack: np.ndarray, boxes: WellBoxes, settings: TrackingSettings
) -> Iterator[_Evidence]:
    """Yield a sample of the wells that vary, and one of all wells, for each permitted polarity."""
    ranges = np.ptp(stack, axis=0)
    variation = np.array([(well.astype(np.float32) ** 3).sum() for well in ranges[:, ::2, ::2]])
    # Not only the wells that vary most, which would be those with a counter or a bubble.
    moving = np.argsort(-variation)[: (variation >= 0.03 * variation.max()).sum()]
    moving = moving[_select_evenly(len(moving), _MOVING_WELL_COUNT)]
    static = _select_evenly(len(ranges), _STATIC_WELL_COUNT)
    moving_boxes, static_boxes = boxes.take(moving), boxes.take(static)
    floor_level = float(np.median(stack[0, static][static_boxes.radial_distance < 0.8][::7]))
    medians = compute_median_wells(stack[0, static], static_boxes)
    for polarity in {None: (1, -1), "dark": (1,), "pale": (-1,)}[settings.polarity]:
        invert_mask = np.uint8(255 * (polarity < 0))
        images = stack[0, static] ^ invert_mask
        anomalies = compute_anomalies(images, medians if polarity > 0 else 255 - medians)
        yield _Evidence(polarity, False, images, anomalies, static_boxes, 1.0, floor_level)
        if len(stack) > 1:
            samples = stack[:, moving] ^ invert_mask
            weight = _MOVEMENT_WEIGHT * _measure_sparsity(samples[..., ::2, ::2])
            images = samples[_select_evenly(len(stack), 3 if len(moving) > 5 else 5)]
            differences = (samples.max(axis=0) - images).reshape(-1, *boxes.shape)
            images = images.reshape(differences.shape)
            yield _Evidence(polarity, True, images, differences, moving_boxes, weight, floor_level)


def _measure_sparsity(samples: np.ndarray) -> float:
    """Return 1 if dark objects explain the variation of `samples`, and less if bright ones do.

    With the wrong polarity, each sample differs from the background at every other position.
    """
    dark, bright = (
        (differences.astype(np.float32) ** 3).sum(axis=(0, 2, 3)) + 1
        for differences in (samples.max(axis=0) - samples, samples - samples.min(axis=0))
    )
    return float(np.clip(np.median(bright / dark), 0.25, 1))


def _select_evenly(count: int, max_count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, max_count)).astype(int)


def _iter_candidates(
    evidence: _Evidence, lengths_px: np.ndarray, min_peak: float, body_length_px: float | None
) -> Iterator[tuple[Hypothesis, LarvaModel]]:
    """Yield a candidate for each local maximum of the score over `lengths_px`."""
    images, differences, boxes = evidence.images, evidence.differences, evidence.boxes
    weights = (
        boxes.search_weights / np.float32(INSIDE_WEIGHT)
        if evidence.is_moving
        else boxes.compute_static_prior()
    )
    matches_by_length = [
        match_larvae(contrast, weights, length_px)
        for length_px, contrast in zip(
            lengths_px, compute_evidence(images, differences, lengths_px), strict=True
        )
    ]
    best_count = (len(images) + 1) // 2  # the others may be empty wells
    scores = np.array(
        [np.sort(each.score * each.prior)[-best_count:].mean() for each in matches_by_length]
    )
    weighted = scores * [compute_length_weight(length, body_length_px) for length in lengths_px]
    padded, explained = np.pad(weighted, 1), np.full((1, len(images)), np.nan, complex)
    is_maximum = (weighted > padded[:-2]) & (weighted >= padded[2:])
    for index in sorted(np.flatnonzero(is_maximum).tolist(), key=lambda index: -weighted[index]):
        matches = matches_by_length[index]
        is_best = matches.score >= 0.5 * np.sort(matches.score)[-best_count:].mean()
        length_px = float(lengths_px[index] * _LENGTH_STEP ** _interpolate_peak(scores, index))
        model = _build_model(evidence, matches, is_best, length_px)
        is_explained = (np.abs(explained - matches.head) < length_px).any(axis=0)[is_best]
        min_similarity = _MIN_MOVING_SIMILARITY if model.is_moving else _MIN_STATIC_SIMILARITY
        is_visible = np.median(matches.peak[is_best]) > 0.7 * min_peak
        is_visible &= model.is_moving or model.opacity > _MIN_OPACITY
        if is_visible and model.similarity > min_similarity and is_explained.mean() < 0.5:
            explained = np.vstack([explained, matches.head])
            well_count = len(boxes.origins)
            positions = (matches.head[:well_count] + boxes.origins)[is_best[:well_count]]
            score = float(weighted[index]) * evidence.weight
            if not model.is_moving:
                score *= min(model.opacity / CLEAR_OPACITY, 1)
            elif not _has_travelled(matches, length_px, boxes):
                score *= _STATIONARY_WEIGHT
            properties = model.contrast, length_px, max(len(positions), 1), score, positions
            yield Hypothesis(evidence.polarity, *properties), model


def _has_travelled(matches: Matches, length_px: float, boxes: WellBoxes) -> bool:
    """Return whether the objects change location between samples, as a counter's digits do not."""
    heads = matches.head.reshape(-1, len(boxes.origins))
    distances_px = np.median(np.abs(heads[:, None] - heads), axis=(0, 1))
    return bool(np.median(distances_px) > max(0.5 * length_px, min(boxes.shape) / 10))


def _interpolate_peak(scores: np.ndarray, index: int) -> float:
    return float(np.clip(interpolate_peak(scores, index), -0.5, 0.5))


def _build_model(
    evidence: _Evidence, matches: Matches, is_best: np.ndarray, length_px: float
) -> LarvaModel:
    """Summarize the `matches` that `is_best` selects. The template is made symmetric."""
    patches = matches.patch[is_best] / np.maximum(matches.peak[is_best, None, None], 1)
    contrast = float(np.median(matches.contrast[is_best]))
    return LarvaModel(
        evidence.polarity < 0,
        evidence.is_moving,
        length_px,
        contrast,
        float(np.median(matches.similarity[is_best])),
        contrast / (evidence.floor_level + contrast * (evidence.polarity < 0) + 1),
        np.median(np.concatenate([patches, patches[:, ::-1]]), axis=0),
    )
