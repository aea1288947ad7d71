import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from danioflow.core.errors import InputError
from danioflow.core.recording import Arena, RecordingInfo
from danioflow.io.store import TRACKS_SCHEMA, read_chunks, write_chunks
from danioflow.motion.corrections import anchor_positions
from danioflow.motion.corrections.anchor_file import has_unanchored_rows, read_anchor_file
from danioflow.motion.corrections.anchors import verify_and_anchor_corrections
from danioflow.motion.corrections.apply import apply_corrections
from danioflow.motion.corrections.row import Correction
from danioflow.motion.track_arrays import TrackArrays, to_track_arrays

FPS, BODY_LENGTH = 10.0, 20.0
FRAMES = np.arange(600)
# Positions are x + iy, by animal and frame. Fish 1 and 2 cross at 10, 20, 30, 40 and 50 s.
OFFSET = 150j * np.sin(FRAMES * np.pi / 100)
TRUE_TRACKS = np.array([300j + OFFSET, 300j - OFFSET, 600j + 0 * OFFSET]) + FRAMES
SWAP = Correction("tank", "swap", "1", "2", from_s=20.0)
BLANK = Correction("tank", "blank", "1", from_s=23.0, to_s=26.0)
SET = Correction("tank", "set", "1", from_s=25.0, x=250.0, y=450.0)


def swap_tracks(tracks, start, stop=None, pair=(0, 1)):
    swapped = tracks.copy()
    swapped[list(pair), start:stop] = tracks[list(pair[::-1]), start:stop]
    return swapped


def add_noise(tracks, seed=0, body_lengths=0.15, missing_fraction=0.05):
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, body_lengths * BODY_LENGTH, (*tracks.shape, 2)) @ [1, 1j]
    return np.where(rng.random(tracks.shape) < missing_fraction, np.nan, tracks + noise)


def replace_positions(tracks, animal, start, stop, value=np.nan):
    replaced = tracks.copy()
    replaced[animal, start:stop] = value
    return replaced


SWAPPED_TRACKS = swap_tracks(TRUE_TRACKS, 200)


class Recording:
    def __init__(self, directory):
        self.tracks_path = directory / "tank.parquet"
        self.anchor_path = directory / "anchors" / "tank.json"

    def anchor_rows(self, tracks, *rows, fps=FPS, px_per_mm=None, **info_fields):
        """Write `tracks` one animal after another, without rows for missing frames, and anchor."""
        names = tuple(str(index + 1) for index in range(len(tracks)))
        animal, frame = np.nonzero(np.isfinite(tracks))
        position = tracks[animal, frame] / (px_per_mm or 1)
        x, y = position.real.copy(), position.imag.copy()
        table = TrackArrays(animal, frame, frame / fps, x, y, frame < 0).to_table(names)
        chunks = (table.slice(start, 1000) for start in range(0, len(table), 1000))
        write_chunks(self.tracks_path, chunks, TRACKS_SCHEMA)
        info_fields = {"measured": {"body_length_px": BODY_LENGTH}} | info_fields
        unit = "mm" if px_per_mm else "px"
        self.info = RecordingInfo(
            "video", names, tracks.shape[1] / fps, fps, unit, px_per_mm, **info_fields
        )
        locations = [f"corrections.tsv, row {index + 2}" for index in range(len(rows))]
        verify_and_anchor_corrections(
            self.tracks_path, self.info, rows, locations, self.anchor_path
        )

    def assert_accepted(self, tracks, *rows, **options):
        previous = read_anchor_file(self.anchor_path)
        self.anchor_rows(tracks, *rows, **options)
        current = read_anchor_file(self.anchor_path)
        assert current.tracks_sha256 != previous.tracks_sha256
        assert tuple(anchor.row for anchor in current.anchors) == rows

    def assert_rejected(self, cause, tracks, *rows, **options):
        previous = self.anchor_path.read_bytes()
        with pytest.raises(InputError, match=cause) as error:
            self.anchor_rows(tracks, *rows, **options)
        assert self.anchor_path.read_bytes() == previous
        return error.value.problems


