import codecs
from pathlib import Path

import pandas as pd
import pytest

from danioflow.config.reference import generate_files
from danioflow.config.study import load_study
from danioflow.core.errors import InputError

SHEETS = "recordings: r.tsv\nanimals: a.tsv\nevents: e.tsv\n"
STUDY = {
    "config/config.yaml": SHEETS + "response:\n  main: {compare: genotype}\n",
    "r.tsv": "recording|path|arena\np1|one.csv|plate24\np2|two.csv|plate24\n",
    "a.tsv": "recording|animal|genotype\np1|A1|wt\np1|A2|hom\n",
    "e.tsv": "time_s|stimulus\n10|light_off\n",
    "one.csv": "",
    "two.csv": "",
}


def list_errors(write, changes):
    write(STUDY | changes)
    with pytest.raises(InputError) as error:
        load_study()
    return error.value.problems


def configure_analysis(text):
    return {"config/config.yaml": f"{SHEETS}response:\n  main: {text}\n"}


@pytest.mark.parametrize(
    ("changes", "fragments"),
    [
        (
            configure_analysis("{window: 3}"),
            "line 5: response.main.window: unknown key; did you mean 'window_s'",
        ),
        (configure_analysis("{window_s: -3}"), "window_s: -3 must be above 0"),
        (configure_analysis("{window_s: .nan}"), "is not a number"),
        (configure_analysis("{engine: lmer}"), "did you mean 'lme4'"),
        (
            configure_analysis("{compare: genotpe}"),
            "no sheet has a column 'genotpe'; did you mean 'genotype'",
        ),
        (
            configure_analysis("{compare: genotype, reference: wtt}"),
            "no genotype is 'wtt'; did you mean 'wt'",
        ),
        (configure_analysis("{where: {stimulus: tap}}"), "no stimulus is 'tap'"),
        (configure_analysis("{reference: wt}"), "need `compare`"),
        (configure_analysis("{from_s: 5, to_s: 2}"), "`from_s` must come before `to_s`"),
        (configure_analysis("{compare: a, compare: b}"), "'compare' is given twice"),
        (configure_analysis("[\n"), "not valid YAML"),
        ({"config/config.yaml": SHEETS + "states:"}, "line 4: states: no analysis is named"),
        ({"config/config.yaml": "animals: a.tsv"}, "fill in 'recordings'"),
        ({"config/config.yaml": SHEETS + "response: {../x: {}}"}, "names result files"),
        ({"r.tsv": "recording|path|arena\np1|one.csv|plate69"}, "r.tsv, row 2: 'plate69' is not"),
        ({"r.tsv": "recording|path|arena\np1|on.csv|plate24"}, "did you mean 'one.csv'"),
        ({"r.tsv": "recording|path\np1|one.csv"}, "r.tsv, row 1: add a column 'arena'"),
        ({"r.tsv": "recording|path|arena\np1|one.csv|4x6\nP1|two.csv|4x6"}, "already a recording"),
        ({"r.tsv": "recording|path|arena\np1|one.csv|4x6\np2|one.csv|4x6"}, "would count twice"),
        (
            {"a.tsv": "recording|animal\np1|A1\n\np1|I3"},
            "a.tsv, row 4: well I3 is not on a 24-well",
        ),
        (
            {"a.tsv": "recording|animal\np1|A1\np1|a01"},
            "row 3: A1 is already listed (a.tsv, row 2)",
        ),
        ({"a.tsv": "recording|animal\np3|A1"}, "recording 'p3' is not in the recordings sheet"),
        ({"a.tsv": "animal|genotype\nA1|wt"}, "give the `recording` or `plate`"),
        ({"a.tsv": "recording|animal|excluded\np1|A1|dead"}, "did you mean 'exclude'"),
        ({"a.tsv": "recording|animal|genotype\np1|A1|wt\np1|A2|WT"}, "one group typed two ways"),
        ({"a.tsv": "recording|animal|genotype\np1|A1|wt\np1|A2|wt."}, "one group typed two ways"),
        ({"a.tsv": "recording|animal|individual\np1|A1|x\np1|A2|x"}, "is in both A1 and A2"),
        ({"e.tsv": "time_s|stimulus\nten|tap"}, "e.tsv, row 2: time_s: 'ten' is not a number"),
        ({"e.tsv": "time_s|stimulus\n1,800|tap"}, "row 2: time_s: '1,800' may have a decimal"),
        ({"e.tsv": "time_s|stimulus\n0,5|tap\n1.800|tap"}, "'1.800' may have a decimal"),
        ({"a.tsv": "recording|animal|dose\np1|A1|0.5\np1|A2|1,000"}, "dose: '1,000' may have"),
        ({"e.tsv": "time_s|stimulus|recording\n1|tap\n1|tap|p1"}, "already listed"),
    ],
)
def test_an_error_names_its_location_and_fix(write, changes, fragments):
    errors = list_errors(write, changes)
    assert len(errors) == 1
    assert fragments in errors[0]


