"""The reference, `order`, `where` and reserved columns, from the sheets to the selected animals."""

import datetime

import pytest
import xlsxwriter

from danioflow.config.study import load_study
from danioflow.core.errors import InputError
from danioflow.core.plates import STANDARD_PLATES
from danioflow.core.recording import RecordingInfo
from danioflow.study.labels import choose_reference, sort_labels
from danioflow.study.selection import select_animals

WELLS = tuple(STANDARD_PLATES["plate24"].wells)
GENOTYPES = "well|genotype\n" + "\n".join(
    f"{well}|{('wt', 'mut', 'het')[index % 3]}" for index, well in enumerate(WELLS)
)
RECORDINGS = "recording|path|arena\np|p.csv|plate24"


def select(write, settings="{}", animals=GENOTYPES, recordings=RECORDINGS, names=WELLS, **info):
    section = info.pop("section", "endpoints")
    write(
        {
            "config/config.yaml": "recordings: r.tsv\nanimals: a.tsv\nevents: e.tsv\n"
            f"{section}: {{x: {settings}}}",
            "r.tsv": recordings,
            "a.tsv": animals,
            "e.tsv": "time_s|stimulus\n10|tap\n20|tap",
            "p.csv": "",
            "q.csv": "",
        }
    )
    infos = dict.fromkeys("pq", RecordingInfo("activity", names, 60, **info))
    return select_animals(load_study().selections[section, "x"], infos)


@pytest.mark.parametrize(
    "labels",
    [
        ["WT 2", "Het 2", "Mut 2"],
        ["WT 17", "Het 40"],
        ["WT (n=17)", "Het (n=40)"],
        ["WT_SCN1LAB", "HET_SCN1LAB", "HOM_SCN1LAB"],
        ["atp1a3aWT", "atp1a3aMT"],
        ["scn1lab+/+", "scn1lab+/-", "scn1lab-/-"],
        ["Wild-type", "mut/wt", "non-WT"],
        ["0.1% DMSO", "0.01", "PTZ in DMSO", "4-AP"],
        ["negative control", "a positive control"],
        ["wt1a ctrl", "wt1a"],
        ["before", "after"],
        ["3", "10"],
    ],
)
def test_a_clear_control_is_the_reference(labels):
    assert choose_reference(sort_labels(labels)) == (labels[0], "")


@pytest.mark.parametrize(
    ("labels", "note"),
    [
        (["wt", "scr", "ko"], "Several labels name a control (wt, scr), and wt is taken"),
        (["WT 2", "WT 17", "Het 3"], "Several labels name a control (WT 2, WT 17)"),
        (["AB", "TL", "wt1a-/-"], "No label names a control, so the first, AB, is the reference"),
    ],
)
def test_an_ambiguous_reference_is_stated_until_it_is_set(write, labels, note):
    animals = "well|genotype\n" + "\n".join(map("|".join, zip(WELLS, labels, strict=False)))
    summary = select(write, "{compare: genotype}", animals).summarize()
    assert summary.reference == labels[0]
    assert summary.notes[0].startswith(note)
    assert not select(write, f"{{compare: genotype, reference: {labels[0]}}}", animals).notes


def test_order_changes_neither_the_reference_nor_any_pair(write):
    default = select(write, "{compare: genotype}")
    ordered = select(write, "{compare: genotype, order: [mut, wt]}")
    assert (default.order, ordered.order) == (("wt", "het", "mut"), ("mut", "wt", "het"))
    assert list(ordered.trials["group"].cat.categories) == ["wt", "het", "mut"]
    assert ordered.trials.equals(default.trials)
    assert ordered.summarize().reference == "wt"


def test_the_lowest_dose_is_the_reference_of_a_series(write):
    selected = select(write, "{}", "well|dose\nA1|1 µM\nA2|300 nM", section="dose")
    assert (selected.summarize().reference, selected.notes) == ("300 nM", [])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("[A1, A2, B01, B02, b3, b4]", "A1 A2 B1 B2 B3 B4"),
        ("[7, c008, C0109, 1-B04, w011, Loc12, C1]", "B1 B2 B3 B4 B5 B6 C1"),
        ("[a1, c3]", "A1 C3"),
        ("C3", "C3"),
    ],
)
def test_where_accepts_every_spelling_of_a_well(write, values, expected):
    assert list(select(write, f"{{where: {{well: {values}}}}}").trials["well"]) == expected.split()


def test_a_well_number_is_resolved_on_the_selected_plates(write):
    recordings = RECORDINGS + "\nq|q.csv|plate96"
    options = {"animals": "recording|well\np|A1", "recordings": recordings}
    with pytest.raises(InputError, match=r"well 7 differs between the recordings \(A7, B1\)"):
        select(write, "{where: {well: 7}}", **options)
    selected = select(write, "{where: {well: 7, recording: p}}", **options)
    assert list(selected.trials["well"]) == ["B1"]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("{well: [A1, Z9]}", "where.well: well Z9 is not on a 24-well plate"),
        ("{well: [A1, 97]}", "well 97 is not on a 24-well plate"),
        ("{well: [A1, D6]}", "no animal of its recordings is 'D6'"),
        ("{role: [focal, stimulis]}", "did you mean 'stimulus'"),
        ("{repeat: [1, 3]}", "no repeat of its recordings is '3'"),
    ],
)
def test_where_rejects_a_value_that_matches_nothing(write, where, message):
    with pytest.raises(InputError, match=message):
        select(write, f"{{where: {where}}}", "well\nA1", names=WELLS[:-1])


