from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from danioflow.motion import blocks
from danioflow.motion.activity import calibrate_movement
from danioflow.motion.bout_table import list_bouts
from danioflow.motion.gap_dependence import has_dependent_gaps
from danioflow.motion.resolution import convert_info, find_common_resolution, get_resolution
from danioflow.motion.streams import MovementSteps, iter_activity, iter_steps
from danioflow.simulate.recording import ArrayRecording, draw_jitter


def create_recording(samples, interval_s=0.04, **fields):
    animals = tuple(f"A{index + 1}" for index in range(len(samples)))
    return ArrayRecording(
        animals=animals, samples=np.array(samples), interval_s=interval_s, arena="plate24", **fields
    )


def import_recording(recording):
    table, info = recording.build_table(), recording.build_info()
    return table, calibrate_movement([table], info) if recording.has_tracks else info


def collect_steps(chunks, info, resolution=None):
    batches = iter_steps(chunks, info, resolution or get_resolution(info))
    batches = sorted(batches, key=lambda steps: steps.animal[0])
    return MovementSteps(*map(np.concatenate, zip(*batches, strict=True)))


def collect_activity(recording, resolution=None):
    table, info = import_recording(recording)
    tables = iter_activity(lambda: [table], None, info, resolution or get_resolution(info))
    return pa.concat_tables(tables).to_pandas()


def find_resolution(*infos):
    infos = dict(enumerate(infos))
    return find_common_resolution(
        infos, [[(name, animal) for animal in info.animals] for name, info in infos.items()]
    )


def simulate_path(bout_count=60, seed=0):
    """Return a path with a bout of 5 steps of 0.5 mm in every 50 frames."""
    directions = np.exp(2j * np.pi * np.random.default_rng(seed).random(bout_count))
    return np.outer(directions, 0.5 * (np.arange(50) >= 45)).cumsum()


@pytest.mark.parametrize(
    "gap", [slice(510, 511), slice(505, 540), slice(546, 547), slice(540, 560), slice(543, 547)]
)
def test_a_short_gap_changes_no_distance_bout_or_rest(gap):
    path = simulate_path()
    path[gap] = np.nan
    table, info = import_recording(create_recording([path]))
    steps = collect_steps([table], info)
    assert len(steps.length) == 2999 and steps.is_filled.sum() == gap.stop - gap.start + 1
    assert steps.length.sum() == pytest.approx(150)
    assert steps.moving.sum() == 300 and np.diff(steps.moving, prepend=False).sum() == 119


def test_a_long_gap_is_neither_rest_nor_movement():
    path = np.zeros(3000, complex)
    path[1000:2000] = np.nan
    table, info = import_recording(create_recording([path]))
    assert len(collect_steps([table], info).length) == 1998


@pytest.mark.parametrize("cause", ["gap", "uncertain"])
def test_a_jump_adds_no_distance(cause):
    path, uncertain = simulate_path(), np.zeros((1, 3000), bool)
    path[1020:] += 50
    if cause == "gap":
        path[1020] = np.nan
    else:
        uncertain[0, 1000:1100] = True
    table, info = import_recording(create_recording([path], uncertain=uncertain))
    assert collect_steps([table], info).length.sum() == pytest.approx(150)


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(100, 5000), st.booleans())
def test_steps_do_not_depend_on_chunks_or_row_order(seed, chunk_rows, is_interleaved):
    rng = np.random.default_rng(seed)
    samples = [simulate_path(20, n) for n in range(3)] + 0.02 * draw_jitter((3, 1000), rng)
    samples[rng.random(samples.shape) < 0.1] = np.nan
    table, info = import_recording(create_recording(samples))
    expected = collect_steps([table], info)
    table = table.sort_by("frame") if is_interleaved else table
    chunks = [table.slice(start, chunk_rows) for start in range(0, len(table), chunk_rows)]
    np.testing.assert_equal(collect_steps(chunks, info), expected)


