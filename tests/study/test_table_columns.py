import numpy as np
import pandas as pd
import pytest

from danioflow import InputError, compare_groups

BATCHES = np.repeat(range(6), 4)
TABLE = pd.DataFrame(
    {
        "genotype": np.where(BATCHES < 3, "WT 17", "hom"),
        "length": np.random.default_rng(0).normal(4, 0.2, 24),
    }
)


def compare_lengths(**columns):
    return compare_groups(TABLE.assign(**columns), value="length", compare="genotype").iloc[0]


@pytest.mark.parametrize(
    ("column", "unit"),
    [("Clutch ID", "clutch"), ("Plate", "plate"), ("tank", "tank"), ("Animal", "animal")],
)
def test_a_variant_of_a_reserved_column_sets_the_unit(column, unit):
    test = compare_lengths(**{column: BATCHES})
    assert (test["unit"], round(test["df"])) == (unit, 4)


@pytest.mark.parametrize(
    "columns",
    [
        {"exclude": [True, True] + [False] * 22},
        {"exclude": [1.0, 1.0] + [0.0] * 22},
        {"left_out": ["bent", "dead"] + [None] * 22},
        {"genotype": ["empty", "excluded", *TABLE["genotype"][2:]]},
    ],
)
def test_excluded_rows_are_counted_and_not_used(columns):
    test = compare_lengths(**columns)
    assert (test["n_a"], test["n_b"]) == (12, 10) and test["note"].endswith("Excluded rows: 2.")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"genotype": ["WT17", *TABLE["genotype"][1:]]}, "typed two ways"),
        ({"length": [np.inf, *TABLE["length"][1:]]}, "row 0"),
        ({"animal": np.arange(24) % 12}, "rename it 'individual'"),
        ({"keep": True}, "excludes no row"),
        ({"Clutch ID": BATCHES, "clutch date": BATCHES}, "could each be 'clutch'"),
    ],
)
def test_an_ambiguous_table_is_an_error(columns, message):
    with pytest.raises(InputError, match=message):
        compare_lengths(**columns)
