"""Classes of similar moving objects in a tank's samples, each scored as a hypothesis of the fish.

Fish are objects of one size and contrast, elongated and solid, in a constant number, that leave
their locations. Digits stay in place, bubbles are round, and ripples vary in number.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.hypotheses import Hypothesis, compute_length_weight
from danioflow.tracking.settings import TrackingSettings
from danioflow.tracking.tank.background import compute_thresholds, dilate_background_edges
from danioflow.tracking.tank.blobs import MIN_BLOB_AREA, BlobFinder

_SAMPLE_COUNT = 12
_THRESHOLDS = 55, 32, 19, 11, 6.5, 4  # grey levels
_CONTRAST_RANGE = 1.9, 4.6  # in thresholds; an object is measured at the thresholds that suit it
_TOLERANCES = {"length": 0.3, "width": 0.35, "area": 0.45, "contrast": 0.3}  # log, within a class
_MIN_CONTRAST_RATIO = 0.35
_MAX_BLOBS_PER_SAMPLE, _SEED_COUNT, _CLASSES_PER_THRESHOLD = 160, 40, 3


class ObjectClass(NamedTuple):
    hypothesis: Hypothesis
    plausibility: float  # from 0 to 1: the part of the score that does not depend on salience
    members: np.ndarray  # of BLOB
    sample_indices: np.ndarray  # of `members`; -1 for a static object, as in the first sample

    @property
    def is_static(self) -> bool:
        return bool(self.sample_indices[0] < 0)

    @property
    def is_convincing(self) -> bool:
        """Whether the objects are unlike debris that drifts around a motionless fish."""
        hypothesis = self.hypothesis
        return self.plausibility > 0.4 and min(hypothesis.length_px, hypothesis.contrast) > 20

    def is_part_of(self, static: ObjectClass) -> bool:
        """Return whether most members are the parts of the object of `static` that shift."""
        blob, members = static.members[0], self.members
        distances = np.hypot(members["x"] - blob["x"], members["y"] - blob["y"])
        is_part = (distances < blob["length"]) & (members["length"] < 0.8 * blob["length"])
        return bool(is_part.mean() > 0.7)

    def is_pose_of(self, moving: ObjectClass) -> bool:
        """Return whether this static object is one that is also seen among `moving`."""
        return moving.plausibility > 0.25 and _is_same_objects(
            self._replace(sample_indices=np.zeros(1, int)), moving
        )

    def match_members(self, table: np.ndarray, sample_index: int) -> list[int]:
        """Return the row of the largest BLOB of `table` at each member in that sample."""
        members = self.members[np.maximum(self.sample_indices, 0) == sample_index, None]
        is_near = (
            np.hypot(members["x"] - table["x"], members["y"] - table["y"]) < members["length"] / 3
        )
        return sorted({int(np.argmax(row * table["area"])) for row in is_near if row.any()})


def find_object_classes(
    samples: Sequence[np.ndarray],
    background: np.ndarray,
    mask: np.ndarray,
    min_threshold: float,
    fish_count: int | None,
    settings: TrackingSettings,
) -> list[ObjectClass]:
    """Return the classes of objects that differ from `background` within `mask`, best first.

    No two classes describe the same objects. Each `Hypothesis.positions` is in `samples[0]`.
    """
    step = -(-len(samples) // _SAMPLE_COUNT)
    samples = samples[::step]
    finder, classes = BlobFinder(background.shape), []
    for polarity in {"dark": [1], "pale": [-1], None: [1, -1]}[settings.polarity]:
        dilated = dilate_background_edges(background, polarity)
        pairs = ((dilated, luma) if polarity > 0 else (luma, dilated) for luma in samples)
        peaks = [cv2.subtract(brighter, darker).max() for brighter, darker in pairs]
        min_contrast = 0.0
        for threshold in _THRESHOLDS:
            if threshold < min_threshold or np.count_nonzero(np.greater(peaks, 2 * threshold)) < 2:
                continue
            if _CONTRAST_RANGE[1] * threshold < min_contrast:
                break
            thresholds = compute_thresholds(background, mask, polarity, threshold, min_threshold)
            tables = [
                finder.find(luma, dilated, thresholds, polarity, MIN_BLOB_AREA).table
                for luma in samples
            ]
            classes += [
                item._replace(sample_indices=step * item.sample_indices)
                for item in _cluster_blobs(tables, polarity, threshold, fish_count)
            ]
            # Objects with a fraction of the contrast of convincing ones are their shadows.
            contrasts = [
                item.hypothesis.contrast
                for item in classes
                if item.plausibility > 0.6 and item.is_convincing
            ]
            min_contrast = (
                _MIN_CONTRAST_RATIO * min(contrasts, default=0) * (not settings.body_length_px)
            )
    groups: list[list[ObjectClass]] = []
    for item in sorted(classes, key=lambda item: -item.hypothesis.score):
        if group := next((group for group in groups if _is_same_objects(item, group[0])), None):
            group.append(item)
        else:
            groups.append([item])
    weighted = (weight_by_length(group, settings.body_length_px) for group in groups)
    return sorted(weighted, key=lambda item: -item.hypothesis.score)


def compute_shape_score(table: np.ndarray) -> np.ndarray:
    """Return for each BLOB of `table` a value from 0 to 1, which is 1 for a fish's proportions."""
    elongation = table["length"] / table["width"]
    solidity = table["area"] / (np.pi / 4 * table["length"] * table["width"])
    return (
        np.interp(elongation, [1.2, 2.8, 10, 20], [0.1, 1, 1, 0.1])
        * np.interp(solidity, [0.2, 0.5], [0.1, 1])
        * np.interp(table["length"], [4, 10], [0.1, 1])
    )


