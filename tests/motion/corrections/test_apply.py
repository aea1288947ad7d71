import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TRACKS_SCHEMA, cast_chunk
from danioflow.motion.corrections.apply import apply_corrections
from danioflow.motion.corrections.row import Correction

INFO = RecordingInfo("video", ("1", "2", "3"), 1.0, fps=10.0)
FRAMES = np.tile(np.arange(10), 3)
# x identifies the original animal of each row.
TRACKS_BY_ANIMAL = pd.DataFrame(
    {"animal": np.repeat(INFO.animals, 10), "frame": FRAMES, "time_s": FRAMES / 10}
).assign(x=lambda table: table.animal.astype(float), y=0.0, uncertain=True)


def correct_tracks(*rows, tracks=TRACKS_BY_ANIMAL, chunk_rows=4):
    table = cast_chunk(pa.table(tracks), TRACKS_SCHEMA)
    chunks = (table.slice(start, chunk_rows) for start in range(0, len(table), chunk_rows))
    corrections = [msgspec.convert({"recording": "tank"} | row, Correction) for row in rows]
    result = pa.concat_tables(apply_corrections(chunks, corrections, INFO)).to_pandas()
    return dict(list(result.groupby("animal", observed=True)))


@pytest.mark.parametrize("chunk_rows", [1, 4, 100])
@pytest.mark.parametrize("order", ["animal", "frame"])
def test_swaps_apply_in_order_and_frames_still_ascend(order, chunk_rows):
    result = correct_tracks(
        {"action": "swap", "animal": "1", "other": "2", "from_s": 0.3},
        {"action": "swap", "animal": "1", "other": "3", "from_frame": 6, "to_frame": 7},
        tracks=TRACKS_BY_ANIMAL.sort_values(order, kind="stable"),
        chunk_rows=chunk_rows,
    )
    assert result["1"].x.tolist() == [1, 1, 1, 2, 2, 2, 3, 3, 2, 2]
    assert result["2"].x.tolist() == [2, 2, 2, 1, 1, 1, 1, 1, 1, 1]
    assert result["3"].x.tolist() == [3, 3, 3, 3, 3, 3, 2, 2, 3, 3]
    assert all(rows.frame.tolist() == list(range(10)) for rows in result.values())


def test_a_blanked_interval_includes_both_ends():
    result = correct_tracks({"action": "blank", "animal": "2", "from_s": 0.2, "to_s": 0.4})
    assert result["2"].frame[result["2"].x.isna()].tolist() == [2, 3, 4]
    assert result["1"].x.notna().all()


@pytest.mark.parametrize(
    "tracks", [TRACKS_BY_ANIMAL, TRACKS_BY_ANIMAL.drop(index=[4, 5])], ids=["row", "no row"]
)
def test_set_changes_the_nearest_frame_and_makes_it_certain(tracks):
    row = {"action": "set", "animal": "1", "from_s": 0.42, "x": 7, "y": 8}
    track = correct_tracks(row, tracks=tracks)["1"]
    assert track[track.x == 7].iloc[:, 1:6].to_numpy().tolist() == [[4, 0.4, 7, 8, False]]


def test_heading_follows_a_swap_and_is_unknown_after_blank_or_set():
    result = correct_tracks(
        {"action": "swap", "animal": "1", "other": "2", "from_frame": 8},
        {"action": "blank", "animal": "1", "from_frame": 1, "to_frame": 1},
        {"action": "set", "animal": "1", "from_frame": 2, "x": 7, "y": 8},
        tracks=TRACKS_BY_ANIMAL.assign(heading=TRACKS_BY_ANIMAL.x),
    )
    assert result["1"].heading.fillna(-1).tolist() == [1, -1, -1, 1, 1, 1, 1, 1, 2, 2]


def test_an_error_starts_with_the_location_of_its_row():
    rows = [Correction("tank", "blank", "1"), Correction("tank", "blank", "9")]
    with pytest.raises(InputError, match=r"^c\.tsv, row 3: .*no animal '9'"):
        list(apply_corrections([], rows, INFO, ["c.tsv, row 2", "c.tsv, row 3"]))


def test_an_unknown_animal_is_named():
    with pytest.raises(InputError, match="no animal '9'; choose from 1, 2, 3"):
        correct_tracks({"action": "swap", "animal": "1", "other": "9"})


def test_a_correction_that_changes_nothing_is_an_error():
    with pytest.raises(InputError, match=r"blank 1 from 50 s.*ends at 1 s"):
        correct_tracks({"action": "blank", "animal": "1", "from_s": 50})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"action": "swap"}, "second animal"),
        ({"action": "set", "from_s": 1, "x": 1}, "both x and y"),
        ({"action": "set", "x": 1, "y": 1}, "needs a time"),
        ({"action": "blank", "from_s": 2, "to_s": 1}, "before it starts"),
        ({"action": "blank", "from_s": 2, "to_frame": 9}, "not both"),
    ],
)
def test_an_invalid_row_is_rejected_with_its_cause(row, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        correct_tracks({"animal": "1"} | row)
