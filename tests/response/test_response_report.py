"""The report section of a response that the model cannot fit, or whose window is truncated."""

import numpy as np
import pandas as pd
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.io.store import write_json
from danioflow.response.contrasts import build_contrast_tables
from danioflow.response.model import METHODS, fit_model
from danioflow.response.prepare import prepare_windows
from danioflow.response.report import build_section
from danioflow.response.settings import ResponseSettings
from danioflow.study.model import Animal, Recording, Selection, Stimulus
from danioflow.tables import write_csv


def build_test_section(directory, activities, bin_s=60.0, bin_count=4):
    """`activities` has each animal's constant activity, by group. A tap starts the second bin."""
    rows = [(group, value) for group, values in activities.items() for value in values]
    animals = {f"A{n}": Animal({"line": group}) for n, (group, _) in enumerate(rows)}
    activity = pd.DataFrame({"animal": list(animals), "activity": [value for _, value in rows]})
    activity = activity.merge(pd.DataFrame({"start_s": bin_s * np.arange(bin_count)}), how="cross")
    recording = Recording("p", "p", animals=animals, events=(Stimulus(bin_s, "tap"),))
    columns = {"group": "line"} if len(activities) > 1 else {}
    info = RecordingInfo(
        "activity", tuple(animals), bin_count * bin_s, activity_unit="mm", bin_s=bin_s
    )
    settings = ResponseSettings()
    windows, animal_table, summary = prepare_windows(
        Selection("response.main", (recording,), columns=columns),
        {"p": info},
        lambda name: [pa.Table.from_pandas(activity.assign(width_s=bin_s))],
        lambda name: [],
        settings,
    )
    fits = {method: fit_model(windows, settings, method) for method in METHODS}
    tables = dict.fromkeys(("hotelling", "manova"), pd.DataFrame(columns=["method"]))
    for name, table in (tables | build_contrast_tables(windows, fits, settings)).items():
        write_csv(table, directory / f"{name}.csv")
    write_csv(animal_table, directory / "animals.csv")
    write_json(directory / "fits.json", fits)
    write_json(directory / "summary.json", summary)
    return build_section(directory, settings)


def test_a_truncated_window_is_reported_with_its_actual_length(tmp_path):
    section = build_test_section(tmp_path, {"wt": [1.0]}, bin_s=1.0, bin_count=11)
    assert section.findings[0].startswith("In the 10 s window, 1 animal moved in 100% of bins.")
    assert section.methods.startswith("Activity in the 10 s after tap")
    assert any("there are fewer than 3 animals" in note for note in section.notes)


def test_without_log_odds_the_amount_is_reported_and_the_reason_given_once(tmp_path):
    section = build_test_section(tmp_path, {"a": [1.0, 5, 9], "b": [2.0, 6, 10], "c": [3.0, 7, 11]})
    assert section.findings[0].startswith(
        "No difference is shown between b and a (difference in mean activity, in mm: 1, 95% CI"
    )
    [note] = [note for note in section.notes if "No log odds" in note]
    assert note.startswith("Every pair: ")
    assert "with one level for each line" in section.methods
    assert "on its proportion of bins with movement" in section.methods


def test_a_significant_finding_precedes_pairs_that_cannot_be_tested(tmp_path):
    activities = {name: [1.0] for name in "abcde"} | {"y": [1.0, 1.1, 1.2], "z": [9.0, 9.1, 9.2]}
    assert (
        build_test_section(tmp_path, activities)
        .findings[0]
        .startswith("Against y, z is more active")
    )
