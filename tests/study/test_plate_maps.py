from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from danioflow.config.study import load_study
from danioflow.core.errors import InputError
from danioflow.core.plates import STANDARD_PLATES


def load_labels(
    write, text=None, path="map.txt", arena="plate6", config="", part="", column="genotype"
):
    write(
        {
            "config/config.yaml": f"recordings: r.tsv\n{config}",
            "r.tsv": f"recording|path|arena|plate_map|part\np|one.csv|{arena}|{path}|{part}",
            "one.csv": "",
        }
        | ({"map.txt": text} if text else {})
    )
    animals = load_study().entries["p"].recording.animals
    return {well: animal.factors[column] for well, animal in animals.items() if not animal.exclude}


@pytest.mark.parametrize(
    "text",
    [
        ",1,2,3\nA,wt,hom,empty\nB,wt,,hom",
        "Plate of 3 May\n\n;row;01;02;03\n;a;wt;hom;EMPTY\n;b;wt;;hom\n\nby eye",
        "wt,hom,empty\nwt,empty,hom",
        "Genotype1|Genotype1\nwt|hom\n1|2\n4|6",
        "A title\nGenotype 1|Genotype 1\nwt|hom\nA01|A02\nB01|B03",
        "wt,hom\n1,2\n4,NA\nNA,6",
        "wt,hom\nc1,c2\nc4,c6",
        "geno1|geno2\nwt|hom\n1|2\n4|6",
        "cond1|cond2\nwt|hom\nFISH1|FISH2\nFISH4|FISH6",
        ",1,2,3\nA,wt,hom,empty\nB,wt,,hom\n,,,\nComments,,,\nB2,checked,,\nA,the top row",
        ",1,2,3\nA,wt,hom,empty\n\nB,wt,,hom\n\nX,no larva",
        "genotype,1,2,3\nA,wt,hom,empty\nB,wt,,hom\n\ndose,1,2,3\nA,0,1,\nB,0,,10",
        "Dose:\n,1,2,3\nA,0,1,\nB,0,,1\nGenotype\nrow,1,2,3\nA,wt,hom,empty\nB,wt,,hom",
        "well,genotype\nA1,wt\nA2,hom\nB1,wt\nB3,hom",
    ],
)
def test_every_layout_gives_the_same_map(write, text):
    assert load_labels(write, text) == {"A1": "wt", "A2": "hom", "B1": "wt", "B3": "hom"}


def test_numeric_group_names_are_not_parsed_as_wells(write):
    assert load_labels(write, "Genotype1|Genotype1\n0|1\n2|3") == {"A2": "0", "A3": "1"}


def test_group_names_with_digits_are_not_parsed_as_wells(write):
    assert load_labels(write, "wt17|ko12\n1|2") == {"A1": "wt17", "A2": "ko12"}


def test_stacked_grids_give_a_factor_each(write):
    text = "genotype,1,2,3\nA,wt,wt,wt\nB,ko,ko,ko\n,,,\ndose,1,2,3\nA,0,1,10\nB,0,1,10"
    assert list(load_labels(write, text).values()) == ["wt"] * 3 + ["ko"] * 3
    assert list(load_labels(write, text, column="dose").values()) == ["0", "1", "10"] * 2


def test_comments_below_a_grid_are_reported_as_having_no_effect(write):
    labels = load_labels(write, ",1,2,3\nA,scr,ko,scr\nB,scr,ko,empty\n,,,\nComments\nB2,checked")
    assert list(labels) == ["A1", "A2", "A3", "B1", "B2"]
    assert load_study().entries["p"].notes == (
        "Comments in map.txt, which have no effect: row 5 (Comments), row 6 (B2 checked).",
    )


@pytest.mark.parametrize("label", ["excluded", "Exclude", "excluded: bent", "dead"])
@pytest.mark.parametrize(
    "text", [",1,2,3\nA,scr,ko,{}", "scr|ko|{}\n1|2|3", "well,genotype\nA1,scr\nA2,ko\nA3,{}"]
)
def test_the_label_excluded_is_an_exclusion_and_no_group(write, text, label):
    assert load_labels(write, text.format(label)) == {"A1": "scr", "A2": "ko"}
    animal = load_study().entries["p"].recording.animals["A3"]
    assert (animal.exclude, animal.factors["genotype"]) == (label, "")


def test_a_published_map_with_a_grid_for_each_factor(write, shared):
    path = shared / "data/plater/example-1.csv"
    doses = load_labels(write, path=path, arena="plate96", column="concentration")
    assert (len(doses), doses["A1"], doses["H12"]) == (96, "100", "0")
    drugs = load_labels(write, path=path, arena="plate96", column="drug")
    assert Counter(drugs.values()) == {"A": 44, "B": 44, "": 8}