@pytest.fixture
def recording(tmp_path):
    return Recording(tmp_path)


@pytest.fixture(params=["complete", "subset"])
def position_limit(request, monkeypatch):
    if request.param == "subset":
        monkeypatch.setattr(anchor_positions, "MAX_POSITION_COUNT", 400)


@pytest.mark.usefixtures("position_limit")
@pytest.mark.parametrize("measured", [{"body_length_px": BODY_LENGTH}, {}], ids=["video", "export"])
@pytest.mark.parametrize(
    "new_tracks",
    [
        pytest.param(add_noise(SWAPPED_TRACKS), id="jitter and missing frames"),
        pytest.param(swap_tracks(TRUE_TRACKS, 202), id="later in the same crossing"),
        pytest.param(replace_positions(SWAPPED_TRACKS, 0, 190, 210), id="missing in the crossing"),
        pytest.param(swap_tracks(SWAPPED_TRACKS, 0, 100), id="unrelated earlier swap"),
    ],
)
def test_small_differences_are_accepted(recording, new_tracks, measured):
    recording.anchor_rows(SWAPPED_TRACKS, SWAP, BLANK, SET, measured=measured)
    recording.assert_accepted(new_tracks, SWAP, BLANK, SET, measured=measured)


@pytest.mark.usefixtures("position_limit")
@pytest.mark.parametrize(
    ("new_tracks", "cause"),
    [
        (TRUE_TRACKS, "was animal '1' at 20.. s .inside the interval. is now animal '2'"),
        (TRUE_TRACKS[[1, 0, 2]], "before the interval. is now animal '2'"),
        (swap_tracks(TRUE_TRACKS, 300), "is now animal '2'"),
        (swap_tracks(TRUE_TRACKS, 100), "is now animal '2'"),
        (swap_tracks(SWAPPED_TRACKS, 400, 500), "is now animal '2'"),
        (SWAPPED_TRACKS[[2, 1, 0]], "is now animal '3'"),
        (SWAPPED_TRACKS[:, ::-1], "different video"),
        (SWAPPED_TRACKS[:1], "no longer an animal '2'|different video"),
        (replace_positions(SWAPPED_TRACKS, 0, 200, None), "insufficient evidence"),
        (SWAPPED_TRACKS * np.nan, "insufficient evidence"),
    ],
)
def test_changed_meaning_of_a_swap_is_rejected(recording, new_tracks, cause):
    recording.anchor_rows(SWAPPED_TRACKS, SWAP)
    (problem,) = recording.assert_rejected(cause, new_tracks, SWAP)
    assert problem.startswith("corrections.tsv, row 2: corrections of tank, swap 1")
    assert "remove the row, run, check the overlay" in problem


@pytest.mark.parametrize("from_s", [17.0, 21.0, 27.0])
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2]])
def test_swap_with_an_inexact_time_is_verified_at_its_crossing(recording, from_s, order):
    row = Correction("tank", "swap", "1", "2", from_s=from_s)
    recording.anchor_rows(SWAPPED_TRACKS, row)
    recording.assert_rejected("is now animal", TRUE_TRACKS[order], row)


def test_swap_is_verified_beyond_a_long_overlap(recording):
    tracks = TRUE_TRACKS.copy()
    tracks[:2, 100:500] = 300j + FRAMES[100:500]
    recording.anchor_rows(swap_tracks(tracks, 200), SWAP)
    recording.assert_rejected("is now animal", tracks, SWAP)
    recording.assert_accepted(add_noise(swap_tracks(tracks, 350)), SWAP)


@pytest.mark.parametrize("new_swap_frame", [100, 300])
def test_swap_at_another_crossing_is_rejected_in_a_dense_shoal(recording, new_swap_frame):
    tracks = np.concatenate([TRUE_TRACKS[:2], TRUE_TRACKS[:2] + 200])
    tracks[2:, 90:310] = tracks[:2, 90:310] + BODY_LENGTH
    recording.anchor_rows(swap_tracks(tracks, 200), SWAP)
    recording.assert_rejected("is now animal", swap_tracks(tracks, new_swap_frame), SWAP)
    recording.assert_accepted(add_noise(swap_tracks(tracks, 200)), SWAP)


