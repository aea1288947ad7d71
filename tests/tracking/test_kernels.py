"""Compares the hand-written image kernels with library calls and exact results."""

import cv2
import numpy as np
import pytest

from danioflow.tracking.plate.illumination import apply_illumination, fit_illumination
from danioflow.tracking.tank.blobs import BlobFinder
from danioflow.tracking.tank.illumination import BrightnessSampler, Illumination
from danioflow.tracking.tank.samples import compute_order_statistics
from danioflow.tracking.tank.subsample import compute_quantile, subsample_image


def create_cropped_noise(rng, shape):
    """Return a noncontiguous view, like a compartment's crop or a decoder's padded frame."""
    return rng.integers(0, 256, (shape[0] + 3, shape[1] + 9), np.uint8)[3:, 9:]


@pytest.mark.parametrize("seed", range(12))
def test_blobs_are_the_connected_components(seed):
    rng, polarity = np.random.default_rng(seed), (-1) ** seed
    luma = create_cropped_noise(rng, rng.integers(1, 40, 2))
    background = np.full(luma.shape, 128, np.uint8)
    thresholds = rng.integers(1, 80, luma.shape, np.uint8)
    difference = polarity * (128 - luma.astype(int))
    count, labels = cv2.connectedComponents(np.uint8(difference > thresholds))
    # With so small a body area, no blob counts as a fragment, so none are merged.
    table, pixels = BlobFinder(luma.shape).find(
        luma, background, thresholds, polarity, 1e-6, 1e-6, 1
    )
    actual = [sorted(pixels[["y", "x"]][blob["start"] : blob["stop"]].tolist()) for blob in table]
    expected = [list(map(tuple, np.argwhere(labels == label))) for label in range(1, count)]
    assert sorted(actual) == sorted(expected)
    assert pixels["contrast"] == pytest.approx((difference / thresholds)[pixels["y"], pixels["x"]])


@pytest.mark.parametrize("count", [1, 2, 7, 8, 24])
def test_order_statistics_and_quantiles_match_numpy(count):
    rng = np.random.default_rng(count)
    images = [create_cropped_noise(rng, (37, 70)) for _ in range(count)]
    ranks = [1, count // 2, -2] if count > 7 else [0, count // 2, -1]
    assert np.array_equal(compute_order_statistics(images), np.sort(images, axis=0)[ranks])
    for fraction in 0, 0.2, 0.5, 0.9, 1:
        assert compute_quantile(np.array(images), fraction) == pytest.approx(
            np.quantile(images, fraction)
        )


def test_the_brightness_sample_is_the_middle_quintile_of_the_brighter_half():
    rng = np.random.default_rng(0)
    reference, current = (
        create_cropped_noise(rng, (150, 200)),
        create_cropped_noise(rng, (150, 200)),
    )
    subsample = subsample_image(reference)[::2, ::2]
    ordered = np.sort(subsample_image(current)[::2, ::2][subsample >= np.median(subsample)])
    expected = ordered[2 * len(ordered) // 5 : 3 * len(ordered) // 5 + 1]
    assert BrightnessSampler([reference]).sample(current).tolist() == [expected.tolist()]


@pytest.mark.parametrize("tiles", [(1, 1), (6, 8)])
def test_tank_illumination_is_interpolated_between_tiles(tiles):
    rng = np.random.default_rng(0)
    reference, offsets = (
        create_cropped_noise(rng, (90, 130)),
        rng.normal(0, 30, tiles).astype(np.float32),
    )
    expected = np.clip(1.2 * reference + cv2.resize(offsets, (130, 90)), 0, 255)
    assert np.abs(Illumination(1.2, offsets, 1).apply(reference) - expected).max() < 0.51


def test_well_illumination_is_recovered_despite_a_larva():
    before = np.random.default_rng(0).integers(40, 200, (3, 45, 61), np.uint8)
    gain = np.array([0.5, 1, 1.1])[:, None, None]
    after = gain * before + 6 * np.linspace(-1, 1, 61) - 4 * np.linspace(-1, 1, 45)[:, None] + 3
    observed = np.rint(after).astype(np.uint8)
    observed[:, 10:18, 20:40] = 5  # a larva
    corrected = apply_illumination(before, fit_illumination(before, observed).coefficients)
    assert np.abs(corrected - after).max() < 1
