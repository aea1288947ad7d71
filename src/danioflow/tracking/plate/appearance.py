"""Matching of the shape of a larva, at every heading, to the objects in each well.

A larva has a head of high contrast, and a body that tapers away from it on one side. A rim
continues on both sides, and a bubble or a speck on neither.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from danioflow.tracking.transforms import downsample_image

_MAX_WORKING_LENGTH_PX = 32  # larger bodies are downsampled
_TAIL_START = -0.25  # in body lengths from the head
_CANDIDATE_COUNT = 5  # in each well
_HEADINGS = np.exp(2j * np.pi * np.arange(32) / 32).astype(np.complex64)
# The sampled points, in body lengths from the centre of a head that points along +x.
_POINTS = (np.arange(-15, 7) + 1j * np.arange(-4, 5)[:, None]).astype(np.complex64).ravel() / 20
_PLANE = np.linalg.qr(np.column_stack([_POINTS.real, _POINTS.imag, np.ones_like(_POINTS.real)]))[0]


def _create_generic_template() -> np.ndarray:
    x, y = _POINTS.real, _POINTS.imag
    contrast = np.interp(x, [-0.8, -0.4, -0.2, 0, 0.06, 0.16], [0.08, 0.3, 0.65, 1, 0.8, 0])
    width = np.interp(x, [-0.8, -0.4, -0.15, 0], [0.06, 0.045, 0.05, 0.07])
    return (contrast * np.exp(-0.5 * (y / width) ** 2)).astype(np.float32).reshape(9, -1)


GENERIC_TEMPLATE = _create_generic_template()


class Matches(NamedTuple):
    """The best match in each image."""

    head: np.ndarray  # x + iy in px
    direction: np.ndarray  # the unit vector from tail to head
    peak: np.ndarray  # of the fitted template, in grey levels; 0 if there is no object
    contrast: np.ndarray  # `peak`, reduced if the tail is too faint for it
    similarity: np.ndarray  # the correlation with the template
    prior: np.ndarray  # the search weight at `head`
    patch: np.ndarray  # the image at the template's points

    @property
    def score(self) -> np.ndarray:
        return compute_score(self.contrast, self.similarity)

    def assign(self, mask: np.ndarray, others: Matches) -> None:
        """Replace the matches that `mask` selects with `others`, in place."""
        for field, values in zip(self, others, strict=True):
            field[mask] = values


def compute_score(contrast: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    """Return the evidence for a larva, in grey levels: its `contrast` if `similarity` is 1."""
    return contrast * np.maximum(similarity, 0) ** 4


def compute_local_contrast(images: np.ndarray, length_px: float) -> np.ndarray:
    """Return how much darker than its surroundings each pixel of the stack `images` is.

    Objects that are much wider than a larva of `length_px` give 0.
    """
    kernel = np.ones((round(0.35 * length_px) | 1,) * 2, np.uint8)
    return np.array([cv2.morphologyEx(image, cv2.MORPH_BLACKHAT, kernel) for image in images])


def compute_evidence(
    images: np.ndarray, differences: np.ndarray, lengths_px: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the minimum of `differences` and the local contrast of `images`, for each length.

    `lengths_px` ascend. The stacks are downsampled as far as each length allows.
    """
    factor = 1
    for length_px in lengths_px:
        while length_px / factor > _MAX_WORKING_LENGTH_PX and min(images.shape[1:]) > 8:
            images, differences = (
                np.array([downsample_image(image, 2) for image in stack])
                for stack in (images, differences)
            )
            factor *= 2
        contrast = compute_local_contrast(images, length_px / factor)
        yield np.minimum(contrast, differences).clip(min=0).astype(np.float32)


def match_larvae(
    evidence: np.ndarray,
    search_weights: np.ndarray,
    length_px: float,
    template: np.ndarray = GENERIC_TEMPLATE,
) -> Matches:
    """Match `template`, scaled to `length_px`, to each image of the stack from `compute_evidence`.

    `search_weights` has the original size, in whose px the lengths and positions are, and is
    repeated if `evidence` has more images.
    """
    count, height, width = evidence.shape
    factor = 2 ** round(np.log2(search_weights.shape[2] / width))
    weights = search_weights[:, factor // 2 :: factor, factor // 2 :: factor][:, :height, :width]
    sampled = [
        _sample_patches(image, weights[index % len(weights)], length_px / factor)
        for index, image in enumerate(evidence)
    ]
    heads, patches, priors = map(np.array, zip(*sampled, strict=True))
    centred = _remove_plane(template.ravel())
    tail = (template - template.mean(axis=0)).ravel() * (_POINTS.real < _TAIL_START)
    products = patches @ np.column_stack([centred, tail, _PLANE])
    variances = np.vecdot(patches, patches) - np.vecdot(products[..., 2:], products[..., 2:])
    similarity = products[..., 0] / np.sqrt(np.maximum(variances, 1) * (centred @ centred))
    peak = np.maximum(products[..., 0], 0) / (centred @ centred) * (priors > 0)[..., None]
    # The head dominates the correlation, so a speck without a tail would match well.
    contrast = np.clip(2 * products[..., 1] / (tail @ tail + 1e-6), 0.25 * peak, peak)
    scores = compute_score(contrast, similarity) * priors[..., None]
    candidate, heading = np.divmod(scores.reshape(count, -1).argmax(axis=1), len(_HEADINGS))
    best = np.arange(count), candidate, heading
    return Matches(
        (heads[best[:2]] + (0.5 + 0.5j)) * factor - (0.5 + 0.5j),
        _HEADINGS[heading],
        peak[best],
        contrast[best],
        similarity[best],
        priors[best[:2]],
        patches[best].reshape(count, *template.shape),
    )


def _remove_plane(values: np.ndarray) -> np.ndarray:
    return values - _PLANE @ (values @ _PLANE)


def _sample_patches(
    image: np.ndarray, weights: np.ndarray, length_px: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the most head-like points of `image`, their patches at each heading, and `weights`."""
    smoothed = cv2.GaussianBlur(image, (0, 0), 0.04 * length_px)
    response = smoothed - cv2.blur(smoothed, (round(0.4 * length_px) | 1,) * 2)
    is_peak = (response == cv2.dilate(response, np.ones((3, 3), np.uint8))) & (response > 0)
    peaks = np.append(np.flatnonzero(is_peak), [0] * _CANDIDATE_COUNT)
    strengths = response.flat[peaks] * weights.flat[peaks] * (peaks > 0)
    rows, columns = np.divmod(peaks[np.argsort(-strengths)[:_CANDIDATE_COUNT]], image.shape[1])
    heads = (columns + 1j * rows).astype(np.complex64)
    points = heads[:, None, None] + np.float32(length_px) * _HEADINGS[:, None] * _POINTS
    coordinates = points.view(np.float32).reshape(-1, len(_POINTS), 2)
    patches = cv2.remap(smoothed, coordinates, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return heads, patches.reshape(points.shape), weights[rows, columns] * (rows + columns > 0)
