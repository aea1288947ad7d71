import numpy as np
import pytest

from danioflow.core.noise import TrackNoise
from danioflow.motion.gap_interpolation import fill_positions, iter_filled_tracks
from danioflow.motion.resolution import Resolution
from danioflow.simulate.recording import ArrayRecording

INTERVAL_S, NOISE = 0.1, TrackNoise(step=0.05)
# A bout of two steps of 1 in every second.
BOUTS = np.cumsum(np.arange(400) % 10 < 2) + 0j


def remove_samples(positions, start, count):
    positions = positions.copy()
    positions[start : start + count] = np.nan
    return positions


def test_a_bout_in_a_gap_keeps_its_duration():
    filled = fill_positions(remove_samples(BOUTS, 97, 8), INTERVAL_S, NOISE, 1.0)
    assert sorted(np.abs(np.diff(filled[96:106])))[-3:] == pytest.approx([0, 1, 1])


def test_a_long_gap_is_filled_only_at_rest():
    resting = np.append(BOUTS, np.full(100, BOUTS[-1]))
    positions = remove_samples(remove_samples(resting, 100, 30), 420, 30)
    filled = fill_positions(positions, INTERVAL_S, NOISE, 1.0, max_rest_s=3.0)
    np.testing.assert_array_equal(filled, remove_samples(resting, 100, 30))
    assert np.isnan(fill_positions(positions, INTERVAL_S, NOISE, 1.0, 2.9)).sum() == 60


def test_a_jump_and_the_ends_of_a_track_are_not_filled():
    positions = remove_samples(BOUTS + 50 * (np.arange(400) > 200), 200, 1)
    positions[[0, -1]] = np.nan
    filled = fill_positions(positions, INTERVAL_S, NOISE, 1.0)
    assert np.flatnonzero(np.isnan(filled.imag)).tolist() == [0, 200, 399]


def test_gaps_at_the_edges_of_blocks_are_filled_once():
    line = np.arange(40_000) + 0j
    positions = np.where(np.arange(40_000) % 3 == 1, np.nan, line)
    recording = ArrayRecording(
        animals=("a",), samples=positions[None], interval_s=0.1, arena="tank"
    )
    (table,) = iter_filled_tracks(
        [recording.build_table()], recording.build_info(), Resolution(), 1
    )
    assert table["frame"].to_pylist() == list(range(40_000))
    np.testing.assert_allclose(table["x"], line.real)