def test_well_numbering_columns_is_column_major(write):
    config = "import: {well_numbering: columns}"
    assert load_labels(write, "wt|hom\n2|3", config=config) == {"B1": "wt", "A2": "hom"}


def test_part_selects_a_box_of_a_genotype_list(write):
    text = "wt|hom\n1|2\n98|97"
    assert load_labels(write, text, arena="plate96", part="2") == {"A2": "wt", "A1": "hom"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wt|hom\n1|2\n2|3", "row 3: A2 is already listed"),
        ("wt|hom\n1|2\n3|7", "row 3: well 7 is not on a 6-well plate"),
        ("wt|hom\n1|2\n3|4x", "row 3: well 4x is not"),
        (",1,2,3\nA,a,b,c\nB,a,b,c\nC,a,b,c", "row 4: well C1 is not on"),
        (",1,2,4\nA,a,b,c", "number the grid's columns"),
        (",1,2,3\nA,a,b,c\n,a,b,d", "row 3: a row of the grid starts with its letter"),
        (",1,2,3\nA,a,b,c\n\n8,a,b,c", "row 4: a row of the grid starts with its letter"),
        (",1,2,3\nA,a,b,c\n\ndose\nA,0,1,2", "row 5: a row of the grid starts with its letter"),
        (",1,2,3\nA,a,b,c\n\nA,0,1,2", "row 4: the grid already has a row A"),
        (",1,2\nA,a,b,thin", "row 2: 'thin' is beyond the grid's last column"),
        (",1,2,3\nA,a,b,c\n\n,1,2,3\nA,0,1,2", "row 4: name each grid's factor"),
        ("Plate 1,1,2\nA,a,b\nPlate 2,1,2\nA,b,a", "each plate needs a file of its own"),
        ("genotype,1,2\nA,a,b\nExclusion,1,2\nA,dead", "did you mean 'exclude'"),
        ("geno1|geno2\n1|2\n3|4", "row 2: 1, 2 may be wells or the groups' names"),
        ("well|genotype", "no wells below the header"),
        ("1|2\n3|4", "this is not a plate map"),
    ],
)
def test_an_invalid_map_is_rejected_with_its_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        load_labels(write, text)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["wt", "NA", "0.10", "-/-", "a b", "1"]), min_size=24, max_size=24))
def test_a_grid_and_its_list_agree(write, names):
    expected = dict(zip(STANDARD_PLATES["plate24"].wells, names, strict=True))
    rows = [f"{row}|" + "|".join(names[6 * n : 6 * n + 6]) for n, row in enumerate("ABCD")]
    assert load_labels(write, "|1|2|3|4|5|6\n" + "\n".join(rows), arena="plate24") == expected
    groups = {name: [str(n + 1) for n in range(24) if names[n] == name] for name in names}
    lines = [["Genotype1"] * len(groups), list(groups)]
    lines += [[[*wells, *[""] * 24][n] for wells in groups.values()] for n in range(24)]
    assert load_labels(write, "\n".join(map("|".join, lines)), arena="plate24") == expected


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("f0knockout/070220_07genotype.txt", [22, 23]),
        ("f0knockout/070220_07_genotypeMap.xlsx", [22, 23]),
        ("f0knockout/080819_07genotype.txt", [43, 43]),
        ("f0knockout/180528_0Agenotype.txt", [13, 24, 31]),
        ("zoltar/220531_14genotype.txt", [27, 36]),
        ("zoltar/220531_15genotype.txt", [47, 48]),
        ("rihel-sleep-analysis/221031_06genotype.txt", [10, 14]),
        ("rihel-sleep-analysis/YYMMDD_01genotype.txt", [4, 6, 8, 9, 10, 12, 12, 12]),
    ],
)
def test_real_maps_have_their_published_counts(write, shared, name, counts):
    labels = load_labels(write, path=shared / "data" / name, arena="plate96")
    assert sorted(Counter(labels.values()).values()) == counts


@pytest.mark.parametrize("plate", [4, 5])
def test_a_vendors_plate_plan_reads_as_a_table(write, shared, plate):
    path = shared / f"data/zebRabox/plate_plan_plate_{plate}.xlsx"
    labels = load_labels(
        write, path=path, arena="plate24", config="empty_labels: X", column="condition"
    )
    assert list(Counter(labels.values()).values()) == [5, 5, 5, 5]