def test_track_names_match_as_a_spreadsheet_saves_them(write):
    tank = {"recordings": "recording|path|arena\np|p.csv|tank", "names": ("1", "2", "fish 3")}
    animals = "animal|genotype\n1.0|wt\nfish\xa03|hom"
    assert list(select(write, "{compare: genotype}", animals, **tank).trials["animal"]) == [
        "1",
        "fish 3",
    ]
    assert list(select(write, "{where: {animal: 2.0}}", animals, **tank).trials["animal"]) == ["2"]
    with pytest.raises(InputError, match="no animal of its recordings is '4'"):
        select(write, "{where: {animal: [1, 4]}}", animals, **tank)


def test_separate_arenas_of_one_export_are_separate_tanks(write):
    recordings, tanks = "recording|path|arena\np|p.csv|tank", {"1": "left", "2": "right"}
    selected = select(write, "{}", "animal\n1", recordings, ("1", "2"), tanks=tanks)
    assert list(selected.trials["plate"]) == ["p/left", "p/right"]


@pytest.mark.parametrize("column", ["Clutch ID", "clutch_no.", "ClutchID", "Clutches", "clutch #"])
def test_a_variant_of_clutch_takes_effect(write, column):
    selected = select(write, "{where: {well: [A1, A2]}}", f"well|{column}\nA1|x\nA2|y")
    assert list(selected.trials["clutch"]) == ["x", "y"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("Exclusion", "did you mean 'exclude'"),
        ("Reason for exclusion", "did you mean 'exclude'"),
        ("Include?", "did you mean 'exclude'"),
        ("omit", "did you mean 'exclude'"),
        ("exclude|Excluded", "'excluded' excludes no animal"),
        ("Plate ID", "did you mean 'plate'"),
        ("individual_no", "did you mean 'individual'"),
        ("cluch", "did you mean 'clutch'"),
        ("clutch id|clutch name", "did you mean 'clutch'"),
    ],
)
def test_a_near_miss_in_the_animals_sheet_is_an_error(write, columns, message):
    with pytest.raises(InputError, match=f"a.tsv, row 1: .*{message}"):
        select(write, animals=f"well|{columns}\nA1|x")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("exclude", "has no effect in this sheet"),
        ("individual", "has no effect in this sheet"),
        ("Frame rate", "did you mean 'fps'"),
        ("Plate map file", "did you mean 'plate_map'"),
        ("plate no.", "did you mean 'plate'"),
    ],
)
def test_a_near_miss_in_the_recordings_sheet_is_an_error(write, column, message):
    with pytest.raises(InputError, match=f"r.tsv, row 1: .*{message}"):
        select(write, recordings=f"recording|path|arena|{column}\np|p.csv|plate24|1")


def test_a_distinct_column_or_one_that_the_config_names_is_a_factor(write):
    animals = "well|dead|clutch size|plate type\nA1|no|90|flat\nA2|yes|80|flat"
    selected = select(write, "{where: {dead: no}}", animals)
    assert selected.trials[["well", "clutch"]].to_numpy().tolist() == [["A1", ""]]


@pytest.mark.parametrize("vehicle", ["|0", "DMSO|", "DMSO|0"])
def test_a_shared_vehicle_needs_only_one_of_its_compound_and_dose(write, vehicle):
    animals = f"well|compound|dose\nA1|{vehicle}\nA2|x|1\nA3|y|1\nA4||1"
    selected = select(write, "{second_factor: compound}", animals, section="dose")
    assert list(selected.trials["well"]) == ["A1", "A2", "A3"]
    assert selected.summarize().reference == selected.trials["group"][0]


def test_a_dose_series_does_not_pool_compounds(write):
    animals = "well|drug|dose\nA1|DMSO|0\nA2|x|1\nA3|y|1"
    with pytest.raises(InputError, match=r"several compounds \(column 'drug': x, y\)"):
        select(write, "{}", animals, section="dose")
    assert len(select(write, "{where: {drug: [DMSO, x]}}", animals, section="dose").trials) == 2
    restated = "well|treatment|dose\nA1|none|0\nA2|low|1\nA3|high|10"
    assert len(select(write, "{}", restated, section="dose").trials) == 3


@pytest.mark.parametrize(
    ("number_format", "time_s"), [("h:mm", None), (20, None), ("[h]:mm", None), ("h:mm:ss", 5400)]
)
def test_a_workbooks_time_is_ambiguous_unless_it_shows_seconds(write, number_format, time_s):
    config = "recordings: r.tsv\nevents: e.xlsx"
    write({"config/config.yaml": config, "r.tsv": RECORDINGS, "p.csv": ""})
    with xlsxwriter.Workbook("e.xlsx") as workbook:
        workbook.add_worksheet("notes").write("A1", "a note")
        sheet, style = workbook.add_worksheet(), workbook.add_format({"num_format": number_format})
        sheet.write_row("B2", ["time_s", "stimulus"])
        sheet.write_datetime("B3", datetime.time(1, 30), style)
        sheet.write("C3", "tap")
    if time_s:
        assert load_study().entries["p"].recording.events[0].time_s == time_s
    else:
        with pytest.raises(InputError, match="row 3: time_s: '1:30' may be hours or minutes"):
            load_study()
