import pytest
from hypothesis import given
from hypothesis import strategies as st

from danioflow.core.plates import STANDARD_PLATES
from danioflow.core.well_labels import Well, parse_wells


def parse_labels(labels, plate="plate96", numbering="rows"):
    wells = parse_wells(labels.split(","), STANDARD_PLATES[plate], numbering)
    return ",".join(f"{well.box}{well.name}" if well else "?" for well in wells)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("A1,b02, H12 ,Well C3,A01_plate_4", "1A1,1B2,1H12,1C3,1A1"),
        ("1-A01,2-H12", "1A1,2H12"),
        ("1,13,96,97,192,7.0", "1A1,1B1,1H12,2A1,2H12,1A7"),
        ("c1,c02,c003", "1A1,1A2,1A3"),
        ("C001,C097", "1A1,2A1"),
        ("w001,w096", "1A1,1H12"),
        ("Loc01,Loc13", "1A1,1B1"),
        ("LocA01,LocA13,LocB01", "1A1,1B1,2A1"),
        ("C0101,C0213", "1A1,2B1"),
        ("c1-001,c2-013", "1A1,2B1"),
        ("FISH97,Arena 14", "2A1,1B2"),
    ],
)
def test_every_label_format_is_parsed(labels, expected):
    assert parse_labels(labels) == expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [("C1,C2", "1C1,1C2"), ("c1,c2", "1A1,1A2"), ("C1,C13", "1A1,1B1"), ("c1,a1", "1C1,1A1")],
)
def test_the_other_labels_determine_whether_c_is_a_row(labels, expected):
    assert parse_labels(labels) == expected


def test_labels_off_the_plate_name_no_well():
    assert parse_labels("I3,A13,A0,0,,wt,1.5,A1") == "?,?,?,?,?,?,?,1A1"


def test_a_second_box_starts_at_97_on_any_plate():
    assert parse_labels("24,25,97,120,121", "plate24") == "1D6,?,2A1,2D6,?"


def test_numbers_can_run_down_columns():
    assert parse_labels("2,9,B3", numbering="columns") == "1B1,1A2,1B3"


@given(
    st.sampled_from(list(STANDARD_PLATES.values())),
    st.sampled_from(["{}", "c{}", "C{:03}", "Loc{:02}"]),
)
def test_sequential_numbers_are_row_major(plate, label_format):
    labels = [label_format.format(number + 1) for number in range(len(plate.wells))]
    assert parse_wells(labels, plate) == [Well(1, name) for name in plate.wells]