def test_animals_that_are_never_separated_are_insufficient_evidence(recording):
    tracks = np.array([FRAMES + 0j, FRAMES + 3j])
    recording.anchor_rows(tracks, SWAP)
    recording.assert_rejected("never separated", add_noise(tracks), SWAP)


def test_exchanged_animals_are_accepted_only_for_a_swap_with_a_boundary(recording):
    renaming = Correction("tank", "swap", "1", "2")
    recording.anchor_rows(SWAPPED_TRACKS, SWAP, BLANK, SET, renaming)
    problems = recording.assert_rejected(
        "is now", SWAPPED_TRACKS[[1, 0, 2]], SWAP, BLANK, SET, renaming
    )
    assert [problem.split(":")[0][-5:] for problem in problems] == ["row 3", "row 4", "row 5"]


def test_swap_that_joins_fragments_is_verified(recording):
    fragments = replace_positions(replace_positions(TRUE_TRACKS, 0, 200, None), 1, 0, 200)
    recording.anchor_rows(fragments, SWAP)
    recording.assert_rejected("had no position", TRUE_TRACKS, SWAP)
    recording.assert_accepted(add_noise(fragments), SWAP)


@pytest.mark.parametrize("invalid_position", [np.nan, 900 + 900j, TRUE_TRACKS[1, 230:261]])
@pytest.mark.parametrize("animal_count", [1, 3])
def test_blank_over_invalid_positions_is_accepted(recording, invalid_position, animal_count):
    old_tracks = replace_positions(TRUE_TRACKS, 0, 230, 261, invalid_position)
    recording.anchor_rows(old_tracks[:animal_count], BLANK)
    recording.assert_accepted(add_noise(TRUE_TRACKS[:animal_count]), BLANK)


def test_blank_of_another_fish_inside_the_interval_is_rejected(recording):
    recording.anchor_rows(replace_positions(TRUE_TRACKS, 0, 230, 261), BLANK)
    recording.assert_rejected("is now animal '1'", swap_tracks(TRUE_TRACKS, 235, 255), BLANK)


def test_blank_over_a_crossing_that_loses_the_other_fish_is_accepted(recording):
    row = Correction("tank", "blank", "1", from_s=19.0, to_s=21.0)
    recording.anchor_rows(TRUE_TRACKS, row)
    recording.assert_accepted(replace_positions(TRUE_TRACKS, 1, 198, 203), row)


def test_blank_of_an_entire_track_is_verified_by_the_other_animals(recording):
    row = Correction("tank", "blank", "3")
    recording.anchor_rows(replace_positions(TRUE_TRACKS, 2, 0, None, 900j), row)
    recording.assert_rejected("is now animal '3'", TRUE_TRACKS[[2, 1, 0]], row)
    recording.assert_accepted(add_noise(TRUE_TRACKS), row)


@pytest.mark.parametrize("measured", [{"body_length_px": BODY_LENGTH}, {}], ids=["video", "export"])
def test_single_still_animal_is_accepted(recording, measured):
    tracks = np.full((1, 600), 300 + 300j)
    recording.anchor_rows(tracks, BLANK, measured=measured)
    recording.assert_accepted(add_noise(tracks, body_lengths=0.05), BLANK, measured=measured)


def test_well_identifies_a_still_larva(recording):
    wells = tuple(Arena(str(index + 1), "circle", 50 + 100 * index, 50, 45) for index in range(3))
    renamed = tuple(Arena(str(3 - index), "circle", 50 + 100 * index, 50, 45) for index in range(3))
    tracks = np.repeat([[94 + 50j], [106 + 50j], [250 + 50j]], 600, axis=1)
    recording.anchor_rows(tracks, BLANK, arenas=wells)
    recording.assert_rejected("well '1'", tracks[::-1], BLANK, arenas=renamed)
    recording.assert_rejected("different video", tracks + 25j, BLANK, arenas=wells)
    recording.assert_accepted(add_noise(tracks), BLANK, arenas=wells)


