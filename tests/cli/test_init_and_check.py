import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from danioflow.cli.check import check_study
from danioflow.cli.init import draft_study
from danioflow.config.model import load_config
from danioflow.config.registry import ANALYSES
from danioflow.config.study import load_study
from danioflow.core.errors import InputError
from danioflow.core.plates import STANDARD_PLATES
from danioflow.core.recording import RecordingInfo
from danioflow.readers.api import import_recording
from danioflow.study.events import expand_events, find_dark_periods

ACTIVITY = "animal,start_s,activity\n" + "".join(
    f"{well},{second},{second % 2}\n"
    for well in STANDARD_PLATES["plate6"].wells
    for second in range(40)
)
MAP = ",1,2,3\nA,wt,wt,wt\nB,hom,hom,empty"


def test_init_drafts_a_study_that_check_understands(write):
    write({f"raw/plate {n}.csv": ACTIVITY for n in (1, 2)} | {f"map_{n}.csv": MAP for n in (1, 2)})
    write({"events.csv": "time_s,stimulus,every_s\n10,light_off,20\n20,light_on,20"})
    list(draft_study(Path()))
    study = load_study()
    assert {name: each.recording.factors["plate_map"] for name, each in study.entries.items()} == {
        "plate_1": "map_1.csv",
        "plate_2": "map_2.csv",
    }
    output = "\n".join(check_study(Path("pictures")))
    assert "plate_1: activity, 6 wells, 40 s, 1 s bins" in output
    assert "Events: 2 light_off, 1 light_on.\n  Dark: 10 to 20 s, 30 to 40 s." in output
    assert "response.main: wt (n = 6), hom (n = 4)" in output
    assert Path("pictures/plate_1_plate_map.png").exists()


def draft_and_load(**cells):
    """The study after `init`, with its blank cells of these columns filled in."""
    list(draft_study(Path()))
    sheet = pd.read_csv("config/recordings.tsv", sep="\t", dtype=str)
    sheet.fillna(cells).to_csv("config/recordings.tsv", sep="\t", index=False)
    return load_study()


def get_factors(study, recording, column):
    animals = study.entries[recording].recording.animals
    return {name: each.factors[column] for name, each in animals.items() if not each.exclude}


def test_every_example_in_the_config_works_once_uncommented(write):
    write({"a.csv": ACTIVITY, "map.csv": MAP})
    draft_and_load()
    path = Path("config/config.yaml")
    path.write_text(re.sub(r"(?m)^# ", "", path.read_text()))
    config, _ = load_config([path])
    assert {section for section, _, _ in config.iter_analyses()} == set(ANALYSES)
    path.write_text(re.sub(r"(?m)^    # ", "    ", path.read_text()))
    assert load_config([path])[0].response["main"].order == ("wt", "het", "hom")


def test_factors_in_a_long_table_are_copied_to_the_animals_sheet(write):
    rows = [
        f"{plate},{well},{second},{second % 2},{dose},{second % 3},lab,=1+{dose}"
        for second in range(9)
        for plate in "pq"
        for well, dose in zip(
            STANDARD_PLATES["plate6"].wells, [0, 0, 1, 3, 10, plate == "p"], strict=True
        )
    ]
    text = "\n".join(["plate,well,start_s,activity,Conc,phase,site,sum", *rows])
    write({"a.csv": text.replace("True", "30").replace("False", "100")})
    study = draft_and_load()
    assert list(get_factors(study, "a_q", "conc").values()) == ["0", "0", "1", "3", "10", "100"]
    assert Path("config/animals.tsv").read_text().startswith("recording\tanimal\tconc\n")
    assert study.config.dose["main"].compare == study.config.endpoints["main"].compare == "conc"


def test_ethovisions_own_variables_become_factors(write):
    exports = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/exports.py"))
    truth, sheets = dict(zip(STANDARD_PLATES["plate6"].wells, ["wt", "hom"] * 3, strict=True)), {}
    for well, label in truth.items():
        rows = sheets[well] = exports["build_ethovision_rows"](
            exports["simulate_positions"](9, 1)[:, 0], 25, well
        )
        rows[8:8] = [["User-defined Independent Variable"], ["Genotype", label]]
    exports["write_xlsx"]("trial.xlsx", sheets)
    assert get_factors(draft_and_load(), "trial", "genotype") == truth