def compute_constancy(counts: np.ndarray, expected: np.ndarray | float) -> np.ndarray:
    """Return the mean agreement, from 0 to 1, of `counts` with `expected` along the last axis."""
    return np.mean(np.minimum(counts, expected) / np.maximum(counts, np.maximum(expected, 1)), -1)


def measure_vacancy(blobs: np.ndarray, tables: Sequence[np.ndarray]) -> np.ndarray:
    """Return for each of `blobs` the fraction of `tables` with no comparable blob at its centre."""
    return _measure_vacancy(blobs, np.concatenate(tables), np.cumsum(list(map(len, tables))))


@kernel
def _measure_vacancy(blobs: np.ndarray, table: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """`stops` are the indices in `table` at which each sample's blobs end."""
    vacancies = np.ones(len(blobs))
    for index, blob in enumerate(blobs):
        for sample, stop in enumerate(stops):
            for other in table[stops[sample - 1] if sample else 0 : stop]:
                radius = min(max(other.length, blob.length), 2.5 * blob.length) / 2
                is_near = (other.x - blob.x) ** 2 + (other.y - blob.y) ** 2 < radius**2
                if is_near and other.area > blob.area / 5:
                    vacancies[index] -= 1 / len(stops)
                    break
    return vacancies


def _cluster_blobs(
    tables: list[np.ndarray], polarity: int, threshold: float, fish_count: int | None
) -> Iterator[ObjectClass]:
    """Yield the best classes among the blobs of `tables`, which has one table per sample."""
    tables = [table[:_MAX_BLOBS_PER_SAMPLE] for table in tables]
    blobs = np.concatenate(tables)
    sample_indices = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    is_suited = (blobs["contrast"] > _CONTRAST_RANGE[0]) & (blobs["contrast"] < _CONTRAST_RANGE[1])
    if np.count_nonzero(is_suited) < 2:
        return
    features = np.transpose([np.log(blobs[name]) / value for name, value in _TOLERANCES.items()])
    shapes, salience = compute_shape_score(blobs), blobs["area"] * blobs["contrast"] ** 1.5
    weights = np.cumsum(is_suited * shapes * np.sqrt(salience))
    seeds = np.unique(weights.searchsorted(weights[-1] * np.linspace(0.01, 0.99, _SEED_COUNT)))
    centres = features[seeds]
    for _ in range(2):  # mean shift
        is_member = (np.abs(features - centres[:, None]) < 1).all(axis=2)
        centres = is_member @ features / np.maximum(is_member.sum(axis=1, keepdims=True), 1)
    counts = is_member @ np.eye(len(tables))[sample_indices]
    typical_counts = np.maximum(np.quantile(counts, 0.7, axis=1, method="lower"), 1)[:, None]
    sizes = np.maximum(counts.sum(axis=1), 1)
    plausibility = compute_constancy(counts, typical_counts) ** 2 * (is_member @ shapes / sizes)
    scores = plausibility * np.exp(is_member @ np.log(salience) / sizes) * threshold**1.5
    scores *= np.sqrt(np.minimum(typical_counts[:, 0], fish_count or np.inf))
    scores *= (counts > 0).sum(axis=1) > 1
    for _ in range(_CLASSES_PER_THRESHOLD):
        if not scores[best := scores.argmax()]:
            return
        members, indices = blobs[is_member[best]], sample_indices[is_member[best]]
        vacancy = measure_vacancy(members[:: len(members) // 50 + 1], tables).mean()
        mobility = float(np.interp(vacancy, [0.05, 0.45], [0.05, 1]))
        hypothesis = Hypothesis(
            polarity,
            float(np.median(members["contrast"])) * threshold,
            float(np.median(members["length"])),
            int(typical_counts[best, 0]),
            scores[best] * mobility,
            (members["x"] + 1j * members["y"])[indices == 0],
        )
        yield ObjectClass(hypothesis, plausibility[best] * mobility, members, indices)
        scores[(np.abs(centres - centres[best]) < 1.5).all(axis=1)] = 0


def _is_same_objects(item: ObjectClass, better: ObjectClass) -> bool:
    """Return whether `item` is `better` at another threshold, or in another pose."""
    first, second = item.hypothesis, better.hypothesis
    step = len(item.members) // 50 + 1
    a, b = item.members[::step, None], better.members
    is_near = np.hypot(a["x"] - b["x"], a["y"] - b["y"]) < np.maximum(a["length"], b["length"]) / 2
    is_simultaneous = item.sample_indices[::step, None] == better.sample_indices
    is_same = (is_near & is_simultaneous).any(axis=1)
    if first.polarity == second.polarity and abs(np.log(first.contrast / second.contrast)) < 0.4:
        is_same |= ~is_simultaneous.any(axis=1)
    return bool(is_same.mean() >= 0.5)


def weight_by_length(group: Sequence[ObjectClass], body_length_px: float | None) -> ObjectClass:
    """Return the first of `group`, weighted by the length in it that best fits `body_length_px`."""
    item = group[0]
    weight = max(
        compute_length_weight(other.hypothesis.length_px, body_length_px) for other in group
    )
    return item._replace(
        hypothesis=item.hypothesis._replace(score=weight * item.hypothesis.score),
        plausibility=weight * item.plausibility,
    )
