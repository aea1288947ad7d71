import numpy as np
import pyarrow as pa
import pytest

from danioflow import InputError
from danioflow.core.plates import STANDARD_PLATES
from danioflow.core.recording import RecordingInfo
from danioflow.motion.well_settings import WellSettings
from danioflow.motion.wells import find_wells

WELLS = STANDARD_PLATES["plate24"].wells
ROWS, COLUMNS = np.divmod(np.arange(24), 6)
GRID = 19.3 * (COLUMNS + 1j * ROWS)


def estimate_wells(centres, scale=1.0, unit="mm", settings=None):
    """Return the estimated centres and radius. Larvae cover 7.6 mm, but six stay at the wall."""
    rng = np.random.default_rng(0)
    positions = 7.6 * rng.random((24, 400)) ** 0.3 * np.exp(2j * np.pi * rng.random((24, 400)))
    positions[::4] = 7 + positions[::4] / 20
    positions = (positions + centres[:, None]).ravel() * scale
    frames = np.tile(np.arange(400), 24)
    columns = {"frame": frames, "time_s": frames / 10, "x": positions.real, "y": positions.imag}
    table = pa.table({"animal": np.repeat(WELLS, 400), **columns, "uncertain": frames < 0})
    result = find_wells(
        [table], RecordingInfo("tracks", tuple(WELLS), 40, 10, unit), "plate24", settings, "p"
    )
    wells = [result.by_animal[name] for name in WELLS]
    return np.array([complex(w.x, w.y) for w in wells]) / scale, wells[0].radius / scale


@pytest.mark.parametrize(
    ("centres", "scale", "unit"),
    [
        (GRID + 30, 1, "mm"),
        (GRID * np.exp(0.05j) + 12j, 5.4, "px"),
        (GRID.conj(), 1, "mm"),
        (np.zeros(24, complex), 1, "mm"),
    ],
    ids=["axis-aligned", "rotated, in pixels", "y upwards", "relative to each well"],
)
def test_wells_are_located_within_0_3_mm_although_some_larvae_stay_at_the_wall(
    centres, scale, unit
):
    estimates, radius = estimate_wells(centres, scale, unit)
    assert np.abs(estimates - centres).max() < 0.3
    assert radius == pytest.approx(7.8, rel=0.03)


def test_the_user_can_move_a_well_and_set_the_radius():
    settings = WellSettings(5.0, {"A1": (9, 9), "p/A1": (1, 2), "other/A2": (0, 0)})
    estimates, radius = estimate_wells(GRID, settings=settings)
    assert (estimates[0], radius) == (1 + 2j, 5)
    assert abs(estimates[1] - GRID[1]) < 0.3
    with pytest.raises(InputError, match="no well is 'Z9'"):
        estimate_wells(GRID, settings=WellSettings(centres={"Z9": (0, 0)}))