@pytest.mark.parametrize(("clock", "night"), [(13, (3600, 39_600)), (23.5, (0, 1800))])
def test_a_clock_column_gives_the_nights(write, clock, night):
    head = "TIME(SECONDS)||FISH1|CLOCK\nstart|end|middur|"
    write({"a.txt": f"{head}\n0|60|1|{clock}\n60|120|1|{clock + 1 / 60}"})
    events = expand_events(
        draft_and_load(arena="plate96").entries["a"].recording, RecordingInfo("", (), 200_000)
    )
    nights = find_dark_periods(events, 200_000)
    assert (nights[0], nights[1][1]) == (night, night[1] + 86_400)


@pytest.mark.parametrize(("numbering", "wells"), [("rows", "A2 A3 B1"), ("columns", "B1 A2 B2")])
def test_a_matrix_of_the_filled_wells_follows_its_map(write, numbering, wells):
    write({"m.csv": "20,30,40\n20,30,40", "map.txt": "wt|hom\n4|2\n3"})
    draft_and_load(arena="plate6", bin_s="1")
    path = Path("config/config.yaml")
    path.write_text(
        path.read_text().replace("import: {", f"import: {{well_numbering: {numbering}, ")
    )
    study, chunks = load_study(), []
    import_recording(
        study.entries["m"].source, study.get_stages("m").importing, None, chunks.extend
    )
    first = chunks[0].to_pandas().groupby("animal")["activity"].first()
    assert dict(first) == dict(zip(wells.split(), [20, 30, 40], strict=True))


@pytest.mark.parametrize(("labels", "count"), [("wt,hom,X", 4), ("X,Y,Z", 6)])
def test_a_cross_marks_an_unused_well_unless_groups_are_letters(write, labels, count):
    write({"a.csv": ACTIVITY, "map.csv": f",1,2,3\nA,{labels}\nB,{labels}"})
    assert len(get_factors(draft_and_load(), "a", "genotype")) == count


def test_an_ambiguous_map_is_left_to_the_user_and_a_sheet_is_used(write):
    write({"a.csv": ACTIVITY, "map.csv": MAP, "other.csv": MAP.replace("wt", "het")})
    write({"events.csv": "time_s,stimulus\n5,tap"})
    recording = draft_and_load().entries["a"].recording
    assert (recording.mapped, recording.events[0].stimulus) == (False, "tap")


def test_recordings_in_different_units_share_no_analysis(write):
    write({"a.csv": ACTIVITY, "b.csv": "animal,time_s,x,y\na,0,1,1\na,1,1,2"})
    assert not list(draft_and_load().config.iter_analyses())


def test_check_says_where_the_wells_of_imported_tracks_are(write):
    angles = np.linspace(0, 2 * np.pi, 200)
    rows = [
        f"{well},{frame / 10},{50 + 39.12 * (n % 3) + 16 * np.cos(a)},"
        f"{20 + 39.12 * (n // 3) + 16 * np.sin(a)}"
        for n, well in enumerate(STANDARD_PLATES["plate6"].wells)
        for frame, a in enumerate(angles)
    ]
    write({"a.csv": "\n".join(["well,time_s,x_mm,y_mm", *rows])})
    draft_and_load()
    with Path("config/config.yaml").open("a") as config:
        config.write("repertoire: {own: {wells: {radius: 15}}}")
    output = "\n".join(check_study(Path("pictures")))
    assert "Wells in repertoire.own: Radius 15 mm" in output
    assert re.search(
        r"Radius 1[67]\S* mm, with A1 at \(50, 20\) and B3 at \(128.2, 59.12\)", output
    )


@pytest.mark.parametrize(
    ("files", "cells", "groups"),
    [
        ("f0knockout/070220*", {"bin_s": "1"}, "scr (n = 23), trpa1b (n = 22)"),
        ("f0knockout/180528*", {}, "wt (n = 13), het (n = 31), hom (n = 24)"),
        ("zebRabox/*.xlsx", {}, "CT_1 (n = 10), CVE01_1 (n = 10)"),
        ("srpAnalytics/*.csv", {"bin_s": "6"}, "65 no animal found"),
    ],
)
def test_a_real_study_needs_only_what_its_files_do_not_say(write, shared, files, cells, groups):
    for path in (shared / "data").glob(files):
        Path(path.name).symlink_to(path)
    draft_and_load(**cells)
    assert groups in "\n".join(check_study(Path("pictures")))