@pytest.mark.parametrize(("old_px_per_mm", "cause"), [(None, "unit of x"), (2.0, "scale of x")])
def test_scale_change_rejects_only_set_rows(recording, old_px_per_mm, cause):
    recording.anchor_rows(SWAPPED_TRACKS, SWAP, BLANK, SET, px_per_mm=old_px_per_mm)
    (problem,) = recording.assert_rejected(cause, SWAPPED_TRACKS, SWAP, BLANK, SET, px_per_mm=3.0)
    assert "row 4" in problem
    recording.assert_accepted(SWAPPED_TRACKS, SWAP, BLANK, px_per_mm=3.0)


def test_changed_frame_times_are_rejected(recording):
    recording.anchor_rows(SWAPPED_TRACKS, SWAP)
    recording.assert_rejected("frame times changed", SWAPPED_TRACKS, SWAP, fps=9.99)


@pytest.mark.parametrize(
    ("row", "edited_row"),
    [
        (SWAP, Correction("tank", "swap", "2", "1", from_s=20.5)),
        (SWAP, Correction("tank", "swap", "1", "2", from_frame=201)),
        (SET, Correction("tank", "set", "1", from_s=25.5, x=255.0, y=450.0)),
    ],
)
def test_edited_row_is_verified_and_can_be_added_again(recording, row, edited_row):
    recording.anchor_rows(SWAPPED_TRACKS, row)
    recording.assert_rejected("is now animal", TRUE_TRACKS, edited_row)
    recording.anchor_rows(TRUE_TRACKS)
    assert not recording.anchor_path.exists()
    recording.anchor_rows(TRUE_TRACKS, edited_row)
    assert not has_unanchored_rows([edited_row], recording.anchor_path)


def test_row_below_an_obsolete_swap_is_not_reported(recording):
    recording.anchor_rows(SWAPPED_TRACKS, SWAP, BLANK)
    assert len(recording.assert_rejected("row 2", TRUE_TRACKS, SWAP, BLANK)) == 1
    recording.assert_accepted(TRUE_TRACKS, BLANK)


def test_repeated_rows_have_separate_anchors(recording):
    assert has_unanchored_rows([SWAP], recording.anchor_path)
    recording.anchor_rows(SWAPPED_TRACKS, SWAP)
    assert has_unanchored_rows([SWAP, SWAP], recording.anchor_path)
    recording.anchor_rows(SWAPPED_TRACKS, SWAP, SWAP, BLANK)
    recording.assert_accepted(add_noise(SWAPPED_TRACKS), SWAP, SWAP, BLANK)


def test_unchanged_anchors_are_not_rewritten(recording):
    recording.anchor_rows(SWAPPED_TRACKS, SWAP, BLANK)
    previous = recording.anchor_path.stat()
    recording.anchor_rows(SWAPPED_TRACKS, SWAP, BLANK)
    current = recording.anchor_path.stat()
    assert (current.st_ino, current.st_mtime_ns) == (previous.st_ino, previous.st_mtime_ns)


def test_invalid_rows_are_left_to_apply_corrections(recording):
    unknown = Correction("tank", "swap", "1", "9")
    too_late = Correction("tank", "swap", "1", "2", from_s=999.0)
    recording.anchor_rows(TRUE_TRACKS, unknown, too_late, BLANK)
    recording.anchor_rows(add_noise(TRUE_TRACKS), unknown, too_late, BLANK)
    assert has_unanchored_rows([unknown], recording.anchor_path)
    assert not has_unanchored_rows([BLANK], recording.anchor_path)


@pytest.mark.parametrize("content", [b"", b"{}", b'{"version": 2}', b'{"tracks_sha256": "\xff"}'])
def test_damaged_anchor_file_is_an_input_error(recording, content):
    recording.anchor_rows(SWAPPED_TRACKS, SWAP)
    recording.anchor_path.write_bytes(content)
    recording.assert_rejected("tank.json: the file is damaged", SWAPPED_TRACKS, SWAP)


