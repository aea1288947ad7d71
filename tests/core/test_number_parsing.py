import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from danioflow.core.errors import InputError
from danioflow.core.number_parsing import detect_decimal_separators, parse_number, parse_seconds
from danioflow.readers.numbers import to_numbers


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=5),
    st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), ("\xa0", ","), ("'", ".")]),
)
def test_cell_and_column_parsers_agree_in_every_locale(hundredths, locale):
    numbers = [value / 100 for value in hundredths]
    cells = [f"{n:,.2f}".translate(dict(zip(b",.", locale, strict=True))) for n in numbers]
    assert detect_decimal_separators(cells) == {locale[1]}
    assert list(map(parse_number, cells)) == numbers
    assert list(to_numbers(pa.array(cells), set())) == numbers
    assert list(to_numbers(pa.array(cells), {locale[1]})) == numbers


@pytest.mark.parametrize(
    ("cell", "separators", "number"),
    [
        ("−2", "", -2),
        ("1e3", "", 1000),
        ("\uff11\uff0e\uff15", "", 1.5),
        ("1.000.000", "", 10**6),
        ("1.200", "", 1.2),
        ("1,200", ",", 1.2),
    ],
)
def test_number_formats_are_parsed(cell, separators, number):
    assert parse_number(cell, separators) == number


@pytest.mark.parametrize("cell", ["", "nan", "inf", "1e999", "1_0", "1,23,4", "5 s", "10³"])
def test_non_numeric_text_is_rejected(cell):
    with pytest.raises(InputError, match="not a number"):
        parse_number(cell)


@pytest.mark.parametrize(("cell", "separators"), [("1,200", ""), ("1,200", "."), ("1.200", ",")])
def test_an_ambiguous_separator_is_rejected(cell, separators):
    with pytest.raises(InputError, match="thousands separator"):
        parse_number(cell, separators)


@pytest.mark.parametrize("cell", ["5400", "5400s", "90 min", "1,5 h", "1:30:00", "5.4e3"])
def test_a_time_may_have_a_unit(cell):
    assert parse_seconds(cell) == 5400


def test_a_time_with_one_colon_is_rejected():
    with pytest.raises(InputError, match="h:mm:ss"):
        parse_seconds("1:30")
