import pytest

from danioflow.config.study import load_study
from danioflow.core.plates import STANDARD_PLATES
from danioflow.figures.plate_map import draw_plate_map


@pytest.mark.parametrize(("numbering", "position"), [("rows", (1, 0)), ("columns", (0, 1))])
def test_a_numbered_well_is_drawn_at_its_parsed_position(write, numbering, position):
    write(
        {
            "config/config.yaml": f"recordings: r.tsv\nimport: {{well_numbering: {numbering}}}",
            "r.tsv": "recording|path|arena|plate_map\np|r.tsv|plate96|map.txt",
            "map.txt": "wt|NA\n97|98\n192",
        }
    )
    animals = load_study().entries["p"].recording.animals
    labels = {well: each.factors["genotype"] for well, each in animals.items()}
    (axes,) = draw_plate_map(STANDARD_PLATES["plate96"], labels, (), "p", "genotype").axes
    drawn = {text.get_position(): text.get_text() for text in axes.texts if text.get_text()}
    assert drawn == {(0, 0): "wt", position: "NA", (11, 7): "wt"}


@pytest.mark.parametrize("arena", ["plate6", "plate96"])
def test_nothing_is_cut_off(arena):
    plate = STANDARD_PLATES[arena]
    labels = {well: f"a long name of group {n % 12}" for n, well in enumerate(plate.wells)}
    figure = draw_plate_map(plate, labels, {"A1"}, "a long title " * 8, "genotype")
    figure.draw_without_rendering()
    drawn, page = figure.get_tightbbox(), figure.bbox_inches
    assert page.contains(*drawn.min) and page.contains(*drawn.max)
