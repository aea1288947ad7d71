import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.response.prepare import prepare_windows
from danioflow.response.settings import ResponseSettings
from danioflow.response.windows import get_common_unit
from danioflow.study.model import Recording, Selection, Stimulus


def prepare_study(recordings, where=None, **settings):
    """`recordings` maps a group to its activity (animals by bins), its bin width and its events."""
    rows, infos, chunks = [], {}, {}
    for name, (levels, bin_s, events) in recordings.items():
        levels = np.atleast_2d(levels).astype(float)
        animals = tuple(f"A{n + 1}" for n in range(len(levels)))
        bins = {"animal": np.repeat(animals, levels.shape[1]), "activity": levels.ravel()}
        bins["start_s"] = np.tile(np.arange(levels.shape[1]) * float(bin_s), len(animals))
        chunks[name] = [pa.Table.from_pandas(pd.DataFrame(bins).assign(width_s=float(bin_s)))]
        metadata = {"bin_s": bin_s, "missing": np.isnan(levels).mean()}
        infos[name] = RecordingInfo(
            "activity",
            animals,
            levels.shape[1] * bin_s,
            activity_unit=f"mm per {bin_s:g} s",
            **metadata,
        )
        stimuli = tuple(Stimulus(*event) for event in events)
        rows.append(Recording(name, name, {"line": name}, events=stimuli))
    selection = Selection(
        "response.main", tuple(rows), where or {}, {"group": "line"}, tuple(where or ())
    )
    table, _, summary = prepare_windows(
        selection, infos, chunks.get, list, ResponseSettings(**settings)
    )
    return table, summary


def cut_test_window(event_s, bin_s=1.0, scale=1.0, missing=(), **settings):
    """Return the window and summary of one animal, whose activity equals each bin's start time."""
    levels = np.arange(200) * bin_s * scale
    levels[list(missing)] = np.nan
    return prepare_study({"p": (levels, bin_s, [(event_s, "tap")])}, **settings)


def test_time_is_in_minutes_from_the_centre_of_seconds_1_to_30():
    table, _ = cut_test_window(10)
    assert list(table["activity"]) == list(range(10, 40))
    assert table["t"].to_numpy() == pytest.approx((np.arange(1, 31) - 15.5) / 60)


def test_any_positive_activity_counts_as_movement():
    assert list(cut_test_window(0, scale=1e-9)[0]["moved"][:3]) == [False, True, True]


def test_wide_bins_enter_at_their_centres():
    assert list(cut_test_window(120, bin_s=60, window_s=180)[0]["t"]) == [-1, 0, 1]


def test_a_window_shorter_than_a_bin_becomes_one_bin():
    table, summary = cut_test_window(120, bin_s=60)
    assert list(table["activity"]) == [120]
    assert "one bin of 60 s" in summary.notes[0]


def test_a_window_past_the_end_of_the_recording_is_truncated_with_a_note():
    table, summary = cut_test_window(190)
    assert len(table) == 10
    assert table["t"].sum() == pytest.approx(0)
    assert "overruns the data, and is cut to 10 s" in summary.notes[0]
    assert (summary.window_s, cut_test_window(10)[1].window_s) == (10, 30)


def test_a_short_gap_is_imputed_and_a_long_one_is_excluded():
    table, summary = cut_test_window(10, missing=[12, *range(35, 190)])
    assert len(table) == 25
    assert "1 of 30 bins are short gaps" in summary.notes[0]
    assert "5 of 30 bins are gaps" in summary.notes[1]


def test_a_missing_first_bin_is_not_filled_with_the_rest_around_it():
    levels = np.zeros((3, 100))
    levels[:, 50] = [8, np.nan, 8]
    table, _ = prepare_study({"p": (levels, 1, [(50, "tap")])})
    assert table.loc[table["step"] == 0, "activity"].tolist() == [8, 8, 8]


def test_the_baseline_is_the_mean_before_the_event():
    assert set(cut_test_window(10, baseline_s=4)[0]["baseline"]) == {7.5}


@pytest.mark.parametrize(
    ("event_s", "response", "baseline"), [(595, 600, 480), (605, 600, 540), (645, 660, 540)]
)
def test_the_bin_that_contains_an_event_is_no_baseline(event_s, response, baseline):
    table, _ = cut_test_window(event_s, bin_s=60, baseline_s=60)
    assert table[["activity", "baseline"]].to_numpy().tolist() == [[response, baseline]]


def test_a_train_has_one_window_and_the_baseline_from_before_it():
    levels = np.where(np.arange(200) < 60, 1, 50)
    table, summary = prepare_study({"p": (levels, 1, [(60, "tap", {}, 4, 10)])}, baseline_s=10)
    assert summary.window_s == 2 and table.groupby("trial").size().tolist() == [2] * 10
    assert set(table["baseline"]) == {1}


def test_the_end_of_a_flash_neither_cuts_the_window_nor_is_a_stimulus():
    study = {"p": (np.ones(200), 1, [(60, "light_off"), (61, "light_on")])}
    assert prepare_study(study)[1].window_s == 30
    with pytest.raises(InputError, match="ends a flash"):
        prepare_study(study, {"stimulus": ("light_on",)})


def test_recordings_get_the_coarser_bins_and_the_same_repeats():
    events = [(60, "tap", {}, 60)]
    table, summary = prepare_study(
        {"a": (np.ones(300), 1, events), "b": (np.full(18, 10), 10, events)}
    )
    assert (summary.bin_s, summary.activity_unit) == (10, "mm per 10 s")
    assert table["group"].value_counts().tolist() == [6, 6] and set(table["activity"]) == {10}


def test_an_event_after_the_end_of_a_shorter_recording_is_analysed_if_it_is_the_first():
    study = {"a": (np.ones(200), 1, [(100, "tap")]), "b": (np.ones(400), 1, [(300, "tap")])}
    assert prepare_study(study)[0]["group"].value_counts().tolist() == [30, 30]


def test_the_test_is_withheld_if_one_group_lacks_half_of_its_window():
    complete, events = np.ones((4, 300)), [(100, "tap")]
    incomplete = np.where((np.arange(300) >= 115) & (np.arange(300) < 160), np.nan, complete)
    table, summary = prepare_study({"a": (complete, 1, events), "b": (incomplete, 1, events)})
    assert "missing data: gaps take 50% of the time in b" in summary.withheld
    assert set(table["withheld"]) == {summary.withheld}


def test_an_animal_that_stopped_moving_before_the_event_is_marked():
    levels = np.ones((2, 60))
    levels[1, 10:] = 0
    table, _ = prepare_study({"p": (levels, 60, [(1800, "tap")])})
    assert table["is_immobile"].tolist() == [False, True]


def test_an_event_after_the_end_is_an_error():
    with pytest.raises(InputError, match="come after the recordings end"):
        cut_test_window(500)


def test_recordings_in_different_units_are_never_pooled():
    infos = {
        "a": RecordingInfo("video", (), 1),
        "b": RecordingInfo("zebrabox", (), 1, activity_unit="mm"),
    }
    with pytest.raises(InputError, match="different units"):
        get_common_unit(infos, ["a", "b"])
