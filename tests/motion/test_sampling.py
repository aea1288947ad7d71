import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from danioflow.core.errors import InputError
from danioflow.motion.neighbours import find_nearest_neighbours
from danioflow.motion.sampling import sample_positions
from danioflow.motion.track_arrays import TrackArrays

NAMES = ("a", "b")


def create_linear_tracks(fps, frames=100, start_s=0.0):
    """Return tracks in which a moves along x at 3 units per second, and b along y at 5."""
    frame, animal = np.repeat(np.arange(frames), 2), np.tile([0, 1], frames)
    time_s = start_s + frame / fps
    x, y = 3 * time_s * (animal == 0), 5 * time_s * (animal == 1)
    return TrackArrays(animal, frame, time_s, x, y, np.zeros(len(x), bool))


@given(st.sampled_from([2, 7.5, 25, 29.97]), st.sampled_from([None, 0.5, 1.0]), st.integers(1, 90))
def test_speeds_are_correct_at_any_frame_rate_and_chunk_size(fps, step_s, chunk_rows):
    table = create_linear_tracks(fps).to_table(NAMES)
    chunks = [table.slice(start, chunk_rows) for start in range(0, len(table), chunk_rows)]
    sampled = sample_positions(chunks, NAMES, step_s)
    assert sampled.time_s[0] == 0
    assert sampled.time_s[-1] > 99 / fps - sampled.step_s * 1.001
    np.testing.assert_allclose(sampled.compute_speeds() / [3, 5], 1, rtol=0.01)


@pytest.mark.parametrize("gap_type", ["nan", "inf", "uncertain", "absent"])
def test_no_speed_spans_a_missing_frame(gap_type):
    rows = create_linear_tracks(10)
    is_missing = (rows.animal == 0) & np.isin(rows.frame, [14, 50])
    if gap_type == "absent":
        rows = rows.take(~is_missing)
    elif gap_type == "uncertain":
        rows = rows._replace(uncertain=is_missing)
    else:
        rows.x[is_missing] = float(gap_type)
    sampled = sample_positions([rows.to_table(NAMES)], NAMES, 1.0)
    assert list(np.flatnonzero(np.isnan(sampled.x[:, 0]))) == [5]
    assert list(np.flatnonzero(np.isnan(sampled.compute_speeds()[:, 0]))) == [1, 4, 5]
    assert np.isfinite(sampled.compute_speeds()[:, 1]).all()


@pytest.mark.parametrize("start_s", [0.0, 100.02])
def test_rounded_or_offset_times_snap_to_frames(start_s):
    rows = create_linear_tracks(30, 3000, start_s)
    rows = rows._replace(time_s=rows.time_s.round(3))
    sampled = sample_positions([rows.to_table(NAMES)], NAMES, 0.5)
    assert np.isin(sampled.x[:, 0], rows.x).all()


def test_the_time_range_is_applied_and_a_step_below_a_frame_is_rejected():
    chunks = [create_linear_tracks(10).to_table(NAMES)]
    assert list(sample_positions(chunks, NAMES, 1.0, 2, 4).time_s) == [2, 3, 4]
    assert sample_positions(chunks, NAMES, 1.0, 50).compute_speeds().shape == (0, 2)
    assert sample_positions([pa.table(chunks[0]).slice(0, 0)], NAMES, 1.0).x.shape == (0, 2)
    with pytest.raises(InputError, match="between frames"):
        sample_positions(chunks, NAMES, 0.05)


def test_nearest_neighbours_agree_with_kdtree_and_skip_missing_positions():
    x, y = np.random.default_rng(1).normal(size=(2, 20, 6))
    x[:, 5] = x[0, 1:] = np.nan
    nearest = find_nearest_neighbours(x, y)
    assert (nearest.column[0] == -1).all()
    assert np.isnan(nearest.select_values(y)[:, 5]).all()
    for time in range(1, 20):
        points = np.column_stack([x[time, :5], y[time, :5]])
        distance, index = KDTree(points).query(points, k=2)
        np.testing.assert_allclose(nearest.distance[time, :5], distance[:, 1])
        np.testing.assert_array_equal(nearest.select_values(y)[time, :5], y[time, index[:, 1]])
