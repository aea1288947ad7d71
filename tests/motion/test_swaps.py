import numpy as np
import pytest
from msgspec.structs import replace

from danioflow.motion.resolution import Resolution
from danioflow.motion.sampling import sample_positions
from danioflow.motion.swaps import drop_evident_swaps, find_swaps, mask_swapped_steps
from danioflow.simulate.recording import ArrayRecording, draw_jitter

FPS = 30
TIME_S = np.arange(20 * FPS) / FPS
LANES = 50 * np.sin(TIME_S) + np.array([[0], [100j], [1000j]])


def build_recording(positions, uncertain=None):
    jitter = 0.2 * draw_jitter(positions.shape, np.random.default_rng(0))
    return ArrayRecording(
        animals=tuple("abc"[: len(positions)]),
        samples=positions + jitter,
        interval_s=1 / FPS,
        arena="tank",
        uncertain=uncertain,
    )


def detect_swaps(recording, present="abc", chunk_rows=10**6, **info_fields):
    table, info = recording.build_table(), replace(recording.build_info(), **info_fields)
    chunks = [table.slice(start, chunk_rows) for start in range(0, len(table), chunk_rows)]
    return find_swaps(chunks, info, Resolution(), present)


def list_swapped_seconds(recording, **options):
    """Return the animal and the start of each 1 s step that has a suspected swap."""
    sampled = sample_positions([recording.build_table()], recording.animals, 1.0)
    mask = mask_swapped_steps(sampled, detect_swaps(recording, **options).list_intervals())
    return {(recording.animals[column], second) for second, column in np.argwhere(mask[1:])}


def swap_tracks(positions, frame):
    swapped = positions.copy()
    swapped[:2, frame:] = positions[1::-1, frame:]
    return swapped


def test_separate_animals_have_no_swap_even_if_one_darts():
    positions = LANES.copy()
    positions[0, 200:] -= 80j
    assert not len(detect_swaps(build_recording(positions)).animal)


@pytest.mark.parametrize("chunk_rows", [77, 10**6])
@pytest.mark.parametrize("gap_frames", [0, 10])
def test_an_exchange_of_positions_breaks_only_its_two_tracks(chunk_rows, gap_frames):
    positions = swap_tracks(LANES, 230)
    positions[:2, 230 - gap_frames : 230] = np.nan
    recording = build_recording(positions)
    assert list_swapped_seconds(recording, chunk_rows=chunk_rows) == {("a", 7), ("b", 7)}
    assert detect_swaps(recording).is_evident.any() == (gap_frames == 0)


def test_a_jump_to_an_animal_that_was_lost_long_before_is_evident():
    positions = np.array([TIME_S, 200 + 0 * TIME_S], complex)
    positions[1, 100:], positions[0, 310:] = np.nan, positions[0, 310:] + 190
    swaps = detect_swaps(build_recording(positions))
    assert (swaps.animal.tolist(), swaps.is_evident.tolist()) == ([0], [True])
    assert swaps.from_s[0] < 310 / FPS <= swaps.to_s[0]


def test_a_close_encounter_is_suspected_but_not_evident():
    approach = 40.0 * (TIME_S - 10.5) + 0j
    recording = build_recording(np.array([approach, -approach]))
    assert list_swapped_seconds(recording) == {("a", 10), ("b", 10)}
    assert not detect_swaps(recording).is_evident.any()


def test_an_uncertain_identity_is_a_swap_unless_the_animal_is_alone():
    uncertain = np.zeros(LANES.shape, bool)
    uncertain[0, 100:130] = True
    recording = build_recording(LANES, uncertain)
    assert list_swapped_seconds(recording) == {("a", 3), ("a", 4)}
    assert list_swapped_seconds(recording, present="bc") == set()
    assert list_swapped_seconds(recording, tanks={"a": "1", "b": "2", "c": "2"}) == set()


def test_dropping_an_evident_swap_leaves_no_step_across_it():
    recording = build_recording(swap_tracks(LANES, 230))
    chunks = drop_evident_swaps([recording.build_table()], "abc", detect_swaps(recording))
    speeds = sample_positions(chunks, "abc", None).compute_speeds()
    assert np.nanmax(speeds) < 100
    assert np.isnan(speeds).sum(axis=0).tolist() == [4, 4, 0]