def test_init_overwrites_nothing(write):
    write({"config/config.yaml": "mine", "config/recordings.csv": "mine", "a.csv": ACTIVITY})
    list(draft_study(Path()))
    assert (
        Path("config/config.yaml").read_text()
        == Path("config/recordings.csv").read_text()
        == "mine"
    )
    assert not Path("config/recordings.tsv").exists()


def test_check_lists_the_problems_of_sheets_and_files_together(write):
    write(
        {
            "config/config.yaml": "recordings: r.tsv\nanimals: a.tsv",
            "r.tsv": "recording|path|arena\na|a.csv|plate6\nb|b.csv|plate6\nc|c.mp4|plate6",
            "a.tsv": "recording|animal\na|C9",
            "a.csv": ACTIVITY,
            "b.csv": "",
            "c.mp4": "no video",
        }
    )
    with pytest.raises(InputError) as error:
        list(check_study(Path("pictures")))
    assert [problem.partition(":")[0] for problem in error.value.problems] == [
        "a.tsv, row 2",
        "r.tsv, row 3 (b)",
        "r.tsv, row 4 (c)",
    ]


def test_check_finds_a_mistyped_animal_among_the_corrections(write):
    write(
        {
            "config/config.yaml": "recordings: r.tsv\ncorrections: c.tsv",
            "r.tsv": "recording|path|arena|fps\na|a.csv|tank|25",
            "c.tsv": "recording|action|animal|other|from_s\na|swap|left|rihgt|0",
            "a.csv": "animal,frame,x,y\nleft,0,1,1\nright,0,2,2",
        }
    )
    with pytest.raises(InputError, match=r"swap left from 0 s: there is no animal 'rihgt'.*right"):
        list(check_study(Path("pictures")))


def test_the_commands_exit_with_a_failure_outside_a_study(danioflow):
    for command in ("check", "run"):
        assert "danioflow init" in danioflow(command, fails=True)


def test_check_says_when_groups_are_known_and_nothing_compares_them(write):
    write({"a.csv": ACTIVITY, "map.csv": MAP})
    draft_and_load()
    assert "No analysis compares" not in "".join(check_study(Path("pictures")))
    write({"config/config.yaml": "recordings: config/recordings.tsv"})
    assert "give one `compare: genotype`" in "".join(check_study(Path("pictures")))


@pytest.mark.parametrize("raw_text", ["old.csv", "./OLD.csv", "o*.csv", "{folder}/old.csv"])
def test_init_names_an_export_that_the_existing_sheet_lacks(write, danioflow, tmp_path, raw_text):
    export = "animal,start_s,activity\nA1,0,1\nA1,1,0"
    sheet = f"recording|path|arena\nfirst|{raw_text.format(folder=tmp_path)}|plate24"
    write({"old.csv": export, "new.csv": export, "config/recordings.tsv": sheet})
    output = danioflow("init")
    assert "add a row for new.csv" in output and "add a row for old.csv" not in output


def test_a_correction_names_its_animal_in_any_spelling_or_gets_its_row(write):
    write(
        {
            "config/config.yaml": "recordings: r.tsv\ncorrections: c.tsv",
            "r.tsv": "recording|path|arena|fps\na|a.csv|tank|25",
            "c.tsv": "recording|action|animal|other\na|swap|1.0|2.0\na|blank|3.0",
            "a.csv": "animal,frame,x,y\n1,0,1,1\n2,0,2,2",
        }
    )
    assert load_study().corrections["a"][0].animals == ("1", "2")
    with pytest.raises(InputError, match=r"^c.tsv, row 3: .*there is no animal '3'"):
        list(check_study(Path("pictures")))