def test_anchor_file_module_imports_no_array_library():
    code = "import sys, danioflow.motion.corrections.anchor_file; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pyarrow"} & set(modules)


def simulate_shoal(rng):
    """Return the true tracks, and each crossing as (frame, pair of fish)."""
    shape = (rng.integers(2, 6), 2, 3, 1)
    phases = rng.uniform(0.01, 0.07, shape) * FRAMES + rng.uniform(0, 7, shape)
    x, y = 200 + 35 * np.sin(phases).sum(axis=2).swapaxes(0, 1)
    tracks = x + 1j * y
    distance = np.abs(tracks[:, None] - tracks)
    inner = distance[..., 1:-1]
    minima = (inner < distance[..., :-2]) & (inner < distance[..., 2:]) & (inner < BODY_LENGTH)
    return tracks, sorted((int(f) + 1, (a, b)) for a, b, f in np.argwhere(minima) if a < b)


def simulate_swap_errors(fish_of_label, errors):
    """Return the fish under each label in each frame, and the rows that undo `errors`."""
    fish = np.repeat(np.array(fish_of_label)[:, None], len(FRAMES), axis=1)
    for frame, pair in sorted(errors):
        fish = swap_tracks(fish, frame, pair=np.flatnonzero(np.isin(fish[:, frame], pair)))
    rows = [
        Correction("tank", "swap", *(str(fish_of_label.index(i) + 1) for i in pair), from_frame=f)
        for f, pair in sorted(errors)
    ]
    return fish, rows


def find_identity_errors(fish, tracks):
    """Return each (fish, frame) at which a separated fish has changed its label."""
    distance = np.abs(tracks[:, None] - tracks)
    is_separated = np.sort(distance, axis=1)[:, 1] > 2 * BODY_LENGTH
    errors = set()
    for index, labels in enumerate(np.argsort(fish, axis=0)):
        frames = FRAMES[is_separated[index]]
        errors |= {(index, frame) for frame in frames[1:][np.diff(labels[frames]) != 0]}
    return errors


def test_accepted_rows_never_add_an_identity_error(recording, seeds=range(100)):
    accepted_count = rejected_count = 0
    for seed in seeds:
        rng = np.random.default_rng(seed)
        tracks, crossings = simulate_shoal(rng)
        if not crossings:
            continue
        old_errors = [crossings[i] for i in set(rng.choice(len(crossings), rng.integers(1, 4)))]
        new_errors = {error for error in old_errors if rng.random() < 0.8}
        new_errors |= {crossings[i] for i in rng.choice(len(crossings), rng.integers(0, 2))}
        labels = list(range(len(tracks)))
        old_fish, rows = simulate_swap_errors(labels, old_errors)
        new_labels = rng.permutation(labels).tolist() if rng.random() < 0.3 else labels
        new_fish, _ = simulate_swap_errors(new_labels, new_errors)
        recording.anchor_path.unlink(missing_ok=True)
        recording.anchor_rows(tracks[old_fish, FRAMES], *rows)
        new_tracks = add_noise(tracks[new_fish, FRAMES], seed, 0.1, missing_fraction=0)
        try:
            recording.anchor_rows(new_tracks, *rows)
        except InputError as error:
            is_unchanged = np.array_equal(old_fish, new_fish)
            assert not is_unchanged or "never separated" in str(error), (seed, error)
            rejected_count += 1
            continue
        accepted_count += 1
        chunks = apply_corrections(read_chunks(recording.tracks_path), rows, recording.info)
        corrected = to_track_arrays(pa.concat_tables(chunks), recording.info.animals)
        source_label = np.argmax(new_tracks.real[:, corrected.frame] == corrected.x, axis=0)
        corrected_fish = np.empty_like(new_fish)
        corrected_fish[corrected.animal, corrected.frame] = new_fish[source_label, corrected.frame]
        remaining_errors = find_identity_errors(corrected_fish, tracks)
        assert remaining_errors <= find_identity_errors(new_fish, tracks), seed
    assert min(accepted_count, rejected_count) >= len(seeds) / 5