def test_errors_in_all_sheets_are_listed_at_once(write):
    changes = {"a.tsv": "recording|animal\np1|Z1\np2|Z2", "e.tsv": "time_s|stimulus\nx|tap"}
    assert len(list_errors(write, changes)) == 3


@pytest.mark.parametrize("label", ["off", "0.10", "NA", "None", "null", "HOM", "1e3", "+/-", "012"])
def test_labels_stay_as_typed(write, label):
    animals = f"recording|animal|genotype\np1|A1|{label}\np1|A2|other\n"
    settings = f"{{compare: genotype, reference: {label}, where: {{genotype: [{label}, other]}}}}"
    write(STUDY | configure_analysis(settings) | {"a.tsv": animals})
    selection = load_study().selections["response", "main"]
    assert selection.reference == label
    assert selection.where == {"genotype": (label, "other")}


@pytest.mark.parametrize("cell", ["", "no", "No", "FALSE", "0", "NA"])
def test_these_cells_of_exclude_keep_the_animal(write, cell):
    write(STUDY | {"a.tsv": f"recording|animal|genotype|exclude\np1|A1|wt|{cell}\np1|A2|wt|dead"})
    animals = load_study().entries["p1"].recording.animals
    assert (animals["A1"].exclude, animals["A2"].exclude) == ("", "dead")


def test_sheets_as_spreadsheets_save_them_give_the_same_study(write):
    write(STUDY | {"e.tsv": "time_s|stimulus\n3610.5|light_off\n"})
    clean = load_study().selections
    messy = "My plate;;\r\n\r\n Recording ;WELL;Genotype\r\nP1;a01; wt\r\n;;\r\np1;A02;hom\r\n"
    Path("a.tsv").write_bytes(codecs.BOM_UTF16_LE + messy.encode("utf-16-le"))
    Path("e.tsv").write_text("Time (s);Stimulus\n1:00:10,5;Lights Off\n")
    pd.read_csv("r.tsv", sep="\t").to_excel("r.xlsx", index=False, startrow=2, startcol=1)
    Path("r.xlsx").replace("r.tsv")
    assert load_study().selections == clean


@pytest.mark.parametrize("cell", ["3600.5 s", "3,600.5", "3.600,5", "3 600,5", "1:00:00.5"])
def test_a_time_reads_however_it_is_spelled(write, cell):
    write(STUDY | {"e.tsv": f"time_s|stimulus\n{cell}|tap"})
    assert load_study().entries["p1"].recording.events[0].time_s == 3600.5


def test_a_plates_rows_reach_every_recording_of_it(write):
    write(
        STUDY
        | {
            "r.tsv": "recording|path|arena|plate\np1|one.csv|4x6|P\np2|two.csv|4x6|P",
            "a.tsv": "plate|recording|animal|genotype|exclude\nP||A1|wt\n|p2|A1||died",
        }
    )
    first, second = (entry.recording.animals["A1"] for entry in load_study().entries.values())
    assert (first.factors["genotype"], first.exclude) == ("wt", "")
    assert (second.factors["genotype"], second.exclude) == ("wt", "died")


def test_a_glob_gives_files_in_natural_order(write):
    write(STUDY | {f"é [1]/part{n}.csv": "" for n in (10, 2, 1)})
    write({"r.tsv": "recording|path|arena\np1|é [[]1]/part*.csv|4x6\np2|é [1]/part2.csv|4x6"})
    entries = load_study().entries
    assert [Path(path).stem for path in entries["p1"].source.paths] == ["part1", "part2", "part10"]
    assert entries["p2"].source.paths == ("é [1]/part2.csv",)


def test_a_recordings_own_settings_extend_the_common_ones(write):
    settings = "tracking: {polarity: pale}\nper_recording: {p2: {tracking: {threshold: 9}}}"
    write(STUDY | {"config/config.yaml": SHEETS + settings})
    common, overrides = (load_study().get_stages(name).tracking for name in ("p1", "p2"))
    assert (common.polarity, common.threshold) == ("pale", None)
    assert (overrides.polarity, overrides.threshold) == ("pale", 9)


def test_a_column_that_an_analysis_does_not_use_is_not_in_its_selection(write):
    write(STUDY)
    before = load_study().selections
    write({"a.tsv": "recording|animal|genotype|remark\np1|A1|wt|thin\np1|A2|hom|\np2|B1||fat"})
    assert load_study().selections == before


def test_the_reference_and_schemas_are_up_to_date():
    files = generate_files(Path(__file__).parents[2])
    assert [path.name for path, text in files.items() if path.read_text("utf-8") != text] == []


@pytest.mark.parametrize("heading", ["px/mm", "Pixels per mm", "scale (px/mm)"])
def test_the_scale_is_not_taken_for_a_factor(write, heading):
    write(STUDY | {"r.tsv": f"recording|path|arena|{heading}\np1|one.csv|plate24|5.4"})
    assert load_study().entries["p1"].source.px_per_mm == 5.4
