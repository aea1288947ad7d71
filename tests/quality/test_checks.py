import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from msgspec.structs import replace

from danioflow import read_activity, read_tracks
from danioflow.core.recording import Event, RecordingInfo
from danioflow.io.store import ACTIVITY_SCHEMA, TRACKS_SCHEMA, cast_chunk
from danioflow.quality.checks import check_recording
from danioflow.quality.tracks import check_tracks
from danioflow.study.model import Recording, Stimulus

FPS, FRAME_COUNT = 25, 2000
INFO = RecordingInfo("tracks", ("a", "b", "c"), FRAME_COUNT / FPS, FPS, "mm")


def simulate_tracks():
    """Return tracks of burst-and-coast bouts, with one escape ten times as fast."""
    rng, tables = np.random.default_rng(0), []
    for name in INFO.animals:
        impulses = np.zeros(FRAME_COUNT, complex)
        impulses[10::25] = np.exp(2j * np.pi * rng.random(FRAME_COUNT // 25))
        impulses[510] *= 10
        positions = np.convolve(impulses, [0.5, 1, 0.6, 0.3, 0.1])[:FRAME_COUNT].cumsum()
        frames = np.arange(FRAME_COUNT)
        columns = {
            "frame": frames,
            "time_s": frames / FPS,
            "x": positions.real,
            "y": positions.imag,
        }
        tables.append(pd.DataFrame({"animal": name, **columns, "uncertain": False}))
    return pd.concat(tables, ignore_index=True)


def split_chunks(table, schema, chunk_size=10**6):
    arrow_table = cast_chunk(pa.table(table), schema)
    return [
        arrow_table.slice(start, chunk_size) for start in range(0, len(arrow_table), chunk_size)
    ]


def select_frames(table, animal, first, last=None):
    return (table["animal"] == animal) & table["frame"].between(first, last or first)


def simulate_faulty_tracks():
    table = simulate_tracks()
    table.loc[select_frames(table, "a", 100, 299), "x"] = np.nan
    table.loc[select_frames(table, "b", 700), "x"] += 5  # to a reflection and back
    table.loc[select_frames(table, "b", 1200, FRAME_COUNT), "y"] += 30  # to another fish
    table.loc[select_frames(table, "c", 0, 19), "uncertain"] = True
    return table[~select_frames(table, "c", 1900, FRAME_COUNT)]


def test_swimming_has_no_jumps_and_no_gaps():
    checks = check_tracks(split_chunks(simulate_tracks(), TRACKS_SCHEMA), INFO, 0.0)
    assert not checks.drop(columns=["first_jump_s", "slow_step"]).to_numpy().any()
    assert checks["slow_step"].between(0.1 / 2 ** (1 / 8), 0.1).all()  # the last of a bout's five


def test_injected_gaps_and_jumps_are_counted():
    checks = check_tracks(split_chunks(simulate_faulty_tracks(), TRACKS_SCHEMA), INFO, 0.0)
    assert checks["lost_percent"].tolist() == pytest.approx([10, 0, 5])
    assert checks["longest_gap_s"].tolist() == pytest.approx([8, 0, 4])
    assert checks["uncertain_percent"].tolist() == [0, 0, 1]
    assert checks["jumps"].tolist() == [0, 2, 0]
    assert checks["first_jump_s"][1] == 700 / FPS


@pytest.mark.parametrize("order", ["animal", "frame"])
@pytest.mark.parametrize("chunk_size", [100, 701])
def test_the_result_is_independent_of_chunking(order, chunk_size):
    table = simulate_faulty_tracks().sort_values(order, kind="stable")
    expected, chunked = (
        check_tracks(split_chunks(table, TRACKS_SCHEMA, n), INFO, 0.0) for n in (10**6, chunk_size)
    )
    pd.testing.assert_frame_equal(expected, chunked)


def check_activity_export(levels, listed_events=None, bin_s=60.0, **metadata):
    """Return the checks of an export that has an animal for each row of `levels`."""
    names, bins = tuple(map(str, range(len(levels)))), levels.shape[1]
    table = pd.DataFrame(
        {
            "animal": np.repeat(names, bins),
            "start_s": np.tile(np.arange(bins) * bin_s, len(names)),
            "width_s": bin_s,
            "activity": levels.ravel(),
        }
    )
    info = replace(RecordingInfo("activity", names, bins * bin_s, bin_s=bin_s), **metadata)
    planned = listed_events and tuple(Stimulus(*event) for event in listed_events)
    return check_recording(
        [], split_chunks(table, ACTIVITY_SCHEMA, 999), info, Recording("r", "r", events=planned)
    )


def simulate_activity(animals=24, bins=120):
    return np.random.default_rng(1).gamma(2, 1, (animals, bins))


def test_each_type_of_well_failure_gets_its_flag():
    levels = simulate_activity()
    levels[0], levels[1], levels[2] = np.nan, 0, levels[2] / 500
    levels[3, 80:], levels[4, :12], levels[5, :3] = 0, np.nan, np.nan
    animals = check_activity_export(levels, flags={"0": "empty"}).animals
    assert animals["flags"].tolist() == ["empty", "still", "still", "stops", "lost", *[""] * 19]
    assert animals["activity"][4] == pytest.approx(levels[4, 12:].mean())
    assert (animals["lost_percent"][4], animals["last_moved_s"][3]) == (10, 4800)


def test_a_plate_that_sleeps_through_the_night_has_not_stopped():
    levels = simulate_activity()
    levels[:, 40:] = 0
    assert set(check_activity_export(levels).animals["flags"]) == {""}


@pytest.mark.parametrize(
    ("listed_events", "verdicts"),
    [
        ([(10.2, "light_off"), (40, "light_on")], ["on time", "on time"]),
        ([(8, "light_off"), (42, "light_on")], ["late", "early"]),
        ([(10, "light_on"), (40, "light_off")], ["opposite", "opposite"]),
        ([(0, "light_on"), (10, "light_off")], ["on time", "not in the events"]),
        (
            [(10, "light_off"), (40, "light_on"), (70, "light_off"), (200, "light_on")],
            ["on time", "on time", "not seen", "after the end"],
        ),
    ],
)
def test_the_events_are_compared_with_those_in_the_video(listed_events, verdicts):
    detected = (Event(10.0, "light_off"), Event(40.0, "light_on"))
    light = check_activity_export(
        simulate_activity(), listed_events, 1.0, events=detected, fps=25
    ).light
    assert light["verdict"].tolist() == verdicts


@pytest.mark.parametrize(("planned_s", "verdict"), [(3600, "on time"), (3000, "late")])
def test_without_video_the_light_change_is_located_from_activity(planned_s, verdict):
    levels = simulate_activity()
    levels[:, 60:] *= 2
    (row,) = check_activity_export(levels, [(planned_s, "light_off")]).light.itertuples()
    assert (row.seen_s, row.verdict) == (3600, verdict)


def test_light_changes_a_few_bins_apart_are_confirmed():
    levels = simulate_activity(96) * np.resize([1] * 5 + [3] * 5, 120)
    listed_events = [(300, "light_off", {}, 600), (600, "light_on", {}, 600)]
    counts = check_activity_export(levels, listed_events).light["verdict"].value_counts()
    assert counts["on time"] >= 20
    assert counts["on time"] + counts.get("no clear change", 0) == 23


def test_noise_rarely_confirms_and_never_contradicts_a_light_change():
    listed_events = [(1200, "light_off", {}, 2400), (2400, "light_on", {}, 2400)]
    verdicts = check_activity_export(simulate_activity(bins=4000), listed_events).light["verdict"]
    assert set(verdicts) <= {"no clear change", "on time"}
    assert (verdicts == "on time").mean() < 0.05


def test_a_one_bin_spike_is_not_a_light_change():
    levels = simulate_activity()
    levels[:, 70] *= 20
    assert check_activity_export(levels, [(3600, "light_off")]).light["verdict"].tolist() == [
        "no clear change"
    ]


@pytest.mark.parametrize(("error_s", "verdict"), [(0, "on time"), (3600, "early")])
def test_real_nights_are_checked_against_the_clock_time(shared, error_s, verdict):
    path = shared / "data/f0knockout/190813_07_DATA.txt"
    clock = pd.read_csv(path, sep="\t", skiprows=1).iloc[:, -1]
    dusk_s = (14 - clock[0]) * 3600 + error_s
    events = [(dusk_s, "light_off", {}, 86400), (dusk_s + 36000, "light_on", {}, 86400)]
    levels = read_activity(path).pivot(index="animal", columns="start_s", values="activity")
    light = check_activity_export(levels.to_numpy(), events).light
    assert light.query("stimulus == 'light_off'")["verdict"].tolist() == [verdict] * 3
    assert set(light["verdict"]) <= {verdict, "no clear change"}


def test_lost_frames_of_real_tracks_equal_the_absent_rows(shared):
    table = read_tracks(shared / "data/drtracker/tidy_derived.csv", fps=25).assign(uncertain=False)
    info = RecordingInfo("tracks", tuple(table["animal"].unique()), 120, 25, "px")
    checks = check_tracks(split_chunks(table, TRACKS_SCHEMA), info, 0.0)
    assert checks["lost_percent"].sum() / 100 * 3000 == pytest.approx(8)
