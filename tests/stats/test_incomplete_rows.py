import numpy as np
import pandas as pd
import pytest

from danioflow import compare_groups


@pytest.mark.parametrize("seed", range(3))
def test_one_row_for_each_group_stays_testable_with_wells_missing(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        [
            (f"plate{plate}", f"{row}{column}", dose, dose + rng.normal())
            for plate in range(3)
            for dose, row in enumerate("ABCDEFGH")
            for column in range(1, 13)
        ],
        columns=["plate", "well", "dose", "value"],
    )
    complete, incomplete = (
        compare_groups(rows, value="value", compare="dose").query("a == '7' and b == '0'").iloc[0]
        for rows in (table, table[rng.random(len(table)) > 0.25])
    )
    assert incomplete["se"] < 2 * complete["se"] and incomplete["p"] < 0.001