def test_blocks_yield_each_step_once(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SAMPLES", 16)
    path = simulate_path(200)
    path[7::13] = np.nan
    table, info = import_recording(create_recording([path, path]))
    steps = collect_steps([table.sort_by("frame")], info)
    np.testing.assert_allclose(steps.from_s, np.tile(np.arange(9999) * 0.04, 2), atol=1e-9)
    assert steps.length.sum() == pytest.approx(1000)


def test_the_threshold_covers_jitter_that_starts_late(monkeypatch):
    monkeypatch.setattr("danioflow.motion.noise._MAX_SAMPLED_STEPS", 10_000)
    jitter = draw_jitter((40_000,), np.random.default_rng(0)) * np.repeat(
        [0.02, 0.06], [36_000, 4000]
    )
    table, info = import_recording(create_recording([jitter]))
    assert not collect_steps([table], info).moving.any()


def test_an_animal_outside_the_groups_sets_no_threshold():
    jitter = 0.02 * draw_jitter((3, 3000), np.random.default_rng(0))
    thresholds = [
        find_common_resolution(
            {"plate": import_recording(create_recording(jitter * [[1], [1], [ratio]]))[1]},
            [[("plate", "A1")], [("plate", "A2")]],
        ).noise.step
        for ratio in (1, 2)
    ]
    assert thresholds[0] == thresholds[1] == pytest.approx(0.15, rel=0.15)


@pytest.mark.parametrize("artefact", ["decimated", "rounded", "smoothed"])
def test_the_finer_track_is_reduced_to_the_coarser(artefact):
    path = simulate_path() + 0.02 * draw_jitter((3000,), np.random.default_rng(0))
    fine = create_recording([path])
    coarse = {
        "decimated": create_recording([path[::5]], 0.2),
        "rounded": create_recording([(path / 0.1).round() * 0.1]),
        "smoothed": create_recording([np.convolve(np.pad(path, 2, "edge"), [0.2] * 5, "valid")]),
    }[artefact]
    imports = [import_recording(each) for each in (fine, coarse)]
    resolution = find_resolution(*(info for _, info in imports))
    actual, expected = (collect_steps([table], info, resolution) for table, info in imports)
    np.testing.assert_allclose(actual.length, expected.length, atol=1e-9)
    assert actual.length.sum() == pytest.approx(150, rel=0.1)


@pytest.mark.parametrize("width", [1, 3, 5])
def test_smoothing_is_detected_in_a_fish_that_never_rests(width):
    rng = np.random.default_rng(0)
    path = np.cumsum(3 * np.exp(0.1j * rng.normal(size=3000).cumsum())) + 0.1 * draw_jitter(
        (3000,), rng
    )
    _, info = import_recording(
        create_recording([np.convolve(path, np.ones(width) / width, "valid")])
    )
    assert info.noise["A1"].smoothing_s == pytest.approx(0.04 * width * (width > 1))


def test_a_missing_bin_ends_no_rest():
    activity = np.tile(np.repeat([0.0, 0.3], [120, 30]), 4)
    damaged = np.where(np.isin(np.arange(600), [60, 200, 201, 202, 285]), np.nan, activity)
    result = collect_activity(create_recording([damaged], 1, unit="mm"))
    assert result.activity.tolist() == activity.tolist() and result.is_filled.sum() == 5


def test_a_long_gap_in_activity_stays_missing():
    activity = np.repeat([0, np.nan, 0], 100)
    result = collect_activity(create_recording([activity], 1, unit="mm"))
    assert result.activity.count() == 200 and result.width_s.sum() == pytest.approx(300)


@pytest.mark.parametrize(("widths_s", "common_s"), [((10, 60), 60), ((20, 30), 60), ((1, 1), 1)])
def test_amounts_are_summed_into_common_bins(widths_s, common_s):
    seconds = np.random.default_rng(0).random(600)
    recordings = [
        create_recording([seconds.reshape(-1, width_s).sum(axis=1)], width_s, unit="mm")
        for width_s in widths_s
    ]
    resolution = find_resolution(*(each.build_info() for each in recordings))
    for recording in recordings:
        unit = convert_info(recording.build_info(), resolution).activity_unit
        assert unit == f"mm per {common_s} s"
        np.testing.assert_allclose(
            collect_activity(recording, resolution).activity,
            seconds.reshape(-1, common_s).sum(axis=1),
        )


@pytest.mark.parametrize(
    ("rest_loss", "moving_loss", "is_dependent"),
    [(0.1, 0.1, False), (0.2, 0, True), (0, 0.2, True)],
)
def test_gaps_that_depend_on_behaviour_are_detected(rest_loss, moving_loss, is_dependent):
    rng = np.random.default_rng(0)
    activity = np.repeat(rng.random((12, 100)) < 0.5, 12, axis=1).astype(float)
    is_lost = rng.random(activity.shape) < np.where(activity > 0, moving_loss, rest_loss)
    recording = replace(create_recording(activity, 1), samples=np.where(is_lost, np.nan, activity))
    table, info = import_recording(recording)
    assert has_dependent_gaps([([table], info, info.animals)]) == is_dependent


@pytest.mark.parametrize("block_samples", [16, 1 << 14])
def test_each_bout_is_listed_with_its_size_and_turn(monkeypatch, block_samples):
    monkeypatch.setattr(blocks, "BLOCK_SAMPLES", block_samples)
    profile = np.zeros(47)
    profile[20:25] = [0.5, 1, 0, 0.25, 0.25]  # one still frame is no pause
    path = np.outer(np.exp(0.5j * np.arange(200)), profile).cumsum()[:-23]
    table, info = import_recording(create_recording([path, np.zeros(len(path))]))
    bouts = pa.concat_tables(list_bouts([table], info)).to_pandas()
    assert bouts.animal.eq("A1").all() and bouts.is_complete.tolist() == [True] * 199 + [False]
    np.testing.assert_allclose(bouts.start_s, (19 + 47 * np.arange(200)) * 0.04)
    np.testing.assert_allclose(bouts.turn, [np.nan] + [0.5] * 199)
    sizes = bouts[["duration_s", "distance", "peak_speed"]][:-1]
    np.testing.assert_allclose(sizes, [[0.2, 2, 25]] * 199)


@pytest.mark.parametrize("artefact", ["spikes", "repeated frames", "double jitter"])
def test_tracker_errors_change_no_distance_or_speed(artefact):
    rng = np.random.default_rng(0)
    jitter = 0.02 * draw_jitter((30_000,), rng)
    path, index = simulate_path(600) + jitter, np.arange(30_000)
    damaged = {
        "spikes": path + 2 * (rng.random(30_000) < 0.004),
        "repeated frames": path[np.maximum.accumulate(index * (rng.random(30_000) > 0.2))],
        "double jitter": path + jitter,
    }[artefact]
    imports = [import_recording(create_recording([each])) for each in (path, damaged)]
    resolution = find_resolution(*(info for _, info in imports))
    expected, actual = (collect_steps([table], info, resolution) for table, info in imports)
    tolerance = 0.002 if artefact == "double jitter" else 0.02
    assert actual.length.sum() == pytest.approx(expected.length.sum(), rel=tolerance)
    assert actual.moving.sum() == pytest.approx(expected.moving.sum(), rel=tolerance)


def test_a_bout_that_a_gap_hides_is_marked_as_imputed():
    path = simulate_path()
    path[540:560] = np.nan
    table, info = import_recording(create_recording([path]))
    bouts = pa.concat_tables(list_bouts([table], info)).to_pandas()
    np.testing.assert_allclose(bouts.imputed_s, 0.2 * (np.arange(60) == 10))
