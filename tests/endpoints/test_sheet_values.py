import numpy as np
import pytest

from danioflow.config.study import load_study
from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.collect import select_endpoints
from danioflow.endpoints.columns import EndpointColumn, Phase
from danioflow.endpoints.contrasts import build_comparisons
from danioflow.endpoints.sheet_values import build_sheet_source
from danioflow.endpoints.table import build_table
from danioflow.endpoints.units import Unit

WELLS = ("A1", "A2", "A3", "A4", "A5", "A6")


def load_analysis(write, heading, cells, settings):
    rows = (f"{WELLS[n]}|{('wt', 'hom')[n % 2]}|{cell}" for n, cell in enumerate(cells))
    write(
        {
            "config/config.yaml": f"""
                recordings: recordings.tsv
                animals: animals.tsv
                endpoints:
                  main: {{compare: genotype, {settings}}}
            """,
            "recordings.tsv": "recording|path|arena\nbox|box.csv|plate24",
            "box.csv": "animal,start_s,activity\nA1,0,1",
            "animals.tsv": "\n".join([f"animal|genotype|{heading}", *rows]),
        }
    )
    study = load_study()
    return study.selections["endpoints", "main"], study.config.endpoints["main"]


def compare_columns(selection, settings):
    """Return the comparisons, where the recording gives `activity` and `sleep_dark`."""
    infos, values = {"box": RecordingInfo("activity", WELLS, 60)}, np.arange(6.0)
    columns = [
        EndpointColumn("activity", "activity", Unit("px"), ""),
        EndpointColumn("sleep", "sleep", Unit("min"), "", Phase("dark")),
    ]
    measured = {"box": build_table(WELLS, [(column, values) for column in columns])}
    sources = [measured, build_sheet_source(selection, infos, [measured])]
    selected = select_endpoints(selection, infos, sources)
    return build_comparisons(selected.values, selected.columns, settings).set_index("endpoint")


@pytest.mark.parametrize("missing", ["", "NA"])
def test_a_numeric_column_is_tested_and_a_blank_leaves_the_other_tests_alone(write, missing):
    cells = ["4,0", "3,5", "4,2", "3,7", "4,10", missing]
    settings = "endpoints: [length_mm, sleep], phases: [dark]"
    tests = compare_columns(*load_analysis(write, "Length mm", cells, settings))
    assert tests.loc["length_mm", "estimate"] == pytest.approx(3.6 - 4.1)
    assert tests["n_a"].to_dict() == {"sleep_dark": 3, "length_mm": 2}


@pytest.mark.parametrize("name", ["activity", "sleep_dark"])
def test_a_column_named_like_an_endpoint_needs_a_suffix(write, name):
    settings = f"endpoints: [{name}, {name}_in_sheet]"
    tests = compare_columns(*load_analysis(write, name, [1, 9, 2, 8, 3, 7], settings))
    assert tests["estimate"].to_dict() == pytest.approx({name: 1, f"{name}_in_sheet": 6})


def test_text_in_a_tested_column_is_an_error_before_any_job(write):
    with pytest.raises(InputError, match=r"length, but for box A2 'curved' is not a number"):
        load_analysis(write, "length", ["4", "curved"], "endpoints: [length]")
    with pytest.raises(InputError, match="no endpoint is 'weight'"):
        load_analysis(write, "length", ["4", "5"], "endpoints: [weight]")