@pytest.mark.parametrize("vehicle", ["DMSO,0", ",0", "DMSO,"])
@pytest.mark.parametrize("column", ["compound", "treatment", "name"])
def test_init_gives_each_compound_its_own_dose_series(write, column, vehicle):
    wells = STANDARD_PLATES["plate12"].wells
    cells = [f"{compound},{dose} µM" for compound in "xy" for dose in (1, 3, 10)] + [vehicle] * 2
    rows = [
        f"{well},{cell},{n % 2}" for n, (well, cell) in enumerate(zip(wells, cells, strict=False))
    ]
    activity = "".join(f"{well},{second},1\n" for well in wells for second in range(3))
    write({"map.csv": "\n".join([f"well,{column},dose,clutch", *rows])})
    write({"a.csv": f"animal,start_s,activity\n{activity}"})
    study = draft_and_load()
    settings = study.config.dose["main"]
    assert (settings.compare, settings.second_factor) == ("dose", column)
    assert study.config.endpoints["main"].factors == settings.factors
    assert study.selections["dose", "main"].reference in ("0", "vehicle")


def test_init_names_recordings_from_their_directories_and_uses_their_own_maps(write):
    files = ["raw/day1/out/data.csv", "raw/day2/out/data.csv", "x/p1.csv", "x/p2.csv", "y/p1.csv"]
    write(dict.fromkeys([*files, "y/p2.csv"], ACTIVITY))
    write({"raw/day1/out/map.csv": MAP, "raw/day2/out/map.csv": MAP.replace("hom", "het")})
    write({"x/map1.csv": MAP})
    entries = draft_and_load().entries
    assert {name: entry.recording.factors["plate_map"] for name, entry in entries.items()} == {
        "day1": "raw/day1/out/map.csv",
        "day2": "raw/day2/out/map.csv",
        "x_p1": "x/map1.csv",
        **dict.fromkeys(["x_p2", "y_p1", "y_p2"], ""),
    }


def test_init_lists_one_export_of_a_session_and_says_why_it_skips_each_file(write):
    for session in ("session_a", "session_b"):
        directory = Path(session, "trajectories")
        write({f"{directory}/trajectories_csv/trajectories.csv": "seconds,x1,y1\n0,1,1\n0.04,2,2"})
        for name in ("with_gaps.npy", "without_gaps.npy"):
            np.save(directory / name, np.ones((9, 1, 2)))
    write({"blank.csv": "", "photo.png": "", "map.csv": ",1,2,4\nA,a,b,c"})
    output = "\n".join(draft_study(Path()))
    assert {name: entry.source.paths for name, entry in load_study().entries.items()} == {
        name: (f"{name}/trajectories/without_gaps.npy",) for name in ("session_a", "session_b")
    }
    for line in (
        "trajectories.csv, session_a/trajectories/with_gaps.npy: another export of session_a/",
        "Skipped blank.csv: the file is empty",
        "Skipped photo.png: a directory of frames has at least 10 images",
        "Skipped map.csv: row 1: number the grid's columns",
    ):
        assert line in output


def test_a_target_without_its_section_says_so(write, danioflow):
    write({"a.csv": ACTIVITY})
    draft_and_load()
    assert "the config has no section `dose`" in danioflow("run", "dose", fails=True)


def test_init_queries_an_export_that_is_named_after_a_video(write):
    write({"a.mp4": "", "a.csv": ACTIVITY, "ab.csv": ACTIVITY})
    steps = re.findall(r"\S+ may hold the tracks of \S+", "\n".join(draft_study(Path())))
    assert steps == ["a.csv may hold the tracks of a.mp4;"]


@pytest.mark.parametrize(
    ("settings", "reference", "unit"),
    [
        ("{compare: genotype, order: [Mut 2, WT 2]}", "WT 2", "animal"),
        ("{compare: water}", "control", "plate"),
    ],
)
@pytest.mark.parametrize("directory", ["", "resources/simulated/"])
def test_check_names_the_reference_and_the_unit(write, directory, settings, reference, unit):
    waters = ["acid", "acid", "control", "control"]
    rows = [f"p{n}|{directory}{n}.csv|plate6|map.txt|{water}" for n, water in enumerate(waters)]
    write({f"{n}.csv": ACTIVITY for n in range(4)})
    write(
        {
            "config/config.yaml": f"recordings: r.tsv\nsimulated: true\nendpoints:\n x: {settings}",
            "r.tsv": "\n".join(["recording|path|arena|plate_map|water", *rows]),
            "map.txt": "Genotype1|Genotype2|Genotype3\nWT 2|Het 2|Mut 2\n1|2|3\n5|6|4",
        }
    )
    output = "\n".join(check_study(Path("pictures")))
    assert f"\n  Reference: {reference}.\n  Unit: {unit}." in output
