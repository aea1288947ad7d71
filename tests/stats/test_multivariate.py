import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_ind
from statsmodels.multivariate.manova import MANOVA

from danioflow.core.errors import InputError
from danioflow.stats.multivariate import TESTS, hotelling, manova

ORACLE = Path(__file__).parents[1] / "oracle" / "multivariate"
DATA = pd.read_csv(ORACLE / "data.csv")
EXPECTED = json.loads((ORACLE / "expected.json").read_text())
VALUES = DATA.drop(columns="group").to_numpy()
STATISTICS = ["statistic", "F", "df1", "df2", "p"]


def simulate_unbalanced_design(seed):
    rng = np.random.default_rng(seed)
    factors = pd.DataFrame({"a": rng.choice(list("xyz"), 90), "b": rng.choice(2, 90, p=[0.3, 0.7])})
    size = pd.DataFrame({"size": rng.normal(size=90) + factors.b})
    values = rng.normal(size=(90, 4)) + 0.4 * size.to_numpy() + (factors[["a"]] == "x").to_numpy()
    return values, factors, size


@pytest.mark.parametrize("expected", EXPECTED["hotelling"])
def test_hotelling_agrees_with_r(expected):
    result = hotelling(*(VALUES[DATA.group == group] for group in expected["groups"]))
    assert result[:5] == pytest.approx(
        [expected[k] for k in ("T2", "F", "df1", "df2", "p")], rel=1e-10
    )


@pytest.mark.parametrize("test", TESTS)
def test_manova_agrees_with_r(test):
    row = manova(VALUES, DATA[["group"]]).set_index("test").loc[test]
    assert row[STATISTICS].to_dict() == pytest.approx(EXPECTED["manova"][test], rel=1e-10)


def test_one_column_is_the_t_test():
    a, b = VALUES[:20, 0], VALUES[20:, 0]
    result, expected = hotelling(a, b), ttest_ind(a, b)
    assert (result.T2, result.p) == pytest.approx((expected.statistic**2, expected.pvalue))


def test_interaction_and_covariate_agree_with_statsmodels():
    values, factors, size = simulate_unbalanced_design(1)
    table = pd.concat([pd.DataFrame(values, columns=list("pqrs")), factors, size], axis=1)
    expected = MANOVA.from_formula("p + q + r + s ~ a * b + size", table).mv_test()
    result = manova(values, factors, size).set_index(["term", "test"])
    for term in ("a:b", "size"):
        for test, name in (("Pillai", "Pillai's trace"), ("Wilks", "Wilks' lambda")):
            row = expected[term]["stat"].loc[
                name, ["Value", "F Value", "Num DF", "Den DF", "Pr > F"]
            ]
            assert list(result.loc[(term, test), STATISTICS]) == pytest.approx(list(row), rel=1e-8)


def test_main_effects_are_type_two():
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    values, factors, size = simulate_unbalanced_design(2)
    expected = anova_lm(
        ols("y ~ a * b + size", factors.assign(y=values[:, 0], **size)).fit(), typ=2
    )
    result = manova(values[:, :1], factors, size)
    assert list(result.p) == pytest.approx(list(expected.loc[result.term, "PR(>F)"]), rel=1e-8)


@given(st.integers(0, 10**6))
def test_manova_is_invariant_to_factor_order_row_order_and_linear_transforms(seed):
    values, factors, size = simulate_unbalanced_design(seed)
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(values))
    mixed = values @ rng.normal(size=(4, 4)) * [1e-6, 1, 1e3, 1e8] + 1
    first = manova(values, factors, size)
    second = manova(mixed[order], factors.iloc[order, ::-1], size.iloc[order])
    second["term"] = second.term.replace("b:a", "a:b")
    first, second = (t.sort_values(["term", "test"])[STATISTICS] for t in (first, second))
    np.testing.assert_allclose(first, second, rtol=1e-5)


def test_constant_and_collinear_columns_take_no_degrees_of_freedom():
    padded = np.column_stack([VALUES, 0 * VALUES[:, 0], VALUES[:, 0] * 0 + 0.1, VALUES.sum(axis=1)])
    result = hotelling(padded[:20], padded[20:])
    assert result[:5] == pytest.approx(hotelling(VALUES[:20], VALUES[20:])[:5])
    assert "5 dimensions" in result.note


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        (VALUES[:3], VALUES[3:6], "too few"),
        (VALUES[:1], VALUES[1:2], "too few"),
        (VALUES[:0], VALUES, "no animals"),
        (np.zeros((9, 3)), np.zeros((9, 3)), "same values"),
        (np.zeros((9, 3)), np.ones((9, 3)), "never within"),
    ],
)
def test_untestable_data_give_no_p_value_and_a_note(a, b, reason):
    result = hotelling(a, b)
    assert np.isnan(result.p)
    assert reason in result.note


def test_a_nested_factor_is_tested_and_its_parent_is_not():
    plate = DATA.group + (DATA.index % 2).astype(str)
    table = manova(VALUES, DATA[["group"]].assign(plate=plate))
    assert table.groupby("term").p.count().to_dict() == {"group": 0, "group:plate": 0, "plate": 4}
    assert "follows from the others" in table.note[0]


def test_names_and_labels_are_not_parsed_as_formulas():
    name = "dose (µM) + `x` ~ I(1/0)"
    table = manova(VALUES, pd.DataFrame({name: DATA.group + "') -/-"}))
    assert set(table.term) == {name}
    assert table.p[0] == pytest.approx(EXPECTED["manova"]["Pillai"]["p"])


def test_a_missing_value_raises_an_error_with_its_row():
    with pytest.raises(InputError, match="row 3: group is missing"):
        manova(VALUES, DATA[["group"]].drop(index=2).reindex(DATA.index))
    with pytest.raises(InputError, match="row 2 of the values"):
        hotelling(np.array([[1.0], [np.nan]]), np.ones((3, 1)))
