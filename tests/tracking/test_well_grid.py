import cv2
import numpy as np
import pytest

from danioflow.core.errors import InputError
from danioflow.core.plates import get_plate
from danioflow.simulate.plate_motion import WELL_RADIUS_PITCHES, PlatePoses, get_pitch_mm
from danioflow.simulate.plate_rendering import (
    RenderSettings,
    compute_well_centres_px,
    render_plate_frames,
)
from danioflow.tracking.plate.well_grid import find_wells
from danioflow.tracking.settings import TrackingSettings


def render_plate(arena, appearance):
    plate = get_plate(arena)
    poses = np.random.default_rng(0).uniform(-1.5, 1.5, (3, 1, len(plate.wells)))
    return next(
        render_plate_frames(
            PlatePoses(plate, np.zeros(1), poses[0] + 1j * poses[1], poses[2]), appearance
        )
    )


def locate_wells(image, arena, **settings):
    return find_wells(image, get_plate(arena), TrackingSettings(**settings), "plate.png")


@pytest.mark.parametrize("shape", ["circle", "square"])
@pytest.mark.parametrize(
    ("arena", "appearance"),
    [
        ("plate6", RenderSettings(px_per_mm=3)),
        ("plate12", RenderSettings(px_per_mm=3, margin=0)),
        ("plate24", RenderSettings(px_per_mm=3, tilt_deg=-12)),
        ("plate48", RenderSettings(px_per_mm=3, vignette=0.7, noise=6)),
        ("plate96", RenderSettings(px_per_mm=3, margin=3, plastic_brightness=0.2)),
        ("plate96", RenderSettings(rim_brightness=0.85, plastic_brightness=1, tilt_deg=5)),
        ("3x7", RenderSettings(px_per_mm=3)),
        ("1x4", RenderSettings(px_per_mm=3)),
        ("2x1", RenderSettings(px_per_mm=3)),
        ("1x1", RenderSettings()),
    ],
)
def test_wells_are_located_in_row_major_order(arena, appearance, shape):
    appearance, plate = appearance._replace(shape=shape), get_plate(arena)
    wells = locate_wells(render_plate(arena, appearance), arena)
    assert np.abs(wells.centres - compute_well_centres_px(plate, appearance)[0]).max() < 1
    assert wells.shape == shape
    assert wells.radius_px == pytest.approx(
        WELL_RADIUS_PITCHES * get_pitch_mm(plate) * appearance.px_per_mm, abs=1.5
    )


def test_partial_wells_at_the_frame_border_are_excluded():
    appearance = RenderSettings(px_per_mm=3)
    centres = (
        compute_well_centres_px(get_plate("plate24"), appearance)[0].reshape(4, 6)[1:3, 1:5].ravel()
    )
    wells = locate_wells(render_plate("plate24", appearance)[45:-45, 45:-45], "2x4")
    assert np.abs(wells.centres + complex(45, 45) - centres).max() < 1


def test_a_wrong_arena_raises_with_the_detected_grid_size():
    image = render_plate("plate24", RenderSettings(px_per_mm=3))
    for arena in "plate96", "plate12", "6x4":
        with pytest.raises(InputError, match=r"plate\.png: .* 4 rows of 6 wells"):
            locate_wells(image, arena)


def test_a_frame_without_wells_raises():
    noise = np.random.default_rng(0).normal(128, 3, (300, 400)).astype(np.uint8)
    with pytest.raises(InputError, match="wells_px"):
        locate_wells(noise, "plate24")


@pytest.mark.parametrize(
    ("points", "message"),
    [(((1, 1), (5, 5)), "has 2 points"), (((40, 40), (900, 40), (40, 200)), "A3 outside")],
)
def test_invalid_wells_px_raises(points, message):
    with pytest.raises(InputError, match=message):
        locate_wells(
            render_plate("plate24", RenderSettings(px_per_mm=3)), "plate24", wells_px=points
        )


def test_the_wells_of_a_real_transparent_plate_match_hough_circles(shared):
    image = cv2.imread(str(shared / "data/drtracker/plate_24.jpg"), cv2.IMREAD_GRAYSCALE)
    wells = locate_wells(image, "plate24")
    circles = cv2.HoughCircles(image, cv2.HOUGH_GRADIENT, 1, 60, None, 40, 15, 24, 40)[0, :24]
    rims = circles[:, 0] + 1j * circles[:, 1]
    expected = rims[np.lexsort((rims.real, rims.imag // 90))]
    assert np.abs(wells.centres - expected).max() < 0.1 * wells.pitch_px
    assert wells.shape == "circle"


def test_a_well_that_is_downsampled_keeps_its_radius():
    image = np.full((1500, 1500), 200, np.uint8)
    cv2.circle(image, (760, 740), 600, 120, cv2.FILLED)
    grid = find_wells(image, get_plate("1x1"), TrackingSettings(), "well.png")
    assert (grid.shape, grid.radius_px) == ("circle", pytest.approx(600, abs=6))
